"""Test whether the sensors have stopped predicting each other as they used to.

Two cumulative sums watch two logarithms: of the residuals' energy, and of roughness, which is that energy
over the variance across the sensors. A few long new edges show only in roughness; a few sensors that moved
show first in energy. Usual spreads are measured between blocks of samples, which takes in correlation in
time and daily cycles.
"""

import math

import numpy as np

from streamgl.arrays import Flags
from streamgl.kernels.jit import inlined
from streamgl.monitor.evidence import WARM_UP
from streamgl.monitor.records import NOISE, Record

_ROUGHNESS, _ENERGY = 0, 1  # the trends

_BLOCK = 16
_SHORTEST_BASELINE, _LONGEST_BASELINE = 6, 48  # blocks
_SMALLEST_SPREAD = 0.04
_CORRELATED = 1.5
_LARGEST_STEP = 7.0  # so that a glitch of under 12 samples is never a change
_KEEP, _FEWEST_KEPT = 8.0, 4.0
PLAUSIBLE_POWER = 1.5


@inlined
def watch_trends(sensors: Record, network: Record, groups: Record, trends: Record) -> None:
    """Weigh this sample, and set `changed` once the evidence is enough.

    The worst residual is left out, so that no one sensor makes a change.
    """
    count, energy, worst, total, squares = 0, 0.0, 0.0, 0.0, 0.0
    for i in range(len(sensors)):
        sensor, group = sensors[i], groups[i]
        z = (sensor.value - group.means[0]) / group.scales[0]
        is_blamed = sensor.fault or sensor.suspect
        if sensor.score > 0 and abs(z) < 8 and (not is_blamed or may_have_moved(sensor)):
            own = min(sensor.residual**2, network.K_CLIP**2)
            count, energy, worst = count + 1, energy + own, max(worst, own)
            total, squares = total + z, squares + z * z
    if count < 3 or network.age < WARM_UP:
        return
    log_energy = math.log((energy - worst) / (count - 1) + 1e-6)
    roughness = log_energy - math.log((squares - total**2 / count) / (count - 1) + 1e-6)
    gain = 1 / min(max(network.span, 5), 2 * _BLOCK)
    evidence = max(
        _weigh(trends[_ROUGHNESS], network, roughness, network.K_R_RISE, network.K_R_FALL, gain),
        _weigh(trends[_ENERGY], network, log_energy, network.K_E_RISE, math.inf, gain),
    )
    network.span = network.span + 1 if evidence > network.K_THRESH / 4 else 0
    network.changed = evidence >= network.strictness * network.K_THRESH


@inlined
def may_have_moved(sensor: Record) -> bool:
    """Whether its readings look as they always did, though no longer like its neighbours'."""
    is_steady = sensor.run > 1 or 2 * abs(sensor.lean) > sensor.size
    return sensor.fault <= NOISE and sensor.power < PLAUSIBLE_POWER and not is_steady


@inlined
def _weigh(trend: Record, network: Record, value: float, rise: float, fall: float, gain: float) -> float:
    """Add a value to the sums, less the allowances for a rise and a fall, and give the larger sum."""
    if trend.n_blocks >= _SHORTEST_BASELINE:
        trend.shift += gain * (value - trend.reference - trend.shift)
        step = (value - trend.reference) / trend.spread
        trend.rise = max(trend.rise + (min(step, _LARGEST_STEP) - rise) / _BLOCK, 0.0)
        trend.fall = max(trend.fall + (min(-step, _LARGEST_STEP) - fall) / _BLOCK, 0.0)
    trend.count += 1
    trend.total += value
    trend.squares += value**2
    if trend.count == _BLOCK:
        _learn_block(trend, network)
    return float(max(trend.rise, trend.fall))


@inlined
def _learn_block(trend: Record, network: Record) -> None:
    """Add the block to the baseline, which is the reference unless evidence is mounting against it."""
    mean = trend.total / _BLOCK
    sampling_variance = max(trend.squares / _BLOCK - mean**2, 1e-9) / (_BLOCK - 1)
    trend.count = trend.total = trend.squares = 0
    trend.n_blocks += 1
    gain, step = 1 / min(trend.n_blocks, _LONGEST_BASELINE), mean - trend.mean
    trend.mean += gain * step
    trend.variance += gain * (step * (mean - trend.mean) - trend.variance)
    trend.sampling_variance += gain * (sampling_variance - trend.sampling_variance)
    if max(trend.rise, trend.fall) < network.K_THRESH / 4:
        # Blocks that differ by more than their samples explain are correlated with each other too.
        excess = max(trend.variance / trend.sampling_variance / _CORRELATED, 1.0)
        variance = trend.sampling_variance * excess * min(excess, network.K_INFLATE) * (1 + 2 * gain)
        trend.reference, trend.spread = trend.mean, max(math.sqrt(variance), _SMALLEST_SPREAD)


def worth_keeping(trends: Record) -> float:
    """How many samples' worth of the past is still of use after the change just found.

    It goes as one over the size of the change squared, which balances stale samples against too few. The
    size is the rise in roughness, of which what energy does not confirm counts half.
    """
    roughness, energy = trends["shift"]
    size = math.expm1(max((roughness + min(roughness, energy)) / 2, 1e-6))
    return max(_KEEP / size**2, _FEWEST_KEPT)


def moved(sensors: Record) -> Flags:
    return np.array([may_have_moved.py_func(sensor) for sensor in sensors.view(np.recarray)], bool)
