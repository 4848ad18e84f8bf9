"""Fit each sensor's group, itself and its neighbours, to the history."""

import math

import numpy as np
from numpy.typing import NDArray

from streamgl.arrays import Flags, Floats, Ints
from streamgl.kernels.jit import bare_kernel
from streamgl.model.screen import OpenPairs, closest
from streamgl.monitor.constants import FEWEST_ROWS, RIDGE, RIDGE_A_ROW
from streamgl.monitor.history import History
from streamgl.monitor.records import NEIGHBORS, Record

_SCREENED_ROWS = 384
_SINGLES_A_LINE = 16  # of the cache

_Singles = NDArray[np.float32]


def fit(
    groups: Record,
    history: History,
    rows: Ints,
    held: Flags,
    neighbors: Ints | None,
    pairs: OpenPairs | None,
) -> Ints:
    """Fit the groups that are not `held` and have rows enough. Gives `neighbors`, which it finds if None."""
    count = len(groups)
    series, read = np.empty((2, count, len(rows)), np.float32)
    moments = np.zeros((4, count))
    _standardize(history.values, history.known, rows, moments, series, read)
    if neighbors is None:
        some = slice(None, None, -(-len(rows) // _SCREENED_ROWS) or 1)
        neighbors = closest((series[:, some] * read[:, some]).astype(np.float64), NEIGHBORS, pairs)
    # A value that stands in for a reading lacks the reading's own variance.
    unexplained = np.divide(
        groups["spread"], groups["scales"][:, 0], out=np.zeros(count), where=groups["spread"] > 0
    )
    doubts = (1 - moments[0] / max(len(rows), 1)) * unexplained**2
    block = np.empty((NEIGHBORS + 1, len(rows)), np.float32)
    _fit(groups, held, neighbors, series, read, moments, doubts, block)
    return neighbors


@bare_kernel
def _standardize(
    values: Floats, known: Flags, rows: Ints, moments: Floats, series: _Singles, read: _Singles
) -> None:
    """Set each column's count, mean and deviation, and its z-scores as a row of `series`, with 0 for NaN."""
    counts, means, scales, origins = moments[0], moments[1], moments[2], moments[3]
    for i in range(len(counts)):
        for row in rows:
            if known[row, i]:
                origins[i] = values[row, i]
                break
    for row in rows:
        for i in range(len(counts)):
            offset = values[row, i] - origins[i]
            offset = offset if known[row, i] else 0.0
            counts[i] += known[row, i]
            means[i] += offset
            scales[i] += offset * offset
    for i in range(len(counts)):
        shift = means[i] / max(counts[i], 1.0)
        variance = scales[i] / counts[i] - shift * shift if counts[i] >= FEWEST_ROWS else 0.0
        means[i], scales[i] = origins[i] + shift, math.sqrt(max(variance, 0.0))
    for first in range(0, len(rows), _SINGLES_A_LINE):
        for i in range(len(counts)):
            for place in range(first, min(first + _SINGLES_A_LINE, len(rows))):
                z = (values[rows[place], i] - means[i]) / scales[i]
                series[i, place], read[i, place] = z if abs(z) < 1e3 else 0.0, known[rows[place], i]


@bare_kernel
def _fit(
    groups: Record,
    held: Flags,
    neighbors: Ints,
    series: _Singles,
    read: _Singles,
    moments: Floats,
    doubts: Floats,
    block: _Singles,
) -> None:
    """A group's moments are all over the rows in which its sensor was read, so they agree with each other."""
    for i in range(len(groups)):
        group, count = groups[i], moments[0, i]
        if count < FEWEST_ROWS or (held[i] and group.size):
            continue
        group.used, group.n_rows, group.members[0], size = 0, count, i, 1
        for j in neighbors[i]:
            if j >= 0 and moments[2, i] > 0 and moments[2, j] > 0:
                group.members[size], size = j, size + 1
        group.size, closeness = size, 0.0
        group.members[size:] = group.members[size - 1]
        group.correlations[:] = 0
        for a in range(size):
            j = group.members[a]
            mean = np.float32(_dot(series[j], read[i]) / count)
            for place in range(block.shape[1]):
                block[a, place] = (series[j, place] - mean) * read[i, place]
            group.weights[a] = math.sqrt(_dot(block[a], block[a]) + (count * doubts[j] if a else 0.0) + 1e-9)
            group.means[a] = moments[1, j] + moments[2, j] * mean
            group.scales[a] = moments[2, j] * group.weights[a] / math.sqrt(count)
            group.correlations[a, a] = 1
            for b in range(a):
                group.correlations[a, b] = _dot(block[a], block[b]) / (group.weights[a] * group.weights[b])
            closeness = max(closeness, group.correlations[a, 0] ** 2 if a else 0.0)
        group.ridge = RIDGE + RIDGE_A_ROW * (1 - closeness) / count


@bare_kernel
def _dot(first: _Singles, second: _Singles) -> float:
    total = np.float32(0)
    for place in range(len(first)):
        total += first[place] * second[place]
    return float(total)
