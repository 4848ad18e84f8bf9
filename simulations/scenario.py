"""A network, its changes, its signals and its faults, as one reproducible stream."""

import heapq
import itertools
import math
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from streamgl.arrays import Floats
from streamgl.graph import Graph
from streamgl.simulations.changes import Change, Presence, Steps
from streamgl.simulations.faults import Damaged, Damager, Fault, Labels
from streamgl.simulations.network import Network, locate, require
from streamgl.simulations.signals import SmoothField

# Random numbers drawn for one block, which bounds its memory.
BLOCK_CELLS = 1 << 19
MAX_BLOCK_ROWS = 512
# Each use of randomness has a stream of its own, so that adding a fault, say, alters nothing else.
_SIGNAL, _NOISE, _DAMAGE, _SCALES, _CHANGES = range(5)


class Stretch(NamedTuple):
    """Consecutive samples, from number `start`, all drawn on one `network`. NaN is a missing reading."""

    start: int
    values: Floats
    labels: Labels
    network: Network


class Scenario:
    """A seeded, lazy stream of samples from N(0, pinv(L) + noise I), for the Laplacian L of the moment.

    `network` goes through `changes` over `n_samples`, or without end if that is None. `correlation` is that
    of each smooth signal with the one before. `faults` damage readings, and the share `missing` is dropped.
    `seed` fixes every pass. As a river stream, it yields `({node: reading}, true graph)`.

    >>> from streamgl.simulations import Rewire, grid
    >>> scenario = Scenario(grid(3, 4), [Rewire(at=50)], n_samples=100)
    >>> scenario.table().shape
    (100, 12)
    >>> scenario.graph_at(49).edges() == scenario.graph_at(50).edges()
    False
    """

    def __init__(
        self,
        network: Network,
        changes: Iterable[Change] = (),
        n_samples: int | None = None,
        *,
        noise: float = 0.01,
        correlation: float = 0.0,
        faults: Iterable[Fault] = (),
        missing: float = 0.0,
        seed: int = 0,
    ) -> None:
        require(isinstance(network, Network), "build the network with from_edges, from_networkx or a model")
        require(n_samples is None or n_samples >= 0, f"n_samples cannot be negative, as {n_samples} is")
        require(0 <= noise < math.inf, f"noise is a variance, so it cannot be {noise}")
        require(-1 < correlation < 1, f"correlation must lie strictly between -1 and 1, not {correlation}")
        require(0 <= missing <= 1, f"missing must lie between 0 and 1, not {missing}")
        require(seed >= 0, f"seed cannot be negative, as {seed} is")
        self.changes, self.faults = tuple(changes), tuple(faults)
        locate(network.nodes, [fault.node for fault in self.faults])
        self.network = _before_joining(network, self.changes)
        self.n_samples, self.noise, self.correlation = n_samples, noise, correlation
        self.missing, self.seed = missing, seed
        self._cursor: tuple[Iterator[tuple[int, float, Network]], int, float, Network] | None = None

    @property
    def nodes(self) -> tuple[Hashable, ...]:
        """The columns of every block: all the nodes that are ever present."""
        return self.network.nodes

    def __iter__(self) -> Iterator[tuple[dict[Hashable, float], Graph]]:
        for block in self.blocks():
            for row in block.values:
                readings = zip(self.nodes, row.tolist(), strict=True)
                yield {node: value for node, value in readings if value == value}, block.network.graph

    def take(self, count: int) -> Iterator[tuple[dict[Hashable, float], Graph]]:
        """The first `count` samples, as river's datasets give them."""
        return itertools.islice(self, count)

    def table(self, n_samples: int | None = None) -> Floats:
        """The first `n_samples` samples, or all of them, as samples x nodes."""
        values: Floats = self.labelled(n_samples).table
        return values

    def labelled(self, n_samples: int | None = None) -> Damaged:
        """As `table`, with the label of each reading."""
        end = self._end(n_samples)
        require(end < math.inf, "the scenario never ends, so say how many samples to take")
        shape = int(end), len(self.nodes)
        values, labels = np.empty(shape), np.empty(shape, np.uint8)
        for block in self.blocks(n_samples):
            rows = slice(block.start, block.start + len(block.values))
            values[rows], labels[rows] = block.values, block.labels
        return Damaged(values, labels)

    def blocks(self, n_samples: int | None = None) -> Iterator[Stretch]:
        """The stream, or its first `n_samples`, in blocks of bounded size that never span a change."""
        end = self._end(n_samples)
        signal_rng, noise_rng = self._rng(_SIGNAL), self._rng(_NOISE)
        damager = Damager(self.nodes, self._scales(), self.faults, self.missing, self._rng(_DAMAGE))
        previous = None
        for start, stop, network in self.epochs():
            field = SmoothField(network.graph) if network.present.any() else None
            rows = min(max(BLOCK_CELLS // (network.links.nnz + len(self.nodes)), 1), MAX_BLOCK_ROWS)
            while start < min(stop, end):
                smooth = np.zeros((int(min(rows, stop - start, end - start)), len(self.nodes)))
                if field:
                    smooth[:, network.present] = field.draw(len(smooth), signal_rng)
                previous = _correlate(smooth, previous, self.correlation)
                values = smooth + math.sqrt(self.noise) * noise_rng.standard_normal(smooth.shape)
                values[:, ~network.present] = np.nan
                yield Stretch(start, values, damager.apply(values), network)
                start += len(values)
            if start >= end:
                return

    def graph_at(self, sample: int) -> Graph:
        """The true graph behind that sample, counting from 0."""
        return self.network_at(sample).graph

    def network_at(self, sample: int) -> Network:
        """The network behind that sample. Going forward is cheap; going back replays the changes."""
        require(sample >= 0, f"there is no sample {sample}")
        cursor, self._cursor = self._cursor, None
        if cursor is None or sample < cursor[1]:
            cursor = self.epochs(), 0, 0, self.network
        epochs, start, stop, network = cursor
        while sample >= stop:
            start, stop, network = next(epochs)
        self._cursor = epochs, start, stop, network
        return network

    def epochs(self) -> Iterator[tuple[int, float, Network]]:
        """`(start, stop, network)` for each stretch without change. The last, if any, stops at infinity."""
        schedules = (
            zip(change.times(), itertools.repeat(index)) for index, change in enumerate(self.changes)
        )
        begun: dict[int, Steps] = {}
        start, network = 0, self.network
        for time, index in heapq.merge(*schedules):
            if time > start:
                yield start, time, network
                start = time
            if index in begun:
                network = begun[index].send(network)
            else:
                begun[index] = self.changes[index].steps(network, self._rng(_CHANGES + index))
                network = next(begun[index])
        yield start, math.inf, network

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "_cursor": None}

    def __repr__(self) -> str:
        return f"Scenario({self.network}, {list(self.changes)}, n_samples={self.n_samples}, seed={self.seed})"

    def _end(self, n_samples: int | None) -> float:
        require(n_samples is None or n_samples >= 0, f"n_samples cannot be negative, as {n_samples} is")
        return min((count for count in (n_samples, self.n_samples) if count is not None), default=math.inf)

    def _rng(self, purpose: int) -> np.random.Generator:
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=[purpose]))

    def _scales(self) -> Floats:
        """Each node's standard deviation on the first network, which sizes faults, from 256 draws."""
        if not self.faults:
            return np.ones(len(self.nodes))
        field = SmoothField(replace(self.network, present=np.ones(len(self.nodes), bool)).graph)
        rng = self._rng(_SCALES)
        variance = sum((field.draw(16, rng) ** 2).mean(axis=0) for _ in range(16)) / 16
        return np.asarray(np.sqrt(variance + self.noise))


def _before_joining(network: Network, changes: tuple[Change, ...]) -> Network:
    """`network` without the nodes whose first change is to join it."""
    present = network.present.copy()
    for change in reversed(sorted(changes, key=lambda change: change.at)):  # noqa: C413 (ties reverse too)
        if isinstance(change, Presence):
            present[locate(network.nodes, change.nodes)] = not change.arriving
    return replace(network, present=present)


def _correlate(signals: Floats, previous: Floats | None, correlation: float) -> Floats:
    """Turn independent rows into an AR(1) process of the same variance, in place, and return the last."""
    if correlation:
        for row in signals:
            if previous is not None:
                row[:] = correlation * previous + math.sqrt(1 - correlation**2) * row
            previous = row
    return signals[-1]  # type: ignore[no-any-return]
