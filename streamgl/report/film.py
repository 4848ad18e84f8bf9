"""A network's edges through a stream of any length, as a bounded number of evenly spaced frames."""

import sys
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from streamgl.edge_set import EdgeSet

MAX_EDGES_DRAWN = 40_000  # in one frame
_EDGES_A_FRAME = 2000  # past this on average, a film has fewer frames
_FEWEST_FRAMES = 8


class Moment(NamedTuple):
    """How many samples had been learned, and the time of the last, if it had one."""

    sample: int
    time: float | None


@dataclass(frozen=True)
class Frame:
    moment: Moment
    edges: EdgeSet  # the strongest MAX_EDGES_DRAWN
    n_edges: int
    changed: int | None = None  # edges gained or lost since the frame before

    def after(self, earlier: "Frame") -> "Frame":
        return replace(self, changed=_count_changed(earlier.edges, self.edges))


class Film:
    """A frame at each multiple of `stride` samples, and the latest seen.

    With more than `most` frames, every other one goes and the stride doubles.
    """

    def __init__(self, most: int, stride: int) -> None:
        self._most = most
        self._stride = stride
        self._frames: list[Frame] = []
        self._n_edges = 0
        self.latest: Frame | None = None

    @property
    def frames(self) -> list[Frame]:
        kept = self._frames
        return [*kept] if self.latest is None or (kept and kept[-1] is self.latest) else [*kept, self.latest]

    def room(self, sample: int, share: float) -> int:
        """How many samples after `sample` the next frame is due, given a `share` of the usual memory."""
        return self._stride - sample % self._stride if share * self._most >= 1 else sys.maxsize

    def add(self, moment: Moment, edges: EdgeSet, share: float) -> None:
        if self.latest is not None and self.latest.moment.sample == moment.sample:
            return
        self.latest = Frame(moment, _strongest(edges), edges.n_edges)
        if self.room(moment.sample - 1, share) > 1:
            return
        if self._frames:
            self.latest = self.latest.after(self._frames[-1])
        self._frames.append(self.latest)
        self._n_edges += self.latest.edges.n_edges
        while len(self._frames) > share * self._most or (
            len(self._frames) > _FEWEST_FRAMES and self._n_edges > share * self._most * _EDGES_A_FRAME
        ):
            self._halve()

    def _halve(self) -> None:
        self._stride *= 2
        kept = [frame for frame in self._frames if frame.moment.sample % self._stride == 0]
        self._frames = kept[:1] + [later.after(earlier) for earlier, later in pairwise(kept)]
        self._n_edges = sum(frame.edges.n_edges for frame in kept)
        if kept and kept[-1] is self.latest:
            self.latest = self._frames[-1]


def _strongest(edges: EdgeSet) -> EdgeSet:
    """`edges` with no more of them than a browser can animate, and without whatever it has cached."""
    arrays = edges.edge_arrays
    if edges.n_edges <= MAX_EDGES_DRAWN:
        return EdgeSet(edges.nodes, *arrays)
    kept = np.sort(np.argpartition(np.abs(arrays[2]), -MAX_EDGES_DRAWN)[-MAX_EDGES_DRAWN:])
    return EdgeSet(edges.nodes, arrays[0][kept], arrays[1][kept], arrays[2][kept])


def _count_changed(earlier: EdgeSet, later: EdgeSet) -> int:
    if earlier.nodes != later.nodes:
        before, after = ({frozenset(edge[:2]) for edge in edges.edges()} for edges in (earlier, later))
        return len(before ^ after)
    (a, b, _), (c, d, _) = earlier.edge_arrays, later.edge_arrays
    size = np.int64(len(later.nodes))
    return len(np.setxor1d(a * size + b, c * size + d, assume_unique=True))
