"""Lengths of time as people type them."""

import re
from collections.abc import Callable
from datetime import timedelta
from typing import TypeVar

_Number = TypeVar("_Number", bound=float)

_SECONDS = {
    spelling: seconds
    for seconds, spellings in {
        1e-6: "us",
        1e-3: "ms",
        1: "s sec secs second seconds",
        60: "m min mins minute minutes",
        3600: "h hr hrs hour hours",
        86_400: "d day days",
        604_800: "w week weeks",
    }.items()
    for spelling in spellings.split()
}
_TERM = r"(\d+(?:\.\d*)?|\.\d+)\s*([a-z]+)\s*"


def parse_span(text: str, number: Callable[[str], _Number]) -> _Number | timedelta | None:
    """A duration, or a bare `number` that is not negative; None for anything else.

    >>> [parse_span(text, int) for text in ("100", "1h 30m", "soon")]
    [100, datetime.timedelta(seconds=5400), None]
    """
    text = text.strip().lower()
    try:
        if re.fullmatch(f"({_TERM})+", text):
            terms = re.findall(_TERM, text)
            return timedelta(seconds=sum(float(size) * _SECONDS[unit] for size, unit in terms))
        return count if (count := number(text)) >= 0 else None
    except (KeyError, ValueError, OverflowError):
        return None
