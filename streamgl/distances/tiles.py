"""Sums of squared differences between all nodes, a register tile at a time.

Differences are taken before squaring. A Gram matrix would save an instruction, but loses small distances to
cancellation and needs four products once readings are missing.
"""

from typing import Any, NamedTuple

import numpy as np

from streamgl.arrays import Flags, Floats, Ints
from streamgl.kernels.jit import bare_kernel, inlined, kernel
from streamgl.kernels.simd import (
    LANES,
    TILE_ROWS,
    across_tile,
    aligned_empty,
    down_tile,
    lane,
    load_run,
    maximum,
    minimum,
    where,
)

PANEL = TILE_ROWS
NEGLIGIBLE = 1e-280  # a sum that is flushed to zero, since arithmetic on denormal numbers is slow
_NEGLIGIBLE_WEIGHT = 1e-100
_INFINITIES = np.full(LANES, np.inf)


class Panels(NamedTuple):
    """Samples laid out for tiles: `values[panel, sample, node in panel]`, times the root of their weight."""

    values: Floats
    weights: Floats
    has_gaps: Flags


def whole_panels(n_nodes: int) -> int:
    return -(-n_nodes // PANEL)


def by_node(samples: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The samples that count, as nodes x samples and times the root of their weight; and those weights."""
    # Removing each sample's smallest reading changes no difference, and keeps an offset common to all
    # nodes out of the rounding. Unlike a mean, it is never a spike.
    samples, offsets = np.ascontiguousarray(samples), np.empty(len(samples))
    _find_smallest(samples, offsets)
    rows = np.flatnonzero(np.isfinite(offsets) & (weights > _NEGLIGIBLE_WEIGHT))
    readings = np.empty((samples.shape[1], len(rows)))
    _transpose(samples, rows, offsets, np.sqrt(weights), readings)
    return readings, weights[rows]


@bare_kernel
def _find_smallest(samples: Floats, smallest: Floats) -> None:
    for row in range(len(samples)):
        size = samples.shape[1]
        best = least = load_run(_INFINITIES, 0)
        for first in range(0, size - LANES + 1, LANES):
            value = load_run(samples, row * size + first)
            magnitude = maximum(0.0 - value, value)
            best, least = where(magnitude < least, value, best), minimum(magnitude, least)
        found = np.inf
        for place in range(LANES + size % LANES):
            value = lane(best, place) if place < LANES else samples[row, size - 1 - place + LANES]
            found = value if abs(value) < abs(found) else found
        smallest[row] = found


@kernel
def _transpose(samples: Floats, rows: Ints, offsets: Floats, factors: Floats, readings: Floats) -> None:
    for first in range(0, len(rows), PANEL):
        for node in range(len(readings)):
            for column in range(np.uint64(first), np.uint64(min(first + PANEL, len(rows)))):
                row = np.uint64(rows[column])
                readings[node, column] = (samples[row, node] - offsets[row]) * factors[row]


def pack_panels(readings: Floats, weights: Floats, order: Ints) -> Panels:
    """The rows `order` of a nodes x samples array, as panels."""
    n_panels = whole_panels(len(order))
    panels = Panels(aligned_empty(n_panels, len(weights), PANEL), weights, np.zeros(n_panels, np.bool_))
    panels.values[-1:] = 0.0
    _pack(readings, order, panels.values, panels.has_gaps)
    return panels


@bare_kernel
def _pack(readings: Floats, order: Ints, values: Floats, has_gaps: Flags) -> None:
    for position in range(len(order)):
        panel, node = position // PANEL, order[position]
        gaps = False
        for sample in range(values.shape[1]):
            value = readings[node, sample]
            values[panel, sample, position % PANEL] = value
            gaps |= value != value
        has_gaps[panel] |= gaps


@inlined
def accumulate(panels: Panels, row: int, column: int, start: int, stop: int, sums: Any, overlap: Any) -> Any:
    """Add samples `start:stop` to the tile whose first pair is the nodes at positions `(row, column)`."""
    values, weights = panels.values, panels.weights
    down = row * len(weights)
    across = (column - column % PANEL) * len(weights) + column % PANEL
    if panels.has_gaps[row // PANEL] or panels.has_gaps[column // PANEL]:
        for sample in range(np.uint64(start), np.uint64(stop)):
            offset = np.int64(sample) * PANEL
            difference = down_tile(values, down + offset) - across_tile(values, across + offset)
            both = difference == difference
            sums = where(both, sums + difference * difference, sums)
            overlap = where(both, overlap + weights[sample], overlap)
        return sums, overlap
    for step in range(start * PANEL, stop * PANEL, PANEL):
        difference = down_tile(values, down + step) - across_tile(values, across + step)
        sums += difference * difference
    total = 0.0
    for sample in range(np.uint64(start), np.uint64(stop)):
        total += weights[sample]
    return sums, overlap + total
