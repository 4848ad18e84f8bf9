"""From the mean degree that is wanted to `alpha = beta`, by solving and correcting."""

import math
from typing import NamedTuple

import numpy as np

from streamgl.arrays import Floats
from streamgl.distances.source import Source
from streamgl.solver.problem import Optimum, Pairs, Problem
from streamgl.solver.shortlist import Shortlist

_DEAD_BAND = 0.02  # a smaller miss is left alone, so that the weights do not jitter
_AIM = 0.01
_LOST = math.log(3)
_MOST_STEPS = 16
_LONGEST_STEP = math.log(8)
_WORST_CONDITION = 300  # of dual / alpha: past it the degree hardly falls, and solves slow down


class Calibration(NamedTuple):
    """The optimum at the chosen scale. A miss is the log of reached over wanted degree."""

    optimum: Optimum
    dual: Floats
    miss: float
    first_miss: float  # at the scale that it began from


def quota_for(degree: float) -> int:
    """How many pairs a node should list at first, to find a graph of this degree."""
    return math.ceil(1.5 * degree) + 5


def calibrate(source: Source, degree: float, tol: float, scale: float, dual: Floats) -> Calibration:
    """Start from `scale` and `dual`, or afresh if the dual is all 0. Ties can put a degree out of reach."""
    afresh = not dual.any()
    shortlist = Shortlist(source, dual, Problem(scale, scale, tol), quota_for(degree))
    start = _attempt(shortlist, degree, tol, _guess(shortlist, degree) if afresh else scale)
    if abs(start.miss) <= (_AIM if afresh else _DEAD_BAND):
        return Calibration(start.optimum, start.dual, start.miss, start.miss)
    latest = start
    if not afresh and (abs(start.miss) > _LOST or (start.is_complete and start.miss > 0)):
        latest = _attempt(shortlist, degree, tol, _guess(shortlist, degree))
    best = min(start, _approach(shortlist, degree, tol, latest), key=lambda attempt: abs(attempt.miss))
    return Calibration(best.optimum, best.dual, best.miss, start.miss)


class _Attempt(NamedTuple):
    level: float  # log(alpha)
    miss: float
    is_complete: bool
    optimum: Optimum
    dual: Floats


def _attempt(shortlist: Shortlist, degree: float, tol: float, scale: float) -> _Attempt:
    optimum = shortlist.solve(Problem(scale, scale, tol))
    weights = optimum.weights
    optimum = optimum._replace(weights=Pairs._make(array.copy() for array in weights))
    n_nodes, n_edges = int(np.count_nonzero(shortlist.dual)), int(np.count_nonzero(weights.values))
    wanted = n_nodes * min(degree, n_nodes - 1) / 2
    miss = 0.0 if abs(n_edges - wanted) <= 0.5 else math.log(max(n_edges, 1) / max(wanted, 1))
    is_complete = 2 * n_edges == n_nodes * (n_nodes - 1)
    return _Attempt(math.log(scale), miss, is_complete, optimum, np.maximum(shortlist.dual, 0.0))


def _approach(shortlist: Shortlist, degree: float, tol: float, latest: _Attempt) -> _Attempt:
    """The secant method on log degree against log alpha, kept inside the bracket found so far."""
    best, low, high = latest, -math.inf, math.inf
    slope, flat_steps = 1.0, 0
    for _ in range(_MOST_STEPS):
        low, high = (low, latest.level) if latest.miss > 0 else (latest.level, high)
        if abs(best.miss) <= _AIM or high - low < _AIM / 4 or flat_steps == 3:
            break
        level = latest.level - min(max(latest.miss / slope, -_LONGEST_STEP), _LONGEST_STEP)
        if not low < level < high:
            level = (low + high) / 2
        if latest.miss > 0 and level < math.log(_middle(latest.dual) / _WORST_CONDITION):
            break
        previous, latest = latest, _attempt(shortlist, degree, tol, math.exp(level))
        flat_steps = flat_steps + 1 if latest.miss == previous.miss and not latest.is_complete else 0
        slope = min(max((latest.miss - previous.miss) / (latest.level - previous.level), slope / 3), 4.0)
        best = min(best, latest, key=lambda attempt: abs(attempt.miss))
    return best


def _guess(shortlist: Shortlist, degree: float) -> float:
    """A first alpha, after Kalofolias and Perraudin (2019), taking each node's distances to rise evenly."""
    sources, targets, distances = shortlist.listing.pairs
    size = len(shortlist.dual)
    ends, distances = np.concatenate([sources, targets]), np.tile(distances, 2)
    nearest = np.full(size, np.inf)
    np.minimum.at(nearest, ends, distances)
    counts = np.bincount(ends, minlength=size)
    listed = counts > 0
    nearest, counts = nearest[listed], counts[listed]
    mean = np.bincount(ends, distances, size)[listed] / counts
    rise = 2 * np.maximum(mean - nearest, 1e-3 * mean) / counts * np.minimum(degree, counts)
    return _middle(np.sqrt(nearest + rise) * np.sqrt(rise * np.minimum(degree, counts) / 2))


def _middle(values: Floats) -> float:
    """The median of the positive, finite values; 1 if there are none."""
    usable = np.sort(values[(values > 0) & (values < np.inf)])
    return float(usable[len(usable) // 2]) if len(usable) else 1.0
