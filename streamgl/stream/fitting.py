"""The optimum at the degree that is wanted, over distances that stand still."""

import math

import numpy as np

from streamgl.arrays import Floats
from streamgl.distances.source import Source
from streamgl.solver.fixed import Solver
from streamgl.solver.problem import Optimum, Problem
from streamgl.stream.degree import AIM, LOST, MOST_STEPS, approach, new_goal, new_workbench
from streamgl.stream.settings import DEGREE, Sparsity

_FAINT = 0.3  # of the weight that 90% of the wanted edges reach: a lighter one counts as a fraction
_FLATTEST = 0.25  # slope of miss against log alpha that still pins alpha down


def fit(source: Source, sparsity: Sparsity) -> Optimum:
    """The optimum from nothing."""
    solver = _solver(source, np.zeros(len(source.judging.excluded)), sparsity)
    return solver.solve(sparsity.problem if sparsity.degree is None else _come_near(solver, sparsity))


def pin(source: Source, sparsity: Sparsity, dual: Floats) -> tuple[Optimum, Floats]:
    """The optimum and its dual at the scale that hits the degree, so exactly that the start does not matter.

    If the degree has no such clear root, this is `fit`, which has no start to depend on.
    """
    if dual.any():
        solver = _solver(source, dual, sparsity)
        if found := _find_root(solver, sparsity):
            return found, np.maximum(solver.dual, 0.0)
    solver = _solver(source, np.zeros_like(dual), sparsity)
    near = _come_near(solver, sparsity)
    return _find_root(solver, sparsity._replace(problem=near)) or solver.solve(near), np.maximum(
        solver.dual, 0.0
    )


def _solver(source: Source, dual: Floats, sparsity: Sparsity) -> Solver:
    degree = min(sparsity.degree or DEGREE, len(dual))
    return Solver(source, dual, sparsity.problem.unit, quota=math.ceil(1.5 * degree) + 5)


def _come_near(solver: Solver, sparsity: Sparsity) -> Problem:
    goals = new_goal(sparsity)
    while True:
        pairs = solver.candidates.pairs
        bench = new_workbench(len(solver.dual), len(pairs.sources), goals["degree"].item())
        bench.active.state.point[:], goals["slope"] = solver.dual, math.inf  # so that each step is checked
        approach(pairs, solver.least_overlap, bench, goals)
        solver.dual[:], alpha = bench.active.state.point, goals["alpha"].item()
        if not solver.cover(alpha):
            return Problem(alpha, alpha, sparsity.problem.tol)


def _find_root(solver: Solver, sparsity: Sparsity) -> Optimum | None:
    """The secant method on a count of edges that is continuous in alpha, to a small fraction of `tol`."""
    degree, start = sparsity.degree or DEGREE, sparsity.problem
    precision = min(start.tol, AIM) / 8
    least_step = 16 * precision  # a shorter one says little about the slope
    latest = solver.solve(start._replace(tol=precision))
    miss, slope = _smooth_miss(solver, latest, degree), 1.0
    step = math.copysign(max(abs(miss), least_step), miss)
    for _ in range(MOST_STEPS):
        if not (abs(step) < LOST and latest.converged):
            return None
        alpha = latest.problem.alpha * math.exp(-step)
        latest = solver.solve(Problem(alpha, alpha, precision))
        previous, miss = miss, _smooth_miss(solver, latest, degree)
        slope = (previous - miss) / step if abs(step) >= least_step else slope
        if slope < _FLATTEST:
            return None
        step = miss / slope
        if abs(step) <= precision and latest.converged:
            return latest._replace(problem=Problem(alpha, alpha, start.tol))
    return None


def _smooth_miss(solver: Solver, optimum: Optimum, degree: float) -> float:
    weights = optimum.weights.values
    wanted = np.count_nonzero(solver.dual) * degree / 2
    if wanted >= len(solver.pairs.values) or not len(weights):
        return math.inf
    rank = min(max(len(weights) - math.ceil(0.9 * wanted), 0), len(weights) - 1)
    faint = _FAINT * np.partition(weights, rank)[rank]
    reached = np.minimum(weights / faint, 1).sum() if faint else np.count_nonzero(weights)
    return math.log(max(reached, 1) / max(wanted, 1))
