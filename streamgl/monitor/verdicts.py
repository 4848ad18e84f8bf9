"""Raise and lift each sensor's alarms."""

from streamgl.kernels.jit import inlined
from streamgl.monitor.evidence import MEMORY, WARM_UP
from streamgl.monitor.expectation import is_invalid
from streamgl.monitor.habits import RECENT, SHORTEST_STUCK, silence, stillness
from streamgl.monitor.records import (
    ACCEPTED,
    CONSTANT,
    FAULT,
    JITTER,
    NOISE,
    OFFSET,
    ON_CHANGE,
    RANGE,
    RECOVERED,
    SILENT,
    SLOW,
    SPIKES,
    STUCK,
    Record,
)

RAISE_AFTER, LIFT_AFTER = 4, 12  # readings in a row
_CROWD = 3  # one sensor in so many, and more than so many
_IDLE = 3 * WARM_UP  # readings, after which a sensor that has never varied is not expected to


@inlined
def judge(sensors: Record, network: Record, groups: Record) -> bool:
    """Set each sensor's `news`, and say whether there is any."""
    n_judged, n_departing, n_varied, any_news = 0, 0, 0, False
    for i in range(len(sensors)):
        sensor = sensors[i]
        n_varied += sensor.n_moves > 0
        if not sensor.fault and sensor.score == sensor.score:
            n_judged += 1
            n_departing += sensor.outlier > 0 or sensor.excess > network.K_SUSPECT
    crowded = n_departing > max(n_judged / _CROWD, _CROWD)
    network.crowded = 2 * LIFT_AFTER if crowded else max(network.crowded - 1, 0.0)
    for i in range(len(sensors)):
        sensor = sensors[i]
        sensor.news = 0
        if sensor.fault:
            _watch_faulty(sensor, network, groups[i])
        elif sensor.value == sensor.value or not sensor.gap:
            _watch_healthy(i, sensors, network, groups, n_varied)
        if sensor.silent and not sensor.gap:
            sensor.silent, sensor.news = 0, FAULT if sensor.fault else RECOVERED
        elif sensor.gap and not sensor.silent and silence(sensor, network) >= 1:
            sensor.silent, sensor.news = 1, SILENT
        any_news |= sensor.news > 0
    if any_news:
        _share_causes(sensors, network)
    return any_news


@inlined
def _watch_healthy(i: int, sensors: Record, network: Record, groups: Record, n_varied: int) -> None:
    sensor, fault = sensors[i], 0
    if network.crowded:
        sensor.excess = sensor.spikes = sensor.evidence[0] = sensor.evidence[1] = sensor.evidence[2] = 0
    sensor.lenience -= sensor.lenience / MEMORY
    matters = sensor.age >= WARM_UP and sensor.miss >= sensor.tolerance
    sensor.suspect = matters and sensor.excess > network.K_SUSPECT and _is_worst(i, sensors, groups[i])
    if is_invalid(sensor):
        fault = RANGE
    elif sensor.run and stillness(sensor) >= network.strictness:
        fault = STUCK
    elif not sensor.n_moves:
        # Where most never vary, the network is at rest.
        is_odd = sensor.run > _IDLE and 2 * n_varied > len(sensors) and sensor.kind != ON_CHANGE
        fault = CONSTANT if is_odd and not sensor.resting and not sensor.may_be_constant else 0
    elif groups[i].size and not groups[i].scales[0]:
        fault = OFFSET if sensor.miss >= sensor.tolerance and _starts_alone(i, sensors) else 0
    elif sensor.suspect and sensor.excess >= 1 and sensor.score > 0:
        is_noise = (
            sensor.evidence[JITTER] > abs(sensor.evidence[SLOW]) and 2 * abs(sensor.evidence[0]) < sensor.size
        )
        fault = NOISE if is_noise else OFFSET
    sensor.streak, sensor.accused = sensor.streak + 1 if fault else 0, fault
    if (
        matters
        and not sensor.since_spike
        and sensor.spikes > network.strictness * 3 * (1 + sensor.usual_spikes)
    ):
        fault, sensor.streak = SPIKES, RAISE_AFTER
    if sensor.streak >= RAISE_AFTER:
        _raise(sensor, network, fault)


