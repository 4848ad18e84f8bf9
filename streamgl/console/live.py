"""One network that is being learned, as the server's thread may see it."""

import time
from collections.abc import Callable, Hashable, Mapping, Sequence
from concurrent.futures import Future
from typing import Any

from streamgl.connectors.blocks import Samples
from streamgl.connectors.pipeline import Pipeline
from streamgl.console.pace import Pace
from streamgl.monitor.events import Event
from streamgl.monitor.sensors import Sensor
from streamgl.report.documents import Document, Documents, to_json
from streamgl.report.recording import KINDS, Recording

_REST = 0.25  # seconds before anything is made anew
_WATCHED_FOR = 5.0  # seconds after a page last asked
_MOST_CACHED = 32
_SOLVING_SHARE = 0.01  # of the time, for each kind of frame: once for the past, and once for the present
_CREDIT = 1.5  # seconds, so that a file that is read at once still gets its frames
_NETWORKS_KEPT_IN_FULL = 4


class Budget:
    """The memory and the time that all of a console's networks share for their history."""

    def __init__(self) -> None:
        self.n_networks = 0
        self.paces = {kind: Pace(_SOLVING_SHARE, credit=_CREDIT) for kind in KINDS}

    @property
    def share(self) -> float:
        return _NETWORKS_KEPT_IN_FULL / max(self.n_networks, _NETWORKS_KEPT_IN_FULL)

    def affordable(self) -> list[str]:
        return [kind for kind, pace in self.paces.items() if pace.is_due]


class LiveNetwork:
    """Observes `pipeline`. Its edges are kept up to date between frames only while a page is looking."""

    def __init__(self, pipeline: Pipeline, sensors: Mapping[str, Sensor] | None, budget: Budget) -> None:
        self.pipeline = pipeline
        self.recording = Recording()
        self.documents = Documents(self.recording, sensors)
        self.watched_since = time.time()
        self._budget = budget
        self._learned_at = 0.0
        self._paces = {kind: Pace(_SOLVING_SHARE, _REST) for kind in KINDS}
        self._watched_until = dict.fromkeys(KINDS, 0.0)
        self._nudge: Future[Any] | None = None
        self._cache: dict[Hashable, tuple[int, bytes, Pace]] = {}

    @property
    def room(self) -> int:
        return self.recording.room(self._budget.affordable())

    def observe(self, model: Any, samples: Samples, events: Sequence[Event]) -> None:
        self.recording.share = self._budget.share
        for kind in self.recording.observe(model, samples, events, self._budget.affordable()):
            with self._budget.paces[kind].working():
                self.recording.catch_up(model, kind)
        for kind in self._overdue():
            with self._paces[kind].working():
                self.recording.catch_up(model, kind)
        if len(samples):
            self._learned_at = time.monotonic()

    def look(self, kind: str) -> None:
        """Ask for the latest frame of this `kind`. If no sample comes to fetch it, an empty action does."""
        self._watched_until[kind] = time.monotonic() + _WATCHED_FOR
        is_idle = time.monotonic() > self._learned_at + _REST
        if is_idle and self._overdue() and (self._nudge is None or self._nudge.done()):
            self._nudge = self.pipeline.submit(lambda _: None)

    def cached(self, key: Hashable, describe: Callable[[], Document], share: float) -> bytes:
        """`describe()` as JSON, made anew within a `share` of the time however many pages ask for it."""
        cache = self._cache
        revision, body, pace = cache.pop(key, (-1, b"", Pace(share, _REST)))
        if revision != self.recording.revision and pace.is_due:
            with pace.working():
                revision, body = self.recording.revision, to_json(describe())
        cache[key] = revision, body, pace
        if len(cache) > _MOST_CACHED:
            del cache[next(iter(cache))]
        return body

    def forget_cached(self) -> None:
        self._cache = {}

    def _overdue(self) -> list[str]:
        now = time.monotonic()
        watched = [kind for kind, until in self._watched_until.items() if now < until]
        return [kind for kind in watched if self._paces[kind].is_due and self.recording.is_behind(kind)]
