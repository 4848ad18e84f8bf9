"""streamgl clean"""

import io
from functools import partial
from pathlib import Path

import numpy as np
import pandas
import pytest

from streamgl import fill
from streamgl.connectors import cleaning
from tests.support.commands import invoke
from tests.support.rooms import NOISE, rooms
from tests.support.signals import with_gaps

clean = partial(invoke, "clean")
NAMES = [f"room{node // 4}.t{node % 4}" for node in range(12)]


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(table, name="in.csv"):
    frame = pandas.DataFrame(table, columns=NAMES[: table.shape[1]])
    frame.insert(0, "stamp", pandas.date_range("2026-03-01", periods=len(table), freq="min"))
    frame.to_csv(name, index=False)
    return frame


def read(result, **options):
    return pandas.read_csv(io.StringIO(result.stdout), **options)


@pytest.mark.slow
def test_it_prints_what_fill_gives_under_the_inputs_names_and_times():
    table = with_gaps(rooms(1300))
    table[:1200, 0], table[50] = np.nan, np.nan
    frame = saved(table)
    result = clean("in.csv")
    cleaned = read(result)
    assert cleaned.columns.tolist() == frame.columns.tolist()
    assert cleaned["stamp"].tolist() == frame["stamp"].astype(str).tolist()
    np.testing.assert_allclose(cleaned[NAMES], fill(table), atol=0.3)
    np.testing.assert_array_equal(cleaned[NAMES].to_numpy()[table == table], table[table == table])
    assert f"1,300 samples, 12 sensors; filled {np.isnan(table).sum():,} gaps" in result.stderr


@pytest.mark.parametrize("name", ["in.csv", "in.parquet"])
def test_a_missing_sample_keeps_its_row_in_a_table_with_no_times(name):
    table = rooms(200)
    table[50:53] = np.nan
    frame = pandas.DataFrame(table, columns=NAMES)
    frame.to_parquet("in.parquet")
    Path("in.csv").write_text(frame.to_csv(index=False, na_rep="NA") + "\n" + "," * 11 + "\n")
    cleaned = read(clean(name)).to_numpy()
    assert cleaned.shape == table.shape
    np.testing.assert_allclose(cleaned, fill(table), atol=0.3)


def test_markers_wild_and_out_of_range_readings_are_replaced_and_flagged(tmp_path):
    truth = rooms()
    table = truth.copy()
    table[::4, 1], table[100, 5], table[200, 9], table[300] = -9999, 850, 31, 1e6
    saved(table)
    (tmp_path / "sensors.csv").write_text("name,max\nroom2.t1,30\n")
    result = clean("in.csv --flags --errors --sensors sensors.csv")
    cleaned = read(result)
    assert np.abs(cleaned[NAMES] - truth).max(axis=None) < 1.5
    np.testing.assert_array_equal(cleaned[[f"{name}_filled" for name in NAMES]], table != truth)
    np.testing.assert_array_equal(cleaned[[f"{name}_error" for name in NAMES]] > 0, table != truth)
    assert "filled 199 markers, 12 wild readings, 2 out-of-range readings" in result.stderr
    assert "Took -9999 for a missing reading" in result.stderr


def test_a_real_peak_is_kept():
    table = rooms()[:, :4]
    table += 40 * np.exp(-(((np.arange(800) - 400) / 4) ** 2))[:, None]
    saved(table)
    np.testing.assert_array_equal(read(clean("in.csv"))[NAMES[:4]], table)


def test_a_rare_state_that_neighbours_know_is_kept():
    table = rooms()[:, :4]
    table[:, 1:] -= 30 * (np.arange(800) % 100 < 15)[:, None]
    table[450:454, 0] -= 25
    saved(table)
    np.testing.assert_allclose(read(clean("in.csv"))[NAMES[:4]], table)


@pytest.mark.slow
def test_readings_under_an_alarm_are_replaced_on_request():
    truth = rooms(1200)
    table = truth.copy()
    table[800:1000, 2] += 3
    saved(table)
    np.testing.assert_array_equal(read(clean("in.csv"))[NAMES], table)
    result = clean("in.csv --replace-alarms")
    assert np.abs(read(result)[NAMES] - truth)[830:].max(axis=None) < 6 * NOISE
    assert "alarmed readings" in result.stderr


