"""What the name and the first cells of one column show."""

import math
import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from streamgl.arrays import Floats
from streamgl.connectors.schema import names
from streamgl.inputs.numbers import is_number, parse_number
from streamgl.inputs.timestamps import looks_like_date, parse_time

ENOUGH_ROWS = 10  # any sensor may rise, or stay whole, for the few rows that a live source has sent so far

_PACKED_DATE = re.compile(r"(19|20)\d{6}|[3-6]\d{4}")  # 20260131, or a spreadsheet's count of days
_EIGHT_DIGITS = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])")  # as no meter keeps to
_STATES = {"on", "off", "true", "false", "yes", "no", "open", "closed"}
_HEX = re.compile(r"[\da-fA-F]{6,}")
_MIDNIGHT = re.compile(r"[ T](0?0:00(:00(\.0+)?)?(Z|\+00:00)?|12:00(:00)? AM)$")


@dataclass(eq=False)
class Column:
    """The first cells of a column as text, empty where a reading is missing."""

    position: int
    key: Hashable
    cells: Sequence[str]

    @cached_property
    def name(self) -> str:
        return str(self.key)

    @cached_property
    def filled(self) -> list[str]:
        return list(filter(None, self.cells))

    @cached_property
    def distinct(self) -> set[str]:
        return set(self.filled)

    @cached_property
    def example(self) -> str:
        return next(filter(None, self.cells), "")

    @cached_property
    def is_text(self) -> bool:
        return bool(self.example) and (not any(map(is_number, self.distinct)) or self.is_hex)

    @cached_property
    def is_hex(self) -> bool:
        """Whether it holds addresses such as 28FF01, of which some may pass for numbers."""
        return all(map(_HEX.fullmatch, self.filled)) and not all(map(is_number, self.filled))

    @cached_property
    def is_switch(self) -> bool:
        """Whether it holds states such as on and off, which name no device."""
        return (
            self.example.lower() in _STATES
            and len(found := {*map(str.lower, self.filled)}) > 1
            and found <= _STATES
        )

    @cached_property
    def is_code(self) -> bool:
        """Whether it holds only text and whole numbers, as ids and labels do."""
        numbers = (n for n in map(parse_number, self.distinct) if n and math.isfinite(n))
        return all(map(float.is_integer, numbers))

    @cached_property
    def steps(self) -> Floats | None:
        """The differences down the column, if it holds numbers that never fall and are not all the same."""
        steps = self._steps_with_restarts
        return None if steps is None or (steps < 0).any() else steps

    @cached_property
    def _steps_with_restarts(self) -> Floats | None:
        """As `steps`, but it may fall now and then, as a counter does when its logger restarts."""
        if not any(map(is_number, self.distinct)):
            return None
        numbers: list[float] = []
        falls_left = len(self.cells) // 50
        for cell in self.filled:
            if (number := parse_number(cell)) is None:
                return None
            if numbers and number < numbers[-1] and (falls_left := falls_left - 1) < 0:
                return None
            if math.isfinite(number):
                numbers.append(number)
        return np.diff(numbers) if len(numbers) == 1 or len(set(numbers)) > 1 else None

    @cached_property
    def changes(self) -> list[int]:
        """The rows that differ from the one above."""
        return [row for row, (above, cell) in enumerate(pairwise(self.cells), 1) if cell != above]

    def restarts_at(self, rows: list[int]) -> bool:
        """Whether it counts up by one, and falls back at just these rows."""
        if (steps := self._steps_with_restarts) is None:
            return False
        return (np.flatnonzero(steps < 0) + 1).tolist() == rows and bool(np.mean(steps == 1) >= 0.95)

    def is_named_time(self) -> bool:
        is_plain = names.names_time(self.name) and not names.may_name_time(self.name)
        return is_plain or (names.names_time(self.name) and (self.is_recent() or self._rises()))

    def is_recent(self) -> bool:
        """Whether the column, read as times, lies between the years 2000 and 2100."""
        middle = self.filled[len(self.filled) // 2] if self.example else ""
        return len(middle) > 8 and 9.4e8 < parse_time(middle) < 4.1e9

    def holds_dates(self) -> bool:
        return any(map(looks_like_date, self.filled[:3]))

    def holds_days(self) -> bool:
        """Whether it holds dates with no time of day, which spreadsheets may write as midnight."""
        if _PACKED_DATE.fullmatch(self.example):
            is_named = self.name.lower() in ("date", "day", "datum", "yyyymmdd")
            return is_named or (
                len(self.filled) >= ENOUGH_ROWS and all(map(_EIGHT_DIGITS.fullmatch, self.filled))
            )
        return looks_like_date(self.example) and all(
            ":" not in cell or _MIDNIGHT.search(cell) for cell in self.cells
        )

    def counts_time(self, neighbour: "Column") -> bool:
        """Whether it holds times as plain numbers. Among large readings, size is no sign of that."""
        if not self.is_recent():
            return names.may_name_time(self.name) and self._rises()
        is_telling = len(self.filled) >= ENOUGH_ROWS or self.name == "0"
        return names.mentions_time(self.name) or (
            is_telling and self._steps_with_restarts is not None and not neighbour.is_recent()
        )

    def counts_rows(self, neighbour: "Column") -> bool:
        """Whether it is an index, or a second column of times."""
        if names.names_index(self.name) or self.is_named_time() or self.holds_dates() or self.holds_days():
            return True
        if self.is_recent() and names.mentions_time(self.name):
            return True
        if (steps := self._steps_with_restarts) is None or names.names_value(self.name):
            return False
        is_named = names.may_name_index(self.name) or names.may_name_time(self.name)
        # It may lose rows or restart. A meter's steps vary, or often are zero.
        if len(steps) >= 2 * ENOUGH_ROWS and np.mean(steps > 0 if is_named else steps == 1) >= 0.95:
            return True
        if is_named or self.steps is None or len(steps) < ENOUGH_ROWS:
            return is_named and self._rises()
        # A meter only ever rises too, but unevenly, and beside other meters.
        leads = self.position == 0 and len(steps) >= 5 * ENOUGH_ROWS and neighbour.steps is None
        return bool((leads and steps.all() and self.is_code) or np.ptp(steps) <= 1e-3 * steps.max())

    def _rises(self) -> bool:
        """Whether it rises as a sensor would not by chance."""
        if (steps := self.steps) is None:
            return False
        starts = self.position == 0 and (len(self.name) > 4 or (self.example == "0" and self.name.islower()))
        return starts or len(steps) >= ENOUGH_ROWS * (1 if steps.all() else 5) - 1


def successive(keys: Sequence[Column], n_rows: int) -> list[tuple[int, int]]:
    """Each row paired with the next that has the same cells in `keys`."""
    latest: dict[tuple[str, ...], int] = {}
    pairs = []
    for row, *cells in zip(range(n_rows), *(column.cells for column in keys), strict=True):
        if (key := tuple(cells)) in latest:
            pairs.append((latest[key], row))
        latest[key] = row
    return pairs
