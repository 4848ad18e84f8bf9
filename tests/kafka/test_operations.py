"""The command as an operator meets it: signals, errors, metrics, TLS and SASL."""

import json
import re
import threading
import urllib.request

import numpy as np
import pytest
from click.testing import CliRunner

from streamgl.cli import main
from streamgl.connectors.kafka import BrokerError, Cluster, ServiceConfig, load_networks, read_graphs
from streamgl.connectors.layout import Layout
from streamgl.connectors.pipeline import Recipe
from streamgl.errors import InputError
from tests.support.messages import samples, table
from tests.support.ports import free_port
from tests.support.service import console_of
from tests.support.waiting import PATIENCE, wait_until


@pytest.mark.slow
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


@pytest.mark.slow
def test_an_unreachable_broker_is_a_clear_error_that_leaves_no_thread_behind():
    address, threads = f"127.0.0.1:{free_port()}", set(threading.enumerate())
    cluster = Cluster(address, bootstrap_timeout_ms=500)
    for connect in (cluster.admin, cluster.consumer, cluster.producer):
        with pytest.raises(BrokerError, match=f"cannot connect to Kafka at {address}"):
            connect()
    wait_until(lambda: set(threading.enumerate()) <= threads)


@pytest.mark.slow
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
        ({"recipe": Recipe(every=1, links=True), "changes_only": True}, "links are always sent whole"),
        ({"schema": "a.avsc", "schema_registry": "http://127.0.0.1"}, "not both"),
        ({"max_nodes": 0}, "--max-nodes"),
        ({"min_change": float("nan")}, "--min-change"),
    ],
)
def test_unusable_options_are_refused_before_connecting(options, complaint):
    with pytest.raises(InputError, match=complaint):
        ServiceConfig(**{"input": "in", "output": "out", "state_dir": "state"} | options)


@pytest.mark.slow
def test_the_console_shows_each_network_and_what_an_operator_does_survives_a_kill(rig):
    values = table(300)
    values[200:, 3] = np.nan
    rig.send(samples(values), key=b"north")
    rig.send(samples(table(300)), key=b"south")
    flags = ("--by-key", "--monitor", "--serve", "0", "--checkpoint-every", "1h")
    worker = rig.spawn(*flags, session_timeout_ms=2000, heartbeat_interval_ms=200)
    ask = console_of(worker)
    wait_until(lambda: "streamgl_samples_total 600" in ask("/metrics"))
    wait_until(lambda: re.search(r'streamgl_sensor_alarm\{network="north",node="s3"\} 1', ask("/metrics")))
    assert "south" in ask("/api/networks")
    ask("/api/actions?network=north", action="acknowledge", target=1)
    ask("/api/actions?network=south", action="mute", target="s5")
    worker.kill()

    saved = load_networks(rig.state_dir)
    assert [(alarm.nodes, alarm.acknowledged) for alarm in saved["north"].model.standing] == [(("s3",), True)]
    assert (saved["north"].model.muted, saved["south"].model.muted) == ((), ("s5",))
    ask = console_of(rig.spawn(*flags))
    wait_until(lambda: "north" in ask("/api/networks"))
    assert json.loads(ask("/api/overview?network=north"))["alarms"][0]["acknowledged"]


@pytest.mark.slow
def test_links_and_what_the_user_knows_go_through_the_command(rig):
    messages = samples(table(400))
    rig.send(messages)
    rig.create(rig.output, max_message_bytes=1000)  # so that links come in parts
    (rig.folder / "sensors.csv").write_text("name,x,y\n" + "".join(f"s{n},{n},0\n" for n in range(12)))
    (rig.folder / "apart.csv").write_text("source,target\ns0,s1\ns2,nobody\n")
    flags = ["--links", "--every", "200", "--sensors", f"{rig.folder}/sensors.csv", "--radius", "5"]
    flags += ["--forbid", f"{rig.folder}/apart.csv"]
    worker = rig.spawn(*flags, "--exit-at-end")
    assert worker.wait(PATIENCE) == 0
    found, expected = rig.graphs(), rig.file_run(messages, *flags)
    assert [links.edges() for links in found] == [links.edges() for links in expected]
    assert (found[-1].errors, [*found[-1].z_scores]) == (expected[-1].errors, [*expected[-1].z_scores])
    pairs = {(int(a[1:]), int(b[1:])) for a, b, _ in found[-1].edges()}
    assert (0, 1) not in pairs
    assert 1 <= max(abs(a - b) for a, b in pairs) <= 5
    assert "cannot find 'nobody'" in worker.log.read_text()
