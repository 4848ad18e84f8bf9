"""What the columns of a table are taken to mean: parts of a time, counters, and quantities."""

import bz2
import gzip
import io
import lzma
import tarfile
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
from numpy.testing import assert_array_equal

from streamgl.connectors import Layout
from streamgl.connectors.files import chunks
from streamgl.errors import InputError
from tests.support.tables import FRAME, LONG, MELTED, NAMES, READINGS, TIMES, VALUES, table

LOCAL = FRAME.index.tz_convert("-03:30")
ONE_DEVICE = Layout(one_device=True)
HOURS = FRAME.index.hour
DAYS = FRAME.index.strftime("%Y-%m-%d")


def beside(**columns):
    return pd.concat([pd.DataFrame(columns), FRAME.reset_index(drop=True)], axis=1).to_csv(index=False)


@pytest.mark.parametrize(
    "text",
    [
        *(
            table(date=date, header=(*names.split(), *NAMES))
            for names, date in [
                ("Date Hour", "%Y-%m-%d,%H"),
                ("Date Hour Minute", "%Y-%m-%d,%H,%M"),
                ("Date Time", "%Y-%m-%d,%H%M"),
                ("Date Time", "%Y%m%d,%H%M%S"),
                ("Date Time", "%Y%m%d,%H:%M"),
                ("Date Time", "%Y-%m-%d 00:00:00,%H:%M:%S"),
                ("Date Time", "%Y-%m-%d,%H:%M:%SZ"),
                ("Date Time", "%d/%m/%Y,%H.%M.%S"),
                ("Datum Uhrzeit", "%d.%m.%Y,%H%M"),
                ("date time half", "%Y-%m-%d,%I:%M,%p"),
                ("#YY MM DD hh mm", "%y,%m,%d,%H,%M"),
                ("YEAR MO DY HR", "%Y,%m,%d,%H"),
                ("Year DOY MST", "%Y,%j,%H%M"),
                ("time", "%y/%m/%d %H:%M"),
                ("year month day time", "%Y,%m,%d,%H:%M"),
            ]
        ),
        beside(Date=DAYS, Time=100 * HOURS),
        beside(Date=DAYS, Time=HOURS),
        beside(Date=(FRAME.index - pd.Timedelta("1h")).date, Hour=(HOURS - 1) % 24 + 1),
        beside(Date=LOCAL.date, Time=LOCAL.strftime("%H:%M%z")),
        table(date="%Y-%m-%d %H:%M").replace("03-12 00:00", "03-11 24:00"),
        table(date="%Y-%m-%dT%H:%M:%SZ").replace("03-11T00:00", "03-10T24:00"),
    ],
    ids=range(21),
)
def test_a_date_and_a_time_of_day_make_one_time(read, text):
    found = read(text, needs_time=True)
    assert (found.nodes, found.times, found.skipped) == (NAMES, TIMES, {})


@pytest.mark.parametrize("hours", [{"Hour": HOURS}, {"Time": 100 * HOURS}], ids=["hour", "hhmm"])
def test_totals_and_damage_do_not_hide_the_time_of_day(read, hours):
    text = beside(Date=DAYS, **hours) + "2026-03-14,99,1,2,3\nTotal,61800,1,2,3\n"
    assert read(text, needs_time=True).times == TIMES


def test_an_unknown_time_of_day_is_named(read):
    with pytest.raises(InputError, match="in the column 'Time' is not a time of day"):
        read(beside(Date=DAYS, Time=3600 * HOURS), needs_time=True)


def test_elapsed_times_and_sensors_beside_a_date_are_no_time_of_day(read):
    assert read(beside(Date=DAYS, Time=7 * np.arange(60))).times == list(7 * np.arange(60))
    assert read(beside(Date=DAYS, HR=100 + HOURS, Min=HOURS), layout=ONE_DEVICE).nodes == [
        "HR",
        "Min",
        *NAMES,
    ]
    found = read(beside(Date=DAYS, Hour=HOURS, mm=HOURS % 5))
    assert (found.nodes, found.times) == (["mm", *NAMES], TIMES)


