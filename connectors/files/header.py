"""Where the data start among the first rows of a delimited file, and which row names the columns."""

import math
import re
from typing import NamedTuple

import numpy as np

from streamgl.connectors.notes import quote
from streamgl.connectors.schema.names import names_index, names_time
from streamgl.errors import InputError
from streamgl.inputs.numbers import BLANKS, is_number, parse_number
from streamgl.inputs.timestamps import looks_like_date

_ROWS_COMPARED = 100
MOST_DETAILS = 20  # rows
_REMARK = re.compile(r"|(comment|remark|note)s?", re.IGNORECASE)  # a last column, which rows may lack
_UNIT = re.compile(
    r"[(\[].*[)\]]|(deg|°).{0,3}|%.{0,3}|\S{1,4}/\S{1,4}|[kMmcµuh]?([mgsVAWNJK]|Pa|Wh|Hz|Nm|bar)|[CF]|rpm|pp[mb]|psi"
)


class Row(NamedTuple):
    line: int  # counted from 1
    cells: list[str]


def first_of_data(rows: list[Row]) -> int | None:
    """The position of the first row that has numbers or dates where later rows have them."""
    later = [row.cells for row in rows[len(rows) // 2 :]]
    usual = [at for at in range(len(later[0])) if any(map(is_datum, {cells[at] for cells in later}))]
    markers = {*BLANKS, *(cells[0] for cells in later)}
    for position, (_, cells) in enumerate(rows):
        n_data = sum(is_datum(cells[column]) for column in usual)
        # Details such as `Exported,2026-03-01` open with a word where data open with a datum or a blank.
        is_labelled = (
            cells[0] not in markers and not is_datum(cells[0]) and (usual[:1] == [0] or not later[0][0])
        )
        is_detail = (
            is_labelled and not names_time(cells[0]) and any(map(_is_names, rows[position:][:MOST_DETAILS]))
        )
        if n_data > (len(usual) // 2 if is_labelled else 0) and not is_detail:
            return position
    return None


def find_header(place: str, above: list[Row], data: list[Row], has_header: bool | None) -> Row | None:
    """The header: one of the rows `above` the data, or the first of `data` if that holds numeric ids."""
    if has_header is False:
        return None
    first, body = data[0].cells, [row.cells for row in data[1:_ROWS_COMPARED]]
    fitting = [Row(line, names) for line, cells in above if (names := _fitted(cells, first))]
    best = max(fitting, default=None, key=_merit)
    is_misfit = bool(above) and _is_names(above[-1]) and above[-1].line not in dict(fitting)
    if best is not None and 2 * _n_names(best) > len(first) and not (is_misfit and _is_units(best)):
        return best
    if has_header or _holds_ids(place, first, body):
        return data[0]
    if best is not None and all(best.cells[1:-1]) and not is_misfit:
        return best  # its names repeat, which is reported later
    if above and above[-1].line + 1 == data[0].line and 2 * _n_names(above[-1]) > max(len(first), 2):
        raise InputError(
            f"{place}: line {above[-1].line} has {len(above[-1].cells)} cells and the rows below it have "
            f"{len(first)}; correct the header, or give --no-header"
        )
    return None


def is_datum(cell: str) -> bool:
    return is_number(cell) or looks_like_date(cell)


def _is_names(row: Row) -> bool:
    return 2 * _n_names(row) > len(row.cells) and not any(map(is_datum, row.cells)) and not _is_units(row)


def _is_units(row: Row) -> bool:
    return 2 * sum(bool(_UNIT.fullmatch(cell)) for cell in row.cells) > sum(map(bool, row.cells))


def _merit(row: Row) -> tuple[bool, int, bool, int]:
    """Titles, groups and units have fewer distinct cells than names have, or else look like units."""
    is_plausible = 2 * _n_names(row) > len(row.cells) and not _is_units(row)
    return is_plausible, _n_names(row), any(map(names_time, row.cells)), row.line


def _n_names(row: Row) -> int:
    return len(set(row.cells) - {""})


def _fitted(cells: list[str], data: list[str]) -> list[str] | None:
    """`cells` as names for the columns of `data`, if they can be."""
    if cells[0] == "#" and len(cells) > len(data):  # as numpy.savetxt writes a header
        cells = cells[1:]
    cells = [cells[0].removeprefix("# "), *cells[1:]]
    if len(cells) == len(data) + 1 and _REMARK.fullmatch(cells[-1]):
        return cells[:-1]
    if len(cells) == len(data) - 1 > 1:
        if not data[-1]:
            return [*cells, ""]
        if data[0].isdecimal() or not is_number(data[0]):  # row names, as R writes them
            return ["", *cells]
    return cells if len(cells) == len(data) else None


def _holds_ids(place: str, first: list[str], body: list[list[str]]) -> bool:
    """Whether a first row with numbers in it names the sensors."""
    ids = [cell for cell in first if cell.isdecimal()]
    words = {cell for cell in first if cell and not cell.isdecimal()}
    if body and any(names_time(a) and is_datum(b) for a, b in zip(first, body[0], strict=True)):
        return True  # the other names may be any numbers, such as depths
    if any(map(is_datum, words)) or len(set(ids)) < len(ids):
        return False
    if not body or any(names_time(word) or names_index(word) for word in words):
        return True
    if not words.isdisjoint(BLANKS) or "" in first[1:-1]:
        return False
    for cell, below in zip(first, zip(*body, strict=True), strict=True):
        if cell in words and any(map(is_datum, below[:3])) and not any(cell in cells for cells in body):
            return True  # a word above numbers, and not a marker that the readings use too
    if not first[0] and all(cells[0] for cells in body):
        return True  # an unnamed index, as pandas writes it
    return _unlike_readings(place, first, body)


def _unlike_readings(place: str, first: list[str], body: list[list[str]]) -> bool:
    """Whether the distinct whole numbers in `first` differ in kind from those below. Doubt is refused."""
    ids, distances, shares_whole = [], [], []
    for cell, below in zip(first, zip(*body, strict=True), strict=True):
        readings = [n for n in map(parse_number, below) if n is not None and math.isfinite(n)]
        if cell.isdecimal() and readings:
            low, high = min(readings), max(readings)
            ids.append(float(cell))
            distances.append(max(low - ids[-1], ids[-1] - high) / (high - low or 1))
            shares_whole.append(sum(map(float.is_integer, readings)) / len(readings))
    if not ids:
        return False
    share_whole = float(np.mean(shares_whole))
    outside = float(np.median(distances))  # of the range of the readings, in lengths of that range
    in_sequence = len(ids) > 2 and bool((np.diff(ids) == 1).all())
    zero_padded = any(cell.isdecimal() and cell.startswith("0") and cell != "0" for cell in first)
    if outside > 1 and len(body) >= 5:
        return True
    if share_whole < 0.5 and (outside > 1 or in_sequence or zero_padded):
        return True
    if share_whole ** len(ids) < 1e-3 or in_sequence or (outside > 0.25 and len(body) >= 20):
        shown = quote(", ".join(first[:8]))
        raise InputError(
            f"{place}: the first row, {shown}, may be ids or readings; give --header or --no-header"
        )
    return False
