"""FDPG over only those of the listed pairs that are edges, or nearly."""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from streamgl.arrays import Flags, Floats, Indices
from streamgl.kernels.jit import bare_kernel
from streamgl.kernels.simd import aligned_empty, bits, load, maximum, minimum, sqrt, store, where
from streamgl.solver.fdpg import Iterate, iterate, new_iterate, slack
from streamgl.solver.problem import Optimum, Pairs, Problem

Observer: TypeAlias = Callable[[Floats], object]

_MARGIN = 0.08  # how near a pair must be to join, as a share of its nodes' largest slacks
_FIRST_BURST = 32
# FDPG counts as stalled after this many iterations, or sooner if it has no finite bound yet.
_PATIENCE = 2000
_PATIENCE_UNBOUNDED = 200


class ActiveSet:
    """Solves over `pairs`, whose distances may change in place between solves.

    `dual` is the warm start and the answer. It is 0 for a node whose value is unknown, or that has no pair.
    """

    def __init__(self, pairs: Pairs, dual: Floats) -> None:
        self.pairs = pairs
        count, *lanes = pairs.values.shape
        self._state = new_iterate((len(dual), *lanes))
        self.dual = self._state.point
        self.dual.T[:] = dual.T
        self._is_member = np.empty(count, np.bool_)
        self._members = Pairs(
            np.empty(count, np.uint32), np.empty(count, np.uint32), aligned_empty(count, *lanes)
        )

    def solve(self, problem: Problem, limit: int, observe: Observer | None = None) -> Optimum:
        """Iterate until converged, stalled or at `limit`. The weights are valid until the next solve."""
        state, (alpha, beta, tol) = self._state, problem
        all_sources, all_targets, all_values = self._members
        done, burst, limit = 0, _FIRST_BURST, min(limit, _PATIENCE)
        while True:
            count = _select(*self.pairs, state, alpha, beta, self._is_member, *self._members)
            members = all_sources[:count], all_targets[:count], all_values[:count]
            allowed = min(burst, limit - done)
            if observe is None:
                done += iterate(*members, state, alpha, beta, tol, allowed, 1.0, True)[0]
            else:
                done += self._iterate_observed(members, problem, allowed, observe)
            missed = _weigh(*self.pairs, self.dual, beta, self._is_member, all_values)
            bounds = state.bound.ravel().tolist()
            if done >= _PATIENCE_UNBOUNDED and max(bounds) == math.inf:
                limit = done
            if not missed and (max(bounds) <= tol or not allowed):
                return Optimum(problem, Pairs(*members), bounds, done)
            burst = min(2 * burst, _PATIENCE)

    def _iterate_observed(
        self, members: tuple[Indices, Indices, Floats], problem: Problem, limit: int, observe: Observer
    ) -> int:
        momentum = 1.0
        for done in range(limit + 1):
            steps, momentum = iterate(*members, self._state, *problem, min(1, limit - done), momentum, True)
            if not steps:
                break
            observe(self.dual)
        return done


@bare_kernel
def _select(
    sources: Indices,
    targets: Indices,
    distances: Floats,
    state: Iterate,
    alpha: float,
    beta: float,
    is_member: Flags,
    member_sources: Indices,
    member_targets: Indices,
    member_distances: Floats,
) -> int:
    """Choose the members, set each node's step from how many it has, and start the iteration afresh."""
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


@bare_kernel
def _weigh(
    sources: Indices,
    targets: Indices,
    distances: Floats,
    dual: Floats,
    beta: float,
    is_member: Flags,
    weights: Floats,
) -> bool:
    """Write the members' weights. Gives whether the dual has reached a pair that is not a member."""
    count, missed = 0, False
    for pair in range(len(sources)):
        excess = maximum(slack(dual, sources[pair], targets[pair], load(distances, pair)), 0.0)
        store(weights, count, excess * (1.0 / beta))
        count += is_member[pair]
        missed |= (bits(excess > 0.0) != 0) & (not is_member[pair])
    return missed
