"""Weigh the evidence against each sensor, and raise and lift its alarms."""

import math

import numpy as np

from streamgl.arrays import Floats, Indices
from streamgl.jit import inlined
from streamgl.monitor.records import Record

FAULT, SILENT, RECOVERED = 1, 2, 3  # values of `news`

WARM_UP = 64  # readings from which a sensor learns what is usual before it can be accused
HOLD = 3  # memories for which a faulty sensor is kept from the graph; the learner retires it after 4

# How fast each kind of evidence follows the residual, and its share of the deviation.
_SIZE_GAIN, _LEVEL_GAIN, _JITTER_GAIN, _POWER_GAIN = 0.19, 0.125, 0.3, 0.06
_SIZE_SHARE, _LEVEL_SHARE, _JITTER_SHARE = 0.75, 0.07, 0.18
# Unrest all around a sensor excuses its own: calm and stormy weather have different residuals.
_NEIGHBORS_EXCUSE, _NETWORK_EXCUSE, _MOST_EXCUSE = 0.28, 0.15, 3.0
_SURPRISE_SHARE = 0.5
_RAREST_REPEAT = 0.002
_LEARNING_CLIP = 6.0  # times what is usual

# Alarm levels lie this far above the recent peaks of most sensors, and no lower than white noise needs.
_MARGIN, _LOWEST_DEVIATION, _LOWEST_SURPRISE = 1.0, 2.6, 40.0
_TAIL = 1.5
_YOUTH = 96.0
_LEAN_GAIN, _LEANING, _LEAN_CLIP = 0.02, 4.5, 3.0
REVIEW_EVERY = 16
_PEAK_SHARE, _PEAK_RETENTION = 0.25, 0.995
_SUSPECT, _CALM = 0.85, 0.55  # shares of the alarm level
_RAISE_AFTER, _LIFT_AFTER = 4, 12  # readings in a row
_CROWD = 0.2
_SHORTEST_SILENCE, _USUAL_GAPS = 20, 12


@inlined
def alarm_level(network: Record) -> float:
    """The deviation from which a sensor is faulty, at normal sensitivity."""
    return float(max(_MARGIN * network.worst_deviation**_TAIL, _LOWEST_DEVIATION))


@inlined
def standardise(sensors: Record, network: Record, readings: Floats) -> None:
    """Set `z`, and trust each reading unless its sensor is under suspicion already."""
    suspect = math.inf if network.crowded else _SUSPECT * alarm_level(network)
    for i in range(len(sensors)):
        sensor = sensors[i]
        z = (readings[i] - sensor.center) / sensor.scale
        sensor.z = z if abs(z) < 1e9 or z != z else math.copysign(1e9, z)
        sensor.trusted = z == z and not sensor.held and (sensor.deviation < suspect or sensor.age < WARM_UP)


@inlined
def weigh(sensors: Record, network: Record, neighbors: Indices, readings: Floats) -> None:
    """Fold this sample's residuals into the evidence, and score each reading."""
    clip = 3 * alarm_level(network)  # a spike scores in full, but is soon forgotten
    unrest, usual, count = 0.0, 0.0, 0
    for i in range(len(sensors)):
        sensor = sensors[i]
        residual = (sensor.z - sensor.implied) / sensor.unit
        sensor.score = np.nan
        if residual != residual:
            continue
        clipped = min(max(residual, -clip), clip)
        innovation = abs(clipped - sensor.lag_product / sensor.square * sensor.residual)
        sensor.size += _SIZE_GAIN * (abs(clipped) - sensor.size)
        sensor.level += _LEVEL_GAIN * (clipped - sensor.level)
        sensor.jitter += _JITTER_GAIN * (min(innovation / sensor.usual_jitter, clip) - sensor.jitter)
        sensor.power += _POWER_GAIN * (min(sensor.z * sensor.z, 9.0) - sensor.power)
        sensor.unrest = math.sqrt(
            _SIZE_SHARE * sensor.size**2
            + _LEVEL_SHARE * min(abs(sensor.level) / sensor.usual_level, 2 * clip) ** 2
            + _JITTER_SHARE * sensor.jitter**2
        )
        repeat = readings[i] == sensor.last
        if not repeat:
            sensor.surprise = 0
        elif sensor.implied != sensor.last_implied:  # it is no surprise while the neighbours stand still too
            sensor.surprise -= math.log(min(sensor.repeat_rate + _RAREST_REPEAT, 1.0))
        sensor.lean += _LEAN_GAIN * (min(max(residual, -1.5), 1.5) - sensor.lean)
        sensor.leaning = abs(sensor.lean) > _LEANING * sensor.usual_lean and not sensor.faulty
        if not sensor.held:
            _learn_usual(sensor, network.memory, clipped, innovation, repeat)
        sensor.residual, sensor.last_implied = clipped, sensor.implied
        sensor.score = _SIZE_GAIN * (abs(residual) - abs(clipped))
        unrest += min(sensor.unrest, _MOST_EXCUSE)
        usual += sensor.usual_residual
        count += 1
    if count:
        network.unrest, network.usual_residual = unrest / count, usual / count
    excuse = 1 - _NEIGHBORS_EXCUSE + _NETWORK_EXCUSE * (network.unrest - 1)
    for i in range(len(sensors)):
        sensor = sensors[i]
        if sensor.score == sensor.score:
            around = 0.0
            for k in range(int(sensor.n_neighbors)):
                around += min(sensors[neighbors[i, k]].unrest, _MOST_EXCUSE)
            sensor.deviation = sensor.unrest / (excuse + _NEIGHBORS_EXCUSE * around / sensor.n_neighbors)
            sensor.score += math.sqrt(sensor.deviation**2 + _SURPRISE_SHARE * sensor.surprise)


