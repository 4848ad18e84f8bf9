"""How a delimited file is written: its separator, its decimal mark, and where header and data start."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from streamgl.connectors.cells import BLANKS, is_number, parse_number
from streamgl.connectors.columns import Head
from streamgl.connectors.layout import MAX_LINE_BYTES, Dialect, names_index, names_time
from streamgl.connectors.notes import quote
from streamgl.connectors.samples import check_width
from streamgl.connectors.timestamps import looks_like_date
from streamgl.errors import InputError

_MOST_TITLE_LINES = 200
_QUOTED = re.compile(r'"[^"]*"')
_DECIMAL_COMMA = re.compile(r"(?<!\S)[-+]?\d+,\d+([eE][-+]?\d+)?(?!\S)")

Row = list[str]


@dataclass(frozen=True, slots=True)
class Sheet:
    """The top of a delimited file."""

    separator: str
    names: Sequence[str]
    rows: list[Row]  # the first rows of data
    header_line: int | None
    first_line: int  # of the data, counted from 1


def squeeze(text: str) -> str:
    """`text` with one space between the cells of each line. No-break spaces are not separators."""
    return b"\n".join(b" ".join(line.split()) for line in text.encode().split(b"\n")).decode()


def survey(place: str, text: str, dialect: Dialect) -> Sheet | None:
    """The layout of the file that starts with `text`, or None if it holds no data."""
    if text.count("\0", 0, 1000) > 4:
        raise InputError(f"{place} is not plain text. Save it as CSV or, for UTF-16, give --encoding utf-16")
    lines = text.split("\n", dialect.skip_rows + _MOST_TITLE_LINES + Head.rows_for(1))[dialect.skip_rows : -1]
    lines = ["" if line.startswith("sep=") else line for line in lines]
    if not (separator := dialect.separator or _separator([line for line in lines if line.strip()])):
        return None
    numbered = _split(lines, separator, dialect.skip_rows)
    if not numbered:
        return None
    width = _usual([len(row) for _, row in numbered])
    check_width(place, width)
    full = [(line, row) for line, row in numbered if len(row) == width]
    if (start := _first_of_data([row for _, row in full])) is None:
        if len(numbered) == 1:
            return None
        raise InputError(f"{place} has no table of numbers; see --separator and --skip-rows")
    data = full[start:]
    above = [
        (line, names) for line, row in numbered if line < data[0][0] and (names := _fit(row, data[0][1]))
    ]

    header = None
    if dialect.header is not False and above:
        header = max(above, key=lambda item: (len({*item[1]} - {""}), any(map(names_time, item[1])), item[0]))
    if dialect.header is not False and not (header and 2 * len({*header[1]} - {""}) > width):
        if dialect.header or _is_header(place, data[0][1], [row for _, row in data[1:]]):
            header = data.pop(0)
        elif header and not all(header[1][1:-1]):
            header = None  # a title, padded with separators
    if not data:
        return None
    names = [str(column) for column in range(width)] if header is None else _named(header[1], data)
    rows = [row for _, row in data[: Head.rows_for(width)]]
    return Sheet(separator, names, rows, header and header[0], data[0][0])


def _usual(counts: list[int]) -> int:
    """The commonest count in the later half, since titles come first."""
    return Counter(reversed(counts[len(counts) // 2 :])).most_common(1)[0][0]


def _separator(lines: list[str]) -> str | None:
    if not lines:
        return None
    lines = _QUOTED.sub("0", "\n".join(line[:10_000] for line in lines[: 2 * _MOST_TITLE_LINES])).split("\n")
    lines = [line.strip(" ") for line in lines[len(lines) // 2 :]]
    for separator in "\t;|,":
        if 2 * sum(separator in line for line in lines) >= len(lines):
            spaced = (line.rpartition(" ")[0] for line in lines)
            if separator != "," or not all(
                part and "," not in _DECIMAL_COMMA.sub("", part) for part in spaced
            ):
                return separator
            if not any(_DECIMAL_COMMA.search(line) for line in lines):
                return separator
    return " "


def _split(lines: list[str], separator: str, skipped: int) -> list[tuple[int, Row]]:
    """The rows that hold anything, each with the number of its first line."""
    wanted = Head.rows_for(lines[len(lines) // 2].count(separator) + 1)
    lines = lines[: wanted + min(_MOST_TITLE_LINES, 2 * wanted)]
    text = "\n".join(lines)
    csv.field_size_limit(max(csv.field_size_limit(), 4 * MAX_LINE_BYTES))
    reader = csv.reader(
        io.StringIO(squeeze(text) if separator == " " else text), delimiter=separator, skipinitialspace=True
    )
    rows, line = [], skipped + 1
    for row in reader:
        if any(cells := list(map(str.strip, row))):
            rows.append((line, cells))
        line = skipped + reader.line_num + 1
    return rows


def _is_datum(cell: str) -> bool:
    return is_number(cell) or looks_like_date(cell)


def _first_of_data(rows: list[Row]) -> int | None:
    """The first row with numbers or dates much where later rows have them, or with blanks and one date."""
    later = rows[len(rows) // 2 :][:5]
    usual = [column for column in range(len(rows[0])) if any(_is_datum(row[column]) for row in later)]
    for index, row in enumerate(rows):
        cells = [row[column] for column in usual]
        data = sum(map(_is_datum, cells))
        words = sum(cell not in BLANKS and not _is_datum(cell) for cell in cells)
        # Rows of details, such as `Exported,2026-03-01`, open with a word where data open with a datum.
        labelled = usual[:1] == [0] and row[0] not in BLANKS and not _is_datum(row[0])
        if data and (not labelled or (data > words and 2 * data >= len(usual))):
            return index
    return None


def _fit(row: Row, data: Row) -> Row | None:
    """`row` as a header for `data`, allowing for a trailing separator, or row names as R writes them."""
    if row[0] == "#":  # as numpy.savetxt writes it
        row = row[len(row) > len(data) :]
    row = [row[0].removeprefix("# "), *row[1:]] if row else row
    if len(row) == len(data) + 1 and not row[-1]:
        return row[:-1]
    if len(row) == len(data) - 1 > 1:
        return ["", *row] if data[-1] else [*row, ""]
    return row if len(row) == len(data) else None


def _is_header(place: str, first: Row, body: list[Row]) -> bool:
    """Whether a first row with numbers in it is a row of sensor ids."""
    columns = [[cell for cell in column if cell not in BLANKS] for column in zip(*body[:100], strict=True)]
    ids = [cell for cell in first if cell.isdecimal()]
    others = [cell for cell in first if cell and not cell.isdecimal()]
    if any(map(_is_datum, others)) or len(set(ids)) < len(ids):
        return False
    if (others and any(names_time(cell) or names_index(cell) for cell in others)) or not body:
        return True
    if any(cell in BLANKS for cell in others) or "" in first[1:-1]:
        return False
    # A word above a column of numbers is a name, unless it is a marker that the readings use too.
    tops = {cell for cell, column in zip(first, columns, strict=True) if any(map(_is_datum, column[:3]))}
    if tops.intersection(others).difference(*columns) or (
        not first[0] and len(columns[0]) == len(body[:100])
    ):
        return True

    numbers = [
        [n for n in map(parse_number, column) if n is not None and np.isfinite(n)] for column in columns
    ]
    pairs = [
        (float(cell), np.array(seen))
        for cell, seen in zip(first, numbers, strict=True)
        if cell.isdecimal() and seen
    ]
    whole = np.mean([np.mean(seen % 1 == 0) for _, seen in pairs] or [1])
    apart = [abs(value - np.median(seen)) > 2 * np.ptp(seen) for value, seen in pairs]
    stands_apart = 2 * sum(apart) > len(apart) and (len(body) >= 5 or whole < 0.5)
    in_sequence = len(ids) > 2 and bool((np.diff([float(cell) for cell in ids]) == 1).all())
    if (stands_apart) or (whole < 0.5 and (in_sequence or any(re.match(r"0\d", c) for c in ids))):
        return True
    if whole ** len(ids) < 1e-3 or in_sequence:
        shown = quote(", ".join(islice(first, 8)))
        raise InputError(
            f"{place}: the first row, {shown}, may be ids or readings; give --header or --no-header"
        )
    return False


def _named(header: Row, data: list[tuple[int, Row]]) -> Row:
    """A column with data and no name goes by its number, unless it is the first, which is an index."""
    return [
        str(column) if column and not name and any(row[column] for _, row in data) else name
        for column, name in enumerate(header)
    ]
