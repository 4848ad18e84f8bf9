import numpy as np

from streamgl import GraphLearner
from streamgl.simulations import Rewire, Scenario, edge_scores, erdos_renyi, geometric


def smooth(n_nodes=30, n_samples=600, seed=0, changes=(), random=False):
    network = erdos_renyi(n_nodes, 6 / n_nodes, seed) if random else geometric(n_nodes, seed=seed)
    return Scenario(network, list(changes), n_samples, seed=seed).table(n_samples)


def eventful(n_nodes=18, seed=0, random=False):
    """Rewiring, a spike in one node and one in all, a quiet spell, and a spell of identical readings."""
    table = smooth(n_nodes, 420, seed, [Rewire(at=110, fraction=0.5)], random)
    table[70, 3] = 60
    table[170] *= 20
    table[220:290] *= 1e-3
    table[330:350] = 1.0
    return table


def with_gaps(table, share=0.2, seed=0):
    return np.where(np.random.default_rng(seed).random(table.shape) < share, np.nan, table)


def learned(table, t=None, **parameters):
    learner = GraphLearner(**parameters)
    learner.learn_many(table, t)
    return learner


def f1(first, second):
    return edge_scores(first, second).f1
