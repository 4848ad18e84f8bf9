"""How good a learned graph is: against the truth, against the exact optimum, and after a change."""

import math
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from streamgl.arrays import Floats, Ints
from streamgl.edge_set import EdgeSet
from streamgl.graph import Graph
from streamgl.simulations.network import locate, require


class EdgeScores(NamedTuple):
    precision: float
    recall: float
    f1: float


def edge_scores(learned: EdgeSet, truth: EdgeSet, threshold: float = 0.0) -> EdgeScores:
    """How well the `learned` edges match the `truth`, by node name. They count if stronger than `threshold`.

    Either may be a graph or links. A ratio with nothing to count is 1 if both are empty, and otherwise 0.

    >>> edge_scores(Graph.from_edges([("a", "b", 1)]), Graph.from_edges([("b", "a", 1), ("b", "c", 1)]))[:2]
    (1.0, 0.5)
    """
    nodes = tuple(dict.fromkeys((*truth.nodes, *learned.nodes)))
    found, true = _pairs(learned, nodes)[np.abs(learned.edge_arrays[2]) > threshold], _pairs(truth, nodes)
    if not len(found) + len(true):
        return EdgeScores(1.0, 1.0, 1.0)
    hits = len(np.intersect1d(found, true, assume_unique=True))
    return EdgeScores(
        hits / max(len(found), 1), hits / max(len(true), 1), 2 * hits / (len(found) + len(true))
    )


def relative_error(weights: Graph | Floats, optimum: Graph | Floats) -> float:
    """`|weights - optimum| / |optimum|`. Two graphs are matched by node name; arrays are in `pdist` order.

    >>> relative_error(np.array([3.0, 5.0, 0.0]), np.array([3.0, 4.0, 0.0]))
    0.2
    """
    if isinstance(weights, Graph) and isinstance(optimum, Graph):
        nodes = tuple(dict.fromkeys((*optimum.nodes, *weights.nodes)))
        pairs = np.concatenate([_pairs(weights, nodes), _pairs(optimum, nodes)])
        exact = optimum.edge_arrays[2]
        signed = np.concatenate([weights.edge_arrays[2], -exact])
        difference: Any = np.bincount(np.unique(pairs, return_inverse=True)[1], signed)
    else:
        found, exact = (pair_weights(w) if isinstance(w, Graph) else w for w in (weights, optimum))
        require(found.shape == exact.shape, f"there are {len(found)} weights to compare with {len(exact)}")
        difference = found - exact
    error, norm = float(np.linalg.norm(difference)), float(np.linalg.norm(exact))
    return error / norm if norm else math.inf if error else 0.0


def distance_to_optimum(graph: Graph, distances: Floats) -> float:
    """The relative error of `graph` for its own `alpha` and `beta`, given the learner's `distances`.

    >>> from streamgl import GraphLearner
    >>> learner = GraphLearner(degree=2)
    >>> learner.learn_many(np.random.default_rng(0).normal(size=(50, 6)))
    >>> distance_to_optimum(learner.graph, learner.distances) < learner.tol
    True
    """
    return relative_error(pair_weights(graph), optimum(distances, graph.alpha, graph.beta))


def optimum(distances: Floats, alpha: float = 1.0, beta: float = 1.0, tol: float = 1e-9) -> Floats:
    """The optimal weights for `distances`, `alpha` and `beta`, in `pdist` order, certified to within `tol`.

    >>> optimum(np.array([0.0])).round(6).tolist()
    [1.0]
    """
    from streamgl.solver import solve

    solution = solve(distances, alpha=alpha, beta=beta, tol=tol)
    require(solution.converged, f"the optimum could not be certified to {tol}; pass a larger tol")
    return pair_weights(solution.graph)


def recovery_time(samples: Iterable[int], scores: Iterable[float], change: int, level: float) -> float:
    """Samples from `change` until the score is at `level` to stay; infinite if it ends below.

    `scores[k]` is the score after `samples[k]` samples. End both before any later change.

    >>> recovery_time([100, 200, 300, 400], [0.9, 0.5, 0.7, 0.9], change=150, level=0.8)
    250
    """
    recovered: float = change
    for sample, score in zip(samples, scores, strict=True):
        if sample > change:
            recovered = min(recovered, sample) if score >= level else math.inf
    return recovered - change


def pair_weights(graph: Graph) -> Floats:
    """The weight of every pair, in `pdist` order."""
    size = len(graph.nodes)
    sources, targets = (ends.astype(np.int64) for ends in graph.edge_arrays[:2])
    weights = np.zeros(size * (size - 1) // 2)
    weights[sources * (2 * size - sources - 3) // 2 + targets - 1] = graph.edge_arrays[2]
    return weights


def graph_of(weights: Floats, nodes: Sequence[Hashable]) -> Graph:
    """The graph of the positive entries of `weights`, in `pdist` order. It carries no certificate."""
    kept = weights > 0
    sources, targets = (ends[kept].astype(np.uint32) for ends in np.triu_indices(len(nodes), 1))
    return Graph(tuple(nodes), sources, targets, weights[kept], error_bound=math.inf)


def _pairs(graph: EdgeSet, nodes: tuple[Hashable, ...]) -> Ints:
    """A number for each edge, the same for that pair of `nodes` in any graph."""
    position = locate(nodes, graph.nodes)
    sources, targets = (position[ends] for ends in graph.edge_arrays[:2])
    pairs: Ints = np.minimum(sources, targets) * len(nodes) + np.maximum(sources, targets)
    return pairs
