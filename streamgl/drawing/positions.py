"""Where nodes are drawn: at given coordinates, or by the lengths of the paths between them."""

import csv
import math
import os
from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from streamgl.arrays import Flags, Floats
from streamgl.errors import InputError

Positions: TypeAlias = Mapping[Any, Sequence[float]]

_EASTINGS = ("x", "lon", "lng", "longitude")
_NORTHINGS = ("y", "lat", "latitude")
_PAIRS_IN_LAYOUT = 1_000_000
_FEWEST_PIVOTS = 30
_ROUNDS = 30


def read_positions(path: str | os.PathLike[str]) -> dict[str, tuple[float, float]]:
    """Coordinates from a CSV file with a column of names, and `x` and `y` or `lon` and `lat`.

    The names are the first other column that is not an index. Degrees are projected to keep shapes true.
    """
    try:
        with Path(path).open(encoding="utf-8-sig", newline="") as file:
            separator = max(",;\t|", key=file.readline().count)
            file.seek(0)
            header, *rows = list(csv.reader(file, delimiter=separator)) or [[]]
    except (OSError, UnicodeError, csv.Error) as error:
        raise InputError(f"cannot read positions from {path}: {error}") from None
    titles = [title.strip().lower() for title in header]
    x = next((i for i, title in enumerate(titles) if title in _EASTINGS), None)
    y = next((i for i, title in enumerate(titles) if title in _NORTHINGS), None)
    name = next(
        (i for i, title in enumerate(titles) if title not in ("", "index", *_EASTINGS, *_NORTHINGS)), None
    )
    if x is None or y is None or name is None:
        raise InputError(f"{path} needs a header such as node,x,y or node,lat,lon")
    positions = {}
    for line, row in enumerate(rows, start=2):
        try:
            if any(row):
                # Between commas, a quoted 1,234 could be either number.
                east, north = (row[i] if separator == "," else row[i].replace(",", ".") for i in (x, y))
                positions[row[name].strip()] = (float(east), float(north))
        except (IndexError, ValueError):
            raise InputError(f"{path}, line {line}: expected a name and two coordinates") from None
    if titles[x] == "x" or not positions:
        return positions
    squeeze = math.cos(math.radians(np.nanmedian([latitude for _, latitude in positions.values()])))
    return {node: (longitude * squeeze, latitude) for node, (longitude, latitude) in positions.items()}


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
            points[located] = _stress_layout(adjacency[located][:, located])
    points[~located] = _rows_below(points[located], int((~located).sum()))
    return points, given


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
