"""A group's regression on any subset of its neighbours, from one inverse.

Sweeping the correlations on every neighbour leaves the regression in row 0, and minus the inverse in the
rest. To leave neighbours out is then to eliminate their rows, which is a few vector operations for each.
"""

import math

from streamgl.arrays import Floats
from streamgl.kernels.jit import inlined, piece
from streamgl.kernels.simd import LANES, load_run, lowest_bit, store_run
from streamgl.monitor.records import NEIGHBORS, WIDTH, Record


@piece
def solve(group: Record, used: int, work: Floats) -> None:
    """Set `weights`, `intercept` and `spread` for the members in `used`. `work` is as large as `swept`."""
    if not group.used:
        _sweep(group)
    missing = (1 << group.size) - 1 - used
    rows = missing | 1
    while rows:
        start, rows = lowest_bit(rows) * WIDTH, rows & rows - 1
        for column in range(0, WIDTH, LANES):
            store_run(work, start + column, load_run(group.swept, start + column))
    while missing:
        k, missing = lowest_bit(missing), missing & missing - 1
        rows, reciprocal = missing | 1, 1 / work[k * WIDTH + k]
        while rows:
            row, rows = lowest_bit(rows), rows & rows - 1
            _subtract(work, row, k, work[row * WIDTH + k] * reciprocal)
    explained = 0.0
    for k in range(1, NEIGHBORS + 1):
        group.weights[k] = weight = work[k] * (used >> k & 1)
        explained += weight * group.means[k]
    group.used, group.intercept = used, group.means[0] - explained
    group.spread = group.scales[0] * math.sqrt(max(work[0], 0.0))


@piece
def _sweep(group: Record) -> None:
    """The columns end in the readings' units, which no operation on rows disturbs."""
    swept, size = group.swept, group.size
    for place in range(len(swept)):
        swept[place] = 0.0
    for a in range(size):
        for b in range(a + 1):
            swept[a * WIDTH + b] = swept[b * WIDTH + a] = group.correlations[a, b]
        swept[a * WIDTH + a] += group.ridge if a else 0.0
    for k in range(1, size):
        pivot = swept[k * WIDTH + k]
        reciprocal = 1 / pivot if pivot > 0 else 0.0  # a member that was dropped says nothing
        for row in range(size):
            if row != k:
                share = swept[row * WIDTH + k] * reciprocal
                _subtract(swept, row, k, share)
                swept[row * WIDTH + k] = share
        for column in range(WIDTH):
            swept[k * WIDTH + column] *= reciprocal
        swept[k * WIDTH + k] = -reciprocal if reciprocal else -1.0
    for k in range(1, size):
        ratio = group.scales[0] / group.scales[k]
        for row in range(size):
            swept[row * WIDTH + k] *= ratio


@inlined
def _subtract(matrix: Floats, row: int, other: int, share: float) -> None:
    for column in range(0, WIDTH, LANES):
        start = row * WIDTH + column
        store_run(matrix, start, load_run(matrix, start) - share * load_run(matrix, other * WIDTH + column))
