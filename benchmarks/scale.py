"""One large network: time and peak memory by size, beside scikit-learn's exact nearest neighbours.

    python -m benchmarks.scale [--nodes N ...] [--half-life-nodes N ...] [--allowed-nodes N ...] [--random]

Each measurement runs in a process of its own, whose peak includes Python, the libraries and the table.
"""

import argparse
import math
import resource
import tempfile
from collections import deque
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from benchmarks.common import duration, print_header, print_row, seconds

WINDOW, LATER = 256, 256


def write_table(path: Path, size: int, random: bool) -> list[float]:
    from streamgl.simulations import Scenario, erdos_renyi, geometric

    network = erdos_renyi(size, 8 / size) if random else geometric(size)
    np.save(path, Scenario(network, [], WINDOW + LATER).table(WINDOW + LATER))
    return []


def stream(path: Path, window: int | None) -> list[float]:
    """Seconds to the first graph, seconds a later sample, and the peak in bytes."""
    from streamgl import GraphLearner

    table = np.load(path)
    deque(GraphLearner(window=window).track(table[:, :600]), maxlen=0)  # loads the kernels
    learner = GraphLearner(window=window)
    first = seconds(lambda: (learner.learn_many(table[:WINDOW]), learner.graph))
    bounds: list[float] = []
    later = seconds(lambda: bounds.extend(graph.error_bound for graph in learner.track(table[WINDOW:])))
    assert max(bounds) <= learner.tol
    return [first, later / LATER, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024]


def restricted(size: int) -> list[float]:
    """Seconds to the first graph of sensors on a grid, each allowed its 20 nearest; and the bytes it adds."""
    from scipy.ndimage import gaussian_filter

    from streamgl import GraphLearner

    side, rng = math.isqrt(size), np.random.default_rng(0)
    table = np.empty((WINDOW, side, side))
    for field in table:
        gaussian_filter(rng.normal(size=field.shape), 1.5, mode="wrap", output=field)
    grid = np.arange(side * side).reshape(side, side)
    steps = [(down, right) for down in range(3) for right in range(-2, 3) if (down, right) > (0, 0)]
    near = [np.roll(grid, step, (0, 1)).ravel() for step in steps if np.hypot(*step) < 2.5]
    pairs = np.column_stack([np.tile(grid.ravel(), len(near)), np.concatenate(near)])
    del near

    def first_graph(allowed: np.ndarray, n_nodes: int) -> None:
        learner = GraphLearner(allowed=allowed)
        learner.learn_many(table.reshape(WINDOW, -1)[:, :n_nodes])
        assert learner.graph.error_bound <= learner.tol

    first_graph(pairs[:5000], 5000)  # loads the kernels
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    spent = seconds(lambda: first_graph(pairs, side * side))
    return [spent, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) * 1024]


def whole_table(path: Path) -> list[float]:
    from streamgl import learn_graph

    table = np.load(path, mmap_mode="r")[:WINDOW]
    learn_graph(table[:, :600])
    return [seconds(lambda: learn_graph(table))]


def nearest_neighbors(path: Path) -> list[float]:
    from sklearn.neighbors import kneighbors_graph

    points = np.load(path)[:WINDOW].T.copy()
    kneighbors_graph(points[:500], 6)
    return [seconds(lambda: kneighbors_graph(points, 6, n_jobs=-1))]


def alone(work: Callable[..., list[float]], *arguments: object) -> list[float]:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--nodes", type=int, nargs="*", default=[1000, 10_000, 30_000, 100_000])
    parser.add_argument("--half-life-nodes", type=int, nargs="*", default=[1000, 10_000, 20_000])
    parser.add_argument("--allowed-nodes", type=int, nargs="*", default=[1_000_000])
    parser.add_argument("--random", action="store_true", help="an Erdos-Renyi network, not a geometric one")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.npy"
        print_header(
            "nodes", "first graph", "`learn_graph`", "scikit-learn", "later sample", "first / later", "peak"
        )
        for size in arguments.nodes:
            alone(write_table, path, size, arguments.random)
            first, later, peak = alone(stream, path, WINDOW)
            times = first, *alone(whole_table, path), *alone(nearest_neighbors, path), later
            print_row(f"{size:,}", *map(duration, times), f"{first / later:.0f}x", f"{peak / 1e9:.2f} GB")
        print_header("nodes, with a half-life", "first graph", "later sample", "peak")
        for size in arguments.half_life_nodes:
            alone(write_table, path, size, arguments.random)
            first, later, peak = alone(stream, path, None)
            print_row(f"{size:,}", duration(first), duration(later), f"{peak / 1e9:.2f} GB")
    print_header("nodes, with 20 allowed each", "first graph", "memory beyond the table")
    for size in arguments.allowed_nodes:
        first, added = alone(restricted, size)
        print_row(f"{size:,}", duration(first), f"{added / 1e9:.2f} GB")


if __name__ == "__main__":
    main()
