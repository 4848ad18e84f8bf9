"""A bounded sample of the past, from which the monitor learns what is normal."""

from typing import Self

import numpy as np

from streamgl.arrays import Flags, Floats, Ints
from streamgl.checkpoint import State
from streamgl.kernels.jit import bare_kernel
from streamgl.monitor.constants import FEWEST_ROWS, MEMORY, ROWS
from streamgl.preprocess.rules import WILD

# What the kernel says of each reading, as a sum of these; and of each sample, in these columns.
KNOWN, ALARMED = 1, 2
OVERALL, STAMP, AGE, INCIDENT, WANTED = range(5)

_ARRAYS = ("values", "known", "stamps", "incident")
_MOST_INCIDENTS = 0.15  # of the rows: what takes up more of the time is no incident


class History:
    """Each new sample may take the place of a random row, so the rows reach much further than their number.

    Where a reading is not `known`, `values` has what was expected in its place, or NaN.
    """

    def __init__(self, count: int = 0) -> None:
        self.values, self.known = np.empty((ROWS, count)), np.zeros((ROWS, count), bool)
        self.stamps, self.incident = np.zeros(ROWS, np.int64), np.zeros(ROWS, bool)
        self.n_rows = 0

    def store(self, lessons: Floats, marks: Floats, rows: Floats) -> None:
        """Take in what `Watch.run` gave."""
        self.n_rows = _store(
            self.values, self.known, self.stamps, self.incident, self.n_rows, lessons, marks, rows
        )

    def normal_rows(self) -> Ints:
        """All the rows, less those of incidents."""
        incident = self.incident[: self.n_rows]
        is_habit = incident.sum() > _MOST_INCIDENTS * self.n_rows and not self._is_apart(incident)
        return np.flatnonzero(~incident | is_habit)

    def rows_in_line_with(self, stamp: float) -> Ints:
        """All the rows; or only those after `stamp`, if most sensors jumped to another level then."""
        is_later = self.stamps[: self.n_rows] > stamp
        return np.flatnonzero(is_later | (not self._is_apart(is_later)))

    def keep_latest(self, count: int) -> None:
        rows = np.argsort(self.stamps[: self.n_rows])[max(self.n_rows - count, 0) :]
        self.n_rows = len(rows)
        for array in self.values, self.known, self.stamps, self.incident:
            array[: self.n_rows] = array[rows]

    def erase(self, column: int, rows: slice | Ints = slice(None)) -> None:
        self.values[rows, column], self.known[rows, column] = np.nan, False

    def rearranged(self, old: Ints) -> "History":
        """A copy with the columns at `old`, where -1 gives an empty one."""
        twin, rows, staying = History(len(old)), slice(self.n_rows), old >= 0
        twin.n_rows, twin.stamps, twin.incident = self.n_rows, self.stamps.copy(), self.incident.copy()
        twin.values[rows] = np.nan
        twin.values[rows, staying] = self.values[rows, old[staying]]
        twin.known[rows, staying] = self.known[rows, old[staying]]
        return twin

    def to_state(self) -> State:
        return {name: getattr(self, name)[: self.n_rows].copy() for name in _ARRAYS}

    @classmethod
    def from_state(cls, state: State) -> Self:
        history = cls(state["values"].shape[1])
        history.n_rows = len(state["values"])
        for name in _ARRAYS:
            getattr(history, name)[: history.n_rows] = state[name]
        return history

    def _is_apart(self, chosen: Flags) -> bool:
        """Whether most sensors are at so distant a level in these rows that no fit serves the rest too."""
        if not 1 < chosen.sum() <= self.n_rows - FEWEST_ROWS:
            return False
        values = self.values[: self.n_rows]
        lows, middles, highs = np.stack([_quartiles(values[chosen]), _quartiles(values[~chosen])], axis=1)
        widths = highs - lows
        is_far = (np.abs(middles[0] - middles[1]) > WILD * widths.max(axis=0)) & (widths.min(axis=0) > 0)
        return bool(2 * is_far.sum() > len(is_far))


def _quartiles(values: Floats) -> Floats:
    """Of each column, without its NaNs."""
    places = np.outer([1, 2, 3], (~np.isnan(values)).sum(axis=0)) // 4
    return np.take_along_axis(np.sort(values, axis=0), places, axis=0)


@bare_kernel
def _store(
    values: Floats,
    known: Flags,
    stamps: Ints,
    incident: Flags,
    n_rows: int,
    lessons: Floats,
    marks: Floats,
    rows: Floats,
) -> int:
    for row in range(len(rows)):
        slot = n_rows
        if n_rows == ROWS:
            # A hash of the sample's number, so that neither batching nor a restart changes the choice.
            draw = int(rows[row, STAMP]) % 2**31 * 2654435761 % 2**32
            draw = (draw ^ draw >> 15) * 1103515245 % 2**32
            slot = (draw ^ draw >> 16) % (
                ROWS if rows[row, WANTED] else min(int(rows[row, AGE]) + 1, 2 * MEMORY)
            )
        if slot < ROWS:
            n_rows = max(n_rows, slot + 1)
            stamps[slot], incident[slot] = rows[row, STAMP], rows[row, INCIDENT] > 0
            for i in range(values.shape[1]):
                values[slot, i], known[slot, i] = lessons[row, i], int(marks[row, i]) & KNOWN > 0
    return n_rows
