"""A small sensor table, and comparisons of graphs, for the tests of connectors and of the command line."""

import numpy as np
import pandas as pd

from streamgl import GraphLearner


def sensor_frame(n_samples, n_nodes=8):
    """Readings a minute apart from sensors in a line, each like its neighbours."""
    noise = np.random.default_rng(0).normal(size=(n_samples, n_nodes + 2))
    values = (20 + noise[:, :-2] + noise[:, 1:-1] + noise[:, 2:]).round(3)
    times = pd.date_range("2026-03-01", periods=n_samples, freq="min", tz="UTC", name="time")
    return pd.DataFrame(values, times, [f"s{node}" for node in range(n_nodes)])


def direct(frame, degree=3, **options):
    """The graph of a learner that is given the numbers in `frame` with nothing in between."""
    learner = GraphLearner(degree=degree, **options)
    learner.learn_many(frame.to_numpy(), np.array([time.timestamp() for time in frame.index]), tuple(frame))
    return learner.graph


def assert_same_graph(graph, expected):
    """Equal to twice the default tolerance. Either may be a Graph or a list of edges."""
    found, wanted = _weights(graph), _weights(expected)
    assert len(wanted) > 0
    assert np.linalg.norm(found.sub(wanted, fill_value=0)) <= 2e-3 * np.linalg.norm(wanted)


def _weights(graph):
    edges = graph if isinstance(graph, list) else graph.edges()
    return pd.Series({"|".join(sorted(ends)): float(weight) for *ends, weight in edges})
