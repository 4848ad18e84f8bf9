"""Certified graphs as samples arrive: what `follow` works on, and what it cannot do itself.

A small network's candidates are all of its pairs. A large one's come from a search that holds for the next
`horizon` samples.
"""

from collections.abc import Callable, Iterator

import numpy as np

from streamgl.arrays import Flags, Floats
from streamgl.distances.lookahead import ORIGIN, Lookahead
from streamgl.distances.source import Sums
from streamgl.distances.store import Store
from streamgl.graph import Graph, GraphRun
from streamgl.inputs.tables import Nodes
from streamgl.kernels.jit import bound
from streamgl.kernels.simd import LANES, aligned_empty
from streamgl.solver.active_set import new_active_set
from streamgl.solver.candidates import Candidates, TooManyCandidatesError
from streamgl.solver.fixed import Solver
from streamgl.solver.problem import Optimum
from streamgl.stream.degree import new_workbench
from streamgl.stream.follow import EDGES_AT_ONCE, PASSED, PROGRESS, STALLED, Desk, Graphs, follow
from streamgl.stream.horizon import HorizonChooser, longest_horizon
from streamgl.stream.schedule import LARGE, Schedule

_QUOTA = 20
_MOST_SPARE = 1 << 14  # pairs, for what later searches add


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
        self._follow: Callable[[int, int, int], tuple[int, int, int]]
        self._graphs: Graphs
        self._offset = 0
        self.n_samples = 0  # with those that are queued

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
        room, store, schedule, progress = self._room, self._store, self._schedule, self._progress
        progress["growth"], self.n_samples = 1 / store.memory, n_samples
        if self._lookahead is not None and self._lookahead.rewind(self._candidates.pairs):
            progress["offset"] = self._offset = n_samples - ORIGIN
            progress["until"] = -1
            return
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
        self._offset = n_samples - ORIGIN
        progress["tol"], progress["least_overlap"] = problem.tol, judging.least_overlap
        progress["offset"], progress["horizon"] = self._offset, ORIGIN + lookahead.horizon
        self._bind(lookahead, room, self._dual[:, None])
        self._lookahead = lookahead

    def stop(self) -> None:
        self._give_up_room()
        lookahead, self._lookahead = self._lookahead, None
        if lookahead is not None:
            candidates = self._candidates
            del self._candidates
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
        self.n_samples += len(samples)
        return 0 if self._lookahead is None else self._lookahead.take(samples, retention)

    def calibrate(self, n_samples: int) -> None:
        """Do the calibrations that are due up to `n_samples`, all of which must be queued."""
        last = n_samples - self._offset
        self._follow(last + 1, 1, last)

    def graph(self, nodes: Nodes, n_samples: int, time: float) -> Graph | None:
        """The graph after the last sample that is queued, unless the tracker is off or has had to stop."""
        moment = n_samples - self._offset
        while self._lookahead is not None:
            reason, count, n_edges = self._follow(moment, 1, moment)
            if count:
                sources, targets, weights, facts = self._graphs
                _, alpha, beta, error = facts[0].tolist()
                edges = sources[:n_edges].copy(), targets[:n_edges].copy(), weights[:n_edges].copy()
                return Graph(nodes, *edges, alpha, beta, error, n_samples, None if time != time else time)
            self._serve(reason)
        return None

    def graphs(self, nodes: Nodes, counts: range, times: Floats) -> Iterator[Iterator[Graph]]:
        """The graphs after each of the `counts` of samples, some at a time. May stop short."""
        while counts and self._lookahead is not None:
            reason, count, n_edges = self._follow(
                counts[0] - self._offset, counts.step, counts[-1] - self._offset
            )
            sources, targets, weights, facts = self._graphs
            edges = sources[:n_edges].copy(), targets[:n_edges].copy(), weights[:n_edges].copy()
            found = GraphRun(nodes, edges, facts[:count].copy(), counts, times)
            counts, times = counts[count:], times[count:]
            self._serve(reason)
            yield found.graphs()

    def _serve(self, reason: int) -> None:
        """Do what `follow` could not."""
        if reason == STALLED:
            self.stop()
        elif reason == PASSED:
            self._search()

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

    def _give_up_room(self) -> None:
        self._dual, self._room = self.dual, None
        for view in ("_follow", "_graphs"):
            vars(self).pop(view, None)

    def _bind(self, lookahead: Lookahead, room: tuple[Desk, Graphs] | None, dual: Floats) -> None:
        """Point the kernel at the candidates, with the `room` that it had if that is enough."""
        pairs, caps, schedule = self._candidates.pairs, self._candidates.caps, self._schedule
        n_pairs, width = len(pairs.sources), len(lookahead.queue.weights)
        if room is None or len(room[0].distances) < n_pairs or len(room[0].weights) < width:
            degree = schedule.goals["degree"].item() if len(caps) < LARGE else 0.0
            spare = min(n_pairs // 2, _MOST_SPARE) * bool(self._candidates.n_searches)
            del room  # so that the old and the new are not held at once
            self._give_up_room()
            room = _new_room(len(caps), n_pairs + spare, width, degree)
        room[0].active.state.point[:] = dual
        self._room, self._graphs, self._progress["until"] = room, room[1], -1
        records = schedule.goals, self._progresses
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
