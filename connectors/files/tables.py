"""Arrow tables become blocks: the common end of the road for delimited text, Parquet and dataframes."""

import math
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from streamgl.arrays import Flags, Floats, Ints
from streamgl.connectors.blocks import (
    BLOCK_CELLS,
    Block,
    Samples,
    blank_out,
    check_width,
    device_readings,
)
from streamgl.connectors.layout import Layout
from streamgl.connectors.notes import Notes, listing, quote
from streamgl.connectors.schema.quantities import check_one_quantity
from streamgl.connectors.schema.roles import Head, Roles
from streamgl.inputs.numbers import BLANKS, parse_number
from streamgl.inputs.timestamps import DAY, UNITS, looks_like_date, parse_numbers, parse_time

_DOUBLE = pa.float64()
_MOST_MARKERS = 64
# A time, however damaged, and no label such as Total or 25%.
_STAMP = re.compile(r"^\d[^%]*$|\d:\d\d|^#|^NaT$")


def read_frame(frame: Any, layout: Layout, notes: Notes, needs_time: bool = False) -> Iterator[Block]:
    """The blocks in a pandas or Polars dataframe or an Arrow table, wide or long. Node names become text."""
    table = pa.table(frame)
    batches = table.to_batches(max(BLOCK_CELLS // max(table.num_columns, 1), 1))
    return read_batches("the dataframe", batches, layout, notes, needs_time)


def read_batches(
    place: str, batches: Iterable[Any], layout: Layout, notes: Notes, needs_time: bool = False
) -> Iterator[Block]:
    """The blocks in Arrow record batches that share a schema."""
    batches = (_flat(batch) for batch in batches if batch.num_rows)
    if (first := next(batches, None)) is None:
        return
    check_width(place, first.num_columns)
    cells = [_as_text(column[: Head.rows_for(first.num_columns)]) for column in first.columns]
    roles = Head(place, [name.strip() for name in first.schema.names], cells).assign(
        layout, notes, needs_time
    )
    converter = Converter(place, roles, layout, notes)
    done = 0
    for batch in chain([first], batches):
        yield converter.convert(dict(enumerate(batch.columns)), lambda row: f"row {done + row + 1:,}")  # noqa: B023
        done += batch.num_rows
    converter.finish()


class Converter:
    """Reads the columns of one table by their roles, and accounts for the cells and rows of no use."""

    def __init__(self, place: str, roles: Roles, layout: Layout, notes: Notes) -> None:
        self._place, self._roles, self._layout, self._notes = place, roles, layout, notes
        self.decimal = "."
        self.markers = {*BLANKS, *layout.missing}  # grows with the words found in place of readings
        self.wordy: set[int] = set()  # the columns with other words, which a parser should leave as text
        # A column becomes a node with its first reading, so that one of words or blanks never does.
        self._awake: Flags = np.zeros(len(roles.values), bool)
        self._nodes: tuple[str, ...] = ()
        notes.tell(place, roles.describe())

    def convert(self, columns: dict[int, Any], locate: Callable[[int], str]) -> Block:
        """The block in `columns`, which are Arrow arrays by position. `locate` names a row in messages."""
        roles = self._roles
        values = _matrix([self._numbers(columns[column], column, locate) for column in roles.values])
        blank_out(values, self._layout)
        present = np.isfinite(values)
        filled = np.asarray(present.any(axis=1))
        times = None if roles.time is None else self._times(columns[roles.time])
        if times is not None and roles.clock:
            clock = sum(_each_distinct(columns[column], read) for column, read in roles.clock.items())
            # A date at midnight in the first rows may yet turn out to have its own time of day.
            times = np.where(times % DAY == 0, times + clock, times)
        keep = filled if times is None else np.isfinite(times)
        if roles.time is not None and not keep.all():
            if not roles.needs_time:
                is_label = sum(_each_distinct(columns[column], _is_label) for column in roles.times)
                if (untimed := filled & ~keep & (is_label == 0)).any():
                    self._notes.tell(self._place, "rows with no readable time are learned without one")
                keep |= untimed
            self._skip(filled & ~keep, "no readable time", roles.times, columns, locate)

        if roles.node is None:
            if not keep.all():
                values, present, times = values[keep], present[keep], None if times is None else times[keep]
            return self._samples(values, present, times)
        assert times is not None
        devices, codes = _dictionary(columns[roles.node])
        for column in roles.subnodes:
            pairs, codes = _pairs(devices, codes, columns[column])
            devices = [f"{device}.{part}" if device and part else device for device, part in pairs]
        named = np.array(list(map(bool, devices)), bool)[codes]
        self._skip(filled & keep & ~named, "no node", [roles.node], columns, locate)
        for column in roles.quantities:
            names = [roles.names[each] for each in (*roles.nodes, column)]
            check_one_quantity(
                self._place, self._notes, names, *_pairs(devices, codes, columns[column]), times
            )
        if not (keep := keep & named).all():
            codes, values, times = codes[keep], values[keep], times[keep]
        return device_readings(self._layout, devices, codes, values, times)

    def _samples(self, values: Floats, present: Flags, times: Floats | None) -> Samples:
        if not self._awake.all():
            self._awake |= present.any(axis=0)
            names = (self._roles.names[column] for column in self._roles.values)
            self._nodes = tuple(name for name, awake in zip(names, self._awake, strict=True) if awake)
            values = values if self._awake.all() else values[:, self._awake]
        return Samples(self._nodes, values, times)

    def finish(self) -> None:
        """Name the columns that never held a reading."""
        if self._roles.node is None and not self._awake.all():
            names = [self._roles.names[self._roles.values[index]] for index in np.flatnonzero(~self._awake)]
            self._notes.tell(self._place, f"found no numbers in {listing(names)}")

    def _numbers(self, array: Any, column: int, locate: Callable[[int], str]) -> Any:
        """`array` as Arrow doubles."""
        if array.type == _DOUBLE:
            return array
        if self.decimal == "." and _is_text(array.type):
            array = _cast_to_any(array, _DOUBLE)
        if _is_numeric(array.type):
            return array.cast(_DOUBLE, safe=False)
        cells, codes = _dictionary(array)
        parsed = [math.nan if cell in self.markers else parse_number(cell, self.decimal) for cell in cells]
        numbers = np.array(parsed, float)
        unreadable = np.array([number is None for number in parsed], bool)
        if len(rows := np.flatnonzero(unreadable[codes])):
            example = f"{quote(cells[codes[rows[0]]])}, not a number, in {quote(self._roles.names[column])}"
            self._notes.skip("cells that are not numbers", len(rows), self._at(locate, rows), example)
        words = {cells[index] for index in np.flatnonzero(np.isnan(numbers) & ~unreadable)} - self.markers
        if words and np.isfinite(numbers).any() and len(self.markers) + len(words) <= _MOST_MARKERS:
            self.markers |= words
            self._notes.tell(self._place, f"read {listing(sorted(words))} as a missing reading")
        elif words:
            self.wordy.add(column)
        return _doubles(numbers[codes])

    def _times(self, array: Any) -> Floats:
        time_format = self._roles.time_format
        if pa.types.is_date(array.type):
            array = array.cast(pa.timestamp("ms"))
        if _is_text(array.type) and time_format is None:
            array = _cast_to_any(array, _DOUBLE, pa.timestamp("us", "UTC"), pa.timestamp("us"))
        if pa.types.is_timestamp(array.type) or pa.types.is_duration(array.type):
            return _vector(array.cast(pa.int64())) / UNITS[array.type.unit][0]
        if _is_numeric(array.type):
            return parse_numbers(_vector(array), time_format)
        return _each_distinct(array, lambda cell: parse_time(cell, time_format))

    def _skip(
        self, bad: Flags, lack: str, shown: list[int], columns: dict[int, Any], locate: Callable[[int], str]
    ) -> None:
        if len(rows := np.flatnonzero(bad)):
            cells = {self._roles.names[c]: _as_text(columns[c].slice(int(rows[0]), 1))[0] for c in shown}
            found = (f"{quote(cell)} in the column {quote(name)}" for name, cell in cells.items())
            example = f"a row with {lack}: {' and '.join(found)}"
            self._notes.skip(f"rows with {lack}", len(rows), self._at(locate, rows), example)

    def _at(self, locate: Callable[[int], str], rows: Ints) -> str:
        return f"{self._place}, {locate(int(rows[0]))}"


def _is_label(cell: str) -> bool:
    return not (cell in BLANKS or _STAMP.search(cell) or looks_like_date(cell))


def _flat(batch: Any) -> Any:
    """`batch` with the fields of structs as columns, under dotted paths."""
    while any(map(pa.types.is_struct, batch.schema.types)):
        (batch,) = pa.Table.from_batches([batch]).flatten().to_batches()
    return batch


def _is_numeric(kind: Any) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind))


