"""A time of day that has columns of its own, beside a column of dates."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import compress, pairwise
from typing import TypeAlias

from streamgl.connectors.cells import parse_number
from streamgl.connectors.column import Column
from streamgl.connectors.layout import names_index
from streamgl.connectors.notes import quote
from streamgl.connectors.timestamps import time_of_day
from streamgl.errors import InputError

# The columns that add up to the time of day, by position, each with what reads its cells as seconds.
Clock: TypeAlias = dict[int, Callable[[str], float]]

_NAMES_CLOCK = re.compile(
    r"(local|utc)?[ _]?(time|hour|hhmm(ss)?|hrmn|(uhr)?zeit|heure|hora)([ _(\[]+(utc|local|hhmm(ss)?)[)\]]?)?"
)
_PARTS = (  # names, the largest value, and the seconds in one
    (re.compile(r"(hours?|hr|hh|he|stunde|heure|hora)([ _]?(of[ _]?day|ending|\(?utc\)?))?"), 24, 3600),
    (re.compile(r"minutes?|min|mm"), 59, 60),
    (re.compile(r"seconds?|sec|ss"), 60, 1),
)


def find_clock(date: Column, others: Sequence[Column]) -> Clock:
    """Those of `others` that hold the time of day on each `date`."""
    for column in others:
        if not math.isnan(time_of_day(column.example)):
            return {column.position: time_of_day}
    dated = [any(map(str.isdecimal, cell)) for cell in date.cells]  # which a row of totals is not
    date, *others = (replace(each, cells=list(compress(each.cells, dated))) for each in (date, *others))
    named = [column for column in others if _NAMES_CLOCK.fullmatch(column.name.lower()) and column.example]
    for column in named:
        width = max(map(len, column.filled))
        read = partial(_packed, 4 if width <= 4 else 6)
        if width > 2 and _reads(column, read):
            return {column.position: read}

    clock: Clock = {}
    stamps = [date.cells]
    for names, most, seconds in _PARTS:
        read = partial(_part, most, seconds)
        fitting = (c for c in others if names.fullmatch(c.name.lower()) and _reads(c, read))
        # `HR` or `mm` may be a sensor, unless the rows need it to tell their times apart.
        repeats = len(set(zip(*stamps, strict=True))) < len(date.cells)
        if (part := next((c for c in fitting if repeats or names_index(c.name)), None)) is None:
            break
        clock[part.position] = read
        stamps.append(part.cells)
    if not clock and (daily := next((c for c in named if _restarts_daily(c, date)), None)):
        hours = partial(_part, *_PARTS[0][1:])
        if not _reads(daily, hours):
            raise InputError(
                f"{quote(daily.filled[-1])} in the column {quote(daily.name)} is not a time of day "
                "such as 13:05, 1305 or 13; rewrite it, or --ignore the column to go by the dates"
            )
        clock[daily.position] = hours
    return clock


def _reads(column: Column, read: Callable[[str], float]) -> bool:
    """Whether `read` takes the cells of `column`, but for the odd damaged one."""
    return 20 * sum(math.isnan(read(cell)) for cell in column.filled) < len(column.filled)


def _restarts_daily(column: Column, date: Column) -> bool:
    """Whether its numbers fall where the date changes, as elapsed times do not."""
    rows = zip(date.cells, map(parse_number, column.cells), strict=True)
    falls = [(b or 0) < (a or 0) for (day, a), (next_day, b) in pairwise(rows) if day != next_day]
    return 2 * sum(falls) > len(falls) and not column.is_recent()


def _packed(width: int, cell: str) -> float:
    """1305, 130500 or 13.05.00, which may have lost its leading zeros."""
    cell = cell.replace(".", "") if cell.count(".") == 2 else cell
    digits = re.fullmatch(r"([01]\d|2[0-4])([0-5]\d)([0-5]\d)?", cell.zfill(width))
    return time_of_day(":".join(digits.groups("00"))) if digits else math.nan


def _part(most: int, seconds: int, cell: str) -> float:
    number = parse_number(cell)
    return number * seconds if number is not None and 0 <= number <= most else math.nan
