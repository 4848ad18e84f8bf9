"""`Report`: a run as one offline HTML page."""

import os
import tempfile
from collections.abc import Hashable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from streamgl.connectors.blocks import Samples
from streamgl.drawing.positions import Positions
from streamgl.errors import InputError, TooLargeError
from streamgl.inputs.tables import as_table
from streamgl.monitor.events import Event
from streamgl.monitor.sensors import Sensor
from streamgl.report.documents import Documents
from streamgl.report.page import render
from streamgl.report.recording import KINDS, Recording

MAX_NODES = 10_000


class Report:
    """One offline HTML page of a run: what needs attention, each sensor's readings, and the network.

    Learn through `learn`, or add the report to a pipeline's `observers`; then `save`. Memory stays bounded
    however long the stream is.

    Parameters
    ----------
    path
        The file to write. One that cannot be written is refused now, not after the run.
    title
        The page's heading.
    positions
        `(x, y)` for each node. Without them, nodes are laid out by their edges.
    sensors
        A `Sensor` for each name, which may give its label and its position.

    Examples
    --------
    >>> from streamgl import Monitor
    >>> from streamgl.simulations import Scenario, grid
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     report = Report(Path(folder, "run.html"), title="Nine sensors")
    ...     report.learn(Monitor(), Scenario(grid(3, 3)).table(50)), report.save().name
    ([], 'run.html')
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        title: str = "report",
        positions: Positions | None = None,
        sensors: Mapping[str, Sensor] | None = None,
    ) -> None:
        self.path = Path(path)
        if self.path.is_dir() or (self.path.exists() and self.path.suffix.lower() not in (".html", ".htm")):
            raise InputError(f"the report would replace {path}, which is not an .html file")
        try:
            tempfile.TemporaryFile(dir=self.path.parent).close()
        except OSError as error:
            raise InputError(f"cannot write the report to {path}: {error.strerror}") from None
        self._title = title
        self._recording = Recording()
        self._documents = Documents(self._recording, sensors, positions)
        self._model: Any = None

    def learn(
        self, model: Any, table: Any, t: Any = None, nodes: Iterable[Hashable] | None = None
    ) -> list[Event]:
        """Do `model.learn_many(table, t, nodes)` for a `GraphLearner` or a `Monitor`, and record it.

        Returns the events raised.
        """
        rest = Samples(*as_table(table, t, nodes))
        _refuse_too_many(len(rest.nodes))
        events: list[Event] = []
        while len(rest):
            lot, rest = rest[: self.room], rest[self.room :]
            raised = model.learn_many(lot.values, lot.times, lot.nodes) or []
            self.observe(model, lot, raised)
            events += raised
        return events

    @property
    def room(self) -> int:
        """The most samples that may be learned before the next call of `observe`."""
        return self._recording.room()

    def observe(self, model: Any, samples: Samples, events: Sequence[Event]) -> None:
        """Record that `model` has just learned `samples`, which raised `events`. A pipeline calls this."""
        _refuse_too_many(len(getattr(model, "learner", model).nodes))
        self._model = model
        for kind in self._recording.observe(model, samples, events):
            self._recording.catch_up(model, kind)

    def add_events(self, events: Iterable[Event]) -> None:
        """Show `events` that the model did not raise itself, such as `stream_silent`."""
        self._recording.logbook.add(events, share=1)

    def measure(self, name: str, value: float) -> None:
        """Add `value`, at the latest sample, to the curve `name` on the timeline."""
        if self._model is not None:
            self._recording.measure(name, float(value))

    def save(self) -> Path:
        """Write the page, and return its path. Recording may go on afterwards."""
        for kind in KINDS:
            self._recording.catch_up(self._model, kind)
        self.path.write_bytes(render(self._title, self._documents))
        return self.path


def _refuse_too_many(n_nodes: int) -> None:
    if n_nodes > MAX_NODES:
        raise TooLargeError(f"a report draws at most {MAX_NODES:,} nodes, and this network has {n_nodes:,}")