SECONDS = pd.date_range("2026-03-11", periods=4000, freq="s", tz="UTC")


def by_the_second(name):
    rows = (f"{t:%Y-%m-%d},{int(f'{t:%H%M%S}')},{t.second % 7}.5,{t.second % 3}.5\n" for t in SECONDS)
    return f"date,{name},roof,hall\n" + "".join(rows)


DOUBTFUL = {
    "unpadded seconds": by_the_second("Uhrzeit"),
    "hours of one day": "".join(beside(date=DAYS, time=HOURS).splitlines(True)[:25]),
    "ranges": beside(date=DAYS, hour=[f"{hour:02}:00-{hour + 1:02}:00" for hour in HOURS]),
    "a point": table(date="%Y-%m-%d,%H.10", header=("date", "time", *NAMES)),
    "fractions": table(date="2026-03-11,1%H500.00", header=("date", "time", *NAMES)),
    "am and pm": table(date="%Y-%m-%d,%I,%p", header=("date", "hour", "half", *NAMES)),
}


@pytest.mark.parametrize("form", DOUBTFUL)
def test_a_doubtful_time_of_day_is_refused_or_costs_only_the_times(read, form):
    with pytest.raises(InputError, match=r"in the column .*; (write it as|join them)"):
        read(DOUBTFUL[form], needs_time=True)
    found = read(DOUBTFUL[form])
    assert (len(found.values), found.times) == (DOUBTFUL[form].count("\n") - 1, None)
    assert {*found.nodes} <= {*NAMES}


def test_the_name_of_a_clock_settles_its_digits(read):
    assert read(by_the_second("hhmmss"), needs_time=True).times == [t.timestamp() for t in SECONDS]


def test_a_clock_of_any_name_is_known_by_ordering_the_rows(read):
    assert read(table(date="%Y-%m-%d,%H:%M", header=("Data", "Godzina", *NAMES))).times == TIMES
    rows = (f"{t:%Y-%m-%d,%H,%M,%S},{t.second % 7}.5\n" for t in SECONDS)
    assert read("date,hr,min,sec,a\n" + "".join(rows)).times == [t.timestamp() for t in SECONDS]


@pytest.mark.parametrize("extra", [{"hours": [24, 23, 20, 24]}, {"runtime": ["24:00", "23:10"] * 2}])
@pytest.mark.parametrize("time", [None, "date"])
def test_a_duration_in_a_daily_long_table_is_no_clock(read, extra, time):
    days = {"date": ["1970-01-01"] * 2 + ["1970-01-02"] * 2, **extra, "node": [*"abab"], "value": 1.5}
    found = read(pd.DataFrame(days).to_csv(index=False), layout=Layout(time, "node", ("value",)), interval=60)
    assert [row[0] for row in found.rows] == [0, 0, 86_400, 86_400]


