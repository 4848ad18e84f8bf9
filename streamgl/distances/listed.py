"""Sums for a list of pairs alone, in time and memory that follow their number."""

from typing import Any

import numpy as np

from streamgl.arrays import Floats, Indices, Ints
from streamgl.checkpoint import State
from streamgl.distances.source import Judging, Source, Sums, ends_of, is_among
from streamgl.distances.tiles import NEGLIGIBLE
from streamgl.kernels import threads
from streamgl.kernels.jit import bare_kernel, inlined
from streamgl.kernels.simd import LANES, bits, load_run, total, vector_of, where

_READINGS_AT_ONCE = 1 << 25
_SAMPLES_AT_ONCE = 256


class PairTable:
    """A sum and an overlap for each pair of the sorted `keys`."""

    def __init__(self, keys: Ints) -> None:
        self.keys, self.values = keys, np.zeros((2, len(keys)))

    def check_room(self, n_nodes: int) -> None:
        """The user's own list of pairs is as large."""

    def add_nodes(self, count: int, allowed: Ints | None) -> None:
        assert allowed is not None
        old_keys, old_values = self.keys, self.values
        self.keys, self.values = allowed, np.zeros((2, len(allowed)))
        self.values[:, allowed.searchsorted(old_keys)] = old_values

    def keep_nodes(self, nodes: Ints) -> None:
        ends = [end.astype(np.int64) for end in ends_of(self.keys)]
        staying = is_among(ends[0], nodes) & is_among(ends[1], nodes)
        self.keys = nodes.searchsorted(ends[0][staying]) << 32 | nodes.searchsorted(ends[1][staying])
        self.values = self.values.compress(staying, axis=1)

    def fold(self, samples: Floats, retention: Floats) -> None:
        """Add samples x nodes, each of which first shrinks all before it by its `retention`."""
        size, ends = samples.shape[1], ends_of(self.keys)
        step = max(min(_READINGS_AT_ONCE // max(size, 1), _SAMPLES_AT_ONCE, len(samples)), 1)
        step += -step % LANES
        by_node, weights = np.zeros((size, step)), np.empty(step + LANES)
        n_threads = threads.threads_for(4 * len(self.keys) * step)
        parts = [
            Sums._make(array[start:stop] for array in (*ends, *self.values))
            for start, stop in threads.shares(len(self.keys), 4 * n_threads - 3)
        ]
        for start in range(0, len(samples), step):
            rows = np.ascontiguousarray(samples[start : start + step])
            transpose(rows, by_node, 0)
            kept = weigh(retention[start : start + step], weights, 0, len(rows))
            tasks = [(part, by_node, weights, 0, len(rows), kept, part) for part in parts]
            threads.run_all(fold, tasks, n_threads)

    def source(self, judging: Judging, ceiling: float = 0.0, allowance: Floats | None = None) -> Source:
        return _ListedSums(self, judging)

    def to_state(self) -> State:
        return {"keys": self.keys, "values": self.values.copy()}

    @classmethod
    def from_state(cls, state: State) -> "PairTable":
        table = cls(state["keys"])
        table.values[:] = state["values"]
        return table


class _ListedSums(Source):
    def __init__(self, table: PairTable, judging: Judging) -> None:
        super().__init__(judging)
        self._table = table

    def sums(self, sources: Indices, targets: Indices) -> tuple[Floats, Floats]:
        sums, overlaps = np.zeros(len(sources)), np.zeros(len(sources))
        if len(known := self._table.keys):
            keys = sources.astype(np.int64) << 32 | targets
            places = known.searchsorted(keys)
            is_listed = known.take(places, mode="clip") == keys
            for values, found in zip(self._table.values, (sums, overlaps), strict=True):
                np.copyto(found, values.take(places, mode="clip"), where=is_listed)
        return sums, overlaps


@bare_kernel
def transpose(samples: Floats, by_node: Floats, start: int) -> None:
    """Copy samples x nodes into nodes x samples, from the column `start`."""
    for node in range(samples.shape[1]):
        for row in range(len(samples)):
            by_node[node, np.uint64(start + row)] = samples[row, node]


@bare_kernel
def weigh(retention: Floats, weights: Floats, start: int, stop: int) -> float:
    """Weigh the samples `start:stop` for `fold`, the last as 1. Gives what they leave of all before them."""
    kept = 1.0
    for column in range(stop + LANES - 1, start - 1, -1):
        weights[column] = kept if column < stop else 0.0
        kept *= retention[column] if column < stop else 1.0
    return kept


@inlined
def has_gaps(by_node: Floats, start: int, stop: int) -> bool:
    """Whether a reading is missing, in the whole vectors that cover the columns `start:stop`."""
    probe = vector_of(0.0)
    for node in range(len(by_node)):
        for column in range(start, stop, LANES):
            probe += load_run(by_node, node * by_node.shape[1] + column)
    return bits(probe == probe) != (1 << LANES) - 1  # type: ignore[no-any-return]


@inlined
def difference(by_node: Floats, source: int, target: int, column: int) -> Any:
    """Between two nodes, over `LANES` samples; NaN where either has no reading."""
    width = by_node.shape[1]
    return load_run(by_node, source * width + column) - load_run(by_node, target * width + column)


@bare_kernel
def fold(
    before: Sums, by_node: Floats, weights: Floats, start: int, stop: int, kept: float, after: Sums
) -> None:
    """Add the columns `start:stop` to `kept` times the sums `before`. `weights` go on with `LANES` zeros."""
    sources, targets, sums, overlaps = before
    is_gappy, whole = has_gaps(by_node, start, stop), vector_of(0.0)
    for column in range(start, stop, LANES):
        whole += load_run(weights, column)
    for pair in range(len(sources)):
        squares = overlap = vector_of(0.0)
        if is_gappy:
            for column in range(start, stop, LANES):
                apart = difference(by_node, sources[pair], targets[pair], column)
                squares += where(apart == apart, apart * apart, 0.0) * load_run(weights, column)
                overlap += where(apart == apart, load_run(weights, column), 0.0)
            added = total(overlap)
        else:
            for column in range(start, stop, LANES):
                apart = difference(by_node, sources[pair], targets[pair], column)
                squares += apart * apart * load_run(weights, column)
            added = total(whole)
        new_sum, new_overlap = sums[pair] * kept + total(squares), overlaps[pair] * kept + added
        after.sums[pair] = new_sum if new_sum > NEGLIGIBLE else 0.0
        after.overlaps[pair] = new_overlap if new_overlap > NEGLIGIBLE else 0.0
