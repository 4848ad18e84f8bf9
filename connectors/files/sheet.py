"""The top of a delimited file: its separator, the names of its columns and its first rows."""

import csv
import io
import os
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from streamgl.connectors.files.header import Row, find_header, first_of_data
from streamgl.connectors.files.seams import MOST_NUMBER_TITLES, first_table
from streamgl.connectors.files.workbook import may_be_workbook, sheet_text
from streamgl.connectors.layout import MAX_LINE_BYTES, Dialect
from streamgl.connectors.notes import quote
from streamgl.connectors.schema.roles import Head
from streamgl.errors import InputError

_MOST_TITLE_LINES = _MOST_LINES_IN_A_CELL = 200
_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "blanks"}
_QUOTED = re.compile(r'"[^"]*"')
_DECIMAL_COMMA = re.compile(r"(?<!\S)[-+]?\d+,\d+([eE][-+]?\d+)?(?!\S)")


@dataclass(frozen=True, slots=True)
class Sheet:
    separator: str
    header: Row | None
    rows: list[Row]  # the first of the data

    @property
    def columns(self) -> list[tuple[str, ...]]:
        return list(zip(*(row.cells for row in self.rows), strict=True))

    @property
    def names(self) -> list[str]:
        """A column with data and no name goes by its number, unless it is the first, which is an index."""
        if self.header is None:
            return [str(position) for position in range(len(self.rows[0].cells))]
        return [
            str(position) if position and not name and any(row.cells[position] for row in self.rows) else name
            for position, name in enumerate(self.header.cells)
        ]

    def describe(self) -> str:
        facts = [f"separated by {_SEPARATORS.get(self.separator, quote(self.separator))}"]
        if self.header is None:
            facts.append("no header, so the columns are numbered from 0 (else give --header)")
        elif all(name.isdecimal() for name in self.header.cells):
            facts.append(f"numeric ids as the header, on line {self.header.line} (else give --no-header)")
        elif self.header.line > 1:
            facts.append(f"header on line {self.header.line} (else see --skip-rows)")
        if self.rows[0].line > (0 if self.header is None else self.header.line) + 1:
            facts.append(f"data from line {self.rows[0].line}")
        return ", ".join(facts)


