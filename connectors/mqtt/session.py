"""A lasting MQTT session. A message is acknowledged only once a checkpoint holds it.

Paho's own thread keeps the connection and runs the `_on_` methods. The rest run on the service's thread.
"""

import threading
import time
from collections import deque
from collections.abc import Sequence
from logging import Logger
from typing import Any, NamedTuple

from streamgl.connectors.mqtt.broker import MqttBroker
from streamgl.connectors.service.errors import BrokerError
from streamgl.connectors.service.sink import MESSAGE_OVERHEAD

WINDOW = 30_000  # messages that the broker may send before any is acknowledged

_CONNECT_SECONDS = 30.0
_SESSION_SECONDS = 7 * 86_400  # for which the broker is asked to keep messages while the service is down
_MAX_WAITING_BYTES = 256 << 20
_PACKET_BYTES = 1_000_000  # unless the broker states less
_IN_FLIGHT = 10  # of our own messages; brokers disconnect a client that exceeds their number


class Delivery(NamedTuple):
    """`packet_id` is 0 at QoS 0. `payload` is None if there was no room for it."""

    connection: int
    packet_id: int
    is_repeat: bool
    is_retained: bool
    topic: str
    payload: bytes | None
    milliseconds: int


class Session:
    """After `connect`, it reconnects for as long as it takes."""

    def __init__(
        self, broker: MqttBroker, client_id: str, filters: list[str], former: list[str], log: Logger
    ) -> None:
        """`former` are the filters that the broker's session should already have."""
        self._client = client = broker.client(client_id, manual_ack=True)
        self._broker = broker
        self.is_connected = False
        self.packet_bytes = _PACKET_BYTES
        self._filters, self._former = filters, former
        self._log = log
        self._news = threading.Condition()
        self._connection = 0  # how many there have been
        self._is_subscribed = False
        self._failure: str | None = None
        self._deliveries: deque[Delivery] = deque()
        self._waiting_bytes = 0
        self._unsent: deque[tuple[str, bytes, Any]] = deque()
        self._in_flight: deque[int] = deque()  # their sizes
        self._sent_on = self._n_bytes = 0  # the connection that they went out on; the size of both queues
        for event in ("connect", "subscribe", "disconnect", "message", "publish"):
            setattr(client, f"on_{event}", getattr(self, f"_on_{event}"))
        client.max_inflight_messages_set(_IN_FLIGHT)
        client.reconnect_delay_set(1, 4)

    def connect(self) -> None:
        """Connect and subscribe, or raise `BrokerError`."""
        client, broker = self._client, self._broker
        wishes = _properties("CONNECT", SessionExpiryInterval=_SESSION_SECONDS, ReceiveMaximum=WINDOW)
        try:
            client.connect(broker.host, broker.port, clean_start=False, properties=wishes)
        except (OSError, ValueError) as error:
            raise BrokerError(f"cannot connect to {broker.address}: {error}") from None
        client.loop_start()
        with self._news:
            self._news.wait_for(lambda: self._is_subscribed or self._failure, _CONNECT_SECONDS)
        if not self._is_subscribed:
            raise BrokerError(f"cannot connect to {broker.address}: {self._failure or 'it does not answer'}")

    def wait(self, timeout: float) -> bool:
        """Wait for a message, and tell whether there is one."""
        with self._news:
            return bool(self._news.wait_for(lambda: self._deliveries, timeout))

    def take(self, limit: int) -> list[Delivery]:
        with self._news:
            taken = [self._deliveries.popleft() for _ in range(min(limit, len(self._deliveries)))]
            self._waiting_bytes -= sum(map(_size, taken))
        return taken

    def acknowledge(self, deliveries: Sequence[tuple[int, int]]) -> None:
        """By connection and packet id. What came on an earlier connection is sent again, or is gone."""
        for connection, packet_id in deliveries:
            if connection == self._connection and self.is_connected:
                self._client.ack(packet_id, 1)

    def send(self, topic: str, payload: bytes, headers: Sequence[tuple[str, str]]) -> None:
        # MQTT's text may hold no control character, and a broker disconnects a client that sends one.
        facts = [(name, text if text.isprintable() else ascii(text)) for name, text in headers]
        properties = _properties("PUBLISH", UserProperty=facts) if facts else None
        self._unsent.append((topic, payload, properties))
        with self._news:
            self._n_bytes += len(payload) + MESSAGE_OVERHEAD
        self._hand_over()

    def unacknowledged(self, timeout: float = 0) -> int:
        """The bytes that the broker has yet to take, after up to `timeout` seconds' wait for none."""
        self._hand_over()
        with self._news:
            self._news.wait_for(lambda: not self._n_bytes or self._failure, timeout)
            if self._failure is not None:
                raise BrokerError(self._failure)
            return self._n_bytes

    def close(self) -> None:
        """Send the acknowledgements that are queued, and leave the session with the broker."""
        self.is_connected = False
        self._client.disconnect()
        self._client.loop_stop()

    def _hand_over(self) -> None:
        # After a reconnection, paho would let new messages overtake those that it has to send again.
        while (
            self._unsent and self.is_connected and (self._sent_on == self._connection or not self._in_flight)
        ):
            topic, payload, properties = self._unsent.popleft()
            self._sent_on = self._connection
            self._in_flight.append(len(payload) + MESSAGE_OVERHEAD)
            self._client.publish(topic, payload, qos=1, properties=properties)

    def _fail(self, cause: str) -> None:
        with self._news:
            self._failure = self._failure or cause
            self._news.notify_all()

    def _on_connect(self, client: Any, _: Any, flags: Any, reason: Any, properties: Any) -> None:
        from paho.mqtt.subscribeoptions import SubscribeOptions

        if reason.is_failure:
            if not self._is_subscribed:
                self._fail(str(reason))
            else:
                self._log.warning("the broker refuses the connection (%s); retrying", reason)
            return
        if self._former and not flags.session_present:
            self._log.warning(
                "the broker has lost this service's session, and any messages that waited in it"
            )
        self.packet_bytes = min(getattr(properties, "MaximumPacketSize", _PACKET_BYTES), _PACKET_BYTES)
        self._connection += 1
        self.is_connected = True
        if stale := [text for text in self._former if text not in self._filters]:
            client.unsubscribe(stale)
        options = SubscribeOptions(1, noLocal=True, retainHandling=SubscribeOptions.RETAIN_DO_NOT_SEND)
        client.subscribe([(text, options) for text in self._filters])

    def _on_subscribe(self, _client: Any, _: Any, _id: int, reasons: list[Any], _properties: Any) -> None:
        for text, reason in zip(self._filters, reasons, strict=False):
            if reason.is_failure:
                return self._fail(f"the broker refuses the subscription to {text}: {reason}")
            if reason.value == 0:
                self._log.warning("the broker grants only QoS 0 for %s, so a crash can lose readings", text)
        if self._is_subscribed:
            self._log.info("the broker answers again")
        with self._news:
            self._is_subscribed, self._former = True, self._filters
            self._news.notify_all()

    def _on_disconnect(self, _client: Any, _: Any, _flags: Any, reason: Any, _properties: Any) -> None:
        if not self._is_subscribed:
            self._fail("it hung up; it may want TLS or a client certificate, or may not speak MQTT 5")
        elif self.is_connected:
            self._log.warning("the connection to the broker is lost (%s); retrying", reason)
        self.is_connected = False

    def _on_message(self, _client: Any, _: Any, message: Any) -> None:
        payload = bytes(message.payload) if self._waiting_bytes < _MAX_WAITING_BYTES else None
        packet_id, now = message.mid if message.qos else 0, int(time.time() * 1000)
        delivery = Delivery(
            self._connection, packet_id, message.dup, message.retain, message.topic, payload, now
        )
        with self._news:
            self._deliveries.append(delivery)
            self._waiting_bytes += _size(delivery)
            self._news.notify_all()

    def _on_publish(self, _client: Any, _: Any, _id: int, reason: Any, _properties: Any) -> None:
        if reason.is_failure:
            return self._fail(f"the broker refuses what the service publishes: {reason}")
        with self._news:
            self._n_bytes -= self._in_flight.popleft()  # MQTT acknowledges in order
            if not self._n_bytes:
                self._news.notify_all()


def _properties(packet: str, **values: Any) -> Any:
    from paho.mqtt.packettypes import PacketTypes
    from paho.mqtt.properties import Properties

    properties = Properties(getattr(PacketTypes, packet))  # type: ignore[no-untyped-call]
    for name, value in values.items():
        setattr(properties, name, value)
    return properties


def _size(delivery: Delivery) -> int:
    return 0 if delivery.payload is None else len(delivery.payload) + len(delivery.topic) + MESSAGE_OVERHEAD
