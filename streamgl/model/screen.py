"""Each node's most correlated partners, of either sign: the few that are worth regressing it on."""

from typing import NamedTuple

import numpy as np

from streamgl.arrays import Floats, Ints
from streamgl.inputs.pairs import NamePairs
from streamgl.inputs.tables import Nodes
from streamgl.kernels.jit import bare_kernel
from streamgl.model.regression import correlate

LEAST_OVERLAP = 8
_PAIRS_A_BLOCK = 1 << 20
_NO_PAIRS = np.empty(0, np.int64)
_LOW = 0xFFFFFFFF


class OpenPairs(NamedTuple):
    """Which pairs may be linked, as sorted keys `lower << 32 | higher`. `allowed` is None if all are."""

    allowed: Ints | None = None
    forbidden: Ints = _NO_PAIRS

    @classmethod
    def among(cls, nodes: Nodes, allowed: NamePairs | None, forbidden: NamePairs | None) -> "OpenPairs":
        positions = {node: position for position, node in enumerate(nodes)}
        barred = _NO_PAIRS if forbidden is None else forbidden.keys_among(positions)
        return cls(None if allowed is None else np.setdiff1d(allowed.keys_among(positions), barred), barred)

    def n_pairs(self, size: int) -> int:
        """How many pairs of `size` nodes are open, and at least 1."""
        return max(
            size * (size - 1) // 2 - len(self.forbidden) if self.allowed is None else len(self.allowed), 1
        )


def closest(series: Floats, count: int, pairs: OpenPairs | None = None) -> Ints:
    """For each row of `series`, the `count` others that go with it most surely, best first; then -1.

    `series` is nodes x samples of z-scores, NaN where missing. Memory is in proportion to it, never N x N.

    >>> sun, noise = np.random.default_rng(0).normal(size=(2, 100))
    >>> closest(np.array([sun, noise, -sun]), 1)[[0, 2]].tolist()
    [[2], [0]]
    """
    allowed, barred = pairs or OpenPairs()
    size = len(series)
    neighbors, merits = np.full((size, count), -1, np.int64), np.zeros((size, count))
    if not count:
        return neighbors
    if allowed is not None:
        _offer_listed(np.ascontiguousarray(series), allowed >> 32, allowed & _LOW, neighbors, merits)
        return neighbors
    is_read = ~np.isnan(series)
    values, read = np.where(is_read, series, 0.0), is_read.astype(np.float64)
    squares, is_whole = values**2, is_read.all()
    totals, height = squares.sum(axis=1), max(_PAIRS_A_BLOCK // max(size, 1), 32)
    for top in range(0, size, height):
        rows, later = slice(top, top + height), slice(top, None)
        products = values[rows] @ values[later].T
        if is_whole:
            spreads = np.outer(totals[rows], totals[later])
            overlaps = np.full_like(products, series.shape[1])
        else:
            spreads = (squares[rows] @ read[later].T) * (read[rows] @ squares[later].T)
            overlaps = read[rows] @ read[later].T
        here = barred[slice(*np.searchsorted(barred, [top << 32, (top + height) << 32]))]
        overlaps[(here >> 32) - top, (here & _LOW) - top] = 0
        _offer_block(top, products, spreads, overlaps, neighbors, merits)
    return neighbors


@bare_kernel
def _offer_block(
    top: int, products: Floats, spreads: Floats, overlaps: Floats, neighbors: Ints, merits: Floats
) -> None:
    for i in range(len(products)):
        for j in range(i + 1, products.shape[1]):
            # Most pairs fail this, which needs no root.
            if products[i, j] ** 2 > spreads[i, j] * min(merits[top + i, -1], merits[top + j, -1]) ** 2:
                correlation = abs(products[i, j]) / np.sqrt(spreads[i, j])
                _offer(top + i, top + j, correlation, overlaps[i, j], neighbors, merits)


@bare_kernel
def _offer_listed(series: Floats, sources: Ints, targets: Ints, neighbors: Ints, merits: Floats) -> None:
    for pair in range(len(sources)):
        correlation, overlap = correlate(series[sources[pair]], series[targets[pair]])
        _offer(sources[pair], targets[pair], abs(correlation), overlap, neighbors, merits)


@bare_kernel
def _offer(i: int, j: int, correlation: float, overlap: float, neighbors: Ints, merits: Floats) -> None:
    """Let both ends keep the pair. Its merit is its correlation, less for a short overlap."""
    if overlap < LEAST_OVERLAP:
        return
    merit = correlation / (1 + 2 * (1 - correlation**2) / np.sqrt(overlap))
    for node, partner in ((i, j), (j, i)):
        slot = neighbors.shape[1] - 1
        if merit > merits[node, slot]:
            while slot and merit > merits[node, slot - 1]:
                neighbors[node, slot], merits[node, slot] = neighbors[node, slot - 1], merits[node, slot - 1]
                slot -= 1
            neighbors[node, slot], merits[node, slot] = partner, merit
