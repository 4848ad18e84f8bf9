"""Checks on the parameters that users give."""

import math
import numbers
from typing import Generic, TypeVar, cast

import numpy as np

from streamgl.errors import InputError

_Value = TypeVar("_Value")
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


class Fixed(Generic[_Value]):
    """A parameter that is set once, since what has been learned depends on it."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, instance: object, owner: type | None = None) -> _Value:
        return cast(_Value, self if instance is None else vars(instance)[self._name])

    def __set__(self, instance: object, value: _Value) -> None:
        if self._name in vars(instance):
            raise AttributeError(
                f"{self._name} cannot be changed; clone({{{self._name!r}: ...}}) gives a new, empty model"
            )
        vars(instance)[self._name] = value
