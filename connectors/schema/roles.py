"""The one judge of columns: which is the time, which name the node, which are sensors and which neither."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import compress

from streamgl.checkpoint import State
from streamgl.connectors.layout import Layout
from streamgl.connectors.notes import counted, listing, quote
from streamgl.connectors.schema import names
from streamgl.connectors.schema.clocks import (
    TimeError,
    check_no_calendar,
    check_one_clock,
    find_parts,
    timing_of,
)
from streamgl.connectors.schema.column import ENOUGH_ROWS, Column
from streamgl.connectors.schema.devices import CHANGES, RECURS, check_one_run, find_splitters, suspicion
from streamgl.connectors.schema.timing import Timing
from streamgl.errors import InputError
from streamgl.inputs.numbers import BLANKS, is_number, parse_number

# The roles. A column that is WAITING has held no number yet, and becomes a SENSOR with its first.
TIME, NODE, SENSOR, WAITING = "time", "node", "sensor", "no numbers"
IGNORED, UNPICKED = "ignored", "not picked"
INDEX, TEXT, LABEL = "a time or an index", "text", "a label"
_CODES = {"an id": names.names_id, "a quality flag": names.names_flag, LABEL: names.names_label}

_WITH_UNIT = re.compile(r"[-+]?\d+([.,]\d+[^\d.,]+|[ %°][^\d.,]*)")
_NUMBERED = re.compile(r"(\D+?)[ _.-]?\d+")
_NAMES_SERIES = re.compile(r"name$|tags\.")
_CELLS_JUDGED = 100
_NAMES_SHOWN = 60
_METRIC_ALIASES = {"measurement": "name", "time": "timestamp"}  # line protocol's words for Telegraf's


@dataclass
class Roles:
    """What was settled about a source's columns."""

    of: dict[Hashable, str] = field(default_factory=dict)
    nodes: dict[Hashable, int] = field(default_factory=dict)  # each with its place in a node's name
    timings: list[Timing] = field(default_factory=list)  # a row's time is the first of these that it has
    picked: dict[Hashable, str] = field(default_factory=dict)  # each with its name as the user gave it
    suspects: dict[Hashable, str] = field(default_factory=dict)  # labels that may yet show a second device
    splitters: list[Hashable] = field(default_factory=list)  # those that the first rows show to
    doubt: str | None = None  # why the times cannot be read
    watch: Timing | None = None  # what still shows them to repeat
    counter: Hashable = None  # a first column that numbers the rows, in a table with no times

    def __bool__(self) -> bool:
        return bool(self.of)

    @property
    def node_keys(self) -> list[Hashable]:
        return sorted(self.nodes, key=lambda key: (self.nodes[key], str(key)))

    def values(self, keys: Sequence[Hashable]) -> list[Hashable]:
        """Those of `keys` that hold readings, or may."""
        present = [key for key in keys if self.of.get(key) in (SENSOR, WAITING)]
        return sorted(present, key=[*self.picked].index) if self.picked else present

    def explain(self, key: Hashable) -> str:
        role = self.of[key]
        for timing in self.timings:
            if (part := timing.parts.get(key)) is not None:
                return f"time: {timing.format or 'as written' if part == 'text' else part}"
        return {NODE: "names the node", SENSOR: SENSOR}.get(role, f"left out: {role}")

    def describe(
        self, keys: Sequence[Hashable], no_time: str = "no time column", is_whole: bool = True
    ) -> list[str]:
        """What `keys` were taken to mean: a sentence on those that are used, and one for each other role."""
        by_role = defaultdict(list)
        for key in keys:
            by_role[self.of.get(key, INDEX)].append(key)
        sensors = by_role.pop(SENSOR, [])
        used = f"{counted(len(sensors), 'column')} of readings ({listing(sensors, _NAMES_SHOWN)})"
        if by_role.pop(NODE, None):
            nodes = _and(key for key in self.node_keys if key in keys)
            used = f"long format, nodes in {nodes}, readings in {listing(sensors, _NAMES_SHOWN)}"
        if by_role.pop(TIME, None):
            timing = next(timing for timing in self.timings if not {*timing.parts}.isdisjoint(keys))
            no_time = f"time in {_and(timing.parts)}" + (f" as {timing.format}" if timing.format else "")
        sentences = [f"{used}; {no_time}"] if is_whole else [f"also {used}"] * bool(sensors)
        for role, columns in by_role.items():
            if shown := listing([key for key in columns if key != ""], _NAMES_SHOWN):
                cure = "" if role in (IGNORED, UNPICKED, TEXT) else "; --keep makes one a sensor"
                sentences += [
                    f"no numbers yet in {shown}" if role == WAITING else f"left out {shown} as {role}{cure}"
                ]
        return sentences

    def to_state(self) -> State:
        timings = [{**vars(timing), "parts": [*timing.parts.items()]} for timing in self.timings]
        pairs = {name: [*getattr(self, name).items()] for name in ("of", "nodes", "picked", "suspects")}
        return {**pairs, "timings": timings}

    @classmethod
    def from_state(cls, state: State) -> "Roles":
        timings = [Timing(**timing | {"parts": dict(timing["parts"])}) for timing in state["timings"]]
        of, nodes, picked, suspects = (dict(state[name]) for name in ("of", "nodes", "picked", "suspects"))
        return cls(of, nodes, timings, picked, suspects)


