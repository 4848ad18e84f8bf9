"""Each sensor's run of residuals becomes evidence of three kinds, each in units of what is usual for it.

Quick and slow evidence are running means of the departure, and jitter is that of its change from one reading
to the next. A reading moves them only so far, so a spike counts for little and a gross fault mounts steadily.
"""

import math

import numpy as np

from streamgl.arrays import Floats
from streamgl.kernels.jit import inlined
from streamgl.monitor.constants import (
    BUDGET,
    CLIP,
    FEW,
    LEAP,
    LEAP_BOOST,
    LEAST_SHIFT,
    LOWEST_LEVELS,
    MANY,
    MARGINS,
    MEMORY,
    OUTLIER,
    OWN_SHARE,
    SOME,
    SUSPECT,
    WARINESS,
    WARM_UP,
)
from streamgl.monitor.expectation import Scratch
from streamgl.monitor.habits import stillness
from streamgl.monitor.records import JITTER, QUICK, SLOW, TESTS, Record
from streamgl.preprocess.rules import WILD

SD = math.sqrt(math.pi / 2)  # of a normal variable, over its mean size
_N_TESTS, _N_BINS, _BINS_A_UNIT = len(TESTS), 128, 8
_SCORE_SHARES = (0.25, 0.03, 0.35)  # of each kind of evidence, beside the size of the last few departures


@inlined
def weigh(sensors: Record, network: Record, groups: Record, scratch: Scratch, tallies: Floats) -> None:
    """Fold this sample into the evidence, and set each `score` and `excess`."""
    unrest = scratch.spare
    for i in range(len(sensors)):
        sensor = sensors[i]
        square = (sensor.residual / sensor.usual_residual) ** 2
        if square == square:
            sensor.energy += (min(square, WILD**2) - sensor.energy) * (1 / SOME)
        unrest[i] = square if scratch.trusted[i] == scratch.trusted[i] else min(square, OUTLIER**2)
        unrest[i] = 1.0 if sensor.fault or square != square else unrest[i]
    caution = network.strictness * math.exp(network.wariness) * max(network.restlessness, 1.0)
    # A loop for each stage lets the processor overlap the divisions of several sensors.
    restlessness, count, departures = 0.0, 0, scratch.departures
    for i in range(len(sensors)):
        sensor, group = sensors[i], groups[i]
        sensor.since_spike += 1
        sensor.unit = group.spread * sensor.usual_residual if group.size else np.nan
        if sensor.residual != sensor.residual or _is_excused(sensor, sensors, group):
            sensor.score, departures[i] = 0 * sensor.residual, np.nan
            continue
        # Where the neighbours disagree among themselves, as in a storm, they say less about this sensor.
        widening = math.sqrt(OWN_SHARE + (1 - OWN_SHARE) * _unrest_around(i, sensors, groups, scratch))
        sensor.unit *= widening
        departures[i] = sensor.residual / (sensor.usual_residual * widening)
    for i in range(len(sensors)):
        if departures[i] == departures[i]:
            _take(sensors[i], groups[i], departures[i])
    for i in range(len(sensors)):
        if departures[i] == departures[i]:
            restlessness, count = restlessness + _measure(sensors[i], network, caution, tallies), count + 1
    for i in range(len(sensors)):  # apart, so that the order of the sensors makes no difference
        if sensors[i].score > 0 and not (sensors[i].fault or is_suspect(sensors[i])) and groups[i].scales[0]:
            _learn_usual(sensors[i], network, groups[i])
    network.restlessness = SD * restlessness / max(count, 1)
    # Slowly, so that a burst of true faults does not blunt the monitor at once.
    network.debt = min(max(network.debt - count * BUDGET, 0.0), SOME)
    wanted = WARINESS * max(network.debt - 1, 0.0) / max(count / (3 * SOME), 1.0) ** 0.75
    network.wariness += (min(wanted, 1.0) - network.wariness) * (8 / MEMORY)


