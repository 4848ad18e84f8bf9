import numpy as np

from streamgl import GraphLearner, Monitor, checkpoint
from streamgl.connectors.blocks import Samples
from streamgl.connectors.pipeline import Pipeline, Recipe
from tests.support.reference import assert_same_graph
from tests.support.released import FIXTURES, fixture_table


def monitored(rows, state=None):
    """Long-format readings with a fault from row 200, whose last intervals stay open."""
    table = fixture_table()
    table[200:, 4] += 5
    pipeline = Pipeline.start(Recipe({"degree": 3}, monitor={}, interval=1.0), state)
    block = Samples(tuple("abcdefghi"), table[rows], np.arange(300.0)[rows])
    return pipeline, [(event.type, event.nodes) for event in pipeline.feed(block)]


def test_a_version_1_file_with_a_monitor_and_open_intervals_still_opens():
    path = FIXTURES / "v1-pipeline.checkpoint"
    assert Monitor.load(path).alarms == {"e": "sensor_fault"}
    resumed, events = monitored(slice(250, None), checkpoint.load(path))
    whole, all_events = monitored(slice(None))
    assert [("sensor_fault", ("e",)), *events] == all_events
    assert resumed.model.n_samples == whole.model.n_samples > GraphLearner.load(path).n_samples
    assert_same_graph(resumed.model.graph, whole.model.graph)
