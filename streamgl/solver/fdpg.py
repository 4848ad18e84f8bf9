"""The dual proximal gradient iteration, and its certificate.

The dual has one value a node, and gives the weights. This is FDPG (Saboksayr and Mateos 2021):

    in the paper   here        what it is
    e              distances   one for each pair
    w              weight      max(0, (omega_i + omega_j) / 2 - e_ij) / beta
    S w            degrees     each node's sum of weights
    omega          point       where the gradient is taken
    lambda         anchor      the last proximal step
    L              curvature   (N - 1) / beta; the fast method counts only a node's own active pairs
    t              momentum    the fast method sets it back to 1 when a step goes against it

In plain NumPy, on three nodes:

>>> e, alpha, beta = np.array([0.1, 4.0, 0.1]), 1.0, 1.0
>>> sources, targets = np.array([[0, 0, 1], [1, 2, 2]], np.uint32)
>>> S = (np.eye(3)[sources] + np.eye(3)[targets]).T
>>> L, t, omega, lam = 2 / beta, 1.0, np.ones(3), np.ones(3)
>>> for _ in range(5):
...     w = np.maximum(0, S.T @ omega / 2 - e) / beta
...     y = omega - S @ w / L
...     lam, previous = (y + np.sqrt(y**2 + 4 * alpha / L)) / 2, lam
...     t, t_before = (1 + np.sqrt(1 + 4 * t**2)) / 2, t
...     omega = lam + (t_before - 1) / t * (lam - previous)

The kernel takes the same steps, and certifies each on its way:

>>> state = new_iterate((3,))
>>> state.point[:], state.anchor[:], state.curvature[:], state.step[:] = 1.0, 1.0, L, 1 / L
>>> steps, momentum = iterate(Pairs(sources, targets, e), state, alpha, beta, 0.0, 5, 1.0, False, NO_TRAIL)
>>> np.allclose(state.point, omega), np.allclose(state.anchor, lam), math.isclose(momentum, t)
(True, True, True)
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from streamgl.arrays import Floats
from streamgl.kernels.jit import bare_kernel, inlined
from streamgl.kernels.simd import (
    aligned_empty,
    bits,
    load,
    maximum,
    minimum,
    row_of,
    sqrt,
    store,
    total,
    where,
)
from streamgl.solver.problem import Pairs

# A few times the unit roundoff: how far a computed weight can be off, relative to the duals that make it.
_ROUNDING = 2.0**-50

NO_TRAIL = np.empty(0)
Observer: TypeAlias = Callable[[Floats], object]


class Iterate(NamedTuple):
    """The state of the iteration, over nodes. A node with zero curvature is left out of the problem."""

    point: Floats  # omega, where the gradient is taken
    anchor: Floats  # lambda, the last proximal step
    curvature: Floats  # L
    step: Floats  # 1 / L, or a little more
    degrees: Floats
    bound: Floats  # a single row


def new_iterate(shape: tuple[int, ...]) -> Iterate:
    arrays = aligned_empty(6, max(shape[0], 1), *shape[1:])
    return Iterate._make([*arrays[:5, : shape[0]], arrays[5, :1]])


@inlined
def slack(dual: Floats, source: int, target: int, distance: Any) -> Any:
    """Beta times the weight of a pair if positive; how far it is from being an edge if not."""
    return (load(dual, source) + load(dual, target)) * 0.5 - distance


@inlined
def _certify(point: Floats, state: Iterate, squared_norm: Any, alpha: float, beta: float) -> Any:
    """Bound `|w - w*| / |w|` by the duality gap at `point`, whose degrees are in `state`."""
    gap = noise = row_of(point, 0.0)
    inverse_alpha = 1.0 / alpha
    for node in range(len(point)):
        dual, curvature = load(point, node), load(state.curvature, node)
        ratio = dual * load(state.degrees, node) * inverse_alpha
        # Above ratio - 1 - log(ratio), without its cancellation; infinite unless the ratio is positive.
        excess = (ratio - 1.0) * (ratio - 1.0) / minimum(maximum(ratio, 0.0), 1.0)
        gap += where(curvature > 0.0, excess, 0.0)
        noise += curvature * dual * dual
    error = sqrt(gap * (alpha / (4.0 * beta))) + sqrt(noise * (1.0 / beta)) * _ROUNDING
    bound = where(gap + noise == 0.0, 0.0, minimum(error / sqrt(squared_norm), math.inf))
    bound = where(squared_norm < math.inf, bound, math.inf)
    store(state.bound, 0, bound)
    return bound


@bare_kernel
def certify(state: Iterate, squared_norm: float, alpha: float, beta: float) -> float:
    """The certificate alone, for a point and degrees that came from elsewhere."""
    return float(_certify(state.point, state, squared_norm, alpha, beta))


@inlined
def _measure(pairs: Pairs, state: Iterate, alpha: float, beta: float) -> Any:
    """Fill in the degrees and the bound at `state.point`."""
    (sources, targets, distances), point, degrees = pairs, state.point, state.degrees
    for node in range(len(point)):
        store(degrees, node, 0.0)
    squared_norm = row_of(point, 0.0)
    inverse_beta = 1.0 / beta
    for pair in range(len(sources)):
        source, target = sources[pair], targets[pair]
        weight = maximum(slack(point, source, target, load(distances, pair)), 0.0) * inverse_beta
        store(degrees, source, load(degrees, source) + weight)
        store(degrees, target, load(degrees, target) + weight)
        squared_norm += weight * weight
    return _certify(point, state, squared_norm, alpha, beta)


@inlined
def _descend(state: Iterate, alpha: float, momentum: float, restarts: bool) -> float:
    """One proximal step and extrapolation; gives the next momentum. All lanes share it, as one problem."""
    point, anchor, degrees = state.point, state.anchor, state.degrees
    against = row_of(point, 0.0)
    for node in range(len(point)):
        step, here = load(state.step, node), load(point, node)
        moved = here - step * load(degrees, node)
        stepped = (moved + sqrt(moved * moved + step * (4.0 * alpha))) * 0.5
        travel = stepped - load(anchor, node)
        against += load(state.curvature, node) * (here - stepped) * travel
        store(anchor, node, stepped)
        store(point, node, travel)
    if restarts and total(against) > 0.0:
        momentum = 1.0
    following = (1.0 + math.sqrt(1.0 + 4.0 * momentum * momentum)) / 2.0
    carry = (momentum - 1.0) / following
    for node in range(len(point)):
        store(point, node, load(anchor, node) + load(point, node) * carry)
    return following


@bare_kernel
def iterate(
    pairs: Pairs,
    state: Iterate,
    alpha: float,
    beta: float,
    tol: float,
    limit: int,
    momentum: float,
    restarts: bool,
    trail: Floats,
) -> tuple[int, float]:
    """Step until the bound at `state.point` is within `tol`, at most `limit` times. Gives (steps, momentum).

    Any positive point is a dual point, so the certificate reuses the degrees that the gradient needs.
    Each step's point is appended to `trail`, unless that is empty.
    """
    steps = 0
    while bits(_measure(pairs, state, alpha, beta) > tol) and steps < limit:
        momentum = _descend(state, alpha, momentum, restarts)
        for node in range(len(state.point) if len(trail) else 0):
            store(trail, steps * len(state.point) + node, load(state.point, node))
        steps += 1
    return steps, momentum
