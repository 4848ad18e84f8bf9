import gzip
import json
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from streamgl.connectors import Dialect, Layout
from streamgl.connectors.blocks import Readings
from streamgl.connectors.eventtime import sorting
from streamgl.connectors.files import FileSource, chunks, delimited
from streamgl.connectors.notes import ABSURD, LATE, Notes
from streamgl.errors import InputError
from tests.support.tables import DATES, FRAME, LONG, MELTED, NAMES, READINGS, TIMES, VALUES, table


def comma(number):
    return str(number).replace(".", ",")


def each_line(text, change):
    return "".join(change(line) + "\n" for line in text.splitlines())


JSON_LINES = "".join(
    json.dumps({"at": date.isoformat(), "site": "north", "n": index, **dict(zip(NAMES, row, strict=True))})
    + "\n"
    for index, (date, row) in enumerate(zip(DATES, VALUES, strict=True))
)
SAME_TABLE = {
    "clean": table(),
    "tabs": table("\t"),
    "bars": table("|"),
    "blanks": table("   ", "%Y%m%d%H%M%S"),
    "blanks and decimal commas": table(" ", "%Y-%m-%dT%H:%MZ", comma),
    "spaces after commas": table(", "),
    "german spreadsheet": "\ufeffsep=;\r\n"
    + table(";", "%d.%m.%Y %H:%M", comma).replace("\n", "\r\n")
    + ";;;\r\n",
    "american spreadsheet": table(",", "%m/%d/%Y %I:%M %p", lambda number: f'"{number:,}"'),
    "thousands points": table(";", number=lambda n: f"{n:,}".translate(str.maketrans(",.", ".,"))),
    "typographic minus": table().replace(",-", ",\u2212"),
    "month names": table(date="%d %b %Y %H:%M"),
    "compact hours": table(date="%Y%m%d%H"),
    "date and time apart": table(date="%d/%m/%Y,%H:%M", header=("Date", "Time", *NAMES)),
    "old line ends": table().replace("\n", "\r").rstrip(),
    "title": "Library sensors, March\n\n" + table(),
    "padded details": "Exported,2026-04-01,,\nRows,60,,\n,,,\n" + table(),
    "a table of details": "time,runs\n2026-04-01,3\n\n" + table(),
    "details of each sensor": "name,roof,hall,007\nserial,,,\nheight,,2,\n" + table(),
    "groups and units": ",Outside,Inside,\n" + table().replace("\n", "\n,hPa,C,C\n", 1),
    "empty rows": table().replace("\n", "\n\n  \n", 5),
    "trailing separators": each_line(table(), lambda line: line + ","),
    "quoted": each_line(table(), lambda line: '"' + line.replace(",", '","') + '"'),
    "totals": table() + "Total,1,2,3\n",
    "text column": each_line(table(), lambda line: line + ",room 4"),
    "pandas index": FRAME.to_csv(),
    "pandas row numbers": FRAME.reset_index(names="when").to_csv(),
    "gzip": gzip.compress(table().encode()),
    "json lines": JSON_LINES,
    "json lines gzip": gzip.compress(JSON_LINES.encode()),
    "parquet": FRAME.to_parquet(),
    "parquet gzip": gzip.compress(FRAME.to_parquet()),
}


@pytest.mark.parametrize("form", SAME_TABLE)
def test_every_form_of_a_table_reads_the_same(read, form):
    found = read(SAME_TABLE[form], needs_time=True)
    assert (found.nodes, found.times) == (NAMES, TIMES)
    assert_array_equal(found.values, VALUES)


@pytest.mark.parametrize(
    ("text", "nodes"),
    [
        (table(date="", header=()), ["0", "1", "2"]),
        (table(" ", "", comma, ()), ["0", "1", "2"]),
        ("Run 7,,\n" + table(date="", header=()), ["0", "1", "2"]),
        (table(date="", header=("773869", "767541", "767542")), ["773869", "767541", "767542"]),
        (table(date="", header=("0", "1", "2")), ["0", "1", "2"]),
        (table(date="", header=("01", "03", "007")), ["01", "03", "007"]),
        (table(header=("Zeit", "4", "5", "3")), ["4", "5", "3"]),
        (table(" ", "", header=("#", *NAMES)), NAMES),
        (pd.DataFrame(VALUES).to_csv(), ["0", "1", "2"]),
        (pd.DataFrame(VALUES, columns=NAMES).to_csv(index_label=False), NAMES),
        (pd.DataFrame(VALUES, 5 * np.arange(60), NAMES).to_csv(index_label="Messung"), NAMES),
        (pd.DataFrame(VALUES, TIMES).to_csv(header=False), ["1", "2", "3"]),
    ],
    ids=range(12),
)
def test_headers_and_indexes_are_told_from_readings(read, text, nodes):
    found = read(text)
    assert found.nodes == nodes
    assert_array_equal(found.values, VALUES)


