"""The few candidates that can be edges while each node's dual stays under its cap.

A pair that is left out has `e_ij >= (cap_i + cap_j) / 2`, and so no weight. A certificate over the rest holds
over all.
"""

import math
from typing import Any

import numpy as np

from streamgl.arrays import Floats
from streamgl.distances.source import Sums
from streamgl.kernels.jit import inlined, piece
from streamgl.kernels.simd import bits, highest, load, where


@inlined
def _needed(dual: Any) -> Any:
    """The least cap that covers a dual. A node that has none yet needs all of its pairs."""
    return where(dual > 0.0, dual, math.inf)


@inlined
def has_passed(dual: Floats, caps: Floats) -> bool:
    passed = 0
    for node in range(len(caps)):
        passed |= bits(_needed(load(dual, node)) > caps[node])
    return passed != 0


@inlined
def raise_caps(dual: Floats, caps: Floats, unit: float, margin: float, is_fresh: bool) -> None:
    """Put the caps over the dual, by `margin` times the slack that a node spreads over its edges."""
    for node in range(len(caps)):
        top = highest(_needed(load(dual, node)))
        cap = top * (1 + 1e-6) + margin * min(top, unit * (unit / top))
        caps[node] = cap if is_fresh else max(cap, caps[node])


@piece
def shorten(candidates: Sums, caps: Floats, least_overlap: float, allowance: float, short: Sums) -> int:
    """Copy to `short` the pairs that could come under the caps, if their overlaps grew by `allowance`."""
    sources, targets, sums, overlaps = candidates
    count, places = np.uint64(0), short.sources  # borrowed: one store a pair, and no branch to mispredict
    for pair in range(len(sources)):
        overlap = overlaps[pair] + allowance
        places[count] = pair
        reach = (caps[sources[pair]] + caps[targets[pair]]) * overlap
        count += np.uint64((2.0 * sums[pair] < reach) & (overlap >= least_overlap))
    for slot in range(count):
        place = places[slot]
        short.sources[slot], short.targets[slot] = sources[place], targets[place]
        short.sums[slot], short.overlaps[slot] = sums[place], overlaps[place]
    return np.int64(count)  # type: ignore[return-value]
