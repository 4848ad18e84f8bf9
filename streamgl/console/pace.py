"""How the console keeps its work within a share of the time."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager


class Pace:
    """Keeps a job that recurs within a `share` of the time, and at least `rest` seconds apart.

    After a lull, up to `credit` seconds of it may be done at once.
    """

    def __init__(self, share: float, rest: float = 0.0, credit: float = 0.0) -> None:
        self._share = share
        self._rest = rest
        self._lull = credit / share
        self._due = -math.inf
        self._cost = 0.0

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    @contextmanager
    def working(self) -> Iterator[None]:
        started = time.thread_time()
        yield
        earlier, self._cost = self._cost, time.thread_time() - started
        # One slow turn alone, as when a kernel compiles, says nothing of the next.
        wait = max(min(earlier, self._cost) / self._share, self._rest)
        self._due = max(self._due, time.monotonic() - self._lull) + wait
