"""Certified graphs as samples arrive: what `follow` works on, and what it cannot do itself.

A small network's candidates are all of its pairs. A large one's come from a search that holds for the next
`horizon` samples.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from streamgl.arrays import Flags, Floats
from streamgl.distances.lookahead import ORIGIN, Lookahead
from streamgl.distances.source import Sums
from streamgl.distances.store import Store
from streamgl.graph import Graph
from streamgl.inputs.tables import Nodes
from streamgl.kernels.jit import bound
from streamgl.kernels.simd import LANES, aligned_empty
from streamgl.solver.active_set import new_active_set
from streamgl.solver.candidates import Candidates, TooManyCandidatesError
from streamgl.solver.fixed import Solver
from streamgl.solver.problem import Optimum
from streamgl.stream.degree import new_workbench
from streamgl.stream.follow import DONE, EDGES_AT_ONCE, PROGRESS, STALLED, Desk, Graphs, follow
from streamgl.stream.horizon import HorizonChooser, longest_horizon
from streamgl.stream.schedule import LARGE, Schedule

_QUOTA = 20


class Tracker:
    """Holds the readers' dual, and the candidates while they are valid. Learning depends on neither."""

    def __init__(self, store: Store, schedule: Schedule, dual: Floats) -> None:
        self._store, self._schedule, self._dual = store, schedule, dual
        self._chooser = HorizonChooser()
        self._progresses = np.zeros(1, PROGRESS)
        self._progress = self._progresses[0]
        self._progress["stretch"], self._progress["margin"] = 2 * LANES, 0.5
        self._lookahead: Lookahead | None = None
        self._candidates: Candidates
        self._room: tuple[Desk, Graphs] | None = None
        self._follow: Callable[[int, int, int], tuple[int, int]]
        self._offset = 0

    @property
    def is_on(self) -> bool:
        return self._lookahead is not None

    @property
    def room(self) -> int:
        """How many more samples the candidates might follow."""
        return 0 if self._lookahead is None else self._lookahead.horizon - self._lookahead.n_taken

    @property
    def dual(self) -> Floats:
        if self._lookahead is None or self._room is None:
            return self._dual
        return np.maximum(self._room[0].active.state.point[:, -1], 0.0)

    @dual.setter
    def dual(self, dual: Floats) -> None:
        self.stop()
        self._dual = dual

    def solve_once(self) -> Optimum:
        """The optimum now, with no thought for the samples to come."""
        self.stop()
        problem = self._schedule.problem
        solver = Solver(self._store.now(self._schedule.judging), self._dual, problem.unit, _QUOTA)
        optimum = solver.solve(problem)
        self._dual = np.maximum(solver.dual, 0.0)
        return optimum

    def start(self, n_samples: int, asleep: Flags) -> None:
        """Follow on from `n_samples`, if that is worth it. A search takes the nodes `asleep` to stay so."""
        room, store, schedule = self._room, self._store, self._schedule
        self.stop()
        problem, judging, size = schedule.problem, schedule.judging, len(asleep)
        if size < LARGE or judging.allowed is not None:
            lookahead, reach = store.lookahead(judging, longest_horizon(size), None), None
        else:
            if not self._dual.any():
                self.solve_once()
            plan = self._chooser.plan(problem, self._dual, store.memory, schedule.review_at - n_samples - 1)
            if plan is None:
                return
            lookahead, reach = store.lookahead(judging, plan.horizon, asleep), plan.reach
        self._candidates = Candidates(lookahead, self._dual, problem.unit, reach)
        progress, self._offset = self._progress, n_samples - ORIGIN
        progress["tol"], progress["least_overlap"] = problem.tol, judging.least_overlap
        progress["offset"], progress["horizon"] = self._offset, ORIGIN + lookahead.horizon
        progress["growth"] = 1 / store.memory
        self._bind(lookahead, room, self._dual[:, None])
        self._lookahead = lookahead

    def stop(self) -> None:
        lookahead, self._dual = self._lookahead, self.dual
        self._lookahead = self._room = None
        if lookahead is not None:
            candidates = self._candidates
            del self._candidates, self._follow
            if candidates.n_searches:
                costs = self._store.costs(len(self._dual))
                self._chooser.review(lookahead.horizon, candidates, int(self._progress["n_members"]), costs)

    def release_store(self) -> None:
        """Stop if the store may yet be searched, since someone else is about to use it."""
        if self._lookahead is not None and self._candidates.n_searches:
            self.stop()

    def rejudge(self) -> None:
        """Take up the schedule's `judging`, after a review."""
        judging = self._schedule.judging
        self.release_store()
        if self._lookahead is not None and not np.array_equal(
            judging.excluded, self._lookahead.judging.excluded
        ):
            self.stop()
        self._progress["least_overlap"], self._progress["until"] = judging.least_overlap, -1

    def take(self, samples: Floats, retention: Floats) -> int:
        """Queue as many of the next samples as the candidates hold for, and say how many."""
        return 0 if self._lookahead is None else self._lookahead.take(samples, retention)

    def calibrate(self, n_samples: int) -> None:
        """Do the calibrations that are due up to `n_samples`, all of which must be queued."""
        last = n_samples - self._offset
        self._follow(last + 1, 1, last)

    def graphs(self, nodes: Nodes, counts: range, times: Sequence[float | None]) -> Iterator[list[Graph]]:
        """The graphs after each of the `counts` of samples, some at a time. May stop short."""
        while counts and self._lookahead is not None:
            if found := self.next_graphs(nodes, counts, times):
                yield found
                counts, times = counts[len(found) :], times[len(found) :]

    def next_graphs(self, nodes: Nodes, counts: range, times: Sequence[float | None]) -> list[Graph]:
        """The first few of `graphs`. It gives none if it has first had to search, or has had to stop."""
        assert self._room is not None
        reason, count = self._follow(counts.start - self._offset, counts.step, counts[-1] - self._offset)
        found, start = [], 0
        if count:
            sources, targets, weights, facts = self._room[1]
            rows = facts[:count].tolist()
            size = int(rows[-1][0])
            sources, targets, weights = sources[:size].copy(), targets[:size].copy(), weights[:size].copy()
            for (stop, alpha, beta, error), n_samples, time in zip(rows, counts, times, strict=False):
                edges = slice(start, start := int(stop))
                found.append(
                    Graph(
                        nodes,
                        sources[edges],
                        targets[edges],
                        weights[edges],
                        alpha,
                        beta,
                        error,
                        n_samples,
                        time,
                    )
                )
        if reason == STALLED:
            self.stop()
        elif reason != DONE:
            self._search()
        return found

    def _search(self) -> None:
        assert self._room is not None
        assert self._lookahead is not None
        lanes = self._room[0].active.state.point
        try:
            self._candidates.cover(_highest(lanes), self._schedule.problem.unit)
            self._bind(self._lookahead, self._room, lanes)
        except TooManyCandidatesError:
            horizon = self._lookahead.horizon
            self.stop()
            self._chooser.retreat(horizon)
        except BaseException:  # such as Ctrl-C, which may leave caps that the candidates do not answer for
            self.stop()
            raise

    def _bind(self, lookahead: Lookahead, room: tuple[Desk, Graphs] | None, dual: Floats) -> None:
        """Point the kernel at the candidates, with the `room` that it had if that is enough."""
        pairs, caps, schedule = self._candidates.pairs, self._candidates.caps, self._schedule
        n_pairs, width = len(pairs.sources), len(lookahead.queue.weights)
        if room is None or len(room[0].distances) < n_pairs or len(room[0].weights) < width:
            degree = schedule.calibration["degree"].item() if len(caps) < LARGE else 0.0
            room = _new_room(
                len(caps), n_pairs + n_pairs // 2 * bool(self._candidates.n_searches), width, degree
            )
        room[0].active.state.point[:] = dual
        self._room, self._progress["until"] = room, -1
        records = schedule.calibration, self._progresses
        self._follow = bound(
            follow, pairs, caps, lookahead.queue, *room, schedule.dual, *records, n_integers=3
        )


def _highest(lanes: Floats) -> Floats:
    """Each node's largest dual, or 0 if it lacks one in any lane."""
    by_lane = lanes.T.copy()
    return np.asarray(by_lane.max(axis=0) * (by_lane.min(axis=0) > 0))


def _new_room(n_nodes: int, n_pairs: int, width: int, degree: float) -> tuple[Desk, Graphs]:
    """Room for every candidate to be an edge. What is never written is never given memory."""
    bench, n_edges = new_workbench(n_nodes, n_pairs, degree), EDGES_AT_ONCE + LANES * n_pairs + 1
    spare = Sums(*bench.short[:2], np.empty(n_pairs), np.empty(n_pairs))
    desk = Desk(
        bench, spare, np.zeros(width), aligned_empty(n_pairs, LANES), new_active_set(n_nodes, n_pairs, LANES)
    )
    ends = np.empty(n_edges, np.uint32), np.empty(n_edges, np.uint32)
    return desk, Graphs(*ends, np.empty(n_edges), np.empty((width, 4)))