def _is_text(kind: Any) -> bool:
    return kind in (pa.string(), pa.large_string())


def _cast_to_any(array: Any, *kinds: Any) -> Any:
    for kind in kinds:
        try:
            array[:1].cast(kind)  # a cast that fails reads the whole array first
            return array.cast(kind)
        except pa.ArrowInvalid:
            continue
    return array


def _as_text(array: Any) -> list[str]:
    if pa.types.is_timestamp(array.type):
        array = array.cast(pa.timestamp(array.type.unit))  # zones would need a time-zone database
    try:
        cells = array.cast(pa.string()).to_pylist()
    except pa.ArrowException:
        cells = [None if cell is None else str(cell) for cell in array.to_pylist()]
    return [(cell or "").strip() for cell in cells]


# Arrow's usual ways to and from NumPy import pandas, which takes longer than a small file does.


def _matrix(arrays: list[Any]) -> Floats:
    batch = pa.RecordBatch.from_arrays(arrays, [""] * len(arrays))
    if not batch.num_rows:
        return np.empty((0, len(arrays)))
    matrix: Floats = np.require(batch.to_tensor(null_to_nan=True).to_numpy(), requirements="W")
    return matrix


def _vector(array: Any) -> Floats:
    return _matrix([array.cast(_DOUBLE, safe=False)])[:, 0]


def _doubles(vector: Floats) -> Any:
    return pa.Array.from_buffers(_DOUBLE, len(vector), [None, pa.py_buffer(vector)])


def _dictionary(array: Any) -> tuple[list[str], Ints]:
    """The distinct cells as text, and the position of each row's among them."""
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    encoded = array.dictionary_encode(null_encoding="encode")
    return _as_text(encoded.dictionary), np.from_dlpack(encoded.indices).astype(np.int64)


def _pairs(names: list[str], codes: Ints, array: Any) -> tuple[list[tuple[str, str]], Ints]:
    """As `_dictionary`, for a column that is already coded together with another."""
    cells, more = _dictionary(array)
    found, codes = np.unique(codes * len(cells) + more, return_inverse=True)
    return [(names[code // len(cells)], cells[code % len(cells)]) for code in found.tolist()], codes


def _each_distinct(array: Any, parse: Callable[[str], float]) -> Floats:
    cells, codes = _dictionary(array)
    return np.array(list(map(parse, cells)), float)[codes]
