"""Dicts, arrays and dataframes become float arrays here, or are refused with the cause and place."""

import math
import struct
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, NamedTuple, cast

import numpy as np

from streamgl.arrays import Floats
from streamgl.errors import InputError
from streamgl.inputs.numbers import BLANKS, decimal_marks, is_number, parse_number
from streamgl.inputs.times import all_to_seconds

Nodes = tuple[Hashable, ...]


class Table(NamedTuple):
    """Samples x nodes, NaN where a reading is missing; and the samples' times in seconds, if any.

    It counts as checked: whatever takes a table takes one of these as it is.
    """

    nodes: Nodes
    values: Floats
    times: Floats | None


def as_row(x: Mapping[Any, Any]) -> tuple[Nodes, Floats]:
    """The names and the readings of one sample."""
    if not hasattr(x, "items"):
        raise InputError(f"a sample must be a dict from node to reading, not {type(x).__name__}")
    readings = x if type(x) is dict else dict(x)
    row = np.empty(len(readings))
    pack_readings(readings, row, 0)
    return tuple(readings), row


def pack_readings(readings: dict[Any, Any], into: Any, offset: int) -> None:
    """Write a dict's values into a buffer as float64. Each slower way is tried only if the faster refuses."""
    layout = f"{len(readings)}d"
    try:
        struct.pack_into(layout, into, offset, *readings.values())
    except struct.error:
        try:
            struct.pack_into(layout, into, offset, *[math.nan if v is None else v for v in readings.values()])
        except struct.error:
            struct.pack_into(layout, into, offset, *map(_as_reading, readings.values(), readings))


def as_table(table: Any, t: Any = None, nodes: Iterable[Hashable] | None = None) -> Table:
    """An array, nested lists or a dataframe. `nodes` names an array's columns; `t` may name a dataframe's."""
    if isinstance(table, Table):
        return table
    if hasattr(table, "columns"):
        if nodes is not None:
            raise InputError("nodes= names the columns of an array; a dataframe's nodes are its column names")
        table, t, nodes = _split_frame(table, t)
    if isinstance(table, np.ma.MaskedArray):
        table = np.ma.filled(table.astype(float), np.nan)
    try:
        values = np.asarray(table)
    except ValueError:
        raise InputError("the rows of a table must all have the same length") from None
    if values.ndim != 2:
        raise InputError(f"a table must be 2-D, samples x nodes, not of shape {values.shape}")
    names = tuple(range(values.shape[1]) if nodes is None else nodes)
    if len(names) != values.shape[1]:
        raise InputError(f"the table has {values.shape[1]} columns, but nodes= names {len(names)}")
    if values.dtype.kind not in "fiub":
        values = _parse(values, names)
    times = None if t is None else all_to_seconds(t, len(values))
    return Table(names, values.astype(np.float64, copy=False), times)


def like_table(table: Any, nodes: Nodes, values: Floats) -> Any:
    """`values` in the form of `table`: an array, or the same dataframe with those columns replaced."""
    if not hasattr(table, "columns"):
        return values
    import narwhals

    frame = narwhals.from_native(table, eager_only=True)
    backend, names = narwhals.get_native_namespace(frame), cast(tuple[str, ...], nodes)
    columns = (narwhals.new_series(*column, backend=backend) for column in zip(names, values.T, strict=True))
    return frame.with_columns(*columns).to_native()


def require_distinct(nodes: Nodes) -> None:
    if len(set(nodes)) < len(nodes):
        raise InputError(f"the node {Counter(nodes).most_common(1)[0][0]!r} names more than one column")


def _split_frame(native: Any, t: Any) -> tuple[Any, Any, Nodes]:
    """The readings, times and nodes of a dataframe. A column or index of dates is the time, never a node."""
    import narwhals

    try:
        frame = narwhals.from_native(native, eager_only=True)
    except (TypeError, narwhals.exceptions.DuplicateError) as error:
        raise InputError(f"cannot read this {type(native).__name__} as a table: {error}") from None
    # Asking for the schema costs more than learning a short, wide table, so plain numbers skip it.
    is_plain = all(getattr(kind, "kind", "O") in "fiub" for kind in set(getattr(native, "dtypes", [None])))
    dated = (
        []
        if is_plain
        else [n for n, kind in frame.schema.items() if kind in (narwhals.Datetime, narwhals.Date)]
    )
    if isinstance(t, str):
        if t not in frame.columns:
            raise InputError(f"t={t!r} is not a column of the table")
        dated, t = list({*dated, t}), frame.get_column(t).to_numpy()
    elif t is None and len(dated) > 1:
        raise InputError(
            f"the columns {dated} all hold dates; keep only one, or tell a learner which is the time with t="
        )
    elif t is None and dated:
        t = frame.get_column(dated[0]).to_numpy()
    elif t is None:
        index: Any = narwhals.maybe_get_index(frame)
        if (kind := getattr(index, "inferred_type", "")) in ("datetime64", "date", "period"):
            t = np.asarray(index.to_timestamp() if kind == "period" else index, "datetime64[us]")
    if dated:
        frame = frame.drop(dated)
    return native.to_numpy() if is_plain and not dated else frame.to_numpy(), t, tuple(frame.columns)


def _parse(cells: np.ndarray, nodes: Nodes) -> Floats:
    if cells.dtype.kind in "cmM":
        raise InputError(f"readings must be real numbers, not {cells.dtype}")
    values = np.empty(cells.shape)
    for column, node in enumerate(nodes):
        try:
            values[:, column] = cells[:, column]
        except (TypeError, ValueError, OverflowError):
            values[:, column] = [
                _as_reading(cell, node, row) for row, cell in enumerate(cells[:, column].tolist())
            ]
    return values


def _as_reading(value: Any, node: Hashable, row: int | None = None) -> float:
    fault = "is not a number"
    try:
        return float(value)
    except OverflowError:
        return math.nan
    except (TypeError, ValueError):
        text = value.strip() if isinstance(value, str) else None
        if value is None or type(value).__name__ == "NAType" or text in BLANKS:
            return math.nan
        if text and is_number(text):
            if decimal_marks([text])[1] is None:
                return parse_number(text) or 0.0
            fault = "has a comma that may mark decimals or thousands"
    place = "" if row is None else f" in row {row}"
    raise InputError(f"the reading of {node!r}{place} {fault}: {value!r:.80}")
