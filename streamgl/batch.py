"""`learn_graph`: one graph for a whole table."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from streamgl.arrays import Flags, Floats, Ints
from streamgl.distances.sampled import SampledSums
from streamgl.distances.source import Judging
from streamgl.graph import Graph
from streamgl.inputs.limits import LARGEST_READING
from streamgl.inputs.tables import as_table, require_distinct
from streamgl.solver.candidates import Candidates
from streamgl.stream.degree import correct, quota_for
from streamgl.stream.schedule import least_overlap
from streamgl.stream.settings import DEGREE, TOL, checked_sparsity

_TRIMMED = 0.05
_WILD_RANGES = 3  # of the middle 90% of a node's values: about 12 standard deviations, as in the learner
_READINGS_A_CHUNK = 1 << 18


def learn_graph(
    table: Any,
    degree: float | None = DEGREE,
    standardize: bool = True,
    alpha: float | None = None,
    beta: float | None = None,
    tol: float = TOL,
    nodes: Iterable[Hashable] | None = None,
) -> Graph:
    """The graph of an array or dataframe, samples x nodes, whose rows weigh equally.

    The parameters are `GraphLearner`'s. Each node is standardised over the whole table, wild readings
    aside, and one that never varies gets no edges. Memory is in proportion to the table, never N x N.

    >>> sun, boiler, noise = np.random.default_rng(0).normal(size=(3, 100))
    >>> table = np.column_stack([sun, sun + 0.1 * noise, boiler, boiler - 0.1 * noise])
    >>> [(source, target) for source, target, _ in learn_graph(table, degree=1).edges()]
    [(0, 1), (2, 3)]
    """
    wanted, problem = checked_sparsity(degree, alpha, beta, tol)
    names, values, _ = as_table(table, nodes=nodes)
    require_distinct(names)
    samples = np.empty(values.shape)
    width = max(_READINGS_A_CHUNK // max(len(values), 1), 8)
    for start in range(0, len(names) if len(values) else 0, width):
        readings = values[:, start : start + width].T.copy()
        readings[~(np.abs(readings) < LARGEST_READING)] = np.nan
        samples[:, start : start + width] = (_standardized(readings) if standardize else readings).T
    source = SampledSums(samples, Judging(least_overlap(max(len(values), 1)), np.zeros(len(names), np.bool_)))
    del samples
    cold = np.zeros(len(names))
    if wanted is None:
        optimum = Candidates(source, cold, problem, quota_for(DEGREE)).solve(problem)
    else:
        optimum = correct(source, wanted, problem, cold)[0].optimum
    return optimum.warning_if_short().graphs(names, len(values))[0]


def _standardized(readings: Floats) -> Floats:
    """Z-scores along each row, with NaN for wild readings and for rows that never vary."""
    low, high, fence = _bulk(np.sort(readings, axis=1))
    usable = (readings >= low - fence) & (readings <= high + fence)
    with np.errstate(invalid="ignore", divide="ignore"):
        counts = usable.sum(axis=1, keepdims=True)
        deviations = np.where(usable, readings - low, 0.0)
        deviations -= usable * (deviations.sum(axis=1, keepdims=True) / counts)
        scores: Floats = deviations / np.sqrt((deviations**2).sum(axis=1, keepdims=True) / counts)
    scores[~usable] = np.nan
    return scores


def _bulk(ordered: Floats) -> tuple[Floats, Floats, Floats]:
    """The range of each sorted row without its outer values, and how far beyond it a reading is wild."""

    def count(flags: Flags) -> Ints:
        return np.asarray(flags.sum(axis=1, keepdims=True))

    size, steps = count(np.isfinite(ordered)), np.diff(ordered, axis=1, prepend=ordered[:, :1])
    share, middle = np.where(size >= 8, _TRIMMED, 0.0), size // 2
    # Trim by count, which sheds glitches. The median's copies do not count: a rain gauge is mostly zeros.
    n_trimmed = np.ceil(share * (size - count(ordered == np.take_along_axis(ordered, middle, 1))))
    # And by distinct values, which sheds a marker such as -9999 however often it comes.
    ranks = (steps > 0).cumsum(axis=1)
    n_shed = np.minimum(np.ceil(share * (ranks[:, -1:] + 1)), ranks[:, -1:] // 2)
    first = np.maximum(n_trimmed, count(ranks < n_shed))
    final = np.minimum(size - 1 - n_trimmed, count(ranks < ranks[:, -1:] - n_shed))
    low, high = (
        np.take_along_axis(ordered, place.astype(np.int64), 1)
        for place in (np.minimum(first, middle), np.maximum(final, (size - 1) // 2))
    )
    least_step = steps.min(axis=1, keepdims=True, initial=LARGEST_READING, where=steps > 0)
    return low, high, _WILD_RANGES * np.maximum(high - low, least_step)
