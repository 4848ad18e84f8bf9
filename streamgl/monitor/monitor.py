"""The monitor: a learner that questions each reading before it learns it."""

import copy
import math
import os
import sys
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass
from datetime import timedelta
from types import FrameType
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from river import base

from streamgl import checkpoint
from streamgl.arrays import Flags, Floats
from streamgl.checkpoint import State
from streamgl.errors import InputError
from streamgl.graph import Graph
from streamgl.inputs.tables import Nodes, Table, as_row, as_table
from streamgl.inputs.times import to_seconds
from streamgl.learner import GraphLearner
from streamgl.monitor import news, upkeep
from streamgl.monitor.events import ACTIONS, STRICTNESS, Alarm, Event, EventType
from streamgl.monitor.history import ALARMED, OVERALL
from streamgl.monitor.ledger import Ledger
from streamgl.monitor.sensors import Sensor, checked_sensors, checked_span
from streamgl.monitor.stepping import BANDS, EXPECTED, LESSONS, MARKS, SCORES, SHOWN
from streamgl.monitor.watch import Run, Watch, samples_and_seconds

_CALLERS = 5  # from a filter, through a pipeline, to `score_one`
_NO_TIME = np.array([math.nan])


@dataclass(frozen=True)
class Scored:
    """Tables of samples x `nodes`, in the nodes' own units. NaN is unknown. It unpacks to the first four."""

    nodes: Nodes
    observed: Floats
    expected: Floats
    scores: Floats
    band: Floats  # a healthy reading lies within this of what was expected
    alarmed: Flags  # under an alarm, or leading up to one
    overall: Floats  # `score_one` of each sample

    def __iter__(self) -> Iterator[Any]:
        return iter((self.nodes, self.observed, self.expected, self.scores))


