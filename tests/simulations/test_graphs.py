import networkx
import numpy as np
import pytest

from streamgl import simulations as sim
from streamgl.errors import InputError


def test_erdos_renyi_makes_every_pair_equally_likely():
    counts = sum(sim.erdos_renyi(8, 0.3, seed, connected=False).links.toarray() for seed in range(600))
    assert counts[np.triu_indices(8, 1)] / 600 == pytest.approx(0.3, abs=0.07)
    assert not np.tril(counts).any()


def test_block_model_has_its_two_densities():
    adjacency = sim.block_model([150, 250], 0.3, 0.05).graph.adjacency.toarray()
    assert adjacency[:150, :150].mean() == pytest.approx(0.3, abs=0.015)
    assert adjacency[150:, 150:].mean() == pytest.approx(0.3, abs=0.015)
    assert adjacency[:150, 150:].mean() == pytest.approx(0.05, abs=0.005)


def test_sparse_random_graphs_are_connected_unless_told_otherwise():
    assert networkx.is_connected(sim.erdos_renyi(200, 0.005).graph.to_networkx())
    assert not networkx.is_connected(sim.erdos_renyi(200, 0.005, connected=False).graph.to_networkx())


def test_geometric_joins_the_nearest_or_all_within_a_radius():
    network = sim.geometric(60, neighbors=4)
    apart = np.linalg.norm(network.positions[:, None] - network.positions, axis=2)
    near = (apart <= np.sort(apart)[:, [4]]) & (apart > 0)
    assert np.array_equal(network.graph.adjacency.toarray(), near | near.T)
    assert np.array_equal(
        sim.geometric(60, radius=0.2).graph.adjacency.toarray(), (apart < 0.2) & (apart > 0)
    )


def test_grid_is_the_lattice():
    lattice = networkx.adjacency_matrix(networkx.grid_2d_graph(3, 5))
    assert np.array_equal(sim.grid(3, 5).graph.adjacency.toarray(), lattice.toarray())


def test_scale_free_has_hubs():
    degrees = sim.scale_free(1000, 2).graph.adjacency.sum(axis=0)
    assert degrees.max() > 10 * np.median(degrees)


def test_users_graphs_keep_their_names_weights_and_lone_nodes():
    graph = networkx.Graph([("a", "b", {"weight": 2.5}), ("b", "c")])
    graph.add_node("alone")
    network = sim.from_networkx(graph)
    assert network.nodes == ("a", "b", "c", "alone")
    assert network.graph.edges() == sim.from_edges([("a", "b", 2.5), ("c", "b")]).graph.edges()
    assert network.graph.edges() == [("a", "b", 2.5), ("b", "c", 1.0)]


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: sim.erdos_renyi(10, 1.5), "between 0 and 1"),
        (lambda: sim.erdos_renyi(100_000, 0.5), "the limit is"),
        (lambda: sim.geometric(1), "at least 2 nodes"),
        (lambda: sim.from_edges([(0, 1, -1)]), "positive"),
        (lambda: sim.from_edges([(0, 1), (1, 0)]), "appear once"),
        (lambda: sim.from_networkx(networkx.DiGraph([(0, 1)])), "directed"),
        (lambda: sim.grid(2, 2).named("aabc"), "4 different names"),
    ],
)
def test_bad_networks_are_refused(build, cause):
    with pytest.raises(InputError, match=cause):
        build()
