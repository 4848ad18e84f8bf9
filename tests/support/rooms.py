"""Thermometers whose gaps can be filled."""

import numpy as np
from scipy.signal import lfilter

NOISE = 0.1


def rooms(n_samples=800, seed=0):
    """Three rooms of four thermometers, near 20 degrees. The rooms drift, partly together."""
    random = np.random.default_rng(seed)
    drifts = lfilter([0.4], [1, -0.95], random.normal(size=(n_samples, 4)), axis=0)
    return (
        20 + (drifts[:, :1] + drifts[:, 1:]).repeat(4, axis=1) + NOISE * random.normal(size=(n_samples, 12))
    )
