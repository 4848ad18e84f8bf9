"""A time of day that has columns of its own, beside a column of dates."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import TypeAlias

from streamgl.connectors.layout import names_index
from streamgl.connectors.notes import quote
from streamgl.connectors.schema.column import Column, successive
from streamgl.errors import InputError
from streamgl.inputs.numbers import parse_number
from streamgl.inputs.timestamps import time_of_day

# The columns that add up to the time of day, by position, each with what reads its cells as seconds.
Clock: TypeAlias = dict[int, Callable[[str], float]]

_NAMES_CLOCK = re.compile(
    r"(local|utc)?[ _]?(time|hour|hhmm(ss)?|hrmn|(uhr)?zeit|heure|hora)([ _(\[]+(utc|local|hhmm(ss)?)[)\]]?)?"
)
_PARTS = (  # names, the largest value, the seconds in one, and the finest step in seconds
    (re.compile(r"(hours?|hr|hh|he|stunde|heure|hora)([ _]?(of[ _]?day|ending|\(?utc\)?))?"), 24, 3600, 900),
    (re.compile(r"minutes?|min|mm"), 59, 60, 60),
    (re.compile(r"seconds?|sec|ss"), 60, 1, 0),
)
_RANGE = re.compile(r"\d\d?:\d\d ?-\d\d:\d\d")  # whose end would pass for a zone


def names_clock(column: Column) -> bool:
    return _NAMES_CLOCK.fullmatch(column.name.lower()) is not None


def find_clock(date: Column, others: Sequence[Column], nodes: Sequence[Column] = ()) -> Clock:
    """Those of `others` that hold the time of day on each `date`. One that leaves a doubt is refused."""
    dated = [any(map(str.isdecimal, cell)) for cell in date.cells]  # which a row of totals is not
    (date,), others, nodes = (
        [replace(column, cells=list(compress(column.cells, dated))) for column in columns]
        for columns in ([date], others, nodes)
    )
    named = [c for c in others if names_clock(c) and c.example and not (c.holds_dates() or c.is_recent())]
    clock = _whole(date, named, others, nodes) or _in_parts(date, others, nodes)
    for column in named:
        clock = clock or _in_digits(column, date)
    first = next((column for column in others if column.position == next(iter(clock), None)), None)
    if first and not any(s < 3600 or s >= 13 * 3600 for s in map(clock[first.position], first.cells)):
        for column in others:
            if column.example and all(cell.upper() in ("AM", "PM") for cell in column.filled):
                raise InputError(
                    f"AM and PM are apart from the time of day, in the column {quote(column.name)}; "
                    "join them in one column, as in 1:05 PM"
                )
    return clock


def _whole(date: Column, named: list[Column], others: Sequence[Column], nodes: Sequence[Column]) -> Clock:
    """A column of cells such as 13:05. Under any other name than a clock's it may be a duration."""
    for column in (*named, *others):
        is_clock = not math.isnan(time_of_day(column.example)) and not _RANGE.fullmatch(column.example)
        if is_clock and (column in named or _orders_rows(column, time_of_day, [date], nodes)):
            return {column.position: time_of_day}
    return {}


def _in_parts(date: Column, others: Sequence[Column], nodes: Sequence[Column]) -> Clock:
    """Columns of hours, minutes and seconds. `hours`, `min` or `mm` may as well be a measurement."""
    parts: dict[Column, Callable[[str], float]] = {}
    for names, most, unit, step in _PARTS:
        read = partial(_part, most, unit, step)
        fitting = (c for c in others if names.fullmatch(c.name.lower()) and _reads(c, read))
        if (part := next(fitting, None)) is None:
            break
        parts[part] = read
    while parts:
        *coarser, last = parts
        if names_index(last.name) or _orders_rows(last, parts[last], [date, *coarser], nodes):
            break
        del parts[last]
    return {part.position: read for part, read in parts.items()}


def _in_digits(column: Column, date: Column) -> Clock:
    """What a column that is named as a clock holds, if not 13:05. Elapsed times are no clock."""
    name, widths = column.name.lower(), set(map(len, column.filled))
    spans_days = len(set(date.cells)) > 1
    packed = partial(_packed, 6 if max(widths) > 4 or "hhmmss" in name else 4)
    # Just after midnight and without its zeros, 130 may be 01:30 or 00:01:30.
    is_plain = max(widths) > 2 and (spans_days or min(widths) > 2 or max(widths) > 4)
    if (is_plain or "hhmm" in name) and _reads(column, packed):
        return {column.position: packed}
    if spans_days and column.steps is not None:
        return {}
    if spans_days and _reads(column, hours := partial(_part, *_PARTS[0][1:])):
        return {column.position: hours}
    raise InputError(
        f"{quote(column.filled[-1])} in the column {quote(column.name)} is not a time of day beyond doubt; "
        "write it as 13:05:00, or call a column of whole numbers hour, hhmm or hhmmss, or --ignore either "
        f"it or {quote(date.name)}"
    )


def _reads(column: Column, read: Callable[[str], float]) -> bool:
    """Whether `read` takes the cells of `column`, but for the odd damaged one."""
    return 20 * sum(math.isnan(read(cell)) for cell in column.filled) < len(column.filled)


def _orders_rows(
    column: Column, read: Callable[[str], float], times: list[Column], nodes: Sequence[Column]
) -> bool:
    """Whether many rows share their `times` and node, and it tells them apart: in order, if they are wide."""
    if len(times) == 1 == len(set(zip(times[0].cells, column.cells, strict=True))):
        return column.position == times[0].position + 1  # the first rows are all of one moment
    steps = [read(column.cells[b]) - read(column.cells[a]) for a, b in successive([*times, *nodes])]
    rises, falls = sum(step > 0 for step in steps), sum(step < 0 for step in steps)
    in_order = bool(nodes) or 10 * min(rises, falls) <= rises + falls
    return 4 * len(steps) >= len(column.cells) and rises + falls >= min(3, len(steps)) and in_order


def _packed(width: int, cell: str) -> float:
    """1305, 130500 or 13.05.00, which may have lost its leading zeros."""
    cell = cell.replace(".", "") if cell.count(".") == 2 else cell
    digits = re.fullmatch(r"([01]\d|2[0-4])([0-5]\d)([0-5]\d)?", cell.zfill(width))
    return time_of_day(":".join(digits.groups("00"))) if digits else math.nan


def _part(most: int, unit: int, step: int, cell: str) -> float:
    number = parse_number(cell)
    if number is None or not 0 <= number <= most or (step and number * unit % step):
        return math.nan
    return number * unit
