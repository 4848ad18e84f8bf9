"""Streams that the monitor's tests share."""

import numpy as np
from scipy.signal import lfilter

from streamgl.simulations import Scenario, geometric

DAY = 96


def stream(n_samples, faults=(), changes=(), size=40, seed=0, **options):
    network = geometric(size, seed=seed)
    return Scenario(network, changes, n_samples, faults=faults, seed=seed, **options).table()


def room(n_samples, seed=0, size=12, day=DAY):
    """Thermometers on one daily cycle of 3 degrees either way, with noise of 0.1."""
    rng = np.random.default_rng(seed)
    cycle = 3 * np.sin(2 * np.pi * np.arange(n_samples) / day)
    return 20 + rng.uniform(-1, 1, size) + cycle[:, None] + rng.normal(0, 0.1, (n_samples, size))


def wandering(rng, n_samples, size, correlation=0.9):
    """Independent series of variance 1, correlated in time."""
    shocks = rng.normal(0, np.sqrt(1 - correlation**2), (n_samples + 200, size))
    return lfilter([1], [1, -correlation], shocks, axis=0)[200:]


def told(events):
    return [(event.type, *event.nodes) for event in events]


def timed(events):
    return [(event.n_samples, event.type, event.nodes) for event in events]


def episode(*nodes):
    return [("sensor_fault", *nodes), ("sensor_recovered", *nodes)]


def as_sample(row):
    return {node: value for node, value in enumerate(row.tolist()) if value == value}
