"""What the monitor remembers, as records of floats that kernels read by name and checkpoints hold as arrays.

Each field is listed with its first value. A residual is a standardised reading less the implied one.
"""

from typing import Any, TypeAlias

import numpy as np

from streamgl.arrays import Floats

Record: TypeAlias = Any  # one record, or an array of them

MAX_NEIGHBORS = 16  # that a sensor is compared with: the strongest

_SENSOR = {
    # From the learner, at the latest refresh
    "center": np.nan,
    "scale": np.nan,
    "n_neighbors": 0,
    # This sample
    "z": np.nan,  # the standardised reading
    "trusted": 0,  # to judge the neighbours by
    "implied": np.nan,  # by the neighbours
    "unit": 1,  # the size of a usual residual, widened where neighbours had to be guessed
    "score": np.nan,
    "news": 0,  # the event to raise
    "lasted": 0,  # samples, of the episode that the news is of
    # Recent evidence
    "residual": 0,  # the latest, in units
    "size": 1,  # of the residuals
    "level": 0,  # their mean
    "jitter": 1,  # the size of what their own past does not explain
    "unrest": 1,  # those three together, about 1 while the sensor is healthy
    "deviation": 1,  # unrest, beside that of the neighbours and the network
    "lean": 0,  # a slower, clipped mean
    "leaning": 0,  # whether that is unusual
    "energy": 1.5,  # their mean square, to name the nodes that a change affected
    "power": 1,  # the mean square of z
    "plausible": 0,  # whether the readings look as they always did, though perhaps from somewhere else
    "last": np.nan,  # reading
    "last_implied": np.nan,
    "stir": 0,  # how far that moves in a sample
    "anchor": np.nan,  # the last reading that was a clear change
    "still": 0,  # readings since then
    "surprise": 0,  # minus the log of the chance of the current run of repeats
    "gap": 0,  # samples since the last reading
    # What is usual
    "age": 0,  # readings behind these
    "usual_residual": 0.5,
    "usual_level": 0.5,
    "usual_jitter": 1,
    "usual_lean": 0.3,
    "lag_product": 0,  # over `square`, the residuals' autocorrelation
    "square": 1,
    "repeat_rate": 0,
    "usual_gap": 0,
    "peak_deviation": 0,
    "peak_surprise": 0,
    # Alarms
    "faulty": 0,  # samples for which the alarm has stood
    "held": 0,  # samples for which its readings have been kept from the graph, since it was last stuck
    "silent": 0,
    "streak": 0,  # readings in a row that speak for raising the alarm, or for lifting it
    "lenience": 0,
}

_NETWORK = {
    "strictness": 1,  # multiplies every alarm level
    "memory": 1,  # the learner's, at the latest refresh
    "standardizes": 0,  # whether the learner does, and so knows a stuck sensor when it sees one
    "settled": 0,  # samples since the start, or that a change left in memory
    "until_refresh": 16,
    # Faults
    "n_sensors": 0,  # that have reported, since an empty column is no sensor
    "usual_residual": 0,  # the mean over the sensors
    "crowded": 0,  # samples to wait since too many sensors deviated at once for it to be their fault
    "peak_deviation": 1,  # that most sensors stay under
    "peak_surprise": 1,
    "alarm_level": 3,
    "surprise_level": 40,
    # Changes
    "n_present": 0,  # the sensors that took part when the trends began
    "span": 0,  # samples for which evidence has been mounting
    "changed": 0,
}

_TREND = (  # all 0 at first
    *("count", "total", "squares"),  # of the block of samples in progress
    *("n_blocks", "mean", "variance", "sampling_variance"),  # what is usual for the mean of a block
    *("reference", "spread"),  # the same, as it stood when evidence began to mount
    *("rise", "fall"),  # the cumulative sums
    "shift",  # from the reference, of late
)

SENSOR = np.dtype([(name, np.float64) for name in _SENSOR])
NETWORK = np.dtype([(name, np.float64) for name in _NETWORK])
TREND = np.dtype([(name, np.float64) for name in _TREND])


def new_sensors(count: int) -> Floats:
    """One row for each sensor, to view as `SENSOR`."""
    return np.tile(np.array(list(_SENSOR.values()), np.float64), (count, 1))


def new_network() -> Floats:
    """One `NETWORK`, then the two of `TREND`."""
    return np.array([*_NETWORK.values(), *[0] * 2 * len(_TREND)], np.float64)
