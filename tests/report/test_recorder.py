import base64
import gzip
import json
import re
import sys

import numpy as np
import pytest
from click.testing import CliRunner

from streamgl import Event, Graph, GraphLearner, Monitor
from streamgl.cli import main
from streamgl.errors import InputError, StreamglError, TooLargeError
from streamgl.report import Report, film, recorder
from streamgl.report.film import Film, Frame, Health
from streamgl.report.page import render
from streamgl.simulations import Scenario, grid, relative_error


def contents(path):
    """The data inside a report, its arrays unpacked."""
    data = json.loads(re.search(r'type="application/json">(.*?)</script>', path.read_text("utf-8"))[1])
    for name, packed in data.pop("arrays", {}).items():
        data[name] = np.frombuffer(gzip.decompress(base64.b64decode(packed["gzip"])), packed["type"])
    return data


@pytest.fixture
def table():
    return Scenario(grid(4, 4), seed=2).table(2000)


@pytest.fixture
def short_film(monkeypatch):
    monkeypatch.setattr(film, "MAX_FRAMES", 32)


@pytest.mark.usefixtures("short_film")
def test_recording_changes_nothing_that_is_learned(table, tmp_path):
    table[900:1000, 5] += 5
    plain, recorded = Monitor(), Monitor()
    expected = plain.learn_many(table)
    events = Report(tmp_path / "run.html").learn(recorded, table)
    assert [(e.type, e.nodes, e.n_samples) for e in events] == [
        (e.type, e.nodes, e.n_samples) for e in expected
    ]
    assert events
    assert relative_error(recorded.graph, plain.graph) < 2e-3


