"""What each sensor should read, given those of its neighbours that can be trusted."""

import math
from typing import NamedTuple

import numpy as np

from streamgl.arrays import Flags, Floats
from streamgl.kernels.jit import bare_kernel, inlined
from streamgl.model.regression import regress
from streamgl.monitor.records import NEIGHBORS, Record
from streamgl.preprocess.rules import WILD

_ROUNDS = 4  # of blame: as many outliers are found in one neighbourhood at once


class Scratch(NamedTuple):
    """Room for a kernel to work in. The first three have a place for each sensor."""

    trusted: Floats  # its value, or NaN
    merit: Floats
    unrest: Floats
    usable: Flags
    factor: Floats

    @classmethod
    def of(cls, count: int) -> "Scratch":
        size = NEIGHBORS + 1
        return cls(
            np.empty(count), np.empty(count), np.empty(count), np.empty(size, bool), np.empty((size, size))
        )


@inlined
def expect(sensors: Record, network: Record, groups: Record, scratch: Scratch) -> None:
    """Set `expected`, `spread` and `residual`, leaving outliers out of their neighbours' predictions."""
    for i in range(len(sensors)):
        sensor = sensors[i]
        doubted = sensor.fault or ((sensor.outlier or sensor.suspect) and not network.crowded)
        usable = groups[i].size and not doubted and not is_invalid(sensor)
        scratch.trusted[i] = sensor.value if usable else np.nan
    for attempt in range(_ROUNDS + 1):
        has_outlier = False
        for i in range(len(sensors)):
            sensor, group = sensors[i], groups[i]
            sensor.expected, sensor.spread = predict(group, scratch), group.spread
            sensor.residual = residual(sensor.value, sensor.expected, sensor.spread)
            sensor.outlier = abs(sensor.residual) > network.K_OUTLIER * sensor.usual_residual
            has_outlier |= sensor.outlier > 0 and scratch.trusted[i] == scratch.trusted[i]
        if not has_outlier or network.crowded or attempt == _ROUNDS:
            return
        _blame(sensors, groups, scratch)


@inlined
def is_invalid(sensor: Record) -> bool:
    """Whether it has just read outside its declared range."""
    return not sensor.gap and (sensor.reading < sensor.lowest or sensor.reading > sensor.highest)


@inlined
def residual(value: float, expected: float, spread: float) -> float:
    """Any change in a sensor that has never varied is wild."""
    if spread > 0:
        ratio = (value - expected) / spread
        return math.copysign(1e9, ratio) if abs(ratio) > 1e9 else ratio
    return WILD * float(np.sign(value - expected))


@inlined
def predict(group: Record, scratch: Scratch) -> float:
    """The regression is solved again only when the set of trusted neighbours has changed."""
    if not group.size:
        return np.nan
    while True:
        total, used = group.intercept, 1
        for k in range(1, group.size):
            value = scratch.trusted[group.members[k]]
            total += group.weights[k] * (value if value == value else 0.0)
            used |= (value == value) << k
        if used == group.used:
            return float(total)
        _solve(group, used, scratch.usable, scratch.factor)


@bare_kernel
def _solve(group: Record, used: int, usable: Flags, factor: Floats) -> None:
    for k in range(len(usable)):
        usable[k] = used >> k & 1
    left = regress(group.correlations, usable, group.ridge, group.weights, factor)
    group.used, group.intercept, group.spread = used, group.means[0], group.scales[0] * math.sqrt(left)
    for k in range(1, group.size):
        group.weights[k] *= group.scales[0] / group.scales[k]
        group.intercept -= group.weights[k] * group.means[k]


@inlined
def _blame(sensors: Record, groups: Record, scratch: Scratch) -> None:
    """Distrust each outlier that is the largest around it.

    An error spills into the residuals of all who lean on its source, but by Cauchy-Schwarz none of those is
    larger than the source's own. Between two that have only each other, the more extreme reading decides.
    """
    for i in range(len(sensors)):
        sensor, group = sensors[i], groups[i]
        scratch.merit[i] = 0.0
        if sensor.outlier and scratch.trusted[i] == scratch.trusted[i]:
            scratch.merit[i] = (
                sensor.residual**2 + residual(sensor.value, group.means[0], group.scales[0]) ** 2
            )
    for i in range(len(sensors)):
        if scratch.merit[i]:
            rival = 0.0
            for k in range(1, groups[i].size):
                rival = max(rival, scratch.merit[groups[i].members[k]])
            if scratch.merit[i] >= rival:
                scratch.trusted[i] = np.nan
