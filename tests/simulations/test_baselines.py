import math

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.spatial.distance import pdist, squareform

from streamgl import GraphLearner, solve
from streamgl import simulations as sim
from streamgl.errors import InputError
from streamgl.simulations import baselines
from streamgl.simulations.measures import pair_weights

SIZE, ALPHA, BETA = 16, 0.7, 0.3
TABLE = sim.Scenario(sim.erdos_renyi(SIZE, 0.3)).table(200)
E = pdist(TABLE.T, "sqeuclidean") / len(TABLE)
START = np.random.default_rng(0).uniform(0.1, 3, SIZE)
PUBLISHED = {"fdpg": baselines.FDPG, "dpg": baselines.DPG}


@pytest.fixture(scope="module")
def optimum():
    """From the objective as it is stated, by a general-purpose optimiser that shares no code with ours."""

    def objective(w):
        degrees = squareform(w).sum(axis=0)
        pull = squareform(np.add.outer(1 / degrees, 1 / degrees), checks=False)
        return 2 * w @ E + BETA * w @ w - ALPHA * np.log(degrees).sum(), 2 * E + 2 * BETA * w - ALPHA * pull

    bounds, options = [(1e-14, None)] * len(E), {"ftol": 0, "gtol": 1e-12}
    return minimize(objective, np.ones(len(E)), jac=True, bounds=bounds, options=options).x


@pytest.mark.parametrize(
    "method",
    [baselines.PrimalDual, baselines.ADMM, baselines.DPG, baselines.FDPG, baselines.ProjectedGradient],
)
def test_every_method_reaches_the_same_optimum(method, optimum):
    errors, seconds = baselines.trace(method(E, ALPHA, BETA), optimum, tol=1e-6, max_iter=30_000)
    assert errors[-1] <= 1e-6 < errors[-2]
    assert len(seconds) == len(errors)


def test_so_does_the_fast_solver(optimum):
    assert sim.relative_error(sim.optimum(E, ALPHA, BETA), optimum) <= 1e-6


def test_restarts_speed_up_fdpg(optimum):
    plain, restarted = (baselines.FDPG(E, ALPHA, BETA, restart=period) for period in (None, 50))
    assert len(baselines.trace(restarted, optimum).errors) < len(baselines.trace(plain, optimum).errors)


def iterates(method, count, scale=1):
    seen = []

    def note(iterate):
        seen.append((iterate.dual.copy(), pair_weights(iterate.graph)))

    solve(scale * E, ALPHA, BETA, tol=1e-13, dual=START, max_iter=count, method=method, callback=note)
    assert len(seen) == count
    return seen


@pytest.mark.parametrize("method", PUBLISHED)
def test_the_core_takes_the_published_iterates(method):
    reference = PUBLISHED[method](E, ALPHA, BETA, START)
    for dual, weights in iterates(method, 200):
        reference.step()
        assert dual == pytest.approx(reference.dual, rel=1e-10)
        assert weights == pytest.approx(reference.weights, abs=1e-10)


@pytest.mark.parametrize("scale", [1, 3, 10])
def test_fdpg_keeps_within_both_bounds_of_the_theorem(scale):
    exact, phi = solve(scale * E, ALPHA, BETA, tol=1e-10), baselines.DPG(scale * E, ALPHA, BETA).objective
    distance, optimum = np.linalg.norm(START - exact.dual), pair_weights(exact.graph)
    for k, (dual, weights) in enumerate(iterates("fdpg", 300, scale), 1):
        assert -1e-12 <= phi(dual) - phi(exact.dual) <= 2 * (SIZE - 1) * distance**2 / (BETA * k**2)
        assert np.linalg.norm(weights - optimum) <= math.sqrt(2 * (SIZE - 1)) * distance / (BETA * k)


ONLINE = [baselines.OnlinePG, baselines.OnlineDPG, baselines.FusedOnlineDPG, baselines.OnlineADMM]


@pytest.mark.parametrize("method", ONLINE)
@pytest.mark.slow
def test_online_methods_keep_the_learners_distances(method):
    online = method(SIZE, gamma=0.02)
    learner = GraphLearner(half_life=baselines.half_life_of(0.02), standardize=False)
    learner.learn_many(TABLE)
    for sample in TABLE:
        online.update(sample)
    assert online.distances == pytest.approx(learner.distances)


@pytest.mark.parametrize("method", ONLINE)
@pytest.mark.slow
def test_online_methods_settle_on_the_optimum_of_a_steady_stream(method, optimum):
    online = method(SIZE, ALPHA, BETA, gamma=1e-9)
    for sample in np.tile(TABLE, (30, 1)):
        weights = online.update(sample)
    assert sim.relative_error(weights, optimum) < 0.01


def test_fusing_online_dpg_changes_no_iterate():
    plain, fused = baselines.OnlineDPG(SIZE, ALPHA, BETA), baselines.FusedOnlineDPG(SIZE, ALPHA, BETA)
    for sample in TABLE:
        assert fused.update(sample) == pytest.approx(plain.update(sample), abs=1e-12)


def test_bad_input_is_refused():
    with pytest.raises(InputError, match="pdist order"):
        baselines.DPG(np.ones(4))
    with pytest.raises(InputError, match="16 finite readings"):
        baselines.FusedOnlineDPG(SIZE).update(np.ones(3))
    with pytest.raises(InputError, match="dual"):
        baselines.FusedOnlineDPG(SIZE, dual=np.ones(3))


@pytest.mark.slow
def test_the_rival_at_equal_accuracy_keeps_within_its_tolerance():
    rival = baselines.CertifiedFDPG(SIZE, ALPHA, BETA, gamma=0.02)
    for sample in TABLE[:60]:
        weights = rival.update(sample)
        exact = pair_weights(solve(rival.distances, ALPHA, BETA, tol=1e-8).graph)
        assert np.linalg.norm(weights - exact) <= 1e-3 * np.linalg.norm(weights)
