"""The times that a checkpoint has learned, so that rows which come again are known even in another file."""

import math
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from streamgl.arrays import Flags, Floats, Ints
from streamgl.connectors.samples import MAX_NODES, Block, Readings

_MOST_SPANS = 256
_FIRST_DATE = 1e8  # in 1973; smaller times count from the start of a recording


@dataclass
class Coverage:
    """Spans of time, with the longest gaps between them left open.

    So neither a wrong time far ahead nor a file that was left out hides rows that have yet to come.
    """

    starts: Floats = field(default_factory=lambda: np.empty(0))
    stops: Floats = field(default_factory=lambda: np.empty(0))
    # For each node, or "" for whole samples: its last time, how many rows had it, and the first's checksum.
    ends: dict[str, tuple[float, int, int]] = field(default_factory=dict)

    def copy(self) -> "Coverage":
        return Coverage(self.starts, self.stops, dict(self.ends))

    def holds(self, times: Floats) -> Flags:
        return np.searchsorted(self.starts, times, "right") > np.searchsorted(self.stops, times, "left")

    def add(self, block: Block) -> None:
        if block.times is None or not len(times := block.times[np.isfinite(block.times)]):
            return
        times = np.unique(times)
        starts, stops = (np.sort(np.concatenate([each, times])) for each in (self.starts, self.stops))
        gaps = starts[1:] - stops[:-1]
        cuts = np.sort(np.argsort(gaps, kind="stable")[1 - _MOST_SPANS :])
        cuts = cuts[gaps[cuts] > 0]
        self.starts, self.stops = starts[np.append(0, cuts + 1)], stops[np.append(cuts, -1)]

        for node, rows in _rows_by_node(block):
            last = float(block.times[rows[-1]])
            rows = rows[block.times[rows] == last]
            time, count, first = self.ends.pop(node, (math.nan, 0, 0))
            if time != last:
                count, first = 0, checksum(block[rows[0] : rows[0] + 1])
            self.ends[node] = (last, count + len(rows), first)
        for node in list(islice(self.ends, max(len(self.ends) - MAX_NODES, 0))):
            del self.ends[node]


class Sieve:
    """Takes the rows that `known` covers out of one input, block by block."""

    def __init__(self, known: Coverage) -> None:
        self._known = known
        self._has_dates: bool | None = None
        self._reaches_back = False
        self._due: dict[str, int] = {}  # how many more rows at a node's last time are old
        self.n_old = 0
        self.n_doubtful = 0  # let through, as times that are not dates may have started again

    def sift(self, block: Block) -> Block:
        if block.times is None or not len(block) or not len(self._known.starts):
            return block
        # A row with a blank time goes with the one above it.
        times = block.times[np.maximum.accumulate(np.arange(len(block)) * np.isfinite(block.times))]
        if self._has_dates is None:
            self._has_dates = not abs(np.median(times[:9])) < _FIRST_DATE
        old = self._known.holds(times)
        if not (self._has_dates and old.any()):
            self.n_doubtful += int(old.sum())
            return block
        for node, rows in _rows_by_node(block):
            last, count, first = self._known.ends.get(node, (-math.inf, 0, 0))
            if isinstance(block, Readings):  # a node may lag behind the others
                old[rows[times[rows] > last]] = False
            self._reaches_back |= bool((old[rows] & (times[rows] < last)).any())
            # Rows may share a time, so an input that starts at the last one either repeats it or goes on.
            if len(rows := rows[times[rows] == last]):
                repeats = self._reaches_back or checksum(block[rows[0] : rows[0] + 1]) == first
                due = self._due.get(node, count if repeats else 0)
                old[rows[due:]], self._due[node] = False, max(due - len(rows), 0)
        self.n_old += int(old.sum())
        return block[~old]


def checksum(block: Block) -> int:
    """Of the times and the readings. Those of the parts of a block add up to that of the whole."""
    parts = (block.values[np.isfinite(block.values)], block.times)
    bits = (np.ascontiguousarray(part).view(np.uint64) for part in parts if part is not None)
    return (
        sum(int(((word ^ word >> 32) * np.uint64(0x9E3779B97F4A7C15) >> 16).sum()) for word in bits) % 2**64
    )


def _rows_by_node(block: Block) -> Iterator[tuple[str, Ints]]:
    """The positions of each node's rows that have a time."""
    assert block.times is not None
    timed = np.flatnonzero(np.isfinite(block.times))
    nodes: tuple[Hashable, ...] = ("",)
    codes = np.zeros(len(timed), np.int64)
    if isinstance(block, Readings):
        nodes, codes = block.nodes, block.codes[timed]
    ordered = timed[np.argsort(codes.astype(np.min_scalar_type(len(nodes))), kind="stable")]
    counts = np.bincount(codes)
    stops = counts.cumsum()
    for code in np.flatnonzero(counts).tolist():
        yield str(nodes[code]), ordered[stops[code] - counts[code] : stops[code]]
