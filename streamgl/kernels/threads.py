"""One pool of threads for the kernels, sized by `NUMBA_NUM_THREADS` (by default, the usable cores)."""

import functools
import itertools
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from numba import config

# Waking a thread costs about as much as this many pair-samples of arithmetic, ten times over.
_WORK_PER_THREAD = 10_000_000


@functools.cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(config.NUMBA_NUM_THREADS, thread_name_prefix="streamgl")


if hasattr(os, "register_at_fork"):  # a forked child inherits the pool but not its threads
    os.register_at_fork(after_in_child=_pool.cache_clear)


def threads_for(work: float) -> int:
    """How many threads are worth waking for so many pair-samples."""
    return max(1, min(int(config.NUMBA_NUM_THREADS), int(work // _WORK_PER_THREAD)))


def run_all(function: Callable[..., Any], tasks: Sequence[tuple[Any, ...]], n_threads: int) -> None:
    """Call `function(*task)` for all tasks, on this thread and others, and wait for them.

    Each takes the next task when it is free, so a core that is busy elsewhere holds little up.
    """
    waiting = iter(tasks)

    def work() -> None:
        for task in waiting:
            function(*task)

    others = [_pool().submit(work) for _ in range(n_threads - 1)]
    try:
        work()
    finally:
        for other in others:
            if not other.cancel():
                other.result()


def shares(size: int, count: int, multiple: int = 1) -> list[tuple[int, int]]:
    """`range(size)` cut into `count` nearly equal runs, each starting on a multiple."""
    cuts = [size * share // count // multiple * multiple for share in range(count)]
    return list(itertools.pairwise([*cuts, size]))


def disjoint_blocks(size: int, count: int, multiple: int = 1) -> Iterator[list[tuple[int, int, int, int]]]:
    """The lower triangle as rounds of `count` blocks (top, bottom, left, right) that have no index in common.

    It is a round-robin tournament, so threads can each update both ends of their pairs without locks.
    """
    yield [(*share, *share) for share in shares(size, count, multiple)]
    if count == 1:
        return
    runs = shares(size, 2 * count, multiple)
    wheel = 2 * count - 1
    # Runs 2k and 2k + 1 met in the round above, so they are seated as the tournament's first round.
    seated = {wheel: runs[0], 0: runs[1]}
    for step in range(1, count):
        seated[step], seated[wheel - step] = runs[2 * step], runs[2 * step + 1]
    for turn in range(1, wheel):
        games = [(wheel, turn), *(((turn + step) % wheel, (turn - step) % wheel) for step in range(1, count))]
        yield [(*max(seated[a], seated[b]), *min(seated[a], seated[b])) for a, b in games]
