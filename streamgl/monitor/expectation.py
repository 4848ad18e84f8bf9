"""What each sensor should read, given those of its neighbours that can be trusted."""

import math
from typing import NamedTuple, Self

import numpy as np

from streamgl.arrays import Floats
from streamgl.kernels.jit import inlined, piece
from streamgl.monitor.constants import FEW, OUTLIER
from streamgl.monitor.records import NEIGHBORS, WIDTH, Record
from streamgl.monitor.weights import solve
from streamgl.preprocess.rules import WILD

_LARGEST_RESIDUAL = 1e9


class Scratch(NamedTuple):
    """Room for the kernels to work in."""

    trusted: Floats  # each sensor's value, or NaN
    departures: Floats  # or NaN, for a sensor that is not judged
    spare: Floats  # a number for each sensor
    work: Floats  # for `solve`

    @classmethod
    def of(cls, count: int) -> Self:
        return cls(np.empty(count), np.empty(count), np.empty(count), np.empty((NEIGHBORS + 1) * WIDTH))


@inlined
def expect(sensors: Record, network: Record, groups: Record, scratch: Scratch) -> None:
    """Set `expected` and `residual`, leaving outliers out of their neighbours' predictions."""
    for i in range(len(sensors)):
        sensor, group = sensors[i], groups[i]
        doubted = sensor.fault + sensor.still + sensor.invalid
        doubted += 0 if network.crowded else sensor.outlier + sensor.suspect
        scratch.trusted[i] = np.nan if doubted or not group.size else sensor.value
        sensor.z = residual(sensor.value, group.means[0], group.scales[0]) if group.size else np.nan
    for attempt in range(FEW + 1):  # so many outliers can be found in one neighbourhood at once
        has_outlier = False
        for i in range(len(sensors)):
            sensor = sensors[i]
            sensor.expected = predict(groups[i], scratch)
            sensor.residual = residual(sensor.value, sensor.expected, groups[i].spread)
            sensor.outlier = abs(sensor.residual) > OUTLIER * sensor.usual_residual
            has_outlier |= sensor.outlier > 0 and scratch.trusted[i] == scratch.trusted[i]
        if not has_outlier or network.crowded or attempt == FEW:
            return
        _blame(sensors, groups, scratch)


@inlined
def residual(value: float, expected: float, spread: float) -> float:
    """Any change in a sensor that has never varied is wild."""
    if spread > 0:
        ratio = (value - expected) / spread
        return math.copysign(_LARGEST_RESIDUAL, ratio) if abs(ratio) > _LARGEST_RESIDUAL else ratio
    return WILD * float(np.sign(value - expected))


@inlined
def predict(group: Record, scratch: Scratch) -> float:
    """The regression is solved again only when the set of trusted neighbours has changed."""
    if not group.size:
        return np.nan
    everyone = (1 << group.size) - 1
    if group.used != everyone:
        total = _predict_with_gaps(group, scratch.trusted, scratch.work)
        if group.used != everyone:  # or the rounding would depend on the sample before
            return total
    total = group.intercept
    for k in range(1, NEIGHBORS + 1):  # a fixed count is unrolled; a spare place weighs nothing
        total += group.weights[k] * scratch.trusted[group.members[k]]
    return float(total) if total == total else _predict_with_gaps(group, scratch.trusted, scratch.work)


@piece
def _predict_with_gaps(group: Record, trusted: Floats, work: Floats) -> float:
    used = 1
    for k in range(1, NEIGHBORS + 1):
        used |= (trusted[group.members[k]] == trusted[group.members[k]]) << k
    used &= (1 << group.size) - 1
    if used != group.used:
        solve(group, used, work)
    total = group.intercept
    for k in range(1, NEIGHBORS + 1):
        value = trusted[group.members[k]]
        total += group.weights[k] * (value if value == value else 0.0)
    return float(total)


@inlined
def _blame(sensors: Record, groups: Record, scratch: Scratch) -> None:
    """Distrust each outlier that is the largest around it.

    An error spills into the residuals of all who lean on its source, but by Cauchy-Schwarz none of those is
    larger than the source's own. Between two that have only each other, the one that moved is blamed.
    """
    guilt = scratch.spare
    for i in range(len(sensors)):
        sensor, guilt[i] = sensors[i], 0.0
        if sensor.outlier and scratch.trusted[i] == scratch.trusted[i]:
            moved = min(abs(sensor.move / (sensor.value - sensor.expected)), 1.0)
            guilt[i] = (sensor.residual**2 + sensor.z**2) * (2 + moved)
    for i in range(len(sensors)):
        if guilt[i]:
            rival = 0.0
            for k in range(1, groups[i].size):
                rival = max(rival, guilt[groups[i].members[k]])
            if guilt[i] >= rival:
                scratch.trusted[i] = np.nan
