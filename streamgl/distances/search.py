"""The search of all pairs for those within a node's reach. This is the one quadratic step of a solve.

Pair (i, j) scores `e_ij - (base_i + base_j) / 2`. Each node keeps its lowest-scoring pairs, up to
its quota, from those that score under its bar. Once it is full, its bar is its worst score. So afterwards, a
pair that nobody kept scores at least the bar of either end.
"""

from typing import Any, NamedTuple

import numpy as np

from streamgl.arrays import Floats, Indices, Ints
from streamgl.distances.source import Judging, Source
from streamgl.kernels.jit import bare_kernel, inlined
from streamgl.kernels.simd import LANES, aligned_empty, bits, highest, load_run, lowest_bit, maximum, minimum

QUOTA_STEP = 8  # a quota is a multiple of this, and so of `LANES`


class Search(NamedTuple):
    """One search. A node with a NaN base is left out, and one whose bar is -inf keeps no pairs of its own."""

    base: Floats
    bar: Floats
    allowance: Floats  # the weight that a node's readings may yet add to a pair's overlap
    least_overlap: float
    starts: Ints  # node i's pairs are starts[i]:starts[i + 1] of scores and partners
    counts: Ints
    scores: Floats
    partners: Indices


class SearchedSource(Source):
    """A source of all pairs.

    With an `allowance`, its search looks ahead: it takes each pair at the least distance that it could fall
    to if its nodes' readings added that much overlap and nothing to the sum.
    """

    def __init__(self, judging: Judging, allowance: Floats | None) -> None:
        super().__init__(judging)
        self.allowance = np.zeros(len(judging.excluded)) if allowance is None else allowance


def start_search(base: Floats, bar: Floats, quota: Ints, allowance: Floats, least_overlap: float) -> Search:
    starts = np.zeros(len(quota) + 1, np.int64)
    quota.cumsum(out=starts[1:])
    kept = aligned_empty(int(starts[-1])), np.empty(starts[-1], np.uint32)
    return Search(base, bar, allowance, least_overlap, starts, np.zeros_like(quota), *kept)


def found_pairs(search: Search, nodes: Ints) -> Ints:
    """The pairs kept, as `i << 32 | j` with i < j, a few twice. `nodes` is the node at each position."""
    keys = np.empty(search.counts.sum(), np.int64)
    return keys[: _collect(search, nodes, keys)]


@bare_kernel
def _collect(search: Search, nodes: Ints, keys: Ints) -> int:
    filled = 0
    for position in range(len(nodes)):
        start, node = search.starts[position], nodes[position]
        for slot in range(np.uint64(start), np.uint64(start + search.counts[position])):
            other = search.partners[slot]
            keys[np.uint64(filled)] = min(node, nodes[other]) << 32 | max(node, nodes[other])
            # A pair under both bars is kept by both ends, and once is enough.
            filled += (position < other) | (search.scores[slot] >= search.bar[other])
    return filled


@inlined
def reach_of(base_i: Any, base_j: Any, bar_i: Any, bar_j: Any) -> Any:
    """The distance under which one end or the other keeps a pair."""
    return (base_i + base_j) * 0.5 + maximum(bar_i, bar_j)


@inlined
def greatest_overlap(overlap: Any, allowance_i: Any, allowance_j: Any) -> Any:
    return overlap + minimum(allowance_i, allowance_j)


@inlined
def offer(search: Search, i: int, j: int, distance: float) -> None:
    """Let both ends keep the pair, if it is under their bars."""
    score = distance - (search.base[i] + search.base[j]) * 0.5
    for node, partner in ((i, j), (j, i)):
        if score < search.bar[node]:
            _keep(search, node, partner, score)


@inlined
def _keep(search: Search, node: int, partner: int, score: float) -> None:
    # A scan by vectors has no branch to mispredict, so it beats a heap at the usual quotas.
    scores, start, stop = search.scores, search.starts[node], search.starts[node + 1]
    slot = start + search.counts[node]
    if slot < stop:
        search.counts[node] += 1
    else:
        for first in range(start, stop, LANES):
            worst = bits(load_run(scores, first) == search.bar[node])
            slot = first + lowest_bit(worst) if worst else slot
    scores[np.uint64(slot)], search.partners[np.uint64(slot)] = score, partner
    if start + search.counts[node] == stop:
        top = load_run(scores, start)
        for first in range(start + LANES, stop, LANES):
            top = maximum(load_run(scores, first), top)
        search.bar[node] = highest(top)
