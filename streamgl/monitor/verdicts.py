"""Raise and lift each sensor's alarms."""

import math

from streamgl.kernels.jit import inlined
from streamgl.monitor.constants import (
    CLIP,
    CROWD,
    DOUBTED,
    FEW,
    LENIENCE,
    MEMORY,
    OUTLIER,
    SOME,
    SUSPECT,
    TOLERANCE,
    WARM_UP,
)
from streamgl.monitor.habits import silence, stillness
from streamgl.monitor.records import (
    ACCEPTED,
    CONSTANT,
    JITTER,
    NOISE,
    OFFSET,
    ON_CHANGE,
    QUICK,
    RAISED,
    RANGE,
    RECOVERED,
    SILENT,
    SLOW,
    SPIKES,
    STUCK,
    Record,
)

_IDLE = 3 * WARM_UP  # readings, after which a sensor that has never varied is not expected to


@inlined
def judge(sensors: Record, network: Record, groups: Record) -> bool:
    """Set each sensor's `news`, and say whether there is any."""
    n_judged, n_departing, n_varied, n_heard, any_news = 0, 0, 0, 0, False
    for i in range(len(sensors)):
        sensor = sensors[i]
        n_heard += sensor.n_heard > 0
        n_varied += sensor.n_moves > 0
        if not sensor.fault and sensor.score == sensor.score:
            n_judged += 1
            n_departing += sensor.outlier > 0 or sensor.excess > SUSPECT or abs(sensor.leap) > CLIP / 2
    is_crowded = n_departing > max(n_judged / CROWD, CROWD)
    network.crowded = 2 * SOME if is_crowded else max(network.crowded - 1, 0.0)
    for i in range(len(sensors)):
        sensor = sensors[i]
        sensor.news = sensor.accused = 0
        if sensor.fault:
            _watch_faulty(sensor, network, groups[i])
        elif sensor.value == sensor.value or sensor.invalid:
            _watch_healthy(i, sensors, network, groups[i], 2 * n_varied > n_heard)
        if sensor.silent and not sensor.gap:
            sensor.silent, sensor.news = 0, RAISED if sensor.fault else RECOVERED
        elif sensor.gap and not sensor.silent and silence(sensor, network) >= 1:
            sensor.silent, sensor.news = 1, SILENT
        any_news |= sensor.news > 0
    if any_news:
        _share_causes(sensors, network)
    return any_news


@inlined
def _watch_healthy(i: int, sensors: Record, network: Record, group: Record, most_vary: bool) -> None:
    sensor, fault = sensors[i], 0
    if network.crowded:
        sensor.evidence[:] = 0
        sensor.excess = sensor.leap = sensor.spikes = 0
    sensor.lenience = sensor.lenience * (1 - 1 / MEMORY) if sensor.lenience > 1e-3 else 0.0
    matters = sensor.matters = sensor.age >= WARM_UP and sensor.miss >= _tolerance(sensor, network, group)
    if sensor.suspect:  # it stays so for a while, or its neighbours' predictions would flicker
        sensor.suspect = sensor.excess > DOUBTED * math.sqrt(0.5)
    else:
        # Each change of suspects means solving regressions again, so a slight shift is left alone.
        least = DOUBTED if matters and 2 * sensor.miss > CLIP * sensor.unit else SUSPECT
        sensor.suspect = sensor.excess > least and _is_worst(i, sensors, group)
    if sensor.invalid:
        fault = RANGE
    elif sensor.still and stillness(sensor) >= network.strictness:
        fault = STUCK
    elif not sensor.n_moves:
        is_expected = sensor.resting or sensor.may_be_constant or sensor.kind == ON_CHANGE
        fault = CONSTANT if sensor.run > _IDLE and most_vary and not is_expected else 0
    elif group.size and not group.scales[0]:
        fault = OFFSET if _starts_alone(i, sensors) else 0
    elif (
        matters
        and sensor.score > 0
        and (_is_gross(sensor, network) or (sensor.suspect and sensor.excess >= 1))
    ):
        fault = _kind_of(sensor)
    sensor.streak, sensor.accused = sensor.streak + 1 if fault else 0, fault
    most_spikes = CLIP * network.strictness * (1 + sensor.usual_spikes + sensor.lenience)
    if not sensor.since_spike and sensor.spikes > most_spikes and (matters or sensor.invalid):
        _raise(sensor, network, SPIKES)
    elif sensor.streak >= FEW:
        _raise(sensor, network, fault)


