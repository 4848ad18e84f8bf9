"""How unusual the whole sample is, and whether that is more than faulty sensors explain."""

import math

from streamgl.kernels.jit import inlined
from streamgl.monitor.evidence import MEMORY, WARM_UP
from streamgl.monitor.expectation import Scratch, predict, residual
from streamgl.monitor.records import ACCEPTED, FAULT, RECOVERED, Record
from streamgl.monitor.verdicts import LIFT_AFTER

_OUTLASTING = 3  # times the experience that it departs from


@inlined
def watch_network(sensors: Record, network: Record, calm: Record, scratch: Scratch) -> None:
    """Set the network's `score` and `news`. While it is `frozen`, the groups in `calm` are the judge."""
    network.news = 0
    count = n_blamed = 0
    total = blamed = 0.0
    product = 1.0
    for i in range(len(sensors)):
        sensor, size = sensors[i], sensors[i].residual
        if network.frozen and calm[i].size:
            expected = predict(calm[i], scratch)
            size = residual(sensor.value, expected, calm[i].spread)
        if size == size:
            # A square near 0 and a logarithm far out, so that no one sensor outweighs all the others.
            factor, count = 1 + size * size / network.K_SOFT, count + 1
            if sensor.fault or (scratch.trusted[i] != scratch.trusted[i] and not network.crowded):
                blamed, n_blamed = blamed + math.log(factor), n_blamed + 1
            elif (product := product * factor) > 1e200:
                total, product = total + math.log(product), 1.0
    if not count:
        return
    total += math.log(product)
    gain = 1 / min(network.calm_age + 1, network.K_SMOOTH)
    network.surprise += gain * (network.K_SOFT * (total + blamed) / count - network.surprise)
    network.unexplained += gain * (network.K_SOFT * total / max(count - n_blamed, 1) - network.unexplained)
    network.score = network.surprise
    if network.unexplained > 1e-3 or network.anomaly:
        _judge(network, math.log(network.unexplained + 1e-3) - network.usual_log)


@inlined
def _judge(network: Record, rise: float) -> None:
    level = max(network.K_NET_LEVEL * 1.25 * network.usual_swing, network.K_NET_LEAST) * network.strictness
    level *= 1 + network.K_YOUTH / (network.calm_age + 1)
    network.unusual = network.anomaly > 0 or (network.calm_age >= WARM_UP and rise > level / 2)
    network.n_unusual += network.unusual
    if network.anomaly:
        network.anomaly += 1
        network.streak = network.streak + 1 if rise < level / 2 else 0
        if network.streak >= 2 * LIFT_AFTER:
            network.news, network.anomaly, network.streak = RECOVERED, 0, 0
        elif (
            network.anomaly > min(network.accept_after, _OUTLASTING * min(network.calm_age, MEMORY))
            or network.time - network.anomaly_at >= network.accept_after_seconds
        ):
            network.news = ACCEPTED
        return
    network.streak = network.streak + 1 if network.unusual and rise > level else 0
    if network.streak > LIFT_AFTER:
        network.news, network.anomaly, network.anomaly_at, network.streak = FAULT, 1, network.time, 0
    elif not network.streak:
        network.calm_age += 1
        gain = 2 / min(network.calm_age + 1, MEMORY)
        network.usual_log += gain * rise
        network.usual_swing += gain * (abs(rise) - network.usual_swing)
