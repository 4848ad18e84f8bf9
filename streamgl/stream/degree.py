"""From the mean degree that is wanted to `alpha = beta`, by solving and correcting.

A miss is the log of the degree reached over the degree wanted. Ties can put a degree out of reach.
"""

import math
from typing import NamedTuple

import numpy as np

from streamgl.arrays import Floats
from streamgl.distances.source import Source
from streamgl.solver.candidates import Candidates
from streamgl.solver.problem import Optimum, Pairs, Problem

_DEAD_BAND = 0.015  # a smaller miss is left alone, so that the weights do not jitter
_AIM = 0.01
_LOST = math.log(3)
_MOST_STEPS = 16
_LONGEST_STEP = math.log(8)
_WORST_CONDITION = 300  # of dual / alpha: past it the degree hardly falls, and solves slow down
_FAINT = 0.3  # of the weight that 90% of the wanted edges reach: a lighter one counts as a fraction
_DUPLICATE = 1e-13  # of another distance: what rounding leaves between two copies of a sensor
_FLATTEST = 0.25  # slope of miss against log alpha that still pins alpha down


class Calibration(NamedTuple):
    """The optimum at one scale."""

    optimum: Optimum
    dual: Floats
    miss: float
    is_complete: bool

    @property
    def level(self) -> float:
        return math.log(self.optimum.problem.alpha)


def quota_for(degree: float) -> int:
    """How many pairs a node should list at first, to find a graph of this degree."""
    return math.ceil(1.5 * degree) + 5


def correct(source: Source, degree: float, start: Problem, dual: Floats) -> tuple[Calibration, float]:
    """Come near the degree from `start`, or afresh if `dual` is all 0. Also gives the miss at the start."""
    candidates = Candidates(source, dual, start, quota_for(degree))
    if not dual.any():
        found = _approach(candidates, degree, _guess(candidates, degree, start.tol))
        return found, found.miss
    first = latest = _attempt(candidates, degree, start)
    if abs(first.miss) <= _DEAD_BAND:
        return first, first.miss
    if abs(first.miss) > _LOST or (first.is_complete and first.miss > 0):
        latest = _guess(candidates, degree, start.tol)
    return min(first, _approach(candidates, degree, latest), key=_size_of_miss), first.miss


def pin(source: Source, degree: float, start: Problem, dual: Floats) -> Calibration:
    """The scale that hits the degree, so exactly that the graph is the same whatever the start.

    If the degree has no such clear root, this is `correct` afresh, which has no start to depend on.
    """
    if dual.any():
        found = _find_root(Candidates(source, dual, start, quota_for(degree)), degree, start)
        if found is not None:
            return found
    candidates = Candidates(source, np.zeros_like(dual), start, quota_for(degree))
    near = _approach(candidates, degree, _guess(candidates, degree, start.tol))
    return _find_root(candidates, degree, near.optimum.problem) or near


def _size_of_miss(calibration: Calibration) -> float:
    return abs(calibration.miss)


def _attempt(candidates: Candidates, degree: float, problem: Problem, smooth: bool = False) -> Calibration:
    optimum = candidates.solve(problem)
    weights = optimum.weights
    optimum = optimum._replace(weights=Pairs._make(array.copy() for array in weights))
    n_nodes, n_edges = int(np.count_nonzero(candidates.dual)), int(np.count_nonzero(weights.values))
    wanted = n_nodes * min(degree, n_nodes - 1) / 2
    if smooth and n_edges:
        rank = max(len(weights.values) - math.ceil(0.9 * wanted), 0)
        faint = _FAINT * np.partition(weights.values, rank)[rank]
        reached = np.minimum(weights.values / faint, 1).sum() if faint else n_edges
    else:
        reached = wanted if abs(n_edges - wanted) <= 0.5 else n_edges
    miss = math.log(max(reached, 1) / max(wanted, 1))
    return Calibration(
        optimum, np.maximum(candidates.dual, 0.0), miss, 2 * n_edges == n_nodes * (n_nodes - 1)
    )


