"""Networks to simulate. Each is built in time and memory proportional to its edges."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from scipy.sparse.csgraph import connected_components

from streamgl.arrays import Floats, Ints
from streamgl.graph import Graph
from streamgl.simulations.network import Network, Reach, Seed, link, require

MAX_EDGES = 20_000_000


def erdos_renyi(size: int, p: float, seed: Seed = 0, connected: bool = True) -> Network:
    """`size` nodes, each pair an edge with probability `p`. `seed` and `connected` are as for `block_model`.

    >>> erdos_renyi(5, p=1.0)
    Network(5 nodes, 10 edges)
    """
    return block_model([size], p, 0.0, seed, connected)


def block_model(
    sizes: Sequence[int], p_within: float, p_between: float, seed: Seed = 0, connected: bool = True
) -> Network:
    """Communities of the given `sizes`. An edge has probability `p_within` inside one, `p_between` across.

    `seed` fixes the draw. If `connected`, each stray component is joined to the largest by one random edge.

    >>> block_model([3, 3], p_within=1.0, p_between=0.0, connected=False)
    Network(6 nodes, 6 edges)
    """
    require(0 <= p_within <= 1 and 0 <= p_between <= 1, "edge probabilities must lie between 0 and 1")
    require(min(sizes, default=0) >= 1, f"each community needs at least one node, not {list(sizes)}")
    size, squares = sum(sizes), sum(count**2 for count in sizes)
    _check_size(size, (p_within * (squares - size) + p_between * (size**2 - squares)) / 2)
    rng = np.random.default_rng(seed)
    starts = np.cumsum([0, *sizes])
    ends = []
    for a, b in itertools.combinations_with_replacement(range(len(sizes)), 2):
        cells = sizes[a] * sizes[b]
        drawn = rng.choice(cells, rng.binomial(cells, p_within if a == b else p_between), replace=False)
        sources, targets = starts[a] + drawn // sizes[b], starts[b] + drawn % sizes[b]
        ends.append(np.stack([sources, targets])[:, sources < targets])
    links = link(size, *np.hstack(ends))
    if connected:
        links = links + _bridges(links, rng)
    return _network(links, communities=np.arange(len(sizes)).repeat(sizes))


def geometric(size: int, neighbors: int = 5, seed: Seed = 0, radius: float | None = None) -> Network:
    """`size` sensors scattered by `seed` on the unit square, each joined to its nearest `neighbors`.

    The mean degree is about `neighbors + 1`. With `radius`, each is joined to all that close instead.

    >>> geometric(4, radius=2.0)
    Network(4 nodes, 6 edges)
    """
    require(neighbors >= 1, f"neighbors must be at least 1, not {neighbors}")
    require(radius is None or radius > 0, f"radius must be positive, not {radius}")
    reach = Reach(min(neighbors, size - 1), radius)
    _check_size(size, size * reach.neighbors if radius is None else size**2 * min(np.pi * radius**2, 1) / 2)
    positions = np.random.default_rng(seed).random((size, 2))
    return _network(reach.links(positions), positions=positions, reach=reach)


def scale_free(size: int, attachments: int = 3, seed: Seed = 0) -> Network:
    """Barabasi-Albert: each of `size` nodes makes so many `attachments`, drawn by `seed`, preferring hubs.

    >>> scale_free(10, attachments=1)
    Network(10 nodes, 9 edges)
    """
    import networkx

    require(1 <= attachments < size, f"attachments must be from 1 to {size - 1}, not {attachments}")
    _check_size(size, size * attachments)
    start = int(np.random.default_rng(seed).integers(2**32))
    return from_networkx(networkx.barabasi_albert_graph(size, attachments, start))


def grid(rows: int, columns: int) -> Network:
    """A lattice of `rows` by `columns`, numbered row by row. Each node is joined to the four around it.

    >>> grid(2, 3).graph.neighbors(0)
    {1: 1.0, 3: 1.0}
    """
    require(rows >= 1 and columns >= 1, f"a grid cannot be {rows} by {columns}")
    size = rows * columns
    _check_size(size, 2 * size)
    index = np.arange(size).reshape(rows, columns)
    sources = np.concatenate([index[:, :-1].ravel(), index[:-1].ravel()])
    targets = np.concatenate([index[:, 1:].ravel(), index[1:].ravel()])
    positions = np.column_stack([index.ravel() % columns, index.ravel() // columns]) / max(rows, columns)
    return _network(link(size, sources, targets), positions=positions)


def from_edges(edges: Iterable[Sequence[Any]], nodes: Iterable[Any] | None = None) -> Network:
    """A network from `edges`, each `(source, target)` or `(source, target, weight)` and given once.

    `nodes` fixes the order, and may add some that have no edge.

    >>> from_edges([("pump", "tank"), ("tank", "tap", 2.0)])
    Network(3 nodes, 2 edges)
    """
    graph = Graph.from_edges([(*edge, 1.0)[:3] for edge in edges], nodes)
    sources, targets, weights = graph.edge_arrays
    require(bool(np.all(np.isfinite(weights) & (weights > 0))), "edge weights must be positive and finite")
    _check_size(len(graph.nodes), len(weights))
    links = link(len(graph.nodes), sources.astype(np.int64), targets.astype(np.int64), weights)
    return _network(links).named(graph.nodes)


def from_networkx(graph: Any) -> Network:
    """A network from an undirected NetworkX `graph`, with its `weight` attributes.

    >>> import networkx
    >>> from_networkx(networkx.cycle_graph(5))
    Network(5 nodes, 5 edges)
    """
    require(not graph.is_directed(), "the graph is directed; pass graph.to_undirected()")
    return from_edges(graph.edges(data="weight", default=1.0), graph.nodes)


def _network(
    links: Any, positions: Floats | None = None, communities: Ints | None = None, reach: Reach | None = None
) -> Network:
    size = links.shape[0]
    return Network(tuple(range(size)), links, np.ones(size, bool), positions, communities, reach)


def _check_size(size: int, edges: float) -> None:
    require(size >= 2, f"a network needs at least 2 nodes, not {size}")
    require(edges <= MAX_EDGES, f"that is about {edges:,.0f} edges; the limit is {MAX_EDGES:,}")


def _bridges(links: Any, rng: np.random.Generator) -> Any:
    """One edge from each smaller component to the largest."""
    labels = connected_components(links, directed=False)[1]
    largest = np.bincount(labels).argmax()
    strays = np.delete(np.unique(labels, return_index=True)[1], largest)
    return link(len(labels), strays, rng.choice(np.flatnonzero(labels == largest), len(strays)))
