"""FDPG and DPG exactly as published (Saboksayr and Mateos 2021): all pairs, one step size, no restart."""

import numpy as np

from streamgl.arrays import Floats
from streamgl.solver.fdpg import NO_TRAIL, Observer, iterate, new_iterate
from streamgl.solver.problem import Optimum, Pairs, Problem


class AllPairs:
    """The problem over every allowed pair of a `pdist` vector."""

    def __init__(self, distances: Floats, n_nodes: int, problem: Problem) -> None:
        allowed = np.isfinite(distances)
        sources, targets = (ends[allowed].astype(np.uint32) for ends in np.triu_indices(n_nodes, 1))
        self._pairs, self._problem = Pairs(sources, targets, distances[allowed]), problem
        self._in_problem = np.isin(np.arange(n_nodes), [sources, targets])
        lipschitz = max(int(self._in_problem.sum()) - 1, 1) / problem.beta
        self._state = new_iterate((n_nodes,))
        self._state.curvature[:] = self._in_problem * lipschitz
        self._state.step[:] = self._in_problem / lipschitz

    def run(self, dual: Floats, accelerated: bool, limit: int, observe: Observer | None) -> int:
        """Iterate from `dual`, in place, until it is certified or at `limit`. Gives the iterations."""
        state, (alpha, beta, tol) = self._state, self._problem
        dual *= self._in_problem
        state.point[:] = state.anchor[:] = dual
        momentum, done = 1.0, 0
        while done < limit and self._bound(dual) > tol:
            _, momentum = iterate(
                self._pairs, state, alpha, beta, -1.0, 1, momentum if accelerated else 1.0, False, NO_TRAIL
            )
            dual[:] = state.anchor
            done += 1
            if observe is not None:
                observe(dual)
        return done

    def at(self, dual: Floats, iterations: int) -> Optimum:
        """The weights that any dual gives, with their bound."""
        sources, targets, distances = self._pairs
        weights = np.maximum((dual[sources] + dual[targets]) / 2 - distances, 0) / self._problem.beta
        return Optimum(self._problem, Pairs(sources, targets, weights), self._bound(dual), iterations)

    def _bound(self, dual: Floats) -> float:
        iterate(self._pairs, self._state._replace(point=dual), *self._problem, 0, 1.0, False, NO_TRAIL)
        return float(self._state.bound[0])
