"""Fits the equations to a table with gaps, by fitting and filling in turn.

Until the last round the gaps get random draws (stochastic EM). Best guesses are smoother than readings, so a
fit to them would trust itself more with each round.
"""

import itertools
from typing import NamedTuple

import numpy as np

from streamgl.arrays import Flags, Floats
from streamgl.model.equations import LEAD, Equations, Terms, choose_terms, fit
from streamgl.model.gaps import CLOSE, ROUGH, Gaps
from streamgl.model.screen import OpenPairs

_MOST_ROUNDS = 10
_FEWEST_ROUNDS = 3
_SETTLED = 0.05  # the fall of the mean log variance in a round
_FREEDOM = 8.0  # of the Student's t that weighs residuals
_ROOT_GAIN = 0.02  # in log-likelihood a reading


class Scales(NamedTuple):
    """From readings, as nodes x samples, to z-scores and back. Each field is a column.

    A concentration or a flow varies more where it is higher, and its square root varies evenly.
    """

    is_rooted: Flags
    shift: Floats  # under the root, which is too steep at zero
    center: Floats
    spread: Floats

    @classmethod
    def of(cls, readings: Floats, is_rooted: Flags) -> "Scales":
        zeros = np.zeros((len(readings), 1))
        raw = cls(
            is_rooted[:, None], np.where(is_rooted[:, None], _mean(readings) / 20, 0.0), zeros, zeros + 1
        )
        center = _mean(values := raw.scores(readings))
        spread = np.sqrt(_mean((values - center) ** 2))
        return raw._replace(center=center, spread=np.where(spread > 1e-14 * np.abs(center), spread, np.inf))

    def scores(self, readings: Floats) -> Floats:
        if self.is_rooted.any():
            readings = np.where(self.is_rooted, np.sqrt(np.maximum(readings + self.shift, 0.0)), readings)
        return (readings - self.center) / self.spread

    def readings(self, scores: Floats) -> Floats:
        values = self.center + np.where(self.spread < np.inf, self.spread, 0.0) * scores
        return np.where(self.is_rooted, np.maximum(values, 0.0) ** 2 - self.shift, values)

    def slopes(self, readings: Floats) -> Floats:
        """Own units for each unit of score."""
        steepness = np.where(self.is_rooted, 2 * np.sqrt(np.maximum(readings, 0.0) + self.shift), 1.0)
        return np.where(self.spread < np.inf, self.spread, 0.0) * steepness


class Smoothed(NamedTuple):
    scales: Scales
    equations: Equations
    series: Floats  # scores with the gaps filled, nodes x (LEAD + samples)
    gaps: Gaps


def smooth(readings: Floats, pairs: OpenPairs) -> Smoothed:
    """`readings` is nodes x samples, with NaN gaps."""
    is_read = ~np.isnan(readings)
    is_gap, weights = np.pad(~is_read, ((0, 0), (LEAD, 0)), constant_values=True), np.ones(readings.shape)
    scales, series, terms, (equations, residuals) = _first_fit(readings, is_read, pairs)
    guess, random, level = series.copy(), np.random.default_rng(0), np.inf
    for done in itertools.count(1):
        surprise = np.where(is_read, residuals**2 / equations.variances[:, None], 1.0)
        weights = (_FREEDOM + 1) / (_FREEDOM + surprise)
        gaps, before, level = Gaps(equations, weights, is_gap), level, np.log(equations.variances).mean()
        if done == _MOST_ROUNDS or (done >= _FEWEST_ROUNDS and before - level < _SETTLED):
            break
        gaps.fill(series, guess, ROUGH, random)
        if done == 1:  # interpolation hid the ties between sensors that change fast
            terms = choose_terms(series, is_read, pairs)._replace(rows=is_read)
        equations, residuals = fit(series, terms, weights)
    gaps.fill(series, guess, CLOSE)
    return Smoothed(scales, equations, series, gaps)


def interpolated(scores: Floats) -> Floats:
    """Straight through the gaps, and level through `LEAD` samples before; zeros for an empty node."""
    series, samples = np.zeros((len(scores), LEAD + scores.shape[1])), np.arange(-LEAD, scores.shape[1])
    for row, into in zip(scores, series, strict=True):
        if len(read := np.flatnonzero(row == row)):
            into[:] = np.interp(samples, read, row[read])
    return series


def _first_fit(
    readings: Floats, is_read: Flags, pairs: OpenPairs
) -> tuple[Scales, Floats, Terms, tuple[Equations, Floats]]:
    """With square roots or without, whichever is more likely: roots would bend a linear relation."""
    plain = Scales.of(readings, np.zeros(len(readings), np.bool_))
    series, weights = interpolated(plain.scores(readings)), np.ones(readings.shape)
    terms = choose_terms(series, is_read, pairs)
    first = plain, series, terms, fit(series, terms, weights)
    # Readings far from zero cannot gain, since their root is nearly a straight line.
    may_gain = (
        (np.fmin.reduce(readings, axis=1) >= 0)
        & (10 * plain.spread > plain.center)[:, 0]
        & (plain.spread < np.inf)[:, 0]
        & ~terms.is_sparse
    )
    if not may_gain.any():
        return first

    def misfit(scales: Scales, residuals: Floats) -> Floats:
        """Minus the log-likelihood of a reading in its own units, under a Laplace distribution."""
        sizes = _mean(np.where(terms.rows, np.abs(residuals), np.nan)) + 1e-9
        return np.ravel(
            np.log(sizes) + _mean(np.log(np.where(terms.rows, scales.slopes(readings), np.nan) + 1e-300))
        )

    def own_misfit(scales: Scales) -> Floats:
        return misfit(scales, np.diff(scales.scores(readings), prepend=0.0))

    gains = own_misfit(plain) - own_misfit(Scales.of(readings, may_gain))
    is_rooted = may_gain & (gains > 0)
    if not is_rooted.any() or gains[is_rooted].mean() < _ROOT_GAIN:
        return first
    rooted = Scales.of(readings, is_rooted)
    series = interpolated(rooted.scores(readings))
    second = rooted, series, terms, fit(series, terms, weights)
    return second if misfit(rooted, second[3][1]).sum() < misfit(plain, first[3][1]).sum() else first


def _mean(values: Floats) -> Floats:
    """Of each row's readings, as a column; 0 if it has none."""
    is_read = values == values
    return np.asarray(
        np.where(is_read, values, 0.0).sum(axis=1, keepdims=True)
        / np.maximum(is_read.sum(axis=1, keepdims=True), 1)
    )