def test_names_beside_a_time_column_may_be_any_numbers(read):
    found = read(table(header=("date", "0.5", "1.0", "2e3")))
    assert found.nodes == ["0.5", "1.0", "2e3"]
    assert_array_equal(found.values, VALUES)


def test_whole_number_readings_with_no_header_are_not_ids(read):
    values = np.random.default_rng(0).integers(100, size=(50, 3))
    assert_array_equal(read(pd.DataFrame(values).to_csv(header=False, index=False)).values, values)


def test_a_sensor_called_t_is_a_sensor_unless_it_only_rises(read):
    assert read(table(date="", header=("t", "Ts", "n"))).nodes == ["t", "Ts", "n"]
    assert read(pd.DataFrame(VALUES, np.arange(60) / 4, NAMES).to_csv(index_label="t")).times[:2] == [0, 0.25]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("time,a,b\n01/02/2026,1,2\n01/03/2026,2,1\n", {"needs_time": True}, "--time-format '%d/%m/%Y' or"),
        ("time,a,b\n46082.5,1,2\n46082.6,2,1\n", {"needs_time": True}, "--time-format 'excel'"),
        ("a,b\n1,2\n2,1\n", {"needs_time": True}, "name one with --time"),
        ('a,b\n"1,234",2\n"1,235",1\n', {}, "--decimal"),
        ("19,21,20\n" + "20.5,21.5,19.5\n19.1,20.2,21.3\n" * 5, {}, "--header or --no-header"),
        ("time,room,c\n" + "1,a,2.5\n1,b,3.5\n2,a,2.6\n2,b,3.1\n", {}, "long format.*--node room "),
        ("time,sensor_id,c\n" + "1,7,2.5\n2,8,3.5\n3,7,2.6\n", {}, "long format.*--node sensor_id "),
        ("a,b\n" + "21.5 C,2\n21.7 C,1\n" * 3, {}, "'a' has cells such as '21.5 C'"),
        (
            "time,no_sta,c\n" + "".join(f"{i // 3},{i % 3},{i % 7}.5\n" for i in range(30)),
            {},
            "--node no_sta ",
        ),
        (table(date="", header=NAMES[:2]), {}, "line 1 has 2 cells and the rows below it have 3"),
        (table(), {"layout": Layout(ignore=("rooof",))}, "no column 'rooof' for --ignore"),
        (table(), {"layout": Layout(time_format="%Y%Y")}, "not a time in %Y%Y"),
        (table(), {"dialect": Dialect(encoding="utf-16")}, "cannot be read as utf-16"),
        ("a,b,a\n1,2,3\n3,1,2\n", {}, "two columns called 'a'"),
        (table(), {"layout": Layout(time="when")}, "no column 'when' for --time; it has 'time', 'roof'"),
        (FRAME[::-1].to_csv(), {"sort": False}, "newest first; give --interval 1h"),
        (table().encode("utf-16"), {}, "--encoding utf-16"),
        ("Dear reader,\nthese are words.\nOnly words.\n", {}, "no table of numbers"),
        ('[\n{"a": 1},\n{"a": 2}\n', {}, "one object on each line"),
        (gzip.compress(table().encode())[:-30], {}, "damaged gzip"),
        (FRAME.to_parquet()[:-30], {}, "cannot be read as Parquet"),
        ("a,b\n" + "1" * (17 << 20), {}, "longer than the limit of 16 MiB"),
        ("1," * 200_000 + "1\n", {}, "200,001 columns; the limit is 200,000"),
    ],
    ids=range(23),
)
def test_what_is_ambiguous_or_unusable_is_refused_with_the_cause(read, text, options, message):
    with pytest.raises(InputError, match=message):
        read(text, **options)


