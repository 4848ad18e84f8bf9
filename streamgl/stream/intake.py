"""Checked samples reach the engine in blocks, however they are handed in, and graphs come back."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from streamgl.arrays import Floats
from streamgl.graph import Graph
from streamgl.inputs.tables import Nodes, as_row
from streamgl.kernels.simd import LANES
from streamgl.stream.buffer import SampleBuffer, capacity_for
from streamgl.stream.engine import Block, Engine


class Intake:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        # Samples count as learned while they wait: in the buffer, or as the shown rows of a tracked block.
        self._buffer = SampleBuffer(())
        self._tracked: Iterator[list[Graph]] | None = None
        self._n_shown = 0
        self._graph: Graph | None = None

    @property
    def n_samples(self) -> int:
        return self._engine.n_samples + self._buffer.count + self._n_shown

    def learn_one(self, x: Mapping[Any, Any], time: float) -> None:
        if self._tracked is not None:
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
            self._buffer = SampleBuffer(tuple(dict.fromkeys(self._engine.index.nodes + columns)))

    def learn_many(self, columns: Nodes, values: Floats, times: Floats) -> None:
        if self._tracked is not None or columns != self._buffer.columns:
            self.settled()
        self._engine.admit(columns, values)
        n_due = max(len(values) - (self.n_samples + len(values)) % capacity_for(columns), 0)
        if n_due:
            self._learn(columns, values[:n_due], times[:n_due])
        if n_due < len(values):
            if columns != self._buffer.columns:
                self._buffer = SampleBuffer(columns)
            self._buffer.put_rows(values[n_due:], times[n_due:])
            self._graph = None

    def track(self, columns: Nodes, values: Floats, times: Floats, every: int) -> Iterator[Graph]:
        rows = columns, values, times
        self.settled().admit(*rows[:2])
        if every == 1:
            return self._track_each(*rows)
        if every <= LANES // 2:  # solving all lanes costs no more than solving one
            return (graph for count, graph in enumerate(self._track_each(*rows), 1) if count % every == 0)
        return self._track_every(*rows, every)

    def graph(self) -> Graph:
        if self._graph is None:
            self._graph = self.settled().graph()
        return self._graph

    def forget(self, keep: float) -> None:
        self.settled().forget(keep)
        self._graph = None

    def _learn(self, columns: Nodes, values: Floats, times: Floats, n_after: int = 0) -> None:
        """Take in the rows now. Nobody reads until `n_after` more have followed them."""
        engine, start = self.settled(len(values) + n_after), 0
        while start < len(values):
            block = engine.next_block(columns, values[start:], times[start:])
            self._graph = None
            engine.learn(block, len(values) - start + n_after)
            start += len(block.times)

    def settled(self, n_after: int = 0) -> Engine:
        """The engine, once it has every sample that was waiting."""
        if self._tracked is not None:
            n_shown, self._tracked, self._n_shown = self._n_shown, None, 0
            self._engine.learn_previewed(n_shown)
        if self._buffer.count:
            nodes = self._engine.index.nodes
            self._learn(self._buffer.columns, *self._buffer.empty(), n_after)
            if self._engine.index.nodes is not nodes:
                self._buffer = SampleBuffer(self._engine.index.nodes)
        return self._engine

    def _track_each(self, columns: Nodes, values: Floats, times: Floats) -> Iterator[Graph]:
        start = 0
        while start < len(values):
            engine = self.settled()
            block = engine.next_block(columns, values[start:], times[start:])
            first = start
            for graph in self._previewed(block):
                start += 1
                yield graph
            if start == first:
                self._learn(columns, values[start : start + 1], times[start : start + 1])
                start += 1
                yield self.graph()
        self.settled()

    def _previewed(self, block: Block) -> Iterator[Graph]:
        """Graphs solved ahead of the learner, until they run out or the loop's body touches the learner."""
        self._tracked = groups = self._engine.preview(block)
        for group in groups:
            for self._graph in group:
                self._n_shown += 1
                yield self._graph
                if self._tracked is not groups:
                    return

    def _track_every(self, columns: Nodes, values: Floats, times: Floats, every: int) -> Iterator[Graph]:
        for start in range(0, len(values), every):
            self._learn(columns, values[start : start + every], times[start : start + every])
            if start + every <= len(values):
                yield self.graph()
