"""What the user knows of which sensors can be neighbours: files of pairs, and distances between positions."""

import math
import os
import re
import unicodedata
from collections.abc import Mapping
from itertools import chain
from typing import Any

import numpy as np

from streamgl.connectors.files import read_rows
from streamgl.connectors.notes import quote
from streamgl.errors import InputError, TooLargeError
from streamgl.inputs.numbers import is_formula
from streamgl.inputs.pairs import NamePairs, as_pairs
from streamgl.monitor.sensors import Sensor

MAX_PAIRS = 50_000_000

_EARTH_RADIUS = 6371.0  # km
_NOUN = "(node|sensor|station|device|bus|name|id)"
_HEADINGS = (
    re.compile(f"{_NOUN}?(source|src|from|start|first){_NOUN}?|{_NOUN}[1a]"),
    re.compile(f"{_NOUN}?(target|dst|to|end|second){_NOUN}?|{_NOUN}[2b]"),
)
_MOST_TITLES = 20  # rows


def read_pairs(path: str | os.PathLike[str]) -> list[tuple[str, str]]:
    """The pairs of names in the table at `path`: its two columns, or those headed `source` and `target`.

    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = (path := pathlib.Path(folder, "pipes.csv")).write_text("length;From;To\\n12,5;roof;attic\\n")
    ...     read_pairs(path)
    [('roof', 'attic')]
    """
    if not (rows := read_rows(path)):
        raise InputError(f"{path} is empty")
    for position, row in enumerate(rows[:_MOST_TITLES]):
        words = [re.sub(r"[\W_]", "", cell.casefold()) for cell in row]
        columns = [[at for at, word in enumerate(words) if end.fullmatch(word)] for end in _HEADINGS]
        # Sensors may be called node1 and node2, but then the other rows are of that kind too.
        is_name = re.fullmatch(f"{_NOUN}.", words[0]) and any(
            cell[:-1] == row[0][:-1] for other in rows[position + 1 :] for cell in other[:2]
        )
        if all(len(found) == 1 for found in columns) and not is_name:
            ends, rows = [found[0] for found in columns], rows[position + 1 :]
            break
    else:
        ends, rows = [0, 1], [row for row in rows if any(row[1:]) or not row[0].startswith("#")]
        if wide := next((row for row in rows if any(row[2:])), None):
            raise InputError(
                f"{path} has more than two columns, as in {quote(wide)}; "
                "add a header that calls the two of names source and target"
            )
    for row in rows:
        if len(row) <= max(ends) or not (row[ends[0]] and row[ends[1]]):
            raise InputError(f"{path}: the row {quote(row)} does not name two sensors")
    return [(_name(row[ends[0]]), _name(row[ends[1]])) for row in rows]


def pairs_within(sensors: Mapping[str, Sensor], radius: float) -> NamePairs:
    """The pairs of `sensors` at most `radius` apart: in the unit of x and y, or in km over the Earth.

    >>> sensors = {"suva": Sensor(lat=-18, lon=179.9), "lau": Sensor(lat=-18, lon=-179.9), "lost": Sensor()}
    >>> pairs_within(sensors, 25), pairs_within(sensors, 20)
    ([('suva', 'lau')], [])
    """
    from scipy.spatial import KDTree

    if not radius > 0:
        raise InputError(f"the radius must be above zero, not {radius}")
    flat = {name: (s.x, s.y) for name, s in sensors.items() if None not in (s.x, s.y)}
    round_ = {name: (s.lat, s.lon) for name, s in sensors.items() if None not in (s.lat, s.lon)}
    if not (placed := max(flat, round_, key=len)):
        raise InputError("a radius needs the sensors' positions, as x and y or as lat and lon")
    points = np.array([*placed.values()], np.float64)
    if placed is round_:
        lat, lon = np.radians(points).T
        points = np.column_stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])
        radius = 2 * math.sin(min(radius / _EARTH_RADIUS, math.pi) / 2)  # the chord
    tree, radius = KDTree(points), radius * (1 + 1e-9)  # a grid's spacing is within that radius
    if (count := (tree.count_neighbors(tree, radius) - len(points)) // 2) > MAX_PAIRS:
        raise TooLargeError(f"the radius takes in {count:,} pairs; the limit is {MAX_PAIRS:,}")
    return NamePairs(placed, tree.query_pairs(radius, output_type="ndarray"))


def allowed_pairs(
    listed: Any, sensors: Mapping[str, Sensor] | None, radius: float | None
) -> NamePairs | None:
    """The pairs that are `listed`, with those of `sensors` within `radius`. With neither, None: any pair.

    >>> allowed_pairs([("a", "c")], {"a": Sensor(x=0, y=0), "b": Sensor(x=3, y=4)}, radius=5)
    [('a', 'b'), ('a', 'c')]
    """
    if radius is None:
        return as_pairs("allowed", listed)
    near = pairs_within(sensors or {}, radius)
    return near if listed is None else as_pairs("allowed", chain(near, as_pairs("allowed", listed) or ()))


def _name(cell: str) -> str:
    """As the input's readers spell it, and without the apostrophe that `track` puts before a formula."""
    return unicodedata.normalize("NFC", cell[1:] if cell[0] == "'" and is_formula(cell[1:]) else cell)
