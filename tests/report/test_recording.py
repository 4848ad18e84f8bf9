import base64
import gzip
import json
import re

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from streamgl import Event, Graph, GraphLearner, Monitor
from streamgl.cli import main
from streamgl.errors import InputError, TooLargeError
from streamgl.report import Report, film, logbook, traces
from streamgl.report.documents import Documents
from streamgl.report.film import Moment
from streamgl.report.page import render
from streamgl.report.recording import Recording
from streamgl.simulations import Scenario, grid, relative_error


def contents(path):
    """The documents inside a report, by their path and then their key."""
    documents = {}
    embedded = re.search(r'type="application/json">(.*?)</script>', path.read_text("utf-8"))[1]
    for kind, key, document in json.loads(embedded):
        if key is None:
            documents[kind] = document
        else:
            documents.setdefault(kind, {})[key] = json.loads(gzip.decompress(base64.b64decode(document)))
    return documents


@pytest.fixture
def table():
    return np.round(Scenario(grid(4, 4), seed=2).table(2000), 3)


@pytest.fixture
def report(tmp_path):
    return Report(tmp_path / "run.html")


@pytest.mark.slow
def test_recording_changes_nothing_that_is_learned(table, report):
    table[900:1000, 5] += 8
    plain, recorded = Monitor(), Monitor()
    expected, events = plain.learn_many(table), report.learn(recorded, table)
    assert [(e.type, e.nodes, e.n_samples) for e in events] == [
        (e.type, e.nodes, e.n_samples) for e in expected
    ]
    assert events
    assert relative_error(recorded.graph, plain.graph) < 2e-3
    documents = contents(report.save())
    assert list(documents["graph"]) == list(range(8, 2001, 8))
    assert list(documents["links"]) == [*range(256, 2000, 256), 2000]
    assert documents["links"][2000]["weights"] == pytest.approx(plain.learner.links.edge_arrays[2], abs=1e-3)
    assert documents["sensor"]["5"]["observed"] == table[:, 5].round(3).tolist()


@pytest.mark.parametrize("block", [7, 2000])
@pytest.mark.slow
def test_thinned_readings_keep_their_own_times_and_a_brief_fault(table, report, block, monkeypatch):
    monkeypatch.setattr(traces, "MAX_ROWS", 100)
    table[1003:1015, 5] += 20
    table[np.arange(2000) % 50 != 3, 6] = np.nan
    monitor, times = Monitor(), 1.7e9 + 10.0 * np.arange(2000)
    for start in range(0, 2000, block):
        report.learn(monitor, table[start : start + block], times[start : start + block])
    sensors = contents(report.save())["sensor"]
    for column in 4, 5, 6:
        trace = sensors[str(column)]
        rows = np.array(trace["sample"]) - 1
        assert len(rows) <= 100
        assert np.diff(rows).min() > 0
        assert trace["time"] == times[rows].tolist()
        np.testing.assert_allclose(np.array(trace["observed"], float), table[rows, column])
    assert sensors["4"]["sample"][-25:] == list(range(1976, 2001))
    assert max(sensors["5"]["observed"]) > 19
    assert sum(value is not None for value in sensors["6"]["observed"]) > 25


def test_without_a_monitor_the_neighbours_give_the_expected_values(table, report):
    learner = GraphLearner()
    report.learn(learner, table[:100])
    sensors = contents(report.save())["sensor"]
    implied = learner.transform_one(dict(enumerate(table[99])))
    assert {int(name): trace["expected"][-1] for name, trace in sensors.items()} == pytest.approx(
        implied, abs=0.01
    )


def test_an_alarm_from_before_a_resume_stands_with_its_whole_age(table, report):
    table[500:, 5] += 10
    monitor = Monitor()
    (raised,) = monitor.learn_many(table[:530])
    report.learn(monitor, table[530:532])
    overview = contents(report.save())["overview"]
    assert (overview["start"]["sample"], overview["sample"]) == (531, 532)
    assert [alarm["nodes"] for alarm in overview["alarms"]] == [["5"]]
    assert overview["sensors"][5]["samples_in_alarm"] == 532 - raised.n_samples


def test_readings_follow_their_node_and_the_long_departed_are_forgotten(report, monkeypatch):
    monkeypatch.setattr(traces, "_FEWEST_DEPARTED", 20)
    learner, rng = GraphLearner(half_life=5), np.random.default_rng(0)
    for first in range(60):
        nodes = rng.permutation(6) + first
        report.learn(learner, 100 * nodes + rng.normal(size=(15, 6)), nodes=nodes.tolist())
    sensors = contents(report.save())["sensor"]
    assert 20 < len(sensors) < 65
    for name, trace in sensors.items():
        observed = np.array(trace["observed"], float)
        assert np.nanmax(np.abs(observed - 100 * int(name))) < 6
        assert np.isfinite(observed).sum() == 15 * min(6, 65 - int(name))


def test_a_flood_of_one_kind_of_event_leaves_the_others_and_still_counts():
    book = logbook.Logbook()
    book.add([Event("topology_change", (1, 2), 1)], share=0.01)
    for start in range(0, 5000, 10):
        book.add([Event("sensor_fault", ("a",), start, 2.0 * start)], share=0.01)
        book.add([Event("sensor_recovered", ("a",), start + 3, 2.0 * start + 6)], share=0.01)
    assert (len(book.events), len(book.spells)) == (21, 200)
    assert book.events[0][1].type == "topology_change"
    assert book.totals(Moment(5000, 1e4)) == {"a": (500, 1500, 3000.0)}