@pytest.mark.parametrize("least", [VALUES[:, 2] + 20, VALUES[:, 2].round() + 20], ids=["any", "whole"])
def test_a_minimum_is_no_minute(read, least):
    assert read(beside(date=DAYS, hour=HOURS // 2, min=least), layout=ONE_DEVICE).nodes == ["min", *NAMES]


def test_a_calendar_with_no_header_must_be_named(read):
    text = table(date="%Y,%j,%H%M", header=())
    with pytest.raises(InputError, match=r"seems to hold the year.*--time 0 --time 1"):
        read(text)
    found = read(text, layout=Layout("0", subtimes=("1", "2")))
    assert (found.nodes, found.times) == (["3", "4", "5"], TIMES)


def test_unreadable_times_cost_no_rows_where_none_are_needed(read):
    text = table() + table(date="%a %b %d %H:%M:%S %Y", header=()) + "Total,1,2,3\n25%,1,2,3\n"
    found = read(text)
    assert (len(found.values), found.skipped) == (120, {"rows with no readable time": 2})


def test_a_full_time_that_starts_at_midnight_is_not_added_to(read):
    rows = ["2026-03-11 00:00:00,0,a,1\n"] * 1500 + ["2026-03-11 05:00:00,5,a,1\n"]
    assert read("time,hour,node,value\n" + "".join(rows), layout=LONG, interval=60).rows[-1][0] == TIMES[5]


UNEVEN = np.random.default_rng(0).integers(900, 1100, 60).cumsum()


@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("Zeile", np.delete(np.arange(61), 30)),
        ("Zeile", np.arange(60) % 40),
        ("RECORD", np.delete(np.arange(80), np.s_[::4])),
        ("Sample #", np.delete(np.arange(80), np.s_[::4])),
        ("millis", UNEVEN),
        ("Uptime (s)", UNEVEN % 40_000),
    ],
)
def test_a_counter_with_breaks_is_no_sensor(read, name, column):
    assert read(beside(time=FRAME.index, **{name: column})).nodes == NAMES


