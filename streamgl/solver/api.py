"""`solve`: the graph for a fixed set of distances."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from streamgl.arrays import Floats
from streamgl.distances.stored import StoredSums
from streamgl.errors import InputError
from streamgl.graph import Graph
from streamgl.inputs.parameters import positive, whole
from streamgl.kernels.jit import bare_kernel
from streamgl.solver.fdpg import Observer
from streamgl.solver.fixed import MAX_ITER, Solver
from streamgl.solver.problem import Optimum, Problem
from streamgl.solver.published import AllPairs

_FIRST_QUOTA = 15


@dataclass(frozen=True, eq=False)
class Solution:
    """A graph, the dual that certifies it (0 for a node with no allowed pair), and how the solve went.

    `graph` is the answer and `dual` a warm start for the next. `iterations` counts the steps, and `converged`
    says whether `tol` was met.

    >>> solution = solve([0.1, 4.0, 0.1])
    >>> solution.converged, solve([0.1, 4.0, 0.1], dual=solution.dual).iterations
    (True, 0)
    """

    graph: Graph
    dual: Floats
    iterations: int
    converged: bool


def solve(
    e: ArrayLike,
    alpha: float = 1.0,
    beta: float = 1.0,
    tol: float = 1e-6,
    dual: ArrayLike | None = None,
    max_iter: int = MAX_ITER,
    method: Literal["fast", "fdpg", "dpg"] = "fast",
    callback: Callable[[Solution], object] | None = None,
) -> Solution:
    """Minimise `2 w'e + beta |w|^2 - alpha sum_i log(degree_i)` over edge weights `w >= 0`.

    Parameters
    ----------
    e
        Squared distances, in `pdist` order or as a symmetric matrix; `inf` forbids a pair.
    alpha, beta
        Their product sets how dense the graph is, and their ratio how heavy.
    tol
        The solve stops once `graph.error_bound` is within this. If it cannot get there, `converged` is false
        and the bound is still true.
    dual
        A warm start, from an earlier solution.
    max_iter
        The most iterations to take.
    method
        `"fdpg"` and `"dpg"` are the published iterations.
    callback
        Gets a `Solution` for every iteration, at the cost of a pass over all pairs.

    Examples
    --------
    >>> solution = solve([0.1, 4.0, 0.1])
    >>> [(source, target, round(weight, 3)) for source, target, weight in solution.graph.edges()]
    [(0, 1, 0.817), (1, 2, 0.817)]
    """
    problem = Problem(positive("alpha", alpha), positive("beta", beta), positive("tol", tol, below=1))
    limit = whole("max_iter", max_iter, least=0)
    if method not in ("fast", "fdpg", "dpg"):
        raise InputError(f"method must be 'fast', 'fdpg' or 'dpg', not {method!r}")
    distances, size = _checked_distances(e)
    start = None if dual is None else _checked_dual(dual, size)
    nodes = tuple(range(size))

    def solution(optimum: Optimum, dual: Floats) -> Solution:
        return Solution(optimum.graph(nodes), np.maximum(dual, 0.0), optimum.iterations, optimum.converged)

    def observer(all_pairs: AllPairs) -> Observer | None:
        count = itertools.count(1)
        return (
            None
            if callback is None
            else lambda dual: callback(solution(all_pairs.at(dual, next(count)), dual))
        )

    if method == "fast":
        source = StoredSums.from_pdist(distances, size)
        solver = Solver(
            source,
            _rough_dual(distances, size, problem.unit) if start is None else start,
            problem.unit,
            _FIRST_QUOTA,
        )
        optimum = solver.solve(problem, limit, callback and observer(AllPairs(distances, size, problem)))
        return solution(optimum, solver.dual)

    all_pairs = AllPairs(distances, size, problem)
    reached = np.full(size, problem.unit) if start is None else start
    iterations = all_pairs.run(reached, method == "fdpg", limit, observer(all_pairs))
    return solution(all_pairs.at(reached, iterations), reached)


def _rough_dual(distances: Floats, size: int, unit: float) -> Floats:
    """What each dual would be with one edge, to an equal. That is seldom too low, and spares much ranking."""
    nearest = np.full(size, np.inf)
    _find_nearest(distances, nearest)
    return np.asarray(np.where(nearest < np.inf, nearest / 2 + np.hypot(nearest / 2, unit), 0.0))


@bare_kernel
def _find_nearest(distances: Floats, nearest: Floats) -> None:
    # Floats that are not negative compare as their bits do, and a least integer is found a vector at a time.
    bits, least, start = distances.view(np.int64), nearest.view(np.int64), 0
    for node in range(len(least)):
        own, later = least[node], least[node + 1 :]
        row = bits[start : start + len(later)]
        for other in range(len(later)):
            own, later[other] = min(own, row[other]), min(later[other], row[other])
        least[node], start = own, start + len(later)


def _as_floats(name: str, values: ArrayLike) -> Floats:
    try:
        array = np.asarray(values)
        if array.dtype.kind in "cmM":
            raise TypeError(f"it holds {array.dtype}")
        return np.require(array, np.float64, ["C", "W"])
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of real numbers: {error}") from None


def _checked_distances(e: ArrayLike) -> tuple[Floats, int]:
    given = _as_floats("e", e)
    if given.ndim == 2 and given.shape[0] == given.shape[1]:
        size = len(given)
        above = ~np.tri(size, dtype=np.bool_)
        distances, mirrored = given[above], given.T[above]
    elif given.ndim == 1:
        size = (1 + math.isqrt(1 + 8 * len(given))) // 2
        if size * (size - 1) // 2 != len(given):
            raise InputError(f"e has length {len(given)}, which is not N(N-1)/2 for any number of nodes N")
        distances = mirrored = given
    else:
        raise InputError(f"e must be a vector in pdist order or a square matrix, not of shape {given.shape}")

    def first(wrong: np.ndarray) -> tuple[int, tuple[int, int]]:
        place = int(wrong.argmax())
        sources, targets = np.triu_indices(size, 1)
        return place, (int(sources[place]), int(targets[place]))

    if not distances.min(initial=0.0) >= 0:
        place, pair = first(~(distances >= 0))
        fault = "NaN" if np.isnan(distances[place]) else f"negative ({distances[place]:g})"
        raise InputError(
            f"e is {fault} for the pair {pair}; a distance is 0 or more, or inf to forbid the pair"
        )
    if mirrored is not distances and not np.array_equal(distances, mirrored):
        differs = ~np.isclose(distances, mirrored, rtol=1e-6, atol=0)
        if differs.any():
            place, pair = first(differs)
            raise InputError(
                f"e is not symmetric: the pair {pair} has {distances[place]:g} and {mirrored[place]:g}"
            )
    return distances, size


def _checked_dual(dual: ArrayLike, size: int) -> Floats:
    values = _as_floats("dual", dual).copy()
    if values.shape != (size,):
        raise InputError(
            f"dual must have one value for each of the {size} nodes, not the shape {values.shape}"
        )
    if not (np.isfinite(values) & (values >= 0)).all():
        raise InputError("dual must be finite and not negative")
    return values
