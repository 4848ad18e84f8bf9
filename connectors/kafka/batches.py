"""Records, taken from fetched batches in half the time that the client's own iterator needs.

The client still fetches, checks and decompresses each batch, passes over aborted transactions and keeps the
position. But it sees a batch as one record, whose value is the batch. Only the records inside are read here.
Their format is under "Record Batch" in Kafka's documentation.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

from kafka.errors import CorruptRecordError
from kafka.record.default_records import DefaultRecord, DefaultRecordBatch
from kafka.record.util import decode_varint

from streamgl.connectors.service.records import Record

_new_record = partial(tuple.__new__, Record)


class _WholeBatch(DefaultRecordBatch):  # type: ignore[misc]
    __slots__ = ()

    def __iter__(self) -> Iterator[Any]:
        yield DefaultRecord(len(self), self.last_offset, self.max_timestamp, 0, None, self, [])

    def __len__(self) -> int:
        return len(self._buffer)

    def records(self, topic: str, partition: int) -> list[Record]:
        self._maybe_uncompress()
        data, at, found = bytes(self._buffer), self._pos, []
        base_offset, epoch, base_time = self.base_offset, self.leader_epoch, self.first_timestamp
        broker_time = self.max_timestamp if self.timestamp_type == self.LOG_APPEND_TIME else None
        try:
            for _ in range(self.records_count):
                size, at = decode_varint(data, at)
                end = at + size
                delay, at = decode_varint(data, at + 1)  # past the attributes, which are unused
                step, at = decode_varint(data, at)
                size, at = decode_varint(data, at)
                key = None if size < 0 else data[at : (at := at + size)]
                size, at = decode_varint(data, at)
                value = None if size < 0 else data[at : at + size]
                time = base_time + delay if broker_time is None else broker_time
                found.append(_new_record((topic, key, value, time, partition, base_offset + step, epoch)))
                at = end  # past the headers
        except (ValueError, IndexError):
            at = -1
        if at != len(data):
            raise CorruptRecordError(f"the batch at offset {base_offset} of partition {partition}")
        return found


class _WholeBatches:
    """Stands in for the client's `MemoryRecords`."""

    def __init__(self, records: Any) -> None:
        self._records = records

    def next_batch(self) -> Any:
        batch = self._records.next_batch()
        if type(batch) is DefaultRecordBatch and not batch.is_control_batch:
            batch.__class__ = _WholeBatch
        return batch


def fetch_whole_batches(consumer: Any) -> None:
    """From now on `consumer.poll` counts and gives batches, which are for `unpack`."""
    usual = consumer._fetcher.PartitionRecords

    def partition_records(offset: int, address: Any, records: Any, **settings: Any) -> Any:
        return usual(offset, address, _WholeBatches(records), **settings)

    consumer._fetcher.PartitionRecords = partition_records


def unpack(polled: list[Any], start: int) -> list[Record]:
    """The records in what a poll gave for a partition. Reading began at `start`, perhaps inside a batch."""
    records = []
    for each in polled:
        if isinstance(each.value, _WholeBatch):
            records += each.value.records(each.topic, each.partition)
        else:  # written before Kafka 0.11
            stamp = -1 if each.timestamp is None else each.timestamp
            records.append(Record(each.topic, each.key, each.value, stamp, each.partition, each.offset))
    return (
        [each for each in records if each.offset >= start]
        if records and records[0].offset < start
        else records
    )