@pytest.mark.parametrize(
    "meter",
    [UNEVEN, UNEVEN // 900, UNEVEN // 5000, UNEVEN % 40_000, 10 * np.arange(60) + np.arange(60) // 40],
)
def test_a_cumulative_meter_is_a_sensor(read, meter):
    assert read(beside(time=FRAME.index, energy=meter)).nodes == ["energy", *NAMES]


MIXED = pd.concat(
    [MELTED.assign(metric="temp"), MELTED.assign(metric="rh", value=(MELTED["value"] + 50).round(2))]
)
MIXED_BY_TIME = MIXED.sort_values("time")
STAGGERED = MIXED.assign(time=MIXED["time"] + pd.to_timedelta([0] * 180 + [1] * 180, "s")).sort_values("time")


@pytest.mark.parametrize(
    ("contents", "column"),
    [
        ([MIXED_BY_TIME.to_csv()], "metric"),
        ([MIXED_BY_TIME.rename(columns={"metric": "Art"}).to_csv()], "Art"),
        ([MIXED_BY_TIME.to_json(orient="records", lines=True, date_format="iso")], "metric"),
        ([pd.concat([MIXED[:180]] * 7 + [MIXED]).to_csv(index=False)], "metric"),
        ([MIXED[:180].to_csv(), MIXED[180:].to_parquet()], "metric"),
        ([MIXED_BY_TIME.replace({"temp": "44201", "rh": "42401"}).to_csv()], "metric"),
        ([STAGGERED.rename(columns={"metric": "name"}).to_csv()], "name"),
        ([STAGGERED.rename(columns={"metric": "Art"}).to_csv()], "Art"),
        ([part.rename(columns={"metric": "type"}).to_csv() for part in (MIXED[:180], MIXED[183:])], "type"),
    ],
    ids=["in turn", "any name", "json lines", "far down", "a file each", "codes", "apart", "bursts", "types"],
)
def test_quantities_are_not_averaged_together(read, monkeypatch, contents, column):
    monkeypatch.setattr(chunks, "_CHUNK", 20_000)
    with pytest.raises(InputError, match=f"--node node --node {column} --value value to"):
        read(*contents, layout=LONG, interval=3600)
    layout = Layout(node="node", values=("value",), ignore=(column,))
    assert {node for _, node, _ in read(*contents, layout=layout, interval=3600).rows} == set(NAMES)


def test_labels_that_are_no_second_quantity_are_let_be(read):
    labelled = MELTED.assign(unit=MELTED["node"].str[0], status=["ok", "low", "ok"] * 60)
    twice = pd.concat([labelled.assign(gateway=name) for name in "ab"])
    assert sorted(set(read(twice.to_csv(index=False), layout=LONG, interval=3600).rows)) == READINGS


@pytest.mark.parametrize(
    "label",
    [
        {"channel": np.random.default_rng(0).choice([1, 6, 11], 180)},
        {"signal": np.random.default_rng(0).choice(["good", "weak"], 180)},
        {"type": ["actual"] * 9 + ["estimated"] + ["actual"] * 170},
        {"sensor_id": np.arange(180) // 30},
        {"shift": ["early", "late", "night"] * 60},
    ],
    ids=lambda label: next(iter(label)),
)
@pytest.mark.parametrize("step", [1, -1])
def test_a_label_that_varies_with_one_row_for_each_time_is_let_be(read, monkeypatch, label, step):
    monkeypatch.setattr(chunks, "_CHUNK", 4000)
    text = MELTED.assign(**label).sort_values("time")[::step].to_csv(index=False)
    assert sorted(read(text, layout=LONG, interval=3600).rows) == READINGS


def test_wide_tables_with_the_names_of_long_ones_are_read(read):
    text = beside(time=FRAME.index, status=(["ok"] * 9 + ["warn"]) * 6, value=VALUES[:, 0] + 1)
    assert read(text).nodes == ["value", *NAMES]
    names = ["sensor", "sensor2", "sensor3"]
    assert read(table(header=("time", *names), number=lambda n: f"{n:.0f}")).nodes == names


def test_several_columns_name_a_node(read):
    layout = Layout(node="node", subnodes=("metric",), values=("value",))
    expected = [(t.timestamp(), f"{n}.{metric}", v) for t, n, v, metric in MIXED.itertuples(index=False)]
    assert sorted(read(MIXED.to_parquet(), layout=layout, interval=3600).rows) == sorted(expected)
    lines = MIXED.to_json(orient="records", lines=True, date_format="iso")
    assert sorted(read(lines, layout=layout, interval=3600).rows) == sorted(expected)


def test_nodes_without_numbers_are_named(read):
    text = MELTED.to_csv(index=False) + "2026-03-11 00:00:00+00:00,attic,mq\n"
    assert "no numbers for 1 node: 'attic'" in read(text, layout=LONG, interval=3600).said


def test_dotted_paths_reach_into_parquet_structs(read):
    def parquet(rows):
        pyarrow.parquet.write_table(pa.Table.from_pylist(rows), file := io.BytesIO())
        return file.getvalue()

    rows = [{"time": t, "dev": {"id": node, "last": {"c": value}}} for t, node, value in READINGS]
    found = read(parquet(rows), layout=Layout(node="dev.id", values=("dev.last.c",)), interval=3600)
    assert found.rows == READINGS
    rows = [{"air": {"a": a, "b": b}, "radio": {"rssi": c}} for a, b, c in VALUES]
    assert_array_equal(read(parquet(rows), layout=Layout(ignore=("radio",))).values, VALUES[:, :2])


def test_an_archive_is_to_be_unpacked(read):
    with zipfile.ZipFile(zipped := io.BytesIO(), "w") as archive:
        archive.writestr("a.csv", text := table().encode())
    tar = tarfile.TarInfo("a.csv").tobuf() + text
    for content in zipped.getvalue(), bz2.compress(text), lzma.compress(text), gzip.compress(tar):
        with pytest.raises(InputError, match="unpack it"):
            read(content)


def test_a_historians_export_is_not_taken_for_a_wide_table(read):
    rows = (f"{60 * row},{NAMES[row % 3]},{row % 7}.5,192\n" for row in range(30))
    with pytest.raises(InputError, match="Give --node tag --value value --interval 3m"):
        read("time,tag,value,quality\n" + "".join(rows))


def test_json_with_the_date_and_the_hour_apart_has_one_time(read):
    text = beside(Date=DAYS, Hour=HOURS)
    lines = pd.read_csv(io.StringIO(text)).to_json(orient="records", lines=True)
    assert read(lines, needs_time=True).times == TIMES
