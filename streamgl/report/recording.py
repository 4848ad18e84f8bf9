"""Follows one network as it is learned, and keeps what the page shows of it."""

import math
import sys
import threading
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from streamgl.arrays import Floats
from streamgl.connectors.blocks import Samples
from streamgl.monitor.events import Alarm, Event
from streamgl.report.film import Film, Moment
from streamgl.report.logbook import Logbook
from streamgl.report.traces import Traces

KINDS = ("graph", "links")  # of frame, by the learner's names for them
_MOST_POINTS = 512  # of a measure


class Status(NamedTuple):
    """What the monitor last said. Without one, `sensitivity` is None."""

    sensitivity: str | None = None
    standing: Sequence[Alarm] = ()
    alarms: Mapping[Hashable, str] = {}
    muted: Sequence[Hashable] = ()
    scores: Mapping[Hashable, float] = {}
    score: float = 0.0


class Recording:
    """Its memory is bounded however long the stream is.

    Another thread may read it while holding `lock`, which is never held during a solve.
    """

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.share = 1.0  # of the usual memory
        self.revision = 0  # rises with every change
        self.start: Moment | None = None
        self.now = Moment(0, None)
        self.is_silent = False  # the stream as a whole
        self.error_bound = 0.0  # the largest among the graphs seen
        self.status = Status()
        # The links cost far more to find than the graph.
        self.films = {"graph": Film(most=256, stride=1), "links": Film(most=12, stride=256)}
        self.traces = Traces()
        self.logbook = Logbook()
        self.measures: dict[str, dict[Moment, float]] = {}

    def room(self, kinds: Iterable[str] = KINDS) -> int:
        """How many samples may be learned before a frame of one of these `kinds` is due."""
        if self.start is None:
            return 1
        return min(
            (self.films[kind].room(self.now.sample, self.share) for kind in kinds), default=sys.maxsize
        )

    def observe(
        self, model: Any, samples: Samples, events: Sequence[Event], kinds: Iterable[str] = KINDS
    ) -> list[str]:
        """Take in what `model` has just learned and raised. Gives those of `kinds` to `catch_up` with now."""
        learner = getattr(model, "learner", model)
        now, due = _moment(learner, samples), []
        fields: Sequence[Floats] = ()
        if len(samples):
            due = [kind for kind in kinds if self.films[kind].room(now.sample - 1, self.share) == 1]
            fields = _as_implied(learner, samples, "graph" in due) if model is learner else _as_judged(model)
        is_new = self.start is None
        is_eventful = is_new or bool(events) or not len(samples) or "graph" in due
        status = self.status if model is learner else _status(model, None if is_eventful else self.status)
        with self.lock:
            if is_new or self.traces.lacks(samples.nodes):
                self.traces.admit((*learner.nodes, *samples.nodes))
                self.logbook.keep_only(self.traces.columns)
            if len(samples):
                stamps = np.empty((2, len(samples)))
                stamps[0] = np.arange(now.sample - len(samples), now.sample) + 1
                stamps[1] = np.nan if samples.times is None else samples.times
                self.traces.add(samples.nodes, fields, stamps, self.share)
                self.is_silent = False
            if self.start is None and now.sample:
                self.start = now
            self.now, self.status = now, status
            if is_eventful:
                self.logbook.add(events, self.share)
                self.logbook.agree_with(status.standing, now, is_new)
                self.is_silent |= any(event.type == "stream_silent" for event in events)
            self.revision += 1
        return due

    def is_behind(self, kind: str) -> bool:
        """Whether samples have been learned since the latest frame of the "graph" or the "links"."""
        latest = self.films[kind].latest
        return self.now.sample > (0 if latest is None else latest.moment.sample)

    def catch_up(self, model: Any, kind: str) -> None:
        """Add a frame of the "graph" or the "links" as they are now, unless `model` has moved on unseen."""
        if not self.is_behind(kind) or model.n_samples != self.now.sample:
            return
        edges = getattr(getattr(model, "learner", model), kind)
        with self.lock:
            self.films[kind].add(self.now, edges, self.share)
            self.error_bound = max(self.error_bound, getattr(edges, "error_bound", 0.0))
            self.revision += 1

    def measure(self, name: str, value: float) -> None:
        with self.lock:
            points = self.measures.setdefault(name, {})
            points[self.now] = value
            if len(points) > _MOST_POINTS:
                width = 2 << ((self.now.sample - next(iter(points)).sample) // _MOST_POINTS).bit_length()
                evenly = {moment.sample // width: (moment, value) for moment, value in points.items()}
                self.measures[name] = dict(evenly.values())
            self.revision += 1


def _status(monitor: Any, earlier: Status | None) -> Status:
    """With `earlier`, nothing has been raised or done since, so only the scores are new."""
    if earlier is not None:
        return earlier._replace(scores=monitor.scores, score=monitor.score)
    return Status(
        monitor.sensitivity, monitor.standing, monitor.alarms, monitor.muted, monitor.scores, monitor.score
    )


def _moment(learner: Any, samples: Samples) -> Moment:
    if not len(samples):
        return Moment(learner.n_samples, learner.time)
    # Asking the learner for the time would make it work off the samples that it is gathering.
    time = math.nan if samples.times is None else float(samples.times[-1])
    return Moment(learner.n_samples, time if math.isfinite(time) else None)


def _as_judged(monitor: Any) -> Sequence[Floats]:
    """The fields that traces keep."""
    block = monitor.last_block
    return block.observed, block.expected, block.band, block.alarmed


def _as_implied(learner: Any, samples: Samples, is_solved: bool) -> Sequence[Floats]:
    """The same from a bare learner, which expects something only where its graph is solved anyway."""
    unknown = np.broadcast_to(np.nan, samples.values.shape)
    if not is_solved:
        return samples.values, unknown, unknown, unknown
    last, expected = samples.values[-1], unknown.copy()
    expected[-1] = [*learner.transform_one(dict(zip(samples.nodes, last.tolist(), strict=True))).values()]
    # A node that no neighbour speaks for gets its own reading back, which is no expectation.
    expected[-1, (expected[-1] == last) | np.isnan(last)] = np.nan
    return samples.values, expected, unknown, unknown
