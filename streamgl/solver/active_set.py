"""FDPG over only those of the listed pairs that are edges, or nearly."""

import math
from typing import NamedTuple

import numpy as np

from streamgl.arrays import Flags, Floats
from streamgl.kernels.jit import bare_kernel, inlined
from streamgl.kernels.simd import aligned_empty, bits, highest, load, maximum, minimum, sqrt, store, where
from streamgl.solver.fdpg import Iterate, iterate, new_iterate, slack
from streamgl.solver.problem import Pairs

# FDPG counts as stalled after this many iterations, or sooner if it has no finite bound yet.
PATIENCE = 2000
_PATIENCE_UNBOUNDED = 200
_MARGIN = 0.08  # how near a pair must be to join, as a share of its nodes' largest slacks
_FIRST_BURST = 32


class ActiveSet(NamedTuple):
    """Room for `settle`. `state.point` is the dual: the warm start, 0 where unknown, and then the answer."""

    state: Iterate
    is_member: Flags
    members: Pairs
    trail: Floats


def new_active_set(n_nodes: int, n_pairs: int, *lanes: int) -> ActiveSet:
    members = Pairs(
        np.empty(n_pairs, np.uint32), np.empty(n_pairs, np.uint32), aligned_empty(n_pairs, *lanes)
    )
    return ActiveSet(
        new_iterate((n_nodes, *lanes)), np.empty(n_pairs, np.bool_), members, np.empty((0, *lanes))
    )


@bare_kernel
def settle(
    pairs: Pairs, active: ActiveSet, alpha: float, beta: float, tol: float, limit: int
) -> tuple[int, int]:
    """Iterate until certified over `pairs`, stalled or at `limit`. Gives the members and the iterations.

    The members' values are then their weights, and `state.bound` holds for them.
    """
    state, (sources, targets, values) = active.state, active.members
    done, burst, limit = np.int64(0), _FIRST_BURST, min(limit, PATIENCE)
    while True:
        count, allowed = _select(pairs, active, alpha, beta), min(burst, limit - done)
        members = Pairs(sources[:count], targets[:count], values[:count])
        trail = active.trail[done * len(state.point) :]
        done += iterate(members, state, alpha, beta, tol, allowed, 1.0, np.bool_(True), trail)[0]
        missed = _weigh(pairs, active, beta)
        worst = highest(load(state.bound, 0))
        if done >= _PATIENCE_UNBOUNDED and worst == math.inf:
            limit = done
        if not missed and (worst <= tol or not allowed):
            return count, done
        burst = min(2 * burst, PATIENCE)


@inlined
def _select(pairs: Pairs, active: ActiveSet, alpha: float, beta: float) -> int:
    """Choose the members, set each node's step from how many it has, and start the iteration afresh."""
    sources, targets, distances = pairs
    state, is_member, (member_sources, member_targets, member_distances), _ = active
    dual, curvature = state.point, state.curvature
    onset, widened = state.step, state.degrees  # borrowed until the steps are known
    for node in range(len(dual)):
        store(onset, node, math.inf)
        store(curvature, node, 0.0)
        store(dual, node, where(load(dual, node) < math.inf, load(dual, node), 0.0))  # it may have overflowed
    for pair in range(len(sources)):  # the dual at which each node gets its first edge
        source, target, double = sources[pair], targets[pair], load(distances, pair) * 2.0
        store(onset, source, minimum(double - load(dual, target), load(onset, source)))
        store(onset, target, minimum(double - load(dual, source), load(onset, target)))
    for node in range(len(dual)):
        first, value = load(onset, node), load(dual, node)
        has_edge = value > maximum(first, 0.0)
        if bits(has_edge) != bits(first == first):
            # Without an edge a node would only creep upward, so move it to where its first edge is right.
            value = where(has_edge, value, (first + sqrt(first * first + 8.0 * alpha * beta)) * 0.5)
            value = where(value < math.inf, value, 0.0)
            store(dual, node, value)
        store(widened, node, value + maximum(value - first, 0.0) * _MARGIN)
    count = 0
    for pair in range(len(sources)):
        source, target, distance = sources[pair], targets[pair], load(distances, pair)
        is_member[pair] = joins = bits(slack(widened, source, target, distance) >= 0.0) != 0
        member_sources[np.uint64(count)], member_targets[np.uint64(count)] = source, target
        store(member_distances, count, distance)
        count += joins
    for member in range(count):
        for node in (member_sources[member], member_targets[member]):
            store(curvature, node, load(curvature, node) + 1.0)
    for node in range(len(dual)):
        in_problem = load(onset, node) < math.inf
        value = maximum(load(curvature, node), 1.0) / beta
        store(curvature, node, where(in_problem, value, 0.0))
        store(state.step, node, where(in_problem, 1.0 / value, 0.0))
        store(state.anchor, node, load(dual, node))
    return count


@inlined
def _weigh(pairs: Pairs, active: ActiveSet, beta: float) -> bool:
    """Write the members' weights. Gives whether the dual has reached a pair that is not a member."""
    sources, targets, distances = pairs
    dual, is_member, weights = active.state.point, active.is_member, active.members.values
    count, missed = 0, False
    for pair in range(len(sources)):
        excess = maximum(slack(dual, sources[pair], targets[pair], load(distances, pair)), 0.0)
        store(weights, count, excess * (1.0 / beta))
        count += is_member[pair]
        missed |= (bits(excess > 0.0) != 0) & (not is_member[pair])
    return missed
