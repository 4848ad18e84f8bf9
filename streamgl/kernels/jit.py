"""How kernels are compiled: cached on disk, free of the GIL, and with IEEE division."""

import contextlib
import functools
import hashlib
import inspect
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

_EXACT = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
# Reordering sums lets loops vectorise. The flags that assume away NaN and infinity stay off.
_VECTOR = {**_EXACT, "fastmath": {"reassoc", "contract", "nsz"}}
_BARE = {**_VECTOR, "_nrt": False}


def kernel(function: Function) -> Function:
    """Compile `function` on first use, with arithmetic done exactly as written."""
    return _cached(function, _EXACT)


def vector_kernel(function: Function) -> Function:
    """As `kernel`, but sums may be reordered."""
    return _cached(function, _VECTOR)


def bare_kernel(function: Function) -> Function:
    """A `vector_kernel` that allocates nothing, and so skips reference counting."""
    return _cached(function, _BARE)


def inlined(function: Function) -> Function:
    """A piece of a `bare_kernel`, which Python cannot call."""
    return cast(Function, numba.njit(function, forceinline=True, no_cpython_wrapper=True, **_BARE))


def _cached(function: Function, options: dict[str, Any]) -> Function:
    compiled = numba.njit(function, **options)
    with contextlib.suppress(RuntimeError):  # no folder is writable, so each process compiles for itself
        compiled.enable_caching()
        # Numba looks only at a kernel's own file, so after an upgrade it would run old pieces from others.
        index = compiled._cache._cache_file
        index._source_stamp = index._source_stamp, _digest_with_imports(function.__module__)
    return cast(Function, compiled)


@functools.cache
def _digest_with_imports(module: str) -> bytes:
    """Of a module's source, and that of each module of this package which it imports, directly or not."""
    package, reached, digest = module.partition(".")[0], [module], hashlib.sha256()
    for name in reached:
        source = Path(inspect.getfile(sys.modules[name])).read_text("utf-8")
        digest.update(source.encode())
        for home, names in re.findall(rf"^from ({package}\S*) import (\([^)]*|.*)", source, re.MULTILINE):
            imported = [home, *(f"{home}.{name}" for name in re.findall(r"\w+", names))]
            reached += [name for name in imported if name in sys.modules and name not in reached]
    return digest.digest()
