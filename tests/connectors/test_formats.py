"""Line protocol, Telegraf's JSON, SenML, workbooks, and the odd corners of CSV and Parquet."""

import datetime
import io
import json
import math
import uuid

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
from click.testing import CliRunner
from numpy.testing import assert_array_equal

from streamgl.cli import main
from streamgl.connectors import Dialect, Layout
from streamgl.connectors.files import chunks, read_rows
from streamgl.connectors.messages import Decoder
from streamgl.errors import InputError
from tests.support.tables import DATES, FRAME, NAMES, READINGS, TIMES, VALUES, table

NOON = 1_772_366_400
METRICS = [
    {"fields": {"warm": value}, "name": "air", "tags": {"room": node}, "timestamp": int(time)}
    for time, node, value in READINGS
]
PACKS = [
    [
        {"bn": "air.", "bt": time - 5, "bv": 100, "n": node, "t": 5, "v": value - 100}
        for node, value in zip(NAMES, row, strict=True)
    ]
    for time, row in zip(TIMES, VALUES, strict=True)
]
POINTS = [f"air,room={node} warm={value} {int(time)}000000000" for time, node, value in READINGS]
FORMS = {
    "line protocol": "# DML\n" + "\n".join(POINTS),
    "telegraf": "\n".join(map(json.dumps, METRICS)),
    "telegraf in batches": "\n".join(
        json.dumps({"metrics": METRICS[at : at + 30]}) for at in range(0, 180, 30)
    ),
    "telegraf, one document": json.dumps({"metrics": METRICS}, indent=2),
    "senml": "\n".join(map(json.dumps, PACKS)),
    "senml, one document": json.dumps([record for pack in PACKS for record in pack], indent=2),
}


def rows_of(blocks):
    return [(t, b.nodes[c], v) for b in blocks for t, c, v in zip(b.times, b.codes, b.values, strict=True)]


@pytest.mark.parametrize("form", FORMS)
def test_formats_that_name_their_nodes_need_no_flags(read, form):
    found = read(FORMS[form])
    field = "" if "senml" in form else ".warm"
    assert sorted((t, node, round(value, 2)) for t, node, value in found.rows) == [
        (t, f"air.{node}{field}", value) for t, node, value in READINGS
    ]
    assert (found.source.interval, +found.skipped) == (3600, {})


@pytest.mark.parametrize("form", ["line protocol", "telegraf"])
def test_two_measurements_of_one_field_are_kept_apart(read, form):
    layout, both = (
        Layout(node="room", values=("warm",)),
        FORMS[form] + "\n" + FORMS[form].replace("air", "soil"),
    )
    assert sorted(read(FORMS[form], layout=layout).rows) == READINGS
    with pytest.raises(InputError, match=r"Give --node tags\.room --node name --value warm to keep"):
        read(both, layout=layout)
    found = read(both, layout=Layout(node="tags.room", subnodes=("name",), values=("warm",)))
    assert {node for _, node, _ in found.rows} == {
        f"{room}.{what}" for room in NAMES for what in ("air", "soil")
    }


def test_a_message_of_line_protocol():
    message = b'my\\ air,z=b\\,c,a=1 n=3i,ok=t,say="x=1 y",w=-1e2\ncpu idle=90 %d000\n' % NOON
    blocks, rejects = Decoder(Layout()).decode([message, b"air warm=hot"], [5, 6], gaps=[])
    assert sorted(rows_of(blocks)) == [
        (5, "my air.1.b,c.n", 3),
        (5, "my air.1.b,c.w", -100),
        (NOON, "cpu.idle", 90),
    ]
    assert "nor line protocol" in rejects[0].reason
    assert "need --interval" in Decoder(Layout(), aligned=False).decode([message], [5])[1][0].reason


def test_a_pack_of_senml():
    pack = [
        {"bn": "pump:", "bu": "A", "n": "current", "t": -5, "v": 1.25},
        {"n": "open", "vb": True},
        {"n": "energy", "u": "Wh", "bs": 1000, "s": 7},
        {"bn": "boat", "bt": NOON, "u": "lat", "v": 60.5},
        {"u": "lon", "t": 1, "v": 24.5},
    ]
    blocks, rejects = Decoder(Layout()).decode(
        [json.dumps(pack).encode(), b'[{"n": "a", "v": 1, "x_": 1}]'], [100, 100]
    )
    expected = [
        (95, "pump:current", 1.25),
        (100, "pump:energy", 1007),
        (NOON, "boat.lat", 60.5),
        (NOON + 1, "boat.lon", 24.5),
    ]
    assert rows_of(blocks) == expected
    assert "must be understood" in rejects[0].reason