@inlined
def is_suspect(sensor: Record) -> bool:
    """Whether there is too much against it for its readings to be learned."""
    return bool(sensor.suspect and (sensor.matters or sensor.tolerance > 0) and sensor.excess > SUSPECT)


@inlined
def _is_excused(sensor: Record, sensors: Record, group: Record) -> bool:
    """Whether it rests, and either its closest neighbour does too or its neighbours say little about it."""
    if not sensor.resting:
        return False
    return bool(group.size < 2 or sensors[group.members[1]].resting or 2 * group.spread > group.scales[0])


@inlined
def _unrest_around(i: int, sensors: Record, groups: Record, scratch: Scratch) -> float:
    """The mean square of the neighbours' residuals, less what this sensor's own error puts into them."""
    sensor, group, unrest = sensors[i], groups[i], scratch.spare
    total = 1.0
    for k in range(1, group.size):
        total += unrest[group.members[k]]
    if unrest[i] > FEW and scratch.trusted[i] == scratch.trusted[i]:
        for k in range(1, group.size):
            j = group.members[k]
            if group.used >> k & 1:
                partial = _clipped(group.weights[k] * groups[j].spread / group.spread, 1.0)
                freed = (sensors[j].residual + partial * sensor.residual) / sensors[j].usual_residual
                total += min(freed * freed - unrest[j], 0.0)
    return float(max(total, 1.0) / group.size)


@inlined
def _take(sensor: Record, group: Record, departure: float) -> None:
    evidence = sensor.evidence
    # With its best neighbours gone, what is left over is the sensor's own signal, and says little.
    usual_spread = sensor.usual_spread * group.scales[0]
    weight = 1.0 if sensor.fault or group.spread <= usual_spread else usual_spread / group.spread
    # A jump counts only as far as the sensor itself made it.
    jump = abs(departure - sensor.departure)
    jump = min(jump, abs(sensor.move) / sensor.unit) if sensor.unit else jump
    shift, jumps = weight * departure, weight * jump / sensor.usual_jump
    evidence[QUICK] += _clipped(shift - evidence[QUICK], CLIP) * (1 / SOME)
    evidence[SLOW] += (_clipped(shift, CLIP) - evidence[SLOW]) * (2 / MANY if sensor.fault else 1 / MANY)
    evidence[JITTER] += _clipped(jumps - 1 - evidence[JITTER], CLIP) * (1 / SOME)
    sensor.size += _clipped(abs(departure) - sensor.size, FEW) * (1 / CLIP)
    sensor.miss += (abs(sensor.value - sensor.expected) - sensor.miss) * (1 / SOME)
    sensor.power += (min(sensor.z**2, OUTLIER**2) - sensor.power) * (1 / SOME)
    sensor.departure = departure
    sensor.spikes = sensor.spikes * (1 - 0.5 / WARM_UP) if sensor.spikes > 1e-3 else 0.0
    if abs(departure) > WILD or sensor.invalid:
        sensor.spikes += sensor.since_spike > 1
        sensor.since_spike = 0
    if not sensor.fault:
        sensor.leap = sensor.leap * (1 - 0.5 / MANY) if abs(sensor.leap) > 1e-3 else 0.0
        sensor.usual_jump = max(sensor.usual_jump * (1 + (min(jumps, FEW) - 1) * _gain(sensor)), 1e-2)
    # A smooth sensor that leaps, and stays there, has shown a fault before its level alone would.
    largest = sensor.largest_leap = max(sensor.largest_leap * (1 - 2 / MEMORY), LEAP)
    size = min(abs(sensor.move) / sensor.step, jumps) if jumps > largest else 0.0
    if size > largest:
        sensor.leap = _clipped(sensor.leap + math.copysign(size / largest, sensor.move), LEAP)
        sensor.largest_leap = largest if sensor.fault else min(size, largest + largest / CLIP)


