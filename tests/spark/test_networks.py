"""The function that Spark calls for each network, without Spark."""

import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from streamgl import Graph, GraphLearner
from streamgl.connectors import spark
from streamgl.connectors.blocks import MAX_NODES
from streamgl.connectors.layout import Layout
from streamgl.connectors.pipeline import Recipe
from streamgl.connectors.spark import _Networks
from streamgl.errors import CheckpointError
from streamgl.simulations import Scenario, grid, relative_error

NODES = [f"s{index}" for index in range(9)]
TABLE = Scenario(grid(3, 3), seed=0).table(103)
START, DAY = 1.7e9, 86_400


def networks(values=("value",), **learner):
    return _Networks(
        Recipe(learner, interval=10, every=100), Layout(node="node", values=values), max_nodes=50
    )


def rows_of(start, stop, delay=0, nodes=NODES):
    rows = [
        (node, START + 10 * i + delay, TABLE[i, j])
        for i in range(start, stop)
        for j, node in enumerate(nodes)
    ]
    return pd.DataFrame(rows, columns=["node", "time", "value0"])


def run(*batches, function=None, seed=0):
    """The messages and the last checkpoint from shuffled batches, each a table or a list of them."""
    messages, saved = [], None
    for batch in batches:
        rows = pd.concat(batch if isinstance(batch, list) else [batch]).sample(frac=1, random_state=seed)
        given, saved = (function or networks()).advance("site", rows, saved)
        messages += map(json.loads, given)
    return messages, saved


def assert_learned_it_all(messages):
    learner = GraphLearner()
    learner.learn_many(TABLE[:100], nodes=NODES)
    (graph,) = (message for message in messages if message["type"] == "graph")
    assert (graph["network"], graph["n_samples"], graph["nodes"]) == ("site", 100, NODES)
    assert relative_error(Graph.from_edges(graph["edges"], NODES), learner.graph) < 2e-3


def skipped(messages):
    return [message["counts"] for message in messages if message["type"] == "skipped"]


def test_the_order_of_rows_changes_nothing():
    batches = rows_of(0, 103)[:400], rows_of(0, 103)[400:]
    messages, saved = run(*batches)
    assert_learned_it_all(messages)
    assert not skipped(messages)
    assert run(*batches, seed=1) == (messages, saved)


def test_times_may_be_text_or_milliseconds():
    rows = rows_of(0, 103)
    assert_learned_it_all(run(rows.assign(time=rows["time"] * 1000))[0])
    assert_learned_it_all(run(rows.assign(time=pd.to_datetime(rows["time"], unit="s").astype(str)))[0])


def test_each_measurement_of_a_device_is_a_node():
    rows = rows_of(0, 103, nodes=["a", "b"])
    (graph,), _ = run(rows.assign(value1=-rows["value0"]), function=networks(values=("heat", "damp")))
    assert graph["nodes"] == ["a.heat", "a.damp", "b.heat", "b.damp"]


def test_bad_rows_are_counted_and_the_rest_is_learned():
    bad = [
        (None, START, 1.0),
        ("", START, 1.0),
        ("s0", np.nan, 1.0),
        ("s0", START, np.inf),
        ("s0", START, 1.0),
    ]
    bad = pd.DataFrame(bad, columns=["node", "time", "value0"])
    messages, _ = run(bad[:4], rows_of(0, 50), [rows_of(50, 103), bad[4:]])
    assert_learned_it_all(messages)
    unusable, late = skipped(messages)
    assert unusable == {"rows with no node or no time": 3, "readings that are not numbers": 1}
    assert list(late.values()) == [1]


def test_a_broken_clock_does_not_make_later_readings_late():
    broken = rows_of(0, 50, delay=9000 * DAY, nodes=["s0"])
    messages, _ = run([rows_of(0, 50), broken], [rows_of(50, 70), broken], rows_of(70, 103))
    assert_learned_it_all(messages)
    assert sum(counts["readings with an absurd time"] for counts in skipped(messages)) == 100


@pytest.mark.parametrize("cut", [50 * 9 + 2, 60 * 9])
def test_a_long_outage_loses_nothing(cut):
    rows = pd.concat([rows_of(0, 50), rows_of(50, 103, delay=30 * DAY)])
    messages, _ = run(rows[:cut], rows[cut:])
    assert_learned_it_all(messages)
    assert not skipped(messages)


def test_a_flood_of_new_names_leaves_the_known_nodes_alone():
    flood = pd.DataFrame({"node": [f"x{index}" for index in range(500)], "time": START + 600, "value0": 1.0})
    messages, _ = run(rows_of(0, 50), [rows_of(50, 103), flood])
    assert_learned_it_all(messages)
    assert skipped(messages) == [{"readings of new nodes, past max_nodes=50": 500}]


def test_a_batch_that_the_pipeline_refuses_leaves_the_checkpoint_as_it_was():
    _, saved = run(rows_of(0, 50))
    crowd = pd.DataFrame({"node": np.arange(MAX_NODES).astype(str), "time": START + 600, "value0": 1.0})
    (message,), after = replace(networks(), max_nodes=10 * MAX_NODES).advance("site", crowd, saved)
    assert "refused because" in message.decode()
    assert after == saved


def test_another_measurement_than_the_checkpoints_fails_the_query():
    _, saved = run(rows_of(0, 50))
    with pytest.raises(CheckpointError, match="--value humidity conflicts"):
        networks(values=("humidity",)).advance("site", rows_of(50, 60), saved)


def test_other_options_than_the_checkpoints_fail_the_query():
    _, saved = run(rows_of(0, 50), function=networks(degree=3))
    with pytest.raises(CheckpointError, match="degree"):
        networks(degree=4).advance("site", rows_of(50, 60), saved)


def test_large_states_make_pyspark_pass_them_on(monkeypatch):
    """It does so once over `batch_rows` rows have come out, though no network may have a message."""
    monkeypatch.setattr(spark, "_MOST_STATE_BYTES", 100_000)
    states, n_rows = [], 0
    while n_rows <= networks().batch_rows:
        state = SimpleNamespace(exists=False, update=states.extend)
        (output,) = networks().update(("site",), [rows_of(0, 20)], state)
        assert output["message"].isna().all()
        n_rows += len(output)
    assert sum(map(len, states[:-1])) <= 100_000 < 1.01 * sum(map(len, states))


def test_links_come_in_place_of_graphs():
    function = replace(networks(), recipe=Recipe(interval=10, every=100, links=True))
    (links,), _ = run(rows_of(0, 103), function=function)
    learner = GraphLearner()
    learner.learn_many(TABLE[:100], nodes=NODES)
    assert links["type"] == "links"
    assert [tuple(edge[:2]) for edge in links["edges"]] == [edge[:2] for edge in learner.links.edges()] != []


def test_a_graph_names_the_sensor_that_it_could_not_judge():
    rows = rows_of(0, 103)
    (graph,), _ = run(rows.assign(value0=rows["value0"].where(rows["node"] != "s4", 7.0)))
    assert "'s4'" in " ".join(graph["notes"])
