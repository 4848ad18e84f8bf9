"""Runs that share a checkpoint learn each row once, or say that they did not."""

import gzip
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from streamgl import GraphLearner
from streamgl.cli.state_file import StateFile
from streamgl.connectors.files import FileSource, bookmark
from streamgl.connectors.lock import holding
from tests.cli.test_track import LONG_FLAGS
from tests.support.blocks import assert_same_graph, direct, sensor_frame
from tests.support.commands import edges, track

FRAME = sensor_frame(600)
LONG = FRAME.stack().rename_axis(["time", "node"]).rename("value").to_frame()
WARNING = "times go back before the checkpoint's"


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


def assert_learned_whole(first, second, flags=""):
    result = resume(first, second, flags=f"{flags} --one-device")
    Path("first.csv").write_text(first.to_csv())
    whole = track(f"first.csv 0.csv {flags} --degree 3 --one-device")
    assert f"{len(first) + len(second):,} samples" in result.stderr
    assert "Passed over" not in result.stderr
    assert_same_graph(edges(result), edges(whole))
    return result


def switches(n_rows, seed):
    """Sensors that read 0 or 1, with the same date on each row."""
    values = np.random.default_rng(seed).integers(0, 2, (n_rows, 4))
    return pd.DataFrame(values, pd.Index(["2026-03-01"] * n_rows, name="time"), list("abcd"))


@pytest.fixture(params=[None, 7], ids=["one block", "small blocks"])
def _any_blocks(request, monkeypatch):
    def cut(source, whole=FileSource.__iter__):
        for block in filter(None, whole(source)):
            yield from (block[start : start + request.param] for start in range(0, len(block), request.param))

    if request.param:
        monkeypatch.setattr(FileSource, "__iter__", cut)


OVERLAPS = pytest.mark.parametrize(
    ("runs", "n_old"),
    [
        ([[(0, 300)], [(300, 600)], [(0, 300), (300, 600)]], 600),
        ([[(0, 300)], [(300, 305)], [(0, 600)]], 305),
        ([[(0, 400)], [(350, 600)]], 50),
        ([[(0, 400)], [(399, 600)]], 1),
        ([[(0, 200), (200, 400)], [(0, 200)], [(0, 200), (200, 400), (400, 600)]], 400),
        ([[(0, 400)], [(100, 200), (390, 600)]], 110),
        ([[(0, 400), (300, 600)]], 100),
        ([[(0, 200), (200, 400)], [(200, 400), (400, 600)]], 200),
    ],
    ids=[
        "joined",
        "after a short run",
        "overlap",
        "one row",
        "first again",
        "middle",
        "in one run",
        "oldest deleted",
    ],
)


@OVERLAPS
@pytest.mark.parametrize("flags", ["", "--ignore time"])
@pytest.mark.usefixtures("_any_blocks")
@pytest.mark.slow
def test_rows_read_before_are_passed_over_and_counted(flags, runs, n_old):
    result = resume(*([FRAME[a:b] for a, b in run] for run in runs), flags=flags)
    assert_learned_once(result)
    assert f"Passed over {n_old} row" in result.stderr
    assert "Warning" not in result.stderr


@OVERLAPS
@pytest.mark.slow
def test_with_an_interval_old_readings_are_passed_over_too(runs, n_old):
    result = resume(*([LONG[8 * a : 8 * b] for a, b in run] for run in runs), flags=LONG_FLAGS)
    assert len(runs) == 1 or f"Passed over {8 * n_old:,} readings" in result.stderr
    assert "Skipped" not in result.stderr
    assert "600 samples, 8 nodes" in result.stderr
    assert_same_graph(edges(result), direct(FRAME))


@pytest.mark.parametrize(
    "times",
    [
        FRAME.index[:300].append(FRAME.index[:300]),
        FRAME.index[:300].append(FRAME.index[240:540]),
        FRAME.index[::2].append(FRAME.index[1::2]),
        pd.Index(np.arange(600) % 300, name="time"),
        pd.Index((150 + np.arange(600) % 300) * 10**6, name="time"),
    ],
    ids=["same times", "clock put back", "backfill", "elapsed", "elapsed microseconds"],
)
def test_new_readings_at_old_times_are_learned_with_a_warning(times):
    table = FRAME.set_axis(times)
    assert assert_learned_whole(table[:300], table[300:]).stderr.count(WARNING) == 1


