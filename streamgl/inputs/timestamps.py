"""Times as they are written, turned into seconds since the epoch. A time with no zone is UTC."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, date, datetime
from functools import lru_cache

import numpy as np

from streamgl.arrays import Floats
from streamgl.inputs.numbers import BLANKS, parse_number

DAY = 86_400
# How many of each unit make a second, and the epoch in that unit. Spreadsheets count days from 1899.
UNITS = {"s": (1.0, 0), "ms": (1e3, 0), "us": (1e6, 0), "ns": (1e9, 0), "excel": (1 / DAY, 25_569)}
# Numbers that spell a date. Read as epoch milliseconds, they would fall in 1976 or after 2570.
_COMPACT = {"%Y%m%d%H%M%S": (1.9e13, 2.2e13), "%Y%m%d%H%M": (1.9e11, 2.2e11)}
# The least number read in each unit: each is a day in 1973, and would be past the year 5000 in the next.
_LEAST = {"ns": 1e17, "us": 1e14, "ms": 1e11}

_YEAR_FIRST = ("%y/%m/%d", "%y-%m-%d", "%y.%m.%d")
_DATES = (
    *_YEAR_FIRST,
    *("%d-%m-%y", "%m-%d-%y"),
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d"),
    *("%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y", "%d-%m-%Y", "%m-%d-%Y", "%d.%m.%Y", "%d.%m.%y"),
    *("%d %b %Y", "%d-%b-%Y", "%d-%b-%y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y", "%b %d %Y"),
)
_DATE_LIKE = re.compile(r"(\d+|[A-Za-z]+)[-/. ](\d+|[A-Za-z]+)[-/., ]+\d\d|\d{8}T\d")
_CLOCK = re.compile(
    r"(?:^|,? +|T)(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))? ?([AP]M)? ?(?:Z|UTC|GMT)?(?:([-+]\d\d):?(\d\d)?)?$",
    re.IGNORECASE,
)
_ZONE = re.compile(r"(Z|UTC|GMT|:\d\d[.,]?\d* ?[-+]\d\d:?(\d\d)?)$", re.IGNORECASE)
_STAMP = re.compile(r"^\d[^%]*$|\d:\d\d|^#|^NaT$")
_END_OF_DAY = re.compile(r"(?<=[ T])24(?=:00)")


def parse_time(value: object, time_format: str | None = None) -> float:
    """`value` in seconds since the epoch, or NaN if it is not a time.

    Without a format, text is ISO 8601, and the size of a number tells its unit. A pattern for the date alone
    also takes a time of day after it.

    >>> parse_time("1970-01-02T00:00Z"), parse_time(1_700_000_000_500)
    (86400.0, 1700000000.5)
    >>> parse_time("2/1/1970 0:01", "%d/%m/%Y")
    86460.0
    """
    if isinstance(value, date):
        moment = value if isinstance(value, datetime) else datetime(value.year, value.month, value.day)
        is_time = moment == moment  # unlike pandas' NaT
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp() if is_time else math.nan
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return math.nan
    try:
        if time_format is not None and time_format not in UNITS:
            return _from_pattern(value.strip() if isinstance(value, str) else f"{value:.0f}", time_format)
        if isinstance(value, str) and (":" in value or "T" in value or value.count("-") > 1):
            return parse_time(datetime.fromisoformat(value.strip().upper().replace(" UTC", "Z")))
        number = float(value.replace(",", ".") if isinstance(value, str) else value)
    except (ValueError, OverflowError, re.error):
        midnight, ends_day = _END_OF_DAY.subn("00", str(value))
        return parse_time(midnight, time_format) + DAY if ends_day else math.nan
    spelling = time_format or _spelling(number)
    if spelling not in UNITS:
        return parse_time(number, spelling)
    return float(_in_seconds(number, spelling)) if math.isfinite(number) else math.nan


def parse_numbers(numbers: Floats, time_format: str | None = None) -> Floats:
    """`parse_time` for a column of numbers."""
    low, high = float(numbers.min(initial=math.inf)), float(numbers.max(initial=-math.inf))
    spelling = time_format or _spelling(low)
    if spelling in UNITS and (time_format or spelling == _spelling(high)) and math.isfinite(low + high):
        return np.asarray(_in_seconds(numbers, spelling))
    distinct, position = np.unique(numbers, return_inverse=True)
    return np.array([parse_time(number, time_format) for number in distinct.tolist()], float)[position]


def parse_texts(texts: Sequence[str], time_format: str | None = None) -> Floats:
    """`parse_time` for a column of text."""
    if time_format is None and all(":" in text for text in texts):
        with suppress(ValueError, TypeError, IndexError):  # ISO 8601 throughout, as is usual and quick
            moments = list(map(datetime.fromisoformat, texts))
            epoch = datetime(1970, 1, 1, tzinfo=moments[0].tzinfo and UTC)
            return np.array([(moment - epoch).total_seconds() for moment in moments])
    return np.array([parse_time(text, time_format) for text in texts], float)


def time_of_day(text: str) -> float:
    """The seconds since midnight, UTC, in text such as 13:05, 1:05:30 PM or 13:05+01:00, or NaN."""
    if (clock := _CLOCK.match(text.strip())) is None:
        return math.nan
    hours = int(clock[1]) if clock[4] is None else int(clock[1]) % 12 + 12 * (clock[4].upper() == "PM")
    ahead = 0 if clock[5] is None else 60 * int(clock[5]) + int(clock[5][0] + (clock[6] or "0"))
    return 3600 * hours + 60 * (int(clock[2]) - ahead) + float((clock[3] or "0").replace(",", "."))


def looks_like_date(text: str) -> bool:
    """Whether `text` is a date in some spelling that needs no pattern from the user."""
    return bool(_DATE_LIKE.match(text)) and (
        not math.isnan(parse_time(text)) or bool(possible_formats([text]))
    )


def may_be_time(text: str) -> bool:
    """Whether `text` is blank or a time, however damaged, and no label such as Total or 25%."""
    return text in BLANKS or bool(_STAMP.search(text)) or looks_like_date(text)


def is_local(text: str, time_format: str | None) -> bool:
    """Whether `text` is read off a wall clock: it has no zone, and is no count of seconds."""
    if time_format is None and not math.isnan(number := parse_number(text) or math.nan):
        return _spelling(number) in _COMPACT
    return text != "0" and time_format not in ("s", "ms", "us", "ns") and not _ZONE.search(text)


def possible_formats(cells: Sequence[str]) -> list[str | None]:
    """The formats that read the most of `cells`, if that is over half. None means that none is needed."""
    first, cells = list(filter(None, cells))[:20], list(dict.fromkeys(filter(None, cells)))
    if not cells:
        return []
    candidates: Sequence[str | None] = _DATES
    if all(re.fullmatch(r"(19|20)\d\d[01]\d[0-3]\d([0-2]\d)?", cell) for cell in cells):
        candidates = ["%Y%m%d%H" if len(cells[0]) == 10 else "%Y%m%d"]
    elif all(re.fullmatch(r"[3-6]\d{4}([.,]\d+)?", cell) for cell in cells):
        return ["excel", "s"]
    elif 2 * _count_read(first, None) > len(first):
        return [None]
    counts = {
        pattern: _count_read(cells, pattern) for pattern in candidates if _count_read(cells[:3], pattern)
    }
    most = max(counts.values(), default=0)
    fitting = [pattern for pattern, count in counts.items() if count == most and 2 * most > len(cells)]
    if len(fitting) < 2 or not {*fitting} & {*_YEAR_FIRST}:
        return fitting
    # A short year may come first. It does if otherwise the rows would be years apart, and not days.
    spans = {
        each: np.ptp([t for cell in cells if not math.isnan(t := parse_time(cell, each))]) for each in fitting
    }
    usual = [pattern for pattern in fitting if pattern not in _YEAR_FIRST]
    first = [pattern for pattern in fitting if pattern in _YEAR_FIRST]
    return [*(first if 50 * spans[first[0]] < min(map(spans.__getitem__, usual)) else usual)]


def _count_read(cells: Sequence[str], time_format: str | None) -> int:
    return sum(not math.isnan(parse_time(cell, time_format)) for cell in cells)


def _spelling(number: float) -> str:
    if number < _LEAST["ms"]:
        return "s"
    for pattern, (low, high) in _COMPACT.items():
        if low <= number < high:
            return pattern
    return next((unit for unit, least in _LEAST.items() if number >= least), "s")


def _in_seconds(number: Floats | float, unit: str) -> Floats | float:
    per_second, epoch = UNITS[unit]
    seconds = (number - epoch) / per_second
    return np.round(seconds) if unit == "excel" else seconds  # fractions of a day are saved rounded


def _from_pattern(text: str, pattern: str) -> float:
    if "%H" not in pattern and "%I" not in pattern and (clock := _CLOCK.search(text)):
        return _strptime(text[: clock.start()], pattern) + time_of_day(clock[0].lstrip(", Tt"))
    return _strptime(text, pattern)


@lru_cache(maxsize=4096)
def _strptime(text: str, pattern: str) -> float:
    return parse_time(datetime.strptime(text, pattern))
