"""Each sensor's run of residuals becomes evidence of three kinds, each in units of what is usual for it.

Fast and slow evidence are running means of the departure, and jitter is that of its change from one reading
to the next. A reading moves them only so far, so a spike counts for little and a gross fault mounts steadily.
"""

import math

import numpy as np

from streamgl.arrays import Floats
from streamgl.kernels.jit import inlined
from streamgl.monitor.expectation import Scratch, is_invalid, residual
from streamgl.monitor.habits import RECENT, stillness
from streamgl.monitor.records import BINS_A_UNIT, FAST, JITTER, N_BINS, N_TESTS, SLOW, Record
from streamgl.preprocess.rules import WILD

MEMORY = 4096  # samples
WARM_UP = 64  # readings behind what is usual, before a sensor can be accused
_SD = math.sqrt(math.pi / 2)  # of a normal variable, over its mean size


@inlined
def weigh(sensors: Record, network: Record, groups: Record, scratch: Scratch, tallies: Floats) -> None:
    """Fold this sample into the evidence, and set each `score` and `excess`."""
    for i in range(len(sensors)):
        sensor = sensors[i]
        unrest = (sensor.residual / sensor.usual_residual) ** 2
        if scratch.trusted[i] != scratch.trusted[i] and unrest > network.K_OUTLIER**2:
            unrest = network.K_OUTLIER**2
        scratch.unrest[i] = 1.0 if sensor.fault or unrest != unrest else unrest
    for i in range(len(sensors)):
        sensor, group = sensors[i], groups[i]
        sensor.score = np.nan
        sensor.since_spike += 1
        if sensor.residual != sensor.residual:
            continue
        if is_excused(sensor, sensors, group):
            sensor.score = 0.0
            continue
        # Where the neighbours disagree among themselves, as in a storm, they say less about this sensor.
        around = 1.0
        for k in range(1, group.size):
            around += scratch.unrest[group.members[k]]
        unrest = math.sqrt(network.K_CALM_SHARE + (1 - network.K_CALM_SHARE) * around / group.size)
        _take(sensor, network, group, sensor.residual / (sensor.usual_residual * unrest), tallies)
        sensor.spread *= sensor.usual_residual * unrest
        if not sensor.fault and not sensor.resting and group.scales[0] > 0:
            _learn_usual(sensor, network)


@inlined
def is_excused(sensor: Record, sensors: Record, group: Record) -> bool:
    """Whether it rests, and either its closest neighbour does too or its neighbours say little about it."""
    if not sensor.resting:
        return False
    return bool(group.size < 2 or sensors[group.members[1]].resting or 2 * group.spread > group.scales[0])


@inlined
def _take(sensor: Record, network: Record, group: Record, departure: float, tallies: Floats) -> None:
    evidence, clip = sensor.evidence, network.K_CLIP
    jump = abs(departure - sensor.departure)
    is_wild = abs(departure) > WILD or is_invalid(sensor)
    sensor.spikes -= sensor.spikes / (4 * RECENT)
    if is_wild:
        sensor.spikes += sensor.since_spike > 1
        sensor.since_spike = 0
    evidence[FAST] += _clipped(departure - evidence[FAST], clip) / network.K_FAST
    evidence[SLOW] += _clipped(departure - evidence[SLOW], network.K_CLIP_SLOW) / network.K_SLOW
    evidence[JITTER] += _clipped(jump / sensor.usual_jump - 1 - evidence[JITTER], clip) / network.K_JIT
    sensor.size += _clipped(abs(departure) - sensor.size, clip) / 4
    sensor.lean += (_clipped(departure, WILD) - sensor.lean) / network.K_JIT
    sensor.miss += (abs(sensor.value - sensor.expected) - sensor.miss) / network.K_FAST
    z = residual(sensor.value, group.means[0], group.scales[0])
    sensor.power += (min(z * z, clip * clip) - sensor.power) / network.K_JIT
    sensor.energy += (
        min((sensor.residual / sensor.usual_residual) ** 2, WILD * WILD) - sensor.energy
    ) / network.K_JIT
    sensor.departure = departure
    if not sensor.fault and not sensor.resting:
        sensor.usual_jump += (min(jump, clip * sensor.usual_jump) - sensor.usual_jump) * _gain(sensor)
        sensor.usual_jump = max(sensor.usual_jump, 1e-2)

    leeway = network.strictness * (1 + sensor.lenience) * (1 + network.K_YOUTH / (sensor.age + 1))
    tallied = not sensor.fault and sensor.age >= WARM_UP and not network.crowded
    sensor.excess, total = 0.0, network.K_S0 * sensor.size**2
    for test in range(N_TESTS):
        own, common = sensor.usual_evidence[test], network.usual_evidence[test]
        unit = _SD * max(own, own + network.K_POOL * (common - own)) + 1e-9
        limit = unit * network.levels[test] * leeway
        if sensor.fault:  # so that a repair shows as soon after a gross fault as after a slight one
            evidence[test] = _clipped(evidence[test], limit)
        strength = max(evidence[test], 0.0) if test == JITTER else abs(evidence[test])
        sensor.excess = max(sensor.excess, strength / limit)
        total += (network.K_S1 if test == 0 else network.K_S2 if test == 1 else network.K_S3) * min(
            strength / unit, WILD
        ) ** 2
        if tallied:
            tallies[test, int(min(strength / unit * BINS_A_UNIT, N_BINS - 1))] += 1
    if sensor.run:
        total += network.K_S4 * 100 * stillness(sensor)
    sensor.score = math.sqrt(total) + max(abs(departure) - clip, 0.0) / 4


@inlined
def _learn_usual(sensor: Record, network: Record) -> None:
    if sensor.suspect and not network.K_LEARN_SUSPECT:
        return
    gain, clip = _gain(sensor), network.K_CLIP
    sensor.age += 1
    size = _SD * min(abs(sensor.residual), clip * sensor.usual_residual)
    sensor.usual_residual = max(sensor.usual_residual + (size - sensor.usual_residual) * gain, 0.1)
    sensor.usual_spikes += (sensor.spikes - sensor.usual_spikes) * gain
    for test in range(N_TESTS):
        sensor.usual_evidence[test] += (abs(sensor.evidence[test]) - sensor.usual_evidence[test]) * gain


@inlined
def _gain(sensor: Record) -> float:
    """Later readings weigh more, since the earliest were judged by a fit to very few."""
    return float(2 / min(sensor.age + 4, MEMORY))


@inlined
def _clipped(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)


P = {"LOW": (5, 4.5, 5), "Q": 0.99, "MARGIN": (1.8, 1.5, 1.5)}


def alarm_levels(tallies: Floats) -> Floats:
    """For each kind of evidence, a margin above what one healthy reading in a hundred reaches."""
    below = tallies.cumsum(axis=1)
    reached = (below < P["Q"] * below[:, -1:]).sum(axis=1) + 0.5
    return np.maximum(np.array(P["MARGIN"]) * reached / BINS_A_UNIT, P["LOW"])
