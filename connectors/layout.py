"""What the columns of a table, or the fields of a message, mean."""

import shlex
from contextlib import suppress
from dataclasses import dataclass

from streamgl.errors import InputError

MAX_LINE_BYTES = 16 << 20


@dataclass(frozen=True, slots=True)
class Layout:
    """What the columns of a table, or the fields of a message, mean. What is not given is worked out.

    Columns go by name, or by number from 0; fields by name, or by a dotted path.

    - `time`, and any `subtimes` after it, hold the time. `time_format` is s, ms, us, ns, excel or a strptime
      pattern. `timezone`, such as Europe/Paris, is that of times which name none.
    - With `node` the input is long: that column, and any `subnodes`, name the device of each row. With
      `node_from_file`, the name of each file does. Otherwise each row is a whole sample.
    - `values` picks the columns of readings. Without it `ignore` leaves some out, and `keep` makes sensors
      of some that would pass for ids, flags or counters.
    - `missing` has further spellings of a missing reading, such as -9999.
    - `one_device` says that rows are of one device, although their times repeat or a label changes.

    >>> Layout(node="station", subnodes=("metric",), values=("value",)).flags()
    ['--node station', '--node metric', '--value value']
    """

    time: str | None = None
    node: str | None = None
    values: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    time_format: str | None = None
    missing: tuple[str, ...] = ()
    subnodes: tuple[str, ...] = ()
    subtimes: tuple[str, ...] = ()
    timezone: str | None = None
    keep: tuple[str, ...] = ()
    node_from_file: bool = False
    one_device: bool = False

    def __post_init__(self) -> None:
        if self.subnodes and self.node is None:
            raise InputError("subnodes need a node, the first column of a node's name")
        if self.subtimes and self.time is None:
            raise InputError("subtimes need a time, the first column of the time")
        if self.timezone is not None:
            from zoneinfo import ZoneInfo

            try:
                ZoneInfo(self.timezone)
            except (KeyError, ValueError, OSError):
                raise InputError(
                    f"--timezone {self.timezone!r} is no zone such as Europe/Paris or UTC"
                ) from None

    @property
    def nodes(self) -> tuple[str, ...]:
        return () if self.node is None else (self.node, *self.subnodes)

    @property
    def times(self) -> tuple[str, ...]:
        return () if self.time is None else (self.time, *self.subtimes)

    @property
    def missing_numbers(self) -> list[float]:
        numbers = []
        for marker in self.missing:
            with suppress(ValueError):
                numbers.append(float(marker.replace(",", ".")))
        return numbers

    def flags(self) -> list[str]:
        """This layout as it is typed."""
        texts = {"time": self.times, "time-format": [self.time_format], "timezone": [self.timezone]}
        texts |= {"node": self.nodes, "value": self.values, "ignore": self.ignore, "keep": self.keep}
        texts |= {"missing": self.missing}
        flags = [f"--{flag} {shlex.quote(text)}" for flag, given in texts.items() for text in given if text]
        return flags + ["--node-from-file"] * self.node_from_file + ["--one-device"] * self.one_device

    def check_suits_records(self, place: str) -> None:
        """Refuse what only files can do."""
        if self.node_from_file:
            raise InputError(f"{place}: --node-from-file needs files")


@dataclass(frozen=True, slots=True)
class Dialect:
    """How a file is written. What is None is worked out.

    `separator` is one character, where a space means any blanks, and `decimal` is a point or a comma.
    `header` says whether a row names the columns, below `skip_rows` lines. `encoding` is that of text, and
    `sheet` is the name of a workbook's sheet, or its number from 1.

    >>> Dialect(separator=";", decimal=",").header is None
    True
    """

    separator: str | None = None
    decimal: str | None = None
    header: bool | None = None
    skip_rows: int = 0
    encoding: str = "utf-8-sig"
    sheet: str | None = None
