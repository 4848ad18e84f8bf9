"""One equation a node, which ties its reading to its own past and to its neighbours'.

A node leans on the same sample only of the neighbours before it in a fixed order. So the residuals are
independent, and together define one normal density over the whole table (Vecchia 1988).

Arrays of readings here are nodes x (`LEAD` + samples), so that the first sample has a past too.
"""

from typing import NamedTuple

import numpy as np

from streamgl.arrays import Flags, Floats, Ints
from streamgl.kernels.jit import bare_kernel
from streamgl.model.regression import regress
from streamgl.model.screen import OpenPairs, closest

LEAD = 3  # the longest lag
_SCREENED = 32
_PARENTS = 8  # neighbours of the same sample
_DEEP_PARENTS = 3  # of those, the closest also count two samples back
_LAGGED = 8  # the closest neighbours, before or after in the order, of the sample before
_SAMPLES_A_TERM = 4
_LEAST_STEPS = 16
_SHRINKAGE = 150.0  # the prior precision of a coefficient
_LEAST_VARIANCE = 1e-8
_TILE = 512


class Terms(NamedTuple):
    """The shape of the equations."""

    partners: Ints  # nodes x slots: the node itself, then its neighbours
    is_used: Flags  # nodes x slots x lags
    rows: Flags  # nodes x samples: where an equation is fitted
    is_sparse: Flags  # for each node, whether it is too seldom read twice running to learn its dynamics


class Equations(NamedTuple):
    """Node i's residual at t is `sum(coefficients[i, s, lag] * x[partners[i, s], t - lag]) - offsets[i]`."""

    partners: Ints
    coefficients: Floats
    offsets: Floats
    variances: Floats


def choose_terms(series: Floats, is_read: Flags, pairs: OpenPairs) -> Terms:
    """`series` has a guess in each gap."""
    size = len(series)
    # A line drawn to a reading would seem to predict it, so a first fit takes only those that follow another.
    steps = is_read & np.pad(is_read[:, :-1], ((0, 0), (1, 0)))
    is_sparse = steps.sum(axis=1) < np.maximum(is_read.sum(axis=1) / 8, _LEAST_STEPS)
    rows = np.where(is_sparse[:, None], is_read, steps)

    # Half way between the readings and their changes, since both matter.
    neighbors = closest(series[:, LEAD:] - 0.5 * series[:, LEAD - 1 : -1], min(_SCREENED, size - 1), pairs)
    # Those who are close to many come first, so that many may lean on them.
    popularity = np.bincount(neighbors[:, :_PARENTS].ravel() + 1, minlength=size + 1)[1:]
    rank = np.argsort(np.lexsort((-popularity, is_sparse)))
    is_parent = (neighbors >= 0) & (rank[neighbors] < rank[:, None])
    is_parent &= is_parent.cumsum(axis=1) <= _PARENTS
    is_lagged = is_parent | (
        (neighbors >= 0) & ~is_sparse[neighbors] & (np.arange(neighbors.shape[1]) < _LAGGED)
    )
    kept = np.argsort(~is_lagged, axis=1, kind="stable")[:, : is_lagged.sum(axis=1).max(initial=0)]

    partners = np.column_stack([np.arange(size), np.maximum(np.take_along_axis(neighbors, kept, 1), 0)])
    is_used = np.zeros((*partners.shape, LEAD + 1), np.bool_)
    is_used[:, 0] = True
    is_used[:, 1:, 0], is_used[:, 1:, 1] = (np.take_along_axis(f, kept, 1) for f in (is_parent, is_lagged))
    is_used[:, 1:, 2] = is_used[:, 1:, 0] & (is_used[:, 1:, 0].cumsum(axis=1) <= _DEEP_PARENTS)
    is_used[is_sparse, :, 1:] = False
    places = is_used.reshape(size, -1).cumsum(axis=1).reshape(is_used.shape)
    is_used &= places <= 1 + rows.sum(axis=1)[:, None, None] // _SAMPLES_A_TERM
    return Terms(partners, is_used, rows, is_sparse)


