"""The safeguard: a primal-dual interior-point method, for distances so large that FDPG stalls.

FDPG needs iterations in proportion to `dual / sqrt(alpha beta)`. This needs a few dozen at any scale, each
a linear solve over the nodes. In units where alpha = beta = 1, with a multiplier `z` for `w >= 0`, it follows

    z_ij = 2 e_ij + 2 w_ij - dual_i - dual_j,    dual_i degree_i = 1,    w_ij z_ij = barrier -> 0.
"""

import math
from collections.abc import Callable

import numpy as np

from streamgl.arrays import Floats, Ints
from streamgl.solver.fdpg import Observer, certify, new_iterate
from streamgl.solver.problem import Pairs, Problem

_MOST_STEPS = 150
_STEPS_WITHOUT_PROGRESS = 8
_DENSE_UP_TO = 300
_DIRECT_UP_TO = 5000


def solve_interior(
    pairs: Pairs, dual: Floats, problem: Problem, limit: int, observe: Observer | None = None
) -> tuple[Floats, float, int]:
    """The best weights found over `pairs`, their bound, and the steps taken. Overwrites `dual` to match."""
    unit, beta, tol = problem.unit, problem.beta, problem.tol
    allowed = np.flatnonzero(np.isfinite(pairs.values))
    nodes, ends = np.unique([pairs.sources[allowed], pairs.targets[allowed]], return_inverse=True)
    weights, best, best_step, step = np.zeros(len(pairs.values)), math.inf, 0, 0
    dual[:] = 0.0
    with np.errstate(all="ignore"):
        path = _Path(ends.reshape(2, -1), pairs.values[allowed] / unit)
        while step < min(limit, _MOST_STEPS) and best > tol and path.advance():
            step += 1
            sparse, bound = path.rounded()
            if bound < best or best == math.inf:
                best, best_step = bound, step
                weights[allowed], dual[nodes] = sparse * (unit / beta), path.dual * unit
            if observe is not None:
                observe(dual)
            if best < 0.1 and step - best_step > _STEPS_WITHOUT_PROGRESS:
                break
    return weights, best, step


class _Path:
    def __init__(self, ends: Ints, distances: Floats) -> None:
        self._ends, self._distances = ends, distances
        self._counts = self._sum(np.ones(len(distances)))
        nearest = np.full(len(self._counts), np.inf)
        np.minimum.at(nearest, ends.ravel(), np.tile(distances, 2))
        self.dual = nearest / 2 + 0.25
        room = 2 * distances - self._spread(self.dual)
        self._weights = np.maximum(-room, 0) + 1 / (np.abs(room) + 1) / self._counts.mean()
        # Kept as a variable: recomputing it would lose a tiny weight beside a huge dual.
        self._multipliers = room + 2 * self._weights

    def advance(self) -> bool:
        """Take one predictor-corrector step, unless the arithmetic has broken down."""
        weights, multipliers, dual = self._weights, self._multipliers, self.dual
        degrees = self._sum(weights)
        response = weights / (2 * weights + multipliers)

        def direction(pair_target: Floats | float) -> tuple[Floats, Floats, Floats]:
            push = (pair_target / weights - multipliers) * response
            dual_step = solve(1 / dual - degrees - self._sum(push))
            weight_step = push + response * self._spread(dual_step)
            return weight_step, (pair_target - multipliers * weight_step) / weights - multipliers, dual_step

        def length(steps: tuple[Floats, Floats, Floats]) -> float:
            fastest = max(
                float((-s / v).max()) for s, v in zip(steps, (weights, multipliers, dual), strict=True)
            )
            return 1 / max(1.0, fastest / 0.99)

        try:
            solve = _linear_solver(self._ends, response, self._sum(response) + degrees / dual)
            steps = direction(0.0)
            share = length(steps)
            barrier = float(weights @ multipliers)
            predicted = float((weights + share * steps[0]) @ (multipliers + share * steps[1]))
            centring = min(max((predicted / barrier) ** 2, 0.01), 1.0)
            steps = direction(centring * barrier / len(weights) - share**2 * steps[0] * steps[1])
        except (np.linalg.LinAlgError, RuntimeError, ArithmeticError):  # the system is singular in float64
            return False
        share = length(steps)
        self._weights, self._multipliers = weights + share * steps[0], multipliers + share * steps[1]
        self.dual = dual + share * steps[2]
        return bool(np.isfinite(self.dual).all())

    def rounded(self) -> tuple[Floats, float]:
        """The weights without those that are heading for 0, and their bound."""
        sparse = np.where(2 * self._weights > self._multipliers, self._weights, 0.0)
        state = new_iterate(self.dual.shape)
        state.point[:], state.degrees[:], state.curvature[:] = self.dual, self._sum(sparse), self._counts
        # These weights are the dual's own for slightly different distances, and the optimum moves no
        # further than the weights differ.
        implied = np.maximum(self._spread(self.dual) / 2 - self._distances, 0)
        squared_norm = np.dot(sparse, sparse)
        bound = certify(state, squared_norm, 1.0, 1.0) + np.linalg.norm(sparse - implied) / np.sqrt(
            squared_norm
        )
        return sparse, float(bound) if bound >= 0 else math.inf

    def _sum(self, values: Floats) -> Floats:
        return np.asarray(np.bincount(self._ends.ravel(), np.concatenate([values, values])), np.float64)

    def _spread(self, values: Floats) -> Floats:
        spread: Floats = values[self._ends[0]] + values[self._ends[1]]
        return spread


def _linear_solver(ends: Ints, off_diagonal: Floats, diagonal: Floats) -> Callable[[Floats], Floats]:
    """A solver for the symmetric, positive definite system with these entries."""
    size = len(diagonal)
    if size <= _DENSE_UP_TO:
        dense = np.diag(diagonal)
        dense[ends[0], ends[1]] = dense[ends[1], ends[0]] = off_diagonal
        return lambda right: np.linalg.solve(dense, right)  # type: ignore[return-value]

    from scipy import sparse
    from scipy.sparse import linalg

    upper = sparse.coo_array((off_diagonal, tuple(ends)), shape=(size, size))
    matrix = (upper + upper.T + sparse.diags_array(diagonal)).tocsc()
    if size <= _DIRECT_UP_TO:
        return linalg.splu(matrix, "MMD_AT_PLUS_A", diag_pivot_thresh=0).solve  # type: ignore[no-any-return]
    jacobi = sparse.diags_array(1 / diagonal)
    return lambda right: linalg.cg(matrix, right, rtol=1e-10, maxiter=2000, M=jacobi)[0]
