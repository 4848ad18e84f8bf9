"""Allowed and forbidden pairs: the restricted problem is certified, at a cost that follows their number."""

import math
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest

from streamgl import GraphLearner, learn_graph
from streamgl.errors import InputError
from streamgl.inputs.pairs import as_pairs
from streamgl.simulations import distance_to_optimum
from tests.support.reference import (
    assert_certified,
    assert_same_graph,
    mean_squared_differences,
    sample_weights,
)
from tests.support.signals import learned, smooth, with_gaps

MEMORIES = [{"half_life": 60}, {"window": 70}]


def restricting(kind, size, seed=0):
    """The parameters, and for each pair in pdist order whether it may be an edge."""
    pairs = np.column_stack(np.triu_indices(size, 1))
    rng = np.random.default_rng(seed)
    allowed, forbidden = rng.random((2, len(pairs))) < [[min(20 / size, 0.6)], [0.3]]
    given = {"allowed": pairs[allowed][::-1, ::-1], "forbidden": pairs[forbidden]}
    may = (allowed | (kind == "forbidden")) & (~forbidden | (kind == "allowed"))
    return given if kind == "both" else {kind: given[kind]}, may


@pytest.mark.parametrize("memory", MEMORIES, ids=str)
@pytest.mark.parametrize("kind", ["allowed", "forbidden", "both"])
@pytest.mark.parametrize("size", [25, pytest.param(510, marks=pytest.mark.slow)])
@pytest.mark.slow
def test_every_graph_is_the_optimum_of_the_restricted_problem(memory, kind, size):
    table, (pairs, may) = with_gaps(smooth(size, 150), 0.05), restricting(kind, size)
    parameters = {"standardize": False, "degree": 4, **memory, **pairs}
    graphs = list(GraphLearner(**parameters).track(table))
    for count in (101, 150):
        e = mean_squared_differences(table[:count], sample_weights(count, **memory))[0]
        e[~may] = math.inf
        learner = learned(table[:count], **parameters)
        assert learner.distances == pytest.approx(e)
        assert_same_graph(learner.graph, graphs[count - 1])
        if size < 100:
            assert_certified(graphs[count - 1], e, 1e-3)
        assert distance_to_optimum(graphs[count - 1], e) <= graphs[count - 1].error_bound <= 1e-3
    assert graphs[-1].mean_degree == pytest.approx(4, rel=0.15)


@pytest.mark.parametrize("kind", ["allowed", "forbidden", "both"])
def test_learn_graph_is_restricted_too(kind):
    table, (pairs, may) = smooth(40, 300), restricting(kind, 40)
    e = np.where(may, mean_squared_differences(table, np.ones(300))[0], math.inf)
    assert_certified(learn_graph(table, standardize=False, **pairs), e, 1e-3)


def test_a_node_whose_nearest_are_all_forbidden_finds_the_next():
    table = smooth(200, 200)
    graph = learn_graph(table, forbidden=[(0, other) for other in range(199)])
    assert list(graph.neighbors(0)) == [199]


@pytest.mark.parametrize("memory", MEMORIES, ids=str)
@pytest.mark.parametrize("kind", ["allowed", "forbidden"])
def test_pairs_follow_their_names_as_nodes_join_leave_and_are_saved(memory, kind):
    table, (pairs, may) = smooth(20, 700), restricting(kind, 20)
    table[:200, 3] = table[50:, 1] = np.nan
    learner = GraphLearner(standardize=False, **memory, **pairs)
    for count, row in enumerate(table.tolist()):
        learner.learn_one({node: value for node, value in enumerate(row) if value == value})
        if count == 100:
            assert learner.unknown_nodes == (3,)
        if count % 150 == 0:
            learner = pickle.loads(pickle.dumps(learner))
    assert (learner.unknown_nodes, learner.nodes[-1]) == ((1,), 3)
    permitted = np.zeros((20, 20), bool)
    permitted[np.triu_indices(20, 1)] = may
    permitted = (permitted | permitted.T)[np.ix_(learner.nodes, learner.nodes)][np.triu_indices(19, 1)]
    e = mean_squared_differences(table[:, learner.nodes], sample_weights(700, **memory))[0]
    assert_certified(learner.graph, np.where(permitted, e, math.inf), 1e-3)


def test_fewer_allowed_pairs_than_the_degree_asks_for_are_all_edges():
    chain = [(node, node + 1) for node in range(8)]
    for graph in (learned(smooth(12), allowed=chain).graph, learn_graph(smooth(12), allowed=chain)):
        assert [edge[:2] for edge in graph.edges()] == chain
    assert learned(smooth(12), allowed=[]).graph.n_edges == 0


@pytest.mark.slow
def test_memory_follows_the_allowed_pairs_under_a_half_life():
    size = 30_000
    table = np.random.default_rng(0).normal(size=(40, size)).cumsum(axis=1)
    pairs = np.column_stack([np.arange(size).repeat(5), (np.arange(size)[:, None] + np.arange(1, 6)).ravel()])
    learned(table[:, :500], allowed=pairs[:2000]).graph.edges()
    tracemalloc.start()
    graph = learned(table, allowed=pairs).graph
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200e6  # all pairs would take 7 GB
    assert (graph.error_bound <= 1e-3, graph.mean_degree) == (True, pytest.approx(6, rel=0.1))


def test_each_form_of_pairs_means_the_same():
    pairs = [("a", "b"), ("c", "a")]
    forms = [
        iter(pairs),
        np.array(pairs),
        pd.DataFrame(pairs),
        {frozenset(pair) for pair in pairs},
        pairs * 2,
    ]
    assert all(as_pairs("allowed", form) == as_pairs("allowed", pairs) for form in forms)
    assert list(as_pairs("allowed", np.array([[7, 2], [2, 5]]))) == [(7, 2), (2, 5)]


@pytest.mark.parametrize(
    ("pairs", "cause"),
    [
        ("ab", "must be pairs"),
        (["ab"], "item 0 of allowed"),
        ([(1, 2), (1, 2, 0.5)], "item 1 of allowed"),
        ([([1], [2])], "item 0 of allowed"),
        (np.ones((3, 3)), r"two columns.*\(3, 3\)"),
    ],
)
def test_bad_pairs_name_their_cause(pairs, cause):
    with pytest.raises(InputError, match=cause):
        GraphLearner(allowed=pairs)
