"""How unusual the whole sample is, and whether that is more than faulty sensors explain."""

import math

from streamgl.arrays import Floats
from streamgl.kernels.jit import inlined
from streamgl.monitor.constants import (
    ANOMALOUS,
    CLIP,
    LEAST_ANOMALY,
    MANY,
    MEMORY,
    SOFTNESS,
    SOME,
    UNUSUAL,
    WARM_UP,
)
from streamgl.monitor.expectation import Scratch, predict, residual
from streamgl.monitor.records import ACCEPTED, RAISED, RECOVERED, Record

_TINY = 1e-3  # a score below this is that of a network at rest


@inlined
def watch_network(sensors: Record, network: Record, calm: Record, scratch: Scratch) -> bool:
    """Set the network's `score` and `news`, and say whether this sample belongs to an incident.

    While the network is `frozen`, the groups in `calm` are the judge.
    """
    network.news = 0
    count, n_blamed, total, blamed, product = 0, 0, 0.0, 0.0, 1.0
    for i in range(len(sensors)):
        sensor, size = sensors[i], sensors[i].residual
        if network.frozen and calm[i].size:
            expected = predict(calm[i], scratch)
            size = residual(sensor.value, expected, calm[i].spread)
        if size == size:
            # Its log is a square near 0, but far out no one sensor outweighs all the others.
            factor, count = 1 + size * size * (1 / SOFTNESS**2), count + 1
            is_doubted = scratch.trusted[i] != scratch.trusted[i] and not network.crowded
            if sensor.fault or sensor.still or is_doubted:
                blamed, n_blamed = blamed + math.log(factor), n_blamed + 1
            elif (product := product * factor) > 1e200:
                total, product = total + math.log(product), 1.0
    if not count:
        return False
    total, gain = total + math.log(product), max(1 / (network.calm_age + 1), 2 / SOME)
    now = SOFTNESS**2 * total / max(count - n_blamed, 1)
    network.score += gain * (SOFTNESS**2 * (total + blamed) / count - network.score)
    network.unexplained += gain * (now - network.unexplained)
    return (network.unexplained > _TINY or network.anomaly > 0) and _judge(network, now)


@inlined
def _judge(network: Record, now: float) -> bool:
    usual, is_ready = network.usual_unexplained, network.calm_age >= WARM_UP
    level = (
        max(ANOMALOUS * usual[1], LEAST_ANOMALY) * network.strictness * (1 + MANY / (network.calm_age + 1))
    )
    rise = math.log(network.unexplained + _TINY) - usual[0]
    surprise = math.log(network.score + _TINY) - network.usual_score[0]
    network.unusual = network.anomaly > 0 or (is_ready and surprise > UNUSUAL * network.usual_score[1])
    network.n_unusual += network.unusual
    if network.anomaly:
        network.anomaly += 1
        network.streak = network.streak + 1 if rise < level / 2 else 0
        # What has lasted far longer than the normal that it departs from is the normal.
        longest = min(network.accept_after, CLIP * min(network.calm_age, MEMORY))
        if network.streak >= 2 * SOME:
            network.news, network.anomaly, network.streak = RECOVERED, 0, 0
        elif network.anomaly > longest or network.time - network.anomaly_at >= network.accept_after_seconds:
            network.news = ACCEPTED
        return True
    is_high = is_ready and rise > level and math.log(now + _TINY) - usual[0] > level / 2
    network.streak = network.streak + 1 if is_high else 0
    if network.streak > SOME:
        network.news, network.anomaly, network.anomaly_at, network.streak = RAISED, 1, network.time, 0
    elif not is_high:
        network.calm_age += 1
        gain = 2 / min(network.calm_age + 1, MEMORY)
        _learn(usual, rise, gain)
        _learn(network.usual_score, surprise, 0.0 if network.unusual else gain)
    return bool(is_ready and rise > level / 2)


@inlined
def _learn(usual: Floats, rise: float, gain: float) -> None:
    usual[0] += gain * rise
    usual[1] += gain * (abs(rise) - usual[1])
