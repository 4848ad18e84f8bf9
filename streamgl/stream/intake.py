"""Checked samples reach the engine in blocks, however they are handed in, and graphs come back.

All samples that count as learned but have yet to reach the engine wait here: in the buffer, or in a preview.
"""

from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any

import numpy as np

from streamgl.arrays import Floats
from streamgl.graph import Graph
from streamgl.inputs.tables import Nodes, as_row
from streamgl.stream.buffer import SampleBuffer, capacity_for
from streamgl.stream.engine import FREQUENT_READS, Block, Engine, Preview

_LONGEST_PREVIEW = 1024


class Intake:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._buffer = SampleBuffer(())
        self._preview: Preview | None = None  # its samples count up to that of `_graph`
        self._ahead = _LONGEST_PREVIEW  # about as far as a `track` loop goes without touching the learner
        self._graph: Graph | None = None

    @property
    def n_samples(self) -> int:
        return self._engine.n_samples + self._buffer.count if self._graph is None else self._graph.n_samples

    def check_room(self, n_nodes: int) -> None:
        """It changes nothing, so a reader's thread may ask while another learns."""
        self._engine.store.check_room(n_nodes)

    def learn_one(self, x: Mapping[Any, Any], time: float) -> None:
        if self._preview is not None:
            self.settled()
        buffer = self._buffer
        if buffer.put(x, time):
            self._graph = None
            if (self._engine.n_samples + buffer.count) % buffer.capacity == 0:
                self.settled()
        else:
            columns, readings = as_row(x)
            self.settled().admit(columns, readings[None])
            self._learn(columns, readings[None], np.array([time]))
            self._buffer = self._buffer_for(tuple(dict.fromkeys(self._engine.index.nodes + columns)))

    def learn_many(self, columns: Nodes, values: Floats, times: Floats) -> None:
        if self._preview is not None or columns != self._buffer.columns:
            self.settled()
        self._engine.admit(columns, values)
        n_due = max(len(values) - (self.n_samples + len(values)) % capacity_for(columns), 0)
        if n_due:
            self.settled(n_due)
            self._learn(columns, values[:n_due], times[:n_due])
        if n_due < len(values):
            if columns != self._buffer.columns:
                self._buffer = self._buffer_for(columns)
            self._buffer.put_rows(values[n_due:], times[n_due:])
            self._graph = None

    def track(self, columns: Nodes, values: Floats, times: Floats, every: int) -> Iterator[Graph]:
        self.settled().admit(columns, values)
        return self._track(columns, values, times, every)

    def graph(self) -> Graph:
        if self._graph is None:
            self._graph = self._peek() or self.settled().graph()
        return self._graph

    def forget(self, keep: float) -> None:
        self.settled().forget(keep)
        self._graph = None

    def settled(self, n_after: int = 0) -> Engine:
        """The engine, once it has every sample that was waiting. Nobody reads for `n_after` more."""
        engine = self._engine
        if self._preview is not None:
            self._ahead = self._end_preview(self._preview) or 1
        if (buffer := self._buffer).count:
            nodes, retention = engine.index.nodes, buffer.retention
            waiting, buffer.count, buffer.retention = slice(len(retention), buffer.count), 0, []
            if retention:
                rows, times = buffer.rows[: waiting.start], buffer.times[: waiting.start]
                scores = buffer.scores[: rows.size].reshape(rows.shape)
                engine.remember(Block(rows, times), scores, np.array(retention))
            self._learn(buffer.columns, buffer.rows[waiting], buffer.times[waiting], n_after)
            if engine.index.nodes is not nodes:
                self._buffer = SampleBuffer(engine.index.nodes)
        return engine

    def _peek(self) -> Graph | None:
        """The graph after the buffer, which stays as it is: storing a sample costs more than solving it."""
        engine, buffer = self._engine, self._buffer
        start, stop = len(buffer.retention), buffer.count
        if start == stop or buffer.columns is not engine.index.nodes:
            return None
        rows, times, room = buffer.since(start)
        if not engine.can_peek(engine.n_samples + start, times):
            return None
        buffer.retention += engine.take(rows, times, room)[1].tolist()
        return engine.peek(engine.n_samples + stop, times.item(-1))

    def _buffer_for(self, columns: Nodes) -> SampleBuffer:
        nodes = self._engine.index.nodes
        return SampleBuffer(nodes if columns == nodes else columns)

    def _learn(self, columns: Nodes, values: Floats, times: Floats, n_after: int = 0) -> None:
        engine = self._engine
        while len(values):
            self._graph = None
            block = engine.next_block(columns, values, times, len(values) + n_after)
            engine.learn(block)
            if (count := len(block.times)) == len(values):
                break
            values, times = values[count:], times[count:]

    def _end_preview(self, preview: Preview) -> int:
        """Learn the samples whose graphs have been given, and say how many they are."""
        engine, graph, (values, times) = self._engine, self._graph, preview.block
        count, self._preview = self.n_samples - engine.n_samples, None
        if count == len(times):
            engine.adopt(preview)
        else:
            engine.discard(preview)
            self._learn(engine.index.nodes, values[:count], times[:count])
            self._graph = graph
        return count

    def _track(self, columns: Nodes, values: Floats, times: Floats, every: int) -> Iterator[Graph]:
        """Graphs are solved ahead of the learner, until they run out or the loop's body touches it."""
        start = 0
        while start < len(values):
            engine, preview, count = self.settled(), None, 0
            if every <= FREQUENT_READS:
                rows = slice(start, start + max(self._ahead, every))
                preview = engine.preview(engine.next_block(columns, values[rows], times[rows]), every)
            if preview is not None:
                self._preview, before, graph = preview, engine.n_samples, None
                for graph in chain.from_iterable(preview.graphs):
                    self._graph = graph
                    yield graph
                    if self._preview is not preview:
                        break
                else:
                    is_whole = self._end_preview(preview) == len(preview.scores)
                    self._ahead = min(2 * self._ahead, _LONGEST_PREVIEW) if is_whole else self._ahead // 2 + 1
                count = 0 if graph is None else graph.n_samples - before
            if not count:
                count = min(every, len(values) - start)
                self._learn(columns, values[start : start + count], times[start : start + count])
                if count == every:
                    yield self.graph()
            start += count
