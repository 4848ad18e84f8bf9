"""What the name and the first cells of one column show."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from streamgl.arrays import Floats
from streamgl.connectors.cells import BLANKS, is_number, parse_number
from streamgl.connectors.layout import names_index, names_time
from streamgl.connectors.timestamps import looks_like_date, parse_time, time_of_day

# Names that a sensor might also have, so the values must rise as well.
_MAYBE_TIME = {"t", "sec", "second", "seconds", "elapsed"}
_MAYBE_INDEX = {"i", "k", "n", "no", "nr", "id", "sample", "tick", "frame"}
_MENTIONS_TIME = re.compile(r"time|date|_at$|_ts$", re.IGNORECASE)
_NAMES_DEVICE = re.compile(r"(node|sensor|device|station|mote)([ _-]?(id|name))?", re.IGNORECASE)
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
        numbers: list[float] = []
        for cell in self.cells:
            number = parse_number(cell)
            if number is None or (numbers and number < numbers[-1]):
                return None
            if math.isfinite(number):
                numbers.append(number)
        return np.diff(numbers) if len(numbers) == 1 or len(set(numbers)) > 1 else None

    def is_named_time(self) -> bool:
        if self.name.lower() == "ts":  # which is also a surface or soil temperature
            return self.is_recent() or self.steps is not None
        return names_time(self.name)

    def is_recent(self) -> bool:
        """Whether the column, read as times, starts between the years 2000 and 2100."""
        return 9.4e8 < parse_time(self.example) < 4.1e9

    def holds_dates(self) -> bool:
        return any(map(looks_like_date, self.cells[:3]))

    def holds_days(self) -> bool:
        return ":" not in self.example and looks_like_date(self.example)

    def holds_times_of_day(self) -> bool:
        return not math.isnan(time_of_day(self.example))

    def counts_time(self, neighbour: "Column") -> bool:
        """Whether it holds times as plain numbers. Among large readings, size is no sign of that."""
        return self._rises_as(_MAYBE_TIME) or (
            self.steps is not None and self.is_recent() and not neighbour.is_recent()
        )

    def counts_rows(self, neighbour: "Column") -> bool:
        """Whether it is an index, or a second column of times."""
        if names_index(self.name) or self.is_named_time() or self._rises_as(_MAYBE_INDEX | _MAYBE_TIME):
            return True
        if _MENTIONS_TIME.search(self.name) and self.is_recent():
            return True
        if (steps := self.steps) is None or len(steps) < _ENOUGH_ROWS:
            return False
        # A meter only ever rises too, but unevenly, and beside other meters.
        leads = self.position == 0 and len(steps) >= 5 * _ENOUGH_ROWS and neighbour.steps is None
        return bool((leads and steps.all()) or np.ptp(steps) <= 1e-3 * steps.max())

    def names_devices(self, times: Sequence[str], n_others: int) -> bool:
        """Whether it is the node column of a long table with `n_others` columns besides it and `times`."""
        is_named = _NAMES_DEVICE.fullmatch(self.name) is not None
        is_text = not is_number(self.example)
        if not (is_text or self.example.isdecimal()):
            return False
        n_names = len(set(self.cells))
        if is_named:
            return n_names > 1 or n_others == 1
        if is_text and any(map(is_number, self.cells)):
            return False  # readings that start with a marker
        rows_a_time = len(times) / max(len(set(times)), 1)
        if rows_a_time >= 2 and n_names <= 2 * rows_a_time:
            return len(set(zip(times, self.cells, strict=True))) > 0.9 * len(times) and (
                is_text or len(times) >= 5 * n_names
            )
        return is_text and n_others == 1 and n_names > 1

    def _rises_as(self, names: set[str]) -> bool:
        # Any sensor may rise for the few rows that a live source has sent so far.
        telling = self.position == 0 or len(self.cells) >= _ENOUGH_ROWS
        return self.name.lower() in names and telling and self.steps is not None
