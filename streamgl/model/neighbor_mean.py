"""Each reading as the graph's neighbours imply it: what a learner hands on in a river pipeline."""

import math

import numpy as np

from streamgl.arrays import Floats
from streamgl.graph import Graph
from streamgl.inputs.limits import LARGEST_READING
from streamgl.inputs.tables import Nodes
from streamgl.preprocess.rules import WILD
from streamgl.stream.engine import Engine

_VALUES_A_CHUNK = 1 << 20


def implied(graph: Graph, engine: Engine, standardize: bool, columns: Nodes, values: Floats) -> Floats:
    """Each value's neighbours' mean; failing that itself, its node's mean, or its node's latest."""
    standardizer = engine.standardizer
    own = standardizer.without_markers(engine.index.arrange(columns, values).copy())
    # A counter's statistics are of its increments, and say nothing of its total.
    mean = np.where(standardizer.is_counter, np.nan, standardizer.center)
    center, scale = (
        (mean, standardizer.scale) if standardize else (np.where(standardizer.is_counter, np.nan, 0), 1.0)
    )
    scores = (own - center) / scale
    scores[np.abs(scores) >= (WILD if standardize else math.inf)] = np.nan
    estimates = _filled(_filled(center + scale * _neighbor_mean(graph, scores), own), mean)
    if np.isnan(estimates).any() and len(
        past := standardizer.without_markers(engine.history.samples()[::-1])
    ):
        estimates = _filled(estimates, past[np.isnan(past).argmin(axis=0), np.arange(past.shape[1])])
    places = engine.index.places(columns)
    result = np.where(np.abs(values) < LARGEST_READING, values, np.nan)
    result[:, places >= 0] = estimates[:, places[places >= 0]]
    return result


def _filled(values: Floats, fallback: Floats) -> Floats:
    return np.where(np.isnan(values), fallback, values)


def _neighbor_mean(graph: Graph, scores: Floats) -> Floats:
    """For samples x nodes, the weighted mean of each node's neighbours that are not NaN; else NaN."""
    sources, targets, weights = graph.edge_arrays
    ends, others = np.concatenate([sources, targets]), np.concatenate([targets, sources])
    weights, means = np.concatenate([weights, weights]), np.empty(scores.shape)
    step = max(_VALUES_A_CHUNK // max(len(ends), 1), 1)
    for start in range(0, len(scores), step):
        theirs, chunk = scores[start : start + step, others], means[start : start + step]
        places = (np.arange(len(chunk))[:, None] * chunk.shape[1] + ends).ravel()
        usable = ~np.isnan(theirs)
        sums = np.bincount(places, np.where(usable, theirs * weights, 0.0).ravel(), chunk.size)
        with np.errstate(invalid="ignore"):
            chunk.ravel()[:] = sums / np.bincount(places, (usable * weights).ravel(), chunk.size)
    return means
