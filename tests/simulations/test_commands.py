import gzip
import io
import json
import re
import time

import numpy as np
import pandas
import pytest
from click.testing import CliRunner

from streamgl import Graph, GraphLearner
from streamgl import simulations as sim
from streamgl.cli import main
from streamgl.simulations.presets import MODELS, PLOTS, named_network
from tests.kafka.broker import kafka_servers  # noqa: F401

SMALL = ["--nodes", 12, "--samples", 120]
LONG = ["--node", "node", "--value", "value", "--interval", "1s"]


def run(*arguments, status=0, **given):
    result = CliRunner().invoke(
        main, [str(argument) for argument in arguments], catch_exceptions=False, **given
    )
    assert result.exit_code == status, result.stderr
    return result


def records(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.mark.parametrize("long", [False, True])
@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.jsonl", "a.parquet", "a.csv.gz", "a.jsonl.gz", "-"])
def test_track_reads_every_format_as_the_library_would(name, long, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    written = run("simulate", "rewire", *SMALL, "--missing", 0.1, "-o", name, *["--long"] * long)
    tracked = run("track", name, "--alpha", 0.3, "--beta", 0.3, *LONG * long, input=written.stdout_bytes)
    scenario = sim.Scenario(named_network("geometric", 12, 6, 0), [sim.Rewire(60)], 120, missing=0.1)
    learner = GraphLearner(alpha=0.3, beta=0.3)
    learner.learn_many(scenario.table(), nodes=scenario.nodes)
    graph = Graph.from_edges(pandas.read_csv(io.StringIO(tracked.stdout)).itertuples(index=False))
    assert sim.relative_error(graph, learner.graph) <= 2e-3
    assert (tmp_path / "a.truth.jsonl").exists() == (name != "-")


def test_the_truth_holds_each_graph_and_each_fault(tmp_path):
    run("simulate", "rewire+faults", *SMALL, "-o", tmp_path / "a.csv", "--positions", tmp_path / "places.csv")
    table, truth = pandas.read_csv(tmp_path / "a.csv"), records(tmp_path / "a.truth.jsonl")
    scenario = sim.Scenario(named_network("geometric", 12, 6, 0), [sim.Rewire(60)])
    graphs = {line["start"]: [*map(tuple, line["edges"])] for line in truth if line["type"] == "graph"}
    assert graphs == {start: scenario.graph_at(start).edges() for start in (0, 60)}
    faults = {line["kind"]: line for line in truth if line["type"] == "fault"}
    assert tuple(faults) == sim.KINDS
    gap = faults["gap"]
    assert np.flatnonzero(table[gap["node"]].isna()).tolist() == [
        *range(gap["start"], gap["start"] + gap["length"])
    ]
    assert pandas.Timestamp(table.time[gap["start"]]).timestamp() == gap["time"]
    assert pandas.read_csv(tmp_path / "places.csv").node.tolist() == list(scenario.nodes)


@pytest.mark.parametrize("plot", PLOTS[1:])
def test_every_scenario_departs_from_the_steady_one(plot):
    steady, eventful = (
        run("simulate", name, *SMALL, "--graph", "geometric").stdout for name in ("steady", plot)
    )
    assert eventful != steady
    assert eventful.count("\n") == 121


@pytest.mark.parametrize("model", MODELS)
def test_models_have_the_size_and_about_the_degree_asked_for(model):
    graph = named_network(model, 400, 4, seed=0).graph
    assert len(graph.nodes) == 400
    assert graph.mean_degree == pytest.approx(4, rel=0.15)


def test_an_edge_lists_names_survive(tmp_path):
    (tmp_path / "edges.csv").write_text('source,target\n007,"roof, east"\n007,hall\n')
    written = run("simulate", "steady", "--graph", tmp_path / "edges.csv", "--samples", 3, "--gzip")
    assert gzip.decompress(written.stdout_bytes).startswith(b'time,007,"roof, east",hall\n')


@pytest.mark.parametrize(("name", "way_out"), [("=1+1", []), ("time", ["--long"])])
def test_a_name_that_a_format_cannot_hold_is_refused_there(name, way_out, tmp_path):
    (tmp_path / "edges.csv").write_text(f"source,target\n{name},hall\n")
    arguments = "simulate", "steady", "--graph", tmp_path / "edges.csv", "--samples", 1
    assert repr(name) in run(*arguments, status=2).stderr
    assert f'"{name}"' in run(*arguments, "--format", "jsonl", *way_out).stdout


def test_a_rate_holds_the_stream_back():
    started = time.monotonic()
    run("simulate", "steady", "--samples", 4, "--rate", 10)
    assert time.monotonic() - started >= 0.3


def test_a_topic_gets_the_lines_that_a_file_would(kafka_servers):  # noqa: F811
    from kafka import KafkaConsumer, TopicPartition

    topic = f"simulated-{time.time_ns()}"
    run("simulate", "rewire", *SMALL, "--bootstrap-servers", kafka_servers, "--topic", topic, "--key", "site")
    consumer = KafkaConsumer(
        bootstrap_servers=kafka_servers, auto_offset_reset="earliest", consumer_timeout_ms=30_000
    )
    consumer.assign([TopicPartition(topic, part) for part in consumer.partitions_for_topic(topic)])
    messages = [next(consumer) for _ in range(120)]
    consumer.close()
    lines = run("simulate", "rewire", *SMALL, "--format", "jsonl").stdout_bytes.splitlines()
    assert [(message.key, message.value) for message in messages] == [(b"site", line) for line in lines]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["storm"], "there are steady, rewire"),
        (["moving", "--graph", "grid"], "geometric"),
        (["steady", "--graph", "torus"], "neither a file nor"),
        (["steady", "--graph", "kept.csv"], "different files"),
        (["steady", "--truth", "kept.csv"], "different files"),
        (["steady", "--noise", "-1"], "variance"),
        (["steady", "--start", "soon"], "--start"),
        (["steady", "--interval", "0"], "--interval"),
        (["steady", "--rate", "0"], "--rate"),
        (["steady", "--topic", "t"], "--bootstrap-servers"),
        (["steady", "--nodes", "100000", "--degree", "5000"], "the limit is"),
        (["steady", "-o", "a.xlsx"], "--format"),
    ],
)
def test_a_mistake_is_explained_before_anything_is_written(arguments, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "kept.csv").write_text("source,target\na,b\n")
    result = CliRunner().invoke(main, ["simulate", "-o", "kept.csv", *arguments], catch_exceptions=False)
    assert result.exit_code
    assert cause in result.stderr
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {
        "kept.csv": "source,target\na,b\n"
    }


@pytest.mark.slow
def test_the_demo_recovers_and_ends_with_the_reports_path(tmp_path):
    plain, reported = run("demo").stdout, run("demo", "--report", tmp_path / "demo.html").stdout
    before, lowest, last = map(
        float, re.search(r"was (\S+), fell to (\S+) .* ended at (\S+)\.", plain).groups()
    )
    assert lowest < 0.75 < 0.85 < min(before, last)
    assert re.findall(r"\d  (\w+): ", plain) == ["sensor_fault", "sensor_recovered", "topology_change"]
    assert "sensor_fault: s42\n" in plain
    assert reported.splitlines()[-1].endswith(str(tmp_path / "demo.html"))
    assert "F1 against the true graph" in (tmp_path / "demo.html").read_text()
