"""What a reader understood, and what it had to skip."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable
from itertools import islice

ABSURD = "readings with an absurd time"
BAD_FIELDS = "fields that are not numbers"
LATE = "readings that came too late (see --lateness)"

_LOG = logging.getLogger("streamgl")
_MOST_REMARKS = 100


class Notes:
    """Passes each remark to `say` once, and counts what is skipped, showing the first of a kind to `warn`."""

    def __init__(
        self, say: Callable[[str], None] = _LOG.info, warn: Callable[[str], None] = _LOG.warning
    ) -> None:
        self.skipped: Counter[str] = Counter()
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

    def sum_up(self, more: Counter[str] | None = None) -> None:
        """Give the count of all that was skipped, here and in `more`."""
        if counts := self.skipped + Counter(more):
            self._warn("Skipped " + "; ".join(f"{kind}: {count:,}" for kind, count in counts.items()))


def quote(text: object) -> str:
    """A user's text, short enough for a message."""
    shown = repr(text)
    return shown if len(shown) <= 60 else f"{shown[:56]}...{shown[-1]}"


def listing(names: Iterable[object], most: int = 6) -> str:
    """The first few of `names`, and how many more there are."""
    rest = iter(names)
    shown, n_more = ", ".join(map(quote, islice(rest, most))), sum(1 for _ in rest)
    return f"{shown} and {n_more:,} more" if n_more else shown


def duration(seconds: float) -> str:
    """A length of time as a flag takes it."""
    units = {"d": 86_400, "h": 3600, "m": 60, "s": 1, "ms": 1e-3}
    unit = next(
        (name for name, size in units.items() if round(seconds / size, 6) % 1 == 0 < seconds // size), "us"
    )
    return f"{seconds / units.get(unit, 1e-6):.0f}{unit}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
