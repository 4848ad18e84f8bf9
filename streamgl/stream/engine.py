"""The pipeline behind `GraphLearner`: standardise, store, review now and then, and solve when asked."""

import copy
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from streamgl.arrays import Floats
from streamgl.checkpoint import State
from streamgl.distances.decay import DecayStore
from streamgl.distances.source import Judging
from streamgl.distances.store import Store
from streamgl.distances.window import WindowStore
from streamgl.graph import Graph
from streamgl.inputs.limits import require_memory
from streamgl.inputs.tables import Nodes
from streamgl.inputs.times import Clock
from streamgl.preprocess.running import Standardizer
from streamgl.solver.problem import Optimum
from streamgl.stream.history import History
from streamgl.stream.node_index import NodeIndex
from streamgl.stream.schedule import Schedule, least_overlap
from streamgl.stream.settings import Settings
from streamgl.stream.tracker import Tracker

_LEAST_PATIENCE = 100  # samples, before a node counts as stuck or gone under even the shortest memory
_ASLEEP_AFTER = 16
_OUTAGE = 0.25  # a retention
_READINGS_A_BLOCK = 1 << 20
_FREQUENT_READS = 16  # readers who come back within this many samples get a shortlist that lasts


class Block(NamedTuple):
    """Samples with one column a node, in which no node joins and no review falls due before the end."""

    values: Floats
    times: Floats


class _Preview(NamedTuple):
    block: Block
    standardizer: Standardizer  # as it would be after the whole block
    scores: Floats
    n_queued: int  # by the tracker


