"""Times as they are written, turned into seconds since the epoch. A time with no zone is UTC."""

import math
from datetime import UTC, datetime

import numpy as np

from streamgl.arrays import Floats

UNITS = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
# Numbers that spell a date. Read as epoch milliseconds, they would fall in 1976 or after 2570.
_COMPACT = {"%Y%m%d%H%M%S": (1.9e13, 2.2e13), "%Y%m%d%H%M": (1.9e11, 2.2e11)}
# The least number read in each unit: each is a day in 1973, and would be past the year 5000 in the next.
_LEAST = {"ns": 1e17, "us": 1e14, "ms": 1e11}


def parse_time(value: object, time_format: str | None = None) -> float:
    """`value` in seconds since the epoch, or NaN if it is not a time.

    Without a format, text is ISO 8601, and the size of a number tells its unit.

    >>> parse_time("1970-01-02T00:00Z"), parse_time(1_700_000_000_500), parse_time("19700102000000")
    (86400.0, 1700000000.5, 86400.0)
    """
    if isinstance(value, datetime):
        return (value if value.tzinfo else value.replace(tzinfo=UTC)).timestamp()
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return math.nan
    try:
        if time_format is not None and time_format not in UNITS:
            text = value.strip() if isinstance(value, str) else f"{value:.0f}"
            return parse_time(datetime.strptime(text, time_format))
        if isinstance(value, str) and (":" in value or value.count("-") > 1):
            return parse_time(datetime.fromisoformat(value.strip().upper().replace(" UTC", "Z")))
        return _from_number(float(value), time_format)
    except (ValueError, OverflowError):
        return math.nan


def parse_numbers(numbers: Floats, time_format: str | None = None) -> Floats:
    """`parse_time` for a column of numbers."""
    low, high = float(numbers.min(initial=math.inf)), float(numbers.max(initial=-math.inf))
    spelling = time_format or _spelling(low)
    if spelling in UNITS and (time_format or spelling == _spelling(high)) and math.isfinite(low + high):
        return numbers / UNITS[spelling]
    distinct, position = np.unique(numbers, return_inverse=True)
    return np.array([parse_time(number, time_format) for number in distinct.tolist()], float)[position]


def _spelling(number: float) -> str:
    if number < _LEAST["ms"]:
        return "s"
    for pattern, (low, high) in _COMPACT.items():
        if low <= number < high:
            return pattern
    return next((unit for unit, least in _LEAST.items() if number >= least), "s")


def _from_number(number: float, unit: str | None) -> float:
    if not math.isfinite(number):
        return math.nan
    spelling = unit or _spelling(number)
    return number / UNITS[spelling] if spelling in UNITS else parse_time(number, spelling)
