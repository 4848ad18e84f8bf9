"""The problem and its answer, as they pass between the parts of the solver.

    minimise over w >= 0:   2 w'e + beta |w|^2 - alpha sum_i log(degree_i)

Arrays over pairs or nodes are 1-D for one problem, or have `LANES` columns for as many problems on the same
pairs, solved side by side in the lanes of a SIMD register.
"""

import math
import warnings
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from streamgl.arrays import Floats, Indices, Ints
from streamgl.errors import ConvergenceWarning
from streamgl.graph import Graph
from streamgl.kernels.jit import bare_kernel


class Problem(NamedTuple):
    alpha: float
    beta: float
    tol: float

    @property
    def unit(self) -> float:
        """The natural size of a distance or a dual."""
        return math.sqrt(self.alpha) * math.sqrt(self.beta)


class Pairs(NamedTuple):
    """Pairs of nodes, source < target and sorted, with their distances or their weights."""

    sources: Indices
    targets: Indices
    values: Floats


class Optimum(NamedTuple):
    """Weights (some may be 0), and for each lane a bound on their relative error."""

    problem: Problem
    weights: Pairs
    bounds: list[float]
    iterations: int

    @property
    def converged(self) -> bool:
        return max(self.bounds) <= self.problem.tol

    def warning_if_short(self) -> "Optimum":
        if not self.converged:
            message = (
                f"the solver stopped short of tol={self.problem.tol:g}; each graph's error_bound says by how "
                "much. Float64 cannot resolve distances this large against alpha and beta; standardising "
                "avoids them"
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def graphs(
        self, nodes: tuple[Hashable, ...], n_samples: int = 0, times: Sequence[float | None] = (None,)
    ) -> list[Graph]:
        """A graph for each of the first `len(times)` lanes, the first after `n_samples` samples."""
        sources, targets, weights = self.weights
        room = len(sources) * len(times) + 1
        ends, kept, stops = np.empty((2, room), np.uint32), np.empty(room), np.empty(len(times), np.int64)
        _gather_edges(sources, targets, weights.reshape(-1), len(self.bounds), ends, kept, stops)
        first, second = ends[0], ends[1]
        alpha, beta, _ = self.problem
        graphs, start = [], 0
        for stop, bound, time in zip(stops.tolist(), self.bounds, times, strict=False):
            edges = slice(start, stop)
            graphs.append(
                Graph(nodes, first[edges], second[edges], kept[edges], alpha, beta, bound, n_samples, time)
            )
            start, n_samples = stop, n_samples + 1
        return graphs


@bare_kernel
def _gather_edges(
    sources: Indices, targets: Indices, weights: Floats, lanes: int, ends: Indices, kept: Floats, stops: Ints
) -> None:
    count = np.uint64(0)
    for lane in range(len(stops)):
        for pair in range(len(sources)):
            weight = weights[np.uint64(pair * lanes + lane)]
            ends[0, count], ends[1, count], kept[count] = sources[pair], targets[pair], weight
            count += np.uint64(weight > 0.0)
        stops[lane] = count
