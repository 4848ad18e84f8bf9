"""Our reading of a batch, against the client's own."""

import random
from contextlib import closing

import pytest
from kafka import TopicPartition
from kafka.errors import CorruptRecordError
from kafka.record import MemoryRecords
from kafka.record.default_records import DefaultRecordBatchBuilder

from streamgl.connectors.kafka.batches import _WholeBatches, fetch_whole_batches, unpack


def random_batch(seed):
    chance = random.Random(seed)

    def blob():
        return chance.choice([None, chance.randbytes(chance.choice([0, 1, 63, 64, 200, 9000]))])

    builder, offset = DefaultRecordBatchBuilder(2, seed % 5, False, -1, -1, -1, 1 << 30), 0
    for _ in range(chance.randint(1, 90)):
        headers = [("é" * n, blob()) for n in range(chance.randrange(3))]
        builder.append(offset, chance.choice([-1, 0, chance.randrange(2**42)]), blob(), blob(), headers)
        offset += chance.choice([1, 1, 70])  # as compaction leaves them
    return builder.build()


@pytest.mark.parametrize("seed", range(15))
def test_any_batch_gives_the_records_that_the_client_finds(seed):
    data = bytes(random_batch(seed))
    ours = _WholeBatches(MemoryRecords(data)).next_batch().records("in", 0)
    theirs = [(r.key, r.value, r.timestamp, r.offset) for r in MemoryRecords(data).next_batch()]
    assert [(r.key, r.value, r.timestamp, r.offset) for r in ours] == theirs


@pytest.mark.parametrize("miscount", [-1, 1])
def test_a_batch_that_does_not_hold_what_it_says_is_an_error(miscount):
    data = random_batch(0)
    data[60] += miscount
    with pytest.raises(CorruptRecordError):
        _WholeBatches(MemoryRecords(bytes(data))).next_batch().records("in", 0)


@pytest.mark.slow
@pytest.mark.parametrize("stamped_by", ["CreateTime", "LogAppendTime"])
def test_reading_from_inside_a_batch_gives_what_the_client_gives(rig, stamped_by):
    rig.create(message_timestamp_type=stamped_by)
    rig.send([b"%d" % number for number in range(300)])
    address, ours = TopicPartition(rig.input, 0), []
    with closing(rig.cluster.consumer()) as consumer:
        fetch_whole_batches(consumer)
        consumer.assign([address])
        consumer.seek(address, 7)
        while consumer.position(address) < 300:
            polled = consumer.poll(timeout_ms=100).get(address, [])
            assert not any(isinstance(each.value, bytes) for each in polled)
            ours += unpack(polled, 7)
    assert ours == [tuple(getattr(r, name) for name in ours[0]._fields) for r in rig.records(rig.input)[7:]]