def test_the_flags_settle_what_is_ambiguous(read):
    dates = "time,a,b\n01/02/2026,1,2\n01/03/2026,2,1\n"
    assert np.diff(read(dates, layout=Layout(time_format="%m/%d/%Y")).times) == 86_400
    assert "going on without times" in read(dates).said
    numbers = 'a,b\n"1,234",2\n"1,235",1\n'
    assert read(numbers, dialect=Dialect(decimal=",")).values[0, 0] == 1.234
    assert read(numbers, dialect=Dialect(decimal=".")).values[0, 0] == 1234
    ids = "19,21,20\n" + "20.5,21.5,19.5\n19.1,20.2,21.3\n" * 5
    assert read(ids, dialect=Dialect(header=True)).nodes == ["19", "21", "20"]
    assert len(read(ids, dialect=Dialect(header=False)).values) == 11
    assert read(table().encode("utf-16"), dialect=Dialect(encoding="utf-16")).nodes == NAMES
    assert read("1~2~3~4\n" + table("~"), dialect=Dialect("~", skip_rows=1)).nodes == NAMES
    assert read(table(), layout=Layout(ignore=("HALL",))).nodes == ["roof", "007"]
    assert read(table(header=("time", *"abc")), layout=Layout(values=("2", "a"))).nodes == ["b", "a"]


@pytest.mark.parametrize("threaded_from", [0, 1 << 20])
def test_markers_are_missing_readings_and_damage_is_reported_with_its_line(read, monkeypatch, threaded_from):
    monkeypatch.setattr(delimited, "_THREADED_FROM", threaded_from)
    text = "a,b\n1.5,mq\n\n#N/A,2\n1,2,3\n-9999,3\n2..5,7\n4,#DIV/0!\nEOF\n"
    found = read(text, layout=Layout(missing=("-9999",)))
    assert_array_equal(found.values, [[1.5, np.nan], [np.nan, 2], [np.nan, 3], [np.nan, 7], [4, np.nan]])
    assert "line 5: skipped a row of 3, not 2, cells" in found.said
    assert "line 7: skipped a cell: '2..5' in the column 'a' is not a number" in found.said
    assert "'mq' as a missing reading" in found.said
    assert found.skipped == {"rows with too few or too many cells": 2, "cells that are not numbers": 1}


def test_a_bad_json_line_is_skipped_and_reported(read):
    found = read('{"a": 1, "b": 2}\n\n{"a": \n{"a": 3, "c": 4}\n')
    assert (found.nodes, found.skipped) == (["a", "b", "c"], {"unusable lines": 1})
    assert "line 3: skipped a line: not valid JSON" in found.said


@pytest.mark.parametrize(("late", "value"), [("1,234", 1.234), ("12,5", 12.5), ("1.234", 1.234)])
def test_a_decimal_mark_that_first_appears_late(read, monkeypatch, late, value):
    monkeypatch.setattr(chunks, "_CHUNK", 100)
    assert read("a;b\n" + "1;2\n2;1\n" * 200 + f"{late};1\n").values[-1, 0] == value


def test_a_blank_time_costs_a_row_only_where_times_are_needed(read):
    text = table().replace("2026-03-11 05:00:00", "")
    assert_array_equal(read(text).values, VALUES)
    assert read(text, needs_time=True).skipped == {"rows with no readable time": 1}


def test_the_parts_of_a_date_are_not_sensors(read):
    assert read(table(date="%Y,%m,%d,%H", header=("Year", "Month", "Day", "Hour", *NAMES))).nodes == NAMES


def test_a_sensor_that_starts_late_is_still_read(read):
    text = "a,b,c\n" + "1.5,mq,2\n2.5,mq,1\n" * 2000 + "1.5,7,2\n"
    assert read(text).frame["b"].iloc[-1] == 7


@pytest.mark.parametrize("size", [50, 333])
def test_the_size_of_chunks_does_not_matter(read, monkeypatch, size):
    monkeypatch.setattr(chunks, "_CHUNK", size)
    text = each_line(table(), lambda line: line + ',"é\nremark"').replace("\n", "\r\n")
    found = read(text)
    assert (found.times, found.skipped) == (TIMES, {})
    assert_array_equal(found.values, VALUES)


def test_files_follow_each_other_whatever_their_columns(read):
    found = read(FRAME[:30].to_csv(), FRAME[30:][NAMES[::-1]].to_parquet())
    assert_array_equal(found.values, VALUES)
    with pytest.raises(InputError, match="give --interval 1h to merge"):
        read(FRAME[["roof"]].to_csv(), FRAME[["hall"]].to_csv())


@pytest.mark.parametrize(
    "contents",
    [
        [MELTED.to_csv(index=False)],
        [MELTED[::-1].to_csv()],
        [part.to_csv(index=False) for _, part in MELTED.groupby("node")],
        [MELTED.to_json(orient="records", lines=True, date_format="iso")],
        [MELTED.astype({"node": "category"}).to_parquet()],
    ],
    ids=["by node", "newest first", "a file a node", "json lines", "parquet"],
)
def test_long_files_come_out_in_order_of_time(read, contents):
    rows = read(*contents, layout=LONG, interval=3600).rows
    assert sorted(rows) == READINGS
    assert [row[0] for row in rows] == [row[0] for row in READINGS]


