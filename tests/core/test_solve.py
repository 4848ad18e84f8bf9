import math

import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform

from streamgl import solve
from streamgl.errors import InputError
from tests.support.reference import Reference, assert_certified, weights_of
from tests.support.signals import smooth


def distances_of(table):
    return pdist(table.T, "sqeuclidean") / len(table)


def random_problem(seed):
    rng = np.random.default_rng(seed)
    size = int(rng.integers(2, 45))
    e = pdist(rng.normal(size=(size, rng.choice([1, 2, 50]))), "sqeuclidean")
    e *= 10 ** rng.uniform(-1.5, 1) / e.mean()
    if seed % 3 == 1:
        e = np.round(e, 1)  # ties and zeros
    if seed % 4 == 2:
        e[rng.random(len(e)) < 0.6] = np.inf
    return e, 10 ** rng.uniform(-1, 0.5), 10 ** rng.uniform(-1, 0.5)


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.slow
def test_random_problems_are_certified(seed):
    e, alpha, beta = random_problem(seed)
    reference = Reference()
    for tol in (1e-1, 1e-3, 1e-6):
        solution = solve(e, alpha, beta, tol)
        assert solution.converged
        assert_certified(solution.graph, e, tol, reference)


@pytest.mark.parametrize("e", [0.0, 0.3, 40.0, 1e4])
def test_two_nodes_have_the_closed_form(e):
    ((_, _, weight),) = solve([e], alpha=2, beta=3).graph.edges()
    assert weight == pytest.approx(4 / (e + math.sqrt(e * e + 24)), rel=1e-6)


