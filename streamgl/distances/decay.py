"""Memory by half-life: a triangle of all pairs, brought up to date a block of samples at a time."""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from streamgl.arrays import Flags, Floats, Ints
from streamgl.checkpoint import State
from streamgl.distances.log import SampleLog
from streamgl.distances.lookahead import Lookahead
from streamgl.distances.source import Judging, PairSums
from streamgl.distances.store import Costs, Store
from streamgl.distances.stored import StoredSums, Triangle
from streamgl.distances.tiles import PANEL, Panels, accumulate, by_node, pack_panels, whole_panels
from streamgl.inputs.limits import require_memory
from streamgl.kernels import threads
from streamgl.kernels.jit import bare_kernel, inlined
from streamgl.kernels.simd import LANES, aligned_empty, load_tile, prefetch_tile, store_tile, tile_of, where

_BLOCK = 256
_COLUMNS_IN_CACHE = 256
_NEGLIGIBLE = 1e-280  # flushed to zero, since arithmetic on denormal numbers is slow
_MEMORIES_OF_SILENCE = 4


class DecayStore(Store):
    """Sums and overlaps for all pairs, in two lower triangles whose rows are padded to whole panels.

    A new node appends a row, so growth moves nothing but at the occasional reallocation.
    """

    def __init__(self) -> None:
        self._memory = 0.0
        self._folded = 0.0  # at least the overlap of any pair in the triangles
        self._n_nodes, self._starts = 0, np.zeros(0, np.int64)
        self._triangles = np.empty((2, 0))
        self._pending = SampleLog(np.empty((0, 0)))
        self._retention = np.empty(0)  # of the pending samples
        self._snapshot_at: int | None = (
            None  # how many of them precede a snapshot that has yet to be taken up
        )

    @property
    def memory(self) -> float:
        return self._memory

    @property
    def span(self) -> float:
        return self.memory

    @property
    def longest_silence(self) -> float:
        return _MEMORIES_OF_SILENCE * self.memory

    @property
    def is_backed_up(self) -> bool:
        return len(self._pending) > self._n_nodes + 2 * _BLOCK

    def costs(self, n_nodes: int) -> Costs:
        return Costs(search=n_nodes**2 / 2, measure=5, update=1.2)

    def check_room(self, n_nodes: int) -> None:
        if _size(n_nodes) > self._triangles.shape[1]:
            advice = "use window= in place of a half-life, which keeps only the samples"
            require_memory(16 * _size(n_nodes), f"the distances between {n_nodes:,} nodes", advice)

    def add_nodes(self, count: int) -> None:
        old, new = self._n_nodes, self._n_nodes + count
        if _size(new) > self._triangles.shape[1]:
            self.check_room(new)
            roomier = aligned_empty(2, _size(new + old // 4))
            roomier[:, : _size(old)] = self._triangles[:, : _size(old)]
            self._triangles = roomier
        self._triangles[:, _row_starts(old) : _size(new)] = 0.0
        self._pending.add_nodes(count)
        self._n_nodes, self._starts = new, _row_starts(np.arange(new))

    def keep_nodes(self, nodes: Ints) -> None:
        _compact(self._triangles, self._starts, nodes)
        self._pending.keep_nodes(nodes)
        self._n_nodes = len(nodes)

    def append(self, samples: Floats, retention: Floats) -> None:
        self._pending.append(samples)
        self._retention = np.concatenate([self._retention, retention])
        self._memory = _total_weight(self.memory, retention)
        if self._snapshot_at is None:
            if len(self._pending) >= _BLOCK:
                self._fold_all()
        elif self._snapshot_at >= _BLOCK:
            self._fold(self._snapshot_at)
            self._snapshot_at = 0

    def forget(self, keep: float) -> None:
        if keep < self.memory:
            self._fold_all()
            self._triangles[:, : _size(self._n_nodes)] *= keep / self.memory
            self._memory, self._folded = keep, self._folded * keep / self.memory

    def now(self, judging: Judging, allowance: Floats | None = None) -> PairSums:
        self._fold_all()
        return self._sums(judging, allowance)

    def snapshot(self, judging: Judging) -> Callable[[], PairSums]:
        def take_up() -> PairSums:
            assert self._snapshot_at is not None
            self._fold(self._snapshot_at)
            self._snapshot_at = None
            return self._sums(judging)

        self._snapshot_at = len(self._pending)
        return take_up

    def lookahead(self, judging: Judging, horizon: int, asleep: Flags) -> Lookahead:
        # The most that the samples can weigh, in today's units, if they keep arriving at the rate so far.
        allowance = self.memory * math.expm1(-horizon * math.log1p(-1 / self.memory)) * (1 + 1e-9)
        base = self.now(judging, np.where(asleep, 0.0, allowance))
        return Lookahead(base, min(horizon, _BLOCK - 1), allowance, asleep)

    def to_state(self) -> State:
        self._fold_all()
        triangles = self._triangles[:, : _size(self._n_nodes)].copy()
        return {"n_nodes": self._n_nodes, "memory": self.memory, "triangles": triangles}

    @classmethod
    def from_state(cls, state: State) -> "DecayStore":
        store = cls()
        store.add_nodes(state["n_nodes"])
        store._triangles[:] = state["triangles"]
        store._memory = store._folded = state["memory"]
        return store

    def _sums(self, judging: Judging, allowance: Floats | None = None) -> PairSums:
        starts, sums, overlaps = self._starts[: len(judging.excluded)], self._triangles[0], self._triangles[1]
        some = overlaps[starts[1:] + np.arange(len(starts) - 1)]
        is_full = some.sum() > 0.97 * self._folded * len(some)
        ceiling = self._folded * (1 + 1e-9) if is_full else 0.0
        return StoredSums(Triangle(sums, overlaps, ceiling, starts, False), judging, allowance)

    def _fold_all(self) -> None:
        self._fold(len(self._pending))
        self._snapshot_at = None

    def _fold(self, count: int) -> None:
        """Move the oldest pending samples into the triangles, in blocks short enough to stay in cache."""
        sums, overlaps = self._triangles[0], self._triangles[1]
        for start, stop in threads.shares(count, max(count // _BLOCK, 1)) if count else ():
            kept = np.append(self._retention[start:stop], 1.0)[::-1].cumprod()[::-1]
            readings, weights = by_node(self._pending.rows[start:stop], kept[1:])
            self._folded = self._folded * kept[0] + weights.sum()
            panels = pack_panels(readings, weights, np.arange(self._n_nodes))
            n_threads = threads.threads_for(_size(self._n_nodes) * (len(weights) + 32))
            n_parts = 8 * n_threads - 7
            cuts = [
                round(len(panels.values) * math.sqrt(part / n_parts)) * PANEL for part in range(n_parts + 1)
            ]
            parts = [(panels, sums, overlaps, kept[0], *rows) for rows in pairwise(cuts)]
            threads.run_all(_fold_rows, parts, n_threads)
        self._pending.keep_latest(len(self._pending) - count)
        self._retention = self._retention[count:]


def _size(n_nodes: int) -> int:
    return int(_row_starts(whole_panels(n_nodes) * PANEL))


def _row_starts(nodes: Any) -> Any:
    """Where the row of a node, or of each in an array, begins."""
    panel = nodes // PANEL
    return (panel + 1) * PANEL * (nodes - panel * (PANEL // 2))


_row_start = inlined(_row_starts)


@bare_kernel
def _total_weight(total: float, retention: Floats) -> float:
    for kept in retention:
        total = total * kept + 1.0
    return total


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
                    store_tile(triangle, start, stride, where(tile > _NEGLIGIBLE, tile, 0.0))


@bare_kernel
def _compact(triangles: Floats, starts: Ints, nodes: Ints) -> None:
    """Keep only the pairs among `nodes`. They ascend, so nothing is overwritten before it is read."""
    for which in range(2):
        for i in range(len(nodes)):
            for j in range(i):
                triangles[which, starts[i] + j] = triangles[which, starts[nodes[i]] + nodes[j]]
