"""`learn_graph`: one graph for a whole table."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from streamgl.distances.sampled import source_of
from streamgl.distances.source import Judging, restricted
from streamgl.graph import Graph
from streamgl.inputs.limits import LARGEST_READING
from streamgl.inputs.pairs import Restriction, as_pairs
from streamgl.inputs.tables import as_table, require_distinct
from streamgl.inputs.times import disorder
from streamgl.preprocess.findings import Findings
from streamgl.preprocess.rules import Overrules, Rules
from streamgl.preprocess.unjudged import unjudged
from streamgl.preprocess.whole import scores_of
from streamgl.stream.fitting import fit
from streamgl.stream.schedule import least_overlap
from streamgl.stream.settings import DEGREE, TOL, checked_sparsity


class TableGraph(Graph):
    """The graph of a whole table, with the `findings` about its sensors."""

    __slots__ = ("_findings",)

    def __init__(self, graph: Graph, findings: Findings) -> None:
        sources, targets, weights = graph.edge_arrays
        facts = graph.alpha, graph.beta, graph.error_bound, graph.n_samples
        super().__init__(graph.nodes, sources, targets, weights, *facts)
        self._findings = findings

    @property
    def findings(self) -> Findings:
        """The markers and counters that were found, and the sensors that could not be judged."""
        return self._findings


def learn_graph(
    table: Any,
    degree: float | None = DEGREE,
    standardize: bool = True,
    alpha: float | None = None,
    beta: float | None = None,
    tol: float = TOL,
    nodes: Iterable[Hashable] | None = None,
    markers: Overrules = None,
    counters: Overrules = None,
    allowed: Any = None,
    forbidden: Any = None,
) -> TableGraph:
    """The graph of an array or dataframe, samples x nodes, whose rows weigh equally.

    Each node is standardised over the whole table. Memory is in proportion to the table, never N x N.

    Parameters
    ----------
    table
        An array, nested lists, or a pandas, Polars or Arrow table.
    degree, standardize, alpha, beta, tol, markers, counters, allowed, forbidden
        As for `GraphLearner`.
    nodes
        The names of an array's columns.

    Examples
    --------
    >>> sun, boiler, noise = np.random.default_rng(0).normal(size=(3, 100))
    >>> table = np.column_stack([sun, sun + 0.1 * noise, boiler, boiler - 0.1 * noise])
    >>> [(source, target) for source, target, _ in learn_graph(table, degree=1).edges()]
    [(0, 1), (2, 3)]
    """
    sparsity = checked_sparsity(degree, alpha, beta, tol)
    restriction = Restriction(as_pairs("allowed", allowed), as_pairs("forbidden", forbidden))
    names, values, times = as_table(table, nodes=nodes)
    require_distinct(names)
    if times is not None and disorder(times):  # steps and counters show only in the order of time
        values = values[np.argsort(times, kind="stable")]
    samples, findings = scores_of(values, names, Rules(markers, counters), standardize)
    present = ~np.isnan(samples)
    judging = Judging(least_overlap(max(len(values), 1)), np.zeros(len(names), np.bool_))
    positions = {name: position for position, name in enumerate(names)}
    source = source_of(samples, restricted(judging, restriction, positions))
    del samples
    graph = fit(source, sparsity.on(standardize)).warning_if_short().graph(names, len(values))
    causes = {"constant": np.count_nonzero(present, axis=0) == 0}
    mute = np.flatnonzero(causes["constant"])
    present[:, mute] = np.abs(values[:, mute]) < LARGEST_READING
    least = least_overlap(len(values))
    reasons = unjudged(graph, present, len(values), least, causes, restriction)
    findings = findings.including(reasons, restriction.unknown(names))
    findings.log()
    return TableGraph(graph, findings)
