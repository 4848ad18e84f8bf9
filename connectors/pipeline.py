"""Blocks in, graphs and events out. The command line, Kafka and Spark all drive this one class."""

import math
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import chain, compress
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

import streamgl
from streamgl.checkpoint import State
from streamgl.connectors.agreement import agreed_measurement, check_agrees
from streamgl.connectors.blocks import BLOCK_CELLS, Block, Samples
from streamgl.connectors.eventtime.alignment import Aligner
from streamgl.connectors.eventtime.leaps import LeapScreen
from streamgl.connectors.eventtime.watermark import slots_of
from streamgl.connectors.findings import describe
from streamgl.connectors.layout import Layout
from streamgl.connectors.notes import ABSURD, LATE
from streamgl.connectors.observers import Observed
from streamgl.errors import CheckpointError, InputError
from streamgl.graph import Graph
from streamgl.inputs.tables import Table
from streamgl.inputs.times import LONGEST_LEAP
from streamgl.model.links import Links

if TYPE_CHECKING:
    from streamgl import Event, GraphLearner, Monitor
    from streamgl.monitor.sensors import Sensor

Result: TypeAlias = "Graph | Links | Event"
Model: TypeAlias = "GraphLearner | Monitor"

_LEAN_ROWS = 128  # enough to say why a sensor cannot be judged


@dataclass(frozen=True)
class Recipe:
    """The options that a user gave. Those left out take their defaults, or on resuming their saved values.

    Parameters
    ----------
    learner
        Arguments of `GraphLearner`.
    monitor
        Arguments of `Monitor`, or None to run without one.
    interval, lateness
        In seconds: the time that one sample covers, and how long it stays open after its end.
    every
        How often to give a graph: a number of samples, a span of event time, or None for never.
    hold
        For how many seconds a node's last reading stands in for those that it does not send.
    links
        Give the direct links in place of each graph.
    sensors
        What is known of each sensor, by name.

    Examples
    --------
    >>> Pipeline.start(Recipe({"degree": 3}, monitor={})).model.learner.degree
    3
    """

    learner: Mapping[str, Any] = field(default_factory=dict)
    monitor: Mapping[str, Any] | None = None
    interval: float | None = None
    lateness: float | None = None
    every: int | timedelta | None = None
    hold: float | None = None
    links: bool = False
    sensors: "Mapping[str, Sensor] | None" = None

    @property
    def learner_arguments(self) -> dict[str, Any]:
        """`learner`, with the counters among `sensors`."""
        counters = {name: True for name, sensor in (self.sensors or {}).items() if sensor.kind == "counter"}
        given = self.learner.get("counters") or {}
        given = given if isinstance(given, Mapping) else dict.fromkeys(given, True)
        return {**self.learner, "counters": counters | {**given}} if counters else {**self.learner}

    @property
    def monitor_arguments(self) -> dict[str, Any]:
        """`monitor`, with `sensors`."""
        return {**(self.monitor or {}), **({} if self.sensors is None else {"sensors": self.sensors})}

    def aligner(self, interval: float | None = None) -> Aligner | None:
        """A new aligner, if there is an interval: the recipe's own, or else this one."""
        if (interval := interval if self.interval is None else self.interval) is not None:
            return Aligner(interval, self.lateness, self.hold)
        if self.lateness is not None or self.hold is not None:
            raise InputError(f"--{'hold' if self.lateness is None else 'lateness'} needs --interval")
        return None


