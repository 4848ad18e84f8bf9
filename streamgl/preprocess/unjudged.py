"""Which sensors cannot be judged, and why."""

from collections.abc import Hashable

import numpy as np

from streamgl.arrays import Flags, Floats, Ints
from streamgl.graph import Graph
from streamgl.inputs.pairs import Restriction

_TRUSTED = 2  # times the least overlap; a node with less weight has edges only by luck
_MOST_COMPARED = 1024  # nodes; any others that have no edges are still named
_ROWS_A_CHUNK = 4096
_MOST_EXAMPLES = 8


def unjudged(
    graph: Graph,
    present: Flags,
    memory: float,
    least_overlap: float,
    causes: dict[str, Flags],
    restriction: Restriction,
) -> dict[Hashable, tuple[str, tuple[Hashable, ...]]]:
    """For each such node, the reason and some of the nodes that it is apart from.

    `present` says who reported in recent samples, which stand for a total weight of `memory`. A node that has
    no edges takes the first of the `causes` that holds for it, unless it has reported too little to tell.
    """
    nodes, is_isolated = graph.nodes, np.ones(len(graph.nodes), np.bool_)
    for ends in graph.edge_arrays[:2]:
        is_isolated[ends] = False
    per_sample = memory / max(len(present), 1)
    weights = np.count_nonzero(present, axis=0) * per_sample
    is_slow = (weights > 0) & (weights < _TRUSTED * least_overlap)
    reasons = dict.fromkeys(np.flatnonzero(is_slow).tolist(), "slow")
    for why, holds in {"silent": (weights == 0) & (len(present) > 0), **causes}.items():
        reasons = dict.fromkeys(np.flatnonzero(holds & is_isolated).tolist(), why) | reasons
    others = np.setdiff1d(np.flatnonzero(weights), list(reasons))
    apart = _apart(
        present, others, weights, (memory + least_overlap) / 2, least_overlap / max(per_sample, 1e-9)
    )
    reasons |= dict.fromkeys(apart, "apart")
    if len(others) > 1:
        why = "slow" if restriction == Restriction() else "barred"
        reasons = dict.fromkeys(np.flatnonzero(is_isolated).tolist(), why) | reasons
    return {
        nodes[node]: (reasons[node], tuple(nodes[other] for other in apart.get(node, ())))
        for node in sorted(reasons)
    }


def _apart(present: Flags, nodes: Ints, weights: Floats, sparse: float, least: float) -> dict[int, list[int]]:
    """For each of `nodes`, others with which it shares under `least` samples. One of the two is `sparse`."""
    nodes = np.sort(nodes[np.argsort(weights[nodes], kind="stable")[:_MOST_COMPARED]])
    if not (weights[nodes] < sparse).any():
        return {}
    shared = np.zeros((len(nodes), len(nodes)))
    for start in range(0, len(present), _ROWS_A_CHUNK):
        reports = present[start : start + _ROWS_A_CHUNK, nodes].astype(np.float32)
        shared += reports.T @ reports
    rows = zip(nodes.tolist(), shared < least, strict=True)
    return {node: nodes[row][:_MOST_EXAMPLES].tolist() for node, row in rows if row.any()}