@pytest.mark.slow
def test_a_full_recording_of_1000_nodes_stays_under_20_mb():
    """All is fresh noise, which compresses worse than any real run."""
    rng, nodes = np.random.default_rng(0), tuple(f"building-7/sensor-{i}" for i in range(1000))
    recording, pairs = Recording(), np.array(np.triu_indices(1000, 1), np.uint32)
    recording.traces.admit(nodes)
    observed, expected = rng.normal(size=(2, 1000, 1000))
    stamps = np.arange(1, 1001) * np.array([[1], [60]]) + [[0], [1.7e9]]
    recording.traces.add(nodes, (observed, expected, np.ones((1000, 1000)), 0 * observed), stamps, share=1)
    for sample in range(1, 171):
        ends = pairs[:, np.sort(rng.choice(pairs.shape[1], 3000, replace=False))]
        recording.films["graph"].add(Moment(sample, None), Graph(nodes, *ends, rng.random(3000)), share=1)
    assert (recording.traces.stride, len(recording.films["graph"].frames)) == (1, 170)
    assert len(render("", Documents(recording))) < 20e6


def test_a_dense_graph_keeps_its_strongest_edges_and_says_so(table, report, monkeypatch):
    monkeypatch.setattr(film, "MAX_EDGES_DRAWN", 5)
    learner = GraphLearner()
    report.learn(learner, table[:50])
    documents = contents(report.save())
    strongest, frame = sorted(learner.graph.edges(), key=lambda edge: edge[2])[-5:], documents["graph"][50]
    assert {*zip(frame["sources"], frame["targets"], strict=True)} == {edge[:2] for edge in strongest}
    assert "strongest edges are drawn" in documents["overview"]["notes"][0]


def test_a_long_measure_is_thinned_evenly():
    recording = Recording()
    for sample in range(5000):
        recording.now = Moment(sample, None)
        recording.measure("f", sample)
    samples = [moment.sample for moment in recording.measures["f"]]
    assert len(samples) <= 512
    assert np.diff([0, *samples, 5000]).max() < 50


def test_awkward_names_and_readings_give_a_page(report):
    names = ["\udc80", ("a", 1), 7]
    report.learn(Monitor(), [[1e308, -1e308, np.inf], [-1e308, 1e-320, 0], [0, 0, 0]], nodes=names)
    sensors = contents(report.save())["sensor"]
    assert list(sensors) == ["\\udc80", "('a', 1)", "7"]
    assert sensors["7"]["observed"] == [None, 0, 0]


def test_too_many_nodes_are_refused_before_learning(report):
    learner = GraphLearner()
    with pytest.raises(TooLargeError, match="10,000 nodes"):
        report.learn(learner, np.zeros((1, 10_001)))
    assert learner.n_samples == 0


def test_problems_show_before_any_work(tmp_path):
    (tmp_path / "readings.csv").write_text("a,b\n")
    with pytest.raises(InputError, match=r"not an \.html file"):
        Report(tmp_path / "readings.csv")
    with pytest.raises(InputError, match="cannot write the report"):
        Report(tmp_path / "absent" / "run.html")
    with pytest.raises(InputError, match="position of 'a'"):
        Report(tmp_path / "run.html", positions={"a": (1, 2, 3)})


@pytest.mark.parametrize("command", ["track", "monitor"])
def test_the_command_line_takes_labels_and_leaves_a_blank_coordinate_unplaced(
    command, table, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    np.savetxt("in.csv", table[:40, :3], delimiter=",", header="a,b,c", comments="")
    (tmp_path / "at.csv").write_text("id,name,x,y\na,Attic,1,0\nb,Barn,2,0\nc,Cellar,,1\n")
    result = CliRunner().invoke(main, [command, "in.csv", "--report", "out.html", "--positions", "at.csv"])
    assert result.exit_code == 0, result.output
    overview = contents(tmp_path / "out.html")["overview"]
    assert [sensor["label"] for sensor in overview["sensors"]] == ["Attic", "Barn", "Cellar"]
    first, second, third = (sensor["position"] for sensor in overview["sensors"])
    assert (first, second) == ([1, 0], [2, 0])
    assert third[1] < 0
    assert overview["notes"] == ["Sensors without a position (1) sit in rows below the rest."]
    assert (overview["sensitivity"] is not None) == (command == "monitor")


@pytest.mark.slow
def test_a_year_of_a_real_network_keeps_every_reading_at_its_time(public_data, tmp_path):
    source, path = public_data / "beijing" / "pm25_ground.txt", tmp_path / "run.html"
    assert CliRunner().invoke(main, ["monitor", str(source), "--report", str(path)]).exit_code == 0
    trace = contents(path)["sensor"]["001022"]
    shown = pd.Series(trace["observed"], pd.to_datetime(trace["time"], unit="s"))
    assert shown["2015-04-16 16:00"] == 3
    assert (
        shown.dropna().to_dict()
        == pd.read_csv(source, index_col=0, parse_dates=True)["001022"].dropna().to_dict()
    )
