"""What the Kafka tests share: their own topics, ways to run the service, and a file run to compare with."""

import json
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

from kafka import KafkaProducer, TopicPartition

from streamgl.connectors.kafka import Cluster, Service, ServiceConfig, read_graphs
from streamgl.connectors.kafka.cluster import ENVIRONMENT_PREFIX
from streamgl.connectors.pipeline import Recipe
from tests.support.messages import file_run
from tests.support.service import saved_samples, spawn
from tests.support.waiting import PATIENCE, wait_until

SLOW_MACHINE = {"bootstrap_timeout_ms": 60_000, "request_timeout_ms": 60_000, "max_block_ms": 60_000}


class Rig:
    def __init__(self, servers, folder, cleanup):
        self.servers = servers
        self.folder = folder
        self.state_dir = folder / "state"
        self.input, self.output, self.dead_letter = (
            f"{role}-{uuid.uuid4().hex}" for role in ("in", "out", "dl")
        )
        self.cluster = Cluster(servers, **SLOW_MACHINE)
        self.admin = cleanup.enter_context(closing(self.cluster.admin()))
        self._cleanup = cleanup

    def create(self, topic=None, partitions=1, **configs):
        configs = {name.replace("_", "."): str(value) for name, value in configs.items()}
        design = {"num_partitions": partitions, "configs": configs}
        self.admin.create_topics({topic or self.input: design}, timeout_ms=60_000, wait_for_metadata=True)

    def add_partition(self):
        """Give the input topic a second partition."""
        self.admin.create_partitions({self.input: 2})
        wait_until(lambda: len(self.admin.describe_topics([self.input])[0]["partitions"]) == 2)

    def producer(self, **settings):
        return KafkaProducer(bootstrap_servers=self.servers, linger_ms=5, batch_size=1 << 16, **settings)

    def send(self, messages, key=b"k", partition=None, **settings):
        self.send_each([(key, partition, message) for message in messages], **settings)

    def send_each(self, entries, **settings):
        with self.producer(**settings) as producer:
            receipts = [producer.send(self.input, value, key, None, where) for key, where, value in entries]
        assert all(receipt.succeeded() for receipt in receipts)

    def records(self, topic):
        with closing(self.cluster.consumer()) as consumer:
            partition = TopicPartition(topic, 0)
            consumer.assign([partition])
            consumer.seek_to_beginning()
            end, found = consumer.end_offsets([partition])[partition], []
            while consumer.position(partition) < end:
                found += consumer.poll(timeout_ms=100).get(partition, [])
            return found

    def messages(self):
        return [json.loads(record.value) for record in self.records(self.output)]

    def graphs(self, network=None):
        return list(read_graphs(self.output, self.cluster, network))

    def saved_samples(self):
        return saved_samples(self.state_dir)

    def file_run(self, messages, *flags):
        return file_run(self.folder, messages, *flags)

    def service(self, cluster=None, **options):
        options = {"recipe": Recipe(every=50), "checkpoint_every": 0.1, "state_dir": self.state_dir} | options
        return Service(cluster or self.cluster, ServiceConfig(self.input, self.output, **options))

    def run(self, **options):
        """Run the service in this process to the end of the topic."""
        with self.running(exit_at_end=True, **options) as (service, outcome):
            outcome.result(PATIENCE)
        return service

    @contextmanager
    def running(self, **options):
        service = self.service(**options)
        with ThreadPoolExecutor(1) as thread:
            outcome = thread.submit(service.run)
            try:
                yield service, outcome
            finally:
                service.stop()
            outcome.result()

    def spawn(self, *flags, servers=None, **settings):
        command = ["kafka", "--bootstrap-servers", servers or self.servers]
        command += ["--input", self.input, "--output", self.output, "--state-dir", self.state_dir, *flags]
        settings = {
            ENVIRONMENT_PREFIX + name.upper(): str(v) for name, v in (SLOW_MACHINE | settings).items()
        }
        return spawn(command, self.folder, self._cleanup, settings)
