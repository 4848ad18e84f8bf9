"""Where a worker's results and rejects go."""

from typing import Any, NamedTuple, TypeAlias

from streamgl.connectors.service.config import MAX_NAME_LENGTH
from streamgl.connectors.service.journal import Journal
from streamgl.connectors.service.metrics import Metrics
from streamgl.connectors.service.numbering import Message, split

Record: TypeAlias = Any  # has a key, a value, a timestamp, and a topic, partition and offset
Outbox: TypeAlias = Any  # writes to one topic


class Fault(NamedTuple):
    """Why a record is skipped, or with the kind "field" only one of its fields."""

    record: Record
    kind: str
    reason: str


class Sink:
    """The output topic, the dead-letter topic if there is one, and the counts of what went to each."""

    def __init__(
        self, output: Outbox, dead_letters: Outbox | None, metrics: Metrics, journal: Journal
    ) -> None:
        self.metrics = metrics
        self.journal = journal
        self._output = output
        self._dead_letters = dead_letters
        self._outboxes = [output] if dead_letters is None else [output, dead_letters]
        self._unsent: list[tuple[bytes, bytes]] = []

    def publish(self, key: bytes, message: Message) -> None:
        """Hold a message until `flush`. A request for each one would cost more than its solve."""
        self._unsent += ((key, part) for part in split(message, self._output.capacity - len(key)))
        self.metrics.results.labels(message["type"]).inc()

    def flush(self) -> None:
        for key, value in self._unsent:
            self._output.send(key, value)
        self._unsent.clear()

    def reject(self, fault: Fault) -> None:
        """Count a fault. A skipped message's dead letter is cut short if it would not fit."""
        record, kind, reason = fault
        place = f"offset {record.offset} of partition {record.partition}"
        self.count_skipped(kind, 1, f"{'a field at ' if kind == 'field' else ''}{place}: {reason}")
        if self._dead_letters is None or kind == "field":
            return
        facts = {"kind": kind, "reason": reason[:300]}
        facts |= {name: getattr(record, name) for name in ("topic", "partition", "offset")}
        headers = [(f"streamgl.{name}", str(fact).encode()) for name, fact in facts.items()]
        key = (record.key or b"")[:MAX_NAME_LENGTH]
        room = self._dead_letters.capacity - len(key) - sum(len(name) + len(fact) for name, fact in headers)
        self._dead_letters.send(key or None, (record.value or b"")[: max(room, 0)], headers)

    def count_skipped(self, kind: str, count: int, what: str) -> None:
        self.metrics.rejects.labels(kind).inc(count)
        self.journal.skip(kind, count, what)

    def is_acknowledged(self, timeout: float) -> bool:
        self.flush()
        return all(outbox.is_acknowledged(timeout) for outbox in self._outboxes)

    @property
    def is_full(self) -> bool:
        return any(outbox.is_full for outbox in self._outboxes)
