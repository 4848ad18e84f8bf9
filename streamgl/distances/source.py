"""What the solver asks of distances, wherever they are kept.

A distance is a weighted sum of squared differences over its weight, the overlap. Where a pair must be one
number it is its key, `source << 32 | target` with source < target.
"""

import functools
from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping
from typing import NamedTuple

import numpy as np

from streamgl.arrays import Flags, Floats, Indices, Ints
from streamgl.inputs.pairs import Restriction
from streamgl.kernels.jit import bare_kernel

_NO_KEYS = np.empty(0, np.int64)


class Sums(NamedTuple):
    """Pairs in the order of their keys, with what makes their distances."""

    sources: Indices
    targets: Indices
    sums: Floats
    overlaps: Floats


class Judging(NamedTuple):
    """Which pairs can be edges: those of enough overlap, between nodes that are not excluded.

    They must also be among the sorted keys `allowed`, unless that is None, and not among `forbidden`.
    """

    least_overlap: float
    excluded: Flags
    allowed: Ints | None = None
    forbidden: Ints = _NO_KEYS

    def unforbidden(self, keys: Ints) -> Ints:
        return keys[~is_among(keys, self.forbidden)] if len(self.forbidden) else keys

    def every_pair(self) -> Ints:
        """The keys of all pairs that can be edges, overlap aside."""
        keys = self.unforbidden(_all_keys(len(self.excluded)) if self.allowed is None else self.allowed)
        if self.excluded.any():
            sources, targets = ends_of(keys)
            return np.asarray(keys[~(self.excluded[sources] | self.excluded[targets])])
        return keys


class Source(ABC):
    def __init__(self, judging: Judging) -> None:
        self.judging = judging

    @abstractmethod
    def sums(self, sources: Indices, targets: Indices) -> tuple[Floats, Floats]:
        """The sums and the overlaps of the given pairs, as new arrays."""

    def search(self, base: Floats, bar: Floats, quota: Ints) -> Ints:
        """Run a `Search`, lowering `bar` in place, and give the `found_pairs`. Allowed pairs need none."""
        raise NotImplementedError

    def all_distances(self) -> Floats:
        """Every pair's distance, in `pdist` order."""
        least_overlap, excluded, _, forbidden = self.judging
        size = len(excluded)
        nodes = np.arange(size, dtype=np.uint32)
        starts = pdist_starts(size)
        distances = np.full(size * (size - 1) // 2, np.inf)
        for node in np.flatnonzero(~excluded).tolist():
            later = nodes[node + 1 :]
            row = distances_of(*self.sums(np.full_like(later, node), later), least_overlap)
            np.copyto(distances[starts[node] + node + 1 :][: len(row)], row, where=~excluded[node + 1 :])
        sources, targets = ends_of(forbidden)
        distances[starts[sources] + targets] = np.inf
        return distances


def restricted(judging: Judging, restriction: Restriction, positions: Mapping[Hashable, int]) -> Judging:
    """`judging` with the user's pairs, for nodes at these `positions`."""
    allowed, forbidden = (None if pairs is None else pairs.keys_among(positions) for pairs in restriction)
    judging = judging._replace(forbidden=_NO_KEYS if forbidden is None else forbidden)
    return judging._replace(allowed=None if allowed is None else judging.unforbidden(allowed))


def pdist_starts(n_nodes: int) -> Ints:
    """In `pdist` order, pair (i, j) is at `starts[i] + j`."""
    nodes = np.arange(n_nodes)
    return nodes * (2 * n_nodes - nodes - 3) // 2 - 1


def ends_of(keys: Ints) -> tuple[Indices, Indices]:
    return (keys >> 32).astype(np.uint32), keys.astype(np.uint32)


def is_among(keys: Ints, known: Ints) -> Flags:
    """For each key, whether it is among `known`, which are sorted and not empty."""
    return np.asarray(known.take(known.searchsorted(keys), mode="clip") == keys)


def distances_of(sums: Floats, overlaps: Floats, least_overlap: float) -> Floats:
    """Inf where a pair cannot be judged."""
    distances = np.empty(len(sums))
    _divide(sums, overlaps, least_overlap, distances)
    return distances


@bare_kernel
def _divide(sums: Floats, overlaps: Floats, least_overlap: float, distances: Floats) -> None:
    for pair in range(len(sums)):
        distances[pair] = sums[pair] / overlaps[pair] if overlaps[pair] >= least_overlap else np.inf


@functools.lru_cache(maxsize=8)
def _all_keys(n_nodes: int) -> Ints:
    sources, targets = np.triu_indices(n_nodes, 1)
    return sources.astype(np.int64) << 32 | targets