class Engine:
    def __init__(self, settings: Settings, standardizer: Standardizer) -> None:
        self.index = NodeIndex()
        self.standardizer = standardizer
        self.history = History(settings.half_life, settings.window)
        self.store: Store = DecayStore() if settings.window is None else WindowStore(settings.window)
        self.clock = Clock(settings.half_life)
        self.n_samples = 0
        self.time = math.nan
        self._schedule = Schedule(settings.sparsity)
        self._tracker = Tracker(self.store)
        self._preview: _Preview | None = None
        self._reviewed_at = self._read_at = -1
        self._is_read_often = False
        self._unread_until = 0
        self._optimum: Optimum | None = None  # left by a review that has just been held

    @property
    def judging(self) -> Judging:
        return self._schedule.judging

    def admit(self, columns: Nodes, values: Floats) -> None:
        """Refuse now, with nothing changed, a table whose nodes would not fit."""
        joining = columns if self._is_new() else self.index.first_readings(columns, values)[0]
        self.store.check_room(len(self.index.nodes) + len(joining))
        self.index.places(columns)

    def next_block(self, columns: Nodes, values: Floats, times: Floats) -> Block:
        """As many of the leading samples as make a block, after letting in the nodes that join at the first.

        A node joins with its first reading. Only the first sample's nodes all join, to keep a table's order.
        """
        if self._is_new():
            self._add_nodes(columns)
        count = min(self._schedule.due_at - self.n_samples, max(_READINGS_A_BLOCK // max(len(columns), 1), 8))
        joining, rows = self.index.first_readings(columns, values[:count])
        if len(joining):
            self._add_nodes(tuple(columns[column] for column in joining[rows == 0].tolist()))
            count = int(rows[rows > 0].min(initial=count))
        if self.clock.is_timed:
            outages = np.flatnonzero(copy.copy(self.clock).advance(times[:count]) < _OUTAGE)
            if len(outages) and outages[0] == 0:
                self._schedule.hasten(self.n_samples)
            count = int(outages[outages > 0].min(initial=count))
        count = min(count, self._schedule.due_at - self.n_samples)
        return Block(self.index.arrange(columns, values[:count]), times[:count])

    def learn(self, block: Block, n_coming: int) -> None:
        """Take in a block from `next_block`, the start of `n_coming` samples during which nobody reads.

        A reader who keeps coming back has the block queued on a shortlist.
        """
        self._unread_until = self.n_samples + n_coming
        is_short = len(block.times) <= _FREQUENT_READS
        if is_short and self._is_read_often and self._read_at == self.n_samples and not self._tracker.room:
            self._start_tracking()
        retention = self.clock.advance(block.times)
        scores = self.standardizer.learn(block.values, retention)
        if not is_short or self._tracker.take(scores, retention) < len(scores):
            self._tracker.stop()
        self._remember(scores, retention, block)

    def learn_previewed(self, count: int) -> None:
        """Take in the first `count` samples of the last `preview`. This must be the next call after it."""
        assert self._preview is not None
        (block, standardizer, scores, n_queued), self._preview = self._preview, None
        if count < n_queued:
            self._tracker.stop()
        if count:
            retention = self.clock.advance(block.times[:count])
            if count == len(scores):
                self.standardizer = standardizer
            else:
                scores = self.standardizer.learn(block.values[:count], retention)
            self._remember(scores, retention, Block(block.values[:count], block.times[:count]))

    def preview(self, block: Block) -> Iterator[list[Graph]]:
        """The graphs after each of the block's first samples, in groups, without learning them.

        Stops short of a review, and where the shortlist ends; so it may give none.
        """
        if not self._tracker.room:
            self._start_tracking()
        self._tracker.advance(skip=True)
        count = min(self._tracker.room, self._schedule.due_at - self.n_samples - 1)
        # Copied, since the caller may reuse its table before these samples are learned.
        block = Block(block.values[:count].copy(), block.times[:count].copy())
        retention, standardizer = copy.copy(self.clock).advance(block.times), self.standardizer.copy()
        scores = standardizer.learn(block.values, retention)
        self._preview = _Preview(block, standardizer, scores, self._tracker.take(scores, retention))
        return self._graphs_ahead([None if time != time else time for time in block.times.tolist()])

    def graph(self) -> Graph:
        self._catch_up()
        optimum, self._optimum = self._optimum or self._solve(), None
        self._is_read_often = self.n_samples - self._read_at <= _FREQUENT_READS
        self._read_at = self.n_samples
        time = None if math.isnan(self.time) else self.time
        return optimum.warning_if_short().graphs(self.index.nodes, self.n_samples, [time])[0]

    def distances(self) -> Floats:
        size = len(self.index.nodes)
        require_memory(
            4 * size**2, f"the distances between {size:,} nodes", "the graph itself needs none of them"
        )
        self._catch_up()
        self._tracker.stop()
        return self.store.now(self._schedule.judging).all_distances()

    def forget(self, keep: float) -> None:
        self.store.forget(keep)
        self.standardizer.forget(keep)
        self.history.forget(keep)
        if self._reviewed_at >= 0:
            self._schedule.hasten(self.n_samples, within=0)
            self._review()

    def to_state(self) -> State:
        self._catch_up()
        self._tracker.stop()
        return {
            "nodes": list(self.index.nodes),
            "n_samples": self.n_samples,
            "time": self.time,
            "clock": {"now": self.clock.now, "late_run": self.clock.late_run},
            "store": self.store.to_state(),
            "history": self.history.to_state(),
            "schedule": self._schedule.to_state(),
            "reviewed_at": self._reviewed_at,
            "dual": self._tracker.dual.copy(),
        }

    @classmethod
    def from_state(cls, state: State, settings: Settings, standardizer: Standardizer) -> "Engine":
        engine = cls(settings, standardizer)
        engine.index = NodeIndex(state["nodes"])
        engine.n_samples, engine.time = state["n_samples"], state["time"]
        engine.clock = Clock(settings.half_life, **state["clock"])
        engine.store = type(engine.store).from_state(state["store"])
        engine.history = History.from_state(state["history"], settings.half_life, settings.window)
        engine._schedule = Schedule.from_state(state["schedule"], settings.sparsity)
        engine._reviewed_at, engine._tracker = state["reviewed_at"], Tracker(engine.store)
        engine._tracker.dual = state["dual"].copy()
        return engine

    def _graphs_ahead(self, times: list[float | None]) -> Iterator[list[Graph]]:
        nodes, done = self.index.nodes, 0
        for optimum, count in self._tracker.optima(self._schedule.problem):
            yield optimum.warning_if_short().graphs(
                nodes, self.n_samples + done + 1, times[done : done + count]
            )
            done += count

    def _is_new(self) -> bool:
        return not self.n_samples and not self.index.nodes

    def _add_nodes(self, nodes: Nodes) -> None:
        if not nodes:
            return
        self.store.add_nodes(len(nodes))
        self.index.add(nodes)
        self.standardizer.add_nodes(nodes)
        self.history.add_nodes(len(nodes))
        self._schedule.add_nodes(len(nodes), self.n_samples)
        self._tracker.stop()
        self._tracker.dual = np.append(self._tracker.dual, np.zeros(len(nodes)))

    def _remember(self, scores: Floats, retention: Floats, block: Block) -> None:
        self.history.append(*block)
        self.store.append(scores, retention)
        self.n_samples += len(scores)
        self.time, self._optimum = float(block.times[-1]), None
        if self.n_samples == self._schedule.due_at:
            self._review()
        elif self.store.is_backed_up:
            self._catch_up()

    def _review(self) -> None:
        self._tracker.stop()
        if self.n_samples == self._schedule.full_at:
            self._judge_nodes()
        self._reviewed_at, self._optimum = self.n_samples, None
        if calibration := self._schedule.hold(self.store, self.n_samples, self._unread_until):
            self._optimum, self._tracker.dual = calibration.optimum, calibration.dual

    def _judge_nodes(self) -> None:
        """Retire the nodes that are long silent, and leave out those that are stuck."""
        schedule, store = self._schedule, self.store
        gone = self.standardizer.silent_for(max(store.longest_silence, _LEAST_PATIENCE))
        if gone.any():
            staying = np.flatnonzero(~gone)
            store.keep_nodes(staying)
            self.index.keep(staying)
            self.standardizer.keep_nodes(staying)
            self.history.keep_nodes(staying)
            schedule.dual, self._tracker.dual = schedule.dual[staying], self._tracker.dual[staying]
        stuck = self.standardizer.stuck_for(max(store.memory / 2, _LEAST_PATIENCE))
        schedule.judging = Judging(least_overlap(store.memory), stuck)

    def _catch_up(self) -> None:
        """Do any postponed calibration. This comes before all that reads the problem or the store."""
        calibration = self._schedule.catch_up(self._tracker.dual)
        if calibration is None:
            return
        self._tracker.dual = np.pad(calibration.dual, (0, len(self.index.nodes) - len(calibration.dual)))
        if self._reviewed_at == self.n_samples:
            self._optimum = calibration.optimum

    def _solve(self) -> Optimum:
        problem = self._schedule.problem
        return self._tracker.latest(problem) or self._tracker.solve_once(problem, self._schedule.judging)

    def _start_tracking(self) -> None:
        """List pairs for the samples before the next review, which may change the problem."""
        self._catch_up()
        self._tracker.stop()
        ahead = self._schedule.due_at - self.n_samples - 1
        if ahead > 1 and self._reviewed_at >= 0:
            asleep = self.standardizer.idle_for(_ASLEEP_AFTER)
            self._tracker.start(self._schedule.problem, self._schedule.judging, asleep, ahead)
