import numpy as np
import pytest

from streamgl import GraphLearner, Monitor, checkpoint
from streamgl.connectors.blocks import Samples
from streamgl.connectors.pipeline import Pipeline, Recipe
from tests.support.incidents import room, told
from tests.support.reference import assert_same_graph
from tests.support.released import FIXTURES, fixture_table


def test_a_version_1_file_with_a_monitor_and_open_intervals_still_opens():
    path, table = FIXTURES / "v1-pipeline.checkpoint", fixture_table()
    assert Monitor.load(path).alarms == {"e": "sensor_fault"}
    table[200:, 4] += 5
    pipeline = Pipeline.start(Recipe({"degree": 3}, monitor={}, interval=1.0), checkpoint.load(path))
    assert list(pipeline.feed(Samples(tuple("abcdefghi"), table[250:], np.arange(250.0, 300)))) == []
    assert pipeline.model.alarms == {"e": "sensor_fault"}
    spared = GraphLearner.load(path)
    table[:, 4], rows = np.nan, slice(spared.n_samples, 298)  # the last two intervals stay open
    spared.learn_many(table[rows], np.arange(300.0)[rows], nodes=tuple("abcdefghi"))
    assert pipeline.model.n_samples == spared.n_samples
    assert_same_graph(pipeline.model.graph, spared.graph)


@pytest.mark.parametrize("stands", [10, 1500])
def test_version_1_alarms_of_each_kind_stand_until_their_repair(stands):
    """The file was saved after 600 of these rows, with a half-life of 100."""
    table, monitor = room(700 + stands), Monitor.load(FIXTURES / "v1-monitor.checkpoint")
    end = 600 + stands
    table[520:end, 1] += 10
    table[500:end, 3] = table[500, 3]
    table[550:end, 5] = table[100:end, 7] = np.nan
    alarms = {1: "sensor_fault", 3: "sensor_fault", 5: "sensor_silent", 7: "sensor_silent"}
    assert monitor.alarms == alarms
    assert monitor.learn_many(table[600:end]) == []
    assert monitor.alarms == alarms
    assert sorted(told(monitor.learn_many(table[end:]))) == [("sensor_recovered", node) for node in alarms]
