"""The MQTT service against a bare paho loop that only decodes, on messages that wait in their sessions.

python -m benchmarks.mqtt
"""

import itertools
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import orjson
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from benchmarks.kafka import sample_rows
from streamgl.connectors.mqtt import MqttBroker, MqttConfig, MqttService
from tests.mqtt.broker import Mosquitto
from tests.support.service import count
from tests.support.waiting import wait_until

N_NODES, N_MESSAGES = 100, 20_000


def connected(broker: Mosquitto, name: str, **callbacks: Any) -> Any:
    client, lasting = MqttBroker(broker.address).client(name), Properties(PacketTypes.CONNECT)
    lasting.SessionExpiryInterval, lasting.ReceiveMaximum = 3600, 30_000
    for event, callback in callbacks.items():
        setattr(client, event, callback)
    client.connect("127.0.0.1", broker.port, clean_start=False, properties=lasting)
    client.loop_start()
    return client


def bare_rate(broker: Mosquitto) -> float:
    """Messages a second, from connecting to the last of them."""
    numbers, done, started = itertools.count(1), threading.Event(), time.perf_counter()

    def decode(_client: Any, _data: Any, message: Any) -> None:
        orjson.loads(message.payload)
        if next(numbers) == N_MESSAGES:
            done.set()

    client = connected(broker, "bare", on_message=decode)
    done.wait()
    client.disconnect()
    return N_MESSAGES / (time.perf_counter() - started)


def service_rate(broker: Mosquitto, folder: str, n_messages: int) -> float:
    """From its start until it has saved and acknowledged them all."""
    service, started = (
        MqttService(broker.address, MqttConfig("samples", "graphs", folder)),
        time.perf_counter(),
    )
    with ThreadPoolExecutor(1) as thread:
        thread.submit(service.run)
        wait_until(lambda: count(service, "samples_total") == n_messages)
        service.stop()
    return n_messages / (time.perf_counter() - started)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, Mosquitto(folder, more=["max_queued_messages 0"]) as broker:
        service_rate(broker, folder, 0)  # which subscribes
        client = connected(broker, "bare", on_subscribe=lambda client, *_: client.disconnect())
        client.subscribe("samples", 1)
        sender = connected(broker, "sender")
        messages = list(map(orjson.dumps, sample_rows(N_NODES, N_MESSAGES)))
        for _ in range(2):  # the first round loads the kernels
            for message in messages:
                sender.publish("samples", message, 1).wait_for_publish()
            ours, bare = service_rate(broker, folder, N_MESSAGES), bare_rate(broker)
        sender.disconnect()
    print(f"N = {N_NODES}, QoS 1, a graph every 100 samples; {N_MESSAGES:,} messages")
    print(f"  service             {ours:9,.0f} a second")
    print(f"  bare loop, orjson   {bare:9,.0f} a second; the service reaches {ours / bare:.0%}")


if __name__ == "__main__":
    main()
