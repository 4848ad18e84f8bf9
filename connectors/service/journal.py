"""What the service logs about its input: all of it is accounted for, in few lines."""

import logging
import math
import time
from collections import Counter
from collections.abc import Callable

from streamgl.connectors.notes import ABSURD, BAD_FIELDS, LATE, counted, quote

_WARN_EVERY_SECONDS = 10
_ALARM_EVERY_SECONDS = 60
_MOST_DESCRIBED = 20  # networks
_MESSAGE_KINDS = {
    "tombstone": "tombstones",
    "oversized": "oversized messages",
    "invalid": "invalid messages",
    "limit": "messages past a limit",
}
REJECT_KINDS = _MESSAGE_KINDS | {"field": BAD_FIELDS, "late": LATE, "absurd_time": ABSURD}


class Journal:
    """Lasts as long as the service, through reconnections and rebalances."""

    def __init__(self, log: logging.Logger, clock: Callable[[], float] = time.monotonic) -> None:
        self.log = log
        self._clock = clock
        self._totals: Counter[str] = Counter()
        self._untold: Counter[str] = Counter()
        self._examples: dict[str, str] = {}  # the latest of each kind
        self._latest_reject: str | None = None
        self._spoke_at: dict[str, float] = {}
        self._described: set[str] = set()

    def understand(self, network: str, meaning: str) -> None:
        """Say how a network's messages are read. Past the first networks, that is for the DEBUG level."""
        if network in self._described:
            return
        level = logging.INFO if len(self._described) < _MOST_DESCRIBED else logging.DEBUG
        self.log.log(level, "network %s: %s", quote(network), meaning)
        if level == logging.INFO:
            self._described.add(network)
            if len(self._described) == _MOST_DESCRIBED:
                self.log.info("further networks are not described; the metric streamgl_networks counts them")

    def skip(self, kind: str, count: int, example: str) -> None:
        """Count skipped input. What cannot be told now is told by `catch_up` or `sum_up`."""
        self._totals[kind] += count
        self._untold[kind] += count
        self._examples[kind] = example
        if kind in _MESSAGE_KINDS:
            self._latest_reject = example
        self._tell(kind)

    def catch_up(self) -> None:
        """Tell what has been held back for long enough."""
        for kind in list(self._untold):
            self._tell(kind)

    def sum_up(self) -> None:
        if self._totals:
            totals = "; ".join(f"{REJECT_KINDS[kind]}: {count:,}" for kind, count in self._totals.items())
            self.log.warning("skipped in this run: %s", totals)
        self._untold.clear()

    def raise_alarm(self, n_messages: int) -> None:
        """Say, and from time to time repeat, that no message so far was of use."""
        if self._is_due("alarm", _ALARM_EVERY_SECONDS):
            self.log.error("%s", self.nothing_usable(n_messages))

    def nothing_usable(self, n_messages: int) -> str:
        example = "" if self._latest_reject is None else f" ({self._latest_reject})"
        return (
            f"nothing is being learned: {counted(n_messages, 'message')} read, and none usable{example}. "
            "Check --node, --value and --time; with corrected flags the topic is read again from its start"
        )

    def _tell(self, kind: str) -> None:
        if self._is_due(kind, _WARN_EVERY_SECONDS):
            count, total = self._untold.pop(kind), self._totals[kind]
            tally = "" if total == 1 else f" ({count - 1:,} more like it; {total:,} so far)"
            self.log.warning("skipped %s%s", self._examples[kind], tally)

    def _is_due(self, subject: str, seconds: float) -> bool:
        if is_due := (now := self._clock()) >= self._spoke_at.get(subject, -math.inf) + seconds:
            self._spoke_at[subject] = now
        return is_due
