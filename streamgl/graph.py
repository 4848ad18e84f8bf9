"""The learned graph."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from streamgl.arrays import Floats, Indices
from streamgl.errors import InputError

if TYPE_CHECKING:
    import networkx
    import pandas
    import scipy.sparse


class Graph:
    """An immutable, undirected, weighted graph, with the problem that it solves and how closely.

    >>> graph = Graph.from_edges([("roof", "hall", 0.5), ("hall", "attic", 2.0)])
    >>> graph.neighbors("hall")
    {'attic': 2.0, 'roof': 0.5}
    >>> graph.adjacency.toarray().tolist()
    [[0.0, 0.5, 0.0], [0.5, 0.0, 2.0], [0.0, 2.0, 0.0]]
    """

    __slots__ = ("_arrays", "_facts", "_nodes", "_positions", "_sparse")

    def __init__(
        self,
        nodes: tuple[Hashable, ...],
        sources: Indices,
        targets: Indices,
        weights: Floats,
        alpha: float = 1.0,
        beta: float = 1.0,
        error_bound: float = 0.0,
        n_samples: int = 0,
        time: float | None = None,
    ) -> None:
        """Wrap edge arrays, unchecked and uncopied: positions in `nodes`, source < target, sorted.

        `from_edges` is the checked way in.
        """
        self._nodes = nodes
        self._arrays = (sources, targets, weights)
        self._facts = (alpha, beta, error_bound, n_samples, time)
        self._positions: dict[Hashable, int] | None = None
        self._sparse: Any = None

    @classmethod
    def from_edges(
        cls, edges: Iterable[Sequence[Any]], nodes: Iterable[Hashable] | None = None, **facts: Any
    ) -> "Graph":
        """Build from `(source, target, weight)` triples, or `to_pandas`; `facts` are `alpha` and the like."""
        triples = list(edges.itertuples(index=False) if hasattr(edges, "itertuples") else edges)
        names = tuple(
            dict.fromkeys((end for edge in triples for end in edge[:2]) if nodes is None else nodes)
        )
        position = {name: index for index, name in enumerate(names)}
        try:
            ends = np.array([(position[a], position[b]) for a, b, _ in triples], np.uint32).reshape(-1, 2)
        except KeyError as missing:
            raise InputError(f"an edge ends at {missing}, which is not among the nodes") from None
        ends.sort(axis=1)
        ends, order = np.unique(ends, axis=0, return_index=True)
        if len(ends) < len(triples) or (ends[:, 0] == ends[:, 1]).any():
            raise InputError("each edge must join two different nodes, and appear once")
        weights = np.array([edge[2] for edge in triples], np.float64)[order]
        return cls(names, ends[:, 0].copy(), ends[:, 1].copy(), weights, **facts)

    @property
    def nodes(self) -> tuple[Hashable, ...]:
        """The node names, in the order of the rows of `adjacency`."""
        return self._nodes

    @property
    def alpha(self) -> float:
        """The weight of the log-degree term in the problem that this graph solves."""
        return self._facts[0]

    @property
    def beta(self) -> float:
        """The weight of the squared-norm term in the problem that this graph solves."""
        return self._facts[1]

    @property
    def error_bound(self) -> float:
        """A proven bound on `|w - w*| / |w|` over all pairs, where `w*` is the exact optimum."""
        return self._facts[2]

    @property
    def n_samples(self) -> int:
        """How many samples had been learned."""
        return self._facts[3]

    @property
    def time(self) -> float | None:
        """The time of the latest sample, in seconds since the epoch, if samples had times."""
        return self._facts[4]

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
        for array in self._arrays:
            array.flags.writeable = False
        return self._arrays

    @property
    def adjacency(self) -> "scipy.sparse.csr_array":
        """The symmetric weight matrix: a copy, so changing it leaves the graph alone."""
        return self._shared_adjacency().copy()

    @property
    def laplacian(self) -> "scipy.sparse.csr_array":
        """Weighted degrees on the diagonal, minus `adjacency`."""
        import scipy.sparse

        adjacency = self._shared_adjacency()
        return (scipy.sparse.diags_array(adjacency.sum(axis=1), shape=adjacency.shape) - adjacency).tocsr()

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
        return {self._nodes[index]: weight for index, weight in sorted(found, key=lambda item: -item[1])}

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

    def __repr__(self) -> str:
        return f"Graph({len(self._nodes)} nodes, {self.n_edges} edges, error_bound={self.error_bound:.1e})"

    def _shared_adjacency(self) -> "scipy.sparse.csr_array":
        if self._sparse is None:
            import scipy.sparse

            sources, targets, weights = self._arrays
            size = len(self._nodes)
            ends = sources.astype(np.int32), targets.astype(np.int32)  # scikit-learn takes no wider ones
            upper = scipy.sparse.coo_array((weights, ends), shape=(size, size))
            self._sparse = (upper + upper.T).tocsr()
        return self._sparse
