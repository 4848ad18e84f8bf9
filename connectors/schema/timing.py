"""How the time of a row is put together from one column or several, and in which zone."""

import math
import re
import zlib
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from typing import Protocol, TypeAlias
from zoneinfo import ZoneInfo

import numpy as np

from streamgl.arrays import Flags, Floats, Ints
from streamgl.inputs.numbers import parse_number
from streamgl.inputs.timestamps import DAY, parse_texts, time_of_day

# The distinct cells of a column as text, and the position of each row's among them.
Coded: TypeAlias = tuple[list[str], Ints]

NESTED = "[...]"  # the text of a cell that holds a list or a map

_HOUR = 3600
_CLEARLY_BACK = 600  # seconds: a row that is merely late is less so
_FINEST_ZONE = 900  # seconds: every change of clock falls on a quarter of an hour


class Table(Protocol):
    """Some rows of any source."""

    @property
    def keys(self) -> tuple[Hashable, ...]: ...

    def __len__(self) -> int: ...

    def numbers(self, keys: Sequence[Hashable]) -> tuple[Floats, list[int]]:
        """These columns as a new array, and which of them have more than plain numbers, and so are unread."""

    def coded(self, key: Hashable) -> Coded: ...

    def times(self, key: Hashable, time_format: str | None) -> Floats | None:
        """The column in seconds, if there is a quicker way to that than through its text."""


def _packed(width: int, cell: str) -> float:
    """1305, 130500 or 13.05.00, which may have lost its leading zeros."""
    cell = cell.replace(".", "") if cell.count(".") == 2 else cell
    digits = re.fullmatch(r"([01]\d|2[0-4])([0-5]\d)([0-5]\d)?", cell and cell.zfill(width))
    return time_of_day(":".join(digits.groups("00"))) if digits else math.nan


def _count(least: int, most: int, unit: int, step: int, cell: str) -> float:
    number = parse_number(cell)
    if number is None or not least <= number <= most or (step and number * unit % step):
        return math.nan
    return (number - least) * unit


def _year(cell: str) -> float:
    """In months since 1970."""
    if len(cell) == 2 and cell.isdecimal():
        cell = ("20" if cell < "69" else "19") + cell
    return _count(1700, 2200, 12, 12, cell) - 12 * 270


# What a column may be of a time, and what reads its cells: in months for the first two, or else in seconds.
PARTS: dict[str, Callable[[str], float]] = {
    "year": _year,
    "month": partial(_count, 1, 12, 1, 1),
    "day": partial(_count, 1, 31, DAY, DAY),
    "day of the year": partial(_count, 1, 366, DAY, DAY),
    "hour": partial(_count, 0, 24, _HOUR, 900),
    "minute": partial(_count, 0, 59, 60, 60),
    "second": partial(_count, 0, 60, 1, 0),
    "clock": time_of_day,
    "hhmm": partial(_packed, 4),
    "hhmmss": partial(_packed, 6),
}


@dataclass(frozen=True)
class Timing:
    """The columns of a time, each with the part that it holds. Those that are "text" are read as one."""

    parts: dict[Hashable, str]
    format: str | None = None
    is_local: bool = False  # written with no zone
    example: str = field(default="", compare=False)

    def read(self, table: Table) -> Floats:
        """Each row's time in seconds, as if in UTC, or NaN."""
        if "stamp" in self.parts.values():
            return each_distinct(joined([*map(table.coded, self.parts)], " "), _fingerprint)
        text = [key for key, part in self.parts.items() if part == "text"]
        read = {
            part: each_distinct(table.coded(key), PARTS[part])
            for key, part in self.parts.items()
            if part != "text"
        }
        times = table.times(text[0], self.format) if len(text) == 1 else None
        if times is None and text:
            cells, codes = joined([table.coded(key) for key in text], " ")
            times = parse_texts(cells, self.format)[codes]
        if times is None:
            months = read.pop("year") + read.pop("month", 0)
            times = _seconds(months)
            times[read.get("day", 0) >= _seconds(months + 1) - times] = math.nan
        # A date at midnight in the first rows may yet turn out to have its own time of day.
        return np.where(times % DAY == 0, times + sum(read.values()), times) if read else times


def merged(texts: list[str], codes: Ints) -> Coded:
    """The column whose rows are `texts[codes]`, where cells of different kinds may have the same text."""
    code = {text: at for at, text in enumerate(dict.fromkeys(texts))}
    if len(code) < len(texts):
        codes = np.fromiter(map(code.__getitem__, texts), np.int64, len(texts))[codes]
    return list(code), codes


def each_distinct(coded: Coded, read: Callable[[str], float]) -> Floats:
    return np.array(list(map(read, coded[0])), float)[coded[1]]


def joined(columns: Sequence[Coded], between: str) -> Coded:
    """One column of the filled cells of several."""
    names, codes = columns[0]
    for cells, more in columns[1:]:
        found, codes = np.unique(codes * len(cells) + more, return_inverse=True)
        pairs = ((names[code // len(cells)], cells[code % len(cells)]) for code in found.tolist())
        names = [between.join(filter(None, pair)) for pair in pairs]
    return names, codes


def _fingerprint(cell: str) -> float:
    """No time, but equal where the times are."""
    return zlib.crc32(cell.encode()) if cell else math.nan


def _seconds(months: Floats) -> Floats:
    starts = np.nan_to_num(months).astype(np.int64).astype("M8[M]").astype("M8[s]").astype(np.float64)
    return np.where(np.isnan(months), math.nan, starts)


def offsets(times: Floats, zone: str) -> Floats:
    """How far `zone` is ahead of UTC at local `times`: a row for the first time they come, and the second."""
    is_sound = (times > -6e10) & (times < 2e11)
    slots, codes = np.unique(np.where(is_sound, times, 0) // _FINEST_ZONE, return_inverse=True)
    moments = [datetime.fromtimestamp(slot * _FINEST_ZONE, UTC) for slot in slots.tolist()]
    rules = ZoneInfo(zone)
    ahead = [
        [t.timestamp() - t.replace(tzinfo=rules, fold=fold).timestamp() for t in moments] for fold in (0, 1)
    ]
    return np.array(ahead).reshape(2, -1)[:, codes]


def comes_twice(times: Floats, zone: str) -> Flags:
    first, second = offsets(times, zone)
    return np.asarray(first > second)


def in_utc(times: Floats, zone: str, devices: Coded, latest: dict[str, float]) -> Floats:
    """Local `times` in UTC.

    In the hour that comes twice, a time that its device has already passed is of the second round. `latest`
    remembers how far each device has got in that hour.
    """
    first, second = offsets(times, zone)
    is_twice = first > second
    rows = np.flatnonzero(
        is_twice | comes_twice(times + _HOUR, zone) if latest or is_twice.any() else is_twice
    )
    is_newest_first = len(rows) and np.nansum(np.sign(np.diff(times))) < 0
    for row in (rows[::-1] if is_newest_first else rows).tolist():
        device, time = devices[0][devices[1][row]], float(times[row])
        back = latest.get(device, -math.inf) - time
        if not is_twice[row]:  # the hour before: another file goes through the same night
            latest.pop(device, None)
        elif 0 <= back < _HOUR:
            first[row] = second[row]
            if back >= _CLEARLY_BACK:  # so is the rest of the hour, even past the first round's last time
                latest[device] = time + _HOUR - 1
        else:
            latest[device] = time
    return np.asarray(times - first)
