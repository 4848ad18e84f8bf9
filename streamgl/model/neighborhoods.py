"""The covariance of each node with its candidates, made fit for testing.

Three things would make a plain covariance mislead, and each is mended where it occurs:

- Gaps. Correlations over different overlaps contradict each other when sensors are nearly collinear. So the
  gaps are drawn from the covariance, and the covariance from the result, in turn (stochastic EM).
- Slow residuals. The readings are replaced by what is new in them (Cochrane and Orcutt), all by one filter,
  which keeps the relations among them. But in diffusion the ties act over time, and what is new in each
  sensor is its own. So the readings stay as they are if they show the node's ties more surely.
- Heavy tails. Samples are weighed as under a Student's t.
"""

from typing import NamedTuple

import numpy as np

from streamgl.arrays import Floats, Ints
from streamgl.kernels.jit import bare_kernel
from streamgl.model.regression import correlate

_RIDGE = 1e-9
_SLOW_FROM, _SLOW_BY = 0.4, 0.6  # autocorrelation. Below, filtering gains few samples and raises the noise
_MOST_FILTERS = 3
_CHANCE = 16.0  # a squared z-score that slow readings reach by luck
_LITTLE = 0.03  # of a residual's variance
_HEAVY = 0.1  # excess kurtosis
_LEFT = 0.01  # of the error in the first draws
_MOST_SWEEPS = 16
_AVERAGED = 6  # sweeps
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
    matrices = np.zeros((2, size, width, width))
    found = Neighborhoods(matrices[0], matrices[1], np.zeros((size, width)), np.ones(size))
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
    values, gaps = _completed(readings, noise)
    covariance, precision = plain = _estimate(values, gaps, noise, 1)
    unexplained = min((length + count) / max(length - count, 1) / (precision[0, 0] * covariance[0, 0]), 1.0)
    levels, level_gaps, carried = values, gaps, 0.0
    slowness = _slowness(levels, level_gaps, precision)
    sureness = _closest_tie(precision) * (1 - slowness**2) / (1 + slowness**2)  # a sample, by Bartlett
    # A fit to slow series takes up part of the residual, and so hides its slowness.
    for _ in range(_MOST_FILTERS):
        wanted = slowness * min(max(slowness - _SLOW_FROM, 0.0) / (_SLOW_BY - _SLOW_FROM), 1.0)
        if 1 - wanted >= (0.5 * (1 - carried) if carried else 1.0):
            break
        carried = wanted
        values, gaps = _completed(readings[:, 1:] - carried * readings[:, :-1], noise)
        covariance, precision = _estimate(values, gaps, noise, 1)
        slowness = _slowness(levels, level_gaps, precision)
    if sureness > _closest_tie(precision) + _CHANCE / length:
        values, gaps, (covariance, precision) = levels, level_gaps, plain
    distances = np.einsum("ms,ms->s", precision @ values, values)
    excess = np.mean(distances**2) / (count * (count + 2)) - 1  # Mardia's kurtosis
    if excess > _HEAVY:
        weights = 1 / (4 + 2 / excess + distances)
        values = (values - (values @ weights / weights.sum())[:, None]) * np.sqrt(weights / weights.mean())
    if excess > _HEAVY or len(gaps):
        covariance, precision = _estimate(values, gaps, noise, _AVERAGED if len(gaps) else 1)
    counts = np.empty(count)
    _count_samples(precision @ values, values.shape[1] - np.bincount(gaps[:, 0], minlength=count), counts)
    return covariance, precision, counts, unexplained


def _closest_tie(precision: Floats) -> float:
    """The node's greatest squared partial correlation."""
    return float((precision[0] ** 2 / precision[0, 0] / precision.diagonal())[1:].max())


def _slowness(values: Floats, gaps: Ints, precision: Floats) -> float:
    """The residual's autocorrelation less a standard error, mostly where the draws matter least."""
    residuals, shares = precision[0] @ values, precision[0] ** 2 / precision[0, 0] / precision.diagonal()
    drawn = np.bincount(gaps[:, 1], shares[gaps[:, 0]], len(residuals))
    weights = 1 / (_LITTLE + drawn[1:] + drawn[:-1])
    found = correlate(weights * residuals[1:], weights * residuals[:-1])[0]
    return float(found - (1 - found**2) * np.linalg.norm(weights**2) / np.sum(weights**2))


def _completed(readings: Floats, noise: Floats) -> tuple[Floats, Ints]:
    """The centred readings with a draw in each gap, and the member and sample of each gap."""
    values, is_gap = np.empty(readings.shape), np.isnan(readings)
    _start(readings, noise, values)
    gaps = np.column_stack(np.divmod(np.flatnonzero(is_gap), readings.shape[1]))
    if len(gaps):
        # Each sweep leaves about the missing share of the error.
        share = min(np.bincount(gaps[:, 0]).max() / readings.shape[1], 0.99)
        _estimate(values, gaps, noise, min(int(np.log(_LEFT) / np.log(share)) + 2, _MOST_SWEEPS))
    return values, gaps


def _estimate(values: Floats, gaps: Ints, noise: Floats, n_sweeps: int) -> tuple[Floats, Floats]:
    """The mean covariance over so many sweeps, and its inverse. Each but the first draws the gaps afresh."""
    total, precision = np.zeros((2, len(values), len(values)))
    for sweep in range(n_sweeps):
        if sweep:
            _draw_gaps(values, gaps, precision, noise, sweep + n_sweeps)
        covariance = values @ values.T / values.shape[1]
        _invert(covariance, precision)
        total += covariance / n_sweeps
    if n_sweeps > 1:
        _invert(total, precision)
    return total, precision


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
def _draw_gaps(values: Floats, gaps: Ints, precision: Floats, noise: Floats, sweep: int) -> None:
    """One sweep of Gibbs sampling: each gap in turn, given the rest of its sample."""
    for gap in range(len(gaps)):
        member, sample = np.uint64(gaps[gap, 0]), np.uint64(gaps[gap, 1])
        own, pull = precision[member, member], 0.0
        for other in range(len(values)):
            pull += precision[member, other] * values[other, sample]
        draw = noise[(sweep * len(values) + gaps[gap, 0]) * 37 % _NOISE_STARTS + gaps[gap, 1]]
        values[member, sample] += (draw * np.sqrt(own) - pull) / own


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
def _count_samples(residuals: Floats, overlaps: Ints, counts: Floats) -> None:
    """The samples that each member shares with the node, less for slow residuals and for shared bursts."""
    own, own_slowness = residuals[0], _autocorrelation(residuals[0])
    for member in range(len(residuals)):
        other, first, second, fourth = residuals[member], 0.0, 0.0, 0.0
        for sample in range(len(own)):
            x, y = own[sample] ** 2, other[sample] ** 2
            first, second, fourth = first + x, second + y, fourth + x * y
        slowness = max(own_slowness * _autocorrelation(other), 0.0)
        burstiness = max(len(own) * fourth / (first * second + 1e-300), 1.0)
        counts[member] = overlaps[member] * (1 - slowness) / (1 + slowness) / burstiness
