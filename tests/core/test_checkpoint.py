import pickle
import signal
import struct
import subprocess
import sys
import zlib
from datetime import timedelta

import numpy as np
import pytest

from streamgl import GraphLearner, checkpoint
from streamgl.errors import CheckpointError
from tests.support.reference import assert_same_graph
from tests.support.released import FIXTURES, fixture_table
from tests.support.signals import learned, smooth, with_gaps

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


@pytest.mark.parametrize("kind", KINDS)
def test_version_1_files_still_open(kind):
    """They hold the first 150 rows of `fixture_table`. They are never written again."""
    table, times = fixture_table(), np.arange(300.0)
    learner = GraphLearner.load(FIXTURES / f"v1-{kind}.checkpoint")
    assert (learner.n_samples, learner.nodes) == (150, tuple(range(9)))
    assert learner.distances == pytest.approx(learned(table[:150], times[:150], **KINDS[kind]).distances)
    learner.learn_many(table[150:], times[150:])
    assert_same_graph(learner.graph, learned(table, times, **KINDS[kind]).graph)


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
