"""Where a service's results and skipped messages go."""

import time
from collections.abc import Sequence
from typing import Protocol

from streamgl.connectors.notes import quote
from streamgl.connectors.service.config import MAX_NAME_LENGTH
from streamgl.connectors.service.journal import Journal
from streamgl.connectors.service.metrics import Metrics
from streamgl.connectors.service.numbering import Message, split
from streamgl.connectors.service.records import Fault

MESSAGE_OVERHEAD = 200  # bytes that a message weighs beyond its own, so that many small ones count
WINDOW_BYTES = 1 << 20  # of output that may be unacknowledged; a checkpoint has to wait for it


class Outbox(Protocol):
    """Sends to one topic, in order, and keeps track of what the broker has yet to acknowledge."""

    @property
    def capacity(self) -> int:
        """The most bytes in one message, key and headers included."""

    def send(self, key: bytes | None, value: bytes, headers: Sequence[tuple[str, str]] = ()) -> None: ...

    def unacknowledged(self, timeout: float = 0) -> int:
        """The bytes in flight, after up to `timeout` seconds' wait for none. Raises if any was refused."""


class Sink:
    """The output topic, the dead-letter topic if there is one, and the counts of what went to each."""

    def __init__(
        self, output: Outbox, dead_letters: Outbox | None, metrics: Metrics, journal: Journal
    ) -> None:
        self.metrics = metrics
        self.journal = journal
        self.n_bytes = 0  # of all output so far
        self._output = output
        self._dead_letters = dead_letters
        self._outboxes = [output] if dead_letters is None else [output, dead_letters]
        self._unsent: list[tuple[bytes, bytes]] = []
        self._sent_bytes = 0

    def publish(self, key: bytes, message: Message) -> None:
        """Hold a message until `flush`. A request for each one would cost more than its solve."""
        if not (parts := split(message, self._output.capacity - len(key))):
            what = f"a {message['type']} of {quote(message['network'])}"
            self.count_skipped("unsendable", 1, f"{what}: the output topic's messages are too small for it")
            return
        self._unsent += ((key, part) for part in parts)
        self.n_bytes += sum(len(part) + MESSAGE_OVERHEAD for part in parts)
        self.metrics.results.labels(message["type"]).inc()

    def flush(self) -> None:
        for key, value in self._unsent:
            self._output.send(key, value)
        self._unsent.clear()
        self._sent_bytes = self.n_bytes

    def reject(self, fault: Fault) -> None:
        """Count a fault. A skipped message's dead letter is cut short to fit, if anything of it can."""
        record, kind, reason = fault
        self.count_skipped(kind, 1, f"{'a field in ' if kind == 'field' else ''}{record.place}: {reason}")
        if self._dead_letters is None or kind == "field":
            return
        facts = {"kind": kind, "reason": reason[:300], "topic": record.topic[:MAX_NAME_LENGTH]}
        if record.offset >= 0:
            facts |= {"partition": str(record.partition), "offset": str(record.offset)}
        headers = [(f"streamgl.{name}", fact) for name, fact in facts.items()]
        key = (record.key or b"")[:MAX_NAME_LENGTH]
        room = self._dead_letters.capacity - len(key) - len("".join(map("".join, headers)).encode())
        if room >= 0:
            self._dead_letters.send(key or None, (record.value or b"")[:room], headers)

    def count_skipped(self, kind: str, count: int, what: str) -> None:
        self.metrics.rejects.labels(kind).inc(count)
        self.journal.skip(kind, count, what)

    def unacknowledged(self, timeout: float) -> int:
        """Send all that is held, wait up to `timeout` seconds for it, and give the bytes still in flight."""
        self.flush()
        return sum(outbox.unacknowledged(timeout) for outbox in self._outboxes)

    def drain(self, patience: float) -> bool:
        """Wait for all output, unless none arrives for `patience` seconds. Tell whether all has arrived."""
        least, since = self.unacknowledged(0), time.monotonic()
        while least and time.monotonic() < since + patience:
            if (left := self.unacknowledged(0.1)) < least:
                least, since = left, time.monotonic()
        return not least

    @property
    def is_full(self) -> bool:
        """Whether input should wait. The clients' own buffers have no limit."""
        in_flight = sum(outbox.unacknowledged() for outbox in self._outboxes)
        return in_flight + self.n_bytes - self._sent_bytes > WINDOW_BYTES
