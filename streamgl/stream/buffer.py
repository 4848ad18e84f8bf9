"""Samples that wait to be learned as a block, until the block is whole or someone reads."""

import functools
import math
import struct
from collections.abc import Callable, Hashable, Mapping
from typing import Any

import numpy as np

from streamgl.arrays import Floats
from streamgl.inputs.tables import Nodes, pack_readings
from streamgl.kernels.simd import LANES
from streamgl.preprocess.running import Room, room_in
from streamgl.stream.schedule import AFRESH_EVERY

_READINGS = 1 << 19


def capacity_for(columns: Nodes) -> int:
    """Blocks end at multiples of this, a power of two. Up to `AFRESH_EVERY`, they need no calibration."""
    return max(min(_READINGS >> len(columns).bit_length(), AFRESH_EVERY), 1)


class SampleBuffer:
    """Rows over fixed columns. A dict may give any of the columns, in any order.

    For a reader, the engine may `take` the first rows ahead of the block. Those have a `retention`, and their
    `scores` lie end to end.
    """

    def __init__(self, columns: Nodes) -> None:
        self.columns = columns
        self.count = 0
        self.capacity = capacity_for(columns)
        self.rows = np.empty((self.capacity, len(columns)))
        self.times = np.empty(self.capacity)
        self.scores = np.empty(self.rows.size + LANES)
        self.retention: list[float] = []
        self._views: dict[int, tuple[Floats, Floats, Room]] = {}
        self._names = list(columns)  # a dict's keys go into a list faster than into a tuple
        self._pack: Callable[..., None] = struct.Struct(f"{len(columns)}d").pack_into

    @functools.cached_property
    def _blank(self) -> dict[Hashable, Any]:
        return dict.fromkeys(self.columns, math.nan)

    def put(self, x: Mapping[Any, Any], time: float) -> bool:
        """Add a sample, unless it names a node that is not a column."""
        names, readings, count = self._names, x, self.count
        if type(x) is not dict or [*x] != names:
            try:
                readings = {**self._blank, **x}
            except TypeError:  # not a mapping, which `as_row` explains
                return False
            if len(readings) != len(names):
                return False
        offset = count * len(names) * 8
        try:
            self._pack(self.rows, offset, *readings.values())
        except struct.error:
            pack_readings(dict(readings), self.rows, offset)
        self.times[count], self.count = time, count + 1
        return True

    def put_rows(self, values: Floats, times: Floats) -> None:
        rows = slice(self.count, self.count + len(values))
        self.rows[rows], self.times[rows], self.count = values, times, rows.stop

    def since(self, start: int) -> tuple[Floats, Floats, Room]:
        """The rows from `start`, their times, and room for their scores.

        The views are kept for later blocks, since making them takes longer than standardising a sample.
        """
        views = self._views.get(start)
        if views is None or start + len(views[1]) != self.count:
            rows, times = self.rows[start : self.count], self.times[start : self.count]
            views = self._views[start] = rows, times, room_in(self.scores[start * len(self.columns) :], rows)
        return views
