"""Which pairs depend on each other at all, directly or not.

Unrelated slow series correlate by chance, and so do spiky ones, so a correlation counts only for as many
independent samples as the pair has. Each pair is tried twice: on its readings, and on what is new in them,
which is where random walks show their ties.
"""

from typing import NamedTuple

import numpy as np
from scipy.fft import dct
from scipy.special import stdtr

from streamgl.arrays import Floats, Ints
from streamgl.kernels.jit import bare_kernel
from streamgl.model.regression import correlate
from streamgl.model.screen import OpenPairs, closest

_SCREENED = 12
_BAND = 8  # frequencies. Narrower bands would count a shared daily cycle as too few samples
_FALSE_DISCOVERIES = 0.05  # so also the chance of any link among independent sensors


class Dependent(NamedTuple):
    """Pairs of positions with source < target, sorted, and their correlations."""

    ends: Ints
    correlations: Floats


def dependent_pairs(series: Floats, pairs: OpenPairs) -> Dependent:
    """Those of each node's closest pairs that pass Benjamini and Hochberg's test among all pairs."""
    size, news = len(series), np.empty_like(series)
    _whiten(series, news)
    found = np.hstack([closest(view, _SCREENED, pairs) for view in (series, news)])
    nodes, partners = np.nonzero(found >= 0)[0], found[found >= 0]
    keys = np.unique(np.minimum(nodes, partners) * size + np.maximum(nodes, partners))
    ends = np.column_stack([keys // size, keys % size])
    (plain, plain_p), (new, new_p) = (_tested(view, ends) for view in (series, news))
    p_values = 2 * np.minimum(plain_p, new_p)
    ordered = np.sort(p_values)
    bars = _FALSE_DISCOVERIES * np.arange(1, len(ordered) + 1) / pairs.n_pairs(size)
    bar = ordered[ordered <= bars].max(initial=-1.0)
    is_plain = (2 * plain_p <= bar) & ((plain * new > 0) | (plain_p <= new_p))
    return Dependent(ends[p_values <= bar], np.where(is_plain, plain, new)[p_values <= bar])


def _tested(series: Floats, ends: Ints) -> tuple[Floats, Floats]:
    """Each pair's correlation, and its two-sided p-value."""
    correlations, counts = np.empty((2, len(ends)))
    _measure(series, _spectra(series), ends, correlations, counts)
    freedom = np.maximum(counts - 2, 1e-3)
    t = np.abs(correlations) * np.sqrt(freedom / np.maximum(1 - correlations**2, 1e-16))
    return correlations, 2 * stdtr(freedom, -t)


def _spectra(series: Floats) -> Floats:
    """Each node's power by band, so scaled that two rows' product is Bartlett's inflation of variance."""
    length, gaps = series.shape[1], np.isnan(series)
    if gaps.any():  # closed up, since gaps would make a slow series look fast
        closed = np.zeros_like(series)
        closed[np.arange(length) < (~gaps).sum(axis=1, keepdims=True)] = series[~gaps]
        series = closed
    starts = np.r_[1, 2, 4, _BAND:length:_BAND]
    power = np.add.reduceat(dct(series) ** 2, starts, axis=1)
    shares = power / np.maximum(power.sum(axis=1, keepdims=True), 1e-300)
    return np.asarray(shares * np.sqrt(length / np.diff(starts, append=length)))


@bare_kernel
def _measure(series: Floats, spectra: Floats, ends: Ints, correlations: Floats, counts: Floats) -> None:
    """Each pair's correlation, and its overlap, less if it is slow or a few samples carry it."""
    for pair in range(len(ends)):
        source, target = series[ends[pair, 0]], series[ends[pair, 1]]
        correlation, overlap = correlate(source, target)
        product = fourth = 0.0
        for sample in range(len(source)):
            term = source[sample] * target[sample]
            term = term if term == term else 0.0
            product, fourth = product + term, fourth + term * term
        # For normal readings this is the overlap again.
        carrying = (1 + 2 * correlation**2) * (product / correlation) ** 2 / fourth if correlation else 0.0
        slowness = 0.0
        for band in range(spectra.shape[1]):
            slowness += spectra[ends[pair, 0], band] * spectra[ends[pair, 1], band]
        correlations[pair], counts[pair] = correlation, min(overlap, carrying) / max(slowness, 1.0)


@bare_kernel
def _whiten(series: Floats, news: Floats) -> None:
    """Take from each reading what its node's previous one foretold."""
    for node in range(len(series)):
        last, shared, total = np.nan, 0.0, 0.0
        for value in series[node]:
            if value == value:
                if last == last:
                    shared, total = shared + value * last, total + last * last
                last = value
        carried, last = min(shared / total, 1.0), np.nan
        mean = count = 0.0
        for sample, value in enumerate(series[node]):
            news[node, sample] = new = value - carried * last
            last = value if value == value else last
            if new == new:
                mean, count = mean + new, count + 1
        for sample in range(series.shape[1]):
            news[node, sample] -= mean / count
