"""Headers in the middle of a file."""

import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from streamgl.connectors import Layout
from streamgl.connectors.files import chunks
from streamgl.errors import InputError
from tests.support.blocks import sensor_frame
from tests.support.tables import LONG, MELTED, READINGS

FRAME = sensor_frame(1500, 4)
CHANGES = {
    "the same": lambda a, b: [a, b],
    "another order": lambda a, b: [a, b.iloc[:, ::-1]],
    "the same, then another order": lambda a, b: [a, b[:20], b[20:].iloc[:, ::-1]],
    "a sensor added": lambda a, b: [a.iloc[:, :-1], b],
    "a sensor removed": lambda a, b: [a, b.iloc[:, 1:]],
    "a sensor renamed": lambda a, b: [a, b.rename(columns={"s1": "attic"})],
}


def assert_reads_as(found, parts):
    expected = pd.concat(parts)
    assert (found.nodes, found.skipped) == (list(expected), {})
    assert_array_equal(found.values, expected)


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("row", [2, 100, 1400])
@pytest.mark.parametrize(
    "form", [{}, {"index": False, "sep": ";", "decimal": ","}], ids=["plain", "no times"]
)
def test_a_later_header_is_followed(read, change, row, form):
    parts = CHANGES[change](FRAME[:row], FRAME[row:])
    assert_reads_as(read("".join("\ufeff" + part.to_csv(**form) for part in parts)), parts)


@pytest.mark.parametrize("names", [list("abcd"), ["7", "8", "9", "10"]])
def test_a_later_header_is_found_in_any_chunk(read, monkeypatch, names):
    monkeypatch.setattr(chunks, "_CHUNK", 500)
    frame = FRAME[:300].set_axis(names, axis=1)
    parts = [frame[start : start + 50].sample(4, axis=1, random_state=start) for start in range(0, 300, 50)]
    found = read("".join(part.to_csv() for part in parts))
    assert_reads_as(found, parts)
    assert "a new header on line 52" in found.said


def test_lines_are_counted_through_a_later_header(read):
    text = FRAME[:100].to_csv() + FRAME[100:200].iloc[:, ::-1].to_csv() + "EOF\n"
    assert "line 203: skipped" in read(text).said


def test_a_long_table_follows_its_header(read):
    text = MELTED[:90].to_csv(index=False) + MELTED[90:].iloc[:, ::-1].to_csv(index=False)
    assert sorted(read(text, layout=LONG, interval=3600).rows) == READINGS


def test_a_header_with_nothing_in_common_is_refused_with_its_line(read):
    parts = FRAME[:1200], FRAME[1200:].add_prefix("other_")
    with pytest.raises(InputError, match=r"line 1,202: .*header of another table"):
        read("".join(part.to_csv(index=False) for part in parts))


def test_remarks_and_repeated_units_are_no_header(read):
    first, second = (part.to_csv().replace("\n", "\nUTC,C,hPa,V,A\n", 1) for part in (FRAME[:50], FRAME[50:]))
    assert_array_equal(read(f"{first}# s1 replaced, s2 cleaned\n{second}Date,2026-04-01\n").values, FRAME)


TIMED = FRAME[:400].rename_axis("time")


@pytest.mark.parametrize("row", [15, 100, 350])
@pytest.mark.parametrize(
    "second",
    [
        lambda part: part.add_prefix("other_").assign(more=1.5).to_csv(),
        lambda part: part.add_prefix("other_").to_csv(index_label="timestamp").replace("+00:00", ""),
        lambda part: part.to_csv(sep=";"),
        lambda part: part.to_csv(sep=";", decimal=","),
    ],
    ids=["wider", "as wide", "semicolons", "decimal commas"],
)
def test_a_first_table_is_not_taken_for_titles(read, row, second):
    with pytest.raises(InputError, match=rf"line {row + 2}: .*split the file there"):
        read(TIMED[:row].to_csv() + second(TIMED[row:]))


@pytest.mark.parametrize("line", ["time,resynced", "Date,Operator,Comment", "time"])
def test_a_stray_line_about_time_is_one_skipped_row(read, line):
    found = read(f"{TIMED[:100].to_csv()}{line}\n{TIMED[100:].to_csv(header=False)}")
    assert found.skipped == {"rows with too few or too many cells": 1}
    assert_array_equal(found.values, TIMED)


def test_a_later_header_that_does_not_fit_its_rows_is_refused(read):
    with pytest.raises(InputError, match="line 102: this header does not fit"):
        read(f"{TIMED[:100].to_csv()}time,s1\n{TIMED[100:].to_csv(header=False)}")


@pytest.mark.parametrize("form", [{}, {"index_label": "when"}, {"index": False}], ids=str)
def test_a_summary_is_not_learned(read, form):
    assert_array_equal(read(f"{TIMED.to_csv(**form)}\n{TIMED.describe().to_csv()}").values, TIMED)


@pytest.mark.parametrize("change", ["a sensor added", "a sensor removed"])
def test_a_column_to_ignore_need_not_be_in_every_table(read, change):
    parts = CHANGES[change](TIMED[:100], TIMED[100:])
    text = "".join(part.to_csv() for part in parts)
    assert_reads_as(read(text, layout=Layout(ignore=("s0", "S3"))), [TIMED[["s1", "s2"]]])
    with pytest.raises(InputError, match="no column 's9' for --ignore"):
        read(text, layout=Layout(ignore=("s9",)))


def test_what_the_first_table_settled_still_holds(read):
    days = pd.date_range("2026-03-01", periods=36, tz="UTC", name="time")
    frame = FRAME[:36].set_axis(days).assign(count=range(36))
    parts = frame[:31], frame[31:].iloc[:, ::-1]
    found = read("".join(part.to_csv(date_format="%d/%m/%Y") for part in parts), needs_time=True)
    assert (found.nodes, found.times) == (list(FRAME), [day.timestamp() for day in days])
