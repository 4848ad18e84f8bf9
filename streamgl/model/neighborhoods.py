"""The covariance of each node with its candidates, made fit for testing.

Three things would make a plain covariance mislead, and each is mended where it occurs:

- Gaps. Correlations over different overlaps contradict each other when sensors are nearly collinear. So the
  gaps are drawn from the covariance, and the covariance from the result, in turn (stochastic EM).
- Slow residuals. The readings are replaced by what is new in them (Cochrane and Orcutt), all by one filter,
  which keeps the relations among them.
- Heavy tails. Samples are weighed as under a Student's t.
"""

from typing import NamedTuple

import numpy as np

from streamgl.arrays import Flags, Floats, Ints
from streamgl.kernels.jit import bare_kernel
from streamgl.model.regression import correlate

_RIDGE = 1e-9
_SLOW_FROM, _SLOW_BY = 0.4, 0.6  # autocorrelation. Below, filtering gains few samples and raises the noise
_MOST_SWEEPS = 16
_NOISE_STARTS = 1009


class Neighborhoods(NamedTuple):
    """For each node, matrices over its members: itself, then its candidates, then padding."""

    correlations: Floats
    precisions: Floats
    counts: Floats  # of independent samples behind the node's partial correlation with each member
    unexplained: Floats  # the share of the node's variance, out of sample


def neighborhoods(series: Floats, members: Ints) -> Neighborhoods:
    """`series` is nodes x samples of z-scores with NaN gaps; each row of `members` is padded with -1."""
    (size, width), length = members.shape, series.shape[1]
    found = Neighborhoods(*np.zeros((2, size, width, width)), np.zeros((size, width)), np.ones(size))
    noise = np.random.default_rng(0).standard_normal(length + _NOISE_STARTS)
    for node, count in enumerate((members >= 0).sum(axis=1).tolist()):
        if count > 1:
            readings = series[members[node, :count]]
            gaps = np.isnan(readings[0])
            readings = np.compress(~gaps, readings, axis=1) if gaps.any() else readings
            covariance, precision, found.counts[node, :count], found.unexplained[node] = _fit(readings, noise)
            scales = np.sqrt(covariance.diagonal())
            found.correlations[node, :count, :count] = covariance / scales / scales[:, None]
            found.precisions[node, :count, :count] = precision
    return found


def _fit(readings: Floats, noise: Floats) -> tuple[Floats, Floats, Floats, float]:
    """From members x samples, the first of which has no gaps."""
    count, length = readings.shape
    values, gaps, covariance, precision = _completed(readings, noise)
    unexplained = min((length + count) / max(length - count, 1) / (precision[0, 0] * covariance[0, 0]), 1.0)
    slowness = _autocorrelation(precision[0] @ values)
    if slowness > _SLOW_FROM:
        carried = slowness * min((slowness - _SLOW_FROM) / (_SLOW_BY - _SLOW_FROM), 1.0)
        values, gaps, covariance, precision = _completed(readings[:, 1:] - carried * readings[:, :-1], noise)
    residuals = precision @ values
    distances = np.einsum("ms,ms->s", residuals, values)
    excess = (distances @ distances) * len(distances) / max(distances.sum() ** 2, 1e-300) * count / (
        count + 2
    ) - 1
    if excess > 0.1:  # Mardia's kurtosis, which gives the degrees of freedom
        weights = 1 / (4 + 2 / excess + distances)
        values = (values - (values @ weights / weights.sum())[:, None]) * np.sqrt(weights / weights.mean())
        covariance, precision = _estimate(values, gaps, noise)
        residuals = precision @ values
    counts = np.empty(count)
    _count_samples(residuals, gaps, counts)
    return covariance, precision, counts, unexplained


def _completed(readings: Floats, noise: Floats) -> tuple[Floats, Flags, Floats, Floats]:
    values, gaps = np.empty(readings.shape), np.isnan(readings)
    _start(readings, noise, values)
    return values, gaps, *_estimate(values, gaps, noise)