@dataclass
class Head:
    """The names of some columns, and the first cells of each as text.

    Records have no header, so they are `open`: a field that is not here may still come.
    """

    keys: Sequence[Hashable]
    cells: Sequence[Sequence[str]]
    is_open: bool = False

    @staticmethod
    def rows_for(width: int) -> int:
        """How many rows a table of this width is judged by."""
        return min(max(40_000 // max(width, 1), 12), 1000)


def distinct(header: Sequence[str]) -> tuple[str, ...]:
    """`header` with a name's repeats told apart by their positions."""
    first = {name: position for position, name in reversed([*enumerate(header)])}
    return tuple(name if first[name] == at else f"{name} ({at})" for at, name in enumerate(header))


def judge(head: Head, layout: Layout, earlier: Roles | None = None) -> Roles:
    """The role of each column in `head`. What is ambiguous is refused, and what `earlier` settled holds.

    >>> head = Head(["time", "roof", "site_no"], [["2026-03-01"], ["21.5"], ["4410"]])
    >>> judge(head, Layout()).of
    {'time': 'time', 'roof': 'sensor', 'site_no': 'an id'}
    """
    return _Judge(head, layout, earlier).verdict()


class _Judge:
    def __init__(self, head: Head, layout: Layout, earlier: Roles | None) -> None:
        blank = {*BLANKS, *layout.missing}
        self._columns = [
            Column(position, key, cells if blank.isdisjoint(cells) else [c * (c not in blank) for c in cells])
            for position, (key, cells) in enumerate(zip(head.keys, head.cells, strict=True))
        ]
        self._layout, self._is_open, self._is_first = layout, head.is_open, earlier is None
        self._noun = "field" if head.is_open else "column"
        self._earlier = earlier or Roles()
        self._watch: Timing | None = None
        self._names = [column.name for column in self._columns]
        self._n_positions = sum(map(names.names_position, self._names))
        # As Telegraf writes them, and as line protocol and SenML are parsed.
        fields = any(name.startswith("fields.") for name in self._names)
        is_named = fields and any(column.name == "name" and _is_usual(column) for column in self._columns)
        self._is_metric = is_named and bool(self._is_first or self._earlier.nodes)

    def verdict(self) -> Roles:
        layout, earlier = self._layout, self._earlier
        nodes = self._nodes()
        picked = {
            c: name for name in layout.values for c in self._find(name, "--value", len(layout.values) > 1)
        }
        kept = [column for name in layout.keep for column in self._find(name, "--keep", True)]
        of = dict.fromkeys((column for name in layout.ignore for column in self._ignored(name)), IGNORED)
        of |= dict.fromkeys(nodes, NODE) | {column: self._awake(column) for column in (*picked, *kept)}
        free = [column for column in self._columns if column not in of and column.key not in earlier.of]
        timings, times, doubt = self._timings(free, [*nodes])
        for node in nodes if layout.node else ():
            self._check_names_nodes(node, [*times, *picked])
        if not (times or picked) and self._is_first:
            check_no_calendar(free)
        if not layout.time:
            check_one_clock(free)
        if timings and not doubt:
            of |= dict.fromkeys(times, TIME)
        is_long = bool(nodes or layout.node_from_file)
        series = {found[1] for name in self._names if (found := _NUMBERED.fullmatch(name))}
        labels: dict[Column, str | None] = {}
        for column in self._columns:
            if of.get(column, IGNORED) != IGNORED or column in times or column.key in earlier.of:
                continue
            # Beside `sensor2`, `sensor` is one more of them.
            is_label = column.is_code and (column.is_text or column.name not in series)
            if (is_label and not column.is_switch) or names.may_name_place(column.name):
                labels[column] = self._suspicion(column, is_long)
            of.setdefault(column, self._role(column, labels.get(column), bool(picked)))
        values = [column for column in self._columns if earlier.of.get(column.key, of.get(column)) == SENSOR]
        if self._is_first:
            self._check_sensors(values, WAITING in of.values())
        heeded = {column: how for column, how in labels.items() if of[column] not in (IGNORED, INDEX)}
        splitters = (
            [] if layout.one_device else find_splitters(heeded, [*nodes], [] if doubt else times, values)
        )
        if not (times or nodes or splitters or layout.one_device or layout.node_from_file):
            check_one_run([c for c in heeded if heeded[c]], [c for c in of if of[c] == INDEX])
        if not (self._is_open and len(self._columns[0].cells) < ENOUGH_ROWS):  # else more rows may settle it
            of = dict.fromkeys(times, INDEX) | of
        first, is_untimed = self._columns[0], not (times or self._is_open)
        return Roles(
            earlier.of | {c.key: of[c] for c in self._columns if c in of and c.key not in earlier.of},
            {column.key: place for column, place in nodes.items()} | earlier.nodes,
            earlier.timings + [timing for timing in timings if timing not in earlier.timings],
            earlier.picked | {column.key: name for column, name in picked.items()},
            earlier.suspects | {c.key: how for c, how in labels.items() if how and of[c] != INDEX},
            [
                column.key
                for column in splitters
                if not (layout.node_from_file and len(set(column.filled)) < 2)
            ],
            doubt,
            self._watch,
            first.key if of.get(first) == INDEX and is_number(first.example) and is_untimed else None,
        )

    def _nodes(self) -> dict[Column, int]:
        if self._layout.node is None and self._is_metric:
            return {c: int(c.name != "name") for c in self._columns if _NAMES_SERIES.match(c.name)}
        return {c: place for place, name in enumerate(self._layout.nodes) for c in self._find(name, "--node")}

    def _timings(
        self, free: list[Column], nodes: list[Column]
    ) -> tuple[list[Timing], list[Column], str | None]:
        """The ways to a row's time, the columns that they take, and why they cannot be read, if so."""
        layout, by_key = self._layout, {column.key: column for column in self._columns}
        timings = [timing for timing in self._earlier.timings if by_key.keys() >= timing.parts.keys()]
        times = [by_key[key] for timing in timings for key in timing.parts]
        named = layout.times or (("timestamp",) if self._is_metric and "timestamp" in by_key else ())
        given = [column for name in named for column in self._find(name, "--time")[:1]]
        settled = [timing.format for timing in self._earlier.timings]
        try:
            # Senders may differ in what they call the time. A rare one spoils nothing for the usual ones.
            for pool in [c for c in free if _is_usual(c) or not self._is_open], free:
                while len(given) == len(named) and not (timings and (named or not self._is_open)):
                    rest = [
                        c for c in pool if c not in times and not any(_overlap(c, time) for time in times)
                    ]
                    if not (parts := find_parts(given, rest, nodes, layout.time_format)):
                        break
                    times += parts
                    timings.append(timing_of(parts, layout.time_format, settled))
        except InputError as error:
            if timings:
                return timings, [by_key[key] for timing in timings for key in timing.parts], None
            self._watch = error.watch if isinstance(error, TimeError) else None
            clocks = [c for c in free if names.names_clock(c.name) or c.holds_days()]
            return [], [*times, *given, *clocks], str(error).replace("the column", f"the {self._noun}")
        return timings, times, None

    def _suspicion(self, column: Column, is_long: bool) -> str | None:
        if self._is_metric and column.name.startswith("fields."):
            return None
        if self._is_metric and _NAMES_SERIES.match(column.name):
            return CHANGES
        if names.numbers_device(column.name) and not column.is_text and len(column.cells) < ENOUGH_ROWS:
            others = [name for name in self._names if not names.mentions_time(name)]
            if len(others) > 2 and not any(map(names.names_value, others)):  # it may be one reading of many
                return None
        return suspicion(column, is_long)

    def _role(self, column: Column, suspected: str | None, is_any_picked: bool) -> str:
        if column.counts_rows(self._columns[column.position - 1]) and suspected != CHANGES:
            return INDEX
        if is_any_picked:
            return UNPICKED
        if names.names_position(column.name) and (self._n_positions > 1 or not column.changes):
            return "a position"  # alone, an elevation that varies is a lake's or the sun's
        code = next((role for role, test in _CODES.items() if test(column.name)), None)
        if code and column.is_code:
            return code
        if suspected in (CHANGES, RECURS) or (self._is_metric and not column.name.startswith("fields.")):
            return LABEL
        return TEXT if column.is_hex or self._holds_text(column) else self._awake(column)

    def _awake(self, column: Column) -> str:
        gaps = self._layout.missing_numbers
        return SENSOR if any(is_number(c) and parse_number(c) not in gaps for c in column.filled) else WAITING

    def _holds_text(self, column: Column) -> bool:
        """Words alone do not make a column text: they may be markers, with readings yet to come."""
        cells = column.filled[:_CELLS_JUDGED]
        with suppress(ValueError):  # as is usual, and quick
            if "_" not in "".join(cells) and [*map(float, cells)]:
                return False
        numbers = list(map(parse_number, cells))
        if not (n_unreadable := numbers.count(None)):
            return False
        n_readable = sum(number is not None and not math.isnan(number) for number in numbers)
        example = cells[numbers.index(None)]
        has_unit = _WITH_UNIT.fullmatch(example) and (column.changes or len(cells) < ENOUGH_ROWS)
        if (n_readable or has_unit) and n_unreadable > max(2, n_readable // 10):
            raise InputError(
                f"the {self._noun} {quote(column.name)} has cells such as {quote(example)} that are not "
                f"plain numbers; correct them, mark them with --missing, or --ignore {quote(column.name)}"
            )
        return not n_readable and (len(cells) >= ENOUGH_ROWS or not self._is_open)

    def _find(self, name: str, flag: str, may_come: bool = False) -> list[Column]:
        """The columns called `name`; else so in another letter case, or by their last part or number."""
        folded = str(name).strip().casefold()
        folded = _METRIC_ALIASES.get(folded, folded) if self._is_metric else folded
        found = [column for column in self._columns if name in (column.key, column.name)]
        found = found or [column for column in self._columns if column.name.casefold() == folded]
        if self._is_metric:
            found = found or [c for c in self._columns if c.name.casefold().partition(".")[2] == folded][:1]
        if re.fullmatch(r"\d{1,9}", folded) and not (self._is_open or any(map(str.isdecimal, self._names))):
            found = found or self._columns[int(folded) :][:1]
        is_required = (self._is_first and not (may_come and self._is_open)) or not (may_come or self._is_open)
        if is_required and not found:
            raise InputError(f"no {self._noun} {quote(name)} for {flag}; it has {listing(self._names, 12)}")
        return found

    def _ignored(self, name: str) -> list[Column]:
        """The column called `name` and its repeats, or else the fields of the object called so."""
        pattern = re.compile(rf"{re.escape(str(name))}(\..*| \(\d+\))", re.IGNORECASE)
        inside = [column for column in self._columns if pattern.fullmatch(column.name)]
        if name in self._names:
            inside = [column for column in inside if column.name.endswith(")")]
        return inside if inside and name not in self._names else inside + self._find(name, "--ignore", True)

    def _check_sensors(self, sensors: list[Column], may_come: bool) -> None:
        if not (sensors or may_come):
            raise InputError(f"no readings among the {self._noun}s [{listing(self._names, 12)}]")
        for name, count in Counter(c.name.removesuffix(f" ({c.position})") for c in sensors).items():
            if count > 1:
                raise InputError(f"two columns called {quote(name)}; rename one, or --ignore both")

    def _check_names_nodes(self, node: Column, others: list[Column]) -> None:
        advice = f"name the {self._noun} that identifies the sensor"
        if node in others or node.is_named_time():
            raise InputError(f"--node {quote(node.name)} is also the column of times or readings; {advice}")
        fractions = (cell for cell in set(node.cells) if is_number(cell) and not cell.lstrip("-").isdigit())
        if len([*fractions]) > _CELLS_JUDGED:
            raise InputError(
                f"--node {quote(node.name)} holds readings such as {quote(node.example)}; {advice}"
            )


def _is_usual(column: Column) -> bool:
    return 10 * len(column.filled) >= len(column.cells)


def _overlap(one: Column, other: Column) -> bool:
    return any(compress(one.cells, other.cells))


def _and(keys: Iterable[Hashable]) -> str:
    return " and ".join(map(quote, keys))
