"""Distances computed from the samples when they are asked for, so that nothing is N x N."""

import numpy as np

from streamgl.arrays import Floats, Indices, Ints
from streamgl.distances.listed import PairTable
from streamgl.distances.search import (
    Search,
    SearchedSource,
    found_pairs,
    greatest_overlap,
    offer,
    reach_of,
    start_search,
)
from streamgl.distances.source import Judging, Source
from streamgl.distances.tiles import PANEL, Panels, accumulate, by_node, pack_panels, whole_panels
from streamgl.kernels import threads
from streamgl.kernels.jit import bare_kernel
from streamgl.kernels.simd import LANES, across_tile, bits, down_tile, lane, lowest_bit, tile_of

_COLUMNS_IN_CACHE = 256
_SAMPLES_BETWEEN_CHECKS = 32


def source_of(samples: Floats, judging: Judging, allowance: Floats | None = None) -> Source:
    """The sums over samples x nodes, which weigh 1 each and are NaN where missing."""
    if judging.allowed is None:
        return SampledSums(samples, judging, allowance)
    table = PairTable(judging.allowed)
    table.fold(samples, np.ones(len(samples)))
    return table.source(judging)


class SampledSums(SearchedSource):
    def __init__(self, samples: Floats, judging: Judging, allowance: Floats | None = None) -> None:
        super().__init__(judging, allowance)
        self._readings, self._weights = by_node(samples, np.ones(len(samples)))

    def search(self, base: Floats, bar: Floats, quota: Ints) -> Ints:
        # With the nodes that keep pairs placed first, a search for a few of them takes only their tiles.
        order = np.argsort(quota == 0, kind="stable")
        size = whole_panels(len(order)) * PANEL
        keepers = whole_panels(int(np.count_nonzero(quota))) * PANEL

        def arranged(values: np.ndarray, filler: float) -> np.ndarray:
            return np.concatenate([values[order], np.full(size - len(order), filler, values.dtype)])

        per_node = (
            arranged(base, np.nan),
            arranged(bar, -np.inf),
            arranged(quota, 0),
            arranged(self.allowance, 0),
        )
        search = start_search(*per_node, self.judging.least_overlap)
        panels = pack_panels(self._readings, self._weights, order)
        n_threads = threads.threads_for(keepers * (size - keepers / 2) * len(self._weights))
        others = [(keepers, size, *share) for share in threads.shares(keepers, n_threads, PANEL)]
        for blocks in (*threads.disjoint_blocks(keepers, n_threads, PANEL), others):
            threads.run_all(_search_block, [(panels, search, *block) for block in blocks], n_threads)
        bar[order] = search.bar[: len(order)]
        return found_pairs(search, order)

    def sums(self, sources: Indices, targets: Indices) -> tuple[Floats, Floats]:
        sums, overlaps = np.empty(len(sources)), np.empty(len(sources))
        shares = threads.shares(len(sources), threads.threads_for(8 * len(sources) * len(self._weights)))
        threads.run_all(
            _sum_pairs, [(self._readings, sources, targets, sums, overlaps, *s) for s in shares], len(shares)
        )
        return sums, overlaps


@bare_kernel
def _search_block(panels: Panels, search: Search, top: int, bottom: int, left: int, right: int) -> None:
    base, bar, allowance = search.base, search.bar, search.allowance
    n_samples = len(panels.weights)
    # Outward from the diagonal: nodes are often numbered near to near, and then the bars settle early.
    for block in range((right - left - 1) // _COLUMNS_IN_CACHE, -1, -1):
        first = left + block * _COLUMNS_IN_CACHE
        for i in range(max(top, first), bottom, PANEL):
            for j in range(first, min(first + _COLUMNS_IN_CACHE, right, i + PANEL), LANES):
                reach = reach_of(
                    down_tile(base, i), across_tile(base, j), down_tile(bar, i), across_tile(bar, j)
                )
                overlap = greatest_overlap(tile_of(0.0), down_tile(allowance, i), across_tile(allowance, j))
                # Sums only grow, so a tile is dropped as soon as all of its pairs have passed this.
                too_far = reach * (overlap + float(n_samples))
                sums, hits = tile_of(0.0), -1
                for start in range(0, max(n_samples, 1), _SAMPLES_BETWEEN_CHECKS):
                    stop = min(start + _SAMPLES_BETWEEN_CHECKS, n_samples)
                    sums, overlap = accumulate(panels, i, j, start, stop, sums, overlap)
                    hits = bits(sums < too_far)
                    if not hits:
                        break
                if hits:
                    distances = sums / overlap
                    hits = bits(distances < reach) & bits(overlap >= search.least_overlap)
                    while hits:
                        hit = lowest_bit(hits)
                        hits &= hits - 1
                        if j + hit % LANES < i + hit // LANES:
                            offer(search, i + hit // LANES, j + hit % LANES, lane(distances, hit))


@bare_kernel
def _sum_pairs(
    readings: Floats,
    sources: Indices,
    targets: Indices,
    sums: Floats,
    overlaps: Floats,
    start: int,
    stop: int,
) -> None:
    for pair in range(start, stop):
        total, overlap = 0.0, 0
        source, target = readings[sources[pair]], readings[targets[pair]]
        for sample in range(len(source)):
            difference = source[sample] - target[sample]
            both = difference == difference
            total += difference * difference if both else 0.0
            overlap += both
        sums[pair], overlaps[pair] = total, overlap