def fit(series: Floats, terms: Terms, weights: Floats) -> tuple[Equations, Floats]:
    """Weighted ridge regressions, and their residuals as nodes x samples."""
    size, counts, n_terms = len(series), terms.rows.sum(axis=1), terms.is_used.sum(axis=(1, 2))
    equations = Equations(terms.partners, np.zeros(terms.is_used.shape), np.zeros(size), np.zeros(size))
    roots, residuals = np.sqrt(weights) * terms.rows, np.empty(weights.shape)
    freedom, width = np.maximum(counts - n_terms, 1), 1 + int(n_terms.max())
    scratch = np.empty((width, _TILE)), *np.empty((2, width, width)), np.empty(width)
    _regress_each(
        series,
        np.argwhere(terms.is_used).copy(),
        roots,
        freedom,
        equations,
        np.ones(width, np.bool_),
        *scratch,
    )
    apply(equations, series, residuals)
    residuals -= equations.offsets[:, None]
    squares = np.einsum("ns,ns->n", *[residuals * roots] * 2)
    equations.variances[:] = squares / freedom
    for node in np.flatnonzero(terms.is_sparse).tolist():
        _add_memory(equations, node, residuals[node], np.flatnonzero(terms.rows[node]))
    equations.variances[:] += _LEAST_VARIANCE
    return equations, residuals


def _add_memory(equations: Equations, node: int, residuals: Floats, rows: Ints) -> None:
    """Let a sparse node's residual fade between its readings at the rate at which successive ones differ."""
    left, spacing = residuals[rows], np.diff(rows).mean() if len(rows) > 1 else 1.0
    carried, variance = 1.0, 2 / spacing  # with too few readings to tell, a random walk
    if len(rows) >= _LEAST_STEPS // 2 and left @ left > 0:
        between = min(max(1 - np.mean(np.diff(left) ** 2) / np.mean(left**2) / 2, 0.0), 0.999)
        carried = between ** (1 / spacing)
        variance = equations.variances[node] * (1 - carried**2)
    equations.coefficients[node, :, 1] = -carried * equations.coefficients[node, :, 0]
    equations.offsets[node] *= 1 - carried
    equations.variances[node] = variance
    residuals[:] = np.sqrt(variance)  # none is a surprise, since they are of the equation without memory


@bare_kernel
def _regress_each(
    series: Floats,
    used: Ints,
    roots: Floats,
    freedom: Ints,
    equations: Equations,
    usable: Flags,
    tile: Floats,
    moments: Floats,
    factor: Floats,
    found: Floats,
) -> None:
    """`used` lists the terms as node, slot and lag."""
    start = 0
    for node in range(len(series)):
        stop = start + 1
        while stop < len(used) and used[stop, 0] == node:
            stop += 1
        own, start = used[start:stop], stop
        _moments(series, equations.partners[node], own, roots[node], tile, moments)
        noise = regress(moments, usable, 0.0, found, factor) / freedom[node]
        for term in range(len(own)):  # all but the node's own last reading are shrunk
            moments[term, term] += _SHRINKAGE * noise * (own[term, 1] > 0 or own[term, 2] > 1)
        regress(moments, usable, 0.0, found, factor)
        for term in range(len(own)):
            equations.coefficients[node, own[term, 1], own[term, 2]] = -found[term] if term else 1.0
        equations.offsets[node] = found[len(own)]


@bare_kernel
def _moments(
    series: Floats, partners: Ints, terms: Ints, roots: Floats, tile: Floats, moments: Floats
) -> None:
    """The weighted products of the terms and a constant, in the lower triangle of `moments`."""
    for term in range(len(moments)):
        for earlier in range(term + 1):
            moments[term, earlier] = 0.0
    for start in range(0, len(roots), _TILE):
        root = roots[start : start + _TILE]
        for term in range(len(terms) + 1):
            column, is_constant = tile[term], term == len(terms)
            values = (
                root if is_constant else series[partners[terms[term, 1]], LEAD + start - terms[term, 2] :]
            )
            for sample in range(len(root)):
                column[sample] = root[sample] * (1.0 if is_constant else values[sample])
            for earlier in range(term + 1):
                other, total = tile[earlier], 0.0
                for sample in range(len(root)):
                    total += column[sample] * other[sample]
                moments[term, earlier] += total


@bare_kernel
def apply(equations: Equations, series: Floats, residuals: Floats) -> None:
    """The residuals of `series`, without the offsets."""
    for node in range(len(series)):
        into = residuals[node]
        for sample in range(len(into)):
            into[sample] = 0.0
        for slot, partner in enumerate(equations.partners[node]):
            by_lag = equations.coefficients[node, slot]
            for lag in range(0, LEAD, 2):  # two lags a pass, since most neighbours have just two
                first, second = by_lag[lag], by_lag[lag + 1]
                if first or second:
                    later, earlier = series[partner, LEAD - lag :], series[partner, LEAD - lag - 1 :]
                    for sample in range(len(into)):
                        into[sample] += first * later[sample] + second * earlier[sample]
