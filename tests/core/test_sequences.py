"""Random sequences of operations, with the certificate checked against the independent solver."""

import numpy as np
import pytest

from streamgl import GraphLearner, checkpoint
from tests.support.reference import Reference, assert_certified, assert_same_graph, weights_of


class Plant:
    """Groups of sensors that, by chance, drop readings, join, leave, copy each other, rest and stick."""

    def __init__(self, rng, n_nodes):
        self.rng, self.nodes, self.n_named = rng, np.arange(n_nodes), n_nodes
        self.mixing = rng.normal(size=(6, 4 * n_nodes))
        self.gaps, self.troubles = 0.0, {}

    def change(self):
        rng, some = self.rng, self.rng.choice(self.nodes, len(self.nodes) // 8 + 2, replace=False)
        kind = rng.choice(["gaps", "join", "leave", "ties", "switch", "rest", "stick", "marker", "heal"])
        if kind == "gaps":
            self.gaps = rng.choice([0, 0.1, 0.5])
        elif kind == "join":
            self.nodes = np.append(self.nodes, self.n_named + np.arange(len(some)))
            self.n_named += len(some)
        elif kind == "leave" and len(self.nodes) > 8:
            self.nodes = np.setdiff1d(self.nodes, some[:3])
        elif kind == "heal":
            self.troubles.clear()
        else:
            self.troubles[kind] = some

    def table(self, n_samples):
        rng = self.rng
        table = rng.normal(size=(n_samples, 6)) @ self.mixing[:, self.nodes]
        table += rng.normal(30, 0.5, table.shape)
        for kind, nodes in self.troubles.items():
            hit = np.isin(self.nodes, nodes)
            leader = table[:, [hit.argmax()]]
            table[:, hit] = {
                "ties": leader,
                "switch": table[:, hit] > 30,
                "rest": table[:, hit] * (leader > 30),
                "marker": np.where(leader > 30, -9999, table[:, hit]),
            }.get(kind, 30.0)
        return np.where(rng.random(table.shape) < self.gaps, np.nan, table)


def feed(rng, learner, table, nodes):
    way = rng.choice(["many", "one", "track"])
    if way == "many":
        learner.learn_many(table, nodes=nodes)
    elif way == "one":
        for row in table.tolist():
            learner.learn_one(dict(zip(nodes, row, strict=True)))
            assert rng.random() < 0.7 or learner.graph.error_bound <= learner.tol
    else:
        graphs = learner.track(table, every=int(rng.choice([1, 3, 16])), nodes=nodes)
        assert all(graph.error_bound <= learner.tol for graph in graphs)


def run(seed, n_nodes, n_steps, check_every):
    rng = np.random.default_rng(seed)
    memory = [{"half_life": 40}, {"window": 64}, {}][seed % 3]
    plant, degree = Plant(rng, n_nodes), 6 if n_nodes > 100 else int(rng.integers(1, 7))
    learner, undisturbed = (GraphLearner(degree, **memory) for _ in range(2))
    for step in range(1, n_steps + 1):
        plant.change()
        table, nodes = plant.table(int(rng.integers(1, 60))), plant.nodes.tolist()
        feed(rng, learner, table, nodes)
        undisturbed.learn_many(table, nodes=nodes)
        if rng.random() < 0.15:
            keep = rng.uniform(5, 60)
            learner.forget(keep)
            undisturbed.forget(keep)
        if rng.random() < 0.3:
            learner = GraphLearner.from_state(checkpoint.loads(checkpoint.dumps(learner.to_state())))
        if step % check_every == 0 and learner.graph.n_edges:
            graph, reference = learner.graph, Reference()
            # A start near the answer saves time, and proves nothing: the reference checks its own optimality.
            reference.weights = weights_of(graph)
            assert_certified(graph, learner.distances, learner.tol, reference)
            assert all(graph.neighbors(node) or learner.findings[node].unjudged for node in graph.nodes)
    assert learner.nodes == undisturbed.nodes
    assert_same_graph(learner.graph, undisturbed.graph)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.slow
def test_a_small_network(seed):
    run(seed, n_nodes=10 + 3 * seed, n_steps=14, check_every=1)


@pytest.mark.slow
@pytest.mark.parametrize(("seed", "n_nodes"), [(0, 440), (1, 490), (2, 520)])
def test_a_network_of_about_500_nodes(seed, n_nodes):
    run(seed, n_nodes, n_steps=6, check_every=3)
