"""A bounded sample of the past, from which the monitor learns what is normal."""

from typing import Self

import numpy as np

from streamgl.arrays import Flags, Floats, Ints
from streamgl.checkpoint import State
from streamgl.kernels.jit import bare_kernel
from streamgl.monitor.constants import MEMORY, ROWS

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
        return np.flatnonzero(~incident | (incident.sum() > _MOST_INCIDENTS * self.n_rows))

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
