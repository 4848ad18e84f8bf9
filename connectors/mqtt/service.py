"""The MQTT service: take, learn, publish, checkpoint, and only then acknowledge."""

import logging
import math
import secrets
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

from streamgl.connectors.lock import holding
from streamgl.connectors.messages import parse_message
from streamgl.connectors.mqtt.broker import MqttBroker
from streamgl.connectors.mqtt.config import TOPIC_FIELD, MqttConfig
from streamgl.connectors.mqtt.payloads import Payload, parse_payload
from streamgl.connectors.mqtt.receipts import Receipts
from streamgl.connectors.mqtt.session import WINDOW, Delivery, Session
from streamgl.connectors.mqtt.topics import TopicFilters
from streamgl.connectors.service.checkpoints import CheckpointFolder
from streamgl.connectors.service.flags import can_resume
from streamgl.connectors.service.journal import Journal
from streamgl.connectors.service.metrics import Metrics
from streamgl.connectors.service.network import Setting
from streamgl.connectors.service.networks import NetworkSet, Viewer
from streamgl.connectors.service.pace import LAST_PATIENCE_SECONDS, PATIENCE_SECONDS, UPKEEP_SECONDS, Pace
from streamgl.connectors.service.records import Fault, Record
from streamgl.connectors.service.sink import Sink

log = logging.getLogger("streamgl.mqtt")

_PAUSE_SECONDS = 0.05
_SMALLEST_WINDOW = 20  # some brokers send no more than this before they get an acknowledgement
_FRAMING_BYTES = 100  # MQTT's own, around a payload


class MqttService:
    """Learns graphs from MQTT topics and publishes them. What arrives at QoS 1 counts exactly once.

    `broker` is an `MqttBroker` or just its address, and `config` says what to do. It connects in `run`.

    >>> service = MqttService("127.0.0.1:1883", MqttConfig("plant/samples", "plant/graphs", "state"))
    >>> service.metrics.registry.get_sample_value("streamgl_samples_total")
    0.0
    """

    def __init__(self, broker: MqttBroker | str, config: MqttConfig) -> None:
        self.broker = MqttBroker(broker) if isinstance(broker, str) else broker
        self.config = config
        self.log = log
        self.metrics = Metrics()
        self._is_stopping = False

    def run(self, viewer: Viewer | None = None) -> None:
        """Work until `stop`. An unreachable broker is an error at the start, and later is waited for.

        `viewer` is told of each network as it comes and goes.
        """
        journal, folder = Journal(log), Path(self.config.state_dir)
        folder.mkdir(parents=True, exist_ok=True)
        with ExitStack() as cleanup:
            # Nothing can be read twice, so a second worker must be kept out, not merely outranked.
            cleanup.enter_context(holding(folder / "mqtt"))
            cleanup.callback(journal.sum_up)
            cleanup.callback(self.metrics.connected.set, 0)
            worker = cleanup.enter_context(closing(_Worker(self.broker, self.config, self.metrics, journal)))
            worker.start(viewer)
            while not self._is_stopping:
                worker.turn()
            worker.finish()

    def stop(self) -> None:
        """Have `run` checkpoint and return. Safe from a signal handler or another thread."""
        self._is_stopping = True


@dataclass(frozen=True)
class _Outlet:
    """The `Outbox` of a topic. With `by_key`, each network has a level of its own below it."""

    session: Session
    topic: str
    by_key: bool

    @property
    def capacity(self) -> int:
        return self.session.packet_bytes - len(self.topic.encode()) - _FRAMING_BYTES

    def send(self, key: bytes | None, value: bytes, headers: Sequence[tuple[str, str]] = ()) -> None:
        self.session.send(
            f"{self.topic}/{key.decode()}" if self.by_key and key else self.topic, value, headers
        )

    def unacknowledged(self, timeout: float = 0) -> int:
        return self.session.unacknowledged(timeout)


