"""Writing to a topic, and knowing that it arrived."""

from collections import deque
from collections.abc import Iterable, Sequence
from contextlib import closing, suppress
from typing import Any

from kafka.admin import ConfigResource
from kafka.errors import KafkaError, KafkaTimeoutError

from streamgl.connectors.kafka.cluster import Cluster
from streamgl.connectors.service.errors import BrokerError

_REQUEST_BYTES = 1_000_000  # within the default limits of the client and the broker
_FRAMING_BYTES = 200  # Kafka's own headers around a batch and a record
_MAX_IN_FLIGHT = 10_000


class OutputTopic:
    """Sends to one topic, in order, and keeps track of what Kafka has yet to acknowledge."""

    def __init__(self, cluster: Cluster, topic: str, **settings: Any) -> None:
        self.topic = topic
        self._receipts: deque[Any] = deque()
        self.capacity = min(_size_limit(cluster, topic), _REQUEST_BYTES) - _FRAMING_BYTES
        self._producer = cluster.producer(batch_size=self.capacity // 2, linger_ms=1, **settings)

    def send(self, key: bytes | None, value: bytes | None, headers: Sequence[tuple[str, bytes]] = ()) -> None:
        """Queue a message of at most `capacity` bytes, key and headers included."""
        self._receipts.append(self._producer.send(self.topic, value, key, list(headers)))

    def is_acknowledged(self, timeout: float = 0) -> bool:
        """Whether all that was sent has arrived, after waiting up to `timeout` seconds for the last of it.

        Raises the client's error for a message that never will.
        """
        if self._receipts and timeout:
            with suppress(KafkaTimeoutError):
                self._receipts[-1].get(timeout)
        while self._receipts and self._receipts[0].is_done:
            self._receipts[0].get()
            self._receipts.popleft()
        return not self._receipts

    @property
    def is_full(self) -> bool:
        """Whether the sender should wait. The client's own buffer has no limit."""
        return not self.is_acknowledged() and len(self._receipts) >= _MAX_IN_FLIGHT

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
                while outbox.is_full:
                    outbox.is_acknowledged(timeout=1)
            while not outbox.is_acknowledged(timeout=1):
                pass
        except KafkaError as error:
            raise BrokerError(f"cannot write to topic {topic!r}: {error}") from None
    return count


def _size_limit(cluster: Cluster, topic: str) -> int:
    """The topic's `max.message.bytes`, where this client may read it. The cluster may create the topic."""
    name = "max.message.bytes"
    try:
        with closing(cluster.producer()) as producer:
            producer.partitions_for(topic)
        with closing(cluster.admin()) as admin:
            found = admin.describe_configs([ConfigResource("TOPIC", topic, [name])], config_filter="all")
    except (KafkaError, ValueError) as error:
        raise BrokerError(f"cannot write to topic {topic!r}. Does it exist? ({error})") from None
    return int(found["topic"][topic].get(name, {}).get("value", _REQUEST_BYTES))
