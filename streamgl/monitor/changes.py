"""Test whether the readings have stopped being as smooth on the graph as they used to be.

Two cumulative sums watch two logarithms: of the residuals' energy, and of roughness, which is that energy
over the variance across the sensors. A few long new edges show only in roughness; a few sensors that moved
show first in energy. Usual spreads are measured between blocks of samples, which takes in correlation in
time and daily cycles.
"""

import math

import numpy as np

from streamgl.arrays import Ints
from streamgl.kernels.jit import inlined
from streamgl.monitor.records import Record

_ROUGHNESS, _ENERGY = 0, 1  # the trends

_BLOCK = 16
_SETTLING = 48  # samples before the graph is steady enough to take a baseline from
_SHORTEST_BASELINE, _LONGEST_BASELINE = 6, 48  # blocks
# When this share of the sensors drops out or comes in, the baseline is taken again.
_OTHER_SENSORS, _ABSENT = 0.15, 6
_SMALLEST_SPREAD = 0.04
_CORRELATED, _MOST_INFLATION = 1.5, 3.0
# In standard deviations of a block's mean. A maturing graph lowers both trends, so a fall is allowed more.
_ROUGHNESS_RISE, _ROUGHNESS_FALL, _ENERGY_RISE, _THRESHOLD = 1.0, 2.0, 2.5, 4.5
_LARGEST_STEP = 7.0  # so that a glitch of under 12 samples is never a change
_LARGEST_ENERGY, _LARGEST_Z, _ENERGY_GAIN = 16.0, 8.0, 0.04
_SHORTEST_SPAN, _LONGEST_SPAN = 5.0, 32.0  # of the samples that a change is sized from
_KEEP, _FEWEST_KEPT = 8.0, 4.0
_MOST_NAMED, _FEWEST_NAMED, _CLEARLY = 10, 3, 1.5


@inlined
def watch_trends(sensors: Record, network: Record, trends: Record) -> None:
    """Weigh this sample, and set `changed` once the evidence is enough.

    The worst residual is left out, so that no one sensor makes a change.
    """
    n_present, count, energy, worst, total, squares = 0, 0, 0.0, 0.0, 0.0, 0.0
    for i in range(len(sensors)):
        sensor = sensors[i]
        is_reporting = sensor.last == sensor.last and sensor.gap < _ABSENT * (1 + sensor.usual_gap)
        n_present += is_reporting and (not sensor.held or sensor.plausible > 0)
        if (
            sensor.score == sensor.score
            and abs(sensor.z) < _LARGEST_Z
            and (sensor.trusted or sensor.plausible)
        ):
            own = min(sensor.residual**2, _LARGEST_ENERGY)
            sensor.energy += _ENERGY_GAIN * (own - sensor.energy)
            count, energy, worst = count + 1, energy + own, max(worst, own)
            total, squares = total + sensor.z, squares + sensor.z**2
    if abs(n_present - network.n_present) > _OTHER_SENSORS * network.n_present:
        network.n_present, network.span = n_present, 0
        for trend in trends:
            trend.count = trend.total = trend.squares = trend.n_blocks = 0
            trend.rise = trend.fall = trend.shift = 0
    if count < 3 or network.settled < _SETTLING:
        return
    log_energy = math.log((energy - worst) / (count - 1) * network.usual_residual**2 + 1e-6)
    roughness = log_energy - math.log((squares - total**2 / count) / (count - 1) + 1e-6)
    gain = 1 / min(max(network.span, _SHORTEST_SPAN), _LONGEST_SPAN)
    evidence = max(
        _weigh(trends[_ROUGHNESS], roughness, _ROUGHNESS_RISE, _ROUGHNESS_FALL, gain),
        _weigh(trends[_ENERGY], log_energy, _ENERGY_RISE, math.inf, gain),
    )
    network.span = network.span + 1 if evidence > _THRESHOLD / 4 else 0
    network.changed = evidence >= network.strictness * _THRESHOLD


@inlined
def _weigh(trend: Record, value: float, rise: float, fall: float, gain: float) -> float:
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
        _learn_block(trend)
    return float(max(trend.rise, trend.fall))


@inlined
def _learn_block(trend: Record) -> None:
    """Add the block to the baseline, which is the reference unless evidence is mounting against it."""
    mean = trend.total / _BLOCK
    sampling_variance = max(trend.squares / _BLOCK - mean**2, 1e-9) / (_BLOCK - 1)
    trend.count = trend.total = trend.squares = 0
    trend.n_blocks += 1
    gain, step = 1 / min(trend.n_blocks, _LONGEST_BASELINE), mean - trend.mean
    trend.mean += gain * step
    trend.variance += gain * (step * (mean - trend.mean) - trend.variance)
    trend.sampling_variance += gain * (sampling_variance - trend.sampling_variance)
    if max(trend.rise, trend.fall) < _THRESHOLD / 4:
        # Blocks that differ by more than their samples explain are correlated with each other too.
        excess = max(trend.variance / trend.sampling_variance / _CORRELATED, 1.0)
        variance = trend.sampling_variance * excess * min(excess, _MOST_INFLATION) * (1 + 2 * gain)
        trend.reference, trend.spread = trend.mean, max(math.sqrt(variance), _SMALLEST_SPREAD)


def worth_keeping(trends: Record) -> float:
    """How many samples' worth of the past is still of use after the change just found.

    It goes as one over the size of the change squared, which balances stale samples against too few. The
    size is the rise in roughness, of which what energy does not confirm counts half.
    """
    roughness, energy = trends["shift"]
    size = math.expm1(max((roughness + min(roughness, energy)) / 2, 1e-6))
    return max(_KEEP / size**2, _FEWEST_KEPT)


def most_affected(sensors: Record) -> Ints:
    """The sensors whose residuals have grown clearly more than most, the worst first."""
    energy = sensors["energy"]
    ranked: Ints = np.argsort(-energy, kind="stable")[:_MOST_NAMED]
    return ranked[: max(np.count_nonzero(energy[ranked] > _CLEARLY * np.median(energy)), _FEWEST_NAMED)]


def begin_anew(sensors: Record, network: Record, trends: Record, keep: float) -> None:
    """Forget what was usual as the learner does, and ask for a refresh at once."""
    sensors["held"][sensors["plausible"] > 0] = 0  # at a change, these have more likely moved than broken
    np.minimum(sensors["age"], keep, out=sensors["age"], where=sensors["held"] == 0)
    network["settled"] = min(network["settled"], keep)
    network["changed"] = network["span"] = network["until_refresh"] = 0
    trends[:] = 0