@inlined
def _measure(sensor: Record, network: Record, caution: float, tallies: Floats) -> float:
    """Set `excess` and `score`. Gives the slow evidence in its usual sizes, up to a limit."""
    evidence, restlessness, excess = sensor.evidence, 0.0, 0.0
    leeway = caution * (1 + sensor.lenience) * (1 + WARM_UP / (sensor.age + 1))
    is_tallied = not sensor.fault and sensor.age >= WARM_UP and not network.crowded
    total = sensor.size**2 + OWN_SHARE * min(sensor.departure**2, FEW**2) + sensor.leap**2 / FEW
    for test in range(_N_TESTS):
        # A sensor that has been quieter than most may only have been lucky.
        own = sensor.usual_evidence[test]
        unit = SD * max(own, (own + network.usual_evidence[test]) / 2) + 1e-2
        limit = unit * network.levels[test]
        if test == SLOW and sensor.leap * evidence[SLOW] > 0:
            limit /= max(LEAP_BOOST * abs(sensor.leap), 1.0)
        limit = leeway * (max(limit, LEAST_SHIFT) if test == SLOW else limit)
        if sensor.fault:  # so that a repair shows as soon after a gross fault as after a slight one
            evidence[test] = _clipped(evidence[test], limit)
        size = max(evidence[test], 0.0) if test == JITTER else abs(evidence[test])
        strength, excess = min(size / unit, WILD), max(excess, size / limit)
        total += _SCORE_SHARES[test] * strength**2
        restlessness = min(strength, 2 * SD) if test == SLOW and sensor.age >= WARM_UP else restlessness
        if is_tallied:
            tallies[test, int(strength * _BINS_A_UNIT)] += 1
    if sensor.run and stillness(sensor):  # half the log odds against so many repeats
        total -= sensor.run * math.log(1 - sensor.n_moves / (sensor.n_heard + 1)) / 2
    sensor.excess, sensor.score = excess, math.sqrt(total) + max(abs(sensor.departure) - FEW, 0.0) / FEW
    return restlessness


@inlined
def _learn_usual(sensor: Record, network: Record, group: Record) -> None:
    gain = _gain(sensor)
    sensor.age += 1
    size = SD * min(abs(sensor.residual), FEW * sensor.usual_residual)
    sensor.usual_residual = max(sensor.usual_residual + (size - sensor.usual_residual) * gain, 0.5)
    sensor.usual_spread += (group.spread / group.scales[0] - sensor.usual_spread) * gain
    is_young = sensor.age < 2 * WARM_UP
    if sensor.spikes or sensor.usual_spikes > 1e-3:
        sensor.usual_spikes += (sensor.spikes - sensor.usual_spikes) * (gain if is_young else 1 / MEMORY)
    for test in range(_N_TESTS):
        usual, size = sensor.usual_evidence[test], abs(sensor.evidence[test])
        if sensor.age > WARM_UP:
            size = min(size, 2 * SD * max(usual, network.usual_evidence[test]))
        sensor.usual_evidence[test] += (size - usual) * gain


@inlined
def _gain(sensor: Record) -> float:
    """Later readings weigh more, since the earliest were judged by a fit to very few."""
    return float(1.5 / min(sensor.age + FEW, MEMORY))


@inlined
def _clipped(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)


def new_tallies() -> Floats:
    """For each kind of evidence, how often it has had each strength in a sensor under no alarm."""
    return np.zeros((_N_TESTS, _N_BINS))


def alarm_levels(tallies: Floats) -> Floats:
    """For each kind of evidence, a margin above what one healthy reading in a hundred reaches."""
    below = tallies.cumsum(axis=1)
    reached = (below < 0.99 * below[:, -1:]).sum(axis=1) + 0.5
    levels: Floats = np.maximum(np.array(MARGINS) * reached / _BINS_A_UNIT, LOWEST_LEVELS)
    return levels
