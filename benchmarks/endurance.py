"""A long stream with endless churn: memory, speed and numerical drift, stretch by stretch.

    python -m benchmarks.endurance [--samples 10000000]

Of 50 sensors, one is replaced every 1000 samples. Two more become exact duplicates early on, so that their
distance decays through the denormal range, and two stop overlapping, so that their weight does.
"""

import argparse

import numpy as np
import psutil
from scipy.spatial.distance import squareform

from benchmarks.common import duration, print_header, print_row, seconds
from streamgl import GraphLearner
from streamgl.arrays import Floats
from streamgl.simulations import distance_to_optimum

CHURNING, BLOCK, REMEMBERED_BLOCKS = 50, 1000, 60


def block(number: int) -> tuple[tuple[object, ...], Floats]:
    rng = np.random.default_rng(number)
    values = 1e6 + rng.normal(size=(BLOCK, CHURNING + 4)).cumsum(axis=1)
    if number:
        values[:, 1] = values[:, 0]
        values[::2, 2] = values[1::2, 3] = np.nan
    return ("twin a", "twin b", "odd", "even", *range(number, number + CHURNING)), values


def drift(learner: GraphLearner, n_blocks: int) -> float:
    """The worst relative error of a distance from one node, against the definition."""
    distances = dict(
        zip(learner.nodes, squareform(learner.distances)[learner.nodes.index("twin a")], strict=True)
    )
    sums, overlaps = dict.fromkeys(distances, 0.0), dict.fromkeys(distances, 0.0)
    for number in range(max(n_blocks - REMEMBERED_BLOCKS, 0), n_blocks):
        names, values = block(number)
        weights = 2.0 ** (-((n_blocks - number) * BLOCK - 1 - np.arange(BLOCK)) / 500)
        for name, squares in zip(names, ((values - values[:, :1]) ** 2).T, strict=True):
            if name in sums:
                sums[name] += np.nansum(weights * squares)
                overlaps[name] += weights @ np.isfinite(squares)
    judged = [name for name, value in distances.items() if 1e-9 < value < np.inf]
    return max(abs(distances[name] * overlaps[name] / sums[name] - 1) for name in judged)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--samples", type=int, default=10_000_000)
    n_blocks = parser.parse_args().samples // BLOCK
    # Raw distances can be checked against their definition; the default learner runs beside them.
    raw, default = GraphLearner(standardize=False), GraphLearner()
    print_header(
        "samples", "nodes", "a sample: default", "raw", "resident", "error of a distance", "of the graph"
    )
    for stretch in np.array_split(np.arange(n_blocks), 5):
        spent = np.zeros(2)
        for number in stretch.tolist():
            names, values = block(number)
            for which, learner in enumerate((default, raw)):
                spent[which] += seconds(lambda: learner.learn_many(values, nodes=names))  # noqa: B023
        print_row(
            f"{raw.n_samples:,}",
            len(default.nodes),
            *map(duration, spent / len(stretch) / BLOCK),
            f"{psutil.Process().memory_info().rss / 1e6:.0f} MB",
            f"{drift(raw, number + 1):.0e}",
            f"{distance_to_optimum(default.graph, default.distances):.0e}",
        )


if __name__ == "__main__":
    main()
