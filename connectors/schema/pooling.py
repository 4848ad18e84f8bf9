"""Evidence, however late, that the rows taken for one node are of several devices or measurements."""

import math
from collections.abc import Callable, Hashable, Iterator
from datetime import UTC, datetime
from typing import Any, NamedTuple

import numpy as np

from streamgl.arrays import Flags, Floats, Ints
from streamgl.connectors.blocks import MAX_NODES
from streamgl.connectors.schema.timing import Coded, comes_twice
from streamgl.errors import InputError
from streamgl.inputs.timestamps import DAY

_RETURNS = 3  # a message that is sent twice makes one
_ENOUGH_ROWS = 10
_MOST_WITNESSES = 32
_ROWS_COMPARED = 200
_REMEMBERED = 4096  # of a node's first readings, and as many of its latest
_TIME, _VALUE, _STRETCH = range(3)
# One for each rule by which many put their clocks back.
_ZONES = "Europe/Berlin", "Europe/London", "Europe/Helsinki", "America/New_York", "Australia/Sydney"


class PoolingError(InputError):
    """The rows of several devices or measurements would be learned as one."""


class Stray(NamedTuple):
    """The rows whose label is not their node's own, and an example of both."""

    rows: Ints
    own: str
    other: str


class Labels:
    """The first label of each node, in each column, and how often it has come back after another."""

    def __init__(self, saved: Any = ()) -> None:
        self._seen: dict[tuple[Hashable, str], list[Any]] = {
            (key, node): [*rest] for key, node, *rest in saved
        }

    def strays(self, key: Hashable, must_recur: bool, nodes: Coded, labels: Coded) -> Stray | None:
        """The rows whose label is not their node's first: with `must_recur`, once that keeps returning."""
        if len(self._seen) > MAX_NODES:
            self._seen.clear()
        (names, codes), (cells, more) = nodes, labels
        firsts = np.zeros(len(names), np.int64)
        firsts[codes[::-1]] = more[::-1]
        if (firsts[codes] == more).all():  # as is usual, and then one row of each node says it all
            present = np.flatnonzero(np.bincount(codes)).tolist()
            if all(self._is_home(key, names[code], cells[firsts[code]]) for code in present):
                return None
        rows, example = list[int](), ("", "")
        for row, (code, label) in enumerate(zip(codes.tolist(), more.tolist(), strict=True)):
            if cell := cells[label]:
                seen = self._seen.setdefault((key, names[code]), [cell, False, 0])
                own, was_away, _ = seen
                seen[1], seen[2] = cell != own, seen[2] + (was_away and cell == own)
                if cell != own and (not must_recur or seen[2] >= _RETURNS):
                    example = example if rows else (own, cell)
                    rows.append(row)
        return Stray(np.array(rows), *example) if rows else None

    def to_state(self) -> list[list[Any]]:
        return [[*where, *seen] for where, seen in self._seen.items()]

    def _is_home(self, key: Hashable, node: str, cell: str) -> bool:
        return not cell or self._seen.setdefault((key, node), [cell, False, 0])[:2] == [cell, False]


