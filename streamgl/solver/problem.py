"""The problem and its answer, as they pass between the parts of the solver.

    minimise over w >= 0:   2 w'e + beta |w|^2 - alpha sum_i log(degree_i)

Arrays over pairs or nodes are 1-D for one problem, or have `LANES` columns for as many problems on the same
pairs, solved side by side in the lanes of a SIMD register.
"""

import math
import warnings
from collections.abc import Hashable
from typing import NamedTuple

from streamgl.arrays import Floats, Indices
from streamgl.errors import ConvergenceWarning
from streamgl.graph import Graph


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
    """Weights, some of which may be 0, and a bound on their relative error."""

    problem: Problem
    weights: Pairs
    bound: float
    iterations: int

    @property
    def converged(self) -> bool:
        return self.bound <= self.problem.tol

    def warning_if_short(self) -> "Optimum":
        if not self.converged:
            message = (
                f"the solver stopped short of tol={self.problem.tol:g}; each graph's error_bound says by how "
                "much. Float64 cannot resolve distances this large against alpha and beta; standardising "
                "avoids them"
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def graph(self, nodes: tuple[Hashable, ...], n_samples: int = 0, time: float | None = None) -> Graph:
        sources, targets, weights = self.weights
        edges = (weights > 0).nonzero()[0]
        return Graph(
            nodes,
            sources[edges],
            targets[edges],
            weights[edges],
            *self.problem[:2],
            self.bound,
            n_samples,
            time,
        )
