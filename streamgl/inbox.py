"""Samples that came a few at a time, waiting to be learned as a block."""

import math
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from streamgl.arrays import Floats
from streamgl.tables import Nodes, pack_readings

_READINGS = 1 << 16
_MOST_ROWS = 128


class Inbox:
    """Rows over fixed columns. A dict may give any of the columns, in any order."""

    def __init__(self, columns: Nodes) -> None:
        self.columns = columns
        self.count = 0
        self._blank: dict[Hashable, Any] = dict.fromkeys(columns, math.nan)
        self.capacity = min(max(_READINGS // max(len(columns), 1), 1), _MOST_ROWS)
        self._bytes = bytearray(self.capacity * len(columns) * 8)
        self._times = [math.nan] * self.capacity

    def put(self, x: Mapping[Any, Any], time: float) -> bool:
        """Add a sample, unless it names a node that is not a column."""
        try:
            readings = {**self._blank, **x}
        except TypeError:  # not a mapping, which `as_row` explains
            return False
        if len(readings) != len(self._blank):
            return False
        pack_readings(readings, self._bytes, self.count * len(readings) * 8)
        self._times[self.count] = time
        self.count += 1
        return True

    def put_rows(self, columns: Nodes, values: Floats, times: Floats) -> bool:
        """Add rows, if they have exactly these columns and leave room."""
        stop = self.count + len(values)
        if stop >= self.capacity or (columns is not self.columns and columns != self.columns):
            return False
        self._rows()[self.count : stop] = values
        self._times[self.count : stop] = times.tolist()
        self.count = stop
        return True

    def empty(self) -> tuple[Floats, Floats]:
        """The waiting readings and their times, valid until the next are put."""
        count, self.count = self.count, 0
        return self._rows()[:count], np.array(self._times[:count])

    def _rows(self) -> Floats:
        return np.frombuffer(self._bytes).reshape(self.capacity, len(self.columns))
