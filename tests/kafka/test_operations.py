"""The command as an operator meets it: signals, errors, metrics, TLS and SASL."""

import threading
import urllib.request

import pytest
from click.testing import CliRunner

from streamgl.cli import main
from streamgl.connectors.kafka import BrokerError, Cluster, ServiceConfig, read_graphs
from streamgl.connectors.layout import Layout
from streamgl.connectors.pipeline import Recipe
from streamgl.errors import InputError
from tests.support.ports import free_port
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
        ({"max_nodes": 0}, "--max-nodes"),
        ({"min_change": float("nan")}, "--min-change"),
    ],
)
def test_unusable_options_are_refused_before_connecting(options, complaint):
    with pytest.raises(InputError, match=complaint):
        ServiceConfig(**{"input": "in", "output": "out", "state_dir": "state"} | options)
