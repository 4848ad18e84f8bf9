"""The state of a simulated network at one moment."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np
import scipy.sparse

from streamgl.arrays import Flags, Floats, Ints
from streamgl.errors import InputError
from streamgl.graph import Graph

Seed: TypeAlias = int | np.random.Generator | None


@dataclass(frozen=True, eq=False, repr=False)
class Network:
    """A weighted graph, and what changes need to know about it. `grid` and the like build these.

    `links` holds the weights between `nodes`, as the upper triangle of a sparse matrix; those of a node that
    is not `present` lie dormant. `positions` and `communities` have a row for each node, and `reach` is the
    rule by which a geometric network's edges follow its positions.

    >>> from streamgl.simulations import grid
    >>> grid(1, 2).named("ab").graph.edges()
    [('a', 'b', 1.0)]
    """

    nodes: tuple[Hashable, ...]
    links: Any
    present: Flags
    positions: Floats | None = None
    communities: Ints | None = None
    reach: "Reach | None" = None

    @cached_property
    def graph(self) -> Graph:
        """The true graph over the nodes that are present."""
        kept = np.flatnonzero(self.present)
        links = self.links[kept][:, kept].sorted_indices().tocoo()
        nodes = self.nodes if self.present.all() else tuple(self.nodes[index] for index in kept)
        return Graph(nodes, links.row.astype(np.uint32), links.col.astype(np.uint32), links.data)

    @property
    def coordinates(self) -> dict[Hashable, tuple[float, float]] | None:
        """Where each node stands, in the form that `Graph.plot` takes."""
        if self.positions is None:
            return None
        return {node: (x, y) for node, (x, y) in zip(self.nodes, self.positions.tolist(), strict=True)}

    def named(self, names: Iterable[Hashable]) -> Self:
        """The same network under other node names."""
        nodes = tuple(names)
        if not len(set(nodes)) == len(nodes) == len(self.nodes):
            raise InputError(f"the network needs {len(self.nodes)} different names")
        return replace(self, nodes=nodes)

    def __repr__(self) -> str:
        return f"Network({len(self.nodes)} nodes, {self.links.nnz} edges)"


@dataclass(frozen=True)
class Reach:
    """Who is joined to whom on a plane: all within `radius` if it is given, or else the nearest few."""

    neighbors: int
    radius: float | None = None

    def links(self, positions: Floats) -> Any:
        from scipy.spatial import KDTree

        size, tree = len(positions), KDTree(positions)
        if self.radius is not None:
            return link(size, *tree.query_pairs(self.radius, output_type="ndarray").T)
        nearest = tree.query(positions, self.neighbors + 1)[1]  # a node is nearest to itself
        return link(size, np.arange(size).repeat(self.neighbors + 1), nearest.ravel()).sign()


def link(size: int, sources: Ints, targets: Ints, weights: Floats | None = None) -> Any:
    """Edges as an upper triangle. Repeats add up, and loops are dropped."""
    weights = np.ones(len(sources)) if weights is None else weights
    kept = sources != targets
    ends = np.minimum(sources, targets)[kept], np.maximum(sources, targets)[kept]
    return scipy.sparse.csr_array((weights[kept], ends), shape=(size, size))


def locate(nodes: tuple[Hashable, ...], wanted: Iterable[Hashable]) -> Ints:
    """The positions of `wanted` in `nodes`."""
    position = {node: index for index, node in enumerate(nodes)}
    try:
        return np.array([position[node] for node in wanted], np.int64)
    except KeyError as missing:
        raise InputError(f"there is no node {missing}") from None


def require(condition: bool, message: str) -> None:
    if not condition:
        raise InputError(message)