def survey(
    place: str, text: str, dialect: Dialect, lines_above: int, check_width: Callable[[int], None]
) -> Sheet | None:
    """The sheet that starts with `text`, or None if that holds no data yet."""
    if text.count("\0", 0, 1000) > 4:
        raise InputError(f"{place} is not plain text. Save it as CSV or, for UTF-16, give --encoding utf-16")
    lines = text.split("\n", dialect.skip_rows + _MOST_TITLE_LINES + Head.rows_for(1))[dialect.skip_rows : -1]
    lines = ["" if line.startswith("sep=") else line for line in lines]
    if not any(map(str.strip, lines)):
        return None
    separator = dialect.separator or _find_separator(lines)
    n_skipped = lines_above + dialect.skip_rows
    if not (rows := first_table(_split(lines, separator, n_skipped))):
        return None
    # Titles come first, so the later half tells the width.
    plain = [row for row in rows if not row.cells[0].startswith("#")] or rows
    ((width, _),) = Counter(len(row.cells) for row in reversed(plain[len(plain) // 2 :])).most_common(1)
    check_width(width)
    full = [row for row in rows if len(row.cells) == width]
    if (start := first_of_data(full)) is None:
        if len(rows) == 1:
            return None
        raise InputError(f"{place} has no table of numbers; see --separator and --skip-rows")
    data = full[start:]
    header = find_header(place, [row for row in rows if row.line < data[0].line], data, dialect.header)
    top = (header or data[0]).line
    if sum(map(_holds_numbers, lines[: top - n_skipped - 1])) > MOST_NUMBER_TITLES:
        raise InputError(
            f"{place}, line {top:,}: a table starts here, below rows of numbers that do not fit it; "
            f"split the file there, or leave them out with --skip-rows {top - 1}"
        )
    data = [row for row in data if row is not header]
    return Sheet(separator, header, data[: Head.rows_for(width)]) if data else None


def read_rows(path: str | os.PathLike[str]) -> list[list[str]]:
    """The rows of the small table at `path`, such as a list of sensors, as text.
    Empty ones are left out.

    >>> import tempfile
    >>> _ = (path := Path(tempfile.mkdtemp()) / "sensors.csv").write_text("name;label\\n\\n007;roof\\n")
    >>> read_rows(path)
    [['name', 'label'], ['007', 'roof']]
    """
    content = Path(path).read_bytes()
    is_workbook = may_be_workbook(content)
    text = (
        "".join(sheet_text(str(path), content, None))
        if is_workbook
        else content.decode("utf-8-sig", "backslashreplace")
    )
    lines = re.split(r"\r\n?|\n", text)
    if not (lines := [line for line in lines if line.strip() and not line.startswith("sep=")]):
        return []
    return [row.cells for row in _split(lines, "," if is_workbook else _find_separator(lines), 0, len(lines))]


def squeeze(text: str) -> str:
    """`text` with one space between the cells of each line. No-break spaces are not separators."""
    return b"\n".join(b" ".join(line.split()) for line in text.encode().split(b"\n")).decode()


def cells_of(line: str, separator: str) -> list[str]:
    rows = _split([line], separator, 0)
    return rows[0].cells if rows else []


def whole_rows(text: str, separator: str, may_go_on: bool) -> tuple[str, str]:
    """`text` less its stray quotes and any last row that ends inside quotes; and that row, if it `may_go_on`.

    A cell may span lines if its closing quote ends it, as RFC 4180 says. Any other would swallow rows.
    """
    between = re.escape(separator)
    cell = re.compile(rf'(?<![^{between}\n])"(?:[^"]|"")*+("(?= *[{between}\n])|\Z)?')
    parts, done, at, row = list[str](), 0, 0, 0
    while found := cell.search(text, at):
        row = max(row, text.rfind("\n", at, found.start()) + 1)
        at = found.end()
        if found[1] == "" and may_go_on and found[0].count("\n") <= _MOST_LINES_IN_A_CELL and row >= done:
            return "".join([*parts, text[done:row]]), text[row:]
        if not found[1] and "\n" in found[0]:
            parts.append(text[done : found.start()])
            done = at = found.start() + 1
    return "".join([*parts, text[done:]]), ""


def _holds_numbers(line: str) -> bool:
    """Whether it is no title, whatever its separator: it opens with a digit, or is mostly digits."""
    is_mostly_digits = sum(map(str.isdigit, line)) > 2 * sum(map(str.isalpha, line))
    return line.lstrip('" -')[:1].isdigit() or (is_mostly_digits and not line.startswith("#"))


def _find_separator(lines: list[str]) -> str:
    starts = [line[:10_000] for line in lines if line.strip()][: 2 * _MOST_TITLE_LINES]
    starts = [line for line in starts if not line.startswith("#")] or starts
    lines = _QUOTED.sub("0", "\n".join(starts)).split("\n")
    lines = [line.strip(" ") for line in lines[len(lines) // 2 :]]
    separator = next(
        (each for each in _SEPARATORS if 2 * sum(each in line for line in lines) >= len(lines)), " "
    )
    return " " if separator == "," and all(map(_has_blanks_and_decimal_commas, lines)) else separator


def _has_blanks_and_decimal_commas(line: str) -> bool:
    whole_cells, _, last = line.rpartition(" ")  # the last cell may have been cut short
    return bool(whole_cells) and "," not in _DECIMAL_COMMA.sub("", f"{whole_cells} {last.rstrip(',')}")


def _split(lines: list[str], separator: str, n_skipped: int, wanted: int = 0) -> list[Row]:
    """The first rows that hold anything."""
    wanted = wanted or Head.rows_for(lines[len(lines) // 2].count(separator) + 1)
    text = "\n".join(lines[: wanted + min(_MOST_TITLE_LINES, 2 * wanted)]).replace("\ufeff", "")
    csv.field_size_limit(max(csv.field_size_limit(), 4 * MAX_LINE_BYTES))
    file = io.StringIO(squeeze(text) if separator == " " else text)
    reader = csv.reader(file, delimiter=separator, skipinitialspace=True)
    rows, line = [], n_skipped + 1
    for cells in reader:
        if any(cells := list(map(str.strip, cells))):
            rows.append(Row(line, cells))
        line = n_skipped + reader.line_num + 1
    return rows
