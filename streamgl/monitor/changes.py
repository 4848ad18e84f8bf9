"""Test whether the readings have stopped being as smooth on the graph as they used to be.

Roughness is the log of the residuals' energy over the variance across the sensors, so it is blind to a
change in amplitude alone. It feeds a two-sided cumulative sum. Its usual spread is measured between blocks of
samples, which takes in correlation in time and daily cycles.
"""

import math

from streamgl.jit import inlined
from streamgl.monitor.records import Record

_BLOCK = 16
_SETTLING = 48  # samples before the graph is steady enough to take a baseline from
_SHORTEST_BASELINE, _LONGEST_BASELINE = 6, 48  # blocks
# In standard deviations of a block's mean. A fall is allowed more, since a maturing graph brings one.
_RISE_ALLOWANCE, _FALL_ALLOWANCE, _THRESHOLD = 1.0, 2.0, 4.5
_LARGEST_STEP = 7.0  # so that a glitch of under 10 samples is never a change
_SMALLEST_SPREAD = 0.01
_LARGEST_ENERGY = 16.0
_SHIFT_GAIN, _ENERGY_GAIN = 0.15, 0.04
_CORRELATED = 1.5
_MOST_INFLATION = 4.0


@inlined
def is_plausible(sensor: Record) -> bool:
    """Whether its readings look as they always did, and so may be right though they come from elsewhere."""
    return bool(sensor.power < 1.5 and not sensor.surprise)


@inlined
def watch_roughness(sensors: Record, network: Record) -> None:
    """Weigh this sample, and set `changed` once the evidence is enough.

    The worst residual is left out, so that no one sensor makes a change.
    """
    count, energy, worst, total, squares = 0, 0.0, 0.0, 0.0, 0.0
    for i in range(len(sensors)):
        sensor = sensors[i]
        if sensor.score == sensor.score and abs(sensor.z) < 8 and (sensor.trusted or is_plausible(sensor)):
            own = min(sensor.residual**2, _LARGEST_ENERGY)
            sensor.energy += _ENERGY_GAIN * (own - sensor.energy)
            count, energy, worst = count + 1, energy + own, max(worst, own)
            total, squares = total + sensor.z, squares + sensor.z**2
    if count < 3 or network.settled < _SETTLING:
        return
    log_energy = math.log((energy - worst) / (count - 1) * network.usual_residual**2 + 1e-6)
    roughness = log_energy - math.log((squares - total**2 / count) / (count - 1) + 1e-6)
    if network.n_blocks >= _SHORTEST_BASELINE:
        shift = roughness - network.reference
        network.shift += _SHIFT_GAIN * (shift - network.shift)
        network.energy_shift += _SHIFT_GAIN * (log_energy - network.reference_energy - network.energy_shift)
        step = min(max(shift / network.reference_spread, -2 * _LARGEST_STEP), 2 * _LARGEST_STEP)
        network.rise = max(network.rise + (min(step, _LARGEST_STEP) - _RISE_ALLOWANCE) / _BLOCK, 0.0)
        network.fall = max(network.fall + (min(-step, _LARGEST_STEP) - _FALL_ALLOWANCE) / _BLOCK, 0.0)
        network.changed = max(network.rise, network.fall) >= network.strictness * _THRESHOLD
    network.count += 1
    network.log_energy += log_energy
    network.roughness += roughness
    network.roughness_square += roughness**2
    if network.count == _BLOCK:
        _learn_block(network)


@inlined
def _learn_block(network: Record) -> None:
    """Add the block to the baseline, which is the reference unless evidence is mounting against it."""
    mean, log_energy = network.roughness / _BLOCK, network.log_energy / _BLOCK
    sampling_variance = max(network.roughness_square / _BLOCK - mean**2, 1e-9) / (_BLOCK - 1)
    network.count = network.roughness = network.roughness_square = network.log_energy = 0
    network.n_blocks += 1
    gain = 1 / min(network.n_blocks, _LONGEST_BASELINE)
    step = mean - network.mean
    network.mean += gain * step
    network.variance += gain * (step * (mean - network.mean) - network.variance)
    network.sampling_variance += gain * (sampling_variance - network.sampling_variance)
    network.mean_energy += gain * (log_energy - network.mean_energy)
    if max(network.rise, network.fall) < _THRESHOLD / 4:
        # Blocks that differ by more than their samples explain are correlated with each other too.
        excess = max(network.variance / network.sampling_variance / _CORRELATED, 1.0)
        variance = network.sampling_variance * excess * min(excess, _MOST_INFLATION) * (1 + 2 * gain)
        network.reference, network.reference_energy = network.mean, network.mean_energy
        network.reference_spread = max(math.sqrt(variance), _SMALLEST_SPREAD)
