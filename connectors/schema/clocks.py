"""Which columns hold the time: one whole, or a date and a time of day, each of which may be in parts."""

import math
import re
import shlex
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import compress, pairwise
from typing import TypeAlias

from streamgl.connectors.notes import quote
from streamgl.connectors.schema.column import ENOUGH_ROWS, Column, successive
from streamgl.connectors.schema.names import names_clock, names_index
from streamgl.connectors.schema.timing import PARTS, Timing
from streamgl.errors import InputError
from streamgl.inputs.timestamps import is_local, parse_time, possible_formats, time_of_day

Parts: TypeAlias = dict[Column, str]

_NAMES = {
    part: re.compile(f"[#%]?({pattern})")
    for part, pattern in {
        "year": "year|yr|yy(yy)?|ja[ah]r|a[nñ]n?o|ann[eé]e",
        "month": "month|mon?|mm?|monat|maand|m[eê]se?|mois",
        "day": "day|dd?|dy|[dt]ag|d[ií]a|giorno|jour",
        "day of the year": r"doy|day[ _]?of[ _]?year|[jy]day|julian[ _]?day|day",
        "hour": r"(hours?|hr|hh|he|stunde|heure|h?ora|uur)([ _]?(of[ _]?day|ending|\(?utc\)?))?",
        "minute": "minut[eo]s?|min|mm|mn",
        "second": "seconds?|sec|ss",
    }.items()
}
_YEAR = re.compile(r"(19[5-9]|20[0-6])\d")
_HAS_YEAR = re.compile(r"\b(19|20)\d\d|\d\d?([-/.])\w+\2\d\d")  # without one, a time may well recur
_YEAR_2200 = 7.3e9
_RANGE = re.compile(r"\d\d?:\d\d ?-\d\d:\d\d")  # whose end would pass for a zone


class TimeError(InputError):
    """Times that cannot be read for sure. `watch` reads them well enough to see them come again."""

    def __init__(self, reason: str, watch: Timing | None) -> None:
        super().__init__(reason)
        self.watch = watch


def find_parts(
    given: list[Column], free: list[Column], nodes: list[Column], time_format: str | None
) -> Parts:
    """The columns of the time: those `given`, with any that complete a single one, or else some of `free`."""
    if len(given) > 1:
        return _given_parts(given, time_format)
    time = given[0] if given else guess_time(free)
    free = [column for column in free if column is not time]
    if time is not None and time.holds_days() and time_format not in ("s", "ms", "us", "ns"):
        return {time: "text"} | _clock([time], free, nodes)
    if time is not None and (
        time.holds_dates() or time.is_recent() or time_format in ("s", "ms", "us", "ns")
    ):
        return {time: "text"}
    others = free if time is None else [time, *free]
    date = next(({column: "text"} for column in free if column.holds_days()), None) or _calendar(others)
    clock = _clock([*date], [column for column in others if column not in date], nodes) if date else {}
    return date | clock if time is None or time in date or time in clock else {time: "text"}


def guess_time(free: Sequence[Column]) -> Column | None:
    # Of `date` and `timestamp`, the finer is meant.
    filled = [column for column in free if column.example]
    named = sorted(filter(Column.is_named_time, filled), key=lambda column: column.name.lower() == "date")
    numeric = (column for at, column in enumerate(filled) if column.counts_time(filled[at - 1]))
    # A count in some unit of the logger's own would pass for a time in centuries to come.
    sound = (column for column in named if not parse_time(column.example) > _YEAR_2200)
    found: tuple[Iterable[Column], ...] = sound, filter(Column.holds_dates, filled), named, numeric
    return next((column for columns in found for column in columns), None)


def timing_of(parts: Parts, given: str | None, settled: Iterable[str | None]) -> Timing:
    """How to read `parts`. Of two formats that fit, one that was `settled` for earlier rows holds."""
    keys = {column.key: part for column, part in parts.items()}
    text = [column for column, part in parts.items() if part == "text"]
    cells = _joined(text)
    formats = [given] if given or not cells else possible_formats(cells)
    if given and cells and all(math.isnan(parse_time(cell, given)) for cell in cells):
        formats = []
    if len(formats := [each for each in formats if each in settled][:1] or formats) == 1:
        clock = [column.example for column, part in parts.items() if part == "clock"]
        is_utc = any(re.search("utc|gmt", column.name, re.IGNORECASE) for column in parts)
        local = not is_utc and all(is_local(cell, formats[0]) for cell in (*cells[:1], *clock))
        return Timing(keys, formats[0], local, " ".join(column.example for column in parts))
    what = f"{quote(cells[0])} in the column {' and '.join(quote(column.name) for column in text)}"
    if formats:
        choices = " or ".join(f"--time-format '{time_format}'" for time_format in formats)
        raise TimeError(f"{what} can be read in two ways; settle it with {choices}", Timing(keys, formats[0]))
    watch = Timing(dict.fromkeys(keys, "stamp")) if _HAS_YEAR.search(cells[0]) else None
    raise TimeError(f"{what} is not a time in {given or 'a known format'}; see --time-format", watch)


