"""A stream of any length as a bounded number of equal frames."""

from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from streamgl.arrays import Floats
from streamgl.graph import Graph
from streamgl.inputs.tables import Nodes

if TYPE_CHECKING:
    from streamgl.monitor.events import Event

# Together these keep the page under 20 MB.
MAX_FRAMES = 512
MAX_READINGS = 400_000
MAX_EDGES = 1_300_000
MAX_EVENTS = 2000

SUSPECT_SCORE = 3.0  # a healthy sensor scores about 1


class Health(IntEnum):
    HEALTHY = 0
    SUSPECT = 1
    SILENT = 2
    FAULTY = 3


@dataclass
class Frame:
    """A span of samples: the graph at its end, and for each of that graph's nodes what stood out."""

    size: int
    graph: Graph
    readings: Floats  # (observed, expected, score) x nodes
    health: NDArray[np.uint8]
    events: list["Event"] = field(default_factory=list)
    measures: dict[str, float] = field(default_factory=dict)

    def followed_by(self, later: "Frame") -> "Frame":
        nodes, later_nodes = self.graph.nodes, later.graph.nodes
        readings = reorder(self.readings, nodes, later_nodes, np.nan)
        return replace(
            later,
            size=self.size + later.size,
            readings=most_telling(np.stack([readings, later.readings], axis=1)),
            health=np.maximum(reorder(self.health, nodes, later_nodes, Health.HEALTHY), later.health),
            events=self.events + later.events,
            measures=self.measures | later.measures,
        )


class Film:
    """Frames of `stride` samples each. When they outgrow their budget, pairs merge and the stride doubles."""

    def __init__(self) -> None:
        self.frames: list[Frame] = []
        self.stride = 1
        self._readings = self._edges = 0  # held by the full frames

    @property
    def room(self) -> int:
        """How many samples the next frame added may span."""
        return self.stride - (self.frames[-1].size % self.stride if self.frames else 0)

    def add(self, frame: Frame) -> None:
        if self.room < self.stride:
            frame = self.frames.pop().followed_by(frame)
        self.frames.append(frame)
        self._count(frame)
        while len(self.frames) > MAX_FRAMES or self._readings > MAX_READINGS or self._edges > MAX_EDGES:
            self._halve()

    def thin_events(self) -> None:
        """Drop events from the busiest frames, rewirings and faults last, until MAX_EVENTS holds."""
        counts = np.array([len(frame.events) for frame in self.frames])
        quota = MAX_EVENTS
        while np.minimum(counts, quota).sum() > MAX_EVENTS:
            quota = quota * 3 // 4
        for crowded in np.flatnonzero(counts > quota):
            events = self.frames[crowded].events
            events.sort(key=lambda event: (event.type != "topology_change", event.type != "sensor_fault"))
            del events[quota:]

    def _halve(self) -> None:
        pairs = zip(self.frames[::2], self.frames[1::2], strict=False)
        odd = self.frames[-1:] if len(self.frames) % 2 else []
        self.frames = [earlier.followed_by(later) for earlier, later in pairs] + odd
        self.stride *= 2
        self._readings = self._edges = 0
        for frame in self.frames:
            self._count(frame)

    def _count(self, frame: Frame) -> None:
        if frame.size == self.stride:
            self._readings += len(frame.health)
            self._edges += frame.graph.n_edges


def most_telling(readings: Floats) -> Floats:
    """From (observed, expected, score) x samples x nodes, each node's worst suspect reading, or its latest.

    Always taking the worst would make a healthy sensor look wrong throughout a long stream.
    """
    latest_first = readings[:, ::-1]
    observed, _, scores = latest_first
    rank = np.where(scores >= SUSPECT_SCORE, 1 + scores, np.isfinite(observed))
    return latest_first[:, rank.argmax(axis=0), np.arange(readings.shape[2])]


def reorder(values: NDArray[Any], nodes: Nodes, wanted: Nodes, absent: float) -> NDArray[Any]:
    """`values`, whose last axis follows `nodes`, in the order of `wanted`."""
    if nodes == wanted:
        return values
    column = {node: index for index, node in enumerate(nodes)}
    padded = np.insert(values, len(nodes), absent, axis=-1)
    return padded[..., [column.get(node, -1) for node in wanted]]
