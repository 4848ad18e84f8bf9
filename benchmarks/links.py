"""How well the links find known wiring, beside their rivals, and how often they see links in nothing.

python -m benchmarks.links [--quick]
"""

import argparse
import csv
import warnings
from collections.abc import Callable, Iterator

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.signal import lfilter

from benchmarks.common import data_folder, duration, fastest, print_header, print_row, seconds
from benchmarks.networks import Wired, power_grid, smooth_field, water_network
from streamgl import learn_graph, learn_links
from streamgl.arrays import Floats
from streamgl.edge_set import EdgeSet

Pairs = set[tuple[int, int]]

TOPOLOGIES = ("danube_floods", "feeder33", "hanoi", "netsim2", "netsim3")
SEEDS = (101, 102, 103)
UNRELATED: dict[str, Callable[[Floats], Floats]] = {
    "white noise": lambda noise: noise,
    "log-normal noise": np.exp,
    "showers": lambda noise: np.maximum(noise - 1.6, 0),
    "slow, 0.9 in time": lambda noise: lfilter([1], [1, -0.9], noise, axis=0),
    "slow, 0.99 in time": lambda noise: lfilter([1], [1, -0.99], noise, axis=0),
    "moving averages": lambda noise: lfilter(np.ones(30), [1], noise, axis=0),
    "smooth": lambda noise: gaussian_filter1d(noise, 15, axis=0),
    "random walks": lambda noise: noise.cumsum(axis=0),
    "random walks, noisy": lambda noise: noise.cumsum(axis=0) + 5 * np.roll(noise, 1, axis=1)[::-1],
}


def recorded() -> Iterator[tuple[str, list[Wired]]]:
    folder = data_folder()
    if folder is None:
        print("\nSTREAMGL_DATA names no folder, so the public networks are left out.")
        return
    for name in TOPOLOGIES:
        header, *rows = csv.reader((folder / f"topologies/{name}.csv").read_text().splitlines())
        _, *edges = csv.reader((folder / f"topologies/{name}.edges.csv").read_text().splitlines())
        ends = [sorted(map(header.index, edge)) for edge in edges]
        yield name, [(np.array(rows, float), {(source, target) for source, target in ends})]


def simulated() -> Iterator[tuple[str, list[Wired]]]:
    yield "radial feeders, 40 buses", [power_grid(40, 0, 600, seed) for seed in SEEDS]
    yield "meshed grids, 60 buses", [power_grid(60, 12, 600, seed) for seed in SEEDS]
    yield "looped pipes, 40 junctions", [water_network(40, 5, 600, seed) for seed in SEEDS]
    yield "geometric, 200 nodes", [smooth_field(200, 720, seed) for seed in SEEDS]
    yield "the same, 0.9 in time", [smooth_field(200, 720, seed, 0.9) for seed in SEEDS]


def pairs_of(edges: EdgeSet) -> Pairs:
    return set(zip(*(ends.tolist() for ends in edges.edge_arrays[:2]), strict=True))


def graphical_lasso(table: Floats) -> Pairs:
    from sklearn.covariance import GraphicalLassoCV

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            precision = GraphicalLassoCV().fit((table - table.mean(axis=0)) / table.std(axis=0)).precision_
        except FloatingPointError:  # it gives up on nearly collinear sensors
            return set()
    return {(source, target) for source, target in np.argwhere(np.triu(precision, 1)).tolist()}


def strongest_partials(table: Floats, count: int) -> Pairs:
    precision = np.linalg.inv(np.corrcoef(table.T))
    partials = -precision / np.sqrt(np.outer(precision.diagonal(), precision.diagonal()))
    sources, targets = np.triu_indices(len(partials), 1)
    best = np.argsort(-partials[sources, targets])[:count]
    return set(zip(sources[best].tolist(), targets[best].tolist(), strict=True))


def f1(found: Pairs, true: Pairs) -> float:
    return 2 * len(found & true) / (len(found) + len(true))


def compare(name: str, cases: list[Wired], largest_lasso: int) -> list[float]:
    table = cases[0][0]
    scores = [
        float(np.mean([f1(find(table, len(true)), true) for table, true in cases]))
        for find in (
            lambda table, _: pairs_of(learn_links(table)),
            lambda table, _: pairs_of(learn_graph(table)),
            strongest_partials,
        )
    ]
    lasso, lasso_time = np.nan, "-"
    if table.shape[1] <= largest_lasso:
        found: list[float] = []
        spent = seconds(lambda: found.extend(f1(graphical_lasso(table), true) for table, true in cases))
        lasso, lasso_time = float(np.mean(found)), duration(spent / len(cases))
    (own_time,) = fastest(lambda: learn_links(table), rounds=3)
    print_row(
        name,
        *(f"{score:.2f}".replace("nan", "-") for score in (*scores, lasso)),
        duration(own_time),
        lasso_time,
    )
    return [*scores, lasso]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--quick", action="store_true", help="no graphical lasso beyond 100 nodes, which takes minutes"
    )
    largest_lasso = 100 if parser.parse_args().quick else 1000
    rivals = "graph", "partial correlations, told the count", "GraphicalLassoCV"
    print_header("edge F1", "links", *rivals, "time of links", "of the lasso")
    if rows := [compare(name, cases, largest_lasso) for name, cases in recorded()]:
        print_row("mean of those", *(f"{score:.2f}" for score in np.mean(rows, axis=0)), "", "")
    for name, cases in simulated():
        compare(name, cases, largest_lasso)

    shapes, n_runs = ((200, 10), (1000, 30), (500, 100)), 50
    print_header(f"share of {n_runs} runs with any link", *(f"{rows} x {size}" for rows, size in shapes))
    random = np.random.default_rng(0)
    for name, shaped in UNRELATED.items():
        runs = (
            [learn_links(shaped(random.normal(size=s))).n_edges > 0 for _ in range(n_runs)] for s in shapes
        )
        print_row(name, *(f"{np.mean(any_link):.2f}" for any_link in runs))


if __name__ == "__main__":
    main()