class Monitor(base.AnomalyDetector):
    """Names the sensor that stops agreeing with its neighbours, and notices when the network itself changes.

    Parameters
    ----------
    learner
        Learns the graph. A faulty sensor's readings are kept from it, and at a change it is made to forget.
    sensitivity
        "low", "normal" or "high": higher catches smaller faults, and raises more false alarms.
    sensors
        What is known of each sensor, by name: a `Sensor`, or a dict of its fields.
    accept_after
        Take a departure for the new normal once its alarm has stood for so many samples, or for this
        `timedelta`. By default only `accept` does that.

    The last three may be assigned at any time. The operator's actions give the events that they cause.

    Examples
    --------
    >>> from streamgl.simulations import Fault, Scenario, grid
    >>> broken = Fault("bias", node=7, start=300, length=50, size=3)
    >>> monitor = Monitor(GraphLearner())
    >>> for event in monitor.learn_many(Scenario(grid(5, 5), faults=[broken]).table(500)):
    ...     print(event.type, event.nodes)
    sensor_fault (7,)
    sensor_recovered (7,)
    """

    def __init__(
        self,
        learner: GraphLearner | None = None,
        sensitivity: str = "normal",
        sensors: Mapping[Any, Sensor | Mapping[str, Any]] | None = None,
        accept_after: int | timedelta | None = None,
    ) -> None:
        if learner is not None and not isinstance(learner, GraphLearner):
            raise InputError(f"a Monitor takes a GraphLearner, not {type(learner).__name__}")
        self.learner = GraphLearner() if learner is None else learner
        self.events: list[Event] = []
        self._watch, self._ledger = Watch(), Ledger()
        self._last: tuple[Nodes, Floats, Floats, NDArray[Any], Floats]
        self._last = (), np.empty((0, 0)), np.empty((MARKS, 0, 0)), np.empty((0, 0)), np.empty(0)
        self.sensitivity, self.sensors, self.accept_after = sensitivity, sensors, accept_after

    @property
    def sensitivity(self) -> str:
        return self._sensitivity

    @sensitivity.setter
    def sensitivity(self, sensitivity: str) -> None:
        if not isinstance(sensitivity, str) or sensitivity not in STRICTNESS:
            raise InputError(f"sensitivity is one of {', '.join(STRICTNESS)}, not {sensitivity!r}")
        self._sensitivity, self._watch.network["strictness"] = sensitivity, STRICTNESS[sensitivity]

    @property
    def sensors(self) -> dict[str, Sensor]:
        return dict(self._watch.declared)

    @sensors.setter
    def sensors(self, sensors: Mapping[Any, Sensor | Mapping[str, Any]] | None) -> None:
        self._watch.declare(checked_sensors(sensors))

    @property
    def accept_after(self) -> int | timedelta | None:
        return self._accept_after

    @accept_after.setter
    def accept_after(self, span: int | timedelta | None) -> None:
        self._accept_after, network = checked_span("accept_after", span), self._watch.network
        network["accept_after"], network["accept_after_seconds"] = samples_and_seconds(span, math.inf)

    @property
    def graph(self) -> Graph:
        return self.learner.graph

    @property
    def n_samples(self) -> int:
        return self.learner.n_samples

    @property
    def standing(self) -> list[Alarm]:
        """The alarms that stand now, oldest first."""
        return self._ledger.standing()

    @property
    def alarms(self) -> dict[Hashable, EventType]:
        """For each node that is under an alarm now, "sensor_fault" or "sensor_silent"."""
        of_sensors = (alarm for alarm in self.standing if alarm.type != "network_anomaly")
        return {node: alarm.type for alarm in of_sensors for node in alarm.nodes}

    @property
    def muted(self) -> Nodes:
        return tuple(self._ledger.muted)

    @property
    def scores(self) -> dict[Hashable, float]:
        """What `score_nodes` gave for the latest sample."""
        return dict(zip(self._watch.nodes, np.fmax(self._watch.sensors["score"], 0).tolist(), strict=True))

    @property
    def score(self) -> float:
        """What `score_one` gave for the latest sample."""
        return float(self._watch.network["score"])

    @property
    def last_block(self) -> Scored:
        """What the latest call of `learn_one` or `learn_many` saw, expected and scored."""
        nodes, observed, tables, marks, overall = self._last
        alarmed = (marks >= ALARMED) & ~np.isnan(observed)
        return Scored(nodes, observed, tables[EXPECTED], tables[SCORES], tables[BANDS], alarmed, overall)

    def score_nodes(self, x: Mapping[Any, Any]) -> dict[Hashable, float]:
        """How far each reading of `x`, with those just before it, departs from what its neighbours imply.

        A healthy sensor scores about 1. A reading that is missing or cannot be judged yet scores 0.
        """
        nodes, values = as_row(x)
        scores = self._run(nodes, values[None], _NO_TIME)[1].table(SCORES)[0]
        return dict(zip(nodes, np.fmax(scores, 0).tolist(), strict=True))

    def score_one(self, x: Mapping[Any, Any]) -> float:
        """How unusual the whole sample `x` is, with those just before it: about 1 while all is as usual."""
        nodes, values = as_row(x)
        _refuse_filters()
        return float(self._run(nodes, values[None], _NO_TIME)[1].rows[0, OVERALL])

    def learn_one(self, x: Mapping[Any, Any], t: Any = None) -> None:
        """Judge the sample `x`, taken at time `t`, then learn it. What it raised is in `events`."""
        nodes, values = as_row(x)
        watch, run = self._run(nodes, values[None], _NO_TIME if t is None else np.array([to_seconds(t)]))
        tables = run.table(slice(LESSONS))
        if tables[SHOWN].tobytes() != values.tobytes():
            x = dict(zip(nodes, tables[SHOWN, 0].tolist(), strict=True))
        self.learner.learn_one(x, t)
        self._keep(watch, run)
        self._last = nodes, values[None], tables, tables[MARKS], run.rows[:, OVERALL]

    def learn_many(self, table: Any, t: Any = None, nodes: Any = None) -> list[Event]:
        """As `learn_one` for each row, but far faster. Gives the events of all the rows.

        `table`, `t` and `nodes` are as for `GraphLearner.learn_many`.
        """
        nodes, values, times = whole = as_table(table, t, nodes)
        self.learner.check(whole)  # before part of it has been learned
        times = np.full(len(values), np.nan) if times is None else times
        events: list[Event] = []
        tables, marks = np.empty((MARKS, *values.shape)), np.empty(values.shape, np.int8)
        overall, start = np.empty(len(values)), 0
        while start < len(values):
            watch, run = self._run(nodes, values[start:], times[start:])
            rows = slice(start, start + len(run.rows))
            tables[:, rows], marks[rows] = run.table(slice(MARKS)), run.table(MARKS)
            overall[rows] = run.rows[:, OVERALL]
            self.learner.learn_many(Table(nodes, np.ascontiguousarray(run.table(SHOWN)), times[rows]))
            self._keep(watch, run)
            events, start = events + self.events, rows.stop
        self._last = nodes, values, tables, marks, overall
        return events

    def acknowledge(self, alarm: int) -> list[Event]:
        """Mark the `alarm` with this id as known. It stands as before."""
        self._ledger.acknowledge(alarm)
        return []

    def mute(self, node: Hashable) -> list[Event]:
        """Raise no alarm for `node`, and show none. Its faulty readings are still kept from the graph."""
        self._ledger.muted[self._find(node)] = None
        return []

    def unmute(self, node: Hashable) -> list[Event]:
        """Undo `mute`. If `node` has gone wrong meanwhile, that is raised now."""
        node, watch = self._find(node), self._watch
        self._ledger.muted.pop(node, None)
        if node not in watch.nodes or self._ledger.type_of(node):
            return []
        sensor = watch.sensors[i := watch.nodes.index(node)]
        return self._publish([news.of_alarm(watch, i)] if sensor["fault"] or sensor["silent"] else [])

    def accept(self, node: Hashable | None = None) -> list[Event]:
        """Take the way that `node` reads now for normal. With no node, do so for a network anomaly."""
        if node is not None:
            return self._start_afresh(node, "accepted")
        if not self._watch.network["anomaly"]:
            raise InputError("no network anomaly stands; name the sensor to accept")
        upkeep.accept_network(self._watch)
        return self._publish([("network_recovered", (), {"reason": "accepted"})])

    def replace(self, node: Hashable) -> list[Event]:
        """Say that `node` is new hardware: its alarm is lifted, and it is learned afresh."""
        return self._start_afresh(node, "replaced")

    def act(self, action: str, target: Any = None) -> list[Event]:
        """Take the `action` of this name on `target`: an alarm's id, a node or a sensitivity."""
        if action not in ACTIONS:
            raise InputError(f"an action is one of {', '.join(ACTIONS)}, not {action!r:.40}")
        if action == "sensitivity":
            self.sensitivity = target
            return []
        events: list[Event] = getattr(self, action)(target)
        return events

    def clone(self, new_params: dict[str, Any] | None = None, include_attributes: bool = False) -> Self:
        """An empty monitor with `new_params`, or with `include_attributes` a copy of this one."""
        if not include_attributes:
            return super().clone(new_params)
        twin = copy.deepcopy(self)
        for name, value in (new_params or {}).items():
            if name not in ("sensitivity", "sensors", "accept_after"):
                raise InputError(f"a copy of what has been learned cannot take a new {name}")
            setattr(twin, name, value)
        return twin

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a checkpoint, the learner's state included, replacing `path` in one step."""
        checkpoint.save(path, self.to_state())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """The monitor in the checkpoint at `path`, written by `save` or by the command line."""
        return cls.from_state(checkpoint.find(checkpoint.load(path), "monitor", path))

    def to_state(self) -> State:
        return {
            "kind": "monitor",
            "version": checkpoint.VERSION,
            "learner": self.learner.to_state(),
            "sensitivity": self.sensitivity,
            "sensors": [[name, asdict(sensor)] for name, sensor in self.sensors.items()],
            "accept_after": self.accept_after,
            "watch": self._watch.to_state(),
            "ledger": self._ledger.to_state(),
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        state = checkpoint.upgraded(state, state.get("version", 1))  # one that a user kept
        learner = GraphLearner.from_state(state["learner"])
        monitor = cls(learner, state["sensitivity"], dict(state["sensors"]))
        monitor._watch = Watch.from_state(state["watch"], monitor.sensors)
        monitor._ledger = Ledger.from_state(state["ledger"])
        monitor.sensitivity, monitor.accept_after = state["sensitivity"], state["accept_after"]
        return monitor

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_state, (self.to_state(),)

    def _run(self, nodes: Nodes, values: Floats, times: Floats) -> tuple[Watch, Run]:
        watch, markers = self._watch.draft(), self.learner.markers
        gaps = np.array([value for value, is_gap in markers.items() if is_gap] if markers else (), np.float64)
        return watch, watch.run(nodes, values, times, gaps)

    def _keep(self, watch: Watch, run: Run) -> None:
        """Adopt a draft, now that the learner has accepted the same samples."""
        self._watch = watch
        watch.history.store(run.results[LESSONS], run.results[MARKS], run.rows)
        self.events = self._publish(news.follow_up(watch, self.learner)) if run.is_eventful else []

    def _publish(self, told: Iterable[news.News]) -> list[Event]:
        now = self.learner.n_samples, self.learner.time
        return [
            e for kind, nodes, details in told for e in self._ledger.record(Event(kind, nodes, *now, details))
        ]

    def _start_afresh(self, node: Hashable, reason: str) -> list[Event]:
        node, watch = self._find(node), self._watch
        watch.retired.pop(node, None)
        news.accept(watch, np.array([i for i, known in enumerate(watch.nodes) if known == node], int), reason)
        return self._publish([("sensor_accepted", (node,), {"reason": reason})])

    def _find(self, node: Hashable) -> Hashable:
        """The node itself, given it or its text."""
        known = [*self._watch.nodes, *self._watch.retired, *self._ledger.muted]
        found = [other for other in known if other == node] or [
            other for other in known if str(other) == str(node)
        ]
        if not found:
            raise InputError(f"there is no sensor {node!r:.80}")
        return found[0]


def _refuse_filters() -> None:
    """A protecting filter of river's would silently withhold the very samples that raise alarms.

    It does not announce itself to what it wraps, so it is found among the callers.
    """
    frame: FrameType | None = sys._getframe(2)
    for _ in range(_CALLERS):
        if frame is None:
            return
        if frame.f_code.co_name == "learn_one":
            caller = frame.f_locals.get("self")
            if getattr(caller, "protect_anomaly_detector", False):
                raise InputError(
                    f"{type(caller).__name__} would hide unusual samples from the Monitor, "
                    "which protects itself; give the filter protect_anomaly_detector=False"
                )
        frame = frame.f_back