class Pipeline(Observed):
    """An optional aligner, a learner or monitor, and how often to give a graph.

    The methods that return iterators work as they are consumed: exhaust each one before the next call. The
    results do not depend on how the input is cut into blocks. Add to `observers` to follow what is learned.

    Parameters
    ----------
    model
        A `GraphLearner` or a `Monitor`.
    aligner
        Gathers single readings into samples. Without one, only whole samples are taken.
    every
        A number of samples, counted from the very first, or a span of event time. With None, only events
        come out.
    links
        Give the direct links in place of each graph.

    Examples
    --------
    >>> pipeline = Pipeline.start(Recipe(every=20))
    >>> block = Samples(("roof", "hall", "attic"), np.random.default_rng(0).normal(size=(50, 3)))
    >>> [graph.n_samples for graph in pipeline.feed(block)]
    [20, 40]
    """

    def __init__(
        self,
        model: Model,
        aligner: Aligner | None = None,
        every: int | timedelta | None = None,
        links: bool = False,
    ) -> None:
        if every is not None and not (every.total_seconds() if isinstance(every, timedelta) else every) > 0:
            raise InputError(f"every must be above zero, not {every}")
        super().__init__(model)
        self.aligner = aligner
        self.every = every
        self.links = links
        self._screen = LeapScreen(self._longest_leap)
        self._period: float | None = None  # with a span of time as `every`, that of the latest sample
        self._measured: str | None = None

    @classmethod
    def start(
        cls, recipe: Recipe, state: State | None = None, layout: Layout | None = None, may_align: bool = False
    ) -> "Pipeline":
        """A new pipeline, or the one in `state` provided that `recipe` and `layout` do not contradict it.

        With `may_align`, the caller sets `aligner` later if the recipe has no interval.
        """
        if state is None:
            learner = streamgl.GraphLearner(**recipe.learner_arguments)
            model = (
                learner if recipe.monitor is None else streamgl.Monitor(learner, **recipe.monitor_arguments)
            )
            saved = cls(model, None if may_align and recipe.interval is None else recipe.aligner())
        else:
            saved = cls.from_state(state)
            if "model" not in state:  # saved by the library, which aligns nothing
                saved.aligner = recipe.aligner()
            saved._resume(recipe)
        pipeline = cls(saved.model, saved.aligner, recipe.every, recipe.links)
        pipeline._screen, pipeline._measured = saved._screen, agreed_measurement(layout, saved._measured)
        pipeline._period = saved._period if saved.every == recipe.every else None
        return pipeline

    @property
    def learner(self) -> "GraphLearner":
        return self.model if isinstance(self.model, streamgl.GraphLearner) else self.model.learner

    @property
    def network(self) -> Graph | Links:
        """The graph now, or the links if those are asked for."""
        return self.learner.links if self.links else self.learner.graph

    @property
    def needs_time(self) -> bool:
        """Whether samples must have times."""
        spans = (self.every, self.learner.half_life)
        return self.aligner is not None or any(isinstance(span, timedelta) for span in spans)

    @property
    def dropped(self) -> Counter[str]:
        """How many readings, or times of whole samples, have been dropped, by reason."""
        if self.aligner is None:
            return Counter({"absurd times (their samples were learned)": self._screen.n_corrected})
        return Counter({LATE: self.aligner.n_late, ABSURD: self.aligner.n_absurd})

    def findings(self, flags: bool = True) -> list[str]:
        """Markers, counters, sensors that cannot be judged and unknown names. `flags` spells the cures."""
        return [*chain(*describe(self.learner, getattr(self.model, "sensors", ()), flags))]

    def feed(self, block: Block, source: Hashable = 0) -> Iterator[Result]:
        """Take in the next block of `source`. With an aligner, whole samples are aligned too."""
        if self.aligner is not None:
            self.aligner.add(block.to_readings() if isinstance(block, Samples) else block, source)
            return self.drain()
        if not isinstance(block, Samples):
            raise InputError("single readings need --interval, the length of time that one sample covers")
        if not isinstance(self.learner.half_life, timedelta):
            return self._learn(block)
        return chain.from_iterable(map(self._learn, self._screen.screen(block)))

    def drain(self, limit: int | None = None) -> Iterator[Result]:
        """Learn the samples that the aligner has ready: all of them, or one lot of at most `limit`."""
        while self.aligner is not None and (samples := self.aligner.take(limit or BLOCK_CELLS)) is not None:
            yield from self._learn(samples)
            if limit is not None:
                return

    def flush(self) -> Iterator[Result]:
        """The input has ended: learn the intervals still open. To resume later, take the state first."""
        if self.aligner is not None:
            self.aligner.close()
        yield from self.drain()
        for samples in self._screen.release():
            yield from self._learn(samples)
        if self._period is not None:
            self._period = None
            yield self.network

    def to_state(self, lean: bool = False) -> State:
        """With `lean`, unless links are given, most of the raw readings kept for them are left out.

        Those are nine tenths of a small network's state, and no graph or event depends on them.
        """
        model = self.model.to_state()
        if lean and not self.links:
            learner = model.get("learner", model)
            learner["history"] = {name: rows[-_LEAN_ROWS:] for name, rows in learner["history"].items()}
        return {
            "kind": "pipeline",
            "model": model,
            "aligner": None if self.aligner is None else self.aligner.to_state(),
            "every": self.every,
            "period": self._period,
            "screen": self._screen.to_state(),
            "measured": self._measured,
        }

    @classmethod
    def from_state(cls, state: State) -> "Pipeline":
        """The pipeline in `state`, which may also be that of a bare learner or monitor."""
        saved = state.get("model", state)
        if saved.get("kind") not in ("learner", "monitor"):
            raise CheckpointError("the checkpoint holds neither a learner nor a monitor")
        model = (streamgl.GraphLearner if saved["kind"] == "learner" else streamgl.Monitor).from_state(saved)
        if saved is state:
            return cls(model)
        aligner = None if state["aligner"] is None else Aligner.from_state(state["aligner"])
        pipeline = cls(model, aligner, state["every"])
        pipeline._period, pipeline._measured = state["period"], state["measured"]
        pipeline._screen = LeapScreen.from_state(state["screen"], pipeline._longest_leap)
        return pipeline

    @property
    def _longest_leap(self) -> float:
        memory = self.learner.half_life
        return LONGEST_LEAP * memory.total_seconds() if isinstance(memory, timedelta) else math.inf

    def _resume(self, recipe: Recipe) -> None:
        if (self.model is self.learner) != (recipe.monitor is None):
            had = "without" if self.model is self.learner else "with"
            raise CheckpointError(f"the checkpoint was made {had} monitoring, and can only resume {had} it")
        check_agrees(self.learner, recipe.learner_arguments)
        check_agrees(
            self.aligner, {"interval": recipe.interval, "lateness": recipe.lateness, "hold": recipe.hold}
        )
        if recipe.monitor is not None:  # nothing learned depends on these, so they may change
            for name, value in recipe.monitor_arguments.items():
                setattr(self.model, name, value)

    def _learn(self, samples: Samples) -> Iterator[Result]:
        if not self.model.n_samples and len(samples) and not (seen := np.isfinite(samples.values[0])).all():
            # Every name of a learner's first sample joins, but a block also names nodes that come later.
            first = samples[:1]
            yield from self._learn(
                Samples(tuple(compress(first.nodes, seen)), first.values[:, seen], first.times)
            )
            samples = samples[1:]
        if isinstance(self.every, timedelta):
            yield from self._learn_by_period(samples, self.every.total_seconds())
            return
        every = self.every or 0
        while every and len(samples) >= (due := every - self.model.n_samples % every):
            if due == every and self.model is self.learner and not (self.observers or self.links):
                yield from self.learner.track(
                    Table(samples.nodes, samples.values, samples.times), every=every
                )
                return
            yield from self._absorb(samples[:due])
            yield self.network
            samples = samples[due:]
        yield from self._absorb(samples)

    def _learn_by_period(self, samples: Samples, span: float) -> Iterator[Result]:
        """A period's graph is given when a sample of any other arrives, so a wrong time stalls nothing."""
        if samples.times is None:
            raise InputError("--every as a duration needs times; name their column or field with --time")
        periods = slots_of(samples.times, span)
        starts = np.flatnonzero(np.diff(periods, prepend=math.nan)).tolist()
        for start, stop in zip(starts, [*starts[1:], len(samples)], strict=False):
            if self._period not in (None, periods[start]):
                yield self.network
            yield from self._absorb(samples[start:stop])
            self._period = float(periods[start])
