"""What the columns of a table, or the fields of a message, mean."""

import re
from dataclasses import dataclass

from streamgl.errors import InputError

MAX_LINE_BYTES = 16 << 20

_TIME_NAME = re.compile(
    r"[_@#]*\s*((event|unix|epoch|sample|local|utc|elapsed)[ _-]?)?"
    r"(time|time[ _-]?stamp|date|date[ _/-]?time|ts|epoch)"
    r"([ _-]?(utc|[mun]?s|secs?|seconds|millis|[(\[].*[)\]]))?"
)
_INDEX_NAME = re.compile(
    r"|#|unnamed: 0(\.\d+)?|index|idx|__index_level_\d+__|level_0|row|row[ _]?(id|n[or])|seq|step"
    r"|year|month|day|hour|minute|weekday|doy"
)


@dataclass(frozen=True, slots=True)
class Layout:
    """Columns are given by name, or by number from 0; fields by name, or by a dotted path.

    With `node` and `values` the input is long: one device a row. Otherwise each row is a whole sample, and
    `values`, if given, picks its nodes. In a table, `subnodes` are further columns that make up the name of a
    node, as in `roof.humidity`. What is None is worked out from the input.
    """

    time: str | None = None
    node: str | None = None
    values: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    time_format: str | None = None  # s, ms, us, ns, excel, or a strptime pattern
    missing: tuple[str, ...] = ()  # further spellings of a missing reading, such as -9999
    subnodes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.node is not None and not self.values:
            raise InputError("--node needs --value, to name the column or field that holds the readings")
        if self.subnodes and self.node is None:
            raise InputError("subnodes need a node, the first column of a node's name")

    def check_suits_records(self, place: str) -> None:
        """Refuse what only the readers of tables can do."""
        if self.subnodes:
            raise InputError(f"{place}: only CSV, Parquet and dataframes take more than one --node")

    def ignores(self, path: str) -> bool:
        """Whether the field at this dotted path, or an object around it, is left out."""
        return any(path == ignored or path.startswith(f"{ignored}.") for ignored in self.ignore)


@dataclass(frozen=True, slots=True)
class Dialect:
    """How a text file is written. What is None is worked out; a space as `separator` means any blanks."""

    separator: str | None = None
    decimal: str | None = None
    header: bool | None = None
    skip_rows: int = 0
    encoding: str = "utf-8-sig"


def names_time(name: str) -> bool:
    """Whether a column or field of this name holds times, whatever its values look like."""
    return _TIME_NAME.fullmatch(name.strip().lower()) is not None


def names_index(name: str) -> bool:
    """Whether a column or field of this name counts rows, or is one part of a date."""
    return _INDEX_NAME.fullmatch(name.strip().lower()) is not None
