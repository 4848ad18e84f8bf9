"""Checks on the parameters that users give."""

import math
import numbers

import numpy as np

from streamgl.errors import InputError

_NOT_NUMBERS = (bool, np.timedelta64)  # though Python counts both as integers


def positive(name: str, value: object, below: float = math.inf) -> float:
    if isinstance(value, _NOT_NUMBERS) or not isinstance(value, numbers.Real) or not 0 < float(value) < below:
        wanted = "a positive, finite number" if below == math.inf else f"a number above 0 and below {below:g}"
        raise InputError(f"{name} must be {wanted}, not {value!r}")
    return float(value)


def whole(name: str, value: object, least: int) -> int:
    if isinstance(value, _NOT_NUMBERS) or not isinstance(value, numbers.Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number, at least {least}, not {value!r}")
    return int(value)
