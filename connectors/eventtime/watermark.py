"""How far event time has got in one source, judged so that a wrong timestamp cannot move it.

Time is cut into slots of one interval, and a run is a stretch of consecutive readings in the same slot. The
clock follows a reading at once if its slot is at most two past the lowest of the last three runs. Otherwise
it moves only to that lowest slot. So a leap is believed when three runs agree on it, as they do after an
outage. Each verdict depends on the order of the readings alone, never on how they were batched.
"""

import math

import numpy as np

from streamgl.arrays import Flags, Floats
from streamgl.checkpoint import State

# Readings in transit are the columns of one array, with these rows. Repeats add up in TOTAL and COUNT.
SLOT, CODE, TOTAL, COUNT = range(4)
NOTHING: Floats = np.empty((4, 0))

_WITNESSES = 3
_DAY = 86_400.0
_FEW = 4096


def slots_of(times: Floats, interval: float) -> Floats:
    """The interval that holds each time. The nudge keeps 0.3 out of slot 2 when the interval is 0.1."""
    return np.floor(times / interval * (1 + 4 * math.ulp(1.0)))


def longest_step(interval: float) -> float:
    """A step in time longer than this, in seconds, is an outage or a mistake."""
    return max(100 * interval, _DAY)


def add_up_repeats(rows: Floats) -> Floats:
    """`rows` with one entry for each slot and node, sorted by slot."""
    rows = rows.take(np.lexsort((rows[CODE], rows[SLOT])), axis=1)
    starts = np.flatnonzero(np.diff(rows[[SLOT, CODE]], axis=1, prepend=np.nan).any(axis=0))
    return np.vstack([rows[:TOTAL, starts], np.add.reduceat(rows[TOTAL:], starts, axis=1)])


def count(rows: Floats) -> int:
    """How many readings `rows` stand for."""
    return int(rows[COUNT].sum())


class Watermark:
    """The clock of one source, and the readings so far ahead of it that they await a verdict."""

    def __init__(self, interval: float, lateness: float) -> None:
        self._interval = interval
        self._lateness = lateness
        self.horizon = (lateness + longest_step(interval)) / interval  # in slots
        self.clock = -math.inf
        self._recent = np.full(_WITNESSES, -math.inf)  # the slots of the latest runs
        self.held = NOTHING  # from the last two runs
        self._most_held = _FEW

    @property
    def first_open(self) -> float:
        """The earliest slot for which this source may still deliver."""
        return float(slots_of(np.array([self.clock - self._lateness]), self._interval)[0])

    def admit(self, rows: Floats, times: Floats) -> tuple[Floats, int, int]:
        """The readings now known to be sound, held ones included, and how many were late, and absurd."""
        late, run, runs, reached = self._advance(rows[SLOT], times)
        present = np.isfinite(rows[TOTAL])
        n_late = int((late & present).sum())
        if not (wanted := present & ~late).all():
            rows, run = rows[:, wanted], run[wanted]
        if self.held.size:
            rows = np.concatenate([self.held, rows], axis=1)
            run = np.concatenate([np.where(self.held[SLOT] == runs[1], 1, 2), run])

        # A run is judged by where the clock stands two runs later, so the last two may have to wait.
        later = np.minimum(np.arange(len(runs)) + _WITNESSES - 1, len(runs) - 1)
        stray = runs > reached[later] + self.horizon
        # The very first run has no clock to be late by, so the next two judge it.
        stray[1:-2] |= np.isinf(runs[:-3]) & (np.minimum(runs[2:-1], runs[3:]) > runs[1:-2] + self.horizon)
        stray = stray[run]
        if not stray.any():
            self.held = NOTHING
            return rows, n_late, 0
        waiting = stray & (run > len(runs) - _WITNESSES)
        self.held = rows[:, waiting]
        if self.held.shape[1] > self._most_held:
            self.held = add_up_repeats(self.held)
            self._most_held = _FEW + 2 * self.held.shape[1]
        return rows[:, ~stray], n_late, count(rows[:, stray & ~waiting])

    def is_late(self, times: Floats) -> Flags:
        """Move the clock over `times`, and tell which came after their interval had closed."""
        return self._advance(slots_of(times, self._interval), times)[0]

    def release(self, before: float) -> Floats:
        """Give up the held readings whose slot is below `before`."""
        due = self.held[SLOT] < before
        released, self.held = self.held[:, due], self.held[:, ~due]
        return released

    def to_state(self) -> State:
        return {"clock": self.clock, "recent": self._recent, "held": self.held}

    @classmethod
    def from_state(cls, state: State, interval: float, lateness: float) -> "Watermark":
        mark = cls(interval, lateness)
        mark.clock, mark._recent, mark.held = state["clock"], state["recent"], state["held"]
        return mark

    def _advance(self, slots: Floats, times: Floats) -> tuple[Flags, np.ndarray, Floats, Floats]:
        """For each reading, whether it is late and its run; for each run, its slot and the clock's slot."""
        starts = slots != np.concatenate([self._recent[-1:], slots[:-1]])
        run = np.cumsum(starts) + (_WITNESSES - 1)
        runs = np.concatenate([self._recent, slots[starts]])
        lowest = np.full(len(runs), -math.inf)
        lowest[2:] = np.minimum(runs[2:], np.minimum(runs[1:-1], runs[:-2]))
        believed = np.isfinite(lowest) & (runs < lowest + _WITNESSES)
        start = slots_of(np.array([self.clock]), self._interval)
        reached = np.maximum(np.maximum.accumulate(np.where(believed, runs, lowest)), start)

        clocks = np.where(believed[run], times, lowest[run] * self._interval)
        clocks = np.maximum(np.maximum.accumulate(clocks), self.clock)
        self.clock, self._recent = float(clocks.max(initial=self.clock)), runs[-_WITNESSES:].copy()
        return slots < slots_of(clocks - self._lateness, self._interval), run, runs, reached
