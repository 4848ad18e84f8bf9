"""The search of all pairs for those within a node's reach. This is the one quadratic step of a solve.

Pair (i, j) scores `e_ij - (base_i + base_j) / 2`. Each node keeps its lowest-scoring pairs in a heap, up to
its quota, from those that score under its bar. A full heap lowers the bar to its worst score. So afterwards,
a pair that nobody kept scores at least the bar of either end.
"""

from typing import Any, NamedTuple

import numpy as np

from streamgl.arrays import Floats, Indices, Ints
from streamgl.jit import bare_kernel, inlined
from streamgl.simd import maximum, minimum

_TOP: Any = np.int64(0)  # as a plain 0, it would have `_sift` compiled again for that constant


class Search(NamedTuple):
    """One search. A node with a NaN base is left out, and one whose bar is -inf keeps no pairs of its own."""

    base: Floats
    bar: Floats
    allowance: Floats  # the weight that a node's readings may yet add to a pair's overlap
    least_overlap: float
    starts: Ints  # node i's heap is starts[i]:starts[i + 1] of scores and partners
    counts: Ints
    scores: Floats
    partners: Indices


def start_search(base: Floats, bar: Floats, quota: Ints, allowance: Floats, least_overlap: float) -> Search:
    starts = np.zeros(len(quota) + 1, np.int64)
    quota.cumsum(out=starts[1:])
    heaps = np.empty(starts[-1]), np.empty(starts[-1], np.uint32)
    return Search(base, bar, allowance, least_overlap, starts, np.zeros_like(quota), *heaps)


def found_pairs(search: Search, nodes: Ints) -> Ints:
    """What the heaps hold, as `i << 32 | j` with i < j. `nodes` names the node at each position searched."""
    keys = np.empty(search.counts.sum(), np.int64)
    _collect(search.starts, search.counts, search.partners, nodes, keys)
    return keys


@bare_kernel
def _collect(starts: Ints, counts: Ints, partners: Indices, nodes: Ints, keys: Ints) -> None:
    filled = 0
    for position in range(len(counts)):
        for slot in range(starts[position], starts[position] + counts[position]):
            node, partner = nodes[position], nodes[partners[slot]]
            keys[filled] = min(node, partner) << 32 | max(node, partner)
            filled += 1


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
    start, count = search.starts[node], search.counts[node]
    quota = search.starts[node + 1] - start
    if count == quota:
        _sift(search.scores, search.partners, start, quota, _TOP, score, partner)
    else:  # most heaps never fill, so they are put in order only when they do
        search.scores[start + count], search.partners[start + count] = score, partner
        search.counts[node] = count + 1
        if count + 1 < quota:
            return
        for slot in range(quota // 2 - 1, -1, -1):
            kept: Any = np.int64(search.partners[start + slot])
            _sift(search.scores, search.partners, start, quota, slot, search.scores[start + slot], kept)
    search.bar[node] = search.scores[start]


@bare_kernel
def _sift(
    scores: Floats, partners: Indices, start: int, size: int, slot: int, score: float, partner: int
) -> None:
    """Put an entry at `slot` of a max-heap, or as far below it as it belongs."""
    child = 2 * slot + 1
    while child < size:
        child += scores[np.uint64(start + min(child + 1, size - 1))] > scores[np.uint64(start + child)]
        if scores[np.uint64(start + child)] <= score:
            break
        scores[np.uint64(start + slot)] = scores[np.uint64(start + child)]
        partners[np.uint64(start + slot)] = partners[np.uint64(start + child)]
        slot, child = child, 2 * child + 1
    scores[np.uint64(start + slot)], partners[np.uint64(start + slot)] = score, partner
