"""Samples that came one at a time, waiting to be learned as a block."""

import math
import struct
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from streamgl.arrays import Floats
from streamgl.tables import Nodes, as_row

_READINGS = 1 << 16
_MOST_ROWS = 128


class Inbox:
    """Rows over fixed columns. A dict may give any of the columns, in any order."""

    def __init__(self, columns: Nodes) -> None:
        self.columns = columns
        self.count = 0
        self._blank: dict[Hashable, Any] = dict.fromkeys(columns, math.nan)
        self._row = struct.Struct(f"{len(columns)}d")
        self.capacity = min(max(_READINGS // max(len(columns), 1), 1), _MOST_ROWS)
        self._bytes = bytearray(self.capacity * self._row.size)
        self._times = [math.nan] * self.capacity

    def put(self, x: Mapping[Any, Any], time: float) -> bool:
        """Add a sample, unless it names a node that is not a column."""
        try:
            readings = {**self._blank, **x}
        except TypeError:
            readings = {**self._blank, **dict(zip(*as_row(x), strict=True))}
        if len(readings) != len(self._blank):
            return False
        start = self.count * self._row.size
        try:
            self._row.pack_into(self._bytes, start, *readings.values())
        except struct.error:
            self._put_irregular(readings, start)
        self._times[self.count] = time
        self.count += 1
        return True

    def empty(self) -> tuple[Floats, Floats]:
        """The waiting readings and their times, valid until the next `put`."""
        count, self.count = self.count, 0
        values = np.frombuffer(self._bytes, count=count * len(self.columns)).reshape(count, len(self.columns))
        return values, np.array(self._times[:count])

    def _put_irregular(self, readings: dict[Hashable, Any], start: int) -> None:
        try:  # None is the usual reason, and `as_row` is slow
            self._row.pack_into(
                self._bytes, start, *[math.nan if v is None else v for v in readings.values()]
            )
        except struct.error:
            self._row.pack_into(self._bytes, start, *as_row(readings)[1].tolist())
