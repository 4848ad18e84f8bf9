"""Runs that share a checkpoint learn each row once, however their files overlap."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from streamgl import GraphLearner
from tests.cli.test_track import LONG_FLAGS, edges, track
from tests.connectors.streams import assert_same_graph, direct, sensor_frame

FRAME = sensor_frame(600)
LONG = FRAME.stack().rename_axis(["time", "node"]).rename("value").to_frame()


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def resume(*runs, flags=""):
    """The last of `runs`, each a table, its text, or a list of them."""
    for run in runs:
        tables = run if isinstance(run, list) else [run]
        for index, table in enumerate(tables):
            Path(f"{index}.csv").write_text(table if isinstance(table, str) else table.to_csv())
        files = " ".join(f"{index}.csv" for index in range(len(tables)))
        result = track(f"{files} {flags} --degree 3 --state state")
    return result


def assert_learned_once(result):
    assert "600 samples, 8 nodes" in result.stderr
    assert "Skipped" not in result.stderr
    assert_same_graph(edges(result), direct(FRAME))


@pytest.mark.parametrize(("table", "flags"), [(FRAME, ""), (LONG, LONG_FLAGS)], ids=["wide", "long"])
@pytest.mark.parametrize(
    ("runs", "n_old"),
    [
        ([[(0, 300)], [(300, 600)], [(0, 300), (300, 600)]], 600),
        ([[(0, 300)], [(300, 600)], [(0, 300)], [(0, 600)]], 300),
        ([[(0, 400)], [(350, 600)]], 50),
        ([[(0, 400)], [(399, 600)]], 1),
        ([[(0, 200), (200, 400)], [(200, 400), (400, 600)]], 200),
    ],
    ids=["joined", "again and again", "overlap", "one row in both", "oldest deleted"],
)
def test_rows_with_known_times_are_passed_over_and_counted(table, flags, runs, n_old):
    size = len(table) // len(FRAME)
    result = resume(*([table[size * a : size * b] for a, b in run] for run in runs), flags=flags)
    assert_learned_once(result)
    assert f"Passed over {size * n_old:,} row" in result.stderr


def test_an_edited_file_is_not_learned_again():
    edited = FRAME.copy()
    edited.iloc[[10, 399]] += 1
    assert_learned_once(resume(FRAME[:400], edited))


def test_a_pipe_that_repeats_itself_is_not_learned_again():
    resume(FRAME[:400])
    assert_learned_once(track("- --state state", stdin=FRAME.to_csv()))


@pytest.mark.parametrize("index", [True, False])
def test_a_log_caught_in_its_last_number(index):
    logs = [FRAME[:n_rows].to_csv(index=index) for n_rows in (200, 400, 600)]
    assert_learned_once(resume(logs[0][:-2], logs[1][:-2], logs[2]))


@pytest.mark.parametrize("start", [0, 100, 400, 405])
def test_rows_that_share_the_last_time_are_each_learned_once(start):
    coarse = FRAME.set_axis(FRAME.index.floor("10min"))
    assert_learned_once(resume(coarse[:405], coarse[start:]))


def test_a_node_that_lags_loses_nothing():
    ahead = LONG[: 8 * 400].drop([(time, "s2") for time in FRAME.index[398:400]])
    assert_learned_once(resume(ahead, LONG, flags=LONG_FLAGS))


@pytest.mark.parametrize("row", [200, 399])
def test_one_time_far_ahead_hides_nothing(row):
    wrong = FRAME[:400].rename({FRAME.index[row]: pd.Timestamp("2096-01-01", tz="UTC")})
    assert_learned_once(resume(wrong, FRAME[400:]))


def test_a_file_that_was_left_out_is_still_learned():
    resume([FRAME[100:300], FRAME[400:]], FRAME)
    assert GraphLearner.load("state").n_samples == 600


def test_elapsed_times_may_start_again():
    elapsed = FRAME.set_axis(pd.Index(np.arange(600) % 300, name="time"))
    result = resume(elapsed[:300], elapsed[300:])
    assert_learned_once(result)
    assert "took 300 rows as new" in result.stderr


def test_a_log_goes_on_through_an_hour_that_the_clock_repeats():
    local = FRAME.set_axis(FRAME.index[:300].append(FRAME.index[240:540]))
    assert_learned_once(resume(local[:310], local))


@pytest.mark.parametrize(("table", "flags"), [(FRAME, ""), (LONG, LONG_FLAGS)], ids=["wide", "long"])
def test_a_run_that_learns_nothing_leaves_the_report(table, flags):
    resume(table[:400], flags=flags)
    Path("out.html").write_text("the last report")
    assert "out.html was not written" in resume(table[:400], flags=f"{flags} --report out.html").stderr
    assert Path("out.html").read_text() == "the last report"
