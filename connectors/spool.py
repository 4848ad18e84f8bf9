"""Samples put aside on disk, so that a table of any length can be read again in bounded memory."""

import bisect
import tempfile
from collections.abc import Hashable

import numpy as np

from streamgl.connectors.blocks import Codebook, Samples


class Spool:
    """Blocks whose nodes may differ go in. Any run of rows comes out, over all the nodes.

    >>> spool = Spool()
    >>> spool.add(Samples(("a",), np.array([[1.0]])))
    >>> spool.add(Samples(("b", "a"), np.array([[2.0, 3.0]])))
    >>> spool.nodes, spool.read(0, 2).values.tolist()
    (('a', 'b'), [[1.0, nan], [3.0, 2.0]])
    >>> spool.close()
    """

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._codebook = Codebook()
        # For each run of rows of one width: its first row, its place in the file, and that width.
        self._runs: list[tuple[int, int, int]] = []
        self._n_rows = 0
        self._has_times = False

    def __len__(self) -> int:
        return self._n_rows

    @property
    def nodes(self) -> tuple[Hashable, ...]:
        return self._codebook.nodes

    def add(self, samples: Samples) -> None:
        columns = 1 + self._codebook.encode(samples.nodes)
        rows = np.full((len(samples), 1 + len(self.nodes)), np.nan)
        rows[:, columns] = samples.values
        if samples.times is not None:
            rows[:, 0], self._has_times = samples.times, True
        end = self._file.seek(0, 2)
        if not self._runs or self._runs[-1][2] != rows.shape[1]:
            self._runs.append((self._n_rows, end, rows.shape[1]))
        self._file.write(rows.data)
        self._n_rows += len(rows)

    def read(self, start: int, stop: int) -> Samples:
        """The rows from `start` to `stop`, or to the end."""
        stop = min(stop, self._n_rows)
        rows, row = np.full((stop - start, 1 + len(self.nodes)), np.nan), start
        while row < stop:
            following = bisect.bisect(self._runs, row, key=lambda run: run[0])
            first, place, width = self._runs[following - 1]
            end = min(stop, self._runs[following][0]) if following < len(self._runs) else stop
            self._file.seek(place + 8 * width * (row - first))
            part = np.frombuffer(self._file.read(8 * width * (end - row)))
            rows[row - start : end - start, :width], row = part.reshape(-1, width), end
        return Samples(self.nodes, rows[:, 1:], rows[:, 0] if self._has_times else None)

    def close(self) -> None:
        self._file.close()
