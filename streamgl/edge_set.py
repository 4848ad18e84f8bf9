"""Weighted pairs of named nodes, in each of the forms that users ask for."""

from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from streamgl.arrays import Floats, Indices

if TYPE_CHECKING:
    import networkx
    import pandas
    import scipy.sparse


class EdgeSet:
    """What a graph and the direct links have in common. It is immutable and undirected."""

    _positions: dict[Hashable, int] | None = None
    _sparse: Any = None

    def __init__(
        self, nodes: tuple[Hashable, ...], sources: Indices, targets: Indices, weights: Floats
    ) -> None:
        self._nodes = nodes
        self._arrays = (sources, targets, weights)

    @property
    def nodes(self) -> tuple[Hashable, ...]:
        """The node names, in the order of the rows of `adjacency`."""
        return self._nodes

    @property
    def n_edges(self) -> int:
        return len(self._arrays[2])

    @property
    def mean_degree(self) -> float:
        """The mean number of neighbours, over all nodes."""
        return 2 * self.n_edges / max(len(self._nodes), 1)

    @property
    def edge_arrays(self) -> tuple[Indices, Indices, Floats]:
        """Read-only `(sources, targets, weights)`, the ends as positions in `nodes`."""
        for array in (arrays := self._arrays):
            array.setflags(write=False)
        return arrays

    @property
    def adjacency(self) -> "scipy.sparse.csr_array":
        """The symmetric weight matrix: a copy, so changing it leaves the graph alone."""
        return self._shared_adjacency().copy()

    def edges(self) -> list[tuple[Hashable, Hashable, float]]:
        """Each edge once, as `(source, target, weight)`."""
        sources, targets, weights = (array.tolist() for array in self._arrays)
        name = self._nodes.__getitem__
        return list(zip(map(name, sources), map(name, targets), weights, strict=True))

    def neighbors(self, node: Hashable) -> dict[Hashable, float]:
        """The neighbours of `node` with their weights, strongest first."""
        if self._positions is None:
            self._positions = {name: index for index, name in enumerate(self._nodes)}
        if node not in self._positions:
            raise KeyError(f"the graph has no node {node!r}")
        adjacency = self._shared_adjacency()
        start, stop = adjacency.indptr[self._positions[node] :][:2]
        found = zip(adjacency.indices[start:stop].tolist(), adjacency.data[start:stop].tolist(), strict=True)
        return {self._nodes[index]: weight for index, weight in sorted(found, key=lambda item: -abs(item[1]))}

    def to_networkx(self) -> "networkx.Graph":
        """A NetworkX graph with every node, and a `weight` on each edge."""
        import networkx

        graph = networkx.Graph()
        graph.add_nodes_from(self._nodes)
        graph.add_weighted_edges_from(self.edges())
        return graph

    def to_pandas(self) -> "pandas.DataFrame":
        """The edge list, with the columns `source`, `target` and `weight`."""
        import pandas

        return pandas.DataFrame(self.edges(), columns=["source", "target", "weight"]).astype(
            {"weight": float}
        )

    def plot(self, positions: Mapping[Hashable, tuple[float, float]] | None = None) -> Any:
        """A Plotly figure for notebooks, with the nodes at `positions` or laid out by their edges."""
        from streamgl.drawing.figure import plot_graph

        return plot_graph(self, positions)

    def _shared_adjacency(self) -> "scipy.sparse.csr_array":
        if self._sparse is None:
            import scipy.sparse

            sources, targets, weights = self._arrays
            size = len(self._nodes)
            ends = sources.astype(np.int32), targets.astype(np.int32)  # scikit-learn takes no wider ones
            upper = scipy.sparse.coo_array((weights, ends), shape=(size, size))
            self._sparse = (upper + upper.T).tocsr()
        return self._sparse
