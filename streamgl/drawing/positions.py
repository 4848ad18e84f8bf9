"""Where nodes are drawn: at given coordinates, or by the lengths of the paths between them."""

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from streamgl.arrays import Flags, Floats, Indices
from streamgl.errors import InputError

Positions: TypeAlias = Mapping[Any, Sequence[float]]

_PAIRS_IN_LAYOUT = 1_000_000
_FEWEST_PIVOTS = 30
_ROUNDS = 30
_PASSING = 0.1  # of a node's strongest edge: a weaker one does not shape the layout


def checked(positions: Positions | None) -> dict[str, tuple[float, float]]:
    """`positions` by the text of each name, so that the node 7 finds the row "7" of a file."""
    found = {}
    for node, point in ({} if positions is None else positions).items():
        try:
            x, y = map(float, point)
        except (TypeError, ValueError):
            raise InputError(f"the position of {node!r} must be two numbers, not {point!r}") from None
        found[str(node)] = (x, y)
    return found


def place(nodes: Sequence[Hashable], adjacency: Any, positions: Positions | None) -> tuple[Floats, Flags]:
    """A point for each node, and whether it was given. Nodes that nothing locates sit in rows below."""
    known = checked(positions)
    points = np.array([known.get(str(node), (np.nan, np.nan)) for node in nodes]).reshape(-1, 2)
    given = located = np.isfinite(points).all(axis=1)
    if not given.any():
        located = np.diff(adjacency.indptr) > 0
        if located.any():
            points[located] = _stress_layout(abs(adjacency[located][:, located]))
    points[~located] = _rows_below(points[located], int((~located).sum()))
    return points, given


def place_by_usual_edges(
    nodes: Sequence[Hashable],
    frames: Sequence[tuple[Sequence[Hashable], Indices, Indices, Floats]],
    positions: Positions | None,
) -> tuple[Floats, Flags]:
    """`place` for a network that changes: by its frames' (nodes, sources, targets, weights) all together."""
    import scipy.sparse

    size, number = len(nodes), {node: index for index, node in enumerate(nodes)}
    total = scipy.sparse.csr_array((size + 1, size + 1))  # the last stands for any node not asked about
    for names, sources, targets, weights in frames:
        numbers = np.array([number.get(name, size) for name in names], np.int32)
        total += scipy.sparse.csr_array((weights, (numbers[sources], numbers[targets])), shape=total.shape)
    adjacency = (total + total.T).tocsr()[:size, :size]
    if adjacency.nnz:
        strongest = np.repeat(adjacency.max(axis=1).toarray().ravel(), np.diff(adjacency.indptr))
        adjacency.data[adjacency.data < _PASSING * strongest] = 0
        adjacency.eliminate_zeros()
    return place(nodes, adjacency.maximum(adjacency.T), positions)


def _rows_below(points: Floats, count: int) -> Floats:
    corner, extent = (points.min(axis=0), np.ptp(points, axis=0).max()) if len(points) else (0.0, 0.0)
    columns = math.ceil(2 * math.sqrt(len(points) + count)) or 1
    row, column = np.divmod(np.arange(count), columns)
    return np.asarray(corner + (extent or 1.0) / columns * np.column_stack([column, -1 - row]))


def _stress_layout(adjacency: Any) -> Floats:
    """Stress majorisation against a bounded set of pivot nodes, started from classical scaling.

    It is deterministic, and it unfolds the meshes that sensors form, where springs leave them twisted.
    """
    from scipy.sparse.csgraph import dijkstra
    from scipy.spatial.distance import cdist

    size = adjacency.shape[0]
    random = np.random.default_rng(0)
    pivots = random.permutation(size)[: max(_PAIRS_IN_LAYOUT // size, _FEWEST_PIVOTS)]
    lengths = adjacency.copy()
    lengths.data = np.clip(lengths.data / np.median(lengths.data), 0.05, 3) ** -0.4
    wanted = dijkstra(lengths, indices=pivots).T
    apart = np.isinf(wanted)
    wanted[apart] = 0.8 * wanted[~apart].max() + 1

    squares = wanted[:, :_FEWEST_PIVOTS] ** 2
    squares -= squares.mean(axis=0)
    squares -= squares.mean(axis=1, keepdims=True)
    points = np.linalg.svd(squares, full_matrices=False)[0][:, :2]
    points *= wanted.max() / np.ptp(points)
    points += random.normal(scale=0.05, size=points.shape)  # parts nodes that have the same neighbours

    weight = np.divide(1, wanted**2, out=np.zeros_like(wanted), where=wanted > 0)
    weight /= weight.sum(axis=1, keepdims=True)
    reach = weight * wanted
    for _ in range(_ROUNDS):
        anchors = points[pivots]
        push = reach / np.maximum(cdist(points, anchors), 1e-9)
        goal = (weight - push) @ anchors + push.sum(axis=1, keepdims=True) * points
        points += 0.9 * (goal - points)  # all nodes move at once, so a full step would oscillate
    return np.asarray(points)
