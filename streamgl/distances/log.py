"""The latest samples, in order and contiguous."""

import numpy as np

from streamgl.arrays import Floats, Ints

_FEWEST_SPARE = 1024  # readings


class SampleLog:
    """Rows are never overwritten, so what `rows` gave earlier stays as it was."""

    def __init__(self, rows: Floats) -> None:
        self._buffer = rows
        self._start = 0
        self._stop: int = len(rows)
        self.width: int = rows.shape[1]

    def __len__(self) -> int:
        return self._stop - self._start

    @property
    def rows(self) -> Floats:
        """Samples x nodes, oldest first, with NaN for missing readings."""
        return self._buffer[self._start : self._stop, : self.width]

    def append(self, samples: Floats) -> None:
        if self._stop + len(samples) > len(self._buffer):
            self._move(
                len(self) + len(samples) + max(len(self) // 4, _FEWEST_SPARE // (self.width + 1)),
                self._buffer.shape[1],
            )
        self._buffer[self._stop : self._stop + len(samples), : self.width] = samples
        self._stop += len(samples)

    def keep_latest(self, count: int) -> None:
        self._start = max(self._start, self._stop - count)

    def add_nodes(self, count: int) -> None:
        if self.width + count > self._buffer.shape[1]:
            self._move(len(self), self.width + count + self.width // 8)
        self._buffer[:, self.width : self.width + count] = np.nan
        self.width += count

    def keep_nodes(self, nodes: Ints) -> None:
        self._buffer = self.rows.take(nodes, axis=1)
        self._start, (self._stop, self.width) = 0, self._buffer.shape

    def _move(self, height: int, width: int) -> None:
        rows = self.rows
        self._buffer = np.empty((height, width))
        self._buffer[: len(rows), : self.width] = rows
        self._start, self._stop = 0, len(rows)
