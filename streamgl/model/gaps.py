"""The most likely readings in the gaps, given the equations: one sparse least-squares problem.

It is solved by conjugate gradients. Each node's own gaps, which are coupled along time in a band, are solved
exactly in the preconditioner, so a long gap takes no more iterations than a short one.
"""

from typing import NamedTuple

import numpy as np

from streamgl.arrays import Flags, Floats, Ints
from streamgl.kernels.jit import bare_kernel
from streamgl.model.equations import LEAD, Equations, apply

_TOLERANCE = 0.005  # in standard errors
_MOST_ITERATIONS = 200
_FAINT_PRIOR = 1e-3  # so that no long gap can run away
_DRAW_TOLERANCE = 0.03  # for a draw that is only to be fitted to
_DRAWS = 16


class _System(NamedTuple):
    equations: Equations
    weights: Floats  # of the residuals, nodes x samples
    cells: Ints  # the gaps, as flat positions in the readings
    prior: Floats  # for each gap
    band: Floats  # gaps x (1 + LEAD): the preconditioner's factors
    # Scratch: readings that are zero outside the gaps, residuals with LEAD zeros either side, and gradients.
    spread: Floats
    residuals: Floats
    padded: Floats
    pulls: Floats


class Gaps:
    """The problem for the gaps `is_gap`, which is shaped as the readings, with its residuals so weighted."""

    def __init__(self, equations: Equations, weights: Floats, is_gap: Flags) -> None:
        cells, (size, length) = np.flatnonzero(is_gap), is_gap.shape
        prior = np.where(cells % length < LEAD, 1.0, _FAINT_PRIOR)
        scratch = (
            np.zeros((size, length)),
            np.empty(weights.shape),
            np.zeros((size, length + LEAD)),
            np.empty((size, length)),
        )
        weights = weights / equations.variances[:, None]
        self._system = system = _System(
            equations, weights, cells, prior, np.zeros((len(cells), 1 + LEAD)), *scratch
        )
        system.padded[:, LEAD:-LEAD] = weights
        _gather_band(system, np.searchsorted(cells, length * np.arange(size + 1)))
        self._diagonal = system.band[:, 0].copy()
        _factor(system.band)

    def fill(self, series: Floats, guess: Floats, random: np.random.Generator | None = None) -> None:
        """Put the most likely readings, or with `random` a draw, into the gaps of `series`.

        The prior is centred on `guess`, which has the same shape.
        """
        system, flat = self._system, series.reshape(-1)
        apply(system.equations, series, system.residuals)
        misfit = (system.equations.offsets[:, None] - system.residuals) * system.weights
        pull = self._pull(misfit) - system.prior * (flat[system.cells] - guess.reshape(-1)[system.cells])
        if random is None:
            flat[system.cells] += self._solve(pull, _TOLERANCE)
        else:
            flat[system.cells] += self._solve(pull + self._random_pull(random), _DRAW_TOLERANCE)

    def deviations(self) -> Floats:
        """The standard deviation in each gap, from draws; shaped as the readings, and 0 elsewhere."""
        system, random = self._system, np.random.default_rng(0)
        total = np.zeros(len(system.cells))
        for _ in range(_DRAWS):
            pull = self._random_pull(random)
            # A gap's variance given all the others is known, so only the rest is left to chance.
            total += (self._solve(pull, _TOLERANCE) - pull / self._diagonal) ** 2
        deviations = np.zeros(system.spread.shape)
        deviations.reshape(-1)[system.cells] = np.sqrt(1 / self._diagonal + total / _DRAWS)
        return deviations

    def _random_pull(self, random: np.random.Generator) -> Floats:
        """Noise whose covariance is the normal matrix. Random signs will do, as many add up in each gap."""
        system = self._system
        signs = 2.0 * random.integers(2, size=system.weights.size + len(system.cells), dtype=np.bool_) - 1.0
        noise = np.sqrt(system.weights) * signs[len(system.cells) :].reshape(system.weights.shape)
        return self._pull(noise) + np.sqrt(system.prior) * signs[: len(system.cells)]

    def _pull(self, residuals: Floats) -> Floats:
        system = self._system
        system.padded[:, LEAD:-LEAD] = residuals
        _transposed(system.equations, system.padded, system.pulls)
        return system.pulls.take(system.cells)

    def _solve(self, pull: Floats, tolerance: float) -> Floats:
        solution, direction, shaped, product = np.zeros((4, len(pull)))
        _conjugate_gradients(self._system, pull.copy(), solution, direction, shaped, product, tolerance)
        return solution


