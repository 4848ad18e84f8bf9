"""Numbers as people and spreadsheets write them."""

import math
import re
import unicodedata
from collections.abc import Iterable

BLANKS = ("", "-", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "null", "NULL", "None")

_TYPOGRAPHY = str.maketrans({"\u2212": "-", "'": " ", "\u2019": " "})
_GROUPED = {
    (group, point): re.compile(rf"[-+]?[1-9]\d{{0,2}}(\{group}\d{{3}})+(\{point}\d*)?")
    for group, point in [(",", "."), (".", ","), (" ", "."), (" ", ",")]
}
_EITHER = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")  # 1,234 and 1.234
_NEGATIVE = re.compile(r"\((.+)\)|(.+)-")  # as accounts show it
_PLAIN_COMMA = re.compile(r"[-+]?\d+(,\d+)?")
_DIGIT = re.compile(r"\d")


def parse_number(text: str, decimal: str = ".") -> float | None:
    """The number in `text`; NaN for a blank or a word, such as `mq`; None for anything else with digits.

    `decimal` matters only where the text could be read both ways.

    >>> [parse_number(text) for text in ("1,234.5", "1.234,5", "12,5", "1,234", "mq", "1.2.3")]
    [1234.5, 1234.5, 12.5, 1234.0, nan, None]
    """
    if decimal == "." and "_" not in text:
        try:
            return float(text)
        except ValueError:
            pass
    if _PLAIN_COMMA.fullmatch(text) and (decimal == "," or not _EITHER.fullmatch(text)):
        return float(text.replace(",", "."))
    if not _DIGIT.search(text) or text.startswith("#"):  # as in #DIV/0!
        return math.nan
    text = unicodedata.normalize("NFKC", text).strip().translate(_TYPOGRAPHY)
    if negative := _NEGATIVE.fullmatch(text):
        text = "-" + (negative[1] or negative[2])
    if not (_EITHER.fullmatch(text) and decimal in text):
        for (group, _), pattern in _GROUPED.items():
            if pattern.fullmatch(text):
                text = text.replace(group, "")
                break
    try:
        return None if "_" in text else float(text.replace(",", "."))
    except ValueError:
        return None


def is_number(text: str) -> bool:
    number = parse_number(text)
    return number is not None and not math.isnan(number)


def is_formula(text: str) -> bool:
    """Whether a spreadsheet would run `text` as a formula."""
    return text.lstrip().startswith(("=", "+", "-", "@")) and not is_number(text)


def decimal_marks(cells: Iterable[str]) -> tuple[set[str], str | None]:
    """The decimal marks that some cell proves, and any cell such as 1,234, which proves nothing."""
    proven, doubtful = set(), None
    for cell in cells:
        mark = "," if cell.rfind(",") > cell.rfind(".") else "."
        if mark not in proven and cell.count(mark) == 1 and is_number(cell):
            if not _EITHER.fullmatch(cell):
                proven.add(mark)
            elif mark == ",":
                doubtful = cell
    return proven, doubtful
