"""Limits on size, checked before anything is allocated."""

import contextlib
from pathlib import Path

from streamgl.errors import TooLargeError

# Squares of larger readings overflow, so they count as infinite, that is, as missing.
LARGEST_READING = 1e150

_TOO_SMALL_TO_CHECK = 1 << 27


def require_memory(size: int, purpose: str, advice: str) -> None:
    """Refuse if `size` bytes are more than four fifths of the free memory."""
    if size > _TOO_SMALL_TO_CHECK and size > 0.8 * (free := _free_memory()):
        raise TooLargeError(
            f"{purpose} need {size / 1e9:,.1f} GB, and {free / 1e9:,.1f} GB are free; {advice}"
        )


def _free_memory() -> int:
    import psutil

    free = int(psutil.virtual_memory().available)
    with contextlib.suppress(OSError, ValueError):  # psutil sees the host, but a container may have less
        free = min(
            free, int(Path("/sys/fs/cgroup/memory.max").read_text()) - psutil.Process().memory_info().rss
        )
    if hasattr(psutil, "RLIMIT_AS") and (limit := psutil.Process().rlimit(psutil.RLIMIT_AS)[0]) >= 0:
        free = min(free, limit - psutil.Process().memory_info().vms)  # as `ulimit -v` sets it
    return free
