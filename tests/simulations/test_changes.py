import itertools

import networkx
import numpy as np
import pytest

from streamgl import simulations as sim
from streamgl.errors import InputError


def pairs(graph):
    return {edge[:2] for edge in graph.edges()}


def crossing(network, first, second):
    return network.graph.adjacency.toarray()[np.ix_(first, second)].sum()


@pytest.mark.parametrize("fraction", [0.1, 1.0])
def test_rewiring_moves_exactly_that_share_at_exactly_that_sample(fraction):
    scenario = sim.Scenario(sim.erdos_renyi(100, 0.1), [sim.Rewire(50, fraction)])
    before, after = pairs(scenario.graph_at(49)), pairs(scenario.graph_at(50))
    assert before == pairs(scenario.graph_at(0))
    assert len(before - after) == len(after - before) == round(fraction * len(before))


def test_rewiring_repeats_and_keeps_the_weights():
    network = sim.from_edges((node, node + 1, node + 1.0) for node in range(30))
    epochs = list(itertools.islice(sim.Scenario(network, [sim.Rewire(5, 0.5, every=10)]).epochs(), 4))
    assert [start for start, _, _ in epochs] == [0, 5, 15, 25]
    assert sorted(epochs[-1][2].graph.edge_arrays[2]) == list(range(1, 31))


def test_a_complete_graph_has_nowhere_to_rewire_to():
    scenario = sim.Scenario(sim.erdos_renyi(6, 1), [sim.Rewire(1, 0.5)])
    assert scenario.graph_at(1).edges() == scenario.graph_at(0).edges()


def test_drift_fades_evenly_and_leaves_no_residue():
    scenario = sim.Scenario(sim.geometric(50), [sim.Drift(100, 200, fraction=0.3, every=7)])
    first, last = scenario.graph_at(99), scenario.graph_at(200)
    assert last.n_edges == first.n_edges
    assert last.edge_arrays[2] == pytest.approx(1)
    assert len(pairs(last) - pairs(first)) == round(0.3 * first.n_edges)
    assert sim.relative_error(scenario.graph_at(150), last) == pytest.approx(
        sim.relative_error(first, last) / 2
    )


def test_edges_follow_moving_sensors_which_stay_in_the_square():
    network = sim.geometric(50)
    later = sim.Scenario(network, [sim.Move(0, speed=0.01, fraction=0.5)]).network_at(400)
    assert (later.positions != network.positions).any(axis=1).sum() == 25
    assert 0 <= later.positions.min() <= later.positions.max() <= 1
    assert (later.links != network.reach.links(later.positions)).nnz == 0


def test_moving_does_not_undo_a_rewiring():
    network = sim.geometric(100)
    scenario = sim.Scenario(network, [sim.Move(0, speed=1e-4), sim.Rewire(15, 0.2)])
    added = pairs(scenario.graph_at(15)) - pairs(scenario.graph_at(14))
    assert len(added & pairs(scenario.graph_at(60))) >= 0.95 * len(added) > 0


def test_relocating_gives_the_same_shape_on_other_sensors():
    network = sim.geometric(60)
    later = sim.Scenario(network, [sim.Relocate(10)]).network_at(10)
    assert sim.edge_scores(later.graph, network.graph).f1 < 0.25
    assert networkx.is_isomorphic(later.graph.to_networkx(), network.graph.to_networkx())
    assert (later.links != network.reach.links(later.positions)).nnz == 0


def test_a_community_splits_and_merges_again():
    network = sim.block_model([60, 40], 0.2, 0.01)
    scenario = sim.Scenario(network, [sim.Split(10, community=0), sim.Merge(20, 0, 2)])
    split, merged, halves = scenario.network_at(10), scenario.network_at(20), (range(30), range(30, 60))
    assert np.bincount(split.communities).tolist() == [30, 40, 30]
    assert crossing(split, *halves) == pytest.approx(0.05 * crossing(network, *halves), abs=1)
    assert crossing(merged, *halves) == pytest.approx(crossing(network, *halves), rel=0.2)
    assert np.array_equal(merged.communities, network.communities)
    assert split.graph.n_edges == merged.graph.n_edges == network.graph.n_edges


def test_nodes_join_leave_and_return():
    changes = [sim.Join(10, [0]), sim.Leave(20, [4]), sim.Join(30, [4])]
    scenario = sim.Scenario(sim.grid(3, 3), changes, 40)
    absent = np.zeros((40, 9), bool)
    absent[:10, 0] = absent[20:30, 4] = True
    assert np.array_equal(np.isnan(scenario.table()), absent)
    assert all(tuple(sample) == truth.nodes for sample, truth in scenario)
    assert [scenario.graph_at(sample).n_edges for sample in (0, 10, 20, 30)] == [10, 12, 8, 12]


def test_a_network_may_be_empty_for_a_while():
    table = sim.Scenario(sim.grid(2, 2), [sim.Join(3, range(4))], 6).table()
    assert np.isnan(table).all(axis=1).tolist() == [True] * 3 + [False] * 3


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: sim.Rewire(-1), "before the first"),
        (lambda: sim.Rewire(5, 2), "fraction"),
        (lambda: sim.Rewire(5, every=0), "every"),
        (lambda: sim.Drift(5, 5), "end after"),
        (lambda: sim.Move(0, speed=float("nan")), "finite"),
        (lambda: sim.Move(0), "geometric"),
        (lambda: sim.Merge(0, 0, 7), "communities"),
        (lambda: sim.Leave(0, ["nobody"]), "no node 'nobody'"),
    ],
)
def test_impossible_changes_are_refused(build, cause):
    with pytest.raises(InputError, match=cause):
        sim.Scenario(sim.grid(2, 2), [build()]).graph_at(10)