class _Worker:
    """One run of the service. After an exception nothing more is saved or acknowledged."""

    def __init__(self, broker: MqttBroker, config: MqttConfig, metrics: Metrics, journal: Journal) -> None:
        self._config = config
        self._topics = TopicFilters(config.filters)
        self._uses_device = TOPIC_FIELD in (config.layout.node, *config.layout.subnodes)
        self._folder = CheckpointFolder(Path(config.state_dir, "mqtt"))
        state = self._folder.load()
        resumes = state is not None and can_resume(state, config, str(self._folder.path), log)
        self._client_id = config.client_id or (
            state["client_id"] if state else f"streamgl{secrets.token_hex(7)}"
        )
        same_session = state if state and state["client_id"] == self._client_id else None
        self._receipts = Receipts.from_state(same_session["receipts"]) if same_session else Receipts()
        former = same_session["subscriptions"] if same_session else []
        self._session = Session(broker, self._client_id, self._topics.subscriptions, former, log)

        output = _Outlet(self._session, config.output, config.by_key)
        dead_letters = (
            None if config.dead_letter is None else _Outlet(self._session, config.dead_letter, False)
        )
        self._sink = Sink(output, dead_letters, metrics, journal)
        self._pace = Pace(self._sink, config.checkpoint_every)
        parser = parse_payload if self._uses_device else parse_message
        setting = Setting(config, self._sink, self._folder.epoch, parser)
        self._networks = NetworkSet.from_state(state, setting) if state and resumes else NetworkSet(setting)
        self._upkeep_due = self._behind_at = -math.inf

    def start(self, viewer: Viewer | None) -> None:
        self._session.connect()
        self._folder.claim()
        self._pace.save(self._save)
        self._networks.show_in(viewer)
        log.info("subscribed to %s as client %s", ", ".join(self._topics.subscriptions), self._client_id)

    def turn(self) -> None:
        """Learn what has come, or wait briefly for it; then do what is due."""
        has_input = self._session.wait(_PAUSE_SECONDS)
        self._pace.work(self._step, len(self._networks.by_key))
        n_owed = len(self._receipts.owed)
        if n_owed >= (WINDOW // 4 if has_input else _SMALLEST_WINDOW) or self._networks.has_actions:
            self._pace.hurry()
        if self._pace.is_ready_to_save():
            self._pace.save(self._save)
        now, sink = time.monotonic(), self._sink
        if has_input or not self._session.is_connected:
            self._behind_at = now
        if now >= self._upkeep_due:
            self._upkeep_due = now + UPKEEP_SECONDS
            self._networks.tend(has_caught_up=self._session.is_connected and not self._session.wait(0))
            sink.journal.catch_up()
            sink.journal.raise_alarm(self._networks.n_read_in_vain or 0, is_all=now > self._behind_at + 5)
            sink.metrics.count_networks(self._networks.error_bounds)
        sink.metrics.connected.set(self._session.is_connected)

    def finish(self) -> None:
        """Learn what has arrived, since at QoS 0 it will not come again, and checkpoint."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while self._session.wait(0) and time.monotonic() < deadline:
            self.turn()
        self._networks.report_findings(is_last=True)
        if self._sink.drain(LAST_PATIENCE_SECONDS if self._session.is_connected else 0):
            self._pace.save(self._save)
        else:
            log.warning("no final checkpoint was possible: the broker has not taken the output")

    def close(self) -> None:
        self._networks.show_in(None)
        self._session.close()

    def _step(self, limit: int) -> int:
        deliveries = self._session.take(limit)
        fresh = [each for each in deliveries if self._receipts.is_new(each) and not each.is_retained]
        if records := list(filter(None, map(self._record, fresh))):
            self._networks.feed(records)
        return len(deliveries)

    def _record(self, delivery: Delivery) -> Record | None:
        if (names := self._topics.read(delivery.topic)) is None:  # left over from an earlier subscription
            return None
        network, device = names
        payload = delivery.payload
        if payload is not None and self._uses_device:
            payload = Payload(payload)
            payload.device = device
        record = Record(
            delivery.topic, None if network is None else network.encode(), payload, delivery.milliseconds
        )
        if payload is None:
            self._sink.reject(Fault(record, "limit", "messages come faster than they can be learned"))
            return None
        return record

    def _save(self) -> None:
        with self._networks.acting():
            # Only an operator's events can be in flight here. Their loss must not cost readings.
            self._sink.drain(PATIENCE_SECONDS)
            if self._networks.is_unsaved or self._receipts.owed:
                session = {"client_id": self._client_id, "subscriptions": self._topics.subscriptions}
                own = {"kind": "mqtt", "receipts": self._receipts.to_state()}
                self._folder.save(own | session | self._networks.to_state())
        self._networks.is_unsaved = False
        self._session.acknowledge(self._receipts.owed)
        self._receipts.owed.clear()
