"""Each sensor's readings through a stream of any length, in bounded memory and always at their true times."""

from collections.abc import Hashable, Iterable, Sequence

import numpy as np

from streamgl.arrays import Floats, Ints
from streamgl.inputs.tables import Nodes

MAX_READINGS = 1_000_000
MAX_ROWS = 10_000
_FEWEST_ROWS = 16
_FEWEST_DEPARTED = 200

# The fields of a reading. In a thinned row, each sensor's reading is from a sample of its own.
OBSERVED, EXPECTED, BAND, ALARMED, SAMPLE, TIME = range(6)


class Traces:
    """Tables of fields x rows x sensors: every reading while there is room.

    After that the latest samples stay whole, and of the older ones each sensor keeps one reading in `stride`.
    """

    def __init__(self) -> None:
        self.columns: dict[Hashable, int] = {}  # replaced, never changed, so another thread may keep it
        self.stride = 1
        self.thinned_to = 0  # the last sample that is not kept whole
        self._thinned: Floats = np.empty((TIME + 1, 0, 0))
        self._whole: Floats = np.empty((SAMPLE, 0, 0))
        self._stamps = np.empty((2, 0))  # the sample and time of each whole row
        self._n_whole = 0
        self._latest: tuple[Nodes, Ints | slice] = (), slice(0)

    def lacks(self, nodes: Nodes) -> bool:
        return nodes != self._latest[0] and not all(node in self.columns for node in nodes)

    def admit(self, present: Iterable[Hashable]) -> None:
        """Give a column to each of `present`, and keep those of as many others, the latest to have come."""
        nodes = dict.fromkeys(present)
        departed = [node for node in self.columns if node not in nodes]
        forgotten = set(departed[: -max(len(nodes), _FEWEST_DEPARTED)])
        kept = {node: column for node, column in self.columns.items() if node not in forgotten}
        self.columns = {node: column for column, node in enumerate(kept | nodes)}
        tables = []
        for table in (self._thinned, self._whole[:, : self._n_whole]):
            tables.append(np.full((*table.shape[:2], len(self.columns)), np.nan))
            tables[-1][..., : len(kept)] = table[..., list(kept.values())]
        self._thinned, self._whole = tables
        self._latest = (), slice(0)

    def add(self, nodes: Nodes, fields: Sequence[Floats], stamps: Floats, share: float) -> None:
        """Append rows: the fields before SAMPLE, each rows x `nodes`, and (samples, times) x rows."""
        most = max(int(share * min(MAX_READINGS / max(len(self.columns), 1), MAX_ROWS)), _FEWEST_ROWS)
        columns, done = self._columns_of(nodes), 0
        while done < stamps.shape[1]:
            if self._n_whole + self._thinned.shape[1] >= most:
                self._thin(most)
            if self._n_whole == self._whole.shape[1]:
                self._resize(min(2 * (self._n_whole + stamps.shape[1]), most))
            room = min(self._whole.shape[1], most - self._thinned.shape[1]) - self._n_whole
            count = min(room, stamps.shape[1] - done)
            rows = slice(self._n_whole, self._n_whole + count)
            if len(nodes) < len(self.columns):
                self._whole[:, rows] = np.nan
            for table, values in zip(self._whole, fields, strict=True):
                table[rows, columns] = values[done : done + count]
            self._stamps[:, rows] = stamps[:, done : done + count]
            self._n_whole, done = rows.stop, done + count

    def of(self, node: Hashable) -> Floats:
        """A copy of one sensor's fields x readings, in order."""
        column, count = self.columns[node], self._n_whole
        whole = np.concatenate([self._whole[:, :count, column], self._stamps[:, :count]])
        trace = np.concatenate([self._thinned[..., column], whole], axis=1)
        return trace[:, np.isfinite(trace[SAMPLE])]

    def _columns_of(self, nodes: Nodes) -> Ints | slice:
        if nodes != self._latest[0]:
            in_order = nodes == tuple(self.columns)
            self._latest = nodes, slice(None) if in_order else np.array([self.columns[n] for n in nodes], int)
        return self._latest[1]

    def _resize(self, n_rows: int) -> None:
        whole, stamps, count = self._whole, self._stamps, self._n_whole
        self._whole, self._stamps = np.empty((SAMPLE, n_rows, len(self.columns))), np.empty((2, n_rows))
        self._whole[:, :count], self._stamps[:, :count] = whole[:, :count], stamps[:, :count]

    def _thin(self, most: int) -> None:
        """Leave at most a quarter of `most` rows whole, and half of them thinned."""
        kept = min(most // 4, self._n_whole)
        old, new = slice(self._n_whole - kept), slice(self._n_whole - kept, self._n_whole)
        if old.stop:
            self.stride, self.thinned_to = max(self.stride, 2), int(self._stamps[0, old.stop - 1])
            stamps = np.broadcast_to(self._stamps[:, old, None], (2, old.stop, len(self.columns)))
            rows = _most_telling([*self._whole[:, old], *stamps], self._stamps[0, old], self.stride)
            self._thinned = np.concatenate([self._thinned, rows], axis=1)
        self._whole[:, :kept], self._stamps[:, :kept] = self._whole[:, new], self._stamps[:, new]
        self._n_whole = kept
        if self._whole.shape[1] > most:
            self._resize(most)
        while self._thinned.shape[1] > most // 2:
            self.stride *= 2
            samples = np.fmax.reduce(self._thinned[SAMPLE], axis=1, initial=0)
            self._thinned = _most_telling(list(self._thinned), samples, self.stride)


def _most_telling(fields: list[Floats], samples: Floats, stride: int) -> Floats:
    """Of each `stride` samples, each sensor's worst reading under an alarm, or else its latest.

    Always taking the worst would make a healthy sensor look wrong throughout a long stream.
    """
    observed, columns = fields[OBSERVED], np.arange(fields[OBSERVED].shape[1])
    starts = np.flatnonzero(np.diff(samples // stride, prepend=-1))
    rank = np.isfinite(observed).astype(np.float32)
    alarmed = np.nonzero(fields[ALARMED] > 0)
    with np.errstate(all="ignore"):
        rank[alarmed] += 1 + np.fmax(np.abs(observed[alarmed] - fields[EXPECTED][alarmed]), 0)
    best = np.repeat(np.maximum.reduceat(rank, starts), np.diff(starts, append=len(rank)), axis=0)
    chosen = np.maximum.reduceat((rank == best) * np.arange(len(rank), dtype=np.int32)[:, None], starts)
    return np.array([field[chosen, columns] for field in fields])
