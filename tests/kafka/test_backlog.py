"""The order in which partitions get their turn."""

import numpy as np

from streamgl.connectors.kafka.backlog import Backlog
from streamgl.connectors.service.records import Record


def records(*times):
    return [Record("in", None, b"", time, offset=n) for n, time in enumerate(times)]


def merged(backlog, limit=10):
    return [
        r.timestamp for r in backlog.take_merged(limit, lambda found: np.array([r.timestamp for r in found]))
    ]


def test_a_partition_with_a_backlog_is_waited_for_and_an_idle_one_only_briefly():
    backlog = Backlog({0: 0, 1: 0}, wait=1)
    backlog.put(0, records(5, 6), now=100)
    backlog.observe(1, position=0, end=0, asked_at=100.5)
    assert (merged(backlog), backlog.wants_ends(100.6), backlog.wants_ends(101.1)) == ([], False, True)
    backlog.observe(1, position=0, end=7, asked_at=500)
    assert merged(backlog) == []
    backlog.observe(1, position=7, end=7, asked_at=501)
    assert (merged(backlog), backlog.awaited, backlog.offsets) == ([5, 6], [0], {0: 2, 1: 7})


def test_merging_keeps_each_partitions_order_and_stops_where_one_runs_out():
    backlog = Backlog({0: 0, 1: 0}, wait=1)
    backlog.put(0, records(1, 4, 3, 9), now=0)
    backlog.put(1, records(2, 5), now=0)
    assert [merged(backlog, 2), merged(backlog), merged(backlog)] == [[1, 2], [4, 3, 5], []]
    assert (backlog.offsets, backlog.awaited) == ({0: 3, 1: 2}, [0, 1])
