"""The monitor: a learner that questions each reading before it learns it."""

import os
from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np
from river import base

from streamgl import checkpoint
from streamgl.arrays import Floats
from streamgl.checkpoint import State
from streamgl.errors import InputError
from streamgl.graph import Graph
from streamgl.inputs.parameters import Fixed
from streamgl.inputs.tables import Nodes, as_row, as_table
from streamgl.learner import GraphLearner
from streamgl.monitor.events import STRICTNESS, Event, EventType
from streamgl.monitor.watch import Watch


class Scored(NamedTuple):
    """Tables of samples x `nodes`, in the nodes' own units. NaN is unknown."""

    nodes: Nodes
    observed: Floats
    expected: Floats
    scores: Floats


class Monitor(base.AnomalyDetector):
    """Names the sensor that stops agreeing with its neighbours, and notices when the network itself changes.

    A faulty sensor's readings are kept from `learner` while its alarm stands, and at a change the learner
    forgets what is out of date. `sensitivity` is "low", "normal" or "high": higher catches smaller faults,
    and raises more false alarms.

    >>> from streamgl.simulations import Fault, Scenario, grid
    >>> broken = Fault("bias", node=7, start=300, length=50, size=3)
    >>> monitor = Monitor(GraphLearner())
    >>> for event in monitor.learn_many(Scenario(grid(5, 5), faults=[broken]).table(500)):
    ...     print(event.type, event.nodes)
    sensor_fault (7,)
    sensor_recovered (7,)
    """

    sensitivity = Fixed[str]()

    def __init__(self, learner: GraphLearner | None = None, sensitivity: str = "normal") -> None:
        if learner is not None and not isinstance(learner, GraphLearner):
            raise InputError(f"a Monitor takes a GraphLearner, not {type(learner).__name__}")
        if not isinstance(sensitivity, str) or sensitivity not in STRICTNESS:
            raise InputError(f"sensitivity is one of {', '.join(STRICTNESS)}, not {sensitivity!r}")
        self.learner = GraphLearner() if learner is None else learner
        self.sensitivity = sensitivity
        self.events: list[Event] = []
        self._watch = Watch(STRICTNESS[sensitivity])
        self._last: tuple[Nodes, Floats, Floats] = (), np.empty((0, 0)), np.empty((2, 0, 0))
        if self.learner.n_samples:
            self._watch.refresh(self.learner)

    @property
    def graph(self) -> Graph:
        return self.learner.graph

    @property
    def n_samples(self) -> int:
        return self.learner.n_samples

    @property
    def alarms(self) -> dict[Hashable, EventType]:
        """The alarms that stand now: "sensor_fault" or "sensor_silent" for each node that has one."""
        return self._watch.standing_alarms()

    @property
    def last_block(self) -> Scored:
        """What the latest call of `learn_one` or `learn_many` saw, expected and scored."""
        nodes, observed, (expected, scores) = self._last
        return Scored(nodes, observed, expected, scores)

    def score_nodes(self, x: Mapping[Any, Any]) -> dict[Hashable, float]:
        """How far each reading, with those just before it, departs from what its neighbours imply.

        A healthy sensor scores about 1. A reading that is missing or cannot be judged yet scores 0.
        """
        nodes, values = as_row(x)
        scores = self._watch.draft().run(nodes, values[None])[0][1, 0]
        return dict(zip(nodes, np.fmax(scores, 0).tolist(), strict=True))

    def score_one(self, x: Mapping[Any, Any]) -> float:
        """The highest of `score_nodes`."""
        return max(self.score_nodes(x).values(), default=0.0)

    def learn_one(self, x: Mapping[Any, Any], t: Any = None) -> None:
        """Judge one sample, then learn it. What it raised is in `events`."""
        nodes, values = as_row(x)
        watch = self._watch.draft()
        results, eventful = watch.run(nodes, values[None])
        self.learner.learn_one(dict(zip(nodes, results[2, 0].tolist(), strict=True)), t)
        self._keep(watch, eventful)
        self._last = nodes, values[None], results[:2]

    def learn_many(self, table: Any, t: Any = None, nodes: Any = None) -> list[Event]:
        """As `learn_one` for each row, but far faster. Gives the events of all the rows."""
        nodes, values, times = as_table(table, t, nodes)
        self.learner.check(values, times, nodes)  # before part of it has been learned
        events: list[Event] = []
        judged, start = np.empty((2, *values.shape)), 0
        while start < len(values):
            watch = self._watch.draft()
            results, eventful = watch.run(nodes, values[start:])
            rows = slice(start, start + results.shape[1])
            self.learner.learn_many(results[2], None if times is None else times[rows], nodes)
            self._keep(watch, eventful)
            judged[:, rows], start = results[:2], rows.stop
            events += self.events
        self._last = nodes, values, judged
        return events

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a checkpoint, the learner's state included, replacing `path` in one step."""
        checkpoint.save(path, self.to_state())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Monitor":
        """The monitor in a checkpoint written by `save` or by the command line."""
        return cls.from_state(checkpoint.find(checkpoint.load(path), "monitor", path))

    def to_state(self) -> State:
        return {
            "kind": "monitor",
            "learner": self.learner.to_state(),
            "sensitivity": self.sensitivity,
            "watch": self._watch.to_state(),
        }

    @classmethod
    def from_state(cls, state: State) -> "Monitor":
        monitor = cls(sensitivity=state["sensitivity"])
        monitor.learner = GraphLearner.from_state(state["learner"])
        monitor._watch.restore(state["watch"])
        return monitor

    def _keep(self, watch: Watch, eventful: bool) -> None:
        """Adopt a draft, now that the learner has accepted the same samples."""
        self._watch, learner = watch, self.learner
        news = watch.follow_up(learner) if eventful else ()
        self.events = [
            Event(kind, nodes, learner.n_samples, learner.time, details) for kind, nodes, details in news
        ]
