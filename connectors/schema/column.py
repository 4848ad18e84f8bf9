"""What the name and the first cells of one column show."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from streamgl.arrays import Floats
from streamgl.connectors.layout import names_index, names_time
from streamgl.connectors.schema.guesses import is_plainly_time, is_recent, names_device
from streamgl.inputs.numbers import BLANKS, is_number, parse_number
from streamgl.inputs.timestamps import looks_like_date

# Names that a sensor might also have, so the values must rise as well.
_MAYBE_TIME = re.compile(r"t|sec|seconds?|elapsed")
_MAYBE_INDEX = re.compile(
    r"[ikn]|no\.?|nr\.?|id|zeit|ms|millis(econds)?|micros(econds)?|(up[ _]?time|elapsed)([ _(\[].*)?"
    r"|(sample|tick|frame|rec|record|scan|line|packet|message|msg|seq|sequence)s?"
    r"[ _.-]*(#|n[or]\.?|num(ber)?|id|index|count(er)?)?"
)
_PACKED_DATE = re.compile(r"(19|20)\d{6}|[3-6]\d{4}")  # 20260131, or a spreadsheet's count of days
_MIDNIGHT = re.compile(r"[ T](0?0:00(:00(\.0+)?)?(Z|\+00:00)?|12:00(:00)? AM)$")
_MENTIONS_TIME = re.compile(r"time|date|_at$|_ts$", re.IGNORECASE)
_ENOUGH_ROWS = 10


@dataclass(eq=False)
class Column:
    position: int
    name: str
    cells: Sequence[str]

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell not in BLANKS]

    @cached_property
    def example(self) -> str:
        return next((cell for cell in self.cells if cell not in BLANKS), "")

    @cached_property
    def steps(self) -> Floats | None:
        """The differences down the column, if it holds numbers that never fall and are not all the same."""
        steps = self._steps_with_restarts
        return None if steps is None or (steps < 0).any() else steps

    @cached_property
    def _steps_with_restarts(self) -> Floats | None:
        """As `steps`, but it may fall now and then, as a counter does when its logger restarts."""
        numbers: list[float] = []
        falls_left = len(self.cells) // 50
        for cell in self.cells:
            if (number := parse_number(cell)) is None:
                return None
            if numbers and number < numbers[-1] and (falls_left := falls_left - 1) < 0:
                return None
            if math.isfinite(number):
                numbers.append(number)
        return np.diff(numbers) if len(numbers) == 1 or len(set(numbers)) > 1 else None

    def is_named_time(self) -> bool:
        return is_plainly_time(self.name) or (
            names_time(self.name) and (self.is_recent() or self.steps is not None)
        )

    def is_recent(self) -> bool:
        """Whether the column, read as times, starts between the years 2000 and 2100."""
        return is_recent(self.example)

    def holds_dates(self) -> bool:
        return any(map(looks_like_date, self.cells[:3]))

    def holds_days(self) -> bool:
        """Whether it holds dates with no time of day, which spreadsheets may write as midnight."""
        if _PACKED_DATE.fullmatch(self.example):
            return self.name.lower() in ("date", "day", "datum", "yyyymmdd")
        return looks_like_date(self.example) and all(
            ":" not in cell or _MIDNIGHT.search(cell) for cell in self.cells
        )

    def counts_time(self, neighbour: "Column") -> bool:
        """Whether it holds times as plain numbers. Among large readings, size is no sign of that."""
        return self._rises_as(_MAYBE_TIME) or (
            self.steps is not None and self.is_recent() and not neighbour.is_recent()
        )

    def counts_rows(self, neighbour: "Column") -> bool:
        """Whether it is an index, or a second column of times."""
        if names_index(self.name) or self.is_named_time():
            return True
        if self._rises_as(_MAYBE_INDEX) or self._rises_as(_MAYBE_TIME) or self._counts_with_breaks():
            return True
        if _MENTIONS_TIME.search(self.name) and self.is_recent():
            return True
        if (steps := self.steps) is None or len(steps) < _ENOUGH_ROWS:
            return False
        # A meter only ever rises too, but unevenly, and beside other meters.
        leads = self.position == 0 and len(steps) >= 5 * _ENOUGH_ROWS and neighbour.steps is None
        return bool((leads and steps.all()) or np.ptp(steps) <= 1e-3 * steps.max())

    def names_devices(self, times: Sequence[str], n_others: int, has_value: bool = False) -> bool:
        """Whether it is the node column of a long table with `n_others` columns besides it and `times`.

        `has_value` says that one of them is called so, as a sensor of a wide table seldom is.
        """
        is_named = names_device(self.name)
        is_text = not is_number(self.example)
        if not (is_text or self.example.isdecimal()):
            return False
        n_names = len(set(self.cells))
        if is_named:
            return n_names > 1 or n_others == 1
        if is_text and has_value and 1 < n_names <= len(self.cells) / 2:
            # A status beside many sensors seldom changes, and each time has one row.
            n_changes = sum(a != b for a, b in pairwise(self.cells))
            if n_others <= 3 or 2 * n_changes >= len(self.cells) or 2 * len(set(times)) <= len(times):
                return True
        if is_text and any(map(is_number, self.cells)):
            return False  # readings that start with a marker
        rows_a_time = len(times) / max(len(set(times)), 1)
        if rows_a_time >= 2 and n_names <= 2 * rows_a_time:
            return len(set(zip(times, self.cells, strict=True))) > 0.9 * len(times) and (
                is_text or len(times) >= 5 * n_names
            )
        return is_text and n_others == 1 and n_names > 1

    def _counts_with_breaks(self) -> bool:
        """Whether it counts but for a few lost rows or restarts. A meter's steps vary, or often are zero."""
        if (steps := self._steps_with_restarts) is None or len(steps) < 2 * _ENOUGH_ROWS:
            return False
        name = self.name.lower()
        is_named = _MAYBE_INDEX.fullmatch(name) or _MAYBE_TIME.fullmatch(name)
        return bool(np.mean(steps > 0 if is_named else steps == 1) >= 0.95)

    def _rises_as(self, names: re.Pattern[str]) -> bool:
        # Any sensor may rise for the few rows that a live source has sent so far.
        telling = self.position == 0 or len(self.cells) >= _ENOUGH_ROWS
        return names.fullmatch(self.name.lower()) is not None and telling and self.steps is not None


def successive(keys: Sequence[Column]) -> list[tuple[int, int]]:
    """Each row paired with the next that has the same cells in `keys`."""
    latest: dict[tuple[str, ...], int] = {}
    pairs = []
    for row, key in enumerate(zip(*(column.cells for column in keys), strict=True)):
        if key in latest:
            pairs.append((latest[key], row))
        latest[key] = row
    return pairs
