"""Distances read from a triangle that holds every pair."""

from typing import NamedTuple

import numpy as np

from streamgl.arrays import Floats, Indices, Ints
from streamgl.distances.search import (
    Search,
    SearchedSource,
    found_pairs,
    greatest_overlap,
    offer,
    reach_of,
    start_search,
)
from streamgl.distances.source import Judging, pdist_starts
from streamgl.kernels import threads
from streamgl.kernels.jit import bare_kernel, inlined
from streamgl.kernels.simd import LANES, bits, load_run, lowest_bit

_NEAR = 64
_COST_OF_A_PAIR = 16  # reading one from memory, in pair-samples of arithmetic


class Triangle(NamedTuple):
    """Pair (i, j) is at `starts[i] + j`, for j > i if `upper` and j < i if not. No overlaps means all 1.

    `ceiling` bounds the overlaps, and spares a search from reading them all. It is 0 if too loose.
    """

    sums: Floats
    overlaps: Floats
    ceiling: float
    starts: Ints
    upper: bool


class StoredSums(SearchedSource):
    def __init__(self, triangle: Triangle, judging: Judging, allowance: Floats | None = None) -> None:
        super().__init__(judging, allowance)
        self._triangle = triangle

    @classmethod
    def from_pdist(cls, distances: Floats, n_nodes: int) -> "StoredSums":
        starts = pdist_starts(n_nodes)
        return cls(
            Triangle(distances, np.empty(0), 1.0, starts, True), Judging(1.0, np.zeros(n_nodes, np.bool_))
        )

    def search(self, base: Floats, bar: Floats, quota: Ints) -> Ints:
        size = len(base)
        search = start_search(base, bar, quota, self.allowance, self.judging.least_overlap)
        keepers = quota.nonzero()[0]
        if len(keepers) * LANES >= size and self.allowance.any() and bar.max() < np.inf:
            keys = np.empty(int(quota.sum()) // 2 + size, np.int64)
            if (count := _list_all(self._triangle, search, keys)) >= 0:
                return keys[:count]
        n_threads = threads.threads_for(_COST_OF_A_PAIR * size * min(size / 2, LANES * len(keepers)))
        for blocks in threads.disjoint_blocks(size, n_threads, LANES):
            ordered = (block[2:] + block[:2] for block in blocks) if self._triangle.upper else blocks
            threads.run_all(
                _search_block, [(self._triangle, search, keepers, *block) for block in ordered], n_threads
            )
        return found_pairs(search, np.arange(size))

    def sums(self, sources: Indices, targets: Indices) -> tuple[Floats, Floats]:
        sums, overlaps = np.empty(len(sources)), np.empty(len(sources))
        _look_up(self._triangle, sources, targets, sums, overlaps)
        return sums, overlaps


@bare_kernel
def _search_block(
    triangle: Triangle, search: Search, keepers: Ints, top: int, bottom: int, left: int, right: int
) -> None:
    few_keepers = len(keepers) * LANES < len(search.bar)
    # Outward from the diagonal: nodes are often numbered near to near, and then the bars settle early.
    for row in range(top, bottom):
        i = top + bottom - 1 - row if triangle.upper else row
        first, stop = (max(left, i + 1), right) if triangle.upper else (left, min(right, i))
        if few_keepers and search.bar[i] == -np.inf:
            for j in keepers:
                if first <= j < stop:
                    _consider(triangle, search, i, j)
            continue
        near = first if triangle.upper else max(first, (stop - _NEAR) // LANES * LANES)
        for j, end in ((near, stop), (first, near)):
            while j < end:
                j, hits = _next_hits(triangle, search, i, j, end)
                while hits:
                    _consider(triangle, search, i, j + lowest_bit(hits))
                    hits &= hits - 1
                j += LANES


@bare_kernel
def _list_all(triangle: Triangle, search: Search, keys: Ints) -> int:
    """The pairs under the bars as they are, unless `keys` cannot hold them: then -1. For a lower triangle.

    Where the duals are known, the quotas seldom matter, and ranking takes most of a search's time.
    """
    count = 0
    for i in range(len(search.base)):
        if count + i > len(keys):
            return -1
        j = 0
        while j < i:
            j, hits = _next_hits(triangle, search, i, j, i)
            while hits:
                other, hits = j + lowest_bit(hits), hits & hits - 1
                if j + LANES <= i or _floor(triangle, search, i, other) < reach_of(
                    search.base[i], search.base[other], search.bar[i], search.bar[other]
                ):
                    keys[np.uint64(count)], count = other << 32 | i, count + 1
            j += LANES
    return count


@inlined
def _next_hits(triangle: Triangle, search: Search, i: int, j: int, stop: int) -> tuple[int, int]:
    """The next run of row i that may hold a pair within reach, and a bit for each such pair."""
    base, bar, allowance = search.base, search.bar, search.allowance
    start, base_i, bar_i, allowance_i = triangle.starts[i], base[i], bar[i], allowance[i]
    while j + LANES <= stop:
        reach = reach_of(base_i, load_run(base, j), bar_i, load_run(bar, j))
        allowance_j = load_run(allowance, j)
        if triangle.ceiling:
            reach = reach * greatest_overlap(triangle.ceiling, allowance_i, allowance_j)
        else:
            reach = reach * greatest_overlap(load_run(triangle.overlaps, start + j), allowance_i, allowance_j)
        hits = bits(load_run(triangle.sums, start + j) < reach)
        if hits:
            return j, hits
        j += LANES
    return j, (1 << (stop - j)) - 1


@inlined
def _floor(triangle: Triangle, search: Search, i: int, j: int) -> float:
    place = triangle.starts[i] + j
    overlap = triangle.overlaps[place] if len(triangle.overlaps) else 1.0
    overlap = greatest_overlap(overlap, search.allowance[i], search.allowance[j])
    return triangle.sums[place] / overlap if overlap >= search.least_overlap else np.inf


@inlined
def _consider(triangle: Triangle, search: Search, i: int, j: int) -> None:
    offer(search, i, j, _floor(triangle, search, i, j))


@bare_kernel
def _look_up(triangle: Triangle, sources: Indices, targets: Indices, sums: Floats, overlaps: Floats) -> None:
    rows, columns = (sources, targets) if triangle.upper else (targets, sources)
    for pair in range(len(sums)):
        place = np.uint64(triangle.starts[rows[pair]] + columns[pair])
        sums[pair] = triangle.sums[place]
        overlaps[pair] = triangle.overlaps[place] if len(triangle.overlaps) else 1.0