@pytest.mark.parametrize("flags", ["", "--ignore time"])
@pytest.mark.parametrize("n_remembered", [10**6, 50])
@pytest.mark.slow
def test_a_day_that_comes_late_is_learned(flags, n_remembered, monkeypatch):
    monkeypatch.setattr(bookmark, "MOST_ROWS", n_remembered)
    days = [FRAME[start : start + 100] for start in range(0, 600, 100)]
    result = resume([days[day] for day in (0, 1, 2, 4)], days[2:], flags=flags)
    assert "Passed over 200 rows" in result.stderr
    in_turn = pd.concat(days[day] for day in (0, 1, 2, 4, 3, 5))
    assert_same_graph(edges(result), direct(in_turn))


@pytest.mark.parametrize("index", [True, False])
def test_a_file_is_known_whichever_columns_are_read(index):
    resume(FRAME[:400].to_csv(index=index))
    assert "600 samples" in resume(FRAME.to_csv(index=index), flags="--ignore s3").stderr


def test_dated_rows_are_known_whichever_columns_are_read():
    resume(FRAME[:400])
    assert "600 samples" in resume(FRAME[300:], flags="--ignore s3").stderr
    assert "600 samples" in resume(FRAME[100:500]).stderr


@pytest.mark.usefixtures("_any_blocks")
@pytest.mark.parametrize(("table", "flags"), [(FRAME, ""), (LONG, LONG_FLAGS)], ids=["wide", "long"])
@pytest.mark.slow
def test_rows_too_old_to_compare_are_counted_and_never_learned_twice(table, flags, monkeypatch):
    step = len(table) // 6
    monkeypatch.setattr(bookmark, "MOST_ROWS", step)
    result = resume(table[: 4 * step], table[step:], flags=flags)
    assert_learned_once(result)
    assert f"Passed over {step} " in result.stderr
    assert re.search(rf"Warning: {2 * step:,} \w+ not learned", result.stderr)


@pytest.mark.usefixtures("_any_blocks")
def test_long_files_with_no_dates_may_all_start_with_the_same_row(monkeypatch):
    monkeypatch.setattr(bookmark, "MOST_ROWS", 50)
    booted = FRAME.copy()
    booted.iloc[::200] = 0.0
    days = [booted[start : start + 200].to_csv(index=False) for start in (0, 200, 400)]
    assert "600 samples" in resume(*days).stderr
    assert "Passed over 200 rows" in track("- --state state", stdin=days[1]).stderr


def test_forgotten_files_leave_their_times(monkeypatch):
    monkeypatch.setattr(bookmark, "MOST_ROWS", 50)
    monkeypatch.setattr(bookmark, "MOST_FILES", 2)
    days = [FRAME[start : start + 100] for start in range(0, 600, 100)]
    assert_learned_once(resume(days[:5], days))


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.slow
def test_any_sequence_of_overlapping_files_gives_each_row_once(seed):
    rng, seen = np.random.default_rng(seed), {}
    runs = [[sorted(rng.choice(600, 2, replace=False)) for _ in range(rng.integers(1, 4))] for _ in range(4)]
    for run in runs:
        for start, stop in run:
            seen |= dict.fromkeys(range(start, stop))
    result = resume(*([FRAME[a:b] for a, b in run] for run in runs), flags="--ignore time" * (seed % 2))
    assert_same_graph(edges(result), direct(FRAME.iloc[list(seen)]))


def test_rows_are_not_learned_again_in_another_form():
    resume(FRAME[:400])
    FRAME[::-1].to_csv("reversed.csv")
    assert "was made of whole samples" in track("reversed.csv --state state", 1).stderr
    assert_learned_once(resume(FRAME))


def test_a_second_run_at_once_is_refused():
    resume(FRAME[:400])
    with holding("state"):
        assert "state is in use by another run" in track("0.csv --state state", 1).stderr
    assert_learned_once(resume(FRAME))


def test_the_same_readings_of_other_nodes_are_new():
    assert "1,200 samples, 16 nodes" in resume(FRAME, FRAME.add_prefix("other ")).stderr


def test_the_order_of_columns_does_not_matter():
    assert_learned_once(resume(FRAME[:400], FRAME.iloc[300:, ::-1]))


def test_switches_are_known_by_their_place():
    first = switches(200, 0)
    assert_learned_whole(first, first.set_axis(list("badc"), axis=1))
    Path("state").unlink()
    assert_learned_whole(first, first.iloc[[0, *range(198, 0, -1), 199]])
    Path("state").unlink()
    assert "200 samples" in resume(first[:150], first[50:], flags="--one-device").stderr


