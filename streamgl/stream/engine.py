"""The pipeline behind `GraphLearner`: standardise, store, review now and then, and solve when asked."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from streamgl.arrays import Floats
from streamgl.checkpoint import State
from streamgl.distances.decay import DecayStore
from streamgl.distances.source import Judging, Source, restricted
from streamgl.distances.store import Store
from streamgl.distances.window import WindowStore
from streamgl.graph import Graph
from streamgl.inputs.limits import require_memory
from streamgl.inputs.tables import Nodes
from streamgl.preprocess.running import Room, Standardizer
from streamgl.solver.problem import Optimum
from streamgl.stream.clock import Clock
from streamgl.stream.history import History
from streamgl.stream.node_index import NodeIndex
from streamgl.stream.schedule import LARGE, Schedule, least_overlap
from streamgl.stream.settings import Settings
from streamgl.stream.tracker import Tracker

FREQUENT_READS = 16  # readers who come back within this many samples get candidates that last
_LEAST_PATIENCE = 100  # samples, before a node counts as stuck or gone under even the shortest memory
_ASLEEP_AFTER = 16
_OUTAGE = 0.25  # a retention
_READINGS_A_BLOCK = 1 << 20


class Block(NamedTuple):
    """Samples with one column a node, in which no node joins and no review falls due before the end."""

    values: Floats
    times: Floats


class Preview(NamedTuple):
    """A block that the tracker has run ahead into, and what it takes to `adopt` or `discard` it."""

    block: Block
    scores: Floats
    standardizer: Standardizer  # as it is after the block
    calibration: tuple[np.ndarray, Floats]  # as it was before
    graphs: Iterator[Iterator[Graph]]


class Engine:
    def __init__(self, settings: Settings, standardizer: Standardizer) -> None:
        self.index = NodeIndex()
        self.standardizer = standardizer
        self.history = History(settings.half_life, settings.window)
        self._restriction = settings.restriction
        is_listed = settings.restriction.allowed is not None
        self.store: Store = DecayStore(is_listed) if settings.window is None else WindowStore(settings.window)
        self.clock = Clock(settings.half_life)
        self.n_samples = 0
        self.time = math.nan
        self._schedule = Schedule(settings.sparsity)
        self._tracker = Tracker(self.store, self._schedule, np.zeros(0))
        self._reviewed_at = self._read_at = -1
        self._is_read_often = False
        self._unread_until = 0

    @property
    def judging(self) -> Judging:
        return self._schedule.judging

    def admit(self, columns: Nodes, values: Floats) -> None:
        """Refuse now, with nothing changed, a table whose nodes would not fit."""
        joining = columns if self._is_new() else self.index.first_readings(columns, values)[0]
        self.store.check_room(len(self.index.nodes) + len(joining))
        self.index.places(columns)

    def next_block(self, columns: Nodes, values: Floats, times: Floats, n_unread: int = 0) -> Block:
        """As many of the leading samples as make a block, after letting in the nodes that join at the first.

        Nobody reads until `n_unread` samples have been learned. A node joins with its first reading. Only the
        first sample's nodes all join, to keep a table's order.
        """
        schedule, n_samples = self._schedule, self.n_samples
        self._stop_if_ahead()
        if self._is_new():
            self._add_nodes(columns)
        self._unread_until = n_samples + n_unread
        if n_unread > 1:
            schedule.skip_unread(n_samples, self._unread_until)
        count = min(schedule.review_at - n_samples, max(_READINGS_A_BLOCK // (len(columns) or 1), 8))
        if columns is not self.index.nodes:
            joining, rows = self.index.first_readings(columns, values[:count])
            if len(joining):
                self._add_nodes(tuple(columns[column] for column in joining[rows == 0].tolist()))
                count = int(rows[rows > 0].min(initial=count))
        if self.clock.is_timed:
            outages = (self.clock.retention(times[:count]) < _OUTAGE).nonzero()[0].tolist()
            if outages[:1] == [0]:
                schedule.hasten(n_samples)
            count = min([count, *filter(None, outages[:2])])
        count = min(count, schedule.review_at - n_samples)
        if (steady_for := schedule.calibrate_at - n_samples) < count:  # the tracker calibrates on its way
            if not steady_for and not self._tracker.room:
                self._start_tracking()
            count = min(count, max(steady_for, self._tracker.room))
        return Block(self.index.arrange(columns, values[:count]), times[:count])

    def learn(self, block: Block) -> None:
        """Take in a block from `next_block`. A reader who keeps coming back has it queued in the tracker."""
        tracker, count = self._tracker, len(block.times)
        is_short = count <= FREQUENT_READS
        if is_short and self._is_read_often and self._read_at == self.n_samples and not tracker.room:
            self._start_tracking()
        if not is_short:
            tracker.release_store()
        self.remember(block, *self.take(*block))

    def can_peek(self, n_samples: int, times: Floats) -> bool:
        """Whether samples at these `times`, after `n_samples`, need only `take` before a `peek`."""
        count = len(times)
        if (
            count > self._tracker.room
            or count > FREQUENT_READS
            or n_samples + count >= self._schedule.review_at
        ):
            return False
        is_steady = not self.clock.is_timed or min(self.clock.retention(times).tolist()) >= _OUTAGE
        return is_steady and n_samples == self._tracker.n_samples

    def take(self, values: Floats, times: Floats, room: Room | None = None) -> tuple[Floats, Floats]:
        """Standardise a block and queue it in the tracker. Gives what `remember` must then be given."""
        retention = self.clock.retention(times, True)
        scores = self.standardizer.learn(values, retention, room)
        if self._tracker.take(scores, retention) < len(scores):
            self._tracker.stop()
        return scores, retention

    def peek(self, n_samples: int, time: float) -> Graph | None:
        """The graph after samples that have been taken but not remembered, if the tracker can give it."""
        self._is_read_often, self._read_at = True, n_samples
        return self._tracker.graph(self.index.nodes, n_samples, time)

    def remember(self, block: Block, scores: Floats, retention: Floats) -> None:
        n_samples = self.n_samples + len(scores)
        if self._schedule.calibrate_at < n_samples:
            self._tracker.calibrate(n_samples - 1)
        self.history.append(*block)
        self.store.append(scores, retention)
        self.n_samples, self.time = n_samples, block.times.item(-1)
        if n_samples == self._schedule.review_at:
            self._review()
        elif self.store.is_backed_up:
            self._catch_up()

    def preview(self, block: Block, every: int) -> Preview | None:
        """The graphs after each `every` of the block's samples, without learning them.

        It stops short of a review, and where the candidates end. `adopt` or `discard` must be the next call.
        """
        tracker, schedule = self._tracker, self._schedule
        count = min(len(block.times), schedule.review_at - self.n_samples - 1)
        if count >= every > tracker.room:
            self._start_tracking()
        if (count := min(count, tracker.room)) < every:
            return None
        count -= count % every
        # Copied, since the caller may reuse its table before these samples are learned.
        block = Block(block.values[:count].copy(), block.times[:count].copy())
        retention, standardizer = self.clock.retention(block.times), self.standardizer.copy()
        scores = standardizer.learn(block.values, retention)
        counts = range(self.n_samples + every, self.n_samples + tracker.take(scores, retention) + 1, every)
        times = block.times[every - 1 :: every]
        before = schedule.goals.copy(), schedule.dual.copy()
        return Preview(block, scores, standardizer, before, tracker.graphs(self.index.nodes, counts, times))

    def adopt(self, preview: Preview) -> None:
        """Learn all of a preview, whose last graph has been given."""
        self.standardizer = preview.standardizer
        self.remember(preview.block, preview.scores, self.clock.retention(preview.block.times, advance=True))

    def discard(self, preview: Preview) -> None:
        self._tracker.stop()
        self._schedule.goals[:], self._schedule.dual[:] = preview.calibration

    def graph(self) -> Graph:
        nodes, n_samples, tracker = self.index.nodes, self.n_samples, self._tracker
        time = None if self.time != self.time else self.time
        self._is_read_often, self._read_at = n_samples - self._read_at <= FREQUENT_READS, n_samples
        if self._reviewed_at < 0:
            ends = np.empty(0, np.uint32)
            return Graph(nodes, ends, ends, np.empty(0), *self._schedule.problem[:2], 0.0, n_samples, time)
        optimum = None
        self._stop_if_ahead()
        if not tracker.is_on:
            optimum = self._catch_up()
            if len(nodes) < LARGE:
                self._start_tracking()
        if graph := tracker.graph(nodes, n_samples, self.time):
            return graph
        return (optimum or tracker.solve_once()).warning_if_short().graph(nodes, n_samples, time)

    def sums(self) -> Source:
        """Any pair's sum and overlap as they stand, to be used before any other call."""
        self._catch_up()
        self._tracker.release_store()
        return self.store.now(self.judging)

    def distances(self) -> Floats:
        size = len(self.index.nodes)
        require_memory(
            4 * size**2, f"the distances between {size:,} nodes", "the graph itself needs none of them"
        )
        return self.sums().all_distances()

    def forget(self, keep: float) -> None:
        self._tracker.stop()
        self.store.forget(keep)
        self.standardizer.forget(keep)
        self.history.forget(keep)
        if self._reviewed_at >= 0:
            self._schedule.hasten(self.n_samples)
            self._review(is_afresh=True)

    def to_state(self) -> State:
        self._catch_up()
        self._tracker.release_store()
        return {
            "nodes": list(self.index.nodes),
            "n_samples": self.n_samples,
            "time": self.time,
            "clock": self.clock.to_state(),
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
        engine.clock = Clock.from_state(state["clock"], settings.half_life)
        engine.store = type(engine.store).from_state(state["store"])
        engine.history = History.from_state(state["history"], settings.half_life, settings.window)
        engine._schedule = Schedule.from_state(state["schedule"], settings.sparsity)
        engine._tracker = Tracker(engine.store, engine._schedule, state["dual"].copy())
        engine._reviewed_at = state["reviewed_at"]
        engine._restrict()
        return engine

    def _stop_if_ahead(self) -> None:
        """An interrupt, such as Ctrl-C, may have left samples in the tracker that were never learned."""
        if self._tracker.n_samples != self.n_samples:
            self._tracker.stop()

    def _is_new(self) -> bool:
        return not self.n_samples and not self.index.nodes

    def _add_nodes(self, nodes: Nodes) -> None:
        if not nodes:
            return
        self.store.check_room(len(self.index.nodes) + len(nodes))
        if self._schedule.calibrate_at == self.n_samples:  # a reader would have had it done without them
            if not self._tracker.is_on:
                self._start_tracking()
            self._tracker.calibrate(self.n_samples)
        self._tracker.dual = np.append(self._tracker.dual, np.zeros(len(nodes)))
        self.index.add(nodes)
        self._restrict()
        self.store.add_nodes(len(nodes), self.judging.allowed)
        self.standardizer.add_nodes(nodes)
        self.history.add_nodes(len(nodes))
        self._schedule.add_nodes(len(nodes), self.n_samples)

    def _restrict(self) -> None:
        self._schedule.judging = restricted(self.judging, self._restriction, self.index.positions)

    def _review(self, is_afresh: bool = False) -> None:
        """Retire long silent nodes, leave out those that are stuck, and call for a calibration."""
        schedule, store = self._schedule, self.store
        standardizer, calm_for = self.standardizer, 0
        patience, silence = (
            max(store.memory / 2, _LEAST_PATIENCE),
            max(store.longest_silence, _LEAST_PATIENCE),
        )
        stuck, gone = standardizer.stuck_for(patience / 4), standardizer.silent_for(silence / 4)
        if stuck.any() or gone.any():
            stuck, gone = standardizer.stuck_for(patience), standardizer.silent_for(silence)
        else:
            calm_for = int(min(patience, silence) * 3 / 4)
        if gone.any():
            staying = np.flatnonzero(~gone)
            schedule.dual, self._tracker.dual = schedule.dual[staying], self._tracker.dual[staying]
            store.keep_nodes(staying)
            self.index.keep(staying)
            standardizer.keep_nodes(staying)
            self.history.keep_nodes(staying)
            self._restrict()
            stuck = stuck[staying]
        schedule.judging = Judging(least_overlap(store.memory), stuck, *schedule.judging[2:])
        if len(stuck) >= LARGE:
            self._tracker.stop()
        self._tracker.rejudge()
        self._reviewed_at = self.n_samples
        schedule.review(store, self.n_samples, self._unread_until, calm_for, is_afresh)

    def _catch_up(self) -> Optimum | None:
        """Do any postponed calibration, before anything is read. Gives its optimum, if that is current."""
        if (found := self._schedule.catch_up(self._tracker.dual)) is None:
            return None
        optimum, dual = found
        self._tracker.dual = np.append(dual, np.zeros(len(self.index.nodes) - len(dual)))
        return optimum if self._reviewed_at == self.n_samples and len(dual) == len(self.index.nodes) else None

    def _start_tracking(self) -> None:
        self._catch_up()
        if self._reviewed_at >= 0:
            self._tracker.start(self.n_samples, self.standardizer.idle_for(_ASLEEP_AFTER))
