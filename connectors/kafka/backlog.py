"""Records fetched and not yet processed, and the order in which partitions get their turn.

A record is ripe once no partition can be hiding something that belongs before it: each other partition either
has records queued here, or was found to have nothing unread `wait` seconds after the record arrived. So a
partition with a backlog holds up the others for as long as it needs, and an idle one only for `wait`.
"""

import math
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from streamgl.arrays import Floats
from streamgl.connectors.service.records import Record

_RECORD_OVERHEAD = 300  # bytes of Python objects around a key and a value


class Mark(NamedTuple):
    """The offset after a record, and the leader that wrote it. It shows whether the log was cut since."""

    end: int
    leader_epoch: int

    @classmethod
    def after(cls, record: Record) -> "Mark":
        return cls(record.offset + 1, record.leader_epoch)


@dataclass(slots=True)
class _Chunk:
    """What is left of the records that one poll gave for one partition."""

    records: list[Record]
    arrived: float
    size: int
    times: Floats | None = None


class Backlog:
    """A queue for each partition. Times of arrival are the caller's, from a monotonic clock."""

    def __init__(
        self, offsets: Mapping[int, int], wait: float, marks: Mapping[int, Mark] | None = None
    ) -> None:
        self.offsets = dict(offsets)  # the next to process
        self.marks = dict(marks or {})  # of the last records processed
        self.size = 0  # bytes, roughly
        self._wait = wait
        self._queues: dict[int, deque[_Chunk]] = {partition: deque() for partition in offsets}
        self._complete_at = dict.fromkeys(offsets, -math.inf)  # all that it held then has been fetched
        self._ends = dict.fromkeys(offsets, (0, -math.inf))  # the latest known, and when
        self._taken_until = -math.inf  # the latest arrival among the records taken

    def put(self, partition: int, records: list[Record], now: float) -> None:
        size = sum(len(record.value or b"") for record in records) + _RECORD_OVERHEAD * len(records)
        self._queues[partition].append(_Chunk(records, now, size))
        self.size += size

    def observe(self, partition: int, position: int, end: int, asked_at: float) -> None:
        """Note that the consumer is at `position`, and that the partition ended at `end` when asked."""
        self._ends[partition] = (end, asked_at)
        if position >= end:
            self._complete_at[partition] = asked_at
        if not self._queues[partition]:
            self.offsets[partition] = position  # past transaction markers and what compaction removed

    def fetched_mark(self, partition: int) -> Mark | None:
        """That of the last record put here, or else processed before."""
        queue = self._queues[partition]
        return Mark.after(queue[-1].records[-1]) if queue else self.marks.get(partition)

    @property
    def queued(self) -> list[int]:
        """The partitions that have records here."""
        return [partition for partition, queue in self._queues.items() if queue]

    @property
    def awaited(self) -> list[int]:
        """The partitions that may yet give something that belongs before the records taken so far."""
        return [p for p, queue in self._queues.items() if queue or self._horizon(p) <= self._taken_until]

    def has_caught_up(self, since: float) -> bool:
        """Whether all is processed that the partitions were seen to hold, at some time after `since`."""
        return all(self.offsets[p] >= end and seen > since for p, (end, seen) in self._ends.items())

    def wants_ends(self, now: float) -> bool:
        """Whether knowing where the partitions end could release something."""
        if self._ripe():
            return False
        if queued := self.queued:
            return now > min(self._queues[partition][0].arrived for partition in queued) + self._wait
        return bool(self.awaited) and now > self._taken_until + self._wait

    def first(self, limit: int) -> list[Record]:
        """Up to `limit` records from the head of each partition, which stay here."""
        return [record for p in self.queued for record in self._queues[p][0].records[:limit]]

    def take(self, limit: int) -> list[Record]:
        """Up to `limit` records of any one ripe partition."""
        ripe = self._ripe()
        return self._take(ripe[0], limit) if ripe else []

    def take_slowest(self, limit: int, clock: Callable[[int], float]) -> list[Record]:
        """Up to `limit` records of one partition: among the ripe, that whose `clock` is furthest behind."""
        ripe = self._ripe()
        return self._take(min(ripe, key=clock), limit) if ripe else []

    def take_merged(self, limit: int, times_of: Callable[[list[Record]], Floats]) -> list[Record]:
        """Up to `limit` records in order of time, and in order of offset within each partition."""
        queued = self.queued
        if len(queued) == 1 or not self._ripe():
            return self.take(limit)
        heads = []
        for partition in queued:
            chunk = self._queues[partition][0]
            if chunk.times is None:
                chunk.times = np.maximum.accumulate(times_of(chunk.records))
            heads.append(chunk.times[:limit])
        times = np.concatenate(heads)
        certain = np.count_nonzero(times <= min(head[-1] for head in heads))
        order = np.argsort(times, kind="stable")[: min(certain, limit)]
        turns = np.repeat(queued, [len(head) for head in heads])[order].tolist()
        taken = {partition: iter(self._take(partition, turns.count(partition))) for partition in set(turns)}
        return [next(taken[partition]) for partition in turns]

    def _horizon(self, partition: int) -> float:
        return math.inf if len(self._queues) == 1 else self._complete_at[partition] - self._wait

    def _ripe(self) -> list[int]:
        empty = (partition for partition, queue in self._queues.items() if not queue)
        horizon = min(map(self._horizon, empty), default=math.inf)
        return [partition for partition in self.queued if self._queues[partition][0].arrived < horizon]

    def _take(self, partition: int, limit: int) -> list[Record]:
        chunk = self._queues[partition][0]
        records, chunk.records = chunk.records[:limit], chunk.records[limit:]
        chunk.times = None if chunk.times is None else chunk.times[limit:]
        if not chunk.records:
            self.size -= self._queues[partition].popleft().size
        self.marks[partition] = mark = Mark.after(records[-1])
        self.offsets[partition] = mark.end
        self._taken_until = max(self._taken_until, chunk.arrived)
        return records
