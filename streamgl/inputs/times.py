"""Timestamps, and how much of the past each new sample leaves standing."""

import math
import numbers
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from typing import Any

import numpy as np

from streamgl.arrays import Floats
from streamgl.errors import InputError

_LATE_RUN = 8


def to_seconds(t: Any) -> float:
    """Seconds since the epoch, or NaN for no time. A time without a zone is UTC."""
    try:
        if isinstance(t, float) or (isinstance(t, numbers.Real) and not isinstance(t, np.timedelta64)):
            return float(t) if math.isfinite(t) else math.nan
        if t is None or t != t:
            return math.nan
        if isinstance(t, np.datetime64):
            return float((t - np.datetime64(0, "s")) / np.timedelta64(1, "s"))
        moment = (
            t
            if isinstance(t, datetime)
            else datetime.fromisoformat(t.isoformat() if isinstance(t, date) else t)
        )
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    except (TypeError, ValueError):
        raise InputError(
            f"t must be a datetime, ISO 8601 text or seconds since the epoch, not {t!r}"
        ) from None


def all_to_seconds(t: Any, n_samples: int) -> Floats:
    """`to_seconds` of one timestamp a sample."""
    values = np.asarray(t)
    if values.shape != (n_samples,):
        raise InputError(
            f"t must hold one time for each of the {n_samples} samples, not the shape {values.shape}"
        )
    if values.dtype.kind == "M":
        values = (values - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    if values.dtype.kind in "fiu":
        return np.where(np.isfinite(values), values, np.nan).astype(np.float64, copy=False)
    return np.array([to_seconds(value) for value in values.tolist()], np.float64)


@dataclass
class Clock:
    """Ages samples by a half-life, in samples or as a duration.

    A sample stamped before the clock counts as arriving now. `_LATE_RUN` of them in a row set the clock back,
    since then it is the clock that was wrong.
    """

    half_life: float | timedelta
    now: float = math.nan
    late_run: int = 0

    @property
    def is_timed(self) -> bool:
        return isinstance(self.half_life, timedelta)

    def advance(self, times: Floats) -> Floats:
        """For each sample, the factor by which its arrival shrinks the weights of all before it."""
        if not isinstance(self.half_life, timedelta):
            return np.full(len(times), 2.0 ** (-1 / self.half_life))
        elapsed = np.empty(len(times))
        for index, time in enumerate(times.tolist()):
            elapsed[index] = time - self.now if time > self.now else 0.0
            self.late_run = self.late_run + 1 if time < self.now else 0
            if self.late_run % _LATE_RUN == 0:
                self.now, self.late_run = time, 0
        return np.exp2(-elapsed / self.half_life.total_seconds())