@inlined
def _raise(sensor: Record, network: Record, fault: int) -> None:
    sensor.news, sensor.fault, sensor.faulty_for, sensor.faulty_at = FAULT, fault, 0, network.time
    sensor.streak = sensor.suspect = 0


@inlined
def _is_worst(i: int, sensors: Record, group: Record) -> bool:
    """Whether no neighbour that it leans on has more against it."""
    for k in range(1, group.size):
        other = sensors[group.members[k]]
        if group.used >> k & 1 and other.excess > sensors[i].excess:
            return False
    return True


@inlined
def _starts_alone(i: int, sensors: Record) -> bool:
    """Whether an idle sensor has started, after a far longer rest than any other has had.

    Rain gauges and solar panels start together, and so excuse each other.
    """
    if sensors[i].resting or not sensors[i].residual or sensors[i].longest_rest < 2 * WARM_UP:
        return False
    for j in range(len(sensors)):
        if j != i and not sensors[j].fault and 3 * sensors[j].longest_rest > sensors[i].longest_rest:
            return False
    return True


@inlined
def _watch_faulty(sensor: Record, network: Record, group: Record) -> None:
    sensor.faulty_for += 1
    if sensor.value == sensor.value:
        sensor.streak = sensor.streak + 1 if _agrees(sensor, network, group) else 0
    if sensor.streak >= LIFT_AFTER:
        sensor.news, sensor.lenience = RECOVERED, min(sensor.lenience + network.K_LENIENCE, 1.0)
        sensor.fault = sensor.streak = sensor.spikes = 0
    elif (
        sensor.faulty_for >= network.accept_after
        or network.time - sensor.faulty_at >= network.accept_after_seconds
    ):
        sensor.news = ACCEPTED


@inlined
def _agrees(sensor: Record, network: Record, group: Record) -> bool:
    if is_invalid(sensor):
        return False
    if sensor.fault == CONSTANT:
        return bool(sensor.n_moves > 0)
    if sensor.fault == STUCK:
        return bool(
            (stillness(sensor) < network.K_CALM and not sensor.outlier)
            or (sensor.run < 2 and sensor.excess < 1)
        )
    if sensor.fault == SPIKES and sensor.since_spike < RECENT:
        return False
    if group.size and not group.scales[0]:
        return bool(sensor.residual == 0)
    calm = sensor.excess < network.K_CALM or sensor.miss < sensor.tolerance / 2
    return bool(calm and (not sensor.run or stillness(sensor) < network.K_CALM))


@inlined
def _share_causes(sensors: Record, network: Record) -> None:
    """Sensors that fell silent or still with one that is now accused of it share its cause, and its alarm."""
    gap = run = 0.0
    for i in range(len(sensors)):
        if sensors[i].news == SILENT:
            gap = max(gap, sensors[i].gap)
        elif sensors[i].news == FAULT and sensors[i].fault == STUCK:
            run = max(run, sensors[i].run)
    for i in range(len(sensors)):
        sensor = sensors[i]
        is_own_rule = sensor.kind == ON_CHANGE or sensor.patience > 0 or sensor.patience_seconds > 0
        if (
            gap
            and not (sensor.silent or is_own_rule)
            and sensor.gap >= max(gap / 2, 3 * sensor.usual_gap + 3)
        ):
            sensor.silent, sensor.news = 1, SILENT
        is_long = sensor.run >= max(run / 2, sensor.longest_run + SHORTEST_STUCK / 2)
        if run and is_long and not (sensor.fault or sensor.silent) and stillness(sensor):
            _raise(sensor, network, STUCK)