@pytest.mark.parametrize("cycle", [1, 5], ids=["idle", "cycling"])
@pytest.mark.parametrize("n_dull", [100, 1100])
def test_dull_rows_that_recur_hide_nothing(cycle, n_dull):
    dull = switches(cycle, 2).iloc[np.arange(n_dull) % cycle]
    days = [pd.concat([switches(100, seed), dull]) for seed in (0, 1)]
    result = resume(*(day.set_axis(pd.RangeIndex(len(day), name="time")) for day in days))
    assert f"{2 * len(days[0]):,} samples" in result.stderr


def test_later_rows_ahead_of_the_old_ones_are_learned():
    assert_learned_once(resume(FRAME[:400], [FRAME[400:500], FRAME[:400], FRAME[500:]]))


@pytest.mark.parametrize("n_blocks", [3, 20, 57, 58, 70])
@pytest.mark.parametrize("_any_blocks", [7], indirect=True)
@pytest.mark.usefixtures("_any_blocks")
@pytest.mark.slow
def test_a_rerun_that_is_killed_ends_as_if_it_was_not(n_blocks, monkeypatch):
    def advance_and_die(state, advance=StateFile.advance, counter=iter(range(1, 1000))):  # noqa: B008
        advance(state)
        if next(counter) == n_blocks:
            raise SystemExit(0)

    resume(FRAME[:400])
    monkeypatch.setattr(StateFile, "advance", advance_and_die)
    files = [FRAME[400:500], FRAME[106:400], FRAME[500:]]
    assert "8 nodes" not in resume(files).stderr
    assert_learned_once(resume(files))


def test_an_edited_file_is_not_learned_again():
    edited = FRAME.copy()
    edited.iloc[[0, 10, 399]] += 1
    assert_learned_once(resume(FRAME[:400], edited))


@pytest.mark.parametrize("index", [True, False])
@pytest.mark.parametrize("n_remembered", [10**6, 50])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.slow
def test_a_pipe_that_is_replayed_is_learned_once(index, n_remembered, pack, monkeypatch):
    monkeypatch.setattr(bookmark, "MOST_ROWS", n_remembered)
    for n_rows in 400, 200, 600:
        result = track("- --degree 3 --state state", stdin=pack(FRAME[:n_rows].to_csv(index=index).encode()))
    assert_learned_once(result)


@pytest.mark.parametrize("index", [True, False])
def test_a_log_caught_in_its_last_number(index):
    logs = [FRAME[:n_rows].to_csv(index=index) for n_rows in (200, 400, 600)]
    assert_learned_once(resume(logs[0][:-2], logs[1][:-2], logs[2]))


@pytest.mark.parametrize("start", [0, 100, 380, 405])
def test_rows_that_share_the_last_time_are_each_learned_once(start):
    coarse = FRAME.set_axis(FRAME.index.floor("10min"))
    assert_learned_once(resume(coarse[:405], coarse[start:], flags="--one-device"))


def test_a_node_that_lags_loses_nothing():
    ahead = LONG[: 8 * 400].drop([(time, "s2") for time in FRAME.index[398:400]])
    result = resume(ahead, LONG, flags=LONG_FLAGS)
    assert "600 samples, 8 nodes" in result.stderr
    assert_same_graph(edges(result), direct(FRAME))


@pytest.mark.parametrize("row", [200, 399])
def test_one_time_far_ahead_hides_nothing(row):
    wrong = FRAME[:400].rename({FRAME.index[row]: pd.Timestamp("2096-01-01", tz="UTC")})
    assert_learned_once(resume(wrong, FRAME[400:]))


def test_a_file_that_was_left_out_is_still_learned():
    assert WARNING in resume([FRAME[100:300], FRAME[400:]], FRAME).stderr
    assert GraphLearner.load("state").n_samples == 600


def test_a_log_goes_on_through_an_hour_that_the_clock_repeats():
    local = FRAME.set_axis(FRAME.index[:300].append(FRAME.index[240:540]))
    assert_learned_once(resume(local[:310], local, flags="--one-device"))


@pytest.mark.parametrize(("table", "flags"), [(FRAME, ""), (LONG, LONG_FLAGS)], ids=["wide", "long"])
def test_a_run_that_learns_nothing_leaves_the_report(table, flags):
    resume(table[:400], flags=flags)
    Path("out.html").write_text("the last report")
    for start in 0, 100:
        assert "was not written" in resume(table[start:400], flags=f"{flags} --report out.html").stderr
    assert Path("out.html").read_text() == "the last report"
