"""What the monitor remembers, as records of floats that kernels read by name and checkpoints hold as arrays."""

from typing import Any, TypeAlias

import numpy as np

from streamgl.arrays import Floats

Record: TypeAlias = Any  # one record, or an array of them

# A sensor is compared with this many of its neighbours at most, the strongest.
MAX_NEIGHBORS = 16

# A residual is a standardised reading less the weighted mean of its neighbours'. Each field has its first value.
_SENSOR = {
    "center": np.nan,  # the learner's, at the latest refresh
    "scale": np.nan,
    "n_neighbors": 0,
    # This sample
    "z": np.nan,  # the standardised reading
    "implied": np.nan,  # by the neighbours
    "unit": 1,  # the size of a usual residual, widened where neighbours had to be guessed
    "score": np.nan,
    "trusted": 0,
    "news": 0,  # the event to raise
    "lasted": 0,  # samples, of the episode that the news is of
    # Recent evidence, each about 1 in size while the sensor is healthy
    "residual": 0,  # the latest, in units
    "size": 1,
    "level": 0,  # signed
    "lean": 0,
    "leaning": 0,
    "jitter": 1,  # the size of what the residual's own past does not explain
    "unrest": 1,  # the three together
    "deviation": 1,  # unrest, beside that of the neighbours and the network
    "power": 1,  # of z, which says whether the readings look right on their own
    "last": np.nan,  # reading
    "last_implied": np.nan,
    "surprise": 0,  # minus the log of the chance of the current run of repeats
    "gap": 0,  # samples since the last reading
    # What is usual
    "age": 0,  # readings behind these
    "usual_residual": 0.5,
    "usual_level": 0.5,
    "usual_lean": 0.3,
    "usual_jitter": 1,
    "lag_product": 0,
    "square": 1,
    "repeat_rate": 0,
    "usual_gap": 0,
    "peak_deviation": 0,
    "peak_surprise": 0,
    # Alarms
    "faulty": 0,  # samples for which the alarm has stood
    "history": 0,
    "held": 0,  # whether its readings are kept from the graph
    "silent": 0,
    "streak": 0,  # readings in a row that speak for raising the alarm, or for lifting it
    # Squared residuals, to name the nodes that a change affected
    "energy": 1.5,
}

_NETWORK = {
    "strictness": 1,  # multiplies every alarm level
    "memory": 1,  # the learner's, at the latest refresh
    "settled": 0,  # samples since the start, or that a change left in memory
    "until_refresh": 16,
    "usual_residual": 0,  # means over the sensors at the last sample
    "unrest": 1,
    "crowded": 0,  # whether too many sensors deviate at once for it to be their fault
    "worst_deviation": 1,  # the peaks that most sensors stay under
    "worst_surprise": 1,
    # The block of samples in progress, for the test for change
    "count": 0,
    "roughness": 0,
    "roughness_square": 0,
    "log_energy": 0,
    # What is usual for a block
    "n_blocks": 0,
    "mean": 0,
    "variance": 0,
    "sampling_variance": 0,
    "mean_energy": 0,
    # The same, as they stood when the evidence began
    "reference": 0,
    "reference_spread": 1,
    "reference_energy": 0,
    "rise": 0,  # cumulative sums of the evidence
    "fall": 0,
    "shift": 0,  # in log roughness, once a change is found
    "energy_shift": 0,
    "changed": 0,
}

SENSOR = np.dtype([(name, np.float64) for name in _SENSOR])
NETWORK = np.dtype([(name, np.float64) for name in _NETWORK])


def new_sensors(count: int) -> Floats:
    """One row for each sensor, to view as `SENSOR`."""
    return np.tile(np.array(list(_SENSOR.values()), np.float64), (count, 1))


def new_network() -> Floats:
    """One row, to view as `NETWORK`."""
    return np.array(list(_NETWORK.values()), np.float64)
