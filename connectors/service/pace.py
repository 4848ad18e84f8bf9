"""How much input to take at a time, and when to checkpoint. Slow solves and slow output slow the reading."""

import math
import time
from collections.abc import Callable

from streamgl.connectors.service.sink import WINDOW_BYTES, Sink

UPKEEP_SECONDS = 1.0
PATIENCE_SECONDS = 3.0  # for a sign of output that a checkpoint waits for
LAST_PATIENCE_SECONDS = 20.0  # the same, before stopping without one

_WORK_SECONDS = 0.2  # between looks at the broker, unless one message takes longer
_MAX_RECORDS = 2_000  # in one step
_NETWORK_SECONDS, _NETWORK_RECORDS = 0.001, 20  # more of each, for each network
_SLOW_SECONDS = 10.0


class Pace:
    """A checkpoint must never get ahead of the output. So while one waits for that, no input is taken."""

    def __init__(self, sink: Sink, checkpoint_every: float) -> None:
        self._sink = sink
        self._checkpoint_every = checkpoint_every
        self._limit = 1  # records in a step; it grows while steps are quick and give little
        self._checkpoint_due = self._checkpoint_allowed = -math.inf
        self._waiting_since: float | None = None

    def work(self, step: Callable[[int], int], n_networks: int) -> bool:
        """Call `step(limit)`, which gives the records it took, for a bounded time. Tell whether any were."""
        if self._sink.is_full or self._waiting_since is not None:
            self._sink.unacknowledged(timeout=0.02)
            return False
        # A step costs something for each network in it, so many networks need long steps.
        budget, most = (
            _WORK_SECONDS + _NETWORK_SECONDS * n_networks,
            _MAX_RECORDS + _NETWORK_RECORDS * n_networks,
        )
        deadline, was_busy = time.monotonic() + _WORK_SECONDS, False
        while (started := time.monotonic()) < deadline and not self._sink.is_full:
            n_bytes = self._sink.n_bytes
            if not (count := step(self._limit)):
                break
            was_busy = True
            self._sink.metrics.messages.inc(count)
            seconds, n_bytes = time.monotonic() - started, self._sink.n_bytes - n_bytes
            affordable = int(count / max(seconds / budget, n_bytes / WINDOW_BYTES, 1e-6))
            self._limit = max(1, min(affordable, max(2 * count, self._limit), most))
        self._sink.flush()
        return was_busy

    def hurry(self) -> None:
        """Have the next checkpoint as early as its cost allows."""
        self._checkpoint_due = self._checkpoint_allowed

    def is_ready_to_save(self) -> bool:
        """Whether a checkpoint is due, and the broker has all the output that it would stand for."""
        if (now := time.monotonic()) < self._checkpoint_due:
            return False
        if not self._sink.unacknowledged(timeout=_WORK_SECONDS):
            self._waiting_since = None
            return True
        self._waiting_since = self._waiting_since or now
        if now > self._waiting_since + _SLOW_SECONDS:
            self._sink.journal.warn("slow", "the broker is slow to take the output; reading waits for it")
        return False

    def save(self, checkpoint: Callable[[], None]) -> None:
        """Call `checkpoint`. However large the state, saving it takes a fifth of the time at most."""
        started = time.monotonic()
        checkpoint()
        self._sink.metrics.checkpoint_time.set_to_current_time()
        self._checkpoint_allowed = started + 5 * (time.monotonic() - started)
        self._checkpoint_due = max(started + self._checkpoint_every, self._checkpoint_allowed)
