"""`GraphLearner`: the streaming estimator."""

import math
import os
from collections.abc import Hashable, Iterable, Iterator, Mapping
from datetime import timedelta
from typing import Any, Self

import numpy as np
from river import base

from streamgl import checkpoint
from streamgl.arrays import Flags, Floats
from streamgl.checkpoint import State
from streamgl.errors import InputError
from streamgl.graph import Graph
from streamgl.inputs.pairs import NamePairs, Restriction, as_pairs
from streamgl.inputs.parameters import Fixed, positive, whole
from streamgl.inputs.tables import Nodes, Table, as_row, as_table, like_table
from streamgl.inputs.times import LONGEST_LEAP, disorder, to_seconds, without_leaps
from streamgl.model.links import Links
from streamgl.model.local import LocalModel
from streamgl.model.neighbor_mean import implied
from streamgl.preprocess.findings import Findings
from streamgl.preprocess.rules import Overrules, Rules
from streamgl.preprocess.running import Standardizer
from streamgl.preprocess.unjudged import unjudged
from streamgl.stream.engine import Engine
from streamgl.stream.intake import Intake
from streamgl.stream.settings import DEGREE, HALF_LIFE, TOL, checked_settings, checked_sparsity

_FIRST_WARNING = 128  # samples; before that, little can be judged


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
        Put each node on its own scale, find markers and counters, and withhold wild and stuck readings.
    alpha, beta
        Instead of `degree`, fix the problem that `solve` states.
    tol
        The largest relative distance of any graph from the exact optimum.
    markers
        Overrules which values mean a gap: a list of those that do, or a dict to whether each does.
    counters
        Likewise, which nodes are meters that only rise, and so are learned by their increments.
    allowed, forbidden
        The only pairs that may be edges, and pairs that may not: any iterable of two node names, or an array
        with two columns. A name need not be a node yet.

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
    markers = Fixed[dict[float, bool] | None]()
    counters = Fixed[dict[str, bool] | None]()
    allowed = Fixed[NamePairs | None]()
    forbidden = Fixed[NamePairs | None]()

    def __init__(
        self,
        degree: float | None = DEGREE,
        half_life: float | timedelta | None = HALF_LIFE,
        window: int | None = None,
        standardize: bool = True,
        alpha: float | None = None,
        beta: float | None = None,
        tol: float = TOL,
        markers: Overrules = None,
        counters: Overrules = None,
        allowed: Any = None,
        forbidden: Any = None,
    ) -> None:
        self.allowed = as_pairs("allowed", allowed)
        self.forbidden = as_pairs("forbidden", forbidden)
        self._restriction = Restriction(self.allowed, self.forbidden)
        self.rules = Rules(markers, counters)
        self.markers = None if markers is None else self.rules.markers
        self.counters = None if counters is None else self.rules.counters
        self.degree = degree
        self.half_life = half_life
        self.window = window
        self.standardize = standardize
        self.alpha = alpha
        self.beta = beta
        self.tol = tol
        sparsity = checked_sparsity(degree, alpha, beta, tol)
        self._settings = checked_settings(sparsity, half_life, window, standardize, self._restriction)
        self._intake = Intake(Engine(self._settings, Standardizer(self._settings.standardize, self.rules)))
        self._model = LocalModel(self.rules, self.allowed, self.forbidden)
        self._warn_at = _FIRST_WARNING
        self._warned: set[Hashable] = set()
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
        return self._then_warn(self._intake.track(*self._checked(table, t, nodes), every))

    def check(self, table: Any, t: Any = None, nodes: Iterable[Hashable] | None = None) -> None:
        """Raise whatever `learn_many` would raise for this table, and learn none of it."""
        self._intake.settled().admit(*self._checked(table, t, nodes)[:2])

    def check_room(self, n_nodes: int) -> None:
        """Raise `TooLargeError` if `n_nodes` in all would not fit: a reader can ask this of a header."""
        self._intake.check_room(n_nodes)

    def transform_one(self, x: Mapping[Any, Any]) -> dict[Any, float]:
        """Each reading as its neighbours imply it: their weighted mean, put back into the node's own units.

        This fills gaps too, and never gives NaN. A counter, or a node with no neighbour that reported, keeps
        its own reading; failing that its mean or latest. One that never had a reading is left out.
        """
        columns, readings = as_row(x)
        values = self._implied(columns, readings[None])[0].tolist()
        return {node: value for node, value in zip(columns, values, strict=True) if value == value}

    def transform_many(self, table: Any) -> Any:
        """`transform_one` of each row, in a table of the same type. What that would leave out is 0 here."""
        columns, values, _ = as_table(table)
        return like_table(table, columns, np.nan_to_num(self._implied(columns, values)))

    def fill_one(self, x: Mapping[Any, Any]) -> dict[Any, float]:
        """`x` with a value for every node: its reading, or an estimate from the others and the past.

        `x` is taken to follow the last sample learned, and is not learned: call this before `learn_one`.
        """
        return self._model.fill_one(self._intake.settled(), x)[0]

    def fill_one_with_errors(self, x: Mapping[Any, Any]) -> tuple[dict[Any, float], dict[Any, float]]:
        """What `fill_one` gives for `x`, and each value's standard error, which is 0 for a reading."""
        values, errors = self._model.fill_one(self._intake.settled(), x, with_errors=True)
        return values, errors

    def forget(self, keep: float) -> None:
        """Cut the weight of all that was learned to that of `keep` samples, as after a known change."""
        keep = max(positive("keep", keep), 1.0)
        self._intake.forget(keep)

    @property
    def graph(self) -> Graph:
        """The graph now. It has no edges during the first 11 samples."""
        graph = self._intake.graph()
        if graph.n_samples >= self._warn_at:
            self._warn(graph)
        return graph

    @property
    def links(self) -> Links:
        """The direct links now, found in about the last two half-lives of samples, or the window."""
        return self._model.links(self._intake.settled())

    @property
    def findings(self) -> Findings:
        """The markers and counters found so far, and the sensors that cannot be judged, with why."""
        graph, engine = self._intake.graph(), self._intake.settled()
        standardizer, least = engine.standardizer, engine.judging.least_overlap
        causes = {
            "constant": np.isnan(standardizer.scale) & self.standardize,
            "stuck": standardizer.stuck_for(least) & standardizer.idle_for(least),
        }
        present, memory = (
            ~np.isnan(standardizer.without_markers(engine.history.samples())),
            engine.store.memory,
        )
        reasons = unjudged(graph, present, memory, min(least, memory), causes, self._restriction)
        return standardizer.findings(graph.nodes).including(reasons, self.unknown_nodes)

    @property
    def markers_found(self) -> list[tuple[Hashable, float]]:
        """Each node and value that is taken for a marker. Unlike `findings`, this needs no solve."""
        markers, nodes = self._intake.settled().standardizer.markers(), self.nodes
        return [(nodes[node], value) for node, values in markers.items() for value in values]

    @property
    def is_counter(self) -> Flags:
        """For each node, whether it is learned by its increments; `center` and `scale` are then theirs."""
        return self._intake.settled().standardizer.is_counter

    @property
    def distances(self) -> Floats:
        """`e` now, in `pdist` order over `nodes`; inf where a pair cannot be judged."""
        return self._intake.settled().distances()

    @property
    def nodes(self) -> Nodes:
        """The nodes, in order of arrival. The same tuple until one joins or is retired."""
        return self._intake.settled().index.nodes

    @property
    def unknown_nodes(self) -> Nodes:
        """The names in `allowed` and `forbidden` that are not nodes, or not yet."""
        return self._restriction.unknown(self.nodes)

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

    def clone(self, new_params: dict[str, Any] | None = None, include_attributes: bool = False) -> Self:
        """An empty learner with `new_params` changed; or, with `include_attributes`, a copy of this one."""
        fresh = super().clone(new_params)
        if not include_attributes:
            return fresh
        if changed := [name for name in new_params or () if getattr(fresh, name) != getattr(self, name)]:
            raise InputError(
                f"what has been learned depends on {changed[0]}; to change it, leave out include_attributes"
            )
        return self.from_state(self.to_state())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a checkpoint, atomically."""
        checkpoint.save(path, self.to_state())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Resume from a checkpoint: a learner's own, or the one inside a monitor's or a `--state` file."""
        return cls.from_state(checkpoint.find(checkpoint.load(path), "learner", path))

    def to_state(self) -> State:
        """Everything learned, as plain values and arrays that later learning does not change."""
        parameters = self._get_params() | {"markers": self.markers and list(self.markers.items())}
        parameters |= {
            name: None if pairs is None else pairs.to_state()
            for name, pairs in self._restriction._asdict().items()
        }
        facts = {"kind": "learner", "version": checkpoint.VERSION, "parameters": parameters}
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
        parameters = dict(state["parameters"])
        for name, build in (
            ("markers", dict),
            ("allowed", NamePairs.from_state),
            ("forbidden", NamePairs.from_state),
        ):
            parameters[name] = None if parameters.get(name) is None else build(parameters[name])
        GraphLearner.__init__(self, **parameters)
        standardizer = Standardizer.from_state(state["standardizer"], self._settings.standardize, self.rules)
        self._intake = Intake(Engine.from_state(state, self._settings, standardizer))

    def _checked(self, table: Any, t: Any, nodes: Iterable[Hashable] | None) -> tuple[Nodes, Floats, Floats]:
        columns, values, times = as_table(table, t, nodes)
        if times is None:
            times = np.full(len(values), np.nan)
        elif len(times) > 1 and not isinstance(table, Table):
            if fault := disorder(times):
                raise InputError(f"the table's rows are {fault}; sort them by time, oldest first")
            if isinstance(self.half_life, timedelta):
                times = without_leaps(times, LONGEST_LEAP * self.half_life.total_seconds())
        if self._needs_time and np.isnan(times).any():
            row = np.isnan(times).argmax()
            raise InputError(
                f"half_life is a duration, so every sample needs its time, t; row {row} has none"
            )
        return columns, values, times

    def _then_warn(self, graphs: Iterator[Graph]) -> Iterator[Graph]:
        yield from graphs
        if self.n_samples >= self._warn_at:
            self._warn(self._intake.graph())

    def _warn(self, graph: Graph) -> None:
        """Log the sensors that cannot be judged, each once. The search grows rarer as the stream goes on."""
        self._warn_at, engine = 2 * graph.n_samples, self._intake.settled()
        if any(self._restriction) or (engine.standardizer.idle_for(0) | engine.judging.excluded).any():
            found = self.findings
            news = {node: found[node] for node in found if found[node].unjudged and node not in self._warned}
            unknown = tuple(name for name in found.unknown if name not in self._warned)
            self._warned.update(news, unknown)
            Findings(news, unknown).log()

    def _implied(self, columns: Nodes, values: Floats) -> Floats:
        return implied(self.graph, self._intake.settled(), self.standardize, columns, values)
