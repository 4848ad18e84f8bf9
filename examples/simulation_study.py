"""For a simulation study: how does the half-life trade accuracy against recovery from a change?

python examples/simulation_study.py
"""

from statistics import median

from streamgl import GraphLearner
from streamgl.simulations import Relocate, Scenario, edge_scores, geometric, recovery_time

CHANGE, END, SEEDS = 1000, 3000, range(5)


def trial(half_life, seed):
    """The F1 just before the change, and the samples that it takes to regain nine tenths of that."""
    scenario = Scenario(geometric(50, seed=seed), [Relocate(at=CHANGE)], n_samples=END, seed=seed)
    f1 = {
        graph.n_samples: edge_scores(graph, scenario.graph_at(graph.n_samples - 1)).f1
        for graph in GraphLearner(half_life=half_life).track(scenario.table(), every=20)
    }
    return f1[CHANGE], recovery_time(f1.keys(), f1.values(), CHANGE, level=0.9 * f1[CHANGE])


print("half_life,f1,recovery")
for half_life in (25, 100, 400):
    scores, recoveries = zip(*(trial(half_life, seed) for seed in SEEDS), strict=True)
    print(f"{half_life},{median(scores):.2f},{median(recoveries):.0f}")
