"""One node regressed on a few others, from their small covariance."""

import numpy as np

from streamgl.arrays import Flags, Floats, Ints
from streamgl.kernels.jit import bare_kernel

_DEPENDENT = 1e-10  # of a predictor's variance: with less left after the others, it adds nothing


def local_covariances(series: Floats, members: Ints) -> Floats:
    """For each row of `members`, the covariance of those rows of `series`; 0 for a member of -1.

    `series` is nodes x samples of z-scores, NaN where missing.

    >>> local_covariances(np.array([[1.0, -1.0, 1.0], [-1.0, 1.0, np.nan]]), np.array([[0, 1]])).tolist()
    [[[1.0, -1.0], [-1.0, 1.0]]]
    """
    covariances = np.zeros((*members.shape, members.shape[1]))
    _pairwise(np.ascontiguousarray(series), np.ascontiguousarray(members), covariances)
    return covariances


@bare_kernel
def _pairwise(series: Floats, members: Ints, covariances: Floats) -> None:
    """Correlations over each pair's overlap, whose errors shrink with 1 - r^2, as plain means' do not."""
    for group in range(len(members)):
        for a in range(members.shape[1]):
            for b in range(a + 1):
                if min(members[group, a], members[group, b]) >= 0:
                    correlation = correlate(series[members[group, a]], series[members[group, b]])[0]
                    covariances[group, a, b] = covariances[group, b, a] = correlation


@bare_kernel
def correlate(source: Floats, target: Floats) -> tuple[float, float]:
    """The correlation of two series of z-scores where both were read, or 0; and how often that was."""
    product = first = second = overlap = 0.0
    for sample in range(len(source)):
        both = source[sample] * target[sample] == source[sample] * target[sample]
        x, y = (source[sample], target[sample]) if both else (0.0, 0.0)
        product, first, second, overlap = product + x * y, first + x * x, second + y * y, overlap + both
    return product / np.sqrt(first * second) if first * second > 0 else 0.0, overlap


@bare_kernel
def regress(covariance: Floats, usable: Flags, ridge: float, coefficients: Floats, factor: Floats) -> float:
    """Regress member 0 on the other `usable` members, and give the variance that is left.

    `coefficients` gets one for each member: 0 for member 0, for those not usable, and for those that earlier
    ones already determine, so duplicates are safe. `ridge` is added to each predictor's variance. `factor` is
    scratch of the covariance's shape. Only the lower triangle is read.

    >>> coefficients = np.empty(2)
    >>> regress(np.array([[1, 0.5], [0.5, 1]]), np.ones(2, bool), 0.0, coefficients, np.empty((2, 2)))
    0.75
    >>> coefficients.tolist()
    [0.0, 0.5]
    """
    size, left = len(covariance), covariance[0, 0]
    # Cholesky by rows, with the reciprocal of each pivot on the diagonal: 0 there leaves a predictor out.
    for row in range(1, size):
        pivot, shared = covariance[row, row] + ridge, covariance[row, 0]
        for column in range(1, row):
            entry = covariance[row, column] if usable[row] else 0.0
            for earlier in range(1, column):
                entry -= factor[row, earlier] * factor[column, earlier]
            factor[row, column] = entry = entry * factor[column, column]
            pivot, shared = pivot - entry * entry, shared - entry * coefficients[column]
        counts = (
            usable[row] and pivot > _DEPENDENT * covariance[row, row] and shared**2 <= 1.01 * pivot * left
        )
        factor[row, row] = 1 / np.sqrt(pivot) if counts else 0.0
        coefficients[row] = shared * factor[row, row] if counts else 0.0
        left = max(left - coefficients[row] ** 2, 0.0)
    coefficients[0] = 0.0
    for row in range(size - 1, 0, -1):
        coefficients[row] *= factor[row, row]
        for column in range(1, row):
            coefficients[column] -= factor[row, column] * coefficients[row]
    return float(left)
