"""Headers in the middle of a file, as where exports were joined or a logger gained a sensor."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from streamgl.connectors.cells import BLANKS, is_number
from streamgl.connectors.files.header import Row, is_datum
from streamgl.connectors.layout import names_time

_MOST_DETAILS = 20  # rows


class Seam(NamedTuple):
    """A line that has words where rows have numbers: where it lies in the text, and its line end."""

    start: int
    stop: int


def find_seams(text: str, separator: str, names: Sequence[str]) -> Iterator[Seam]:
    """The lines that may be headers: those with no number or, among numeric ids, the name of the time."""
    if (word := time_among_ids(names)) is not None:
        if word not in text:
            return
        pattern = rf"\n(?=[^\n]*{re.escape(word)})"
    else:
        between = r"[ \t]" if separator == " " else re.escape(separator)
        pattern = rf'\n(?!(?:[^\n]*?{between})??[ "]*[-+.]*\d[-+.,:/\d TZeE"]*(?:{between}|\n))'
    for match in re.finditer(pattern, f"\n{text}"):
        if (stop := text.find("\n", match.start())) > match.start():
            yield Seam(match.start(), stop)


def time_among_ids(names: Sequence[str]) -> str | None:
    """The name of the time if the sensors go by numbers, so that their header would pass for readings."""
    words = [name for name in names if name and not is_number(name)]
    return next(filter(names_time, words), None) if 2 * len(words) <= len(names) else None


def follows_on(names: Sequence[str], cells: Sequence[str]) -> bool:
    """Whether `cells` are a later header of a table with `names`: they have its time, or half of them."""
    shared = [cell for cell in set(names).intersection(cells) if cell not in BLANKS and not is_datum(cell)]
    if any(is_datum(cell) and not is_number(cell) for cell in cells):  # a detail, as in `Date,2026-03-01`
        return False
    return any(map(names_time, shared)) or (2 * len(shared) >= len(names) and len(shared) > 1)


def may_head(cells: Sequence[str], below: Sequence[str]) -> bool:
    """Whether `cells` could name the columns of the row `below`."""
    words = {cell for cell in cells if cell not in BLANKS and not is_datum(cell)}
    return 2 < len(words) == len(cells) == len(below) and is_datum(below[0])


def first_table(rows: list[Row]) -> list[Row]:
    """`rows` up to any second header, below which other columns would pass for the table's own."""
    titles: list[list[str]] = []
    n_data = 0
    for position, (_, cells) in enumerate(rows):
        if any(map(is_datum, cells)) and not any(map(names_time, cells[:2])):
            n_data += 1
            continue
        above = rows[position - 1].cells
        for title in titles if n_data else ():
            # Details above a table may share a name or two with it, but they are few or open with words.
            is_table = n_data > _MOST_DETAILS or (is_datum(above[0]) and len({*title} & {*cells} - {""}) > 1)
            if is_table and follows_on(title, cells):
                return rows[:position]
        titles, n_data = [*titles, cells][:_MOST_DETAILS], 0
    return rows