def _estimate(values: Floats, gaps: Flags, noise: Floats) -> tuple[Floats, Floats]:
    """The covariance and its inverse. The gaps in `values` are drawn afresh."""
    covariance, precision = values @ values.T / values.shape[1], np.empty((len(values), len(values)))
    _invert(covariance, precision)
    if gaps.any():
        # Each sweep leaves about the missing share of the error.
        share = min(gaps.sum(axis=1).max() / gaps.shape[1], 0.99)
        n_sweeps, total = min(int(np.log(0.01) / np.log(share)) + 1, _MOST_SWEEPS), np.zeros_like(covariance)
        for sweep in range(2 * n_sweeps):
            _draw_gaps(values, gaps, precision, noise, sweep, np.empty(values.shape[1]))
            covariance = values @ values.T / values.shape[1]
            total += covariance * (sweep >= n_sweeps)
            _invert(covariance, precision)
        covariance = total / n_sweeps
        _invert(covariance, precision)
    return covariance, precision


@bare_kernel
def _start(readings: Floats, noise: Floats, values: Floats) -> None:
    """Centre each member where it was read, and draw its gaps from the node alone."""
    own, length = values[0], values.shape[1]
    for member in range(len(readings)):
        given, into, total, own_total, overlap = readings[member], values[member], 0.0, 0.0, 0
        for sample in range(length):
            is_read = given[sample] == given[sample]
            total, overlap = total + (given[sample] if is_read else 0.0), overlap + is_read
            own_total += own[sample] if is_read and member else 0.0
        for sample in range(length):
            into[sample] = given[sample] - total / overlap
        if overlap < length:
            shared, own_spread, spread, own_mean = 0.0, 1e-300, 0.0, own_total / max(overlap, 1)
            for sample in range(length):
                x, y = (own[sample] - own_mean, into[sample]) if into[sample] == into[sample] else (0.0, 0.0)
                shared, own_spread, spread = shared + x * y, own_spread + x * x, spread + y * y
            slope, draws = shared / own_spread, noise[member * 37 % _NOISE_STARTS :]
            left = np.sqrt(max(spread - slope * shared, 0.0) / max(overlap, 1))
            for sample in range(length):
                drawn = slope * own[sample] + left * draws[sample]
                into[sample] = into[sample] + slope * own_mean if into[sample] == into[sample] else drawn


@bare_kernel
def _draw_gaps(
    values: Floats, gaps: Flags, precision: Floats, noise: Floats, sweep: int, pull: Floats
) -> None:
    """One sweep of Gibbs sampling: each member's gaps in turn, given all the others."""
    for member in range(1, len(values)):
        own, draws = values[member], noise[((sweep + 1) * len(values) + member) * 37 % _NOISE_STARTS :]
        variance = 1 / precision[member, member]
        for sample in range(len(own)):
            pull[sample] = draws[sample] * np.sqrt(variance)
        for other in range(len(values)):
            row, weight = values[other], precision[member, other] * variance
            for sample in range(len(own)):
                pull[sample] -= weight * row[sample]
        for sample in range(len(own)):
            own[sample] += pull[sample] if gaps[member, sample] else 0.0


@bare_kernel
def _invert(covariance: Floats, inverse: Floats) -> None:
    """By Gauss and Jordan. A ridge goes into `covariance`, so that duplicates and constants do no harm."""
    size = len(covariance)
    for row in range(size):
        covariance[row, row] += _RIDGE * covariance[row, row] + 1e-30
        for column in range(size):
            inverse[row, column] = covariance[row, column]
    for pivot in range(size):
        scale, inverse[pivot, pivot] = 1 / inverse[pivot, pivot], 1.0
        for column in range(size):
            inverse[pivot, column] *= scale
        for row in range(size):
            if row != pivot:
                factor, inverse[row, pivot] = inverse[row, pivot], 0.0
                for column in range(size):
                    inverse[row, column] -= factor * inverse[pivot, column]


@bare_kernel
def _autocorrelation(values: Floats) -> float:
    return correlate(values[1:], values[:-1])[0]


@bare_kernel
def _count_samples(residuals: Floats, gaps: Flags, counts: Floats) -> None:
    """The samples that each member shares with the node, less for slow residuals and for shared bursts."""
    own, own_slowness = residuals[0], _autocorrelation(residuals[0])
    for member in range(len(residuals)):
        other, first, second, fourth, overlap = residuals[member], 0.0, 0.0, 0.0, 0
        for sample in range(len(own)):
            x, y = own[sample] ** 2, other[sample] ** 2
            first, second, fourth = first + x, second + y, fourth + x * y
            overlap += not gaps[member, sample]
        slowness = max(own_slowness * _autocorrelation(other), 0.0)
        burstiness = max(len(own) * fourth / (first * second + 1e-300), 1.0)
        counts[member] = overlap * (1 - slowness) / (1 + slowness) / burstiness