@pytest.mark.parametrize("stamp", [-0.001, math.nan])
def test_a_record_without_a_timestamp_lends_no_time(stamp):
    messages = [b'{"node": "a", "value": 1}', b'{"node": "a", "value": 2, "time": 5}']
    blocks, (reject,) = Decoder(Layout(node="node")).decode(messages, [stamp, stamp])
    assert (rows_of(blocks), reject.position) == ([(5, "a", 2)], 0)
    assert "its record has no timestamp" in reject.reason


def test_avro_and_framed_json_are_named(read):
    _, rejects = Decoder(Layout()).decode([b'\0\0\0\0\7{"a": 1}', b"\x08roof\x00\x00\xac\x41"])
    assert "schema id 7" in rejects[0].reason
    assert "Avro" in rejects[1].reason
    with pytest.raises(InputError, match="an Avro file"):
        read(b"Obj\x01\x04\x14avro.codec")


def test_an_array_of_objects_is_a_table(read):
    assert_array_equal(read(FRAME.to_json(orient="records", indent=1, date_format="iso")).values, VALUES)


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


SHEET = [
    ["Library, March"],
    [],
    ["Date", "Time", *NAMES],
    *([d.date(), d.time(), *row] for d, row in zip(DATES, VALUES * 1e-12, strict=True)),
]


def test_a_workbook_is_read_as_its_table(read):
    found = read(workbook(Notes=[["Logged by", "unit 4"]], Log=SHEET), needs_time=True)
    assert (found.nodes, found.times) == (NAMES, TIMES)
    np.testing.assert_allclose(found.values, VALUES * 1e-12, rtol=1e-14)


def test_one_of_several_sheets_must_be_chosen(read):
    book = workbook(March=SHEET, April=SHEET[:30])
    with pytest.raises(InputError, match="tables on the sheets 'March', 'April'; choose one, as in --sheet"):
        read(book)
    assert [len(read(book, dialect=Dialect(sheet=sheet)).values) for sheet in ("april", "1")] == [27, 60]
    with pytest.raises(InputError, match="no sheet 'May'"):
        read(book, dialect=Dialect(sheet="May"))
    with pytest.raises(InputError, match="damaged workbook"):
        read(book[:-50])


def test_a_sheet_too_large_to_lay_out_is_refused(read):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(file := io.BytesIO())
    with pytest.raises(MemoryError, match="save the table as CSV"):
        read(file.getvalue())


def test_a_small_workbook_gives_its_rows(tmp_path):
    (path := tmp_path / "sensors.xlsx").write_bytes(workbook(S=[["name", "x"], [], [7, 0.5]]))
    assert read_rows(path) == [["name", "x"], ["7", "0.5"]]


@pytest.mark.parametrize("size", [64, 150, 333, 1 << 20])
@pytest.mark.parametrize(
    "note", ['"said\n""so"",\nthen ""not""\n"', '"was\n2026-03-11 00:30:00,1,2,3,x\nat first"']
)
def test_a_quoted_cell_of_several_lines_is_one_cell(read, monkeypatch, size, note):
    monkeypatch.setattr(chunks, "_CHUNK", size)
    notes = ["note", *(note if row % 4 == 3 else "ok" for row in range(60))]
    found = read("".join(f"{line},{note}\n" for line, note in zip(table().splitlines(), notes, strict=True)))
    assert found.times == TIMES
    assert_array_equal(found.values, VALUES)


def test_columns_of_parquet_that_hold_no_readings(read):
    ids = pa.array([uuid.UUID(int=row % 3).bytes for row in range(60)], pa.uuid())
    odd = {
        "attributes": pa.array([[("k", 1)]] * 60, pa.map_(pa.string(), pa.int8())),
        "errors": pa.array([[]] * 60, pa.list_(pa.int8())),
        "nothing": pa.nulls(60),
        "blob": pa.array([b"\xff"] * 60),
    }

    def parquet(**more):
        columns = {"time": TIMES, **dict(zip(NAMES, VALUES.T, strict=True)), **odd, **more}
        pyarrow.parquet.write_table(pa.table(columns), file := io.BytesIO())
        return file.getvalue()

    assert read(parquet(trace=pa.array([uuid.uuid4().bytes for _ in TIMES], pa.uuid()))).nodes == NAMES
    found = read(parquet(device=ids), layout=Layout(node="device", values=("roof",)))
    assert {node for _, node, _ in found.rows} == {str(uuid.UUID(int=row)) for row in range(3)}