def _at(level: float, tol: float) -> Problem:
    return Problem(math.exp(level), math.exp(level), tol)


def _approach(candidates: Candidates, degree: float, latest: Calibration) -> Calibration:
    """The secant method on miss against log alpha, kept inside the bracket found so far."""
    best, low, high = latest, -math.inf, math.inf
    slope, flat_steps = 1.0, 0
    for _ in range(_MOST_STEPS):
        low, high = (low, latest.level) if latest.miss > 0 else (latest.level, high)
        if abs(best.miss) <= _AIM or high - low < _AIM / 4 or (flat_steps >= 3 and low == -math.inf):
            break
        level = latest.level - min(max(latest.miss / slope, -_LONGEST_STEP), _LONGEST_STEP)
        if not low < level < high:
            level = (low + high) / 2
        if latest.miss > 0 and level < math.log(_middle(latest.dual) / _WORST_CONDITION):
            break
        previous, latest = latest, _attempt(candidates, degree, _at(level, latest.optimum.problem.tol))
        flat_steps = flat_steps + 1 if latest.miss == previous.miss and not latest.is_complete else 0
        slope = min(max((latest.miss - previous.miss) / (latest.level - previous.level), slope / 3), 4.0)
        best = min(best, latest, key=_size_of_miss)
    return best


def _find_root(candidates: Candidates, degree: float, start: Problem) -> Calibration | None:
    """The secant method on a count of edges that is continuous in alpha, to a small fraction of `tol`."""
    precision = min(start.tol, _AIM) / 8
    latest = _attempt(candidates, degree, start._replace(tol=precision), smooth=True)
    slope, least_step = 1.0, 16 * precision  # a shorter one says little about the slope
    step = math.copysign(max(abs(latest.miss), least_step), latest.miss)
    for _ in range(_MOST_STEPS):
        if not (abs(step) < _LOST and latest.optimum.converged):
            return None
        previous, latest = (
            latest,
            _attempt(candidates, degree, _at(latest.level - step, precision), smooth=True),
        )
        slope = (previous.miss - latest.miss) / step if abs(step) >= least_step else slope
        if slope < _FLATTEST:
            return None
        step = latest.miss / slope
        if abs(step) <= precision and latest.optimum.converged:
            problem = latest.optimum.problem._replace(tol=start.tol)
            return latest._replace(optimum=latest.optimum._replace(problem=problem))
    return None


def _guess(candidates: Candidates, degree: float, tol: float) -> Calibration:
    """A first try, after Kalofolias and Perraudin (2019), taking each node's distances to rise evenly."""
    (sources, targets, distances), counts = candidates.pair_list.pairs, candidates.pair_list.counts
    # One sort orders each node's distances: the node goes in the high bits, and the distance gives way.
    shift = len(counts).bit_length()
    ends = np.concatenate([sources, targets]).astype(np.int64)
    keys = np.sort(ends << 63 - shift | np.tile(np.abs(distances).view(np.int64) >> shift, 2))
    counts = counts[counts > 0]
    rank = np.minimum(math.ceil(degree), counts - 1)
    nearest, beyond, farthest = (
        ((keys[counts.cumsum() - counts + place] << shift) & (2**63 - 1)).view(np.float64)
        for place in (0, rank, counts - 1)
    )
    beyond = np.where(beyond > _DUPLICATE * farthest, beyond, farthest)
    rise = np.maximum(beyond - nearest, 1e-3 * beyond)
    scale = _middle(np.sqrt(beyond) * np.sqrt(rise * np.maximum(rank, 1) / 2))
    return _attempt(candidates, degree, Problem(scale, scale, tol))


def _middle(values: Floats) -> float:
    """The median of the positive, finite values; 1 if there are none."""
    usable = np.sort(values[(values > 0) & (values < np.inf)])
    return float(usable[len(usable) // 2]) if len(usable) else 1.0
