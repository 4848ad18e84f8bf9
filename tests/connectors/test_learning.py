from datetime import timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from river import datasets, stream

from streamgl import GraphLearner, Monitor
from streamgl.connectors import Layout, learn_from
from tests.support.blocks import assert_same_graph, direct, sensor_frame

FRAME = sensor_frame(120)
MELTED = FRAME.reset_index().melt("time", var_name="node")
LONG = Layout(node="node", values=("value",))


def learned(source, *layout, **options):
    learner = GraphLearner(degree=3)
    learn_from(learner, source, *layout, **options)
    return learner.graph


@pytest.fixture
def csv_path(tmp_path):
    FRAME.assign(site="north").to_csv(tmp_path / "wide.csv")
    return tmp_path / "wide.csv"


@pytest.mark.filterwarnings("ignore:.*iter_pandas:DeprecationWarning")
@pytest.mark.parametrize(
    "source",
    [
        lambda path: path,
        lambda path: stream.iter_csv(path),
        lambda path: stream.iter_pandas(FRAME.reset_index()),
        lambda path: stream.iter_frame(FRAME.reset_index()),
        lambda path: FRAME,
        lambda path: pl.read_csv(path),
        lambda path: pl.read_csv(path, try_parse_dates=True).with_row_index(),
    ],
    ids=["path", "iter_csv", "iter_pandas", "iter_frame", "pandas", "polars", "polars with an index"],
)
def test_every_source_gives_the_graph_of_the_bare_table(csv_path, source):
    graph = learned(source(csv_path))
    assert_same_graph(graph, direct(FRAME))
    assert graph.time == FRAME.index[-1].timestamp()


@pytest.mark.parametrize("source", [MELTED, pl.from_pandas(MELTED), MELTED.to_dict("records")], ids=type)
def test_long_sources_are_aligned_in_any_order(source):
    assert_same_graph(learned(source, LONG, interval=timedelta(minutes=1)), direct(FRAME))


def test_nodes_of_a_river_stream_keep_their_keys():
    assert learned(stream.iter_array(FRAME.to_numpy())).nodes == tuple(range(8))


def test_river_datasets_lose_their_times_and_text():
    phishing = learned(datasets.Phishing())
    assert (len(phishing.nodes), phishing.n_samples) == (9, 1250)
    polls = learned(datasets.TrumpApproval())
    assert polls.nodes == ("gallup", "ipsos", "morning_consult", "rasmussen", "you_gov")
    assert polls.n_edges > 0


def test_a_bad_cell_of_a_stream_is_named_and_costs_nothing_else(caplog):
    rows = FRAME.to_dict("records")
    rows[100]["s3"] = "2..5"
    assert learned(rows).n_samples == 120
    assert "row 101: skipped a field: '2..5' in the field 's3' is not a number" in caplog.text


def test_nullable_and_integer_columns_have_gaps():
    frame = (FRAME * 100).round().astype("Int64")
    frame.iloc[::7, 2] = pd.NA
    assert_same_graph(learned(frame), direct(frame.astype(float)))


def test_a_monitor_gives_its_events_and_graphs_in_order():
    frame = sensor_frame(900)
    frame.iloc[600:, 2] += 30
    results = learn_from(Monitor(GraphLearner(degree=3)), frame, every=300)
    assert np.all(np.diff([result.n_samples for result in results]) >= 0)
    assert [result.n_samples for result in results if not hasattr(result, "type")] == [300, 600, 900]
    assert ("sensor_fault", ("s2",)) in [(r.type, r.nodes) for r in results if hasattr(r, "type")]