def test_a_given_lateness_applies_to_each_file_by_itself(read):
    files = [
        f"time,node,value\n0,{node},1\n1,{node},1\n2,{node},1\n9,{node},1\n0,{node},5\n" for node in "ab"
    ]
    found = read(*[text.replace("\n9,", "\n3,") for text in files], layout=LONG, interval=1, lateness=1)
    assert (len(found.rows), found.skipped[LATE]) == (8, 2)


def test_wrong_times_are_not_sorted_into_a_stretch_of_their_own(read):
    wrong = "".join(f"{year}-01-01T0{hour}:00Z,roof,1\n" for year in (1970, 2099) for hour in range(5))
    found = read(MELTED.to_csv(index=False) + wrong, layout=LONG, interval=3600)
    assert (sorted(found.rows), found.skipped[ABSURD]) == (READINGS, 10)


def test_a_stray_quote_swallows_no_rows(read):
    found = read(table().replace(f",{VALUES[40, 2]}\n", f',"{VALUES[40, 2]}\n', 1))
    assert_array_equal(found.values, VALUES)


@pytest.mark.parametrize("rows", [(10, 11), (10, 40), (10, 40, 50), (59,)])
@pytest.mark.parametrize("size", [300, 1 << 20])
def test_stray_quotes_do_not_pair_up(read, monkeypatch, rows, size):
    monkeypatch.setattr(chunks, "_CHUNK", size)
    notes = ["note", *('"oops' if row in rows else "ok" for row in range(60))]
    found = read("".join(f"{line},{note}\n" for line, note in zip(table().splitlines(), notes, strict=True)))
    assert (found.times, found.skipped) == (TIMES, {})


def test_a_stray_quote_leaves_cells_that_span_lines_alone(read):
    notes = ["note", '5" pipe', '"oops', "ok", *['"two\nlines"'] * 57]
    found = read("".join(f"{line},{note}\n" for line, note in zip(table().splitlines(), notes, strict=True)))
    assert found.times == TIMES
    assert "rows with too few or too many cells" not in found.skipped


def test_the_first_row_of_a_long_file_with_no_header_is_data(read):
    text = "".join(f"{1_700_000_000 + i // 2},{'ab'[i % 2]},{20 + i % 7}\n" for i in range(40))
    assert len(read(text, layout=Layout("0", "1", ("2",)), interval=1).rows) == 40


def test_the_time_field_of_json_lines_is_optional(read):
    assert len(read('{"time": 5, "a": 1}\n{"a": 2}\n').values) == 2


def test_the_sorter_merges_many_runs(monkeypatch):
    for name, size in {"BLOCK_CELLS": 100, "_PAGE": 8, "_PAGES_AT_ONCE": 3}.items():
        monkeypatch.setattr(sorting, name, size)
    times = np.random.default_rng(0).integers(300, size=2000).astype(float)
    with sorting.Sorter(Notes()) as sorter:
        for part in np.split(times, 50):
            sorter.add(Readings(("a",), np.zeros(len(part), int), -part, part))
        blocks = list(sorter.readings(1.0))
    assert_array_equal(np.concatenate([block.times for block in blocks]), np.sort(times))
    assert_array_equal(np.concatenate([block.values for block in blocks]), -np.sort(times))
    assert max(map(len, blocks)) < 200


@pytest.mark.parametrize(
    ("node", "message"), [("message", "5,000 different nodes"), ("other", "holds readings")]
)
def test_a_mistaken_node_column_is_refused_at_once(read, node, message):
    text = "time,message,value,other\n" + "".join(f"{i // 10},m{i},1,{i}.5\n" for i in range(5000))
    with pytest.raises(InputError, match=message):
        read(text, layout=Layout(node=node, values=("value",)), interval=1)


@pytest.mark.slow
def test_memory_does_not_grow_with_the_file(tmp_path):
    def peak(n_rows):
        path = tmp_path / "long.csv"
        rows = "".join(f"{index},n{index % 7},1.5\n" for index in range(100_000))
        path.write_text("time,node,value\n" + rows * (n_rows // 100_000))
        tracemalloc.start()
        assert sum(len(block or ()) for block in FileSource([path], LONG, interval=1)) == n_rows
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(4_800_000) < 1.3 * peak(1_600_000)


def test_a_table_too_wide_to_learn_is_refused_before_it_is_judged(read):
    def check_room(n_nodes):
        raise MemoryError(n_nodes)

    with pytest.raises(MemoryError, match="984"):
        read("1,2," * 499 + "1,2\n", check_room=check_room)
