"""What the solver asks of distances, wherever they are kept."""

from abc import ABC, abstractmethod
from typing import NamedTuple, Protocol

import numpy as np

from streamgl.arrays import Flags, Floats, Indices, Ints
from streamgl.kernels.jit import bare_kernel


class Source(Protocol):
    @property
    def excluded(self) -> Flags:
        """For each node, whether all of its pairs are forbidden."""

    def search(self, base: Floats, bar: Floats, quota: Ints) -> Ints:
        """Run a `Search`, lowering `bar` in place, and give the `found_pairs`."""

    def measure(self, sources: Indices, targets: Indices) -> tuple[Floats, ...]:
        """The pairs' distances, inf where one cannot be judged; then whatever else is to be kept for each."""


class Judging(NamedTuple):
    """Which pairs can be judged: those of enough overlap, between nodes that are not excluded."""

    least_overlap: float
    excluded: Flags


class PairSums(ABC):
    """A `Source` whose distance is a weighted sum of squared differences over its weight, the overlap.

    With an `allowance`, the search looks ahead: it takes each pair at the least distance it could fall to if
    its nodes' readings added that much overlap and nothing to the sum.
    """

    def __init__(self, judging: Judging, allowance: Floats | None = None) -> None:
        self.least_overlap, self.excluded = judging
        self.allowance = np.zeros(len(self.excluded)) if allowance is None else allowance

    @abstractmethod
    def search(self, base: Floats, bar: Floats, quota: Ints) -> Ints:
        """As `Source.search`."""

    @abstractmethod
    def sums(self, sources: Indices, targets: Indices) -> tuple[Floats, Floats]:
        """The sums and the overlaps of the given pairs, where source < target."""

    def measure(self, sources: Indices, targets: Indices) -> tuple[Floats, ...]:
        sums, overlaps = self.sums(sources, targets)
        _divide(sums, overlaps, self.least_overlap)
        return (sums,)

    def all_distances(self) -> Floats:
        """Every pair's distance, in `pdist` order."""
        size = len(self.excluded)
        nodes = np.arange(size, dtype=np.uint32)
        distances = np.full(size * (size - 1) // 2, np.inf)
        for node in np.flatnonzero(~self.excluded).tolist():
            later = nodes[node + 1 :]
            start = node * (2 * size - node - 1) // 2
            (row,) = self.measure(np.full_like(later, node), later)
            np.copyto(distances[start : start + len(later)], row, where=~self.excluded[node + 1 :])
        return distances


@bare_kernel
def _divide(sums: Floats, overlaps: Floats, least_overlap: float) -> None:
    for pair in range(len(sums)):
        sums[pair] = sums[pair] / overlaps[pair] if overlaps[pair] >= least_overlap else np.inf
