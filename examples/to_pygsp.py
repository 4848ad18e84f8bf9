"""For graph signal processing: hand the learned graph to PyGSP, and smooth noisy readings over it.

pip install pygsp && python examples/to_pygsp.py
"""

import numpy as np
import pygsp

from streamgl import learn_graph
from streamgl.simulations import Scenario, geometric

readings = Scenario(geometric(100)).table(1000)
history, truth = readings[:900], readings[900:]
noisy = truth + np.random.default_rng(0).normal(0, 0.7, truth.shape)

graph = pygsp.graphs.Graph(learn_graph(history).adjacency)
graph.estimate_lmax()
smoothed = pygsp.filters.Heat(graph, scale=3).filter(noisy.T[:, :, None]).T  # PyGSP takes nodes x signals

print(f"error before: {np.std(noisy - truth):.2f}")
print(f"error after: {np.std(smoothed - truth):.2f}")
