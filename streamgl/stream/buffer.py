"""Samples that wait to be learned as a block, until the block is whole or someone reads."""

import functools
import math
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from streamgl.arrays import Floats
from streamgl.inputs.tables import Nodes, pack_readings
from streamgl.stream.schedule import AFRESH_EVERY

_READINGS = 1 << 19


def capacity_for(columns: Nodes) -> int:
    """Blocks end at multiples of this, a power of two. Up to `AFRESH_EVERY`, they need no calibration."""
    return max(min(_READINGS >> len(columns).bit_length(), AFRESH_EVERY), 1)


class SampleBuffer:
    """Rows over fixed columns. A dict may give any of the columns, in any order."""

    def __init__(self, columns: Nodes) -> None:
        self.columns = columns
        self.count = 0
        self.capacity = capacity_for(columns)
        self._rows = np.empty((self.capacity, len(columns)))
        self._times = np.empty(self.capacity)

    @functools.cached_property
    def _blank(self) -> dict[Hashable, Any]:
        return dict.fromkeys(self.columns, math.nan)

    def put(self, x: Mapping[Any, Any], time: float) -> bool:
        """Add a sample, unless it names a node that is not a column."""
        try:
            readings = {**self._blank, **x}
        except TypeError:  # not a mapping, which `as_row` explains
            return False
        if len(readings) != len(self.columns):
            return False
        pack_readings(readings, self._rows, self.count * len(readings) * 8)
        self._times[self.count] = time
        self.count += 1
        return True

    def put_rows(self, values: Floats, times: Floats) -> None:
        rows = slice(self.count, self.count + len(values))
        self._rows[rows], self._times[rows], self.count = values, times, rows.stop

    def empty(self) -> tuple[Floats, Floats]:
        """The waiting readings and their times, valid until the next are put."""
        count, self.count = self.count, 0
        return self._rows[:count], self._times[:count]
