import math

import numpy as np
import pytest
from scipy.spatial.distance import squareform

from streamgl import Graph, GraphLearner
from streamgl import simulations as sim
from streamgl.simulations.measures import graph_of, pair_weights

TRUTH = Graph.from_edges([("a", "b", 3), ("b", "c", 4)])
LEARNED = Graph.from_edges([("d", "c", 0.1), ("b", "a", 3), ("a", "c", 1)])
EMPTY = Graph.from_edges([], "ab")


def test_edges_are_matched_by_name():
    assert sim.edge_scores(LEARNED, TRUTH) == pytest.approx((1 / 3, 1 / 2, 2 / 5))
    assert sim.edge_scores(LEARNED, TRUTH, threshold=2) == pytest.approx((1, 1 / 2, 2 / 3))
    assert sim.edge_scores(EMPTY, TRUTH) == (0, 0, 0)
    assert sim.edge_scores(EMPTY, EMPTY) == (1, 1, 1)


def test_relative_error_of_graphs_and_of_arrays():
    assert sim.relative_error(LEARNED, TRUTH) == pytest.approx(math.hypot(0.1, 1, 4) / 5)
    assert sim.relative_error(np.array([3.0, 1, 4]), TRUTH) == pytest.approx(1 / 5)
    assert sim.relative_error(EMPTY, EMPTY) == 0


def test_pair_weights_are_in_pdist_order():
    graph = sim.geometric(20).graph
    assert np.array_equal(pair_weights(graph), squareform(graph.adjacency.toarray()))
    assert graph_of(pair_weights(graph), graph.nodes).edges() == graph.edges()


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        ([0.1, 0.9, 0.9, 0.9, 0.9], 0),
        ([0.9, 0.2, 0.8, 0.9, 0.9], 20),
        ([0.9, 0.9, 0.2, 0.9, 0.9], 30),  # a score can take a while to fall
        ([0.9, 0.2, 0.9, 0.9, 0.7], math.inf),
    ],
)
def test_recovery_is_when_the_score_is_back_to_stay(scores, expected):
    assert sim.recovery_time([100, 110, 120, 130, 140], scores, change=100, level=0.8) == expected


def test_distance_to_the_optimum_is_within_the_learners_bound():
    learner = GraphLearner(tol=0.01)
    learner.learn_many(sim.Scenario(sim.geometric(30)).table(200))
    assert 0 < sim.distance_to_optimum(learner.graph, learner.distances) <= learner.graph.error_bound
