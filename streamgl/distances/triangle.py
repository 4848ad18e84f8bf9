"""Sums for all pairs, brought up to date a block of samples at a time."""

import math
from itertools import pairwise
from typing import Any

import numpy as np

from streamgl.arrays import Floats, Ints
from streamgl.checkpoint import State
from streamgl.distances.source import Judging, Source
from streamgl.distances.stored import StoredSums, Triangle
from streamgl.distances.tiles import NEGLIGIBLE, PANEL, Panels, accumulate, by_node, pack_panels, whole_panels
from streamgl.inputs.limits import require_memory
from streamgl.kernels import threads
from streamgl.kernels.jit import bare_kernel, inlined
from streamgl.kernels.simd import LANES, aligned_empty, load_tile, prefetch_tile, store_tile, tile_of, where

_SAMPLES_IN_CACHE = 256
_COLUMNS_IN_CACHE = 256


class AllPairsTable:
    """Sums and overlaps in two lower triangles, whose rows are padded to whole panels.

    A new node appends a row, so growth moves nothing but at the occasional reallocation.
    """

    def __init__(self) -> None:
        self._n_nodes, self._starts = 0, np.zeros(0, np.int64)
        self._triangles = np.empty((2, 0))

    @property
    def values(self) -> Floats:
        return self._triangles[:, : _size(self._n_nodes)]

    def check_room(self, n_nodes: int) -> None:
        if _size(n_nodes) > self._triangles.shape[1]:
            advice = (
                "use window= in place of a half-life, which keeps only the samples, or give allowed= pairs"
            )
            require_memory(16 * _size(n_nodes), f"the distances between {n_nodes:,} nodes", advice)

    def add_nodes(self, count: int, allowed: Ints | None = None) -> None:
        old, new = self._n_nodes, self._n_nodes + count
        if _size(new) > self._triangles.shape[1]:
            self.check_room(new)
            roomier = aligned_empty(2, _size(new + old // 4))
            roomier[:, : _size(old)] = self.values
            self._triangles = roomier
        self._triangles[:, _row_starts(old) : _size(new)] = 0.0
        self._n_nodes, self._starts = new, _row_starts(np.arange(new))

    def keep_nodes(self, nodes: Ints) -> None:
        _compact(self._triangles, self._starts, nodes)
        self._n_nodes = len(nodes)

    def fold(self, samples: Floats, retention: Floats) -> None:
        """Add samples x nodes, each of which first shrinks all before it by its `retention`."""
        sums, overlaps = self._triangles[0], self._triangles[1]
        for start, stop in threads.shares(len(samples), max(len(samples) // _SAMPLES_IN_CACHE, 1)):
            kept = np.append(retention[start:stop], 1.0)[::-1].cumprod()[::-1]
            readings, weights = by_node(samples[start:stop], kept[1:])
            panels = pack_panels(readings, weights, np.arange(self._n_nodes))
            n_threads = threads.threads_for(_size(self._n_nodes) * (len(weights) + 32))
            n_parts = 8 * n_threads - 7
            cuts = [
                round(len(panels.values) * math.sqrt(part / n_parts)) * PANEL for part in range(n_parts + 1)
            ]
            parts = [(panels, sums, overlaps, kept[0], *rows) for rows in pairwise(cuts)]
            threads.run_all(_fold_rows, parts, n_threads)

    def source(self, judging: Judging, ceiling: float, allowance: Floats | None) -> Source:
        """The sums as they stand. No overlap is above `ceiling`."""
        starts, sums, overlaps = self._starts[: len(judging.excluded)], self._triangles[0], self._triangles[1]
        some = overlaps[starts[1:] + np.arange(len(starts) - 1)]
        is_full = some.sum() > 0.97 * ceiling * len(some)
        return StoredSums(Triangle(sums, overlaps, ceiling * is_full, starts, False), judging, allowance)

    def to_state(self) -> State:
        return {"n_nodes": self._n_nodes, "triangles": self.values.copy()}

    @classmethod
    def from_state(cls, state: State) -> "AllPairsTable":
        table = cls()
        table.add_nodes(state["n_nodes"])
        table.values[:] = state["triangles"]
        return table


def _size(n_nodes: int) -> int:
    return int(_row_starts(whole_panels(n_nodes) * PANEL))


def _row_starts(nodes: Any) -> Any:
    """Where the row of a node, or of each in an array, begins."""
    panel = nodes // PANEL
    return (panel + 1) * PANEL * (nodes - panel * (PANEL // 2))


_row_start = inlined(_row_starts)


@bare_kernel
def _fold_rows(panels: Panels, sums: Floats, overlaps: Floats, kept: float, top: int, bottom: int) -> None:
    zeros = tile_of(0.0)
    for first in range(0, bottom, _COLUMNS_IN_CACHE):
        for i in range(max(top, first), bottom, PANEL):
            stride = i + PANEL
            for j in range(first, min(first + _COLUMNS_IN_CACHE, stride), LANES):
                start = _row_start(i) + j
                prefetch_tile(sums, start, stride)
                prefetch_tile(overlaps, start, stride)
                added = accumulate(panels, i, j, 0, len(panels.weights), zeros, zeros)
                for triangle, tile in ((sums, added[0]), (overlaps, added[1])):
                    tile += load_tile(triangle, start, stride) * kept
                    store_tile(triangle, start, stride, where(tile > NEGLIGIBLE, tile, 0.0))


@bare_kernel
def _compact(triangles: Floats, starts: Ints, nodes: Ints) -> None:
    """Keep only the pairs among `nodes`. They ascend, so nothing is overwritten before it is read."""
    for which in range(2):
        for i in range(len(nodes)):
            for j in range(i):
                triangles[which, starts[i] + j] = triangles[which, starts[nodes[i]] + nodes[j]]
