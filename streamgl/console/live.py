"""One network that is being learned, as the server's threads may see it."""

import threading
import time
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any

from streamgl.connectors.blocks import Samples
from streamgl.connectors.pipeline import Pipeline
from streamgl.monitor.events import Event
from streamgl.monitor.sensors import Sensor
from streamgl.report.documents import Document, Documents, to_json
from streamgl.report.recording import Recording

_SHORTEST_REST = 0.25  # seconds
_WATCHED_FOR = 5.0  # seconds after a page last asked
_MOST_CACHED = 32
_SOLVING_SHARE = 0.015  # of the time, for each of the graph and the links


class Pace:
    """Keeps a job that recurs within a `share` of the time."""

    def __init__(self, share: float) -> None:
        self._share = share
        self._due = self._cost = 0.0

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    @contextmanager
    def working(self) -> Iterator[None]:
        started = time.thread_time()
        yield
        earlier, self._cost = self._cost, time.thread_time() - started
        # One slow turn alone, as when a kernel compiles, says nothing of the next.
        self._due = time.monotonic() + max(min(earlier, self._cost) / self._share, _SHORTEST_REST)


class LiveNetwork:
    """Observes `pipeline`. Its edges are kept up to date between frames only while a page is looking."""

    def __init__(
        self, pipeline: Pipeline, sensors: Mapping[str, Sensor] | None, share: Callable[[], float]
    ) -> None:
        self.pipeline = pipeline
        self.recording = Recording()
        self.documents = Documents(self.recording, sensors)
        self.watched_since = time.time()
        self.learned_at: float | None = None  # by the wall clock
        self._share = share
        self._paces = {kind: Pace(_SOLVING_SHARE) for kind in self.recording.films}
        self._watched_until = dict.fromkeys(self.recording.films, 0.0)
        self._nudge: Future[Any] | None = None
        self._cache: dict[Hashable, tuple[int, bytes, Pace]] = {}
        self._describing = threading.Lock()

    @property
    def room(self) -> int:
        return self.recording.room

    def observe(self, model: Any, samples: Samples, events: Sequence[Event]) -> None:
        self.recording.share = self._share()
        self.recording.observe(model, samples, events)
        if len(samples):
            self.learned_at = time.time()
        for kind in self._overdue():
            with self._paces[kind].working():
                self.recording.catch_up(model, kind)

    def look(self, kind: str) -> None:
        """The latest "graph" or "links" are wanted. If no sample comes to fetch them, an idle action does."""
        self._watched_until[kind] = time.monotonic() + _WATCHED_FOR
        is_idle = self.learned_at is None or time.time() > self.learned_at + _SHORTEST_REST
        if is_idle and self._overdue() and (self._nudge is None or self._nudge.done()):
            self._nudge = self.pipeline.submit(lambda _: None)

    def cached(self, key: Hashable, describe: Callable[[], Document], share: float) -> bytes:
        """`describe()` as JSON, made anew within a `share` of the time however many pages ask for it."""
        with self._describing:
            revision, body, pace = self._cache.pop(key, (-1, b"", Pace(share)))
            if revision != self.recording.revision and pace.is_due:
                with pace.working():
                    revision, body = self.recording.revision, to_json(describe())
            self._cache[key] = revision, body, pace
            if len(self._cache) > _MOST_CACHED:
                del self._cache[next(iter(self._cache))]
            return body

    def forget_cached(self) -> None:
        with self._describing:
            self._cache.clear()

    def _overdue(self) -> list[str]:
        now = time.monotonic()
        watched = [kind for kind, until in self._watched_until.items() if now < until]
        return [kind for kind in watched if self._paces[kind].is_due and self.recording.is_behind(kind)]