@inlined
def _tolerance(sensor: Record, network: Record, group: Record) -> float:
    return float(
        sensor.tolerance if sensor.tolerance >= 0 else TOLERANCE * network.strictness * group.scales[0]
    )


@inlined
def _is_gross(sensor: Record, network: Record) -> bool:
    """Whether this reading is so far out that there is no need to wait for a mean."""
    if sensor.since_spike or network.crowded:
        return False
    leeway = network.strictness * math.exp(network.wariness) * (1 + WARM_UP / sensor.age)
    return bool(abs(sensor.departure) > CLIP * network.levels[QUICK] * leeway)


@inlined
def _kind_of(sensor: Record) -> int:
    if sensor.still:
        return STUCK
    if sensor.spikes > 2:
        return SPIKES
    evidence = sensor.evidence
    return NOISE if evidence[JITTER] > abs(evidence[SLOW]) + abs(evidence[QUICK]) / 2 else OFFSET


@inlined
def _raise(sensor: Record, network: Record, fault: int) -> None:
    sensor.news, sensor.fault, sensor.faulty_for, sensor.faulty_at = RAISED, fault, 0, network.time
    sensor.streak = sensor.suspect = 0
    network.debt += fault in (OFFSET, NOISE, SPIKES)


@inlined
def _is_worst(i: int, sensors: Record, group: Record) -> bool:
    """Whether no neighbour that it leans on has more against it."""
    worst = 0.0
    for k in range(1, group.size):
        worst = max(worst, sensors[group.members[k]].excess * (group.used >> k & 1))
    return bool(worst <= sensors[i].excess)


@inlined
def _starts_alone(i: int, sensors: Record) -> bool:
    """Whether an idle sensor has started, after a far longer rest than any other has had.

    Rain gauges and solar panels start together, and so excuse each other.
    """
    sensor, longest = sensors[i], WARM_UP / 2
    if sensor.resting or not sensor.residual or abs(sensor.value - sensor.expected) < sensor.tolerance:
        return False
    for j in range(len(sensors)):
        longest = max(longest, 0.0 if j == i or sensors[j].fault else sensors[j].longest_rest)
    return bool(sensor.longest_rest > CLIP * longest)


@inlined
def _watch_faulty(sensor: Record, network: Record, group: Record) -> None:
    sensor.faulty_for += 1
    if sensor.value == sensor.value:
        sensor.streak = sensor.streak + 1 if _agrees(sensor, network, group) else 0
    seconds = network.time - sensor.faulty_at
    if sensor.streak >= SOME:
        sensor.news, sensor.lenience = RECOVERED, min(sensor.lenience + LENIENCE, 2 * LENIENCE)
        sensor.fault = sensor.streak = sensor.spikes = 0
    elif sensor.faulty_for >= network.accept_after or seconds >= network.accept_after_seconds:
        sensor.news = ACCEPTED


@inlined
def _agrees(sensor: Record, network: Record, group: Record) -> bool:
    if sensor.invalid or sensor.still or (sensor.fault == SPIKES and sensor.since_spike < 3 * SOME):
        return False
    if sensor.fault == CONSTANT:
        return bool(sensor.n_moves > 0)
    if sensor.fault == STUCK:
        return bool(sensor.excess < (1 + SUSPECT) / 2)
    if group.size and not group.scales[0]:
        return bool(sensor.residual == 0)
    is_calm = sensor.excess < SUSPECT and abs(sensor.departure) < OUTLIER
    return bool(is_calm or sensor.miss < SUSPECT * _tolerance(sensor, network, group))


@inlined
def _share_causes(sensors: Record, network: Record) -> None:
    """Sensors that fell silent or still with one that is now accused of it share its cause, and its alarm."""
    gap = run = math.inf
    for i in range(len(sensors)):
        if sensors[i].news == SILENT:
            gap = min(gap, sensors[i].gap)
        elif sensors[i].news == RAISED and sensors[i].fault == STUCK:
            run = min(run, sensors[i].run)
    for i in range(len(sensors)):
        sensor = sensors[i]
        has_own_rule = sensor.kind == ON_CHANGE or sensor.patience > 0 or sensor.patience_seconds > 0
        if not (sensor.silent or has_own_rule) and sensor.gap >= max(gap / 2, CLIP * (sensor.usual_gap + 1)):
            sensor.silent, sensor.news = 1, SILENT
        elif sensor.still and sensor.run >= run / 2 and not (sensor.fault or sensor.silent):
            _raise(sensor, network, STUCK)
