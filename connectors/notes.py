"""What a reader understood, and what it had to skip."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable
from itertools import islice
from typing import NamedTuple

ABSURD = "readings with an absurd time"
BAD_FIELDS = "fields that are not numbers"
LATE = "readings that came too late (see --lateness)"

_LOG = logging.getLogger("streamgl")
_MOST_REMARKS = 100


class Stretch(NamedTuple):
    """What a node measures, and between which times."""

    quantity: str
    start: float
    end: float


class Notes:
    """Passes each remark to `say` once, and counts what is skipped, showing the first of a kind to `warn`."""

    def __init__(
        self, say: Callable[[str], None] = _LOG.info, warn: Callable[[str], None] = _LOG.warning
    ) -> None:
        self.skipped: Counter[str] = Counter()
        self.quantities: dict[tuple[str, str], Stretch | None] = {}  # by column and node; None if it varies
        self._say, self._warn = say, warn
        self._said: set[str] = set()

    def tell(self, place: str, remark: str) -> None:
        """Make a remark, unless it has been made already about any place."""
        if remark not in self._said and len(self._said) < _MOST_REMARKS:
            self._said.add(remark)
            self._say(f"{place}: {remark}")

    def skip(self, kind: str, count: int, place: str, example: str) -> None:
        """Count skipped things of one `kind`, in the plural, and show the first."""
        if kind not in self._said:
            self._said.add(kind)
            self._warn(f"{place}: skipped {example}")
        self.skipped[kind] += count

    def sum_up(self, more: Counter[str]) -> None:
        """Give the count of all that was skipped, here and in `more`."""
        if counts := self.skipped + more:
            self._warn("Skipped " + "; ".join(f"{kind}: {count:,}" for kind, count in counts.items()))


def quote(text: object) -> str:
    """A user's text, short enough for a message."""
    shown = repr(text)
    return shown if len(shown) <= 60 else f"{shown[:56]}...{shown[-1]}"


def listing(names: Iterable[object], most: int = 6) -> str:
    """The first few of `names`."""
    shown = [quote(name) for name in islice(names, most + 1)]
    return ", ".join(shown[:most] + ["..."] * (len(shown) > most))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