@pytest.mark.usefixtures("short_film")
@pytest.mark.parametrize("block", [7, 2000])
def test_a_long_stream_is_thinned_evenly_and_a_brief_fault_survives(table, tmp_path, block):
    table[1003:1015, 5] += 20
    report, monitor = Report(tmp_path / "run.html"), Monitor()
    for start in range(0, len(table), block):
        report.learn(monitor, table[start : start + block])
    data = contents(report.save())
    assert data["samples"] == [*range(64, 2000, 64), 2000]
    assert data["health"].reshape(32, 16)[1010 // 64, 5] == Health.FAULTY
    assert data["observed"].reshape(32, 16)[1010 // 64, 5] > 15
    assert data["health"].reshape(32, 16)[-1, 5] == Health.HEALTHY


@pytest.mark.usefixtures("short_film")
def test_without_a_monitor_the_neighbours_give_the_expected_values(table, tmp_path):
    report, learner = Report(tmp_path / "run.html"), GraphLearner()
    report.learn(learner, table)
    data = contents(report.save())
    implied = learner.transform_one(dict(enumerate(table[-1])))
    np.testing.assert_allclose(data["observed"][-16:] + data["medians"], table[-1], atol=1e-5)
    np.testing.assert_allclose(data["expected"][-16:] + data["medians"], list(implied.values()), atol=1e-5)


def test_an_alarm_from_before_a_resume_still_colours_its_sensor(table, tmp_path):
    table[500:, 5] += 6
    monitor, report = Monitor(), Report(tmp_path / "run.html")
    monitor.learn_many(table[:530])
    report.learn(monitor, table[530:532])
    data = contents(report.save())
    assert data["samples"] == [531, 532]
    assert data["health"][5] == Health.FAULTY


@pytest.mark.usefixtures("short_film")
def test_readings_follow_their_node_as_nodes_come_and_go(tmp_path):
    report, learner = Report(tmp_path / "run.html"), GraphLearner(half_life=5)
    rng = np.random.default_rng(0)
    for first in range(60):
        nodes = rng.permutation(6) + first
        report.learn(learner, 100 * nodes + rng.normal(size=(15, 6)), nodes=nodes.tolist())
    data = contents(report.save())
    assert len(data["names"]) == 65 > max(data["nodeCounts"])
    wanted = 100 * np.array(data["names"], float)[data["nodes"]]
    observed = data["observed"] + data["medians"][data["nodes"]]
    assert np.nanmax(np.abs(observed - wanted)) < 6
    assert np.isfinite(observed).sum() >= 6 * len(data["samples"])


def test_a_flood_of_events_is_thinned_where_it_is_thickest(table, tmp_path):
    report, monitor = Report(tmp_path / "run.html"), Monitor()
    report.learn(monitor, table[:1])
    report.add_events([Event("sensor_silent", (3,), 1)])
    report.learn(monitor, table[1:2])
    report.add_events([*[Event("sensor_recovered", (0,), 2)] * 5000, Event("topology_change", (1, 2), 2)])
    data = contents(report.save())
    assert len(data["events"]) <= film.MAX_EVENTS
    assert {event["type"] for event in data["events"]} == set(data["eventCounts"])
    assert data["eventCounts"] == {"sensor_silent": 1, "sensor_recovered": 5000, "topology_change": 1}


def test_a_full_film_of_1000_nodes_stays_under_20_mb():
    """Every frame is fresh noise, which compresses worse than any real run."""
    rng, nodes, full = np.random.default_rng(0), tuple(f"building-7/sensor-{i}" for i in range(1000)), Film()
    pairs = np.array(np.triu_indices(1000, 1), np.uint32)

    def add_frame(n_samples):
        ends = pairs[:, np.sort(rng.choice(pairs.shape[1], film.MAX_EDGES // 400, replace=False))]
        graph = Graph(nodes, *ends, rng.random(ends.shape[1]), n_samples=n_samples)
        events = [Event("sensor_fault", nodes, n_samples, None, {"disagree": nodes})] * (
            film.MAX_EVENTS // 400
        )
        full.add(
            Frame(1, graph, rng.normal(size=(3, 1000)), rng.integers(4, size=1000, dtype=np.uint8), events)
        )

    for n_samples in range(400):
        add_frame(n_samples)
    assert len(render(full, "", {}, {}, True, []).encode()) < 20e6
    add_frame(400)
    assert (len(full.frames), full.stride) == (201, 2)


def test_a_dense_graph_keeps_its_strongest_edges_and_says_so(table, tmp_path, monkeypatch):
    monkeypatch.setattr(recorder, "MAX_EDGES_DRAWN", 5)
    report, learner = Report(tmp_path / "run.html"), GraphLearner()
    report.learn(learner, table[:50])
    data = contents(report.save())
    strongest = sorted(learner.graph.edges(), key=lambda edge: edge[2])[-5:]
    assert {*zip(data["sources"][-5:], data["targets"][-5:], strict=True)} == {edge[:2] for edge in strongest}
    assert data["notes"] == ["Only the 5 strongest edges are drawn."]


def test_too_many_nodes_are_refused_before_learning(tmp_path):
    learner = GraphLearner()
    with pytest.raises(TooLargeError, match="10,000 nodes"):
        Report(tmp_path / "run.html").learn(learner, np.zeros((1, 10_001)))
    assert learner.n_samples == 0


def test_an_empty_run_gives_a_page(tmp_path):
    assert "samples" not in contents(Report(tmp_path / "run.html").save())


def test_problems_show_before_any_work(tmp_path, monkeypatch):
    (tmp_path / "readings.csv").write_text("a,b\n")
    with pytest.raises(InputError, match=r"not an \.html file"):
        Report(tmp_path / "readings.csv")
    with pytest.raises(InputError, match="cannot write the report"):
        Report(tmp_path / "absent" / "run.html")
    with pytest.raises(InputError, match="position of 'a'"):
        Report(tmp_path / "run.html", positions={"a": (1, 2, 3)})
    monkeypatch.setitem(sys.modules, "plotly", None)
    with pytest.raises(StreamglError, match=r"need Plotly.*\[plot\]"):
        Report(tmp_path / "run.html")


@pytest.mark.parametrize("command", ["track", "monitor"])
def test_the_command_line_writes_a_report(command, table, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savetxt("in.csv", table[:40, :3], delimiter=",", header="a,b,c", comments="")
    (tmp_path / "at.csv").write_text("node,x,y\na,1,0\nb,2,0\nc,4,1\n")
    result = CliRunner().invoke(main, [command, "in.csv", "--report", "out.html", "--positions", "at.csv"])
    assert result.exit_code == 0, result.output
    data = contents(tmp_path / "out.html")
    assert (data["names"], data["x"].tolist()) == (["a", "b", "c"], [1, 2, 4])
    assert data["samples"] == list(range(1, 41))
    assert data["monitored"] == (command == "monitor")
