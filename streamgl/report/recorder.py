"""Records a run as it passes, for the HTML report."""

import os
import tempfile
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from streamgl.arrays import Floats
from streamgl.errors import InputError, TooLargeError
from streamgl.graph import Graph
from streamgl.report.figure import require_plotly
from streamgl.report.film import ALARM_LEVEL, Film, Frame, Health, most_telling, reorder
from streamgl.report.layout import Positions, checked
from streamgl.report.page import render

if TYPE_CHECKING:
    from streamgl.monitor.events import Event

MAX_NODES = 10_000
MAX_EDGES_DRAWN = 40_000

_HEALTH_AFTER = {
    "sensor_fault": Health.FAULTY,
    "sensor_silent": Health.SILENT,
    "sensor_recovered": Health.HEALTHY,
}


class Report:
    """One offline HTML page that replays a run: the network, its events, and each sensor's readings.

    Learn through `learn`, then `save`. Memory stays bounded however long the stream is.
    """

    def __init__(
        self, path: str | os.PathLike[str], title: str = "streamgl", positions: Positions | None = None
    ) -> None:
        """Fail now, not after the run, if Plotly is missing or `path` cannot be written."""
        require_plotly()
        self.path = Path(path)
        if self.path.is_dir() or (self.path.exists() and self.path.suffix.lower() not in (".html", ".htm")):
            raise InputError(f"the report would replace {path}, which is not an .html file")
        try:
            tempfile.TemporaryFile(dir=self.path.parent).close()
        except OSError as error:
            raise InputError(f"cannot write the report to {path}: {error.strerror}") from None
        self._title = title
        self._positions = checked(positions)
        self._film = Film()
        self._alarms: dict[Hashable, Health] = {}
        self._event_counts: Counter[str] = Counter()
        self._monitored = False
        self._edges_left_out = False

    def learn(
        self, model: Any, values: Any, t: Any = None, nodes: Sequence[Hashable] | None = None
    ) -> list["Event"]:
        """Do `model.learn_many(values, t, nodes)` for a `GraphLearner` or a `Monitor`, and record it.

        `values` is an array or a dataframe, samples x nodes. Returns the events raised.
        """
        if nodes is None and hasattr(values, "columns"):
            nodes = values.columns
        values = np.asarray(values, np.float64)
        if values.ndim != 2:
            raise InputError(f"expected a table of samples x nodes, not an array of shape {values.shape}")
        if t is not None and len(t) != len(values):
            raise InputError(f"there are {len(t)} times for {len(values)} samples")
        names = tuple(range(values.shape[1]) if nodes is None else nodes)
        _refuse_too_many(names)
        self._monitored = hasattr(model, "events")
        events = []
        start = 0
        while start < len(values):
            rows = slice(start, start + self._film.room)
            events += self._learn_frame(model, values[rows], None if t is None else t[rows], names)
            start = rows.stop
        return events

    def add_events(self, events: Iterable["Event"]) -> None:
        """Show events that the model did not raise itself, such as `stream_silent`, at the latest sample."""
        for event in events:
            self._event_counts[event.type] += 1
            if self._film.frames:
                self._film.frames[-1].events.append(event)
        self._film.thin_events()

    def measure(self, name: str, value: float) -> None:
        """Add a point, at the latest sample, to a curve on the timeline."""
        if self._film.frames:
            self._film.frames[-1].measures[name] = float(value)

    def save(self) -> Path:
        """Write the page, and return its path. Recording may go on afterwards."""
        notes = [f"Only the {MAX_EDGES_DRAWN:,} strongest edges are drawn."] if self._edges_left_out else []
        page = render(self._film, self._title, self._positions, self._event_counts, self._monitored, notes)
        self.path.write_text(page, encoding="utf-8", errors="replace")
        return self.path

    def _learn_frame(self, model: Any, values: Floats, t: Any, nodes: tuple[Hashable, ...]) -> list["Event"]:
        events = model.learn_many(values, t=t, nodes=nodes) or []
        graph = model.graph
        _refuse_too_many(graph.nodes)
        if self._monitored:
            block = model.last_block
            nodes, readings = (
                block.nodes,
                most_telling(np.stack([block.observed, block.expected, block.scores])),
            )
        else:
            readings = _implied_by_neighbours(model, values[-1], nodes)
        readings = reorder(readings, tuple(nodes), graph.nodes, np.nan)
        health = np.where(readings[2] >= ALARM_LEVEL, Health.SUSPECT, Health.HEALTHY).astype(np.uint8)
        if events or self._alarms:
            health = np.maximum(health, self._follow_alarms(events, graph.nodes))
        self._edges_left_out |= graph.n_edges > MAX_EDGES_DRAWN
        self._film.add(Frame(len(values), _strongest(graph), readings, health))
        if events:
            self.add_events(events)
        return events

    def _follow_alarms(self, events: list["Event"], nodes: tuple[Hashable, ...]) -> Any:
        """The worst alarm that stood on each node at any time during these events."""
        worst = dict(self._alarms)
        for event in events:
            if event.type in _HEALTH_AFTER:
                for node in event.nodes:
                    self._alarms[node] = _HEALTH_AFTER[event.type]
                    worst[node] = max(self._alarms[node], worst.get(node, Health.HEALTHY))
        self._alarms = {node: self._alarms[node] for node in nodes if self._alarms.get(node)}
        return np.array([worst.get(node, Health.HEALTHY) for node in nodes], np.uint8)


def _refuse_too_many(nodes: tuple[Hashable, ...]) -> None:
    if len(nodes) > MAX_NODES:
        raise TooLargeError(
            f"a report draws at most {MAX_NODES:,} nodes, and this network has {len(nodes):,}"
        )


def _implied_by_neighbours(learner: Any, sample: Floats, nodes: tuple[Hashable, ...]) -> Floats:
    """(observed, expected, score) x nodes, where no monitor gives them. There are no scores."""
    implied = learner.transform_one(dict(zip(nodes, sample.tolist(), strict=True)))
    return np.array([sample, [implied.get(node) for node in nodes], [None] * len(nodes)], np.float64)


def _strongest(graph: Graph) -> Graph:
    """`graph` with no more edges than a browser can animate, and without whatever it has cached."""
    sources, targets, weights = graph.edge_arrays
    kept: Any = slice(None)
    if graph.n_edges > MAX_EDGES_DRAWN:
        kept = np.sort(np.argpartition(weights, -MAX_EDGES_DRAWN)[-MAX_EDGES_DRAWN:])
    edges = sources[kept], targets[kept], weights[kept]
    return Graph(
        graph.nodes, *edges, error_bound=graph.error_bound, n_samples=graph.n_samples, time=graph.time
    )
