"""The learned graph."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import repeat
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from streamgl.arrays import Floats, Indices
from streamgl.edge_set import EdgeSet
from streamgl.errors import InputError

if TYPE_CHECKING:
    import scipy.sparse


class Graph(EdgeSet):
    """An immutable, undirected, weighted graph, with the problem that it solves and how closely.

    `sources` and `targets` are positions in `nodes`, with `weights` beside them. `alpha`, `beta`,
    `error_bound`, `n_samples` and `time` become the properties of those names.

    >>> graph = Graph.from_edges([("roof", "hall", 0.5), ("hall", "attic", 2.0)])
    >>> graph.neighbors("hall")
    {'attic': 2.0, 'roof': 0.5}
    >>> graph.adjacency.toarray().tolist()
    [[0.0, 0.5, 0.0], [0.5, 0.0, 2.0], [0.0, 2.0, 0.0]]
    """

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
        self._nodes, self._arrays = nodes, (sources, targets, weights)
        self._facts = (alpha, beta, error_bound, n_samples, time)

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
    def laplacian(self) -> "scipy.sparse.csr_array":
        """Weighted degrees on the diagonal, minus `adjacency`."""
        import scipy.sparse

        adjacency = self._shared_adjacency()
        return (scipy.sparse.diags_array(adjacency.sum(axis=1), shape=adjacency.shape) - adjacency).tocsr()

    def __repr__(self) -> str:
        return f"Graph({len(self._nodes)} nodes, {self.n_edges} edges, error_bound={self.error_bound:.1e})"


class GraphRun(NamedTuple):
    """Consecutive graphs, with their edges end to end."""

    nodes: tuple[Hashable, ...]
    edges: tuple[Indices, Indices, Floats]
    facts: Floats  # a row a graph: where its edges stop, alpha, beta and the error bound
    n_samples: range
    times: Floats

    def graphs(self) -> Iterator[Graph]:
        return map(_TrackedGraph, repeat(self), range(len(self.facts)))


class _TrackedGraph(Graph):
    """A row of a `GraphRun`. Unpacking each into arrays of its own would take as long as solving it."""

    def __init__(self, run: GraphRun, row: int) -> None:
        self._run = run
        self._row = row

    @property
    def _nodes(self) -> tuple[Hashable, ...]:  # type: ignore[override]
        return self._run.nodes

    @property
    def _arrays(self) -> tuple[Indices, Indices, Floats]:  # type: ignore[override]
        (sources, targets, weights), edges = self._run.edges, self._edges()
        return sources[edges], targets[edges], weights[edges]

    @property
    def _facts(self) -> tuple[float, float, float, int, float | None]:  # type: ignore[override]
        run, row = self._run, self._row
        (_, alpha, beta, error_bound), time = run.facts[row].tolist(), run.times.item(row)
        return alpha, beta, error_bound, run.n_samples[row], None if time != time else time

    @property
    def n_edges(self) -> int:
        edges = self._edges()
        return int(edges.stop - edges.start)

    @property
    def n_samples(self) -> int:
        return self._run.n_samples[self._row]

    def __reduce__(self) -> tuple[Any, ...]:
        return Graph, (self._nodes, *self._arrays, *self._facts)

    def _edges(self) -> slice:
        facts, row = self._run.facts, self._row
        return slice(int(facts.item(row - 1, 0)) if row else 0, int(facts.item(row, 0)))
