"""Records a run as it passes, for the HTML report."""

import os
import tempfile
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from streamgl.arrays import Floats
from streamgl.connectors.blocks import Samples
from streamgl.drawing.figure import require_plotly
from streamgl.drawing.positions import Positions, checked
from streamgl.errors import InputError, TooLargeError
from streamgl.graph import Graph
from streamgl.inputs.tables import Nodes, as_table
from streamgl.report.film import SUSPECT_SCORE, Film, Frame, Health, most_telling, reorder
from streamgl.report.page import render

if TYPE_CHECKING:
    from streamgl.monitor.events import Event

MAX_NODES = 10_000
MAX_EDGES_DRAWN = 40_000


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
        self._event_counts: Counter[str] = Counter()
        self._monitored = False
        self._edges_left_out = False

    def learn(
        self, model: Any, table: Any, t: Any = None, nodes: Iterable[Hashable] | None = None
    ) -> list["Event"]:
        """Do `model.learn_many(table, t, nodes)` for a `GraphLearner` or a `Monitor`, and record it.

        Returns the events raised.
        """
        names, values, times = as_table(table, t, nodes)
        _refuse_too_many(names)
        events, rest = [], Samples(names, values, times)
        while len(rest):
            lot, rest = rest[: self.room], rest[self.room :]
            raised = model.learn_many(lot.values, lot.times, names) or []
            self.observe(model, lot, raised)
            events += raised
        return events

    @property
    def room(self) -> int:
        """The most samples that may be learned before the next call of `observe`."""
        return self._film.room

    def observe(self, model: Any, samples: Samples, events: Sequence["Event"]) -> None:
        """Record that `model` has just learned `samples`, which raised `events`. A pipeline calls this."""
        self._monitored = hasattr(model, "alarms")
        if len(samples):
            self._add_frame(model, samples, events)
        if events:
            self.add_events(events)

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

    def _add_frame(self, model: Any, table: Samples, events: Sequence["Event"]) -> None:
        alarms = list(model.alarms.items()) if self._monitored else []
        alarms += [(node, event.type) for event in events for node in event.nodes]
        graph = model.graph
        _refuse_too_many(graph.nodes)
        readings = _as_judged(model.last_block) if self._monitored else _as_implied(model, table)
        readings = reorder(readings, table.nodes, graph.nodes, np.nan)
        self._edges_left_out |= graph.n_edges > MAX_EDGES_DRAWN
        self._film.add(
            Frame(len(table.values), _strongest(graph), readings, _health(graph.nodes, readings[2], alarms))
        )


def _refuse_too_many(nodes: Nodes) -> None:
    if len(nodes) > MAX_NODES:
        raise TooLargeError(
            f"a report draws at most {MAX_NODES:,} nodes, and this network has {len(nodes):,}"
        )


def _as_judged(block: Any) -> Floats:
    """(observed, expected, score) x nodes, from a monitor's `last_block`."""
    return most_telling(np.stack([block.observed, block.expected, block.scores]))


def _as_implied(learner: Any, table: Samples) -> Floats:
    """The same from a learner, for the latest sample and with no scores."""
    observed = table.values[-1]
    implied = np.array(
        [*learner.transform_one(dict(zip(table.nodes, observed.tolist(), strict=True))).values()]
    )
    unknown = np.full(len(observed), np.nan)
    # A node that no neighbour speaks for gets its own reading back, which is no expectation.
    return np.array([observed, np.where(implied == observed, unknown, implied), unknown])


def _health(nodes: Nodes, scores: Floats, alarms: list[tuple[Hashable, str]]) -> NDArray[np.uint8]:
    """The worst state that each node was in."""
    health = np.where(scores >= SUSPECT_SCORE, Health.SUSPECT, Health.HEALTHY).astype(np.uint8)
    for kind, state in (("sensor_silent", Health.SILENT), ("sensor_fault", Health.FAULTY)):
        if alarmed := {node for node, alarm in alarms if alarm == kind}:
            health[[node in alarmed for node in nodes]] = state
    return health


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