@pytest.mark.parametrize(
    ("times", "flags"),
    [
        ([f"2026-03-0{day}" for day in range(1, 5)], ""),
        ([f"2026-03-01T00:0{minute}:00Z" for minute in range(4)], ""),
        ([f"2026-03-01 00:0{minute}+05:30" for minute in range(4)], ""),
        ([f"2026-03-01 00:00:00.{tenth}50" for tenth in range(4)], ""),
        ([f"2026/03/01 0{hour}:00:00" for hour in range(4)], ""),
        ([f"{day}.03.2026 12:30" for day in range(13, 17)], ""),
        ([f"Mar {day}, 2026" for day in range(13, 17)], ""),
        ([f"2026-03-29 0{hour}:00" for hour in (0, 1, 3, 4)], "--timezone Europe/Paris"),
        ([f"{hour}h 01-03-26" for hour in range(10, 14)], "--time-format %Hh@%d-%m-%y"),
        (["0", "1", "2", "3"], ""),
        (["0.5", "0.75", "1.25", "1.5"], ""),
        ([str(1_772_323_200_000 + 250 * step) for step in range(4)], ""),
        ([str(1_772_323_200_000_000_000 + 10**9 * step) for step in range(4)], ""),
    ],
)
def test_times_are_written_as_they_came(times, flags):
    pandas.DataFrame({"time": times, "a": [1.5, None, 3.25, 2.5], "b": [2.5, 1.5, None, 4.5]}).to_csv(
        "in.csv", index=False
    )
    arguments = ["in.csv", *(flag.replace("@", " ") for flag in flags.split())]
    assert read(clean(arguments), dtype=str)["time"].tolist() == times


def test_parquet_goes_in_and_out():
    frame = saved(with_gaps(rooms(200)))
    frame.to_parquet("in.parquet")
    assert clean("in.parquet -o out.parquet -q").output == ""
    pandas.testing.assert_frame_equal(pandas.read_parquet("out.parquet"), fill(frame), check_dtype=False)


def test_long_format_from_a_pipe_gets_a_row_for_every_interval():
    frame = saved(rooms(200)[:, :4])
    long = frame.drop(range(90, 95)).melt("stamp", var_name="sensor")
    cleaned = read(clean("- --node sensor --value value --interval 1m", stdin=long.to_csv(index=False)))
    assert cleaned["stamp"].tolist() == frame["stamp"].astype(str).tolist()
    assert np.abs(cleaned[NAMES[:4]] - frame[NAMES[:4]]).max(axis=None) < 2


def test_chunks_join_up_and_reach_sensors_that_they_never_see(monkeypatch):
    monkeypatch.setattr(cleaning, "_MOST_ROWS", 600)
    truth = rooms(3000)
    table = with_gaps(truth, 0.1)
    table[:2000, 0], table[900:, 4], table[500:2500, 8] = np.nan, np.nan, -9999
    saved(table)
    misses = np.abs(read(clean("in.csv"))[NAMES] - truth)
    assert misses.notna().all(axis=None)
    assert misses.mean().max() < 1.5 * NOISE


def test_angles_wrap_and_a_sensor_that_reports_on_change_holds(tmp_path):
    truth = (20 * (rooms()[:, :4] - 20)) % 360
    truth[:, 3] = np.arange(800) // 100 % 3
    table = with_gaps(truth, 0.1)
    table[:, 3] = np.where(np.arange(800) % 100, np.nan, truth[:, 3])
    saved(table)
    (tmp_path / "sensors.csv").write_text(
        "name,kind\nroom0.t0,angle\nroom0.t1,angle\nroom0.t2,angle\nroom0.t3,on_change\n"
    )
    cleaned = read(clean("in.csv --sensors sensors.csv"))[NAMES[:4]].to_numpy()
    assert np.abs((cleaned - truth + 180) % 360 - 180).max() < 30
    np.testing.assert_array_equal(cleaned[:, 3], truth[:, 3])


def test_an_empty_column_is_named_and_a_formula_stays_text():
    result = clean("-", stdin="=a,b,c\n1.5,,2.5\n,,3.5\n2.5,,1.5\n")
    assert result.stdout.splitlines()[:2] == ["'=a,b,c", "1.5,,2.5"]
    assert "left empty, for want of any reading: 'b'" in result.stderr


def test_what_cannot_be_done_is_refused():
    assert "holds no readings" in clean("-", status=1, stdin="a,b\n").stderr
    assert (
        "'a_filled'"
        in clean("- --flags --keep a_filled", status=1, stdin="a,a_filled\n1.5,2.5\n2.5,1.5\n").stderr
    )
    saved(rooms(20))
    assert "would overwrite in.csv" in clean("in.csv -o in.csv", status=2).stderr


def test_a_gap_is_filled_by_time_and_not_by_row():
    result = clean("-", stdin="time,a\n2026-01-01,1\n2026-01-02,\n2026-01-09,9\n2026-01-10,8.5\n")
    assert read(result)["a"].tolist() == pytest.approx([1, 2, 9, 8.5], abs=0.1)
