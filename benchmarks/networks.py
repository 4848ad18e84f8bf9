"""Readings from networks of known wiring, made from their physics with seeded layouts and demands."""

import numpy as np
from scipy.signal import lfilter
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial import Delaunay, distance_matrix

from streamgl.arrays import Floats, Ints
from streamgl.simulations import Scenario, geometric

Wired = tuple[Floats, set[tuple[int, int]]]

_NOISE = 0.01  # of each sensor's standard deviation


def smooth_field(size: int, n_samples: int, seed: int, correlation: float = 0.0) -> Wired:
    scenario = Scenario(geometric(size, seed=seed), n_samples=n_samples, correlation=correlation, seed=seed)
    return scenario.table(), {(source, target) for source, target, _ in scenario.graph_at(0).edges()}  # type: ignore[misc]


def power_grid(size: int, n_loops: int, n_samples: int, seed: int) -> Wired:
    """Voltages at the buses, from an AC power flow under varying loads."""
    random = np.random.default_rng(seed)
    ends, incidence, lengths = _layout(size, n_loops, random)
    impedances = lengths * random.uniform(0.5, 1.5, len(ends)) * (1 + 0.7j)
    response = np.linalg.inv(incidence.T @ (incidence / impedances[:, None]))
    loads = _demands(size, n_samples, random) * (1 + 0.4j)
    loads *= 0.05 / np.abs(loads @ response).max()  # the worst drop is about 5%
    voltages = np.ones_like(loads)
    for _ in range(10):
        voltages = 1 - np.conj(loads / voltages) @ response
    return _measured(np.abs(voltages), ends, random)


def water_network(size: int, n_loops: int, n_samples: int, seed: int) -> Wired:
    """Heads at the junctions, with Hazen and Williams's losses, by Todini and Pilati's iteration."""
    random = np.random.default_rng(seed)
    ends, incidence, lengths = _layout(size, n_loops, random)
    demands = _demands(size, n_samples, random)
    flows = np.linalg.lstsq(incidence.T, -demands.mean(axis=0))[0]
    # Pipes are sized for what they carry.
    resistances = lengths * random.uniform(0.5, 1.5, len(ends)) / (np.abs(flows) + 1) ** 1.5
    heads = np.empty_like(demands)
    for sample, demand in enumerate(demands):
        for _ in range(4 if sample else 20):
            conductances = 1 / (1.852 * resistances * (np.abs(flows) + 1e-4) ** 0.852)
            flows = flows * (1 - 1 / 1.852)
            balance = incidence.T @ (conductances[:, None] * incidence)
            heads[sample] = np.linalg.solve(balance, -demand - incidence.T @ flows)
            flows += conductances * (incidence @ heads[sample])
    return _measured(heads, ends, random)


def _layout(size: int, n_loops: int, random: np.random.Generator) -> tuple[Ints, Floats, Floats]:
    """The shortest tree over scattered points, and a few more short lines. Point `size` is the source."""
    points = random.random((size + 1, 2))
    distances = distance_matrix(points, points)
    tree = {tuple(sorted(pair)) for pair in np.transpose(minimum_spanning_tree(distances).nonzero()).tolist()}
    near = {tuple(sorted(pair)) for pair in Delaunay(points).simplices[:, :2].tolist()} - tree
    spare = sorted(near, key=distances.__getitem__)[: 4 * n_loops]
    ends = np.array([*sorted(tree), *random.permutation(spare)[:n_loops]])
    incidence = np.eye(size + 1)[ends[:, 0]] - np.eye(size + 1)[ends[:, 1]]
    return ends, incidence[:, :size], distances[ends[:, 0], ends[:, 1]] + 0.02


def _demands(size: int, n_samples: int, random: np.random.Generator) -> Floats:
    """A daily cycle that all share, and each one's own swings."""
    own = lfilter([0.8], [1, -0.6], random.normal(size=(n_samples, size)), axis=0)
    cycle = np.sin(2 * np.pi * np.arange(n_samples) / 48)[:, None]
    return np.asarray(random.uniform(0.3, 1.7, size) * np.maximum(1 + 0.2 * cycle + 0.25 * own, 0.05))


def _measured(values: Floats, ends: Ints, random: np.random.Generator) -> Wired:
    noise = _NOISE * values.std(axis=0) * random.normal(size=values.shape)
    return values + noise, {(source, target) for source, target in ends.tolist() if target < values.shape[1]}