def check_no_calendar(columns: Sequence[Column]) -> None:
    """Refuse a date in parts among the first columns, whose names do not say which part each holds."""
    for at, year in enumerate(columns[:4]):
        if len(year.cells) < ENOUGH_ROWS or not all(map(_YEAR.fullmatch, year.cells)):
            continue
        later = [column for column in columns[at + 1 : at + 7] if column.is_code]
        parts = _in_order([year], later, ["month", "day", "hour", "minute", "second"])
        if (is_nameless := year.name == str(year.position)) and len(parts) < 3:
            parts = _in_order([year], later, ["day of the year", "hour", "minute", "second"])
        if len(parts) > 1 if is_nameless else len(parts) > 2 and any(part.changes for part in parts):
            flags = " ".join(f"--time {shlex.quote(column.name)}" for column in parts)
            raise InputError(
                f"the column {quote(year.name)} seems to hold the year. Name each column of the time, from "
                f"the year down, as in {flags}; if it is a sensor, --keep {shlex.quote(year.name)}"
            )


def check_one_clock(columns: Sequence[Column]) -> None:
    """Refuse pairs of a time and a reading, as historians export trends, unless the times agree."""
    times, readings = columns[::2], columns[1::2]
    if len(times) < 3 or not all(map(Column.holds_dates, times)) or any(map(Column.holds_dates, readings)):
        return
    for other in times[1:] if len(readings) == len(times) else ():
        # A poller reaches each sensor a moment after the last.
        n_apart = sum(a[:16] != b[:16] for a, b in zip(times[0].cells, other.cells, strict=True) if b)
        if 2 * n_apart > len(other.filled):
            raise InputError(
                f"each sensor has a column of times of its own, and {quote(other.name)} differs from "
                f"{quote(times[0].name)}. Put each pair in a file of its own, and give --interval; or, if "
                f"the rows are whole samples, --time {shlex.quote(times[0].name)}"
            )


def _in_order(found: list[Column], later: list[Column], parts: list[str]) -> list[Column]:
    """`found` and the longest run of `later` that can be these parts of a time that mostly runs one way."""
    best = found
    for at, column in enumerate(later[:2] if parts and len(found) == 1 else later[: bool(parts)]):
        is_packed = parts[0] == "hour" and max(map(len, column.cells)) > 2
        if all(map(str.isdecimal, column.cells)) and _reads(column, PARTS["hhmm" if is_packed else parts[0]]):
            rows = [[*map(int, cells)] for cells in zip(*(c.cells for c in (*found, column)), strict=True)]
            rises, falls = sum(a < b for a, b in pairwise(rows)), sum(a > b for a, b in pairwise(rows))
            if 10 * min(rises, falls) <= max(rises, falls):
                is_done = is_packed or (len(found) > 1 and 2 * (rises + falls) > len(rows))
                longer = _in_order([*found, column], later[at + 1 :], [] if is_done else parts[1:])
                best = max(longer, best, key=len)
    return best


def _joined(columns: Sequence[Column]) -> list[str]:
    return [
        " ".join(cells) for cells in zip(*(column.cells for column in columns), strict=True) if all(cells)
    ]


def _given_parts(given: list[Column], time_format: str | None) -> Parts:
    """Several columns that the user named, from the coarsest to the finest."""
    first, *rest = given
    is_year = _reads(first, PARTS["year"]) and time_format is None
    if not (
        is_year or (first.holds_days() and all(column.is_code and not column.is_text for column in rest))
    ):
        return dict.fromkeys(given, "text")
    parts, wanted = {first: "year" if is_year else "text"}, ["hour", "minute", "second"]
    if is_year:
        by_month = _reads(rest[0], PARTS["month"]) and not _is_named(rest[0], "day of the year")
        wanted = [*(["month", "day"] if by_month else ["day of the year"]), *wanted]
    for column, part in zip(rest, [*wanted, *["second"] * len(rest)], strict=False):
        if part == "hour" and column is rest[-1] and ":" in column.example:
            part = "clock"
        elif part == "hour" and ("hhmm" in column.name.lower() or max(map(len, column.cells)) > 2):
            part = _packing(column)
        if part in parts.values() or not _reads(column, PARTS[part]):
            return dict.fromkeys(given, "text")
        parts[column] = part
    return parts


def _calendar(columns: Sequence[Column]) -> Parts:
    """Columns of the year, and of the month and day or of the day of the year."""
    for wanted in ("year", "month", "day"), ("year", "day of the year"):
        parts: Parts = {}
        for part in wanted:
            if (column := _find(part, (column for column in columns if column not in parts))) is None:
                break
            parts[column] = part
        else:
            return parts
    return {}


def _find(part: str, columns: Iterable[Column]) -> Column | None:
    return next((c for c in columns if _is_named(c, part) and _reads(c, PARTS[part])), None)


def _is_named(column: Column, part: str) -> bool:
    return _NAMES[part].fullmatch(column.name.lower()) is not None


