"""Which column is the time, which are sensors and which are neither, judged from the first rows."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from streamgl.connectors.cells import BLANKS, is_number, parse_number
from streamgl.connectors.layout import Layout, names_index, names_time
from streamgl.connectors.notes import Notes, listing, quote
from streamgl.connectors.timestamps import looks_like_date, parse_time, possible_formats, time_of_day
from streamgl.errors import InputError

# Names that a sensor might also have, so the values must rise as well.
_MAYBE_TIME = {"t", "sec", "seconds", "elapsed"}
_MAYBE_INDEX = {"i", "k", "n", "no", "nr", "id", "sample", "tick", "frame", "minute", "hour", "day", "year"}
_NAMES_DEVICE = re.compile(r"(node|sensor|device|station|mote)([ _-]?(id|name))?", re.IGNORECASE)
_MENTIONS_TIME = re.compile(r"time|date|_at$|_ts$", re.IGNORECASE)
_WITH_UNIT = re.compile(r"[-+]?\d+(([.,]\d+)[^\d.,]+|[ %°][^\d.,]*)")
_ENOUGH_ROWS = 10


@dataclass(frozen=True)
class Roles:
    """The positions of the columns that are read. `clock` is the time of day where `time` is only a date."""

    names: Sequence[str]
    values: list[int]
    node: int | None
    time: int | None
    clock: int | None
    time_format: str | None

    @property
    def labels(self) -> list[int]:
        """The columns that are read, but not as readings."""
        return [column for column in (self.node, self.time, self.clock) if column is not None]

    def describe(self) -> str:
        """What the columns were taken to mean."""
        names = self.names
        values = listing(names[column] for column in self.values)
        if self.node is None:
            readings = f"{len(self.values):,} columns of readings ({values})"
        else:
            readings = f"long format, nodes in {quote(names[self.node])}, readings in {values}"
        if self.time is None:
            return f"{readings}; no time column"
        columns = " and ".join(
            quote(names[column]) for column in (self.time, self.clock) if column is not None
        )
        return f"{readings}; time in {columns}" + (f" as {self.time_format}" if self.time_format else "")


class Head:
    """The names of a table's columns, and the first cells of each as text."""

    def __init__(self, place: str, names: Sequence[str], columns: Sequence[Sequence[str]]) -> None:
        self.place = place
        self.names = names
        self._columns = columns

    @staticmethod
    def rows_for(width: int) -> int:
        """How many rows a table of this width is judged by."""
        return min(max(40_000 // max(width, 1), 12), 1000)

    def find(self, name: str, flag: str) -> int:
        """The column called `name`, in any letter case, or else the one with that number."""
        if (column := self._position(name)) is None:
            raise InputError(
                f"{self.place} has no column {quote(name)} for {flag}; it has {listing(self.names, 12)}"
            )
        return column

    def assign(self, layout: Layout, notes: Notes, needs_time: bool = False) -> Roles:
        """The role of each column. What is left out goes into `notes`; what is ambiguous is refused."""
        node = None if layout.node is None else self.find(layout.node, "--node")
        chosen = list(dict.fromkeys(self.find(name, "--value") for name in layout.values))
        taken = {node, *chosen, *self._ignored(layout, notes)}
        free = [column for column in range(len(self.names)) if column not in taken]
        time = self._guess_time(free) if layout.time is None else self.find(layout.time, "--time")
        time, clock = self._pair_date_and_clock(time, free)
        if node is not None:
            self._check_names_nodes(node, [time, *chosen])
        values = chosen or self._sensors([c for c in free if c not in (time, clock)], time, layout, notes)

        time_format, needs_time = layout.time_format, needs_time or node is not None
        if time is None and needs_time:
            raise InputError(
                f"{self.place}: these options need times, and no column was recognised as holding them; "
                f"name one with --time. The columns are {listing(self.names, 12)}"
            )
        if time is not None:
            try:
                time_format = self._time_format(time, layout.time_format)
            except InputError as error:
                if needs_time or layout.time_format is not None:
                    raise InputError(f"{self.place}: {error}") from None
                notes.tell(self.place, f"going on without times, as {error}")
                time = clock = None
        return Roles(self.names, values, node, time, clock, time_format)

    def _position(self, name: str) -> int | None:
        for names, wanted in (
            (self.names, name),
            ([n.casefold() for n in self.names], name.strip().casefold()),
        ):
            if wanted in names:
                return names.index(wanted)
        return int(name) if re.fullmatch(r"\d{1,9}", name) and int(name) < len(self.names) else None

    def _cells(self, column: int) -> list[str]:
        return [cell for cell in self._columns[column] if cell not in BLANKS]

    def _ignored(self, layout: Layout, notes: Notes) -> list[int]:
        columns = {name: self._position(name) for name in layout.ignore}
        for name in (name for name, column in columns.items() if column is None):
            notes.tell(self.place, f"there is no column {quote(name)} to --ignore")
        return [column for column in columns.values() if column is not None]

    def _guess_time(self, free: list[int]) -> int | None:
        named = [column for column in free if self._is_named_time(column)]
        dated = (column for column in free if any(map(looks_like_date, self._columns[column][:3])))
        counted = (column for column in free if self._counts_time(column))
        # Of `date` and `timestamp`, the finer is meant.
        named.sort(key=lambda column: self.names[column].strip().lower() == "date")
        return next((column for found in (named, dated, counted) for column in found), None)

    def _pair_date_and_clock(self, time: int | None, free: list[int]) -> tuple[int | None, int | None]:
        if time is None:
            return None, None
        first = {
            c: cells[0] for c in (time, *free) if (cells := self._columns[c]) and not is_number(cells[0])
        }
        date = next((c for c, cell in first.items() if ":" not in cell and looks_like_date(cell)), None)
        clock = next((c for c, cell in first.items() if not math.isnan(time_of_day(cell))), None)
        return (
            (date, clock)
            if date is not None and clock is not None and time in (date, clock)
            else (time, None)
        )

    def _steps(self, column: int) -> np.ndarray | None:
        """The differences down a column of numbers that never falls and is not constant, else None."""
        numbers: list[float] = []
        for cell in self._columns[column]:
            number = parse_number(cell)
            if number is None or (numbers and number < numbers[-1]):
                return None
            if math.isfinite(number):
                numbers.append(number)
        return np.diff(numbers) if len(numbers) == 1 or len(set(numbers)) > 1 else None

    def _rise_tells(self, column: int) -> bool:
        """Any sensor may rise for the few rows that a live source has sent so far."""
        return column == 0 or len(self._columns[column]) >= _ENOUGH_ROWS

    def _is_named_time(self, column: int) -> bool:
        if self.names[column].lower() != "ts":  # which is also a surface or soil temperature
            return names_time(self.names[column])
        return any(map(_is_recent, self._cells(column)[:3])) or self._steps(column) is not None

    def _counts_time(self, column: int) -> bool:
        if self._steps(column) is None:
            return False
        if self.names[column].lower() in _MAYBE_TIME and self._rise_tells(column):
            return True
        neighbour = self._cells(column - 1 if column else -1)[:1]
        # A row of large readings is no row of times.
        return _is_recent(self._cells(column)[0]) and not any(map(_is_recent, neighbour))

    def _counts_rows(self, column: int) -> bool:
        name = self.names[column]
        if names_index(name) or self._is_named_time(column):
            return True
        if _MENTIONS_TIME.search(name) and all(map(_is_recent, self._cells(column)[:3] or [""])):
            return True
        if (steps := self._steps(column)) is None:
            return False
        if name.lower() in _MAYBE_INDEX | _MAYBE_TIME and self._rise_tells(column):
            return True
        if len(steps) < _ENOUGH_ROWS:
            return False
        # Meters only ever rise too, but unevenly, and then the column after the first does as well.
        leads = column == 0 and len(steps) >= 5 * _ENOUGH_ROWS and steps.all() and self._steps(-1) is None
        return bool(leads or np.ptp(steps) <= 1e-3 * steps.max())

    def _sensors(self, free: list[int], time: int | None, layout: Layout, notes: Notes) -> list[int]:
        counters = [column for column in free if self._counts_rows(column)]
        texts = [c for c in free if c not in counters and self._holds_text(c, layout)]
        left_out = {*counters, *texts}
        sensors = [column for column in free if column not in left_out]
        self._check_not_long(free, time)
        for kind, columns in ("a time or an index", counters), ("text", texts):
            if columns := [column for column in columns if self._cells(column)]:
                names = listing(self.names[column] for column in columns)
                example = quote(self._cells(columns[0])[0])
                notes.tell(self.place, f"left out {names} as {kind} ({example}); --value picks the sensors")
        if not sensors:
            raise InputError(f"{self.place} has no column of readings; it has {listing(self.names)}")
        ((twice, count),) = Counter(self.names[column] for column in sensors).most_common(1)
        if count > 1:
            raise InputError(
                f"{self.place} has two columns called {quote(twice)}; rename one, or --ignore it"
            )
        return sensors

    def _holds_text(self, column: int, layout: Layout) -> bool:
        """Words alone do not make a column text: they may be markers, with readings yet to come."""
        cells = [cell for cell in self._columns[column][:100] if cell not in layout.missing]
        numbers = list(map(parse_number, cells))
        if not (unreadable := numbers.count(None)):
            return False
        readable = sum(number is not None and not math.isnan(number) for number in numbers)
        example = cells[numbers.index(None)]
        if (readable or _WITH_UNIT.fullmatch(example)) and unreadable > max(2, readable // 10):
            raise InputError(
                f"{self.place}: the column {quote(self.names[column])} has cells such as {quote(example)} "
                "that are not plain numbers; correct them, mark them with --missing, or --ignore the column"
            )
        return not readable

    def _check_not_long(self, free: list[int], time: int | None) -> None:
        times = () if time is None else self._columns[time]
        times_repeat = 2 * len(set(times)) <= len(times) > 0
        for column in free:
            cells = self._columns[column]
            if not cells or (is_number(cells[0]) and not _NAMES_DEVICE.fullmatch(self.names[column])):
                continue
            tells_rows_apart = times_repeat and len(set(zip(times, cells, strict=True))) > 0.9 * len(cells)
            named = _NAMES_DEVICE.fullmatch(self.names[column]) and not any("." in cell for cell in cells)
            if (named and (len(set(cells)) > 1 or len(free) == 2)) or (
                (tells_rows_apart or (len(free) == 2 and len(set(cells)) > 1))
                and not any(map(is_number, cells))
            ):
                name = self.names[column]
                raise InputError(
                    f"{self.place} looks like long format, one reading a row: give --node {quote(name)}, "
                    f"--value COLUMN and --interval DURATION. If it is not, --ignore {quote(name)}"
                )

    def _check_names_nodes(self, node: int, others: list[int | None]) -> None:
        name = quote(self.names[node])
        if node in others:
            raise InputError(f"{self.place}: --node {name} is also the column of times or of readings")
        if sum(not cell.lstrip("-").isdigit() and is_number(cell) for cell in set(self._cells(node))) > 100:
            raise InputError(
                f"{self.place}: --node {name} holds readings such as {quote(self._cells(node)[0])}, "
                "and each would become a node; name the column that identifies the sensor"
            )

    def _time_format(self, column: int, given: str | None) -> str | None:
        cells = self._cells(column)
        if not cells or (given and any(not math.isnan(parse_time(cell, given)) for cell in cells)):
            return given
        formats = [] if given else possible_formats(cells)
        if len(formats) == 1:
            return formats[0]
        what = f"{quote(cells[0])} in the column {quote(self.names[column])}"
        if formats:
            choices = " or ".join(f"--time-format '{time_format}'" for time_format in formats)
            raise InputError(f"{what} can be read in two ways; settle it with {choices}")
        raise InputError(f"{what} is not a time in {given or 'a known format'}; see --time-format")


def _is_recent(cell: str) -> bool:
    """Whether `cell`, read as a time, falls between the years 2000 and 2100."""
    return 9.4e8 < parse_time(cell) < 4.1e9
