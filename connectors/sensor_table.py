"""The file behind `--sensors`: a row for each sensor, and a column for each thing that is known of it."""

import difflib
import math
import os
import re
import warnings
from typing import Any

from streamgl.connectors.files import read_rows
from streamgl.connectors.notes import quote
from streamgl.connectors.spans import parse_span
from streamgl.errors import InputError
from streamgl.inputs.numbers import BLANKS, decimal_marks, parse_number
from streamgl.monitor.sensors import FIELDS, NUMBERS, Sensor

_NAMES = ("node", "sensor", "sensor_id", "id")
_FIELD_OF = {field: field for field in FIELDS} | {
    "name": "label",
    "latitude": "lat",
    "lng": "lon",
    "longitude": "lon",
    "minimum": "min",
    "maximum": "max",
}
_KIND_OF = {"reports_on_change": "on_change", "onchange": "on_change"}


def read_sensors(path: str | os.PathLike[str], strict: bool = True) -> dict[str, Sensor]:
    """The sensors in the table at `path`, by name. Its columns are the fields of `Sensor`, each optional.

    The names are in the column `node`, or else the first that is no field. A column that looks like a
    mistyped field is refused, and any other is passed over with a warning. Without `strict`, only labels and
    positions are read, and nothing is said of the rest.

    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = pathlib.Path(folder, "s.csv").write_text("node;Label;max\\nt1;Attic;40,5\\n")
    ...     attic = read_sensors(pathlib.Path(folder, "s.csv"))["t1"]
    >>> attic.label, attic.max
    ('Attic', 40.5)
    """
    rows = read_rows(path)
    start = next((n for n, row in enumerate(rows) if sum(map(bool, row)) > 1), 0)  # below any title
    header, *body = rows[start:] or [[]]
    name_at, columns = _columns(path, header, strict)
    body = [row + [""] * (len(header) - len(row)) for row in body if row != header]
    marks, _ = decimal_marks(row[at] for row in body for field, at in columns.items() if field in NUMBERS)
    sensors: dict[str, Sensor] = {}
    for row in body:
        name = row[name_at]
        try:
            if any(row[len(header) :]):
                raise InputError(f"its row has {len(row)} cells, and the header {len(header)}")
            given = {field: row[at] for field, at in columns.items() if row[at] not in BLANKS}
            sensor = Sensor(**{field: _value(field, cell, marks) for field, cell in given.items()})
            if strict and sensors.get(name, sensor) != sensor:
                raise InputError("it has two rows that differ")
            if not name and given:
                raise InputError(f"the row {quote(', '.join(row))} has no name")
        except InputError as error:
            raise InputError(f"{path}, sensor {quote(name)}: {error}") from None
        if name:
            sensors[name] = sensor
    return sensors


def _columns(path: object, header: list[str], strict: bool) -> tuple[int, dict[str, int]]:
    """Where the names are, and where each field is."""
    titles = [_plain(title) for title in header]
    others = [at for at, title in enumerate(titles) if title not in _FIELD_OF and title not in ("", "index")]
    # A `name` or `label` holds the names if it comes first, or if nothing else could.
    spare = [at for at, title in enumerate(titles) if _FIELD_OF.get(title) == "label"]
    named = [at for at in others if titles[at] in _NAMES] if strict else []
    name_at = min(named or others + spare, default=None)
    columns: dict[str, int] = {}
    for at, title in enumerate(titles):
        field = _FIELD_OF.get(title)
        if at == name_at or (not strict and field not in ("label", "x", "y", "lat", "lon")):
            continue
        if field in columns and field != "label":
            raise InputError(
                f"{path}: the columns {header[columns[field]]} and {header[at]} both give {field}"
            )
        if field is not None and (field not in columns or title == field):
            columns[field] = at
    unknown = [at for at in others if strict and at != name_at]
    for at in others if strict and not named else unknown:
        for meant in difflib.get_close_matches(titles[at], _FIELD_OF, 1, 0.75):
            if _FIELD_OF[meant] not in columns:
                raise InputError(f"{path}: there is no column {quote(header[at])}; did you mean {meant}?")
    known = f"the columns are node, {', '.join(FIELDS)}"
    if name_at is None or not (columns or named):
        raise InputError(f"{path} needs a header such as node,x,y or node,label,lat,lon; {known}")
    for first, second in ("x", "y"), ("lat", "lon"):
        if (first in columns) != (second in columns):
            raise InputError(f"{path} needs both {first} and {second}, as in node,{first},{second}")
    if unknown:
        passed = ", ".join(quote(header[at]) for at in unknown)
        warnings.warn(f"{path}: passed over {passed}; {known}", stacklevel=3)
    return name_at, columns


def _plain(text: str) -> str:
    return re.sub(r"[\s-]+", "_", text.strip().casefold())


def _value(field: str, cell: str, decimal_marks: set[str]) -> Any:
    if field == "label":
        return cell
    if field == "kind":
        return _KIND_OF.get(_plain(cell), _plain(cell))
    if field == "silence":
        if (span := parse_span(cell.removesuffix(".0"), int)) is None:
            raise InputError(f"silence is a number of samples or a duration such as 15m, not {quote(cell)}")
        return span
    number = parse_number(cell, "," if decimal_marks == {","} else ".")
    if number is None or math.isnan(number):
        raise InputError(f"{field} must be a number, not {quote(cell)}")
    if len(decimal_marks) != 1 and number != parse_number(cell, ",") and "," in cell:
        raise InputError(
            f"the comma in {quote(cell)} may mark decimals or thousands; write {field} without it"
        )
    return number
