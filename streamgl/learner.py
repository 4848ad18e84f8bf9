"""`GraphLearner`: the streaming estimator."""

import math
import os
from collections.abc import Hashable, Iterable, Iterator, Mapping
from datetime import timedelta
from typing import Any, Self

import numpy as np
from river import base

from streamgl import checkpoint
from streamgl.arrays import Floats
from streamgl.checkpoint import State
from streamgl.errors import InputError
from streamgl.graph import Graph
from streamgl.inputs.parameters import Fixed, positive, whole
from streamgl.inputs.tables import Nodes, as_row, as_table
from streamgl.inputs.times import to_seconds
from streamgl.preprocess.running import WILD, Standardizer
from streamgl.stream.engine import Engine
from streamgl.stream.intake import Intake
from streamgl.stream.settings import DEGREE, HALF_LIFE, TOL, checked_settings, checked_sparsity


class GraphLearner(base.Transformer):
    """Learns the graph behind a stream of readings, and keeps it right as the network changes.

    Taking samples in is cheap; the solve happens when `graph` is read, or for each row of `track`. None, NaN,
    infinity and absent keys are missing readings, and nodes may come and go.

    Parameters
    ----------
    degree
        The mean number of neighbours wanted.
    half_life
        The age at which a sample weighs half: in samples, `math.inf`, or a `timedelta` measured by `t`.
    window
        Instead of a half-life, weigh this many of the latest samples equally. Needs no N x N memory.
    standardize
        Put each node on its own scale, and withhold wild and stuck readings.
    alpha, beta
        Instead of `degree`, fix the problem that `solve` states.
    tol
        The largest relative distance of any graph from the exact optimum.

    Examples
    --------
    >>> import random
    >>> rng = random.Random(0)
    >>> learner = GraphLearner(degree=1)
    >>> for _ in range(200):
    ...     sun, boiler = rng.gauss(0, 5), rng.gauss(0, 5)
    ...     shared = {"roof": sun, "attic": sun, "cellar": boiler, "hall": boiler}
    ...     learner.learn_one({node: value + rng.gauss(20, 1) for node, value in shared.items()})
    >>> [(source, target) for source, target, _ in learner.graph.edges()]
    [('roof', 'attic'), ('cellar', 'hall')]
    """

    degree = Fixed[float | None]()
    half_life = Fixed[float | timedelta | None]()
    window = Fixed[int | None]()
    standardize = Fixed[bool]()
    alpha = Fixed[float | None]()
    beta = Fixed[float | None]()
    tol = Fixed[float]()

    def __init__(
        self,
        degree: float | None = DEGREE,
        half_life: float | timedelta | None = HALF_LIFE,
        window: int | None = None,
        standardize: bool = True,
        alpha: float | None = None,
        beta: float | None = None,
        tol: float = TOL,
    ) -> None:
        self.degree = degree
        self.half_life = half_life
        self.window = window
        self.standardize = standardize
        self.alpha = alpha
        self.beta = beta
        self.tol = tol
        sparsity = checked_sparsity(degree, alpha, beta, tol)
        self._settings = checked_settings(sparsity, half_life, window, standardize)
        self._intake = Intake(Engine(self._settings, Standardizer(self._settings.standardize)))
        self._needs_time = isinstance(half_life, timedelta)

    def learn_one(self, x: Mapping[Any, Any], t: Any = None) -> None:
        """Take in one sample, a dict from node to reading, optionally with its time."""
        time = math.nan if t is None else to_seconds(t)
        if self._needs_time and math.isnan(time):
            raise InputError("half_life is a duration, so every sample needs its time, t")
        self._intake.learn_one(x, time)

    def learn_many(self, table: Any, t: Any = None, nodes: Iterable[Hashable] | None = None) -> None:
        """Take in the rows of an array or dataframe, in order.

        `t` gives each row's time, or names a dataframe's column of them. `nodes` names an array's columns.
        """
        self._intake.learn_many(*self._checked(table, t, nodes))

    def track(
        self, table: Any, t: Any = None, every: int = 1, nodes: Iterable[Hashable] | None = None
    ) -> Iterator[Graph]:
        """Learn as `learn_many` does, but lazily, and yield the graph after each row or each `every` rows.

        Inside the loop the learner is in the state of the graph just yielded, so `break` and `save` are safe.
        """
        every = whole("every", every, least=1)
        return self._intake.track(*self._checked(table, t, nodes), every)

    def check(self, table: Any, t: Any = None, nodes: Iterable[Hashable] | None = None) -> None:
        """Raise whatever `learn_many` would raise for this table, and learn none of it."""
        self._intake.settled().admit(*self._checked(table, t, nodes)[:2])

    def transform_one(self, x: Mapping[Any, Any]) -> dict[Any, float]:
        """Each reading as its neighbours imply it: their weighted mean, put back into the node's own units.

        This fills in missing readings too. A node with no neighbour that reported keeps its own reading.
        """
        columns, readings = as_row(x)
        sources, targets, weights = self.graph.edge_arrays
        engine = self._intake.settled()
        center, scale = (self.center, self.scale) if self.standardize else (0.0, 1.0)
        with np.errstate(all="ignore"):
            scores = (engine.index.arrange(columns, readings[None])[0] - center) / scale
            usable = np.abs(scores) < (WILD if self.standardize else math.inf)
            ends, others = np.concatenate([sources, targets]), np.concatenate([targets, sources])
            shares = np.concatenate([weights, weights]) * usable[others]
            mean = np.bincount(ends, shares * np.where(usable, scores, 0)[others], len(scores))
            implied = center + scale * mean / np.bincount(ends, shares, len(scores))
        implied = np.append(implied, np.nan)[engine.index.places(columns)]
        return dict(zip(columns, np.where(np.isnan(implied), readings, implied).tolist(), strict=True))

    def forget(self, keep: float) -> None:
        """Cut the weight of all that was learned to that of `keep` samples, as after a known change."""
        keep = max(positive("keep", keep), 1.0)
        self._intake.forget(keep)

    @property
    def graph(self) -> Graph:
        """The graph now. It has no edges during the first 11 samples."""
        return self._intake.graph()

    @property
    def distances(self) -> Floats:
        """`e` now, in `pdist` order over `nodes`; inf where a pair cannot be judged."""
        return self._intake.settled().distances()

    @property
    def nodes(self) -> Nodes:
        """The nodes, in order of arrival. The same tuple until one joins or is retired."""
        return self._intake.settled().index.nodes

    @property
    def n_samples(self) -> int:
        return self._intake.n_samples

    @property
    def time(self) -> float | None:
        """The time of the latest sample, in seconds since the epoch, if it had one."""
        time = self._intake.settled().time
        return None if math.isnan(time) else time

    @property
    def memory(self) -> float:
        """The total weight of the samples remembered, where the latest weighs 1."""
        return self._intake.settled().store.memory

    @property
    def center(self) -> Floats:
        """Each node's robust running mean, which standardising subtracts. NaN until the node has varied."""
        return self._intake.settled().standardizer.center

    @property
    def scale(self) -> Floats:
        """Each node's robust running standard deviation, which standardising divides by. NaN likewise."""
        return self._intake.settled().standardizer.scale

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a checkpoint, atomically."""
        checkpoint.save(path, self.to_state())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Resume from a checkpoint: a learner's own, or the one inside a monitor's or a `--state` file."""
        return cls.from_state(checkpoint.find(checkpoint.load(path), "learner", path))

    def to_state(self) -> State:
        """Everything learned, as plain values and arrays that later learning does not change."""
        facts = {"kind": "learner", "version": checkpoint.VERSION, "parameters": self._get_params()}
        engine = self._intake.settled()
        return facts | engine.to_state() | {"standardizer": engine.standardizer.to_state()}

    @classmethod
    def from_state(cls, state: State) -> Self:
        learner = cls.__new__(cls)
        learner.__setstate__(state)
        return learner

    def __getstate__(self) -> State:
        return self.to_state()

    def __setstate__(self, state: State) -> None:
        state = checkpoint.upgraded(state, state.get("version", 1))  # a pickle, or a state that a user kept
        GraphLearner.__init__(self, **state["parameters"])
        standardizer = Standardizer.from_state(state["standardizer"], self._settings.standardize)
        self._intake = Intake(Engine.from_state(state, self._settings, standardizer))

    def _checked(self, table: Any, t: Any, nodes: Iterable[Hashable] | None) -> tuple[Nodes, Floats, Floats]:
        columns, values, times = as_table(table, t, nodes)
        times = np.full(len(values), np.nan) if times is None else times
        if self._needs_time and np.isnan(times).any():
            row = np.isnan(times).argmax()
            raise InputError(
                f"half_life is a duration, so every sample needs its time, t; row {row} has none"
            )
        return columns, values, times
