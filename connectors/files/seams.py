"""Headers in the middle of a file, as where exports were joined or a logger gained a sensor."""

import re
from collections.abc import Iterator, Sequence

from streamgl.connectors.files.header import MOST_DETAILS, Row, is_datum
from streamgl.connectors.schema.names import names_time
from streamgl.inputs.numbers import BLANKS, is_number
from streamgl.inputs.timestamps import looks_like_date

MOST_NUMBER_TITLES = 5  # more rows of numbers than this are a table


def find_seams(text: str, separator: str, names: Sequence[str]) -> Iterator[tuple[int, int]]:
    """The spans of possible headers: lines with no number or, among numeric ids, the name of the time."""
    if (word := time_among_ids(names)) is not None:
        if word not in text:
            return
        pattern = rf"\n(?=[^\n]*{re.escape(word)})"
    else:
        between = r"[ \t]" if separator == " " else re.escape(separator)
        pattern = rf'\n(?!(?:[^\n]*?{between})??[ "]*[-+.]*\d[-+.,:/\d TZeE"]*(?:{between}|\n))'
    for match in re.finditer(pattern, f"\n{text}"):
        if (stop := text.find("\n", match.start())) > match.start():
            yield match.start(), stop


def time_among_ids(names: Sequence[str]) -> str | None:
    """The name of the time if the sensors go by numbers, so that their header would pass for readings."""
    words = [name for name in names if name and not is_number(name)]
    return next(filter(names_time, words), None) if 2 * len(words) <= len(names) else None


def follows_on(names: Sequence[str], cells: Sequence[str], time: str | None = None) -> bool:
    """Whether `cells` are a later header of a table with `names`: they keep its `time` and half the names."""
    if any(is_datum(cell) and not is_number(cell) for cell in cells):  # a detail, as in `Date,2026-03-01`
        return False
    shared = set(names).intersection(cells).difference(BLANKS)
    others = {name for name in shared if name != time and not names_time(name)}
    if time is not None or any(map(names_time, names)):
        keeps_time = time in cells or any(map(names_time, cells))
        return keeps_time and bool(others) and 2 * (len(others) + 1) >= min(len(names), len(cells))
    n_shared = sum(not is_datum(name) for name in others)
    is_summary = "" in cells[:1] and "" not in names  # whose rows open with min, max and the like
    return n_shared > 1 and 2 * n_shared >= len(names) and not is_summary


def may_head(names: Sequence[str], cells: Sequence[str], below: Sequence[str]) -> bool:
    """Whether `cells`, in a table with `names`, could head another. The row `below` may be yet to come."""
    if len(cells) < 2:  # it may have another separator
        return follows_on(names, [cell.strip('" ') for cell in re.split(r"[,;\t|]", "".join(cells))])
    words = {cell for cell in cells if cell not in BLANKS and not is_datum(cell)}
    fits_below = len(cells) == len(below) and is_datum(below[0])
    if any(map(names_time, words)) and len(set(cells)) == len(cells) and not any(map(looks_like_date, cells)):
        return fits_below or len(cells) == len(names)
    return fits_below and len(cells) > 2 and len(words) == len(cells) - (cells[0] == "")


def first_table(rows: list[Row]) -> list[Row]:
    """`rows` up to any second header, below which other columns would pass for the table's own."""
    titles: list[list[str]] = []
    n_data = 0
    for position, (_, cells) in enumerate(rows):
        # From the end, as a number is told sooner than a date.
        if any(map(is_datum, reversed(cells))) and not any(map(names_time, cells[:2])):
            n_data += 1
            continue
        above = rows[position - 1].cells
        for title in titles if n_data else ():
            # Details above a table may share a name or two with it, but they are few or open with words.
            is_long = n_data > (MOST_NUMBER_TITLES if is_datum(above[0]) else MOST_DETAILS)
            is_table = is_long or (is_datum(above[0]) and len({*title} & {*cells} - {""}) > 1)
            if is_table and follows_on(title, cells):
                return rows[:position]
        titles, n_data = [*titles, cells][:MOST_DETAILS], 0
    return rows
