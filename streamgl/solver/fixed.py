"""The optimum over all pairs, for distances that stand still."""

import numpy as np

from streamgl.arrays import Floats
from streamgl.distances.source import Source, distances_of
from streamgl.solver.active_set import PATIENCE, new_active_set, settle
from streamgl.solver.candidates import Candidates, Reach
from streamgl.solver.fdpg import Observer
from streamgl.solver.interior import solve_interior
from streamgl.solver.problem import Optimum, Pairs, Problem

MAX_ITER = 100_000
_ROUGH = 1e-2  # near enough to tell which nodes will pass their caps


class Solver:
    """Solves any number of problems over `source`. `dual` is the latest, and 0 for a node where unknown."""

    def __init__(self, source: Source, dual: Floats, unit: float, quota: int) -> None:
        self.least_overlap = source.judging.least_overlap
        self.candidates = Candidates(source, dual, unit, Reach(quota))
        self._make_room(dual)

    def solve(self, problem: Problem, limit: int = MAX_ITER, observe: Observer | None = None) -> Optimum:
        """The optimum, whose weights are valid until the next solve. `observe` gets each iteration's dual."""
        done = 0
        stages = (problem,) if problem.tol > _ROUGH / 100 else (problem._replace(tol=_ROUGH), problem)
        for stage in stages:
            while True:
                optimum = self._iterate(stage, limit - done, observe)
                done += optimum.iterations
                if not optimum.converged and done < limit:
                    optimum = self._rescue(optimum, limit - done, observe)
                    done += optimum.iterations
                if not self.cover(problem.unit):
                    break
        return Optimum(problem, optimum.weights, optimum.bound, done)

    def cover(self, unit: float) -> bool:
        """Add the candidates that the dual calls for. Gives whether it called for any."""
        if is_short := self.candidates.cover(self.dual, unit):
            self._make_room(self.dual)
        return is_short

    def _make_room(self, dual: Floats) -> None:
        listed = self.candidates.pairs
        self.pairs = Pairs(*listed[:2], distances_of(*listed[2:], self.least_overlap))
        self.active = new_active_set(len(dual), len(listed.sources))
        self.dual: Floats = self.active.state.point
        self.dual[:] = dual

    def _iterate(self, problem: Problem, limit: int, observe: Observer | None) -> Optimum:
        active, size = self.active, len(self.dual)
        if observe is not None:
            active = active._replace(trail=np.empty(PATIENCE * size))
        count, steps = settle(self.pairs, active, *problem, limit, False)
        if observe is not None:
            for dual in active.trail[: steps * size].reshape(steps, size):
                observe(dual)
        sources, targets, weights = active.members
        return Optimum(
            problem,
            Pairs(sources[:count], targets[:count], weights[:count]),
            active.state.bound.item(),
            steps,
        )

    def _rescue(self, stalled: Optimum, limit: int, observe: Observer | None) -> Optimum:
        """Hand the problem to the safeguard, and keep the better answer."""
        dual = np.empty_like(self.dual)
        weights, bound, steps = solve_interior(self.pairs, dual, stalled.problem, limit, observe)
        if not bound < stalled.bound:
            return stalled._replace(iterations=steps)
        self.dual[:] = dual
        return Optimum(stalled.problem, self.pairs._replace(values=weights), bound, steps)
