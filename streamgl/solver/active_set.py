"""FDPG over only those of the listed pairs that are edges, or nearly."""

import math
from typing import NamedTuple

import numpy as np

from streamgl.arrays import Floats, Ints
from streamgl.kernels.jit import bare_kernel, flag, inlined, integer, merged
from streamgl.kernels.simd import (
    LANES,
    WORD,
    aligned_empty,
    bits,
    highest,
    load,
    lowest_bit,
    maximum,
    minimum,
    row_of,
    sqrt,
    store,
    where,
)
from streamgl.solver.fdpg import Iterate, iterate, new_iterate, slack
from streamgl.solver.problem import Pairs

# FDPG counts as stalled after this many iterations, or sooner if it has no finite bound yet.
PATIENCE = 2000
_PATIENCE_UNBOUNDED = 200
_MARGIN = 0.22  # how near a pair must be to join, as a share of the mean slack of its nodes' edges
_FIRST_BURST = 32
# From a warm start the first burst overreaches, as far as momentum stays stable on a quadratic, and saves
# a fifth of the iterations. Others take the steps for which FDPG is proven. The certificate holds for any.
_WARM_STRIDE, _WARM_MOMENTUM = 4 / 3, 1.5


class ActiveSet(NamedTuple):
    """Room for `settle`. `state.point` is the dual: the warm start, 0 where unknown, and then the answer."""

    state: Iterate
    counts: Ints  # scratch, for each node
    is_member: Ints  # a bit for each pair
    members: Pairs
    trail: Floats


def new_active_set(n_nodes: int, n_pairs: int, *lanes: int) -> ActiveSet:
    members = Pairs(
        np.empty(n_pairs, np.uint32), np.empty(n_pairs, np.uint32), aligned_empty(n_pairs, *lanes)
    )
    return ActiveSet(
        new_iterate((n_nodes, *lanes)),
        np.empty(n_nodes, np.int64),
        np.empty(n_pairs // WORD + 1, np.int64),
        members,
        np.empty((0, *lanes)),
    )


@bare_kernel
def settle(
    pairs: Pairs, active: ActiveSet, alpha: float, beta: float, tol: float, limit: int, is_warm: bool
) -> tuple[int, int]:
    """Iterate until certified over `pairs`, stalled or at `limit`. Gives the members and the iterations.

    The members' values are then their weights, and `state.bound` holds for them.
    """
    state, (sources, targets, values) = active.state, active.members
    done, burst, limit = integer(0), _FIRST_BURST, min(limit, PATIENCE)
    while True:
        stride, momentum = (_WARM_STRIDE, _WARM_MOMENTUM) if is_warm and not done else (1.0, 1.0)
        count, allowed = _select(pairs, active, alpha, beta, stride), min(burst, limit - done)
        members = Pairs(sources[:count], targets[:count], values[:count])
        trail = active.trail[done * len(state.point) :]
        done += iterate(members, state, alpha, beta, tol, allowed, momentum, flag(True), trail)[0]
        missed = 0
        for first in range(0, len(pairs.sources), WORD):
            missed |= _reached(pairs, state.point, first) & ~active.is_member[first // WORD]
        worst = highest(load(state.bound, 0))
        if done >= _PATIENCE_UNBOUNDED and worst == math.inf:
            limit = done
        if not missed and (worst <= tol or not allowed):
            break
        burst = min(2 * burst, PATIENCE)
    for member in range(count):
        excess = slack(state.point, sources[member], targets[member], load(values, member))
        store(values, member, maximum(excess, 0.0) * (1.0 / beta))
    return count, done


@merged
def _select(pairs: Pairs, active: ActiveSet, alpha: float, beta: float, stride: float) -> int:
    """Choose the members, set each node's step from how many it has, and start the iteration afresh."""
    sources, targets, distances = pairs
    state, counts, members = active.state, active.counts, active.members
    dual, widened = state.point, state.degrees  # borrowed
    if not _count_edges(pairs, dual, counts):
        _find_footing(pairs, dual, widened, alpha * beta)
    for node in range(len(dual)):
        value = load(dual, node)
        slacks = minimum(alpha / value * beta, value)  # what the node spreads over its edges
        store(widened, node, value + slacks * (_MARGIN / max(counts[node] >> LANES, 1)))
        counts[node] = 0
    count = np.uint64(0)
    for first in range(0, len(sources), WORD):
        active.is_member[first // WORD] = hits = _reached(pairs, widened, first)
        while hits:
            pair, hits = np.uint64(first + lowest_bit(hits)), hits & hits - 1
            source, target = sources[pair], targets[pair]
            members.sources[count], members.targets[count] = source, target
            store(members.values, count, load(distances, pair))
            counts[source] += 1
            counts[target] += 1
            count += np.uint64(1)
    for node in range(len(dual)):
        in_problem, curvature = load(dual, node) > 0.0, max(counts[node], 1) / beta
        store(state.curvature, node, where(in_problem, curvature, 0.0))
        store(state.step, node, where(in_problem, stride / curvature, 0.0))
        store(state.anchor, node, load(dual, node))
    return integer(count)


@inlined
def _count_edges(pairs: Pairs, dual: Floats, counts: Ints) -> bool:
    """Count each node's edges, above a bit for each lane. Gives whether all have one, and a dual, in all."""
    sources, targets, distances = pairs
    for node in range(len(dual)):
        counts[node] = 0
    for pair in range(len(sources)):
        source, target = sources[pair], targets[pair]
        lanes = bits(slack(dual, source, target, load(distances, pair)) > 0.0)
        counts[source] = (counts[source] | lanes) + ((lanes != 0) << LANES)
        counts[target] = (counts[target] | lanes) + ((lanes != 0) << LANES)
    sound = all_lanes = bits(row_of(dual, 1.0) > 0.0)
    for node in range(len(dual)):
        sound &= counts[node] & bits((load(dual, node) > 0.0) & (load(dual, node) < math.inf))
    return sound == all_lanes  # type: ignore[no-any-return]


@inlined
def _find_footing(pairs: Pairs, dual: Floats, onset: Floats, product: float) -> None:
    """Without an edge a node would only creep upward, so move it to where its first edge is right.

    A node with no pair at a finite distance is left out of the problem, with a dual of 0.
    """
    sources, targets, distances = pairs
    for node in range(len(dual)):
        store(onset, node, math.inf)
        store(dual, node, where(load(dual, node) < math.inf, load(dual, node), 0.0))  # it may have overflowed
    for pair in range(len(sources)):  # half the dual at which each node gets its first edge
        source, target, distance = sources[pair], targets[pair], load(distances, pair)
        store(onset, source, minimum(distance - load(dual, target) * 0.5, load(onset, source)))
        store(onset, target, minimum(distance - load(dual, source) * 0.5, load(onset, target)))
    for node in range(len(dual)):
        half, value = load(onset, node), load(dual, node)
        value = where(value > maximum(half * 2.0, 0.0), value, half + sqrt(half * half + 2.0 * product))
        value = where((value > 0.0) & (value < math.inf), value, 1.0)  # beyond float64, any start will do
        store(dual, node, where(half < math.inf, value, 0.0))


@inlined
def _reached(pairs: Pairs, dual: Floats, first: int) -> int:
    """A bit for each of the `WORD` pairs from `first` that is an edge in any lane."""
    sources, targets, distances = pairs
    hits = 0
    for bit in range(min(WORD, len(sources) - first)):
        pair = np.uint64(first + bit)
        hits |= (bits(slack(dual, sources[pair], targets[pair], load(distances, pair)) > 0.0) != 0) << bit
    return hits