def _clock(date: list[Column], others: Sequence[Column], nodes: Sequence[Column]) -> Parts:
    """Those of `others` that hold the time of day on each `date`. One that leaves a doubt is refused."""
    whole = {column.position: column for column in others}
    dated = [any(map(str.isdecimal, cell)) for cell in date[0].cells]  # which a row of totals is not
    date, others, nodes = (
        [replace(column, cells=list(compress(column.cells, dated))) for column in columns]
        for columns in (date, others, nodes)
    )
    named = [
        c for c in others if names_clock(c.name) and c.example and not (c.holds_dates() or c.is_recent())
    ]
    clock = _whole(date, named, others, nodes) or _in_parts(date, others, nodes)
    for column in named:
        clock = clock or _in_digits(column, date)
    for column in () if clock else (c for c in others if c.position == date[-1].position + 1):
        is_hhmm = len({cell[:-2] for cell in column.filled}) > 2 and _reads(column, PARTS["hhmm"])
        if is_hhmm and _orders_rows(column, PARTS["hhmm"], date, nodes):  # under any name, such as its zone's
            clock = {column: "hhmm"}
    for first, part in [*clock.items()][:1]:
        half = next((c for c in others if c.example and {*map(str.upper, c.filled)} <= {"AM", "PM"}), None)
        if half and not any(s < 3600 or s >= 13 * 3600 for s in map(PARTS[part], first.cells)):
            if part != "clock" or len(date) > 1:
                raise InputError(
                    f"AM and PM are apart from the time of day, in the column {quote(half.name)}; "
                    "join them in one column, as in 1:05 PM"
                )
            clock = {first: "text", half: "text"}
    return {whole[column.position]: part for column, part in clock.items()}


def _whole(
    date: list[Column], named: list[Column], others: Sequence[Column], nodes: Sequence[Column]
) -> Parts:
    """A column of cells such as 13:05. Under any other name than a clock's it may be a duration."""
    for column in (*named, *others):
        is_clock = not math.isnan(time_of_day(column.example)) and not _RANGE.fullmatch(column.example)
        if is_clock and (column in named or _orders_rows(column, time_of_day, date, nodes)):
            return {column: "clock"}
    return {}


def _in_parts(date: list[Column], others: Sequence[Column], nodes: Sequence[Column]) -> Parts:
    """Columns of hours, minutes and seconds. `hours`, `min` or `mm` may as well be a measurement."""
    parts: Parts = {}
    for part in "hour", "minute", "second":
        if (column := _find(part, others)) is None:
            break
        parts[column] = part
    while parts:
        *coarser, last = parts
        in_style = [column.name.lower() for column in parts] == ["hh", "mm", "ss"][: len(parts)]
        if (
            names_index(last.name)
            or in_style
            or _orders_rows(last, PARTS[parts[last]], [*date, *coarser], nodes)
        ):
            break
        del parts[last]
    return parts


def _in_digits(column: Column, date: list[Column]) -> Parts:
    """What a column that is named as a clock holds, if not 13:05. Elapsed times are no clock."""
    widths, spans_days = set(map(len, column.filled)), len(set(_joined(date))) > 1
    # Just after midnight and without its zeros, 130 may be 01:30 or 00:01:30.
    is_plain = max(widths) > 2 and (spans_days or min(widths) > 2 or max(widths) > 4)
    if (is_plain or "hhmm" in column.name.lower()) and _reads(column, PARTS[_packing(column)]):
        return {column: _packing(column)}
    if spans_days and column.steps is not None:
        return {}
    if spans_days and _reads(column, PARTS["hour"]):
        return {column: "hour"}
    raise InputError(
        f"{quote(column.filled[-1])} in the column {quote(column.name)} is not a time of day beyond doubt; "
        "write it as 13:05:00, or call a column of whole numbers hour, hhmm or hhmmss, or --ignore either "
        f"it or {quote(date[0].name)}"
    )


def _packing(column: Column) -> str:
    return "hhmmss" if max(map(len, column.cells)) > 4 or "hhmmss" in column.name.lower() else "hhmm"


def _reads(column: Column, read: Callable[[str], float]) -> bool:
    """Whether `read` takes the cells of `column`, but for the odd damaged one."""
    return 20 * sum(math.isnan(read(cell)) for cell in column.filled) < len(column.filled)


def _orders_rows(
    column: Column, read: Callable[[str], float], times: list[Column], nodes: Sequence[Column]
) -> bool:
    """Whether many rows share their `times` and node, and it tells them apart: in order, if they are wide."""
    if len(set(_joined([*times, column]))) == 1:
        return column.position == times[-1].position + 1  # the first rows are all of one moment
    pairs = successive([*times, *nodes], len(column.cells))
    steps = [read(column.cells[b]) - read(column.cells[a]) for a, b in pairs]
    rises, falls = sum(step > 0 for step in steps), sum(step < 0 for step in steps)
    in_order = bool(nodes) or 10 * min(rises, falls) <= rises + falls
    return 4 * len(steps) >= len(column.cells) and rises + falls >= min(3, len(steps)) and in_order
