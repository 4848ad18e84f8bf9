"""What each sensor's neighbours imply that it should read."""

import math

import numpy as np

from streamgl.arrays import Floats, Indices
from streamgl.kernels.jit import inlined, kernel
from streamgl.monitor.records import MAX_NEIGHBORS, Record

# No sensor is held to much less than the network's usual residual: close twins do drift apart a little.
_POOLING = 0.5
_SMALLEST_UNIT = 1e-3
# A residual of this many units spills into the neighbours' residuals, so its source has to be found at once.
_OUTLIER = 6.0


@kernel
def link(
    sensors: Record,
    neighbors: Indices,
    weights: Floats,
    sources: Indices,
    targets: Indices,
    strengths: Floats,
) -> None:
    """Give each sensor its strongest neighbours along these edges, with weights that sum to 1.

    A held sensor, or one without edges, keeps those that it had: they are what it must agree with again.
    """
    counts = np.zeros(len(sensors), np.int64)
    for end in range(2 * len(strengths)):
        edge = end // 2
        i, j = (sources[edge], targets[edge]) if end % 2 else (targets[edge], sources[edge])
        place = counts[i]
        if sensors[i].held and sensors[i].n_neighbors:
            continue
        if place < MAX_NEIGHBORS:
            counts[i] += 1
        else:
            place = 0
            for k in range(MAX_NEIGHBORS):
                if weights[i, k] < weights[i, place]:
                    place = k
            if weights[i, place] >= strengths[edge]:
                continue
        neighbors[i, place], weights[i, place] = j, strengths[edge]
    for i in range(len(sensors)):
        if counts[i]:
            sensors[i].n_neighbors = counts[i]
        total = 0.0
        for k in range(int(sensors[i].n_neighbors)):
            total += weights[i, k]
        if total == 0:  # all its neighbours have retired
            sensors[i].n_neighbors = 0
        for k in range(int(sensors[i].n_neighbors)):
            weights[i, k] /= total


@inlined
def imply(sensors: Record, neighbors: Indices, weights: Floats, pooled: float, scratch: Floats) -> bool:
    """Set `implied` and `unit` from the trusted readings, and say whether one of those is an outlier.

    A missing or distrusted neighbour is guessed from its own neighbours, and its doubt widens the unit.
    """
    for i in range(len(sensors)):
        value, doubt = sensors[i].z, 0.0
        if not sensors[i].trusted:
            total, known = 0.0, 0.0
            for k in range(int(sensors[i].n_neighbors)):
                other = sensors[neighbors[i, k]]
                if other.trusted:
                    total += weights[i, k] * other.z
                    known += weights[i, k]
            value = total / known if known else 0.0
            doubt = min(sensors[i].usual_residual ** 2 / known, 1.0) if known else 1.0
        scratch[i, 0], scratch[i, 1] = value, doubt
    outlier = False
    for i in range(len(sensors)):
        sensor = sensors[i]
        implied, doubt = 0.0, 0.0
        for k in range(int(sensor.n_neighbors)):
            implied += weights[i, k] * scratch[neighbors[i, k], 0]
            doubt += weights[i, k] * weights[i, k] * scratch[neighbors[i, k], 1]
        unit = max(
            sensor.usual_residual + _POOLING * max(pooled - sensor.usual_residual, 0.0), _SMALLEST_UNIT
        )
        sensor.unit = math.sqrt(unit * unit + doubt) if doubt else unit
        sensor.implied = implied if sensor.n_neighbors else np.nan
        if sensor.trusted and abs(sensor.z - sensor.implied) > _OUTLIER * sensor.unit:
            outlier = True
    return outlier


@inlined
def blame(sensors: Record, neighbors: Indices, weights: Floats, scratch: Floats) -> None:
    """Distrust each outlier that explains the residuals around it better than any of its neighbours would.

    An error at one sensor moves its own residual and, the other way, those of all who lean on it. The fit of
    the residuals to that pattern is greatest at the true source, by Cauchy-Schwarz.
    """
    fit, norm = scratch[:, 0], scratch[:, 1]
    for i in range(len(sensors)):
        fit[i], norm[i] = 0.0, 1e-12
    for i in range(len(sensors)):
        if sensors[i].trusted and sensors[i].n_neighbors:
            precision = 1 / sensors[i].unit ** 2
            pull = (sensors[i].z - sensors[i].implied) * precision
            fit[i] += pull
            norm[i] += precision
            for k in range(int(sensors[i].n_neighbors)):
                fit[neighbors[i, k]] -= weights[i, k] * pull
                norm[neighbors[i, k]] += weights[i, k] * weights[i, k] * precision
    for i in range(len(sensors)):
        # Its own size settles the tie between two sensors that have only each other.
        fit[i] = fit[i] * fit[i] / norm[i] + sensors[i].z ** 2 if sensors[i].trusted else 0.0
    for i in range(len(sensors)):
        if abs(sensors[i].z - sensors[i].implied) > _OUTLIER * sensors[i].unit:
            rival = 0.0
            for k in range(int(sensors[i].n_neighbors)):
                rival = max(rival, fit[neighbors[i, k]])
            if fit[i] >= rival:
                sensors[i].trusted = 0
