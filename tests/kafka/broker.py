"""A real single-node Apache Kafka on loopback, run from Apache's own jars.

`python -m tests.kafka.broker [PORT]` keeps one running. Tests ask for the fixture `kafka_servers`.
"""

import base64
import contextlib
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

import pytest
from kafka import KafkaAdminClient

from tests.support.ports import free_port, is_listening
from tests.support.prerequisites import class_path, unavailable

POM = Path(__file__).with_name("pom.xml")
JAVA = ["java", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"]
START_SECONDS = 180

SETTINGS = {
    "process.roles": "broker,controller",
    "node.id": 1,
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAINTEXT",
    "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL",
    "offsets.topic.replication.factor": 1,
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "transaction.state.log.num.partitions": 1,
    "broker.heartbeat.interval.ms": 500,
    "broker.session.timeout.ms": 4000,  # a killed broker cannot register again before this has passed
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 1000,
    "log.cleaner.dedupe.buffer.size": 4 << 20,
    "log.cleaner.backoff.ms": 500,
    "log.index.size.max.bytes": 1 << 20,
    "quota.window.num": 2,  # so that a quota bites within a second
    "num.io.threads": 2,
    "num.network.threads": 1,
}


def missing_tools():
    """Why no broker can be started here, or None."""
    missing = [tool for tool in ("java", "mvn") if shutil.which(tool) is None]
    return f"Apache Kafka needs Java 17 and Maven; not found: {', '.join(missing)}" if missing else None


class Broker:
    """A broker with its data in `folder`. It can be stopped and started again, on the same ports."""

    def __init__(self, folder, port=None, secure_port=None, settings=None):
        """`secure_port` adds a SASL_SSL listener, whose keys and users are given in `settings`."""
        self.address = f"127.0.0.1:{port or free_port()}"
        self.log = Path(folder) / "broker.log"
        self._config = Path(folder) / "server.properties"
        self._process = None
        controller = f"127.0.0.1:{free_port()}"
        listeners = f"PLAINTEXT://{self.address},CONTROLLER://{controller}"
        if secure_port:
            listeners += f",SASL_SSL://127.0.0.1:{secure_port}"
        own = {
            "listeners": listeners,
            "advertised.listeners": listeners,
            "controller.quorum.voters": f"1@{controller}",
            "log.dirs": Path(folder) / "data",
        }
        lines = (f"{name}={value}\n" for name, value in (SETTINGS | own | (settings or {})).items())
        self._config.write_text("".join(lines))
        cluster = "--cluster-id=" + base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        if self._run("kafka.tools.StorageTool", "format", cluster, "--config", self._config).wait():
            raise RuntimeError(f"could not format Kafka's storage:\n{self.log.read_text()}")

    def start(self):
        self._process = self._run("kafka.Kafka", self._config)
        deadline = time.monotonic() + START_SECONDS
        while not is_listening(self.address.partition(":")[2]):
            if self._process.poll() is not None or time.monotonic() > deadline:
                self.stop()
                raise RuntimeError(f"Kafka did not start:\n{self.log.read_text()}")
            time.sleep(0.1)
        KafkaAdminClient(bootstrap_servers=self.address, bootstrap_timeout_ms=START_SECONDS * 1000).close()

    def stop(self, how=signal.SIGKILL):
        self._process.send_signal(how)
        self._process.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *error):
        self.stop()

    def _run(self, *arguments):
        with self.log.open("a") as log:
            return subprocess.Popen([*JAVA, "-cp", class_path(POM), *arguments], stdout=log, stderr=log)


def require_java():
    if reason := missing_tools():
        unavailable(reason)


@contextlib.contextmanager
def running_kafka():
    """The address in KAFKA_BOOTSTRAP_SERVERS, or else that of a broker which lasts as long as the block."""
    if address := os.environ.get("KAFKA_BOOTSTRAP_SERVERS"):
        yield address
        return
    require_java()
    with tempfile.TemporaryDirectory() as folder, Broker(folder) as broker:
        yield broker.address


@pytest.fixture(scope="package")
def kafka_servers():
    """The bootstrap address of a running Kafka."""
    with running_kafka() as address:
        yield address


def main(port=9092):
    if reason := missing_tools():
        sys.exit(reason)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with socket.create_server(("127.0.0.1", int(port))):
        pass  # fails if the port is taken, where the broker's check would mistake the other server for it
    with (
        contextlib.suppress(KeyboardInterrupt),
        tempfile.TemporaryDirectory() as folder,
        Broker(folder, port) as broker,
    ):
        print(f"Apache Kafka is at {broker.address}. Ctrl-C stops it and deletes its topics.", flush=True)
        signal.pause()


if __name__ == "__main__":
    main(*sys.argv[1:])
