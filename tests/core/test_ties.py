"""Copies and ties put a degree out of reach. The graph is then the nearest sensible one, and certified."""

import numpy as np
import pytest

from streamgl import GraphLearner, learn_graph, solve
from streamgl.simulations import distance_to_optimum
from tests.support.reference import assert_certified
from tests.support.signals import learned, smooth


def with_copies(n_samples, n_nodes, n_copies, seed):
    table = np.random.default_rng(seed).normal(size=(n_samples, n_nodes)).cumsum(axis=1)
    table[:, :n_copies] = table[:, :1]
    return table


def assert_sensible(graph, most_edges):
    assert graph.error_bound <= 1e-3
    assert graph.alpha > 1e-3
    assert (graph.adjacency.sum(axis=1) > 0).all()
    assert graph.n_edges <= most_edges


@pytest.mark.slow
@pytest.mark.parametrize("memory", [{}, {"window": 100}], ids=str)
@pytest.mark.parametrize(("shape", "n_copies", "every"), [((128, 520), 60, 16), ((3000, 30), 18, 8)])
def test_copies_that_hold_more_pairs_than_the_degree_allows(memory, shape, n_copies, every):
    table, learner = with_copies(*shape, n_copies, seed=1), GraphLearner(**memory)
    # The copies are all joined, two neighbours may join them all, and the rest keep about one edge each.
    most_edges = n_copies * (n_copies - 1) / 2 + 2 * n_copies + 1.3 * (shape[1] - n_copies)
    graphs = list(learner.track(table, every=every))
    for graph in (*graphs[2:], learn_graph(table)):
        assert_sensible(graph, most_edges * (1 if graph.n_samples > 100 else 1.3))
    assert distance_to_optimum(graphs[-1], learner.distances) <= graphs[-1].error_bound


@pytest.mark.parametrize("decimals", [3, 5, 12])
def test_copies_that_differ_by_rounding(decimals):
    table = with_copies(600, 30, 18, seed=2)
    table[:, :18] = (table[:, :18] * np.linspace(1, 2, 18) + 32).round(decimals)
    learner = GraphLearner()
    for graph in (*list(learner.track(table, every=20))[1:], learn_graph(table)):
        assert_sensible(graph, 210)
    assert_certified(learner.graph, learner.distances, 1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("n_nodes", [40, 520])
def test_correlated_switches(n_nodes):
    rng = np.random.default_rng(0)
    table = (rng.normal(size=(200, 1)) + 0.05 * rng.normal(size=(200, n_nodes)) > 0) * 1.0
    learner = GraphLearner()
    graphs = list(learner.track(table, every=8))
    assert all(graph.error_bound <= 1e-3 and graph.alpha > 1e-4 for graph in graphs)
    assert distance_to_optimum(graphs[-1], learner.distances) <= graphs[-1].error_bound


@pytest.mark.parametrize("n_nodes", [5, 40, 520])
def test_nothing_but_copies(n_nodes):
    table = with_copies(64, n_nodes, n_nodes, seed=0)
    for graph in (learned(table).graph, learn_graph(table), learn_graph(table, standardize=False)):
        assert_sensible(graph, n_nodes * (n_nodes - 1) / 2)


@pytest.mark.parametrize("n_nodes", [100, 600])
def test_a_degree_of_one_gives_a_forest_without_driving_alpha_down(n_nodes):
    table = smooth(n_nodes, 400)
    learner = learned(table, degree=1)
    assert_sensible(graph := learner.graph, n_nodes)
    # FDPG's iterations grow with this ratio, and the degree would hardly fall if it were ten times as high.
    assert np.median(solve(learner.distances, graph.alpha, graph.beta).dual) / graph.alpha < 15
