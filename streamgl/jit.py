"""How kernels are compiled: cached on disk, free of the GIL, and with IEEE division."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Reordering sums lets loops vectorise. The flags that assume away NaN and infinity stay off.
_FASTMATH = {"reassoc", "contract", "nsz"}
_OPTIONS = {"cache": True, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile `function` on first use, with arithmetic done exactly as written."""
    return cast(Function, numba.njit(**_OPTIONS)(function))


def vector_kernel(function: Function) -> Function:
    """As `kernel`, but sums may be reordered."""
    return cast(Function, numba.njit(fastmath=_FASTMATH, **_OPTIONS)(function))
