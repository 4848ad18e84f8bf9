"""The command as an operator meets it: signals, errors, metrics, TLS and SASL."""

import logging
import shutil
import subprocess
import threading
import urllib.request
from contextlib import ExitStack

import pytest
from click.testing import CliRunner

from streamgl.cli import main
from streamgl.connectors.kafka import BrokerError, Cluster, ServiceConfig, read_graphs
from streamgl.connectors.layout import Layout
from streamgl.connectors.pipeline import Recipe
from streamgl.errors import InputError
from tests.kafka.broker import Broker, free_port, require_java
from tests.kafka.rig import Rig, samples, table
from tests.support.waiting import PATIENCE, wait_until

SECRET = "correct-horse-battery"


def test_simulate_feeds_the_service_which_serves_metrics_and_saves_on_sigterm(rig):
    simulate = ["simulate", "steady", "--nodes", "20", "--samples", "250", "--topic", rig.input]
    assert CliRunner().invoke(main, [*simulate, "--bootstrap-servers", rig.servers]).exit_code == 0
    rig.send([b"junk"])
    port = free_port()
    worker = rig.spawn("--metrics-port", str(port), "--checkpoint-every", "1h")

    def metrics():
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
            f"http://127.0.0.1:{port}"
        ) as page:
            return dict(line.rsplit(" ", 1) for line in page.read().decode().splitlines() if line[0] != "#")

    wait_until(lambda: "skipped offset 250" in worker.log.read_text())
    wait_until(lambda: metrics()['streamgl_lag{partition="0"}'] == "0.0")
    found = metrics()
    assert found["streamgl_samples_total"] == "250.0"
    assert found['streamgl_rejects_total{kind="invalid"}'] == "1.0"
    assert found["streamgl_solve_seconds_count"] == "2.0"
    assert 0 < float(found["streamgl_error_bound"]) <= 1e-3
    assert rig.saved_samples() == {rig.input: 0}

    worker.terminate()
    assert worker.wait(PATIENCE) == 0
    assert rig.saved_samples() == {rig.input: 250}
    assert [graph.n_samples for graph in rig.graphs()] == [100, 200]


def test_an_unreachable_broker_is_a_clear_error_that_leaves_no_thread_behind():
    address, threads = f"127.0.0.1:{free_port()}", set(threading.enumerate())
    cluster = Cluster(address, bootstrap_timeout_ms=500)
    for connect in (cluster.admin, cluster.consumer, cluster.producer):
        with pytest.raises(BrokerError, match=f"cannot connect to Kafka at {address}"):
            connect()
    wait_until(lambda: set(threading.enumerate()) <= threads)


def test_reading_a_missing_topic_is_an_error(rig):
    with pytest.raises(BrokerError, match="no topic"):
        next(read_graphs(rig.output, rig.cluster))


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"output": "in"}, "must all differ"),
        ({"dead_letter": "no spaces"}, "illegal"),
        ({"layout": Layout(node="id", values=("value",))}, "--interval"),
        ({"recipe": Recipe()}, "nothing would be written"),
        ({"recipe": Recipe({"degree": -1}, every=1)}, "degree"),
        ({"max_nodes": 0}, "--max-nodes"),
        ({"min_change": float("nan")}, "--min-change"),
    ],
)
def test_unusable_options_are_refused_before_connecting(options, complaint):
    with pytest.raises(InputError, match=complaint):
        ServiceConfig(**{"input": "in", "output": "out", "state_dir": "state"} | options)


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        (SECRET, "line 2: expected name=value"),
        (f"{SECRET}=", "line 2: not a client setting"),
        (f"ssl.key.location={SECRET}", "ssl_keyfile names no file"),
        ("acks=0", "line 2: not a client setting"),
        (f"request.timeout.ms={SECRET}", "whole number"),
        (f"security.protocol={SECRET}", "must be one of"),
        (f"ssl.check.hostname={SECRET}", "true or false"),
        (f"sasl.password={SECRET}", "security_protocol is PLAINTEXT"),
    ],
)
def test_errors_in_a_client_config_name_the_place_and_not_the_value(tmp_path, line, complaint):
    path = tmp_path / "client.properties"
    path.write_text(f"# a comment\n{line}\n")
    with pytest.raises(InputError, match=complaint) as caught:
        Cluster("127.0.0.1:1", path)
    assert SECRET not in str(caught.value).lower()


@pytest.fixture(scope="module")
def secure(tmp_path_factory):
    """A broker with a SASL_SSL listener: its plain and secure addresses, and its certificate."""
    require_java()
    folder = tmp_path_factory.mktemp("secure")
    keytool = [shutil.which("keytool"), "-keystore", folder / "keys.p12", "-storepass", "changeit"]
    subject = ["-dname", "CN=streamgl test", "-ext", "san=ip:127.0.0.1"]
    subprocess.run([*keytool, "-genkeypair", "-keyalg", "EC", *subject], check=True, capture_output=True)
    subprocess.run(
        [*keytool, "-exportcert", "-rfc", "-file", folder / "ca.pem"], check=True, capture_output=True
    )
    login = f'org.apache.kafka.common.security.plain.PlainLoginModule required user_plant="{SECRET}";'
    settings = {
        "ssl.keystore.location": folder / "keys.p12",
        "ssl.keystore.password": "changeit",
        "sasl.enabled.mechanisms": "PLAIN",
        "listener.name.sasl_ssl.plain.sasl.jaas.config": login,
    }
    port = free_port()
    with Broker(folder, secure_port=port, settings=settings) as broker:
        yield broker.address, f"127.0.0.1:{port}", folder / "ca.pem"


def test_tls_and_sasl_from_a_file_and_the_environment_log_no_secret(secure, tmp_path, monkeypatch, caplog):
    plain, address, certificate = secure
    path = tmp_path / "client.properties"
    lines = ["security.protocol=SASL_SSL", "sasl.mechanism=PLAIN", "sasl.username=plant"]
    path.write_text("\n".join([*lines, f"ssl.ca.location={certificate}", "bootstrap.timeout.ms=60000"]))
    monkeypatch.setenv("STREAMGL_KAFKA_SASL_PASSWORD", SECRET)
    cluster = Cluster(address, path)
    monkeypatch.delenv("STREAMGL_KAFKA_SASL_PASSWORD")
    with ExitStack() as cleanup:
        rig = Rig(plain, tmp_path, cleanup)
        rig.send(samples(table(100)))
        with caplog.at_level(logging.DEBUG):
            rig.run(cluster=cluster)
        assert [graph.n_samples for graph in read_graphs(rig.output, cluster)] == [50, 100]
    assert "kafka.consumer" in caplog.text
    assert SECRET not in caplog.text + repr(cluster)


def test_a_failed_login_says_why_and_shows_no_secret(secure, tmp_path):
    plain, address, certificate = secure
    login = {"security_protocol": "SASL_SSL", "sasl_mechanism": "PLAIN", "sasl_username": "plant"}
    login |= {"sasl_password": f"{SECRET}-staple", "bootstrap_timeout_ms": 6000}
    with ExitStack() as cleanup:
        rig = Rig(plain, tmp_path, cleanup)
        workers = {
            "authentication fail": rig.spawn(servers=address, ssl_cafile=certificate, **login),
            "certificate verify failed": rig.spawn(servers=address, **login),
        }
        for cause, worker in workers.items():
            assert worker.wait(PATIENCE) == 1
            said = worker.log.read_text()
            assert cause in said.lower()
            assert SECRET not in said
            assert "Traceback" not in said
