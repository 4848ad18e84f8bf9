"""Turn each sensor's run of residuals into a score, and learn what is usual for it."""

import math

import numpy as np

from streamgl.arrays import Floats, Indices
from streamgl.kernels.jit import inlined
from streamgl.monitor.records import Record

WARM_UP = 64  # readings from which a sensor learns what is usual before it can be accused

# How fast each kind of evidence follows the residual, and its share of the unrest.
_SIZE_GAIN, _LEVEL_GAIN, _JITTER_GAIN = 0.23, 0.125, 0.3
_SIZE_SHARE, _LEVEL_SHARE, _JITTER_SHARE = 0.7, 0.07, 0.23
_POWER_GAIN, _LARGEST_POWER, _PLAUSIBLE_POWER = 0.06, 9.0, 1.5
# Unrest all around a sensor excuses its own: calm and stormy weather have different residuals.
_NEIGHBORS_EXCUSE, _NETWORK_EXCUSE, _MOST_EXCUSE = 0.28, 0.15, 3.0
_SURPRISE_SHARE, _RAREST_REPEAT = 0.5, 0.002
# After so many readings that hardly change beside their neighbours', they count as repeats.
_FLICKER, _STILL, _STIR_GAIN = 12, 0.025, 0.1
_EVIDENCE_CLIP = 3.0  # alarm levels: a spike scores in full, but is soon forgotten
_LEARNING_CLIP = 4.0  # times what is usual
# A residual that keeps its sign this much more than usual may be a drift, which must not come to seem usual.
_LEAN_GAIN, _LEAN_CLIP, _LEANING = 0.02, 1.5, 4.5
_LEAST_LEVEL, _LEAST_JITTER, _LEAST_LEAN = 0.2, 0.1, 0.07  # what is usual for white noise, or a little less


@inlined
def weigh(sensors: Record, network: Record, neighbors: Indices, readings: Floats) -> None:
    """Fold this sample's residuals into the evidence, and score each reading."""
    unrest, usual, count = 0.0, 0.0, 0
    for i in range(len(sensors)):
        sensor = sensors[i]
        residual = (sensor.z - sensor.implied) / sensor.unit
        sensor.score = np.nan
        if residual == residual:
            _take(sensor, network, readings[i], residual)
            sensor.score = _SIZE_GAIN * (abs(residual) - abs(sensor.residual))  # what the clip took off
            unrest += min(sensor.unrest, _MOST_EXCUSE)
            usual += sensor.usual_residual
            count += 1
    if not count:
        return
    network.usual_residual = usual / count
    excuse = 1 + _NETWORK_EXCUSE * (unrest / count - 1)
    for i in range(len(sensors)):
        sensor = sensors[i]
        if sensor.score == sensor.score:
            around = 0.0
            for k in range(int(sensor.n_neighbors)):
                around += min(sensors[neighbors[i, k]].unrest, _MOST_EXCUSE)
            sensor.deviation = sensor.unrest / (
                excuse + _NEIGHBORS_EXCUSE * (around / sensor.n_neighbors - 1)
            )
            if sensor.surprise:
                sensor.score += math.sqrt(sensor.deviation**2 + _SURPRISE_SHARE * sensor.surprise)
            else:
                sensor.score += sensor.deviation


@inlined
def _take(sensor: Record, network: Record, reading: float, residual: float) -> None:
    clip = _EVIDENCE_CLIP * network.alarm_level
    residual = _clipped(residual, clip)
    innovation = abs(residual - sensor.lag_product / sensor.square * sensor.residual)
    sensor.size += _SIZE_GAIN * (abs(residual) - sensor.size)
    sensor.level += _LEVEL_GAIN * (residual - sensor.level)
    sensor.jitter += _JITTER_GAIN * (min(innovation / sensor.usual_jitter, clip) - sensor.jitter)
    sensor.unrest = math.sqrt(
        _SIZE_SHARE * sensor.size**2
        + _LEVEL_SHARE * _clipped(sensor.level / sensor.usual_level, 2 * clip) ** 2
        + _JITTER_SHARE * sensor.jitter**2
    )
    sensor.power += _POWER_GAIN * (min(sensor.z**2, _LARGEST_POWER) - sensor.power)
    sensor.lean += _LEAN_GAIN * (_clipped(residual, _LEAN_CLIP) - sensor.lean)
    settled = sensor.age > 2 * WARM_UP and not (sensor.faulty or network.crowded)
    sensor.leaning = settled and abs(sensor.lean) > _LEANING * sensor.usual_lean
    if sensor.last_implied == sensor.last_implied:
        sensor.stir += _STIR_GAIN * (abs(sensor.implied - sensor.last_implied) - sensor.stir)
    if abs(reading - sensor.anchor) <= _STILL * sensor.stir * sensor.scale:
        sensor.still += 1
    else:
        sensor.anchor, sensor.still = reading, 0
    repeat = reading == sensor.last or sensor.still > _FLICKER
    if not repeat:
        sensor.surprise = 0
    elif sensor.implied != sensor.last_implied:  # it is no surprise while the neighbours stand still too
        sensor.surprise -= math.log(min(sensor.repeat_rate + _RAREST_REPEAT, 1.0))
    sensor.plausible = sensor.power < _PLAUSIBLE_POWER and not sensor.surprise
    if not sensor.held:
        _learn_usual(sensor, network.memory, residual, innovation, repeat)
    sensor.residual, sensor.last_implied = residual, sensor.implied


@inlined
def _learn_usual(sensor: Record, memory: float, residual: float, innovation: float, repeat: bool) -> None:
    sensor.age += 1
    gain = 1 / min(sensor.age + 1, memory)
    sensor.repeat_rate += gain * (repeat - sensor.repeat_rate)
    sensor.usual_lean = _followed(sensor.usual_lean, sensor.lean, gain, _LEAST_LEAN)
    if sensor.leaning:
        return
    sensor.usual_residual += gain * (min(abs(residual), _LEARNING_CLIP) * sensor.unit - sensor.usual_residual)
    sensor.usual_level = _followed(sensor.usual_level, sensor.level, gain, _LEAST_LEVEL)
    sensor.usual_jitter = _followed(sensor.usual_jitter, innovation, gain, _LEAST_JITTER)
    sensor.lag_product += gain * (residual * sensor.residual - sensor.lag_product)
    sensor.square += gain * (residual * residual + 1e-3 - sensor.square)


@inlined
def _followed(usual: float, value: float, gain: float, least: float) -> float:
    """The usual size of `value`, after one more."""
    return max(usual + gain * (min(abs(value), _LEARNING_CLIP * usual) - usual), least)


@inlined
def _clipped(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)
