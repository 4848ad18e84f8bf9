"""Each reading as the graph's neighbours imply it: what a learner hands on in a river pipeline."""

import numpy as np

from streamgl.arrays import Floats
from streamgl.graph import Graph

_VALUES_A_CHUNK = 1 << 20


def neighbor_mean(graph: Graph, scores: Floats) -> Floats:
    """For samples x nodes, the weighted mean of each node's neighbours that are not NaN; else NaN."""
    sources, targets, weights = graph.edge_arrays
    ends, others = np.concatenate([sources, targets]), np.concatenate([targets, sources])
    weights, means = np.concatenate([weights, weights]), np.empty(scores.shape)
    step = max(_VALUES_A_CHUNK // max(len(ends), 1), 1)
    for start in range(0, len(scores), step):
        chunk = scores[start : start + step]
        places = (np.arange(len(chunk))[:, None] * chunk.shape[1] + ends).ravel()
        usable = ~np.isnan(chunk[:, others])
        sums = np.bincount(places, np.where(usable, chunk[:, others] * weights, 0.0).ravel(), chunk.size)
        with np.errstate(invalid="ignore"):
            chunk = sums / np.bincount(places, (usable * weights).ravel(), chunk.size)
        means[start : start + step] = chunk.reshape(len(means[start : start + step]), scores.shape[1])
    return means