@pytest.mark.parametrize("value", [0.0, 1.0])
def test_equal_distances_give_the_complete_graph(value):
    e = np.full(60 * 59 // 2, value)
    weights = weights_of(solve(e).graph)
    assert weights == pytest.approx((math.sqrt(value**2 + 4 / 59) - value) / 2, rel=1e-5)


def test_a_hub_gets_more_edges_than_any_first_list_holds():
    e = np.full((120, 120), 5.0)
    e[7, :] = e[:, 7] = 0.5
    graph = solve(e).graph
    assert len(graph.neighbors(7)) == 119
    assert_certified(graph, squareform(e, checks=False), 1e-6)


def test_a_forbidden_node_is_left_out():
    e = squareform(distances_of(smooth(12)))
    without = solve(e[1:, 1:])
    e[0, 1:] = e[1:, 0] = np.inf
    for method in ("fast", "fdpg"):
        solution = solve(e, method=method)
        assert solution.dual[0] == 0
        assert solution.graph.adjacency.toarray()[1:, 1:] == pytest.approx(
            without.graph.adjacency.toarray(), abs=1e-5
        )


@pytest.mark.parametrize("method", ["fast", "fdpg", "dpg"])
@pytest.mark.parametrize("e", [[], [np.inf], np.zeros((0, 0)), np.zeros((1, 1))])
def test_nothing_allowed_gives_an_empty_graph(e, method):
    solution = solve(e, method=method)
    assert (solution.converged, solution.graph.edges(), solution.graph.error_bound) == (True, [], 0)


def test_one_number_sets_the_sparsity_and_the_other_the_weights():
    e = distances_of(smooth(25))
    for alpha, beta in [(0.3, 5.0), (1e-20, 1e-22), (1e20, 1e19)]:
        scaled = solve(e * math.sqrt(alpha * beta), alpha, beta)
        assert weights_of(scaled.graph) / math.sqrt(alpha / beta) == pytest.approx(
            weights_of(solve(e).graph), abs=1e-5
        )


def test_a_warm_start_saves_iterations_and_a_wrong_one_costs_no_accuracy():
    e = distances_of(smooth(40))
    cold = solve(e)
    assert solve(e, dual=cold.dual).iterations == 0
    assert solve(e * 1.001, dual=cold.dual).iterations < cold.iterations
    for dual in (np.full(40, 1e6), np.full(40, 1e-9), np.arange(40.0)):
        assert_certified(solve(e, dual=dual).graph, e, 1e-6)


@pytest.mark.parametrize("scale", [1e2, 1e3, 1e5])
def test_badly_scaled_distances_converge(scale):
    e = distances_of(smooth(30)) * scale
    assert_certified(solve(e, tol=1e-3).graph, e, 1e-3)


@pytest.mark.parametrize("size", [500, 6000])
@pytest.mark.slow
def test_the_safeguard_scales(size):
    points = np.random.default_rng(0).random((size, 2))
    assert solve(pdist(points, "sqeuclidean") * size * 3e3, tol=1e-3).converged


@pytest.mark.parametrize("spike", [-9999, 1e6])
def test_a_raw_spike_converges(spike):
    table = smooth(30) + 280
    table[5, 3] = spike
    e = distances_of(table)
    assert_certified(solve(e, tol=1e-3).graph, e, 1e-3)


def test_raw_tennessee_eastman(public_data):
    e = distances_of(np.loadtxt(public_data / "tennessee_eastman/d01_te.dat"))
    assert_certified(solve(e).graph, e, 1e-6)


@pytest.mark.parametrize("method", ["fast", "fdpg", "dpg"])
@pytest.mark.parametrize("max_iter", [0, 1, 4])
@pytest.mark.slow
def test_a_solve_cut_short_says_so_and_its_bound_is_true(method, max_iter):
    e = distances_of(smooth(60)) / 2
    solution = solve(e, max_iter=max_iter, method=method)
    assert not solution.converged
    assert solution.iterations == max_iter
    assert_certified(solution.graph, e, math.inf)


@pytest.mark.parametrize(("alpha", "beta"), [(1e200, 1e200), (1e-200, 1e-200), (1e-200, 1e200)])
def test_parameters_whose_product_or_ratio_leaves_float64(alpha, beta):
    e, unit = distances_of(smooth(12)), math.sqrt(alpha) * math.sqrt(beta)
    solution = solve(e * unit, alpha, beta)
    assert solution.converged
    assert weights_of(solution.graph) * (beta / unit) == pytest.approx(weights_of(solve(e).graph), abs=1e-5)


@pytest.mark.parametrize("scale", [1e12, 1e100, 1e307])
def test_distances_beyond_float64_end_unconverged(scale):
    solution = solve((distances_of(smooth(12)) + 1) * scale)
    assert not solution.converged
    assert solution.graph.error_bound > 1e-6
    assert np.isfinite(weights_of(solution.graph)).all()


@pytest.mark.parametrize("method", ["fast", "fdpg", "dpg"])
@pytest.mark.slow
def test_the_callback_sees_every_iterate_with_a_true_bound(method):
    e, seen, reference = distances_of(smooth(20)), [], Reference()
    solution = solve(e, tol=1e-4, method=method, callback=seen.append)
    assert [step.iterations for step in seen] == list(range(1, solution.iterations + 1))
    assert solution.iterations == solve(e, tol=1e-4, method=method).iterations
    assert seen[-1].dual == pytest.approx(solution.dual)
    for step in seen[:40]:
        assert_certified(step.graph, e, math.inf, reference)


@pytest.mark.parametrize("method", ["fdpg", "dpg"])
def test_the_published_iterations_to_the_letter(method):
    size, alpha, beta = 9, 0.7, 1.9
    e = distances_of(smooth(size))
    first, second = np.triu_indices(size, 1)
    sums = (np.eye(size)[first] + np.eye(size)[second]).T
    omega = previous = np.linspace(0, 2, size)
    seen = []
    solve(e, alpha, beta, 1e-12, omega, 30, method, seen.append)
    assert len(seen) == 30
    lipschitz, t = (size - 1) / beta, 1
    for step in seen:
        w = np.maximum(0, (sums.T @ omega - 2 * e) / (2 * beta))
        v = sums @ w - lipschitz * omega
        u = (v + np.sqrt(v**2 + 4 * alpha * lipschitz)) / 2
        dual = omega - (sums @ w - u) / lipschitz
        t_next = (1 + math.sqrt(1 + 4 * t * t)) / 2 if method == "fdpg" else 1
        omega, previous, t = dual + (t - 1) / t_next * (dual - previous), dual, t_next
        assert step.dual == pytest.approx(dual, rel=1e-10)
        assert weights_of(step.graph) == pytest.approx(
            np.maximum(0, (sums.T @ dual - 2 * e) / (2 * beta)), abs=1e-10
        )


def test_inputs_are_left_alone_and_may_be_read_only():
    e, dual = distances_of(smooth(10)), np.ones(10)
    copies = e.copy(), dual.copy()
    e.flags.writeable = False
    for method in ("fast", "dpg"):
        solve(e, dual=dual, method=method)
    assert (e == copies[0]).all()
    assert (dual == copies[1]).all()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"e": [1, np.nan, 1]}, r"NaN for the pair \(0, 2\)"),
        ({"e": [1, 1, -2]}, r"negative \(-2\) for the pair \(1, 2\)"),
        ({"e": [1, 1, -np.inf]}, "negative"),
        ({"e": [1, 2]}, "length 2"),
        ({"e": np.ones((2, 3))}, r"shape \(2, 3\)"),
        ({"e": [[0, 1], [2, 0]]}, "not symmetric"),
        ({"e": [[0, 1], [np.nan, 0]]}, "not symmetric"),
        ({"e": ["a", "b", "c"]}, "real numbers"),
        ({"e": [1j]}, "real numbers"),
        ({"alpha": 0}, "alpha"),
        ({"beta": np.nan}, "beta"),
        ({"tol": -1}, "tol"),
        ({"max_iter": 2.5}, "max_iter"),
        ({"method": "newton"}, "method"),
        ({"dual": [1, 1]}, "each of the 3 nodes"),
        ({"dual": [1, np.nan, 1]}, "dual must be finite"),
    ],
)
def test_bad_input_names_its_cause(arguments, cause):
    with pytest.raises(InputError, match=cause):
        solve(**{"e": [1, 2, 3], **arguments})
