import pickle
import shutil
import signal
import struct
import subprocess
import sys
import zlib
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest

from streamgl import Graph, GraphLearner, Monitor, checkpoint
from streamgl.connectors.blocks import Samples
from streamgl.connectors.kafka import ServiceConfig, load_networks
from streamgl.connectors.kafka.flags import can_resume
from streamgl.connectors.kafka.shard import Shard
from streamgl.connectors.kafka.store import Store
from streamgl.connectors.pipeline import Pipeline, Recipe
from streamgl.errors import CheckpointError
from tests.cli.test_track import edges, track
from tests.support.reference import assert_same_graph
from tests.support.signals import learned, smooth, with_gaps

FIXTURES = Path(__file__).parent / "fixtures"
KINDS = {
    "half_life": {"half_life": 60, "degree": 3},
    "duration": {"half_life": timedelta(seconds=90), "degree": 3},
    "window": {"window": 70, "standardize": False, "alpha": 0.5, "beta": 2.0},
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("cut", [0, 3, 12, 130, 333])
def test_a_resumed_run_gives_the_graph_of_an_uninterrupted_one(kind, cut, tmp_path):
    table, times = with_gaps(smooth(25, 700), 0.1), np.arange(700.0)
    table[100:, 3], table[200:, 4], table[:340, 5] = np.nan, 1.0, np.nan
    first = learned(table[:cut], times[:cut], **KINDS[kind])
    first.save(tmp_path / "state")
    whole = learned(table, times, **KINDS[kind])
    for resumed in (GraphLearner.load(tmp_path / "state"), pickle.loads(pickle.dumps(first)), first):
        assert repr(resumed) == repr(whole)
        resumed.learn_many(table[cut:], times[cut:])
        assert (resumed.nodes, resumed.n_samples, resumed.time) == (whole.nodes, 700, 699)
        assert_same_graph(resumed.graph, whole.graph)


def fixture_table():
    """Plain arithmetic, so that it is the same under every NumPy."""
    steps, nodes = np.arange(300.0)[:, None], np.arange(9.0)
    return np.sin(steps * 0.7 + nodes * 0.4) + 0.3 * np.sin(steps * (1.3 + nodes))


@pytest.mark.parametrize("kind", KINDS)
def test_version_1_files_still_open(kind):
    """They hold the first 150 rows of `fixture_table`. They are never written again."""
    table, times = fixture_table(), np.arange(300.0)
    learner = GraphLearner.load(FIXTURES / f"v1-{kind}.checkpoint")
    assert (learner.n_samples, learner.nodes) == (150, tuple(range(9)))
    assert learner.distances == pytest.approx(learned(table[:150], times[:150], **KINDS[kind]).distances)
    learner.learn_many(table[150:], times[150:])
    assert_same_graph(learner.graph, learned(table, times, **KINDS[kind]).graph)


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


def test_node_names_keep_their_types(tmp_path):
    names = ("007", 7, 7.5, ("site", 1), None, "é\ud800", b"raw", np.int64(9))
    learner = GraphLearner()
    learner.learn_many(smooth(8, 30), nodes=names)
    learner.save(tmp_path / "state")
    assert GraphLearner.load(tmp_path / "state").nodes == names


def test_a_save_that_fails_leaves_the_previous_checkpoint(tmp_path):
    learner = learned(smooth(8, 30))
    learner.save(tmp_path / "state")
    learner.learn_one({frozenset("a"): 1.0})
    with pytest.raises(CheckpointError, match="name nodes with"):
        learner.save(tmp_path / "state")
    assert GraphLearner.load(tmp_path / "state").n_samples == 30
    assert [path.name for path in tmp_path.iterdir()] == ["state"]


def test_a_kill_during_a_save_leaves_the_previous_checkpoint(tmp_path):
    path = tmp_path / "state"
    checkpoint.save(path, {"version": "old"})
    program = (
        "import os, sys; from streamgl import checkpoint;"
        "os.fsync = lambda _: os.kill(os.getpid(), 9); checkpoint.save(sys.argv[1], {'version': 'new'})"
    )
    assert subprocess.run([sys.executable, "-c", program, path], check=False).returncode == -signal.SIGKILL
    assert checkpoint.load(path) == {"version": "old"}
    assert len(list(tmp_path.iterdir())) == 2
    checkpoint.discard_drafts(path)
    assert list(tmp_path.iterdir()) == [path]


def test_any_damage_is_noticed_and_the_file_left_alone(tmp_path):
    path = tmp_path / "state"
    learned(smooth(4, 30)).save(path)
    intact = path.read_bytes()
    flipped = (intact[:at] + bytes([intact[at] ^ 4]) + intact[at + 1 :] for at in range(0, len(intact), 7))
    for damaged in (*flipped, b"", intact[:21], intact[:-1], intact + b"\n", pickle.dumps({})):
        path.write_bytes(damaged)
        with pytest.raises(CheckpointError, match=r"state .*damaged"):
            GraphLearner.load(path)
        assert path.read_bytes() == damaged


def test_a_newer_format_or_another_kind_is_refused(tmp_path):
    body = bytearray(checkpoint.dumps({})[:-4])
    body[8] = 99
    with pytest.raises(CheckpointError, match="format version 99"):
        checkpoint.loads(bytes(body) + struct.pack("<I", zlib.crc32(body)))
    checkpoint.save(tmp_path / "state", {"kind": "other"})
    with pytest.raises(CheckpointError, match="no single learner"):
        GraphLearner.load(tmp_path / "state")


def fixture_csv(path, n_rows):
    rows = (f"{60 * row}," + ",".join(f"{x:.4f}" for x in xs) for row, xs in enumerate(fixture_table()))
    path.write_text("\n".join(["time,a,b,c,d,e,f,g,h,i", *list(rows)[:n_rows], ""]))
    return str(path)


def test_a_version_1_state_of_the_command_line_still_knows_its_rows(tmp_path):
    """It has read the first 150 rows."""
    state, path = shutil.copy(FIXTURES / "v1-track.checkpoint", tmp_path), fixture_csv(tmp_path / "log", 300)
    resumed = track([path, "--state", state])
    assert "Passed over the first 150 rows" in resumed.stderr
    assert_same_graph(*(Graph.from_edges(edges(run)) for run in (resumed, track([path, "--degree", 3]))))


def test_a_version_1_state_of_the_service_still_opens(tmp_path):
    """It has read the first 150 rows from the topic `readings`, and sent three graphs."""
    (tmp_path / "all").mkdir()
    shutil.copy(FIXTURES / "v1-service.checkpoint", tmp_path / "all/1.checkpoint")
    store, config = Store(tmp_path / "all"), ServiceConfig("readings", "graphs", tmp_path)
    state = store.load()
    assert can_resume(state, config.layout, "the fixture")
    Shard(config, None, store, {}, dict(state["offsets"]), state)
    assert store.load()["offsets"] == [(0, 150)]
    assert store.load()["networks"][0]["writer"] == state["networks"][0]["writer"]
    learner = load_networks(tmp_path)["readings"].learner
    assert learner.distances == pytest.approx(learned(fixture_table()[:150]).distances)
