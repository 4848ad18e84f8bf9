"""Which column is the time, which are sensors and which are neither, judged from the first rows."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from streamgl.connectors.layout import Layout
from streamgl.connectors.notes import Notes, counted, listing, quote
from streamgl.connectors.schema.clocks import Clock, find_clock, names_clock
from streamgl.connectors.schema.column import Column
from streamgl.connectors.schema.quantities import find_quantities
from streamgl.errors import InputError
from streamgl.inputs.numbers import is_number, parse_number
from streamgl.inputs.timestamps import parse_time, possible_formats

_WITH_UNIT = re.compile(r"[-+]?\d+([.,]\d+[^\d.,]+|[ %°][^\d.,]*)")
_NUMBERED = re.compile(r"(\D+?)[ _.-]?\d+")
_CELLS_JUDGED = 100


@dataclass(frozen=True)
class Roles:
    """The positions of the columns that are read. `clock` is the time of day where `time` is only a date."""

    names: Sequence[str]
    values: list[int]
    node: int | None
    time: int | None
    clock: Clock
    time_format: str | None
    needs_time: bool
    subnodes: list[int]
    quantities: list[int]  # by their names, these may say what a row measures

    @property
    def nodes(self) -> list[int]:
        """The columns that make up the name of a node."""
        return [] if self.node is None else [self.node, *self.subnodes]

    @property
    def times(self) -> list[int]:
        return [] if self.time is None else [self.time, *self.clock]

    @property
    def labels(self) -> list[int]:
        """The columns that are read, but not as readings."""
        return [*self.nodes, *self.times, *self.quantities]

    @property
    def unused(self) -> set[str]:
        return {*self.names} - {self.names[column] for column in (*self.values, *self.labels)}

    def describe(self) -> str:
        """What the columns were taken to mean."""
        values = listing(self.names[column] for column in self.values)
        if self.node is None:
            readings = f"{counted(len(self.values), 'column')} of readings ({values})"
        else:
            readings = f"long format, nodes in {self._joined(self.nodes)}, readings in {values}"
        if self.time is None:
            return f"{readings}; no time column"
        spelling = f" as {self.time_format}" if self.time_format else ""
        return f"{readings}; time in {self._joined(self.times)}{spelling}"

    def _joined(self, columns: list[int]) -> str:
        return " and ".join(quote(self.names[column]) for column in columns)


class Head:
    """The names of a table's columns, and the first cells of each as text."""

    def __init__(self, place: str, names: Sequence[str], cells: Sequence[Sequence[str]]) -> None:
        self._place = place
        self._names = names
        self._columns = [Column(*parts) for parts in zip(range(len(names)), names, cells, strict=True)]

    @staticmethod
    def rows_for(width: int) -> int:
        """How many rows a table of this width is judged by."""
        return min(max(40_000 // max(width, 1), 12), 1000)

    def assign(
        self, layout: Layout, notes: Notes, needs_time: bool = False, earlier: Roles | None = None
    ) -> Roles:
        """The role of each column. What is left out goes into `notes`; what is ambiguous is refused.

        What was settled for an `earlier` table in the same file still holds.
        """
        named = () if layout.node is None else (layout.node, *layout.subnodes)
        nodes = list(dict.fromkeys(self._find(name, "--node") for name in named))
        chosen = list(dict.fromkeys(self._find(name, "--value") for name in layout.values))
        taken = {*nodes, *chosen, *(column for name in layout.ignore for column in self._ignored(name))}
        unused = set() if earlier is None or nodes else earlier.unused
        free = [column for column in self._columns if column not in taken and column.name not in unused]
        time = self._guess_time(free) if layout.time is None else self._find(layout.time, "--time")
        time_format, needs_time = layout.time_format, needs_time or bool(nodes)
        clock: Clock = {}
        doubt = None
        try:
            time, clock = _with_time_of_day(time, free, nodes, time_format)
            if time is not None:
                time_format = _time_format(time, time_format, earlier.time_format if earlier else None)
        except InputError as error:
            doubt, free = str(error), [column for column in free if not names_clock(column)]
        for node in nodes:
            self._check_names_nodes(node, [time, *chosen])
        free = [column for column in free if column is not time and column.position not in clock]
        times = [] if time is None else [time, *(self._columns[position] for position in clock)]
        values = [column.position for column in chosen or self._sensors(free, times, layout, notes)]

        if time is None and needs_time:
            raise self._refusal(
                f"these options need times; name one with --time, of {listing(self._names, 12)}"
            )
        if doubt is not None:
            if needs_time or time_format is not None:
                raise self._refusal(doubt)
            notes.tell(self._place, f"going on without times, as {doubt}")
            time, clock = None, {}
        quantities = []
        if nodes:
            seconds = partial(_seconds, times, clock, time_format)
            quantities = find_quantities(self._place, free, nodes, times, chosen[0], seconds)
        return Roles(
            self._names,
            values,
            nodes[0].position if nodes else None,
            None if time is None else time.position,
            clock,
            time_format,
            needs_time,
            [node.position for node in nodes[1:]],
            quantities,
        )

    def _refusal(self, reason: str) -> InputError:
        return InputError(f"{self._place}: {reason}")

    def _find(self, name: str, flag: str) -> Column:
        """The column called `name`, in any letter case, or with that number if no name is a number."""
        if name in self._names:
            return self._columns[self._names.index(name)]
        for column in self._columns:
            if column.name.casefold() == name.strip().casefold():
                return column
        by_number = re.fullmatch(r"\d{1,9}", name) and not any(map(str.isdecimal, self._names))
        if by_number and int(name) < len(self._columns):
            return self._columns[int(name)]
        raise self._refusal(f"no column {quote(name)} for {flag}; it has {listing(self._names, 12)}")

    def _ignored(self, name: str) -> list[Column]:
        """The column called `name`, or else the fields of the struct called so."""
        fields = [column for column in self._columns if column.name.startswith(f"{name}.")]
        return fields if fields and name not in self._names else [self._find(name, "--ignore")]

    def _beside(self, column: Column) -> Column:
        return self._columns[column.position - 1]

    def _guess_time(self, free: list[Column]) -> Column | None:
        # Of `date` and `timestamp`, the finer is meant.
        named = sorted(filter(Column.is_named_time, free), key=lambda column: column.name.lower() == "date")
        dated = filter(Column.holds_dates, free)
        numeric = (column for column in free if column.counts_time(self._beside(column)))
        return next((column for found in (named, dated, numeric) for column in found), None)

    def _sensors(self, free: list[Column], times: list[Column], layout: Layout, notes: Notes) -> list[Column]:
        stamps = [" ".join(cells) for cells in zip(*(column.cells for column in times), strict=True)]
        has_value = any(column.name.lower() == "value" for column in free)
        # Beside `sensor2`, `sensor` is one more of them.
        series = {found[1] for column in free if (found := _NUMBERED.fullmatch(column.name))}
        counters: list[Column] = []
        texts: list[Column] = []
        sensors: list[Column] = []
        for column in free:
            if column.counts_rows(self._beside(column)):
                counters.append(column)
                continue
            (texts if self._holds_text(column, layout) else sensors).append(column)
            is_one_of_series = column.name in series and is_number(column.example)
            if not is_one_of_series and column.names_devices(stamps, len(free) - 1, has_value):
                raise self._refusal(
                    f"this looks like long format, one reading a row: give --node {quote(column.name)}, "
                    f"--value COLUMN and --interval DURATION. If it is not, --ignore {quote(column.name)}"
                )
        for kind, columns in ("a time or an index", counters), ("text", texts):
            if shown := [column for column in columns if column.example]:
                names, example = listing(column.name for column in shown), quote(shown[0].example)
                notes.tell(self._place, f"left out {names} as {kind} ({example}); --value picks the sensors")
        if not sensors:
            raise self._refusal(f"no column of readings among [{listing(self._names)}]")
        ((name, count),) = Counter(column.name for column in sensors).most_common(1)
        if count > 1:
            raise self._refusal(f"two columns called {quote(name)}; rename one, or --ignore it")
        return sensors

    def _holds_text(self, column: Column, layout: Layout) -> bool:
        """Words alone do not make a column text: they may be markers, with readings yet to come."""
        cells = [cell for cell in column.cells[:_CELLS_JUDGED] if cell not in layout.missing]
        numbers = list(map(parse_number, cells))
        if not (n_unreadable := numbers.count(None)):
            return False
        n_readable = sum(number is not None and not math.isnan(number) for number in numbers)
        example = cells[numbers.index(None)]
        if (n_readable or _WITH_UNIT.fullmatch(example)) and n_unreadable > max(2, n_readable // 10):
            raise self._refusal(
                f"the column {quote(column.name)} has cells such as {quote(example)} that are not plain "
                "numbers; correct them, mark them with --missing, or --ignore the column"
            )
        return not n_readable

    def _check_names_nodes(self, node: Column, others: list[Column | None]) -> None:
        advice = "name the column that identifies the sensor"
        if node in others or node.is_named_time():
            raise self._refusal(
                f"--node {quote(node.name)} is also the column of times or readings; {advice}"
            )
        if (
            sum(is_number(cell) and not cell.lstrip("-").isdigit() for cell in set(node.cells))
            > _CELLS_JUDGED
        ):
            raise self._refusal(
                f"--node {quote(node.name)} holds readings such as {quote(node.example)}; {advice}"
            )


def _with_time_of_day(
    time: Column | None, free: list[Column], nodes: list[Column], time_format: str | None
) -> tuple[Column | None, Clock]:
    """The date and the time of day, if `time` is one of them and the other has columns of its own."""
    if time is None or time_format in ("s", "ms", "us", "ns"):
        return time, {}
    if time.holds_days():
        return time, find_clock(time, [column for column in free if column is not time], nodes)
    date = None if time.holds_dates() else next(filter(Column.holds_days, free), None)
    if date is not None and time.position in (clock := find_clock(date, [time, *free], nodes)):
        return date, clock
    return time, {}


def _seconds(times: list[Column], clock: Clock, time_format: str | None, row: int) -> float:
    of_day = sum(clock[column.position](column.cells[row]) for column in times[1:])
    return parse_time(times[0].cells[row], time_format) + of_day


def _time_format(column: Column, given: str | None, settled: str | None) -> str | None:
    cells = column.filled
    if not cells or (given and any(not math.isnan(parse_time(cell, given)) for cell in cells)):
        return given
    formats = [] if given else possible_formats(cells)
    if settled in formats:
        return settled
    if len(formats) == 1:
        return formats[0]
    what = f"{quote(cells[0])} in the column {quote(column.name)}"
    if formats:
        choices = " or ".join(f"--time-format '{time_format}'" for time_format in formats)
        raise InputError(f"{what} can be read in two ways; settle it with {choices}")
    raise InputError(f"{what} is not a time in {given or 'a known format'}; see --time-format")
