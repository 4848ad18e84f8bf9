"""The learner's parameters, checked and put into the form that the engine uses."""

import math
from datetime import timedelta
from typing import NamedTuple

import numpy as np

from streamgl.errors import InputError
from streamgl.inputs.pairs import Restriction
from streamgl.inputs.parameters import positive, whole
from streamgl.solver.problem import Problem

DEGREE = 6
HALF_LIFE = 500
TOL = 1e-3
_STANDARD_TIE = 1e-6  # a thousandth of a deviation apart, as rounding leaves a copy in other units


class Sparsity(NamedTuple):
    """The mean degree to calibrate to, or None if `problem` is fixed; otherwise `problem` is only a start."""

    degree: float | None
    problem: Problem
    tie: float = 0.0  # the distance up to which two nodes are copies

    def on(self, standardized: bool) -> "Sparsity":
        return self._replace(tie=_STANDARD_TIE if standardized else 0.0)


class Settings(NamedTuple):
    sparsity: Sparsity
    half_life: float | timedelta  # with a window, that of the standardiser alone
    window: int | None
    standardize: bool
    restriction: Restriction


def checked_sparsity(degree: float | None, alpha: float | None, beta: float | None, tol: float) -> Sparsity:
    tol = positive("tol", tol, below=1)
    if alpha is None and beta is None:
        return Sparsity(positive("degree", degree), Problem(1.0, 1.0, tol))
    if alpha is None or beta is None:
        raise InputError("alpha and beta fix the problem together: give both, or neither")
    if degree not in (None, DEGREE):
        raise InputError("give degree, or alpha and beta, but not both: degree chooses alpha and beta")
    return Sparsity(None, Problem(positive("alpha", alpha), positive("beta", beta), tol))


def checked_settings(
    sparsity: Sparsity,
    half_life: float | timedelta | None,
    window: int | None,
    standardize: bool,
    restriction: Restriction,
) -> Settings:
    if not isinstance(standardize, bool | np.bool_):
        raise InputError(f"standardize must be True or False, not {standardize!r}")
    if window is not None:
        if half_life not in (None, HALF_LIFE):
            raise InputError("give half_life or window, but not both: each is a way to forget")
        window = whole("window", window, least=1)
        half_life = window * math.log(2) / 2  # the same mean age as the window's samples
    elif isinstance(half_life, timedelta):
        positive("half_life, in seconds,", half_life.total_seconds())
    elif isinstance(half_life, str | np.timedelta64):
        raise InputError(
            f"half_life is a number of samples, math.inf or a datetime.timedelta, not {half_life!r}"
        )
    elif half_life != math.inf:
        half_life = positive("half_life", half_life)
    assert half_life is not None
    return Settings(sparsity.on(standardize), half_life, window, bool(standardize), restriction)
