"""From the mean degree that is wanted to `alpha = beta`, by solving roughly and correcting.

A level is the log of alpha, and a miss is the log of the degree reached over the degree wanted. Only alpha
comes of this, so it needs no certificate.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from streamgl.arrays import Floats
from streamgl.distances.source import Sums
from streamgl.kernels.jit import bare_kernel, flag, inlined, integer, merged, piece
from streamgl.solver.active_set import ActiveSet, new_active_set, settle
from streamgl.solver.fdpg import slack
from streamgl.solver.problem import Pairs
from streamgl.solver.shortlist import has_passed, raise_caps, shorten
from streamgl.stream.settings import Sparsity

AIM = 0.01
LOST = math.log(3)
MOST_STEPS = 16
_DEAD_BAND = 0.015  # a smaller miss is left alone, so that the weights do not jitter
_UNCHECKED = 0.05  # a smaller miss is corrected by one step, which the next calibration checks
_LONGEST_STEP = math.log(8)
_LEAST_GAIN = 0.02  # of miss for a level, without which a lower alpha is not worth its slower solves
_STEEP = 2.5  # a slope of miss against level at which many faint edges come and go together
_ROUGH, _FINE, _MOST_ITERATIONS, _MARGIN = 1e-2, 1e-3, 200, 0.3
# The dual over alpha: solves slow down in proportion. Past these, the degree hardly falls.
_WORST_CONDITION, _WORST_FOR_A_FOREST = 300.0, 4.0
_LEAST_ALPHA = 100.0  # times a tie

# What is wanted, and how near it has come, as a record that compiled code keeps up.
GOAL = np.dtype(
    [
        ("degree", float),
        ("tie", float),  # the distance up to which two nodes are copies
        ("alpha", float),
        ("beta", float),
        ("miss", float),
        ("slope", float),  # of miss against level, as last measured
        # For the schedule of a small network:
        ("wander", float),  # the variance that a sample adds to the miss
        ("span", float),  # of the store, as of the last review
        ("gap", np.int64),
        ("due_at", np.int64),
    ]
)
NEVER = 1 << 62


def new_goal(sparsity: Sparsity) -> Any:
    alpha, beta, _ = sparsity.problem
    return np.array(
        [(sparsity.degree or 0.0, sparsity.tie, alpha, beta, 0.0, math.inf, 0.0, 0.0, 4, NEVER)], GOAL
    )


class Workbench(NamedTuple):
    """Room for `approach`. Its dual is the start, all 0 if there is none, and then the last one reached."""

    short: Sums
    caps: Floats
    distances: Floats
    active: ActiveSet
    nearest: Floats  # a row a node


def new_workbench(n_nodes: int, n_pairs: int, degree: float) -> Workbench:
    ends, sums = np.empty((2, n_pairs), np.uint32), np.empty((3, n_pairs))
    nearest = np.empty((n_nodes, min(math.ceil(degree), n_nodes) + 1))
    short = Sums(ends[0], ends[1], sums[0], sums[1])
    return Workbench(short, np.empty(n_nodes), sums[2], new_active_set(n_nodes, n_pairs), nearest)


@bare_kernel
def approach(pairs: Sums, least_overlap: float, bench: Workbench, goals: Any) -> float:
    """Correct the one `GOAL` in `goals` by the secant method on miss against level. Gives the first miss."""
    goal, is_lost, n_judged = goals[0], flag(True), integer(0)
    for dual in bench.active.state.point:
        is_lost &= not dual > 0
    for overlap in pairs.overlaps:
        n_judged += overlap >= least_overlap
    start = level = best_level = previous_level = math.log(goal.alpha)
    low, high, slope = -math.inf, math.inf, 1.0
    best_miss = first_miss = previous_miss = math.inf
    for attempt in range(MOST_STEPS):
        is_warm = attempt == 0 and not is_lost
        if is_lost:
            level, goal.slope = _guess(pairs, least_overlap, bench, goal.tie), math.inf
        is_gentle = is_warm and goal.slope < _STEEP
        tol, slope = (_ROUGH, max(goal.slope, 0.7)) if is_gentle else (_FINE, slope)
        listed, miss = _attempt(pairs, least_overlap, bench, goal.degree, n_judged, math.exp(level), tol)
        lowest = _lowest_level(listed, bench, goal.tie, level) if miss > AIM else -math.inf
        first_miss = first_miss if attempt else miss
        is_lost = is_warm and (abs(miss - goal.miss) > LOST or level < lowest - LOST)
        if is_lost:
            continue
        if abs(miss) < abs(best_miss) - _LEAST_GAIN * max(best_level - level, 0.0):
            best_level, best_miss = level, miss
        if previous_miss < math.inf:
            goal.slope = (miss - previous_miss) / (level - previous_level)
            slope = min(max(goal.slope, slope / 3), 4.0)
        low, high = (low, level) if miss > 0 else (level, high)
        if abs(miss) <= (_DEAD_BAND if is_warm else AIM) or high - low < AIM / 8 or level < lowest + AIM:
            break
        previous_level, previous_miss = level, miss
        level = max(level - min(max(miss / slope, -_LONGEST_STEP), _LONGEST_STEP), lowest)
        if is_gentle and abs(miss) < _UNCHECKED:
            best_level, best_miss = level, 0.0
            break
        if not low < level < high:
            level = (low + high) / 2
    if best_level != start:
        goal.alpha = goal.beta = math.exp(best_level)
    goal.miss = best_miss
    return first_miss


@merged
def _attempt(
    pairs: Sums,
    least_overlap: float,
    bench: Workbench,
    degree: float,
    n_judged: int,
    alpha: float,
    tol: float,
) -> tuple[Pairs, float]:
    """Solve at `alpha`. Gives the shortlist, and the miss."""
    short, caps, distances, active, _ = bench
    dual, is_fresh = active.state.point, flag(True)
    while True:
        raise_caps(dual, caps, alpha, _MARGIN, is_fresh)
        count, is_fresh = shorten(pairs, caps, least_overlap, 0.0, short), flag(False)
        for pair in range(count):
            distances[pair] = short.sums[pair] / short.overlaps[pair]
        listed = Pairs(short.sources[:count], short.targets[:count], distances[:count])
        n_members, _ = settle(listed, active, alpha, alpha, tol, integer(_MOST_ITERATIONS), flag(True))
        if not has_passed(dual, caps):
            break
    n_nodes = n_edges = 0
    for value in dual:
        n_nodes += value > 0
    for member in range(n_members):
        n_edges += active.members.values[member] > 0
    wanted = min(n_nodes * degree / 2, n_judged)
    return listed, 0.0 if abs(n_edges - wanted) <= 0.5 else math.log(max(n_edges, 1) / max(wanted, 1.0))


@piece
def _lowest_level(listed: Pairs, bench: Workbench, tie: float, level: float) -> float:
    """The level under which the graph, which is at `level`, can hardly thin out.

    Copies of a sensor stay joined at any alpha, and each distinct signal keeps an edge. So the signals are
    counted, not the nodes, and the scale is set by the nodes that have no copy.
    """
    (sources, targets, distances), dual = listed, bench.active.state.point
    copies = bench.active.state.degrees  # borrowed
    for node in range(len(dual)):
        copies[node] = 1.0
    for pair in range(len(sources)):
        copies[sources[pair]] += distances[pair] <= tie
        copies[targets[pair]] += distances[pair] <= tie
    n_edges = n_signals = n_single = logs = 0.0
    for pair in range(len(sources)):
        source, target = sources[pair], targets[pair]
        if distances[pair] > tie and slack(dual, source, target, distances[pair]) > 0:
            n_edges += 1 / (copies[source] * copies[target])
    for node in range(len(dual)):
        n_signals += (dual[node] > 0) / copies[node]
        if dual[node] > 0 and copies[node] == 1:
            n_single, logs = n_single + 1, logs + math.log(dual[node])
    if not n_edges:
        return math.inf
    scale, least = logs / n_single if n_single else -math.inf, math.log(_LEAST_ALPHA * tie)
    if n_edges < n_signals:
        return max(scale - math.log(_WORST_FOR_A_FOREST), least)
    just_a_forest = level - 2 * math.log(n_edges / n_signals) - 0.2
    return max(max(scale - math.log(_WORST_CONDITION), just_a_forest), least)


@piece
def _guess(pairs: Sums, least_overlap: float, bench: Workbench, tie: float) -> Any:
    """A first level and dual, after Kalofolias and Perraudin (2019), taking distances to rise evenly."""
    (sources, targets, sums, overlaps), nearest, dual = pairs, bench.nearest, bench.active.state.point
    last = nearest.shape[1] - 1
    for node in range(len(nearest)):
        for slot in range(last + 1):
            nearest[node, slot] = math.inf
    for pair in range(len(sources)):
        distance = sums[pair] / overlaps[pair]
        if distance > tie and overlaps[pair] >= least_overlap:
            _rank(nearest, sources[pair], distance)
            _rank(nearest, targets[pair], distance)
    n_nodes, logs = 0, 0.0
    for node in range(len(nearest)):
        rank, dual[node] = 0, 0.0
        for slot in range(1, last + 1):
            rank += nearest[node, slot] < math.inf
        beyond = nearest[node, rank]
        if beyond < math.inf:
            rise = max(beyond - nearest[node, 0], 1e-3 * beyond)
            logs += (math.log(beyond) + math.log(rise * max(rank, 1) / 2)) / 2
            dual[node], n_nodes = beyond, n_nodes + 1
    return max(logs / max(n_nodes, 1), math.log(_LEAST_ALPHA * tie))


@inlined
def _rank(nearest: Floats, node: int, distance: float) -> None:
    """Keep each row as a node's least distances, in order."""
    if distance < nearest[node, nearest.shape[1] - 1]:
        for slot in range(nearest.shape[1]):
            held = nearest[node, slot]
            nearest[node, slot], distance = min(held, distance), max(held, distance)
