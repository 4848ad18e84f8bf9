"""How kernels are compiled: cached on disk, free of the GIL, and with IEEE division."""

import contextlib
import functools
import gc
import hashlib
import inspect
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np

from streamgl.errors import StreamglError

Function = TypeVar("Function", bound=Callable[..., Any])

_EXACT = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
# Reordering sums lets loops vectorise. The flags that assume away NaN and infinity stay off.
_VECTOR = {**_EXACT, "fastmath": {"reassoc", "contract", "nsz"}}
_BARE = {**_VECTOR, "_nrt": False}


if numba.config.DISABLE_JIT:
    raise StreamglError(
        "streamgl's kernels exist only in compiled form, so NUMBA_DISABLE_JIT must not be set"
    )

# Around a constant, these keep Numba from compiling a second copy of a piece for that very value.
integer = cast(Callable[[Any], int], np.int64)
flag = cast(Callable[[bool], bool], np.bool_)

_entry_points: dict[Callable[..., Any], Callable[..., Any]] = {}


def kernel(function: Function) -> Function:
    """Compile `function` on first use, with arithmetic done exactly as written."""
    return _cached(function, _EXACT)


def vector_kernel(function: Function) -> Function:
    """As `kernel`, but sums may be reordered."""
    return _cached(function, _VECTOR)


def bare_kernel(function: Function) -> Function:
    """A `vector_kernel` that allocates nothing, and so skips reference counting."""
    return _cached(function, _BARE)


def piece(function: Function) -> Function:
    """A `bare_kernel` that only kernels can call, which is quicker to compile."""
    return cast(Function, numba.njit(function, no_cpython_wrapper=True, **_BARE))


def inlined(function: Function) -> Function:
    """A `piece` that is always compiled into its caller."""
    return cast(Function, numba.njit(function, forceinline=True, no_cpython_wrapper=True, **_BARE))


def merged(function: Function) -> Function:
    """A `piece` that is merged into its one caller's source, so what it calls is optimised once less."""
    return cast(Function, numba.njit(function, inline="always", **_BARE))


def bound(compiled: Any, *arguments: Any, n_integers: int) -> Callable[..., Any]:
    """A kernel with its first arguments filled in, to be called with `n_integers` more.

    Numba takes longer to look up the types of many arrays than a small solve does. This looks them up once
    for good, so the arguments must have the same types every time.
    """
    if compiled not in _entry_points:
        signature = (*map(numba.typeof, arguments), *[numba.int64] * n_integers)
        _entry_points[compiled] = compiled.compile(signature)
    call = functools.partial(_entry_points[compiled], *arguments)
    # river measures a model by all that it refers to, short of functions. An entry point refers to Numba.
    return lambda *integers: call(*integers)


def _cached(function: Function, options: dict[str, Any]) -> Function:
    compiled = numba.njit(function, **options)
    compiled.compile = _uncollected()(compiled.compile)
    try:
        compiled.enable_caching()
        # Numba looks only at a kernel's own file, so after an upgrade it would run old pieces from others.
        index = compiled._cache._cache_file
        index._source_stamp = index._source_stamp, _digest_with_imports(function.__module__)
    except RuntimeError:  # no folder is writable, so each process compiles for itself
        pass
    except AttributeError as error:
        raise StreamglError(f"streamgl does not work with Numba {numba.__version__}: {error}") from error
    return cast(Function, compiled)


@contextlib.contextmanager
def _uncollected() -> Iterator[None]:
    """The compiler makes so many objects that looking for garbage among them takes a tenth of its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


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
