"""The service: workers one after another, each starting from the checkpoints that the last one left."""

import logging
import time
from contextlib import ExitStack, closing

from kafka.errors import KafkaError

from streamgl.connectors.kafka.cluster import TRANSIENT_ERRORS, Cluster
from streamgl.connectors.kafka.config import ServiceConfig
from streamgl.connectors.kafka.output_topic import OutputTopic
from streamgl.connectors.kafka.schemas import Schemas
from streamgl.connectors.kafka.worker import RestartError, Worker
from streamgl.connectors.service.errors import BrokerError, SupersededError
from streamgl.connectors.service.journal import Journal
from streamgl.connectors.service.metrics import Metrics
from streamgl.connectors.service.networks import Viewer
from streamgl.connectors.service.sink import Sink

log = logging.getLogger("streamgl.kafka")

_RETRY_SECONDS = 0.5
_FOR_EVER_MS = 2**31 - 1  # a message that expired could be overtaken by the next, and leave a gap


class Service:
    """Learns graphs from one topic and writes them to another. Each reading counts exactly once.

    `cluster` is a `Cluster` or just its address, and `config` says what to do. It connects in `run`.

    >>> service = Service("127.0.0.1:9092", ServiceConfig("readings", "graphs", "state"))
    >>> service.metrics.registry.get_sample_value("streamgl_samples_total")
    0.0
    """

    def __init__(self, cluster: Cluster | str, config: ServiceConfig) -> None:
        self.cluster = Cluster(cluster) if isinstance(cluster, str) else cluster
        self.config = config
        self.log = log
        self.metrics = Metrics()
        self._journal = Journal(log)
        self._schemas = Schemas(config, self._journal)
        self._is_stopping = False
        self._has_connected = False

    def run(self, viewer: Viewer | None = None) -> None:
        """Work until `stop`. An unreachable cluster is an error at the start, and later is waited for.

        `viewer` is told of each network as it comes and goes.
        """
        try:
            self._run_workers(viewer)
        finally:
            self._journal.sum_up()

    def stop(self) -> None:
        """Have `run` checkpoint and return. Safe from a signal handler or another thread."""
        self._is_stopping = True

    def _run_workers(self, viewer: Viewer | None) -> None:
        while not self._is_stopping:
            try:
                with ExitStack() as clients:
                    if worker := self._connect(clients, viewer):
                        worker.run(lambda: self._is_stopping)
                        return
            except (RestartError, SupersededError, *TRANSIENT_ERRORS) as error:
                if isinstance(error, SupersededError) and not self.config.by_key:
                    raise  # in a group, joining again settles whose the partition is
                log.warning("%s; starting again from the last checkpoint", error)
            except KafkaError as error:
                raise BrokerError(f"Kafka refused a request: {error}") from None
            finally:
                self.metrics.connected.set(0)
            time.sleep(_RETRY_SECONDS)

    def _connect(self, clients: ExitStack, viewer: Viewer | None) -> Worker | None:
        def outbox(topic: str) -> OutputTopic:
            return clients.enter_context(
                closing(OutputTopic(self.cluster, topic, delivery_timeout_ms=_FOR_EVER_MS))
            )

        config = self.config
        try:
            admin = clients.enter_context(closing(self.cluster.admin()))
            consumer = self.cluster.consumer(group_id=config.group_id)
            clients.callback(consumer.close, autocommit=False, timeout_ms=2_000)
            dead_letters = None if config.dead_letter is None else outbox(config.dead_letter)
            sink = Sink(outbox(config.output), dead_letters, self.metrics, self._journal)
        except BrokerError as error:
            if not self._has_connected:
                raise
            log.warning("%s; retrying", error)
            return None
        self._has_connected = True
        return Worker(config, consumer, admin, sink, self._schemas, viewer)
