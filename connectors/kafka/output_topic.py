"""Writing to a topic, and knowing that it arrived."""

import zlib
from collections import deque
from collections.abc import Iterable, Sequence
from contextlib import closing, suppress
from typing import Any

from kafka.admin import ConfigResource
from kafka.errors import KafkaError, KafkaTimeoutError

from streamgl.connectors.kafka.cluster import Cluster
from streamgl.connectors.service.errors import BrokerError
from streamgl.connectors.service.sink import MESSAGE_OVERHEAD, WINDOW_BYTES

_REQUEST_BYTES = 1_000_000  # within the default limits of the client and the broker
_FRAMING_BYTES = 200  # Kafka's own headers around a batch and a record


class OutputTopic:
    """The `Outbox` of a Kafka topic."""

    def __init__(self, cluster: Cluster, topic: str, **settings: Any) -> None:
        self.topic = topic
        self._receipts: deque[tuple[Any, int]] = deque()
        self._n_bytes = 0
        known = _describe(cluster, topic)
        self.capacity = (
            min(int(known.get("max.message.bytes", _REQUEST_BYTES)), _REQUEST_BYTES) - _FRAMING_BYTES
        )
        # A compacted topic refuses a message with no key. Without the right to ask, it may be one.
        self._needs_key = known.get("cleanup.policy") != "delete"
        self._producer = cluster.producer(batch_size=self.capacity // 4, linger_ms=1, **settings)

    def send(self, key: bytes | None, value: bytes, headers: Sequence[tuple[str, str]] = ()) -> None:
        if key is None and self._needs_key:
            key = b"%08x" % zlib.crc32(repr(headers).encode())
        receipt = self._producer.send(
            self.topic, value, key, [(name, text.encode()) for name, text in headers]
        )
        self._receipts.append((receipt, size := len(value) + MESSAGE_OVERHEAD))
        self._n_bytes += size

    def unacknowledged(self, timeout: float = 0) -> int:
        if self._receipts and timeout:
            with suppress(KafkaTimeoutError):
                self._receipts[-1][0].get(timeout)
        while self._receipts and self._receipts[0][0].is_done:
            self._receipts[0][0].get()
            self._n_bytes -= self._receipts.popleft()[1]
        return self._n_bytes

    def close(self) -> None:
        """Give up whatever has not been acknowledged."""
        self._producer._sender.force_close()  # `close` raises before it gets here if anything is pending
        with suppress(KafkaError):
            self._producer.close(timeout=1)


def produce(messages: Iterable[bytes], topic: str, cluster: Cluster, key: str | None = None) -> int:
    """Send `messages` to `topic` and return their number, once `cluster` has acknowledged them all.

    They share one `key`, by default the topic's name, which keeps them in order.

    >>> cluster = Cluster("127.0.0.1:9092")
    >>> produce([b'{"roof": 21.5, "hall": 19.0}'], "readings", cluster)  # doctest: +SKIP
    1
    """
    count = 0
    key_bytes = (topic if key is None else key).encode()
    with closing(OutputTopic(cluster, topic)) as outbox:
        try:
            for message in messages:
                outbox.send(key_bytes, message)
                count += 1
                while outbox.unacknowledged() > 8 * WINDOW_BYTES:
                    outbox.unacknowledged(timeout=1)
            while outbox.unacknowledged(timeout=1):
                pass
        except KafkaError as error:
            raise BrokerError(f"cannot write to topic {topic!r}: {error}") from None
    return count


def _describe(cluster: Cluster, topic: str) -> dict[str, str]:
    """Those of the topic's settings that matter, if this client may read them. The cluster may create it."""
    names = ["max.message.bytes", "cleanup.policy"]
    try:
        with closing(cluster.producer()) as producer:
            producer.partitions_for(topic)
        with closing(cluster.admin()) as admin:
            found = admin.describe_configs([ConfigResource("TOPIC", topic, names)], config_filter="all")
    except (KafkaError, ValueError) as error:
        raise BrokerError(f"cannot write to topic {topic!r}. Does it exist? ({error})") from None
    return {name: entry["value"] for name, entry in found["topic"][topic].items()}
