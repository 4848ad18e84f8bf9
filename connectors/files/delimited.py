"""CSV and its relatives, parsed by Arrow a chunk of lines at a time."""

from collections.abc import Generator, Hashable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import pyarrow as pa
import pyarrow.csv

from streamgl.connectors.blocks import Block
from streamgl.connectors.files.chunks import Lines, take_head
from streamgl.connectors.files.seams import find_seams, follows_on, may_head, time_among_ids
from streamgl.connectors.files.sheet import Sheet, cells_of, squeeze, survey, whole_rows
from streamgl.connectors.files.tables import convert
from streamgl.connectors.layout import MAX_LINE_BYTES, Dialect
from streamgl.connectors.notes import quote
from streamgl.connectors.schema.reader import Reader
from streamgl.connectors.schema.roles import Head, Roles, distinct
from streamgl.errors import InputError

_THREADED_FROM = 1 << 20  # bytes
_CELLS_JUDGED = 50  # of each column


def read_delimited(head: str, rest: Lines, dialect: Dialect, reader: Reader) -> Iterator[Block | None]:
    """The blocks in the text that starts with `head`. A header that changes starts a table of its own."""
    place, layout, notes = reader.place, reader.layout, reader.notes
    lines_above = 0
    parser: _Parser | None = None  # of the table above
    spare: set[str] = set()  # names in other headers, which --ignore need not find in each
    while True:
        while (sheet := survey(place, head, dialect, lines_above, reader.check_width)) is None:
            more = next(rest, "")
            if more == "":
                return
            head += more or ""
            if len(head) > 2 * MAX_LINE_BYTES:
                raise InputError(f"{place} has no table near its start; see --skip-rows")
            yield None
        if parser is not None and not parser.is_followed_by(sheet.names):
            raise InputError(
                f"{place}, line {parser.line:,}: this header does not fit the rows below it; "
                "correct the line, or remove it"
            )
        if absent := {*map(str.casefold, layout.ignore)} - {*map(str.casefold, sheet.names)}:
            later = (head[start:stop] for start, stop in find_seams(head, sheet.separator, sheet.names))
            spare.update(cell.casefold() for line in later for cell in cells_of(line, sheet.separator))
        own = replace(layout, ignore=tuple(n for n in layout.ignore if n.casefold() not in absent & spare))
        spare.update(map(str.casefold, sheet.names))
        notes.tell(place, sheet.describe())
        keys = distinct(sheet.names)
        parser = _Parser(sheet, keys, reader.judge(Head(keys, sheet.columns), own), reader)
        body = head.split("\n", sheet.rows[0].line - lines_above - 1)[-1]
        following = yield from parser.read(chain([body], rest))
        if following is None:
            return
        lines_above, dialect = parser.line - 1, replace(dialect, header=True, skip_rows=0)
        notes.tell(place, f"a new header on line {parser.line:,}")
        head = yield from take_head(chain([following], rest))


