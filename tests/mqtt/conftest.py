"""Each test has a Mosquitto of its own, with a client that publishes and one that hears the service."""

import json
import logging
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import pytest

from streamgl.connectors.mqtt import MqttBroker, MqttConfig, MqttService
from streamgl.connectors.pipeline import Recipe
from tests.mqtt.broker import MISSING, PROGRAM, Mosquitto
from tests.support.prerequisites import unavailable
from tests.support.service import assembled, saved_samples, spawn
from tests.support.waiting import PATIENCE, wait_until


class Plant:
    def __init__(self, folder, cleanup, more):
        self.folder, self.state_dir, self.heard = folder, folder / "state", []
        self.broker = cleanup.enter_context(Mosquitto(folder, more=more))
        self._cleanup = cleanup
        self.client = self._listen()

    def _listen(self):
        from paho.mqtt.packettypes import PacketTypes
        from paho.mqtt.properties import Properties

        client, is_subscribed = MqttBroker(self.broker.address).client("operator"), threading.Event()
        client.on_connect = lambda *_: client.subscribe([("graphs/#", 1), ("dead", 1)])
        client.on_subscribe = lambda *_: is_subscribed.set()
        client.on_message = lambda _client, _data, message: self.heard.append(message)
        client.reconnect_delay_set(0.1, 0.1)
        lasting = Properties(PacketTypes.CONNECT)
        lasting.SessionExpiryInterval = 3600
        client.connect("127.0.0.1", self.broker.port, clean_start=False, properties=lasting)
        client.loop_start()
        self._cleanup.callback(client.loop_stop)
        self._cleanup.callback(client.disconnect)
        assert is_subscribed.wait(PATIENCE)
        return client

    def publish(self, messages, topic="samples", qos=1, retain=False):
        """`messages` are payloads, or pairs of a topic and a payload."""
        wait_until(self.client.is_connected)
        pairs = [message if isinstance(message, tuple) else (topic, message) for message in messages]
        for receipt in [self.client.publish(*pair, qos, retain) for pair in pairs]:
            receipt.wait_for_publish(PATIENCE)

    def results(self, count, topic="graphs"):
        """What has been published to `topic`, less repeats, once there is this much."""

        def found():
            return assembled([message.payload for message in self.heard if message.topic == topic])

        wait_until(lambda: len(found()) >= count)
        return found()

    def messages(self):
        return [json.loads(message.payload) for message in self.heard if message.topic != "dead"]

    def saved_samples(self):
        return saved_samples(self.state_dir)

    def service(self, filters="samples", broker=None, **options):
        options = {"recipe": Recipe(every=50), "checkpoint_every": 0.1} | options
        return MqttService(
            broker or self.broker.address, MqttConfig(filters, "graphs", self.state_dir, **options)
        )

    @contextmanager
    def running(self, *arguments, **options):
        """The service on a thread, once it has subscribed."""
        service = self.service(*arguments, **options)
        with ThreadPoolExecutor(1) as thread:
            outcome = thread.submit(service.run)
            try:
                wait_until(lambda: outcome.done() or service.metrics.is_connected())
                if outcome.done():
                    outcome.result()
                yield service
            finally:
                service.stop()
            outcome.result()

    def spawn(self, *flags, broker=None, **environment):
        """The command, once it has subscribed."""
        command = ["mqtt", "--broker", broker or self.broker.address, "--output", "graphs"]
        process = spawn(
            [*command, "--state-dir", self.state_dir, *flags], self.folder, self._cleanup, environment
        )
        wait_until(lambda: process.poll() is not None or "subscribed to" in process.log.read_text())
        assert process.poll() is None
        return process


@pytest.fixture
def make_plant(tmp_path, monkeypatch, caplog):
    """Takes further lines for the broker's configuration."""
    if PROGRAM is None:
        unavailable(MISSING)
    caplog.set_level(logging.INFO, "streamgl.mqtt")
    for name in [name for name in os.environ if name.startswith("STREAMGL_MQTT_")]:
        monkeypatch.delenv(name)
    with ExitStack() as cleanup:
        yield lambda *more: Plant(tmp_path, cleanup, more)


@pytest.fixture
def plant(make_plant):
    return make_plant()
