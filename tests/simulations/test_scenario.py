import pickle

import numpy as np
import pytest

from streamgl import GraphLearner
from streamgl import simulations as sim
from streamgl.errors import InputError
from streamgl.simulations import scenario as scenario_module
from streamgl.simulations import signals

TWO_PARTS_AND_A_LONE_NODE = sim.from_edges([(0, 1, 2.0), (1, 2, 0.5), (2, 0), (2, 3), (4, 5, 3.0)], range(7))


def eventful(seed=0):
    changes = [sim.Rewire(100), sim.Drift(120, 200), sim.Move(0, every=50), sim.Join(30, [1]), sim.Split(250)]
    faults = sim.random_faults(range(20), 300, 6)
    return sim.Scenario(
        sim.geometric(20), changes, 300, correlation=0.5, faults=faults, missing=0.1, seed=seed
    )


def covariance(graph, noise):
    return np.linalg.pinv(graph.laplacian.toarray()) + noise * np.eye(len(graph.nodes))


@pytest.mark.parametrize("correlation", [0, 0.6])
def test_samples_have_the_stated_covariance(correlation):
    table = sim.Scenario(TWO_PARTS_AND_A_LONE_NODE, noise=0.1, correlation=correlation).table(60_000)
    assert np.cov(table.T) == pytest.approx(covariance(TWO_PARTS_AND_A_LONE_NODE.graph, 0.1), abs=0.02)
    lagged = table[1:].T @ table[:-1] / len(table)
    assert lagged == pytest.approx(correlation * covariance(TWO_PARTS_AND_A_LONE_NODE.graph, 0), abs=0.02)


def test_samples_follow_the_graph_of_the_moment():
    scenario = sim.Scenario(sim.grid(2, 4), [sim.Relocate(20_000)], 40_000)
    for half, sample in zip(np.split(scenario.table(), 2), (0, 20_000), strict=True):
        assert np.cov(half.T) == pytest.approx(covariance(scenario.graph_at(sample), 0.01), abs=0.03)


@pytest.mark.parametrize("network", [TWO_PARTS_AND_A_LONE_NODE, sim.erdos_renyi(200, 0.03)])
def test_conjugate_gradients_draw_the_same_signals_as_the_factors(network, monkeypatch):
    factored = sim.Scenario(network).table(5)
    monkeypatch.setattr(signals, "MAX_BANDWIDTH", -1)
    assert sim.Scenario(network).table(5) == pytest.approx(factored, abs=1e-6)


@pytest.mark.parametrize("build", [lambda: sim.geometric(100_000), lambda: sim.erdos_renyi(100_000, 6e-5)])
@pytest.mark.slow
def test_a_hundred_thousand_nodes(build):
    scenario = sim.Scenario(build(), [sim.Rewire(1, 0.2)], noise=0)
    for sample, signal in enumerate(scenario.table(2)):  # x'Lx is chi-squared, with the rank of L as its mean
        assert signal @ scenario.graph_at(sample).laplacian @ signal == pytest.approx(100_000, rel=0.02)


def test_the_seed_alone_decides_the_stream(monkeypatch):
    table, labels = eventful().labelled()
    assert not np.allclose(eventful(seed=1).table(), table, equal_nan=True)
    np.testing.assert_allclose(eventful().table(77), table[:77], atol=1e-12)
    monkeypatch.setattr(scenario_module, "MAX_BLOCK_ROWS", 7)
    np.testing.assert_allclose(eventful().table(), table, atol=1e-12)
    assert np.array_equal(eventful().labelled().labels, labels)


def test_damage_alters_only_the_readings_that_it_labels():
    table, labels = eventful().labelled()
    clean = sim.Scenario(sim.geometric(20), eventful().changes, 300, correlation=0.5).table()
    assert np.array_equal(table[labels == 0], clean[labels == 0], equal_nan=True)
    assert {sim.LABELS[label] for label in labels.ravel()} >= {"gap", "bias", "drift", "stuck", "noise"}


def test_the_truth_can_be_asked_for_in_any_order_and_after_pickling():
    scenario = eventful()
    streamed = [truth.edges() for _, truth in scenario]
    for sample in (299, 0, 150, 149, 100, 99):
        assert scenario.graph_at(sample).edges() == streamed[sample]
    assert pickle.loads(pickle.dumps(scenario)).graph_at(200).edges() == streamed[200]


def test_an_endless_scenario_is_a_river_stream_that_a_learner_can_learn():
    scenario, learner = sim.Scenario(sim.geometric(30), [sim.Rewire(10**9, every=1)]), GraphLearner()
    for x, _ in scenario.take(400):
        learner.learn_one(x)
    assert sim.edge_scores(learner.graph, scenario.graph_at(399)).f1 > 0.8
    with pytest.raises(InputError, match="never ends"):
        scenario.table()


@pytest.mark.parametrize("wrong", [{"noise": -1}, {"correlation": 1}, {"missing": 2}, {"n_samples": -1}])
def test_bad_settings_are_named(wrong):
    with pytest.raises(InputError, match=next(iter(wrong))):
        sim.Scenario(sim.grid(2, 2), **wrong)