class _Parser:
    def __init__(self, sheet: Sheet, keys: tuple[str, ...], roles: Roles, reader: Reader) -> None:
        self._reader, self._place, self._notes = reader, reader.place, reader.notes
        self._separator = sheet.separator
        self._header = [] if sheet.header is None else sheet.header.cells
        self._header_parses = time_among_ids(self._header) is not None
        self.line = sheet.rows[0].line  # the next to be parsed
        self._keys = [str(column) for column in range(len(keys))]  # Arrow's, which any header suits
        self._values = {*roles.values(keys), roles.counter} - {None}
        times = [key for timing in roles.timings for key in timing.parts if key in keys]
        used = {
            *self._values,
            *times,
            *roles.nodes,
            *roles.suspects,
            *roles.splitters,
            *(roles.watch.parts if roles.watch else ()),
        }
        self._wanted = {key: str(column) for column, key in enumerate(keys) if key in used}
        self._time = str(times[0]) if times else None
        self._ragged: list[Any] = []
        self._carried = ""  # a row that the last chunk ended within, inside quotes
        self._has_quotes, self._n_lines = False, 0  # of the current chunk

    def read(self, lines: Lines) -> Generator[Block | None, None, str | None]:
        """The blocks in `lines`. If a different header comes, it returns the text in hand from there on."""
        for text in lines:
            if text is None:
                yield None
            elif following := (yield from self._parse(self._carried + text, may_go_on=True)):
                return following + self._carried
        return (yield from self._parse(self._carried, may_go_on=False)) or None

    def is_followed_by(self, cells: list[str]) -> bool:
        return follows_on(self._header, cells, self._time)

    def _parse(self, text: str, may_go_on: bool) -> Generator[Block | None, None, str]:
        """The block in `text`, up to any different header. It returns the rest."""
        table, following, self._carried = self._plain_table(text) if text else None, "", ""
        n_rows = len(self._ragged) + (0 if table is None else table.num_rows)
        self._n_lines = text.count("\n") if self._has_quotes or table is None else n_rows
        if self._has_quotes and (n_rows < self._n_lines or text.count('"', text.rfind("\n", 0, -1) + 1) % 2):
            mended, self._carried = whole_rows(text, self._separator, may_go_on)
            if mended != text:
                text, table = mended, self._plain_table(mended) if mended else None
                self._n_lines = text.count("\n")
        # Only text that is not all numbers can hold a header, so a clean file is not searched.
        if table is None or self._ragged or self._reader.cells.wordy or self._header_parses:
            own, following = self._split_at_header(text)
            if own != text:
                text, table = own, self._plain_table(own) if own else None
                self._n_lines = own.count("\n")
        yield self._convert(self._wordy_table(text) if table is None else table, text) if text else None
        return following

    def _split_at_header(self, text: str) -> tuple[str, str]:
        """The rows above the first different header, with repeats of the same one blanked, and the rest."""
        parts, done = [], 0
        for start, stop in find_seams(text, self._separator, self._header):
            cells = cells_of(text[start:stop], self._separator)
            below = cells_of(text[stop + 1 : text.find("\n", stop + 1)], self._separator)
            if cells == self._header:
                parts.append(text[done:start])
                done = stop
            elif self.is_followed_by(cells):
                return "".join([*parts, text[done:start]]), text[start:].removeprefix("\ufeff")
            elif parts and start == done + 1:  # units below a repeated header
                parts.append("\n")
                done = stop
            elif may_head(self._header, cells, below):
                line = self.line + text.count("\n", 0, start)
                raise InputError(
                    f"{self._place}, line {line:,}: {quote(text[start:stop])} looks like the header of "
                    "another table; split the file there, or remove the line"
                )
        return "".join([*parts, text[done:]]), ""

    def _encoded(self, text: str) -> Any:
        self._has_quotes = '"' in text
        return pa.py_buffer((squeeze(text) if self._separator == " " else text).encode())

    def _convert(self, table: Any, text: str) -> Block:
        for row in self._ragged:
            if row.text.strip(f' \t"{self._separator}'):
                example = f"a row of {row.actual_columns}, not {len(self._keys)}, cells: {quote(row.text)}"
                place = f"{self._place}, line {self.line + row.number - 1:,}"
                self._notes.skip(
                    "rows with too few or too many cells", 1 + row.text.count("\n"), place, example
                )
        arrays = (column.chunk(0) for column in table.combine_chunks().columns)
        columns = dict(zip(self._wanted, arrays, strict=True))
        block = convert(columns, self._reader, self._locate, partial(self._spell_gaps, text))
        self.line += self._n_lines
        return block

    def _plain_table(self, text: str) -> Any:
        """The table in `text`, or None if some cell is not a plain number."""
        try:
            return self._read(self._encoded(text), as_numbers=self._values - self._reader.cells.wordy)
        except pa.ArrowInvalid:
            return None

    def _wordy_table(self, text: str) -> Any:
        table = self._read(self._encoded(text), as_numbers=set())
        if self._reader.cells.decimal is None:
            columns = (table[self._wanted[str(key)]].unique()[:_CELLS_JUDGED] for key in self._values)
            cells = [cell.strip() for column in columns for cell in column.to_pylist()]
            # Spreadsheets separate by semicolons only where the comma is taken.
            self._reader.cells.settle_decimal(cells, is_comma_likely=self._separator == ";")
            if self._reader.cells.decimal == ",":
                return self._plain_table(text) or self._wordy_table(text)
        return table

    def _read(self, data: Any, as_numbers: set[Hashable], threaded: bool = True) -> Any:
        self._ragged, threaded = [], threaded and data.size >= _THREADED_FROM
        text, number = pa.string(), pa.float64()
        types = {column: number if key in as_numbers else text for key, column in self._wanted.items()}
        block_size = data.size // (1 + threaded) + 1  # no row is too long for two blocks
        table = pyarrow.csv.read_csv(
            data,
            pyarrow.csv.ReadOptions(column_names=self._keys, use_threads=threaded, block_size=block_size),
            pyarrow.csv.ParseOptions(
                delimiter=self._separator,
                quote_char=self._has_quotes and '"',  # parsing is faster without
                newlines_in_values=self._has_quotes,
                ignore_empty_lines=False,  # so that rows can be matched with lines
                invalid_row_handler=self._set_aside,
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False,
                column_types=types,
                include_columns=list(types),
                null_values=list(self._reader.cells.markers),
                decimal_point=self._reader.cells.decimal or ".",
            ),
        )
        # With threads, Arrow does not number the rows that it sets aside.
        return self._read(data, as_numbers, threaded=False) if threaded and self._ragged else table

    def _set_aside(self, row: Any) -> str:
        self._ragged.append(row)
        return "skip"

    def _spell_gaps(self, text: str, rows: list[int]) -> list[bool]:
        """Whether each row spells its gaps, as with NA. Spreadsheets pad a table with empty rows."""
        lines = text.split("\n")
        spelled = [bool(lines[self._line_of(row)].strip(f' \t\r"{self._separator}')) for row in rows]
        if not all(spelled):
            self._notes.tell(self._place, "empty rows are passed over; a row of NA would be a missing sample")
        return spelled

    def _line_of(self, row: int) -> int:
        for ragged in self._ragged:
            row += ragged.number - 1 <= row
        return row

    def _locate(self, row: int) -> str:
        return f"line {self.line + self._line_of(row):,}"
