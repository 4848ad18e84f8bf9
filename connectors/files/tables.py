"""Arrow's arrays as a table: those of delimited text, Parquet and dataframes."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from streamgl.arrays import Floats
from streamgl.connectors.blocks import BLOCK_CELLS, Block
from streamgl.connectors.schema.reader import BAD_CELLS, Reader
from streamgl.connectors.schema.roles import Head, distinct
from streamgl.connectors.schema.timing import NESTED, Coded, merged
from streamgl.inputs.timestamps import UNITS, parse_numbers

_DOUBLE = pa.float64()


def read_frame(frame: Any, reader: Reader) -> Iterator[Block]:
    """The blocks in a pandas or Polars dataframe or an Arrow table, wide or long. Node names become text."""
    reader.open("the dataframe")
    table = pa.table(frame)
    return read_batches(table.to_batches(max(BLOCK_CELLS // max(table.num_columns, 1), 1)), reader)


def read_batches(batches: Iterable[Any], reader: Reader) -> Iterator[Block]:
    """The blocks in Arrow record batches that share a schema."""
    keys: tuple[str, ...] = ()
    done = 0
    for batch in (_flat(batch) for batch in batches if batch.num_rows):
        if not done:
            reader.check_width(batch.num_columns)
            keys = distinct([name.strip() for name in batch.schema.names])
            reader.judge(
                Head(keys, [_as_text(column[: Head.rows_for(len(keys))]) for column in batch.columns])
            )
        yield convert(dict(zip(keys, batch.columns, strict=True)), reader, partial(_row, done))
        done += batch.num_rows


def _row(done: int, row: int) -> str:
    return f"row {done + row + 1:,}"


def convert(
    arrays: Mapping[Any, Any],
    reader: Reader,
    locate: Callable[[int], str],
    are_samples: Callable[[list[int]], list[bool]] = lambda rows: [True] * len(rows),
) -> Block:
    """The block in `arrays`, with what is of no use accounted for. `locate` names a row in messages.

    In a table with no times, `are_samples` tells rows in which every reading is missing from mere padding.
    """
    table = _Arrays(arrays, reader.cells.decimal == ",")
    rows = reader.read(table)
    if rows.times is None and rows.keys and (empty := np.flatnonzero(~rows.filled).tolist()):
        rows.keep[empty] = are_samples(empty)
    for kind, where, explain in rows.faults:
        example = f"a {'cell' if kind == BAD_CELLS else 'row'}: {explain(int(where[0]))}"
        reader.notes.skip(kind, len(where), f"{reader.place}, {locate(int(where[0]))}", example)
    return reader.block(table, rows)


class _Arrays:
    def __init__(self, arrays: Mapping[Hashable, Any], has_decimal_commas: bool) -> None:
        self._arrays, self.keys, self._has_decimal_commas = arrays, tuple(arrays), has_decimal_commas
        self._coded: dict[Hashable, Coded] = {}

    def __len__(self) -> int:
        return len(self._arrays[self.keys[0]])

    def numbers(self, keys: Sequence[Hashable]) -> tuple[Floats, list[int]]:
        arrays, wordy = [self._arrays[key] for key in keys], []
        for at, array in enumerate(arrays):
            if array.type == _DOUBLE:
                continue
            if _is_text(array.type) and not self._has_decimal_commas:
                array = _cast_to_any(array, _DOUBLE)
            arrays[at] = (
                array.cast(_DOUBLE, safe=False) if _is_numeric(array.type) else pa.nulls(len(array), _DOUBLE)
            )
            wordy += [] if _is_numeric(array.type) else [at]
        return _matrix(arrays) if arrays and len(self) else np.empty((len(self), len(keys))), wordy

    def coded(self, key: Hashable) -> Coded:
        if key not in self._coded:
            array = self._arrays[key]
            array = array.dictionary_decode() if pa.types.is_dictionary(array.type) else array
            try:
                encoded = array.dictionary_encode(null_encoding="encode")
                texts, codes = _as_text(encoded.dictionary), np.from_dlpack(encoded.indices).astype(np.int64)
            except (pa.ArrowException, TypeError):  # lists, maps and extension types
                texts, codes = _as_text(array), np.arange(len(array))
            self._coded[key] = merged(texts, codes)
        return self._coded[key]

    def times(self, key: Hashable, time_format: str | None) -> Floats | None:
        array = self._arrays[key]
        if pa.types.is_date(array.type):
            array = array.cast(pa.timestamp("ms"))
        if _is_text(array.type) and time_format is None:
            array = _cast_to_any(array, _DOUBLE, pa.timestamp("us", "UTC"), pa.timestamp("us"))
        if pa.types.is_timestamp(array.type) or pa.types.is_duration(array.type):
            return _vector(array.cast(pa.int64())) / UNITS[array.type.unit][0]
        return parse_numbers(_vector(array), time_format) if _is_numeric(array.type) else None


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
    zone = ""
    if pa.types.is_timestamp(array.type):  # without its zone, which would need a time-zone database
        array, zone = array.cast(pa.timestamp(array.type.unit)), "Z" if array.type.tz else ""
    if pa.types.is_nested(array.type):
        return [NESTED] * len(array)
    try:
        cells = (array if isinstance(array, pa.ExtensionArray) else array.cast(pa.string())).to_pylist()
    except pa.ArrowException:
        cells = array.to_pylist()
    return ["" if cell is None else str(cell).strip() + zone for cell in cells]


# Arrow's usual ways to and from NumPy import pandas, which takes longer than a small file does.


def _matrix(arrays: list[Any]) -> Floats:
    batch = pa.RecordBatch.from_arrays(arrays, [""] * len(arrays))
    matrix: Floats = np.require(batch.to_tensor(null_to_nan=True).to_numpy(), requirements="W")
    return matrix


def _vector(array: Any) -> Floats:
    return _matrix([array.cast(_DOUBLE, safe=False)])[:, 0] if len(array) else np.empty(0)
