"""Experiment 4: the share of learned edges that join true neighbours, on real recordings."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.distance import squareform

from streamgl.arrays import Floats
from streamgl.batch import learn_graph
from streamgl.graph import Graph
from streamgl.simulations import edge_scores
from streamgl.simulations.experiments import common, data
from streamgl.simulations.measures import graph_of

DEGREES = (2, 3, 4, 5, 6, 7, 8)
TABULATED = DEGREES.index(5)
PENALTIES = (0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1, 0.05)


def run(folder: Path | None) -> Any:
    loaders = {"Molene": data.molene, "Los Angeles": data.los_angeles, "ECoG grid": data.ecog}
    recordings = {title: load(folder) for title, load in loaders.items()}
    figure, axes = common.new_figure(1, 3, sharey=True)
    common.print_header("data", "edges", common.OURS, "correlations", "nearest neighbours", "graphical lasso")
    for (title, recording), plot in zip(recordings.items(), axes.flat, strict=True):
        counts, shares = compare(recording, DEGREES)
        size = recording.table.shape[1]
        for name, share in shares.items():
            plot.plot(2 * np.array(counts) / size, share, ".-", color=common.colour(name), label=name)
        plot.set(title=f"{title}, N = {size}", xlabel="mean degree")
        common.print_row(title, counts[TABULATED], *(f"{share[TABULATED]:.2f}" for share in shares.values()))
    axes[0, 0].set(ylabel="share of true neighbours")
    common.add_legend(figure)
    return figure


def compare(recording: data.Recording, degrees: tuple[int, ...]) -> tuple[list[int], dict[str, list[float]]]:
    """Our edge count at each degree, and each method's share of true neighbours among that many edges."""
    table, truth = recording
    ours = [learn_graph(table, degree=degree) for degree in degrees]
    counts = [graph.n_edges for graph in ours]
    correlation = np.asarray(np.corrcoef(table.T))
    # First every node's nearest, then every node's second nearest, and so on. Ties go to the closer pair.
    rank = np.argsort(np.argsort(-correlation))
    rivals = {
        "strongest correlations": [correlation],
        "nearest neighbours": [correlation / 4 - np.minimum(rank, rank.T) + len(rank)],
        "graphical lasso, best penalty": list(_partial_correlations(correlation)),
    }
    shares = {common.OURS: [edge_scores(graph, truth).precision for graph in ours]}
    for name, rankings in rivals.items():
        shares[name] = [max(_share(scores, count, truth) for scores in rankings) for count in counts]
    return counts, shares


def _share(scores: Floats, count: int, truth: Graph) -> float:
    """True neighbours among the `count` pairs that score highest. A pair needs a positive score to count."""
    pairs = squareform(scores, checks=False)
    pairs[np.argsort(-pairs)[count:]] = 0
    chosen = graph_of(pairs, truth.nodes)
    return edge_scores(chosen, truth).precision * chosen.n_edges / count


def _partial_correlations(correlation: Floats) -> Iterator[Floats]:
    """The graphical lasso's estimate at each of `PENALTIES` for which it is not too ill-conditioned."""
    from sklearn.covariance import graphical_lasso
    from sklearn.exceptions import ConvergenceWarning

    for penalty in PENALTIES:
        try:
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                precision = graphical_lasso(correlation, penalty, enet_tol=1e-6)[1]
        except FloatingPointError:
            continue
        scale = np.sqrt(np.diag(precision))
        yield -precision / np.outer(scale, scale)
