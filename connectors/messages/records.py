"""Dicts as a table."""

import math
import struct
from collections.abc import Hashable, Sequence
from contextlib import suppress
from itertools import chain, repeat, starmap
from operator import itemgetter
from typing import Any

import numpy as np

from streamgl.arrays import Floats
from streamgl.connectors.messages.formats import Record
from streamgl.connectors.schema.roles import Head
from streamgl.connectors.schema.timing import NESTED, Coded, merged
from streamgl.inputs.timestamps import parse_numbers

_PLAIN = {float, int, type(None)}
_LARGEST = 1e308


class Records:
    """Flat dicts, which need not all have the same `keys`."""

    def __init__(self, records: Sequence[Record], keys: tuple[Hashable, ...]) -> None:
        self._records, self.keys = records, keys
        self._coded: dict[Hashable, Coded] = {}

    def __len__(self) -> int:
        return len(self._records)

    def head(self, new: Sequence[Hashable]) -> Head:
        """The first rows, and the first that has each of the `new` keys."""
        rows = list(self._records[: Head.rows_for(len(self.keys))])
        lacking = set(new).difference(*rows)
        for record in self._records if lacking else ():
            if not lacking.isdisjoint(record):
                rows.append(record)
                lacking.difference_update(record)
        return Head(self.keys, [[as_text(row.get(key)) for row in rows] for key in self.keys], is_open=True)

    def numbers(self, keys: Sequence[Hashable]) -> tuple[Floats, list[int]]:
        if len(keys) > 1:
            with suppress(KeyError, struct.error, TypeError):
                packed = starmap(struct.Struct(f"{len(keys)}d").pack, map(itemgetter(*keys), self._records))
                values = np.frombuffer(bytearray().join(packed)).reshape(-1, len(keys))
                rows, columns = ((values == 0) | (values == 1)).nonzero()  # True and False pack as well
                places = zip(rows.tolist(), columns.tolist(), strict=True)
                if not any(type(self._records[row][keys[column]]) is bool for row, column in places):
                    return values, []
        cells = [cell for record in self._records for cell in map(record.get, keys)]
        wordy = []
        if not _PLAIN.issuperset(map(type, cells)):
            wordy = [
                at for at in range(len(keys)) if not _PLAIN.issuperset(map(type, cells[at :: len(keys)]))
            ]
            for at in wordy:
                cells[at :: len(keys)] = repeat(None, len(self))
        return _floats(cells).reshape(len(self), len(keys)), wordy

    def coded(self, key: Hashable) -> Coded:
        if key not in self._coded:
            cells = self._column(key)
            if not {str, *_PLAIN}.issuperset(map(type, cells)):
                cells = list(map(as_text, cells))
            code = {cell: at for at, cell in enumerate(dict.fromkeys(cells))}
            codes = np.fromiter(map(code.__getitem__, cells), np.int64, len(cells))
            self._coded[key] = merged(list(map(as_text, code)), codes)
        return self._coded[key]

    def times(self, key: Hashable, time_format: str | None) -> Floats | None:
        cells = self._column(key)
        return parse_numbers(_floats(cells), time_format) if _PLAIN.issuperset(map(type, cells)) else None

    def _column(self, key: Hashable) -> list[Any]:
        return list(map(dict.get, self._records, repeat(key)))


def keys_of(records: Sequence[Record]) -> tuple[Hashable, ...]:
    first = list(records[0])
    are_alike = all(map(first.__eq__, map(list, records)))
    return tuple(first if are_alike else dict.fromkeys(chain.from_iterable(records)))


def as_text(cell: Any) -> str:
    """`cell` as a table would show it."""
    if isinstance(cell, str):
        return cell.strip()
    if type(cell) is int:
        return str(cell)
    if cell is None or isinstance(cell, bool):
        return "" if cell is None else str(cell).lower()
    if isinstance(cell, float | np.floating):
        return "" if math.isnan(cell) else repr(float(cell)).removesuffix(".0")
    if isinstance(cell, list | dict):
        return NESTED
    return "" if type(cell).__name__ in ("NAType", "NaTType") else str(cell)


def _floats(cells: list[Any]) -> Floats:
    try:
        return np.array(cells, float)
    except OverflowError:
        return np.array([cell if cell is None or abs(cell) < _LARGEST else None for cell in cells], float)
