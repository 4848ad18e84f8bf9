"""The latest readings as they came, from which the local model is fitted when someone asks for it."""

import math
from datetime import timedelta
from typing import Self

import numpy as np

from streamgl.arrays import Floats, Ints
from streamgl.checkpoint import State

_HALF_LIVES = 2  # back to where a sample weighs a quarter
_FEWEST_ROWS = 128
_MOST_ROWS = 2048
_MOST_READINGS = 1 << 23
_CHEAP_READINGS = 1 << 17  # within these, twice as many rows are kept, since filling gains from them


class History:
    """A ring of samples, one column a node, that reaches about as far back as the learner's memory.

    Appending is a plain copy. What is kept depends on the samples alone, not on how they were batched.

    >>> history = History(half_life=500, window=2)
    >>> history.add_nodes(1)
    >>> history.append(np.array([[1.0], [2.0], [3.0]]), np.full(3, np.nan))
    >>> history.samples().tolist()
    [[2.0], [3.0]]
    """

    _room: Floats  # `_values` and the spare columns after them
    _values: Floats
    _times: Floats

    def __init__(self, half_life: float | timedelta, window: int | None) -> None:
        self._span = math.inf  # in seconds
        if isinstance(half_life, timedelta):
            self._span, half_life = _HALF_LIVES * half_life.total_seconds(), math.inf
        self._wanted = int(min(window or max(_HALF_LIVES * half_life, _FEWEST_ROWS), _MOST_ROWS))
        self._welcome = self._wanted if window else min(2 * self._wanted, _MOST_ROWS)
        self._next = self._count = 0
        self._place(np.empty((0, 0)), np.empty(0))

    def __len__(self) -> int:
        return self._count

    @property
    def capacity(self) -> int:
        return self._capacity

    def append(self, values: Floats, times: Floats) -> None:
        """Copy in samples x nodes, and their times, which may be NaN."""
        start, stop, size = self._next, self._next + len(values), len(self._times)
        if stop <= size:
            self._values[start:stop], self._times[start:stop] = values, times
        else:
            rows = np.arange(max(start, stop - size), stop) % size
            self._values[rows], self._times[rows] = values[-size:], times[-size:]
        self._next, self._count = stop % size, min(self._count + len(values), self._capacity)

    def samples(self) -> Floats:
        """A copy of the samples that still count, oldest first."""
        rows = self._rows()[-self._wanted :]
        if len(rows) and self._span < math.inf:
            recent = int((self._times[rows] >= self._times[rows[-1]] - self._span).sum())
            rows = rows[-max(recent, _FEWEST_ROWS) :]
        return self._values[rows]

    def latest(self, count: int) -> Floats:
        """A copy of the last `count` samples however old, oldest first."""
        return self._values[self._rows()[self._count - count :]]

    def add_nodes(self, count: int) -> None:
        known = self._values.shape[1]
        if known + count > self._room.shape[1]:
            rows = self._rows()
            self._place(self._values[rows], self._times[rows], count)
        else:
            self._values, self._capacity = self._room[:, : known + count], self._size(known + count)
            self._count = min(self._count, self._capacity)
            self._values[self._rows(), known:] = np.nan

    def keep_nodes(self, nodes: Ints) -> None:
        rows = self._rows()
        self._place(self._values[np.ix_(rows, nodes)], self._times[rows])

    def forget(self, keep: float) -> None:
        self._count = int(min(self._count, keep))

    def to_state(self) -> State:
        rows = self._rows()
        return {"values": self._values[rows], "times": self._times[rows]}

    @classmethod
    def from_state(cls, state: State, half_life: float | timedelta, window: int | None) -> Self:
        history = cls(half_life, window)
        history._place(state["values"], state["times"])
        return history

    def _rows(self) -> Ints:
        return np.arange(self._next - self._count, self._next) % len(self._times)

    def _size(self, width: int) -> int:
        size = max(self._wanted, min(self._welcome, _CHEAP_READINGS // max(width, 1)))
        return min(size, max(_MOST_READINGS // max(width, 1), _FEWEST_ROWS // 4))

    def _place(self, values: Floats, times: Floats, n_joining: int = 0) -> None:
        known = values.shape[1]
        width = known + n_joining
        self._capacity = size = self._size(width)
        # A late join leaves room for more. Rows that are never written are never given memory.
        self._room = np.empty((size, width + (known // 8 if n_joining else 0)))
        self._values, self._times = self._room[:, :width], np.empty(size)
        self._count = count = min(len(times), size)
        self._values[:count, :known], self._values[:count, known:] = values[-size:], np.nan
        self._times[:count], self._next = times[-size:], count % size
