"""The blocks of any source, put in order of time where they have to be."""

from collections.abc import Generator, Iterable, Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from streamgl.connectors.blocks import Block, Readings, Samples, usual_interval
from streamgl.connectors.eventtime.sorting import Sorter
from streamgl.connectors.eventtime.watermark import Watermark, slots_of
from streamgl.connectors.notes import LATE, Notes, duration, quote
from streamgl.errors import InputError
from streamgl.inputs.times import disorder


class Piece(NamedTuple):
    """A block, or None for nothing new yet, with the number and name of the file that it came from."""

    block: Block | None
    origin: int = 0
    place: str = "the input"


class Ordering:
    """Passes whole samples on as they come, and sorts readings that are to be aligned, if it `may_sort`.

    Single readings, and samples out of order, need an `interval`. If none is given, it works one out.
    """

    def __init__(self, notes: Notes, interval: float | None, lateness: float | None, may_sort: bool) -> None:
        self.interval = interval
        self.share_sorted: float | None = None  # of the readings, while they are sorted
        self._notes, self._lateness, self._may_sort = notes, lateness, may_sort
        self._previous: Samples | None = None

    def arrange(self, pieces: Iterator[Piece]) -> Generator[Piece, None, None]:
        is_first = self._may_sort
        for piece in pieces:
            block, _, place = piece
            if block is None or not len(block):
                yield Piece(None)
                continue
            if is_first and self._needs_sorting(place, block):
                yield from self._sorted(chain([piece], pieces))
                return
            is_first = False
            if isinstance(block, Readings):
                self._check_readings(place, block)
            elif self.interval is None:
                self._check_order(place, block)
            yield piece

    def _needs_sorting(self, place: str, block: Block) -> bool:
        if self.interval is not None or isinstance(block, Readings):
            return True
        if block.times is not None and (fault := disorder(block.times)):
            self.interval = _shortest_step(block)
            self._notes.tell(place, f"the rows are {fault}, and were sorted by time")
        return self.interval is not None

    def _sorted(self, pieces: Iterable[Piece]) -> Iterator[Piece]:
        self.share_sorted, done = 0.0, 0
        marks: dict[int, Watermark] = {}
        with Sorter(self._notes) as sorter:
            for block, origin, place in pieces:
                if block is not None and len(block):
                    readings = block.to_readings() if isinstance(block, Samples) else block
                    _check_nodes_recur(place, readings, self.interval)
                    keep = np.isfinite(readings.values)
                    if self.interval is not None and self._lateness is not None:
                        mark = marks.setdefault(origin, Watermark(self.interval, self._lateness))
                        late = mark.is_late(readings.times)
                        self._notes.skipped[LATE] += int((late & keep).sum())
                        keep &= ~late
                    sorter.add(readings if keep.all() else readings[keep])
                yield Piece(None)
            if self.interval is None:
                self.interval = sorter.usual_interval() or 1.0
                usual = f"{duration(self.interval)}, as a usual node reports"
                self._notes.tell("the input", f"one sample every {usual}; --interval sets another")
            for readings in sorter.readings(self.interval):
                done += len(readings)
                self.share_sorted = done / max(sorter.n_readings, 1)
                yield Piece(readings)

    def _check_readings(self, place: str, readings: Readings) -> None:
        if self.interval is None:
            usual = duration(usual_interval(readings.times, readings.codes) or 60)
            raise InputError(
                f"{place}: long format needs --interval here, the length of time that one sample covers, "
                f"as in --interval {usual}"
            )
        _check_nodes_recur(place, readings, self.interval)

    def _check_order(self, place: str, samples: Samples) -> None:
        """Whole samples are learned in the order given, so say when that is not the order of time."""
        if samples.times is None:
            return
        previous, self._previous = self._previous, samples[-1:]
        if fault := disorder(samples.times):
            cure = f"--interval {duration(_shortest_step(samples))}"
            raise InputError(f"{place}: the rows are {fault}; give {cure}, which sorts files by time")
        back = previous is not None and previous.times is not None and samples.times[0] < previous.times[-1]
        if back and previous is not None and set(previous.nodes).isdisjoint(samples.nodes):
            cure = f"--interval {duration(usual_interval(samples.times, np.zeros(len(samples), int)) or 60)}"
            raise InputError(f"{place} has other sensors for the same times; give {cure} to merge the files")
        if back or (np.diff(samples.times) < 0).any():
            remark = "time goes backwards; rows are learned in the order given, unless --interval sorts them"
            self._notes.tell(place, remark)


def _shortest_step(samples: Samples) -> float:
    """An interval that keeps the rows apart."""
    assert samples.times is not None
    return max(round(float(np.diff(np.unique(samples.times[np.isfinite(samples.times)])).min()), 6), 1e-6)


def _check_nodes_recur(place: str, readings: Readings, interval: float | None) -> None:
    """Refuse a column of ids that never come again, long before the limit on nodes is reached."""
    if len(readings.nodes) > max(1000, 0.9 * len(readings)):
        n_intervals = len(np.unique(slots_of(readings.times, interval or 1)))
        if n_intervals > 20:
            raise InputError(
                f"{place}: --node gives {len(readings.nodes):,} different nodes, such as "
                f"{quote(readings.nodes[-1])}, in {len(readings):,} readings over {n_intervals:,} intervals. "
                "Name the column that identifies the sensor, or give a longer --interval"
            )
