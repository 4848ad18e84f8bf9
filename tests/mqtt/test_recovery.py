"""Kills, broker restarts and logins, on a real Mosquitto."""

import os
import random
import signal
import subprocess
import time

import pytest

from streamgl.connectors.mqtt import BrokerError, MqttBroker
from streamgl.connectors.mqtt.session import Session
from tests.support.certificates import KEY_PASSWORD, make_certificates
from tests.support.messages import assert_same_graphs, file_run, samples, table, with_bad_messages
from tests.support.ports import free_port
from tests.support.service import count
from tests.support.waiting import PATIENCE, wait_until

pytestmark = pytest.mark.slow

SECRET = "correct-horse-battery"


def test_kills_change_nothing(plant):
    messages, chance = samples(table(1200)), random.Random(0)
    flags = ("--input", "samples", "--every", "50", "--changes-only", "--min-change", "0")
    for start in range(0, 1200, 400):
        service = plant.spawn(*flags)
        plant.publish(with_bad_messages(messages[start : start + 300]))
        plant.results(start // 50 + 1)
        time.sleep(chance.uniform(0, 0.1))
        service.kill()
        service.wait()
        plant.publish(messages[start + 300 : start + 400])
    service = plant.spawn(*flags)
    assert_same_graphs(plant.results(24), file_run(plant.folder, messages, "--every", "50"))
    service.terminate()
    assert service.wait(PATIENCE) == 0
    assert plant.saved_samples() == {"samples": 1200}


def test_what_was_saved_but_not_acknowledged_is_not_learned_twice(plant, monkeypatch):
    messages = [samples(table(1))[0]] * 100  # all alike, so that only their packet ids tell them apart
    with monkeypatch.context() as patch, plant.running():
        patch.setattr(Session, "acknowledge", lambda *_: None)
        plant.publish(messages)
        wait_until(lambda: plant.saved_samples() == {"samples": 100})
    plant.publish(messages)
    with plant.running() as service:
        wait_until(lambda: count(service, "messages_total") == 200)
    assert plant.saved_samples() == {"samples": 200}


def test_a_burst_beyond_the_brokers_queue_loses_nothing(plant):
    with plant.running(checkpoint_every=3600) as service:
        plant.publish(samples(table(2500, n_nodes=3)))
        wait_until(lambda: count(service, "samples_total") == 2500)
    assert plant.saved_samples() == {"samples": 2500}


def test_a_broker_restart_changes_nothing(plant, monkeypatch):
    monkeypatch.setattr("streamgl.connectors.mqtt.service._SMALLEST_WINDOW", 10**6)  # so that all come again
    messages = samples(table(400))
    with plant.running(checkpoint_every=3600) as service:
        plant.publish(messages[:200])
        plant.results(2)
        plant.broker.stop()
        wait_until(lambda: not service.metrics.is_connected())
        plant.broker.start()
        plant.publish(messages[200:])
        assert_same_graphs(plant.results(8), file_run(plant.folder, messages, "--every", "50"))
    assert plant.saved_samples() == {"samples": 400}


def test_a_broker_that_lost_the_session_is_subscribed_to_again_with_a_warning(plant, caplog):
    messages = samples(table(20))
    with plant.running() as service:
        plant.publish(messages[:10])
        wait_until(lambda: plant.saved_samples() == {"samples": 10})
        plant.broker.stop(signal.SIGKILL)
        plant.broker.start()
        wait_until(lambda: "the broker answers again" in caplog.text)
        plant.publish(messages[10:])
        wait_until(lambda: count(service, "samples_total") == 20)
    assert "has lost this service's session" in caplog.text


def test_tls_with_a_client_certificate_and_a_password_from_the_environment(make_plant, tmp_path, monkeypatch):
    keys, port = make_certificates(tmp_path), free_port()
    subprocess.run(["mosquitto_passwd", "-b", "-c", keys / "users", "plant", SECRET], check=True)
    (keys / "rights").write_text("user plant\ntopic read samples\ntopic write graphs\n")
    files = {"cafile": "ca.pem", "certfile": "server.pem", "keyfile": "server.key"}
    files |= {"password_file": "users", "acl_file": "rights"}
    lines = [f"{name} {keys / file}" for name, file in files.items()]
    plant = make_plant(f"listener {port} 127.0.0.1", "require_certificate true", *lines)
    address = f"mqtts://127.0.0.1:{port}"
    flags = ["--input", "samples", "--username", "plant", "--ca-file", "ca.pem"]
    flags += ["--cert-file", "client.pem", "--key-file", "client.key"]
    monkeypatch.setenv("STREAMGL_MQTT_KEY_PASSWORD", KEY_PASSWORD)
    service = plant.spawn(*flags, broker=address, STREAMGL_MQTT_PASSWORD=SECRET)
    plant.publish(samples(table(100)))
    assert plant.results(1)[0].n_samples == 100
    service.terminate()
    assert service.wait(PATIENCE) == 0
    assert SECRET not in service.log.read_text()
    assert not any(SECRET.encode() in path.read_bytes() for path in plant.state_dir.glob("*/*"))

    right = {"username": "plant", "password": SECRET, "ca_file": os.fspath(keys / "ca.pem")}
    right |= {"cert_file": keys / "client.pem", "key_file": keys / "client.key"}
    mistakes = {
        "Not authorized": {"password": "wrong"},
        "certificate verify failed": {"ca_file": None},
        "client certificate": {"cert_file": None, "key_file": None},
    }
    for cause, mistake in mistakes.items():
        with pytest.raises(BrokerError, match=cause):
            plant.service(broker=MqttBroker(address, **right | mistake)).run()
    with (  # noqa: PT012
        pytest.raises(BrokerError, match="refuses what the service publishes: Not authorized"),
        plant.running(broker=MqttBroker(address, **right), dead_letter="dead") as refused,
    ):
        plant.publish([b"junk"])
        wait_until(lambda: not refused.metrics.is_connected())
