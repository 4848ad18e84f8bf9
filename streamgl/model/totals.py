"""Readings with a fixed total, such as shares, balanced flows or voltages against their own mean.

The total ties every pair negatively, and in a small network that drowns the links. It shows as a precision
matrix that is dense, with the signs of one vector times itself.
"""

import numpy as np

from streamgl.arrays import Floats
from streamgl.model.neighborhoods import neighborhoods

_FEWEST_NODES = 6
_MOST_NODES = 64  # among more, the ties are too weak to matter
_DENSE = 0.7  # of all pairs
_BALANCED = 0.45


def without_total(series: Floats) -> tuple[Floats, Floats]:
    """The z-scores with any fixed total set free; and the sign with which each node counted in it, or 0."""
    weights = _weights_in_total(series)
    counted = np.flatnonzero(weights)
    if not len(counted):
        return series, weights
    # As much common noise as taking the mean from independent sensors would have removed.
    loadings = np.sqrt(np.mean(weights[counted] ** 2) / (len(counted) - 1)) / weights[counted]
    freed = series.copy()
    freed[counted] += np.outer(
        np.clip(loadings, -1, 1), np.random.default_rng(0).standard_normal(series.shape[1])
    )
    return freed, np.sign(weights)


def _weights_in_total(series: Floats) -> Floats:
    weights, counts = np.zeros(len(series)), (series == series).sum(axis=1)
    members = np.argsort(-counts, kind="stable")[: np.count_nonzero(2 * counts > counts.max())]
    if not _FEWEST_NODES <= len(members) <= min(_MOST_NODES, counts.max() / 2):
        return weights
    _, precision, n_samples, _ = (part[0] for part in neighborhoods(series, members[None]))
    scales, found = np.sqrt(precision.diagonal()), np.linalg.eigh(precision)[1][:, -1]
    ties = (precision / scales / scales[:, None] * np.sign(np.outer(found, found)))[
        np.triu_indices(len(found), 1)
    ]
    is_dense = np.mean(ties * np.sqrt(max(np.median(n_samples) - len(members), 1.0)) > 1) > _DENSE
    # A main meter less its parts is fixed too. There the few weigh as much as the many.
    few, many = sorted((found[found > 0], found[found <= 0]), key=len)
    if is_dense and few @ few < _BALANCED * (many @ many):
        weights[members] = found
    return weights
