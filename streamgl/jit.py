"""How kernels are compiled: cached on disk, free of the GIL, and with IEEE division."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"cache": True, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
# Reordering sums lets loops vectorise. The flags that assume away NaN and infinity stay off.
_VECTOR = {**_OPTIONS, "fastmath": {"reassoc", "contract", "nsz"}}


def kernel(function: Function) -> Function:
    """Compile `function` on first use, with arithmetic done exactly as written."""
    return cast(Function, numba.njit(**_OPTIONS)(function))


def vector_kernel(function: Function) -> Function:
    """As `kernel`, but sums may be reordered."""
    return cast(Function, numba.njit(**_VECTOR)(function))


def bare_kernel(function: Function) -> Function:
    """A `vector_kernel` that allocates nothing, and so skips reference counting."""
    return cast(Function, numba.njit(_nrt=False, **_VECTOR)(function))


def inlined(function: Function) -> Function:
    """A piece of a `bare_kernel`, which Python cannot call."""
    options = {**_VECTOR, "cache": False}
    return cast(
        Function, numba.njit(_nrt=False, forceinline=True, no_cpython_wrapper=True, **options)(function)
    )