class Overlap(NamedTuple):
    """The readings of a node that lie on times which it had covered."""

    times: Floats
    is_clash: Flags  # another reading at the very same time, and not just between those of another stretch
    is_new: Flags
    n_new: int  # of all its readings, and below of all that are remembered
    n_remembered: int
    changed: list[Hashable]  # the labels in which they differ from its first reading
    other_place: str | None  # the file of that, if it is another

    def is_telling(self, has_changed: bool, counts_between: bool) -> bool:
        """A clock that is set back, or the odd double reading, overlaps too, but little and for no cause."""
        counted = self.is_clash | counts_between
        if (has_changed or self.other_place) and (counted & self.is_new).sum() >= _enough(self.n_new):
            return True
        return bool(counted.sum() >= _enough(self.n_remembered))

    def change_of_clock(self) -> tuple[str, str] | None:
        """A zone in which most of these local times come twice, and the first such hour."""
        night = self.times[(self.times // DAY % 7 == 3) & (self.times % DAY < 4 * 3600)]  # of a Sunday
        for zone in _ZONES if len(night) else ():
            if 2 * len(twice := night[comes_twice(night, zone)]) > len(self.times):
                return zone, f"{datetime.fromtimestamp(twice.min(), UTC):%Y-%m-%d %H}:00"
        return None


def _enough(n_rows: int) -> float:
    return min(max(n_rows / 10, _ENOUGH_ROWS), _REMEMBERED / 2)


class Witnesses:
    """A few nodes whose readings are remembered. Pooling affects all nodes alike, so a few will show it."""

    def __init__(self) -> None:
        self._series: dict[tuple[str, Hashable], _Series] = {}

    def overlaps(
        self,
        place: str,
        keys: list[Hashable],
        values: Floats,
        times: Floats,
        devices: Coded,
        labels_at: Callable[[Ints], dict[Hashable, list[str]]],
    ) -> Iterator[Overlap]:
        """Take in some rows, and give the overlaps that they make."""
        code_of, column_of = ({name: at for at, name in enumerate(names)} for names in (devices[0], keys))
        present = [(device, key) for device, key in self._series if device in code_of and key in column_of]
        watched = {code_of[device] for device, _ in present}
        if values.size and len(self._series) < _MOST_WITNESSES:
            counts = np.bincount(devices[1])
            # Two devices under one name have twice the rows of the others.
            new = {int(counts.argmax())} - watched if counts.max() > 1.5 * np.median(counts) else set()
            new |= {*devices[1][:3].tolist(), int(devices[1][-1])} if len(present) < 3 else set()
            for code in sorted(new):
                columns = _telling(values[np.flatnonzero(devices[1] == code)[:_ROWS_COMPARED]])
                present += [
                    (devices[0][code], keys[column]) for column in columns[: 4 if len(counts) == 1 else 1]
                ]
        unsure = []
        for device, key in dict.fromkeys(present):
            rows = np.flatnonzero(devices[1] == code_of[device])
            own_times, own = times.take(rows), values[rows, column_of[key]]
            if not (is_sound := np.isfinite(own + own_times)).all():
                rows, own_times, own = rows[is_sound], own_times[is_sound], own[is_sound]
            if len(rows):
                if (device, key) not in self._series:
                    self._series[device, key] = _Series(place, labels_at(rows[:1]))
                series = self._series[device, key]
                if (remembered := series.add(own_times, own, place)) is not None:
                    unsure.append((series, rows, remembered))
        votes = [_is_one_series(remembered) for *_, remembered in unsure if np.ptp(remembered[_VALUE])]
        for series, rows, remembered in unsure:
            where, is_clash = _overlapping(remembered, is_clock_coarse=2 * sum(votes) >= len(votes))
            new = where - (remembered.shape[1] - len(rows))
            if (is_new := new >= 0).any():
                other_place = None if place == series.place else series.place
                share = 0.1 if other_place else 0.75  # rows of one time include those of the first device
                changed = [
                    name
                    for name, cells in labels_at(rows[new[is_new][:100]]).items()
                    if name in series.labels and cells.count(series.labels[name][0]) <= share * len(cells)
                ]
                sizes = len(rows), remembered.shape[1]
                yield Overlap(remembered[_TIME, where], is_clash, is_new, *sizes, changed, other_place)


class _Series:
    """The readings of one node, as stretches in which time runs one way."""

    def __init__(self, place: str, labels: dict[Hashable, list[str]]) -> None:
        self.place, self.labels = place, labels  # of its first reading
        self._pieces: list[Floats] = []
        self._n_rows = self._stretch = 0
        self._last, self._earliest, self._latest, self._last_place = math.nan, math.inf, -math.inf, place

    def add(self, times: Floats, values: Floats, place: str) -> Floats | None:
        """All that is remembered, with these last, unless they plainly go on from it."""
        steps = np.diff(times, prepend=self._last)
        forward = -1 if (steps < 0).sum() > (steps > 0).sum() else 1
        starts = forward * steps < 0
        starts[0] |= place != self._last_place
        stretches = self._stretch + np.cumsum(starts)
        goes_on = times[0] > self._latest if forward > 0 else times[0] < self._earliest
        goes_on &= (forward * steps[1:] > 0).all()
        self._earliest, self._latest = min(self._earliest, times.min()), max(self._latest, times.max())
        self._last, self._last_place, self._stretch = times[-1], place, stretches[-1]
        self._pieces.append(np.array([times, values, stretches]))
        self._n_rows += len(times)
        if goes_on and self._n_rows < 3 * _REMEMBERED:
            return None
        rows = kept = np.hstack(self._pieces)
        if self._n_rows > 2 * _REMEMBERED:
            kept = np.hstack([rows[:, :_REMEMBERED], rows[:, -_REMEMBERED:]])
        self._pieces, self._n_rows = [kept], kept.shape[1]
        return None if goes_on else rows


def _telling(values: Floats) -> list[int]:
    """The columns with readings, those that change most often first: a constant is alike on every device."""
    present = np.isfinite(values)
    merit = ((values[1:] != values[:-1]) & present[1:] & present[:-1]).sum(axis=0) + present.mean(axis=0)
    return [column for column in np.argsort(-merit, kind="stable").tolist() if merit[column]]


def _overlapping(rows: Floats, is_clock_coarse: bool) -> tuple[Ints, Flags]:
    """Which of `rows` overlap others, and which of those clash.

    Rows in any order, files in any order and rows that come twice do not overlap. A second device does.
    """
    order = np.argsort(rows[_TIME], kind="stable")
    steps, later = np.diff(rows[:, order]), np.maximum(order[1:], order[:-1])
    is_same_time, is_other_stretch = steps[_TIME] == 0, steps[_STRETCH] != 0
    clashes = is_same_time & (np.abs(steps[_VALUE]) > 1e-6 * np.abs(rows[_VALUE, later]))
    if clashes.sum() >= _ENOUGH_ROWS and is_clock_coarse:
        clashes &= is_other_stretch
    stretch = (rows[_STRETCH, order] - rows[_STRETCH, 0]).astype(np.int64)
    is_sole = ~(np.append(is_same_time, False) | np.insert(is_same_time, 0, False))
    is_sole &= np.bincount(stretch)[stretch] >= _ENOUGH_ROWS
    where = np.unique(later[clashes | (is_sole[1:] & is_sole[:-1] & is_other_stretch)])
    return where, np.isin(where, later[clashes])


def _is_one_series(rows: Floats) -> bool:
    """Whether rows that share a time go on from each other, as they do where a clock shows no seconds.

    Then a row is like the next, whether or not that has the same time, and no less than it is like the row at
    its place in the next time.
    """
    values, ticks = rows[_VALUE], np.diff(rows[_TIME]) != 0
    steps = np.abs(np.diff(values))
    if ticks.all() or ticks.sum() < 3:
        is_smooth = steps.mean() <= 0.7 * np.abs(values - np.roll(values, len(values) // 3)).mean()
        return bool(ticks.all() or len(values) < _ROWS_COMPARED or is_smooth)
    lags = max(round(len(values) / ticks.sum()), 2), len(values) // 3
    next_time, far = (np.abs(values[lag:] - values[:-lag]).mean() for lag in lags)
    return bool(
        steps.mean() <= min(1.15 * next_time, 0.7 * far) and 2 * steps[~ticks].mean() > steps[ticks].mean()
    )