@inlined
def _learn_usual(sensor: Record, memory: float, residual: float, innovation: float, repeat: bool) -> None:
    sensor.age += 1
    gain = 1 / min(sensor.age + 1, max(memory, WARM_UP))
    sensor.usual_lean += gain * (
        min(max(abs(sensor.lean), 0.07), _LEAN_CLIP * sensor.usual_lean) - sensor.usual_lean
    )
    if sensor.leaning and sensor.age > WARM_UP:
        return
    sensor.usual_residual += gain * (min(abs(residual), _LEARNING_CLIP) * sensor.unit - sensor.usual_residual)
    sensor.usual_level += gain * (
        min(abs(sensor.level), _LEARNING_CLIP * sensor.usual_level) - sensor.usual_level
    )
    sensor.usual_jitter += gain * (
        min(innovation, _LEARNING_CLIP * sensor.usual_jitter) - sensor.usual_jitter
    )
    sensor.usual_level, sensor.usual_jitter = max(sensor.usual_level, 0.2), max(sensor.usual_jitter, 0.1)
    sensor.lag_product += gain * (residual * sensor.residual - sensor.lag_product)
    sensor.square += gain * (residual * residual + 1e-3 - sensor.square)
    sensor.repeat_rate += gain * (repeat - sensor.repeat_rate)


@inlined
def judge(sensors: Record, network: Record, readings: Floats, accepted: Floats) -> bool:
    """Raise and lift alarms, set in `accepted` what the graph may learn, and say whether there is news."""
    normal = alarm_level(network)
    limit = network.strictness * normal
    surprise_limit = network.strictness * max(2 * network.worst_surprise, _LOWEST_SURPRISE)
    deviating, any_news = 0, False
    for i in range(len(sensors)):
        sensor = sensors[i]
        sensor.news = _watch_silence(sensor, readings[i], network.strictness)
        accused = False
        if sensor.faulty:
            sensor.faulty += 1
            sensor.held = sensor.held and sensor.faulty < HOLD * network.memory
            if sensor.score == sensor.score:
                calm = sensor.deviation < _CALM * limit and sensor.surprise < _CALM * surprise_limit
                sensor.streak = sensor.streak + 1 if calm else 0
            if sensor.streak >= _LIFT_AFTER:
                sensor.news, sensor.lasted = RECOVERED, sensor.faulty - 1
                sensor.history = min(sensor.history + 0.5, 1.0)
                sensor.faulty = sensor.held = sensor.streak = 0
        elif sensor.score == sensor.score and sensor.age >= WARM_UP / 2:
            sensor.peak_deviation = max(sensor.peak_deviation, min(sensor.deviation, normal))
            sensor.peak_surprise = max(sensor.peak_surprise, sensor.surprise)
            deviating += sensor.deviation > _SUSPECT * normal
            lenience = 1 + sensor.history
            deviant = (
                sensor.deviation >= limit * (lenience + (_YOUTH / sensor.age) ** 2) and not network.crowded
            )
            accused = sensor.age >= WARM_UP and (deviant or sensor.surprise >= surprise_limit * lenience)
            sensor.streak = sensor.streak + 1 if accused else 0
            if sensor.streak >= _RAISE_AFTER and not sensor.news:
                sensor.news, sensor.faulty, sensor.held, sensor.streak = FAULT, 1, 1, 0
        accepted[i] = np.nan if sensor.held or accused else readings[i]
        any_news = any_news or sensor.news > 0
    network.crowded = deviating > max(_CROWD * len(sensors), 3)
    return any_news


@inlined
def _watch_silence(sensor: Record, reading: float, strictness: float) -> int:
    """Count the gap, which is a silence once it is far longer than this sensor's usual gaps."""
    limit = strictness * (_SHORTEST_SILENCE + _USUAL_GAPS * sensor.usual_gap)
    if reading != reading:
        sensor.gap += sensor.last == sensor.last
        if sensor.gap < limit or sensor.silent:
            return 0
        sensor.silent, sensor.lasted = 1, sensor.gap
        return SILENT
    sensor.usual_gap += 0.05 * (min(sensor.gap, limit) - sensor.usual_gap)
    back = sensor.silent and not sensor.faulty
    sensor.last, sensor.lasted, sensor.gap, sensor.silent = reading, sensor.gap, 0, 0
    return RECOVERED if back else 0


@inlined
def review_peaks(sensors: Record, network: Record) -> None:
    """Let old peaks fade, and move the network's levels to where few sensors have peaks above them."""
    for i in range(len(sensors)):
        sensors[i].peak_deviation *= _PEAK_RETENTION
        sensors[i].peak_surprise *= _PEAK_RETENTION
        sensors[i].history *= _PEAK_RETENTION
    step, few = 1.02, max(_PEAK_SHARE * len(sensors), 1.0)
    network.worst_deviation = max(network.worst_deviation / step, 1.0)
    network.worst_surprise = max(network.worst_surprise / step, 1.0)
    while True:
        deviant, surprising = 0, 0
        for i in range(len(sensors)):
            deviant += sensors[i].peak_deviation > network.worst_deviation
            surprising += sensors[i].peak_surprise > network.worst_surprise
        if deviant > few:
            network.worst_deviation *= step
        elif surprising > few:
            network.worst_surprise *= step
        else:
            return


def kind_of(sensor: Record) -> str:
    """What a fault looks like: "stuck", "offset" (bias or drift) or "noise"."""
    if sensor.surprise >= _LOWEST_SURPRISE / 2:
        return "stuck"
    return "offset" if abs(sensor.level) > 0.55 * sensor.size else "noise"
