"""Cells that are not plain numbers, and what a source's earlier ones showed: its markers and decimal mark."""

import math
from collections.abc import Hashable, Iterable

import numpy as np

from streamgl.arrays import Flags, Floats
from streamgl.connectors.notes import Notes, listing, quote
from streamgl.errors import InputError
from streamgl.inputs.numbers import BLANKS, decimal_marks, parse_number

_MOST_MARKERS = 64


class Cells:
    """Reads text as numbers. A word is a missing reading; `is_lenient` counts it as damage too."""

    def __init__(
        self, place: str, missing: Iterable[str], decimal: str | None, notes: Notes, is_lenient: bool
    ) -> None:
        self._place, self.decimal, self._notes, self._is_lenient = place, decimal, notes, is_lenient
        self.markers = {*BLANKS, *missing}  # grows with the words found in place of readings
        self.wordy: set[Hashable] = set()  # the columns with other words, which a parser should leave as text
        self.proven: set[str] = set()  # the decimal marks seen so far

    def settle_decimal(self, cells: Iterable[str], is_comma_likely: bool = False) -> None:
        """Take the decimal mark that `cells` prove, or refuse if they need one and prove none."""
        proven, doubtful = decimal_marks(cells)
        self.proven |= proven
        if doubtful is not None and not self.proven and is_comma_likely:
            self.proven = {","}
        if doubtful is not None and len(self.proven) != 1 and not self._is_lenient:
            raise InputError(
                f"{self._place}: the comma in {quote(doubtful)} may mark decimals or thousands; "
                "give --decimal , or --decimal ."
            )
        self.decimal = min(self.proven) if len(self.proven) == 1 else None
        if self.decimal == ",":
            self._notes.tell(self._place, "decimal commas")

    def parse(self, key: Hashable, cells: list[str], is_sensor: bool) -> tuple[Floats, Flags]:
        """The numbers in the distinct `cells` of a column, and which cells are damaged."""
        parsed = list(map(self._number, cells))
        numbers, bad = np.array(parsed, float), np.array([number is None for number in parsed], bool)
        words = {cells[index] for index in np.flatnonzero(np.isnan(numbers) & ~bad)} - self.markers
        is_sensor = is_sensor or bool(np.isfinite(numbers).any())
        if self._is_lenient:
            return numbers, (bad | [cell in words for cell in cells]) & is_sensor
        if words and is_sensor and len(self.markers) + len(words) <= _MOST_MARKERS:
            self.markers |= words
            self._notes.tell(self._place, f"read {listing(sorted(words))} as a missing reading")
        elif words:
            self.wordy.add(key)
        return numbers, bad

    def _number(self, cell: str) -> float | None:
        if cell in self.markers:
            return math.nan
        if "," not in cell:  # one message may have settled the mark, which is too little to make 1.234 whole
            return parse_number(cell, "." if self._is_lenient else self.decimal or ".")
        is_doubtful = self.decimal is None and decimal_marks([cell])[1] is not None
        return None if is_doubtful else parse_number(cell, self.decimal or ".")
