"""Streams that the monitor's tests share."""

from streamgl.simulations import Scenario, geometric


def stream(n_samples, faults=(), changes=(), size=40, seed=0, **options):
    network = geometric(size, seed=seed)
    return Scenario(network, changes, n_samples, faults=faults, seed=seed, **options).table()


def told(events):
    return [(event.type, *event.nodes) for event in events]


def timed(events):
    return [(event.n_samples, event.type, event.nodes) for event in events]
