"""Each reading as the graph's neighbours imply it: what a learner hands on in a river pipeline."""

import math

import numpy as np

from streamgl.arrays import Floats, Indices
from streamgl.graph import Graph
from streamgl.inputs.limits import LARGEST_READING
from streamgl.inputs.tables import Nodes
from streamgl.kernels.jit import bare_kernel
from streamgl.preprocess.rules import WILD
from streamgl.stream.engine import Engine


def implied(graph: Graph, engine: Engine, standardize: bool, columns: Nodes, values: Floats) -> Floats:
    """Each value's neighbours' mean; failing that itself, its node's mean, or its node's latest."""
    standardizer, sums = engine.standardizer, np.empty((2, len(graph.nodes)))
    estimates = standardizer.without_markers(engine.index.arrange(columns, values).copy())
    center, scale = standardizer.center, standardizer.scale
    if not standardize:
        center[:], scale[:] = 0.0, 1.0
    center[standardizer.is_counter] = np.nan  # it is of the increments, and says nothing of the total
    _imply(estimates, center, scale, WILD if standardize else math.inf, *graph.edge_arrays, sums)
    if (unknown := np.isnan(estimates)).any():
        usual = center if standardize else center * np.nan
        if np.isnan(usual[unknown.any(axis=0)]).any():
            past = standardizer.without_markers(np.vstack([engine.history.samples()[::-1], usual]))
            latest = past[np.isnan(past).argmin(axis=0), np.arange(len(usual))]
            usual = np.where(np.isnan(usual), latest, usual)
        estimates = np.where(unknown, usual, estimates)
    if columns == graph.nodes:
        return estimates
    places = engine.index.places(columns)
    result = np.where(np.abs(values) < LARGEST_READING, values, np.nan)
    result[:, places >= 0] = estimates[:, places[places >= 0]]
    return result


@bare_kernel
def _imply(
    samples: Floats,
    center: Floats,
    scale: Floats,
    wild: float,
    sources: Indices,
    targets: Indices,
    weights: Floats,
    sums: Floats,
) -> None:
    """Replace each reading by the weighted mean of its neighbours' scores, where some are not wild."""
    for sample in samples:
        sums[:] = 0.0
        for edge in range(len(weights)):
            for node, other in (sources[edge], targets[edge]), (targets[edge], sources[edge]):
                score = (sample[other] - center[other]) / scale[other]
                if abs(score) < wild:
                    sums[0, node] += weights[edge] * score
                    sums[1, node] += weights[edge]
        for node in range(len(sample)):
            mean = center[node] + scale[node] * sums[0, node] / sums[1, node]
            sample[node] = mean if mean == mean else sample[node]
