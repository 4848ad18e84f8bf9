"""What the service logs about its input: all of it is accounted for, in few lines."""

import logging
import math
import time
from collections import Counter, deque
from collections.abc import Callable
from datetime import timedelta

from streamgl.connectors.notes import ABSURD, BAD_FIELDS, LATE, counted, quote

_WARN_EVERY_SECONDS = 10
_ALARM_EVERY_SECONDS = 60
_MOST_DESCRIBED = 20  # networks, and of what was found about them, so many a minute
_MANY_IN_VAIN = 100  # bad messages at the start; fewer do not yet point to the flags
_MESSAGE_KINDS = {
    "tombstone": "tombstones",
    "oversized": "oversized messages",
    "invalid": "invalid messages",
    "limit": "messages past a limit",
}
REJECT_KINDS = _MESSAGE_KINDS | {
    "field": BAD_FIELDS,
    "late": LATE,
    "absurd_time": ABSURD,
    "unsendable": "results too large to send",
}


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
        self._found_at: deque[float] = deque(maxlen=_MOST_DESCRIBED)
        self._n_expired = 0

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

    @property
    def has_room(self) -> bool:
        """Whether findings can be told now. Those of many networks take turns."""
        return (
            len(self._found_at) < _MOST_DESCRIBED or self._clock() > self._found_at[0] + _ALARM_EVERY_SECONDS
        )

    def find(self, network: str, findings: list[str]) -> None:
        """Say what the learner has found out about a network's sensors."""
        self._found_at.append(self._clock())
        for finding in findings:
            self.log.warning("network %s: %s", quote(network), finding)

    def expire(self, network: str, seconds: float) -> None:
        self._n_expired += 1
        if self._is_due("expired", _WARN_EVERY_SECONDS):
            idle, total = timedelta(seconds=round(seconds)), counted(self._n_expired, "network")
            self.log.warning("forgot network %s, idle for %s (%s so far)", quote(network), idle, total)

    def warn(self, subject: str, text: str) -> None:
        """Say something that may go on for long, and repeat it now and then."""
        if self._is_due(subject, _ALARM_EVERY_SECONDS):
            self.log.warning("%s", text)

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

    def raise_alarm(self, n_messages: int, is_all: bool) -> None:
        """Say, and now and then repeat, that none of these messages was of use, if they are many or all."""
        if n_messages >= (1 if is_all else _MANY_IN_VAIN) and self._is_due("alarm", _ALARM_EVERY_SECONDS):
            self.log.error("%s", self.nothing_usable(n_messages))

    def nothing_usable(self, n_messages: int) -> str:
        example = "" if self._latest_reject is None else f" ({self._latest_reject})"
        return (
            f"nothing is being learned: {counted(n_messages, 'message')} read, and none usable{example}. "
            "The flags can still be corrected, and all that the broker holds is then read with them"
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
