"""The times of samples: in seconds, in order, and free of absurd leaps."""

import math
import numbers
from typing import Any

import numpy as np

from streamgl.arrays import Floats
from streamgl.errors import InputError
from streamgl.inputs.timestamps import parse_numbers, parse_time

LONGEST_LEAP = 5  # half-lives; a longer one must be borne out by the next sample
_PLAIN_SECONDS = 1e10  # too few to be in any other unit


def to_seconds(t: Any) -> float:
    """Seconds since the epoch, as `parse_time` reads them, or NaN for no time."""
    if isinstance(t, (float, int)) and -_PLAIN_SECONDS < t < _PLAIN_SECONDS:
        return float(t)
    if isinstance(t, np.datetime64):
        return float((t - np.datetime64(0, "s")) / np.timedelta64(1, "s"))
    if isinstance(t, numbers.Real) and not isinstance(t, np.timedelta64):
        return parse_time(float(t))
    seconds = parse_time(t)
    if math.isnan(seconds) and not (t is None or type(t).__name__ in ("NaTType", "NAType")):
        raise InputError(f"t must be a datetime, ISO 8601 text or a number since the epoch, not {t!r:.80}")
    return seconds


def all_to_seconds(t: Any, n_samples: int) -> Floats:
    """`to_seconds` of one timestamp a sample."""
    values = np.asarray(t)
    if values.shape != (n_samples,):
        raise InputError(
            f"t must hold one time for each of the {n_samples} samples, not the shape {values.shape}"
        )
    if values.dtype.kind == "M":
        return np.asarray((values - np.datetime64(0, "s")) / np.timedelta64(1, "s"))
    if values.dtype.kind not in "fiu":
        return np.array([to_seconds(value) for value in values.tolist()], np.float64)
    if np.abs(values).max(initial=0) < _PLAIN_SECONDS:
        return values.astype(np.float64, copy=False)
    seconds, given = np.full(n_samples, np.nan), np.isfinite(values)
    seconds[given] = parse_numbers(values[given].astype(np.float64))
    return seconds


def disorder(times: Floats) -> str | None:
    """Whether rows are "newest first" or "shuffled". A few that come late are neither."""
    steps = np.diff(times[~np.isnan(times)])
    n_back, n_moves = np.count_nonzero(steps < 0), np.count_nonzero(steps)
    if n_back >= 5 and n_back > 0.9 * n_moves:
        return "newest first"
    return "shuffled" if n_back >= 10 and n_back > len(steps) / 3 else None


def without_leaps(times: Floats, horizon: float, latest: float = math.nan) -> Floats:
    """Give a time that lies over `horizon` seconds beyond both its neighbours that of the next.

    To a memory measured in time, such a time looks like an outage that erases it. `latest` precedes `times`.
    """
    steps = np.diff(times, prepend=latest)
    wrong = np.flatnonzero(~(steps[:-1] <= horizon) & (steps[1:] < -horizon))
    times = times.copy()
    times[wrong] = times[wrong + 1]
    return times
