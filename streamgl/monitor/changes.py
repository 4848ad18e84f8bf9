"""Test whether the sensors have stopped predicting each other as they used to.

Two cumulative sums watch two logarithms: of the residuals' energy, and of roughness, which is that energy
over the variance across the sensors. A few long new edges show only in roughness; a few sensors that moved
show first in energy. Usual spreads are measured between blocks of samples, which takes in correlation in
time and daily cycles.
"""

import math

import numpy as np

from streamgl.kernels.jit import bare_kernel, inlined
from streamgl.monitor.constants import (
    CHANGE_LEVEL,
    CLIP,
    FEW,
    KEEP,
    LEAST_CHANGE,
    MANY,
    MEMORY,
    OUTLIER,
    SOME,
    WARM_UP,
)
from streamgl.monitor.evidence import SD
from streamgl.monitor.records import NOISE, QUICK, Record

_BLOCK, SHORTEST_BASELINE = 16, 6  # samples, and blocks
_FEWEST_SENSORS = 6


@inlined
def watch_trends(sensors: Record, network: Record, trends: Record) -> None:
    """Weigh this sample, and set `changed` once the evidence is enough.

    The two worst residuals are left out, so that no one sensor makes a change, nor its twin.
    """
    n_present, count, energy, worst, second, total, squares = 0, 0, 0.0, 0.0, 0.0, 0.0, 0.0
    for i in range(len(sensors)):
        sensor = sensors[i]
        if sensor.still or sensor.resting or sensor.fault > NOISE or not sensor.age:
            continue
        n_present += sensor.gap < SOME / 2 * (1 + sensor.usual_gap)
        if abs(sensor.z) < 2 * FEW and (not (sensor.fault or sensor.suspect) or may_have_moved(sensor)):
            own = min(sensor.residual**2, (OUTLIER + 1) ** 2)
            count, energy, total, squares = count + 1, energy + own, total + sensor.z, squares + sensor.z**2
            worst, second = max(worst, own), max(second, min(worst, own))
    if abs(n_present - network.n_present) > LEAST_CHANGE * network.n_present:
        network.n_present, network.span = n_present, 0
        for trend in trends:
            trend.n_recent = trend.rise = trend.shift = 0
    if count < _FEWEST_SENSORS or network.age < WARM_UP:
        return
    log_energy = math.log((energy - worst - second) / (count - 2) + 1e-6)
    roughness = log_energy - math.log((squares - total**2 / count) / (count - 1) + 1e-6)
    network.n_changes *= 1 - 0.5 / MEMORY
    evidence = max(_weigh(trends[0], network, roughness), _weigh(trends[1], network, log_energy))
    network.span = network.span + 1 if evidence > 1 / FEW else 0
    network.changed = evidence >= network.strictness


@bare_kernel
def may_have_moved(sensor: Record) -> bool:
    """Whether its readings look as they always did, and err to neither side."""
    is_biased = sensor.still > 0 or 2 * abs(sensor.evidence[QUICK]) > min(sensor.size, CLIP)
    return sensor.fault <= NOISE and sensor.power < CLIP / 2 and not is_biased


@inlined
def _weigh(trend: Record, network: Record, value: float) -> float:
    """Add a value's log odds of a rise to the sum, and give that as a share of the alarm level."""
    if trend.n_recent >= SHORTEST_BASELINE:
        gain = 1 / min(max(network.span, FEW + 1), 2 * _BLOCK)
        trend.shift += gain * (value - trend.reference - trend.shift)
        allowance = min(max(LEAST_CHANGE / trend.spread, math.sqrt(0.5)), 2.0)
        odds = 2 * allowance * ((value - trend.reference) / trend.spread - allowance) / _BLOCK
        trend.rise = max(trend.rise + min(odds / CHANGE_LEVEL, 0.1), 0.0)  # a brief glitch is no change
    trend.count += 1
    trend.total += value
    trend.squares += value**2
    if trend.count == _BLOCK:
        _learn_block(trend, network)
    return float(trend.rise)


@inlined
def _learn_block(trend: Record, network: Record) -> None:
    """Add the block to the baseline, which is the reference unless evidence is mounting against it."""
    mean = trend.total / _BLOCK
    sampling_variance = max(trend.squares / _BLOCK - mean**2, 1e-9) / (_BLOCK - 1)
    trend.count = trend.total = trend.squares = 0
    trend.n_blocks += 1
    trend.n_recent += 1
    # Later blocks weigh far more: a young fit improves fast, which is no variation to expect again.
    gain, step = max(3 / (trend.n_blocks + 2), 2 * _BLOCK / MEMORY), mean - trend.mean
    trend.mean += step * max(2 / (trend.n_recent + 1), 1 / MANY)
    trend.variance += gain * (step * (mean - trend.mean) - trend.variance)
    trend.sampling_variance += gain * (sampling_variance - trend.sampling_variance)
    if trend.rise < 1 / FEW:
        # Blocks that differ by more than their samples explain are correlated with each other too.
        excess = max(trend.variance / trend.sampling_variance / SD, 1.0)
        variance = trend.sampling_variance * excess * min(excess, 1.5) * (1 + SOME / trend.n_blocks)
        trend.reference = trend.mean
        # With few sensors the tail is heavy.
        trend.spread = max(math.sqrt(variance) * (1 + 2 * FEW / network.n_present), LEAST_CHANGE / FEW)
        trend.spread *= 1 + network.n_changes / 2


def worth_keeping(trends: Record) -> float:
    """How many samples' worth of the past is still of use after the change just found.

    It goes as one over the size of the change squared, which balances stale samples against too few. The
    size is the rise in roughness, of which what energy does not confirm counts half.
    """
    roughness, energy = trends["shift"]
    size = math.expm1(max((roughness + min(roughness, energy)) / 2, 1e-6))
    return max(KEEP / size**2, FEW)


def is_rewired(sensors: Record, groups: Record) -> bool:
    """Whether most sensors read as they always did, yet their neighbours no longer say anything of them."""
    spreads, scales = groups["spread"], groups["scales"][:, 0]
    led = (spreads < (1 - LEAST_CHANGE) * scales) & (sensors["fault"] == 0)
    lost = (SD * sensors["miss"] > (spreads + scales) / 2) & (sensors["power"] < 2)
    return bool(2 * np.count_nonzero(led & lost) > np.count_nonzero(led))