@pytest.mark.parametrize("units", ["kN\tmm\tmm", "kN\tmm\tcm"])
@pytest.mark.parametrize("pad", ["", "\t"])
def test_units_are_not_taken_for_names(read, units, pad):
    rows = "".join("\t" + "\t".join(map(str, row)) + pad + "\n" for row in VALUES)
    found = read(f"Rig 4\t\nUnit\t{units}\t\nStep\t2\t2\t2\t\nClock\tload\tleft\tright\tRemark\n{rows}")
    assert found.nodes == ["load", "left", "right"]
    assert_array_equal(found.values, VALUES)
    assert read(table("\t", "", header=NAMES).replace("\n", f"\n{units}\n", 1)).nodes == NAMES


@pytest.mark.parametrize(
    ("written", "time_format"),
    [("%Y,%m,%d,%H", None), ("%Y,%j,%H%M", None), ("%d.%m.%Y,%H,%M", None), ("%d,%b,%Y,%Hh", "%d %b %Y %Hh")],
)
def test_the_columns_of_a_time_can_be_named(read, written, time_format):
    first, *more = parts = [f"p{part}" for part in range(written.count(",") + 1)]
    layout = Layout(first, subtimes=tuple(more), time_format=time_format)
    found = read(table(date=written, header=(*parts, *NAMES)), layout=layout)
    assert (found.nodes, found.times) == (NAMES, TIMES)


def test_a_day_that_its_month_lacks_is_no_time(read):
    text = "year,month,day,a,b\n2026,2,28,1,2\n2026,2,30,2,1\n2026,3,1,3,1\n"
    assert np.diff(read(text, needs_time=True).times).tolist() == [datetime.timedelta(1).total_seconds()]


def test_the_newest_rows_first_give_the_same_graph(tmp_path):
    outputs = []
    for frame in FRAME, FRAME[::-1]:
        frame.to_csv(tmp_path / "in.csv")
        outputs.append(CliRunner().invoke(main, ["track", str(tmp_path / "in.csv"), "--every", "60"]).stdout)
    assert outputs[0] == outputs[1] != ""


CODES = {
    "site_no": 4410,
    "eventId": 7919 * np.arange(60) % 1000,
    "roof_qc_flag": np.arange(60) % 2,
    "anomaly": 0.0,
    "lat": 48.1,
}


def test_ids_flags_and_labels_are_named_and_left_out(read):
    sensors = {
        "air_quality": np.arange(60) % 9,
        "motor_id": VALUES[:, 1],
        "pump_status": np.arange(60) % 2,
        "NO": np.arange(60) % 5,
    }
    text = FRAME.assign(**CODES, **sensors).to_csv()
    found = read(text)
    assert found.nodes == [*NAMES, *sensors]
    assert all(f"'{name}'" in found.said for name in (*found.nodes, *CODES))
    assert "anomaly" in read(text, layout=Layout(keep=("anomaly",))).nodes


def test_inspect_shows_roles_gaps_markers_and_times(tmp_path):
    frame = FRAME.rename_axis("time").assign(site_no=4410)
    frame.iloc[::4, 0], frame.iloc[::10, 1] = -9999, np.nan
    frame.to_csv(tmp_path / "in.csv")
    result = CliRunner().invoke(main, ["inspect", str(tmp_path / "in.csv")])
    lines = [" ".join(line.split()) for line in result.stdout.splitlines()]
    assert {"site_no left out: an id", "007 sensor", "time time: as written"} <= {*lines}
    assert (
        "3 nodes, 60 rows, from 2026-03-11 00:00:00 UTC to 2026-03-13 11:00:00 UTC, usually every 1h" in lines
    )
    assert lines[-3].endswith("marker -9999 in 15")
    assert lines[-2].startswith("hall 54 6 (10%)")


@pytest.mark.slow
def test_sensors_that_report_on_change_are_not_silent_if_held(tmp_path):
    rng = np.random.default_rng(0)
    levels = pd.DataFrame((rng.normal(size=(900, 1)).cumsum(0) + rng.normal(size=(900, 5)) / 2).round() + 100)
    levels.iloc[600:800] = levels.iloc[599]
    levels.iloc[600:800, 0] += np.arange(200) % 2
    changes = levels[levels.diff() != 0].set_axis(60 * levels.index).stack().dropna()
    changes.rename_axis(["time", "entity"]).rename("state").to_csv(tmp_path / "in.csv")
    command = ["monitor", str(tmp_path / "in.csv"), "--node", "entity", "--interval", "1m"]
    plain, held = (CliRunner().invoke(main, command + flags) for flags in ([], ["--hold", "1d"]))
    assert (held.exit_code, "sensor_silent" in plain.stdout, "sensor_silent" in held.stdout) == (
        0,
        True,
        False,
    )
