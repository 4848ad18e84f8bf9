"""The most likely readings in the gaps, given the equations: one sparse least-squares problem.

It is solved by conjugate gradients. Each node's own gaps, which are coupled along time in a band, are solved
exactly in the preconditioner, so a long gap takes no more iterations than a short one.
"""

from typing import NamedTuple

import numpy as np

from streamgl.arrays import Flags, Floats, Ints
from streamgl.kernels.jit import bare_kernel
from streamgl.model.equations import LEAD, Equations, apply

# Tolerances, in standard errors.
CLOSE = 0.005
ROUGH = 0.03

_MOST_ITERATIONS = 200
_FAINT_PRIOR = 1e-3  # so that no long gap can run away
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
        weights, band = weights / equations.variances[:, None], np.zeros((len(cells), 1 + LEAD))
        scratch = (np.zeros((size, length + more)) for more in (0, -LEAD, LEAD, 0))
        self._system = _System(equations, weights, cells, prior, band, *scratch)
        self._gather_band()
        self._diagonal = band[:, 0].copy()
        _factor(band)

    def fill(
        self, series: Floats, guess: Floats, tolerance: float, random: np.random.Generator | None = None
    ) -> None:
        """Put the most likely readings, or with `random` a draw, into the gaps of `series`.

        The prior is centred on `guess`, which has the same shape.
        """
        system, flat = self._system, series.reshape(-1)
        apply(system.equations, series, system.residuals)
        misfit = (system.equations.offsets[:, None] - system.residuals) * system.weights
        pull = self._pull(misfit) - system.prior * (flat[system.cells] - guess.reshape(-1)[system.cells])
        flat[system.cells] += self._solve(
            pull if random is None else pull + self._random_pull(random), tolerance
        )

    def deviations(self) -> Floats:
        """The standard deviation in each gap, from draws; shaped as the readings, and 0 elsewhere."""
        system, random = self._system, np.random.default_rng(0)
        total = np.zeros(len(system.cells))
        for _ in range(_DRAWS):
            pull = self._random_pull(random)
            # A gap's variance given all the others is known, so only the rest is left to chance.
            total += (self._solve(pull, CLOSE) - pull / self._diagonal) ** 2
        deviations = np.zeros(system.spread.shape)
        deviations.reshape(-1)[system.cells] = np.sqrt(1 / self._diagonal + total / _DRAWS)
        return deviations

    def _gather_band(self) -> None:
        """The normal matrix between each gap and the `LEAD` gaps before it, if they are its own node's."""
        equations, weights, cells, prior, band = self._system[:5]
        entries = np.zeros((2 + LEAD, len(cells)))  # by how many samples apart; 0 for further
        for apart in range(1 + LEAD):
            products = np.zeros_like(equations.coefficients)
            products[..., : 1 + LEAD - apart] = equations.coefficients[..., : 1 + LEAD - apart]
            products[..., : 1 + LEAD - apart] *= equations.coefficients[..., apart:]
            entries[apart] = self._pull(weights, equations._replace(coefficients=products))
        band[:, 0] = entries[0] + prior
        for back in range(1, min(1 + LEAD, len(cells))):
            distances = np.minimum(cells[back:] - cells[:-back], 1 + LEAD)
            band[back:, back] = entries[distances, np.arange(back, len(cells))]

    def _random_pull(self, random: np.random.Generator) -> Floats:
        """Noise whose covariance is the normal matrix. Random signs will do, as many add up in each gap."""
        system = self._system
        signs = 2.0 * random.integers(2, size=system.weights.size + len(system.cells), dtype=np.bool_) - 1.0
        noise = np.sqrt(system.weights) * signs[len(system.cells) :].reshape(system.weights.shape)
        return np.asarray(self._pull(noise) + np.sqrt(system.prior) * signs[: len(system.cells)])

    def _pull(self, residuals: Floats, equations: Equations | None = None) -> Floats:
        system = self._system
        system.padded[:, LEAD:-LEAD] = residuals
        _transposed(equations or system.equations, system.padded, system.pulls)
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
            by_lag = equations.coefficients[node, slot]
            for lag in range(0, LEAD, 2):
                first, second = by_lag[lag], by_lag[lag + 1]
                if first or second:
                    into, earlier, later = pulls[partner], padded[node, lag:], padded[node, lag + 1 :]
                    for sample in range(len(into)):
                        into[sample] += first * earlier[sample] + second * later[sample]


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
            into, weights = system.padded[node, LEAD:], system.weights[node]
            for sample in range(len(weights)):
                into[sample] = system.residuals[node, sample] * weights[sample]
        _transposed(system.equations, system.padded, system.pulls)
        curvature = 0.0
        for gap in range(count):
            product[gap] = pulls[cells[gap]] + system.prior[gap] * direction[gap]
            curvature += product[gap] * direction[gap]
        for gap in range(count):
            solution[gap] += energy / curvature * direction[gap]
            left[gap] -= energy / curvature * product[gap]
        previous, gains = energy, gains / 2 + energy**2 / curvature
