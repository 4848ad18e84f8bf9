"""From pairs that depend on each other to those that do so directly, by backward elimination.

A pair's strength is its partial correlation given the other pairs still standing at its ends. Pairs go,
weakest first, while any of them breaks one of three rules:

1. It is significant, in the direction of the plain correlation. That also removes the pairs that only share
   an effect, as do two buses of a grid with a third between them.
2. It is more than a noisy go-between accounts for. If k reads with noise, it cannot quite separate its
   neighbours i and j, and leaves them a partial correlation of the order of the product of their own with k.
3. Its sign fits: flipping the mirrored sensors would make all links positive.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree
from scipy.special import ndtri

from streamgl.arrays import Flags, Floats, Ints
from streamgl.inputs.tables import Nodes
from streamgl.kernels.jit import bare_kernel
from streamgl.model.dependence import Dependent, dependent_pairs
from streamgl.model.links import Links
from streamgl.model.neighborhoods import Neighborhoods, neighborhoods
from streamgl.model.screen import LEAST_OVERLAP, OpenPairs
from streamgl.model.totals import without_total
from streamgl.preprocess.rules import Rules
from streamgl.preprocess.whole import screen

_MOST_CANDIDATES = 24
_SAMPLES_A_CANDIDATE = 4
_LEAST_COVER = 1 / 3  # of the overlap of a node's best-covered candidate
_FALSE_DISCOVERIES = 0.1
_IDENTICAL = 1 - 1e-10  # a correlation
_BEYOND_DOUBT = 4.0  # standard errors


class _Direct(NamedTuple):
    ends: Ints
    strengths: Floats
    z_scores: Floats
    unexplained: Floats  # for each node


class _Standing(NamedTuple):
    members: Ints  # for each node: itself, its candidates, and -1
    pairs: Ints  # likewise the pair that each candidate makes, or -1 once it has gone
    signs: Floats  # for each pair
    strengths: Floats  # times the sign
    freedom: Floats


def find_links(
    table: Floats, nodes: Nodes, rules: Rules, pairs: OpenPairs, n_samples: int, time: float | None
) -> Links:
    """The links of a table of readings, samples x nodes."""
    values, _, scores = screen(table, nodes, rules)[0]
    scores[np.isinf(scores)] = np.nan  # of readings too small to square
    series, counts = np.ascontiguousarray(scores.T), np.count_nonzero(scores == scores, axis=0)
    direct = _Direct(np.empty((0, 2), np.int64), np.empty(0), np.empty(0), np.ones(len(nodes)))
    if nodes and len(table) > LEAST_OVERLAP:
        series, signs = without_total(series)
        ends, correlations = dependent_pairs(series, pairs)
        is_own = correlations * signs[ends].prod(axis=1) >= 0
        direct = _with_copies(
            series, Dependent(ends[is_own], correlations[is_own]), pairs.n_pairs(len(nodes))
        )
    unexplained = np.where(counts > LEAST_OVERLAP, direct.unexplained, np.nan)
    offsets = np.fmin.reduce(np.where(scores == scores, values, np.nan), initial=np.nan)
    spreads = np.nansum((values - offsets) * scores, axis=0) / np.maximum(counts, 1)
    sources, targets = direct.ends.T.astype(np.uint32, order="C")
    by_node = spreads * np.sqrt(unexplained), 1 - unexplained
    return Links(nodes, sources, targets, direct.strengths, direct.z_scores, *by_node, n_samples, time)


def _with_copies(series: Floats, dependent: Dependent, n_pairs: int) -> _Direct:
    """A copy of a sensor, in any units, is linked to it alone: given the copy, no other link would show."""
    ends, correlations = dependent
    twins = np.flatnonzero(np.abs(correlations) > _IDENTICAL)
    copies, firsts = np.unique(ends[twins, 1], return_index=True)
    twins, is_open = twins[firsts], ~np.isin(ends, copies).any(axis=1)
    direct = _direct_pairs(series, Dependent(ends[is_open], correlations[is_open]), n_pairs)
    direct.unexplained[ends[twins]] = 0.0
    overlaps = np.isfinite(series[ends[twins]]).all(axis=1).sum(axis=1)
    added = ends[twins], np.sign(correlations[twins]), np.arctanh(_IDENTICAL) * np.sqrt(overlaps - 3)
    joined = [np.concatenate(parts) for parts in zip(direct[:3], added, strict=True)]
    order = np.lexsort(joined[0].T[::-1])
    return _Direct._make([*(part[order] for part in joined), direct.unexplained])


def _direct_pairs(series: Floats, dependent: Dependent, n_pairs: int) -> _Direct:
    """`n_pairs` is the number of pairs that `dependent` was chosen from."""
    ends, closeness = dependent.ends, np.abs(dependent.correlations)
    members, pairs = _candidates(series, ends, closeness)
    local = neighborhoods(series, members)
    standing = _Standing(members, pairs, np.sign(dependent.correlations), *np.zeros((2, len(ends))))
    stands, excess = np.isin(np.arange(len(ends)), pairs), np.empty(len(ends))
    while True:
        _measure(local, standing, np.zeros(len(ends)))
        z_scores = np.arctanh(standing.strengths) * np.sqrt(standing.freedom)
        least = -ndtri(_FALSE_DISCOVERIES * max(stands.sum(), 1) / n_pairs / 2)
        if stands.any():  # beside links that are beyond doubt, one that barely passes is more likely chance
            least = max(least, min(np.median(z_scores[stands]) / 4, _BEYOND_DOUBT))
        failing, order = stands & ~(z_scores >= least), np.nan_to_num(z_scores)
        if not failing.any():
            _beyond_noise(local, standing, excess)
            failing, order = stands & (excess < 1), closeness
        if not failing.any():
            failing = stands & _frustrated(ends, standing.signs, standing.strengths * stands, len(series))
        if not failing.any():
            strengths = standing.signs * _given_all(local.precisions, pairs, standing.strengths)
            return _Direct(ends[stands], strengths[stands], z_scores[stands], local.unexplained)
        worst_first = np.flatnonzero(failing)[np.argsort(order[failing], kind="stable")]
        _drop(local.precisions, pairs, ends, worst_first, np.zeros(len(series), np.bool_), stands)


def _given_all(precisions: Floats, pairs: Ints, strengths: Floats) -> Floats:
    """Partial correlations given the links of both ends: the geometric mean of their coefficients."""
    nodes, slots = np.nonzero(pairs >= 0)
    products = np.ones(len(strengths))
    np.multiply.at(products, pairs[nodes, slots], precisions[nodes, 0, slots] / precisions[nodes, 0, 0])
    has_both = (np.bincount(pairs[nodes, slots], minlength=len(strengths)) == 2) & (products > 0)
    return np.where(has_both, np.sqrt(np.clip(products, 0.0, 1.0)), strengths)


def _candidates(series: Floats, ends: Ints, closeness: Floats) -> tuple[Ints, Ints]:
    """Each node's closest pairs, as many as its readings can judge. Some pairs are judged at one end only."""
    is_read = np.packbits(~np.isnan(series), axis=1)
    overlaps = np.bitwise_count(is_read[ends[:, 0]] & is_read[ends[:, 1]]).sum(axis=1, dtype=np.int64)
    pairs = np.argsort(-closeness, kind="stable").repeat(2)
    nodes, partners = ends[pairs[::2]].ravel(), ends[pairs[::2], ::-1].ravel()
    best = np.zeros(len(series), np.int64)
    np.maximum.at(best, nodes, overlaps[pairs])
    covered = np.flatnonzero(overlaps[pairs] >= _LEAST_COVER * best[nodes])
    covered = covered[np.argsort(nodes[covered], kind="stable")]
    nodes, partners, pairs = nodes[covered], partners[covered], pairs[covered]
    slots = 1 + np.arange(len(nodes)) - np.searchsorted(nodes, nodes)
    fits = slots <= np.minimum(best[nodes] // _SAMPLES_A_CANDIDATE, _MOST_CANDIDATES)
    members, made = np.full((2, len(series), 1 + slots[fits].max(initial=0)), -1)
    members[:, 0] = np.arange(len(series))
    members[nodes[fits], slots[fits]], made[nodes[fits], slots[fits]] = partners[fits], pairs[fits]
    return members, made


@bare_kernel
def _measure(local: Neighborhoods, standing: _Standing, n_ends: Floats) -> None:
    """Each standing pair's strength, as the mean of its ends', and the lesser of their degrees of freedom."""
    for node in range(len(standing.pairs)):
        precision, degree = local.precisions[node], 0
        for pair in standing.pairs[node]:
            degree += pair >= 0
        for slot, pair in enumerate(standing.pairs[node]):
            if pair >= 0:
                partial = -precision[0, slot] / np.sqrt(precision[0, 0] * precision[slot, slot])
                strength = max(min(partial * standing.signs[pair], 1 - 1e-12), -1 + 1e-12)
                freedom = max(local.counts[node, slot] - degree - 2, 0.0)
                if n_ends[pair]:
                    strength = (strength + standing.strengths[pair]) / 2
                    freedom = min(freedom, standing.freedom[pair])
                standing.strengths[pair], standing.freedom[pair], n_ends[pair] = strength, freedom, 1


@bare_kernel
def _drop(precisions: Floats, pairs: Ints, ends: Ints, failing: Ints, is_met: Flags, stands: Flags) -> None:
    """Drop the pairs that are the worst at both ends. The others may pass once those have gone."""
    for pair in failing:
        goes = not (is_met[ends[pair, 0]] or is_met[ends[pair, 1]])
        stands[pair] = not goes
        for node in ends[pair]:
            is_met[node], precision = True, precisions[node]
            for slot in range(pairs.shape[1] if goes else 0):
                if pairs[node, slot] == pair:
                    pairs[node, slot] = -1
                    for row in range(len(precision)):
                        factor = precision[row, slot] / precision[slot, slot] if row != slot else 0.0
                        for column in range(len(precision)):
                            precision[row, column] -= factor * precision[slot, column]


@bare_kernel
def _beyond_noise(local: Neighborhoods, standing: _Standing, excess: Floats) -> None:
    """By how many standard errors each pair exceeds what any one go-between could leave it."""
    for pair in range(len(excess)):
        excess[pair] = np.inf
    members, pairs, strengths = standing.members, standing.pairs, standing.strengths
    for node in range(len(pairs)):
        correlation = local.correlations[node]
        for far, pair in enumerate(pairs[node]):
            for near, first in enumerate(pairs[node]):
                if pair < 0 or first < 0:
                    continue
                root, closeness = np.sqrt(standing.freedom[pair]), abs(correlation[0, far])
                # A go-between is clearly closer to both ends than they are to each other.
                further = 1 - min(abs(correlation[0, near]), abs(correlation[near, far]))
                if further * (1 + 2 / root) < 1 - closeness:
                    between = members[node, near]
                    for slot, second in enumerate(pairs[between]):
                        if second >= 0 and members[between, slot] == members[node, far]:
                            # The less that sensors differ, the more of the difference is noise.
                            left = (1 + 3 * closeness**8) * strengths[first] * strengths[second]
                            excess[pair] = min(excess[pair], (strengths[pair] - left) * root)


def _frustrated(ends: Ints, signs: Floats, strengths: Floats, size: int) -> Flags:
    """The pairs whose sign contradicts that of the strongest path between their ends."""
    stands = strengths > 0
    if not (signs[stands] < 0).any():
        return np.zeros(len(ends), np.bool_)
    costs = scipy.sparse.csr_array(
        (2 - strengths[stands], ends[stands].T.astype(np.int32)), shape=(size, size)
    )
    tree = minimum_spanning_tree(costs).tocoo()
    sources, targets = np.sort([tree.row, tree.col], axis=0).astype(np.int64)
    flips = signs[np.searchsorted(ends @ [size, 1], sources * size + targets)] < 0
    # Node i + size is the mirror image of node i.
    joined = np.r_[sources, sources + size], np.r_[targets + size * flips, targets + size * ~flips]
    cover = scipy.sparse.coo_array((np.ones(2 * len(flips)), joined), shape=(2 * size, 2 * size))
    sides = connected_components(cover, directed=False)[1]
    return np.asarray(sides[ends[:, 0]] != sides[ends[:, 1] + size * (signs < 0)])
