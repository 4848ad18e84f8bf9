import numba
import numpy as np
import pytest

from streamgl.monitor import records
from streamgl.monitor.weights import solve


@numba.njit
def solve_first(groups, used, work):
    solve(groups[0], used, work)


@pytest.mark.parametrize("size", [1, 2, 7, records.NEIGHBORS + 1])
def test_any_subset_of_neighbours_gets_the_regression_of_a_direct_solve(size):
    rng, groups = np.random.default_rng(size), records.repeated(records.NEW_GROUP, 1)
    series = rng.normal(size=200) + 0.1 * rng.normal(size=(size, 200))
    correlations = np.atleast_2d(np.corrcoef(series)).astype(np.float32).astype(float)
    group, means, scales = groups[0], rng.normal(size=size), 10 ** rng.uniform(-1, 1, size)
    group["size"], group["ridge"], group["means"][:size], group["scales"][:size] = size, 0.005, means, scales
    group["correlations"][:size, :size] = np.tril(correlations)
    for share in np.linspace(0, 1, 30):
        kept = 1 + np.flatnonzero(rng.random(size - 1) < share)
        solve_first(groups, 1 + int((1 << kept).sum()), np.empty_like(group["swept"]))
        among = correlations[np.ix_(kept, kept)] + 0.005 * np.eye(len(kept))
        slopes, weights = np.linalg.solve(among, correlations[kept, 0]), np.zeros(records.NEIGHBORS + 1)
        weights[kept] = slopes * scales[0] / scales[kept]
        assert group["weights"] == pytest.approx(weights, abs=1e-9)
        assert group["intercept"] == pytest.approx(means[0] - weights[:size] @ means)
        assert group["spread"] == pytest.approx(scales[0] * np.sqrt(1 - slopes @ correlations[kept, 0]))
