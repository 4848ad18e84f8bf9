"""The flags that ask for links, or say what the user knows; and what the summary says in return."""

import csv
import io
from pathlib import Path

import numpy as np
import pytest

from streamgl import GraphLearner, Monitor
from streamgl.connectors.messages.encode import from_message
from tests.support.blocks import assert_same_graph, direct, sensor_frame
from tests.support.commands import edges, invoke, messages, track

FRAME = sensor_frame(400)
CHAIN = [(f"s{index}", f"s{index + 1}") for index in range(7)]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    FRAME.to_csv("wide.csv")
    Path("chain.csv").write_text("".join(f"{a},{b}\n" for a, b in CHAIN))
    Path("far.csv").write_text("from,to\ns0,s7\n")
    Path("line.csv").write_text("node,x,y,floor\n" + "".join(f"s{i},{i},0,1\n" for i in range(8)))


def test_links_as_csv_and_as_json():
    learner = GraphLearner()
    learner.learn_many(FRAME)
    links = learner.links
    header, *rows = csv.reader(io.StringIO(track("wide.csv --links").stdout))
    assert header == ["source", "target", "strength", "z_score"]
    assert [tuple(row[:2]) for row in rows] == [edge[:2] for edge in links.edges()] != []
    assert np.allclose(np.array(rows)[:, 2:].astype(float).T, [links.edge_arrays[2], links.z_scores])

    first, last = messages(track("wide.csv --links --every 200"))
    assert (first["type"], first["n_samples"]) == ("links", 200)
    last["edges"].reverse()
    last["z_scores"].reverse()
    found = from_message(last)
    assert (found.nodes, found.n_samples, found.time) == (links.nodes, 400, links.time)
    assert np.allclose(found.to_pandas()[["weight", "z_score"]], links.to_pandas()[["weight", "z_score"]])
    assert found.errors == pytest.approx(links.errors)


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("--allow chain.csv", {"allowed": CHAIN}),
        ("--forbid chain.csv", {"forbidden": CHAIN}),
        ("--radius 1 --positions line.csv", {"allowed": CHAIN}),
        ("--radius 1 --positions line.csv --allow far.csv", {"allowed": [*CHAIN, ("s0", "s7")]}),
    ],
)
def test_pairs_restrict_the_graph_and_stay_in_the_checkpoint(flags, options):
    FRAME[:150].to_csv("start.csv")
    track(f"start.csv --degree 3 {flags} --state state")
    for again in flags, "":
        found = edges(track(f"wide.csv {again} --state state"))
        assert_same_graph(found, direct(FRAME, **options))
    pairs = {tuple(edge[:2]) for edge in found}
    assert pairs <= {*options.get("allowed", pairs)} - {*options.get("forbidden", ())}
    assert "--allow or --radius conflicts" in track("wide.csv --allow far.csv --state state", 1).stderr


def test_names_that_match_nothing_are_reported():
    Path("typed.csv").write_text(Path("chain.csv").read_text().replace("s7", "S7"))
    left_out, unknown = track("wide.csv --allow typed.csv --quiet").stderr.splitlines()
    assert "'S7'" in unknown
    assert "'s7'" in left_out


def test_markers_are_named_and_can_be_overruled():
    marked = FRAME.copy()
    marked.iloc[50::5, 2] = 999
    marked.to_csv("marked.csv")
    result = track("marked.csv --degree 3")
    assert any("999" in line and "70" in line and "'s2'" in line for line in result.stderr.splitlines())
    assert "999" not in track("marked.csv --not-missing 999").stderr


@pytest.mark.parametrize(
    ("flags", "n_rows", "is_counter"),
    [
        ("", 400, True),
        ("--not-counter s3", 400, False),
        ("--counter s3", 14, True),
        ("--sensors kinds.csv", 14, True),
    ],
)
def test_a_meter_is_learned_by_its_increments_unless_overruled(flags, n_rows, is_counter):
    Path("kinds.csv").write_text("node,kind\ns3,counter\n")
    FRAME.assign(s3=(FRAME["s3"] + 100).cumsum())[:n_rows].to_csv("meter.csv")
    said = track(f"meter.csv {flags}").stderr.splitlines()
    assert any("increments" in line and "'s3'" in line for line in said) == is_counter


def test_a_sensor_that_cannot_be_judged_is_named_even_when_quiet():
    FRAME.assign(s5=1.5).to_csv("flat.csv")
    (line,) = track("flat.csv --quiet").stderr.splitlines()
    assert line.startswith("Warning: ")
    assert "'s5'" in line


def test_a_monitors_settings_may_change_between_runs():
    FRAME[:300].to_csv("start.csv")
    invoke("monitor", "start.csv --state state")
    Path("limits.csv").write_text(f"node,label,max\ns1,Boiler,{FRAME['s1'].min() - 1}\n")
    result = invoke(
        "monitor", "wide.csv --state state --sensors limits.csv --sensitivity low --accept-after 2d"
    )
    assert [(e["type"], e["nodes"], e["kind"]) for e in messages(result)] == [
        ("sensor_fault", ["s1"], "range")
    ]
    monitor = Monitor.load("state")
    assert (monitor.sensitivity, monitor.accept_after.days, monitor.sensors["s1"].label) == (
        "low",
        2,
        "Boiler",
    )


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        ("--radius 2", 2, "needs the positions"),
        ("--radius 0 --positions line.csv", 1, "above zero"),
        ("--sensors line.csv", 0, "'floor'"),
        ("--counter s1 --not-counter s1", 2, "both"),
    ],
)
def test_mistakes_are_named(flags, status, message):
    assert message in track(f"wide.csv {flags}", status).stderr
