"""How much of the past each new sample leaves standing."""

import math
from datetime import timedelta

import numpy as np

from streamgl.arrays import Floats
from streamgl.checkpoint import State
from streamgl.kernels.jit import bare_kernel

_LATE_RUN = 8


class Clock:
    """Ages samples by a half-life, in samples or as a duration.

    A sample stamped before the clock counts as arriving now. `_LATE_RUN` of them in a row set the clock back,
    since then it is the clock that was wrong.
    """

    def __init__(self, half_life: float | timedelta, now: float = math.nan, late_run: int = 0) -> None:
        self.is_timed = isinstance(half_life, timedelta)
        self._half_life = half_life.total_seconds() if isinstance(half_life, timedelta) else half_life
        self._now, self._late_run = now, late_run
        self._steady = np.empty(0)

    def retention(self, times: Floats, advance: bool = False) -> Floats:
        """For each sample, the factor by which its arrival shrinks the weights of all before it."""
        if not self.is_timed:
            if len(times) != len(self._steady):
                self._steady = np.full(len(times), 2.0 ** (-1 / self._half_life))
            return self._steady
        retention = np.empty(len(times))
        after = _age(np.array(times), self._now, self._late_run, self._half_life, retention)
        if advance:
            self._now, self._late_run = after
        return retention

    def to_state(self) -> State:
        return {"now": self._now, "late_run": self._late_run}

    @classmethod
    def from_state(cls, state: State, half_life: float | timedelta) -> "Clock":
        return cls(half_life, state["now"], state["late_run"])


@bare_kernel
def _age(times: Floats, now: float, late_run: int, half_life: float, retention: Floats) -> tuple[float, int]:
    for index, time in enumerate(times):
        retention[index] = 2.0 ** ((now - time) / half_life) if time > now else 1.0
        late_run = late_run + 1 if time < now else 0
        if late_run % _LATE_RUN == 0:
            now, late_run = time, 0
    return now, late_run
