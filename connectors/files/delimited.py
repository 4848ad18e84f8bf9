"""CSV and its relatives, parsed by Arrow a chunk of lines at a time."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

import pyarrow as pa
import pyarrow.csv

from streamgl.connectors.cells import decimal_marks
from streamgl.connectors.files.chunks import Lines
from streamgl.connectors.files.sheet import Sheet, squeeze, survey
from streamgl.connectors.layout import MAX_LINE_BYTES, Dialect, Layout
from streamgl.connectors.notes import Notes, quote
from streamgl.connectors.roles import Head, Roles
from streamgl.connectors.samples import Block
from streamgl.connectors.tables import Converter
from streamgl.errors import InputError

_THREADED_FROM = 1 << 20  # bytes
_CELLS_JUDGED = 50  # of each column


def read_delimited(
    place: str, head: str, rest: Lines, layout: Layout, dialect: Dialect, notes: Notes, needs_time: bool
) -> Iterator[Block | None]:
    """The blocks in the text that starts with `head`."""
    while (sheet := survey(place, head, dialect)) is None:
        more = next(rest, "")
        if more == "":
            return
        head += more or ""
        if len(head) > 2 * MAX_LINE_BYTES:
            raise InputError(f"{place} has no table near its start; see --skip-rows")
        yield None
    roles = Head(place, sheet.names, sheet.columns).assign(layout, notes, needs_time)
    notes.tell(place, sheet.describe())
    parser = _Parser(place, sheet, roles, layout, notes, dialect.decimal)
    for text in _whole_rows(chain([head.split("\n", sheet.rows[0].line - 1)[-1]], rest)):
        yield parser.parse(text) if text else None
    parser.converter.finish()


def _whole_rows(lines: Lines) -> Lines:
    """Move a row that a chunk ends within, inside quotes, to the next chunk. A stray quote delays it once."""
    carried = ""
    for text in lines:
        if text is not None:
            end = len(text)
            if '"' in text and (carried.count('"') + text.count('"')) % 2:
                end = text.rfind("\n", 0, text.rfind('"')) + 1
            text, carried = carried + text[:end], text[end:]
        yield text
    yield carried


class _Parser:
    def __init__(
        self, place: str, sheet: Sheet, roles: Roles, layout: Layout, notes: Notes, decimal: str | None
    ) -> None:
        self.converter = Converter(place, roles, layout, notes)
        self.converter.decimal = decimal or "."
        self._knows_decimal = decimal is not None
        self._place, self._roles, self._notes = place, roles, notes
        self._separator = sheet.separator
        self._line = sheet.rows[0].line
        self._keys = [str(column) for column in range(len(roles.names))]
        self._wanted = sorted({*roles.values, *roles.labels})
        self._ragged: list[Any] = []
        self._has_quotes = False  # in the current chunk

    def parse(self, text: str) -> Block:
        self._has_quotes = '"' in text
        if (
            self._has_quotes and text.count('"') % 2
        ):  # a quote that never closes would swallow the rows after it
            text = "\n".join(
                line.replace('"', "") if line.count('"') % 2 else line for line in text.split("\n")
            )
        data = pa.py_buffer((squeeze(text) if self._separator == " " else text).encode())
        table = self._table(data)
        for row in self._ragged:
            if row.text.strip(f' \t"{self._separator}'):
                example = f"a row of {row.actual_columns}, not {len(self._keys)}, cells: {quote(row.text)}"
                place = f"{self._place}, line {self._line + row.number - 1:,}"
                self._notes.skip(
                    "rows with too few or too many cells", 1 + row.text.count("\n"), place, example
                )
        arrays = (
            column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in table.columns
        )
        block = self.converter.convert(dict(zip(self._wanted, arrays, strict=True)), self._locate)
        self._line += text.count("\n") if self._has_quotes else table.num_rows + len(self._ragged)
        return block

    def _table(self, data: Any) -> Any:
        try:
            return self._read(data, as_text={*self._roles.labels, *self.converter.wordy})
        except pa.ArrowInvalid:  # some cell is not a plain number
            table = self._read(data, as_text=set(self._wanted))
        return self._table(data) if not self._knows_decimal and self._finds_decimal_comma(table) else table

    def _finds_decimal_comma(self, table: Any) -> bool:
        """Settle the decimal mark if the cells of `table` allow it, or refuse if they need it and do not."""
        columns = (table[self._keys[column]].unique()[:_CELLS_JUDGED] for column in self._roles.values)
        proven, doubtful = decimal_marks(cell.strip() for column in columns for cell in column.to_pylist())
        if doubtful is not None and not proven and self._separator == ";":
            proven = {","}  # spreadsheets separate by semicolons only where the comma is taken
        if doubtful is not None and len(proven) != 1:
            raise InputError(
                f"{self._place}: the comma in {quote(doubtful)} may mark decimals or thousands; "
                "give --decimal , or --decimal ."
            )
        self._knows_decimal = len(proven) == 1
        if proven == {","}:
            self.converter.decimal = ","
            self._notes.tell(self._place, "decimal commas")
        return proven == {","}

    def _read(self, data: Any, as_text: set[int], threaded: bool = True) -> Any:
        self._ragged, threaded = [], threaded and data.size >= _THREADED_FROM
        text, number = pa.string(), pa.float64()
        types = {self._keys[column]: text if column in as_text else number for column in self._wanted}
        table = pyarrow.csv.read_csv(
            data,
            pyarrow.csv.ReadOptions(column_names=self._keys, use_threads=threaded, block_size=data.size + 1),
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
                null_values=list(self.converter.markers),
                decimal_point=self.converter.decimal,
            ),
        )
        # With threads, Arrow does not number the rows that it sets aside.
        return self._read(data, as_text, threaded=False) if threaded and self._ragged else table

    def _set_aside(self, row: Any) -> str:
        self._ragged.append(row)
        return "skip"

    def _locate(self, row: int) -> str:
        for ragged in self._ragged:
            row += ragged.number - 1 <= row
        return f"line {self._line + row:,}"