@bare_kernel
def _transposed(equations: Equations, padded: Floats, pulls: Floats) -> None:
    """The transpose of `apply`."""
    for node in range(len(pulls)):
        for sample in range(pulls.shape[1]):
            pulls[node, sample] = 0.0
    for node in range(len(pulls)):
        for slot, partner in enumerate(equations.partners[node]):
            for lag in range(0, LEAD, 2):
                first, second = (
                    equations.coefficients[node, slot, lag],
                    equations.coefficients[node, slot, lag + 1],
                )
                if first or second:
                    into, earlier, later = pulls[partner], padded[node, lag:], padded[node, lag + 1 :]
                    for sample in range(len(into)):
                        into[sample] += first * earlier[sample] + second * later[sample]


@bare_kernel
def _gather_band(system: _System, starts: Ints) -> None:
    """The normal matrix between each gap and its node's `LEAD` gaps before. `padded` has the weights."""
    cells, band, length = system.cells, system.band, system.spread.shape[1]
    for gap in range(len(cells)):
        band[gap, 0] = system.prior[gap]
    for node in range(len(system.padded)):
        weights = system.padded[node]
        for slot, partner in enumerate(system.equations.partners[node]):
            by_lag, n_lags = system.equations.coefficients[node, slot], 1 + LEAD
            while n_lags and not by_lag[n_lags - 1]:
                n_lags -= 1
            for gap in range(starts[partner], starts[partner + 1]):
                sample = cells[gap] - partner * length
                for back in range(min(n_lags, gap - starts[partner] + 1)):
                    apart = cells[gap] - cells[gap - back]
                    for lag in range(n_lags - apart):
                        band[gap, back] += weights[sample + lag] * by_lag[lag] * by_lag[lag + apart]


@bare_kernel
def _factor(band: Floats) -> None:
    """Cholesky in place. Row i holds the entries (i, i - k), with the diagonal's reciprocal at k = 0."""
    for row in range(len(band)):
        reach, pivot = min(LEAD, row), band[row, 0]
        for back in range(reach, 0, -1):
            entry = band[row, back]
            for further in range(back + 1, reach + 1):
                entry -= band[row, further] * band[row - back, further - back]
            band[row, back] = entry = entry * band[row - back, 0]
            pivot -= entry * entry
        band[row, 0] = 1 / np.sqrt(max(pivot, 1e-12 * band[row, 0]))


@bare_kernel
def _conjugate_gradients(
    system: _System,
    left: Floats,
    solution: Floats,
    direction: Floats,
    shaped: Floats,
    product: Floats,
    tolerance: float,
) -> None:
    cells, band, count, previous = system.cells, system.band, len(left), np.inf
    gains, spread, pulls = 0.0, system.spread.flat, system.pulls.flat
    for _ in range(_MOST_ITERATIONS):
        energy = 0.0
        for gap in range(count):
            value = left[gap]
            for back in range(min(LEAD, gap), 0, -1):
                value -= band[gap, back] * shaped[gap - back]
            shaped[gap] = value = value * band[gap, 0]
            energy += value * value
        # An error that many sensors share leaves a small residual, but shows in the recent gains.
        if not energy > 1e-20 * count or energy + gains < tolerance**2 * count:
            return
        for gap in range(count - 1, -1, -1):
            value = shaped[gap]
            for ahead in range(min(LEAD, count - 1 - gap), 0, -1):
                value -= band[gap + ahead, ahead] * shaped[gap + ahead]
            shaped[gap] = value = value * band[gap, 0]
            spread[cells[gap]] = direction[gap] = value + energy / previous * direction[gap]
        apply(system.equations, system.spread, system.residuals)
        for node in range(len(system.weights)):
            into, residuals, weights = (
                system.padded[node, LEAD:],
                system.residuals[node],
                system.weights[node],
            )
            for sample in range(len(weights)):
                into[sample] = residuals[sample] * weights[sample]
        _transposed(system.equations, system.padded, system.pulls)
        curvature = 0.0
        for gap in range(count):
            product[gap] = pulls[cells[gap]] + system.prior[gap] * direction[gap]
            curvature += product[gap] * direction[gap]
        for gap in range(count):
            solution[gap] += energy / curvature * direction[gap]
            left[gap] -= energy / curvature * product[gap]
        previous, gains = energy, gains / 2 + energy**2 / curvature
