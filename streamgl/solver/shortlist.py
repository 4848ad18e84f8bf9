"""The few candidates that can be edges while each node's dual stays under its cap.

A pair that is left out has `e_ij >= (cap_i + cap_j) / 2`, and so no weight. A certificate over the rest holds
over all.
"""

import math
from typing import Any

import numpy as np

from streamgl.arrays import Floats
from streamgl.distances.source import Sums
from streamgl.kernels.jit import inlined, integer, piece
from streamgl.kernels.simd import WORD, bits, highest, load, lowest_bit, where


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
    count = np.uint64(0)
    for first in range(0, len(sources), WORD):
        hits = 0
        for bit in range(min(WORD, len(sources) - first)):
            pair = np.uint64(first + bit)
            overlap = overlaps[pair] + allowance
            reach = (caps[sources[pair]] + caps[targets[pair]]) * overlap
            hits |= ((2.0 * sums[pair] < reach) & (overlap >= least_overlap)) << bit
        while hits:
            pair, hits = np.uint64(first + lowest_bit(hits)), hits & hits - 1
            short.sources[count], short.targets[count] = sources[pair], targets[pair]
            short.sums[count], short.overlaps[count] = sums[pair], overlaps[pair]
            count += np.uint64(1)
    return integer(count)
