"""From Apache Kafka through Spark's two executors, against one plain process."""

import json
import os
import signal
import time
import uuid
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest
from kafka import KafkaProducer

from streamgl import Graph, GraphLearner, Monitor
from streamgl.connectors.spark import track_networks
from streamgl.errors import InputError
from streamgl.simulations import Scenario, geometric, relative_error
from tests.kafka.broker import running_kafka
from tests.spark.cluster import executor_ids, running_spark

NETWORKS = [f"site-{index}" for index in range(6)]
NODES = tuple(f"s{index}" for index in range(12))
START, INTERVAL, EVERY, SAMPLES = 1_772_323_200, 60, 50, 400
JUNK = [
    (b"site-1", b"{not json"),
    (b"site-1", None),
    (b"site-1", b'{"time": "soon", "node": "s1", "value": 1}'),
    (b"site-1", b'{"time": "2026-03-01T00:00:00Z", "node": "s1", "value": "high"}'),
    (b"site-1", b'{"time": "9999-03-01T00:00:00Z", "node": "s1", "value": 1}'),
    (b"only-junk", b"\xff\xfe"),
    (b"\xff", b'{"time": "2026-03-01T00:00:00Z", "node": "s1", "value": 1}'),
    (None, b'{"time": "2026-03-01T00:00:00Z", "node": "s1", "value": 1}'),
]

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    with running_spark(tmp_path_factory.mktemp("spark")) as session:
        yield session


@pytest.fixture
def servers():
    with running_kafka() as address:
        yield address


def table_of(network):
    """A few samples more than are compared, since the last intervals stay open."""
    seed = NETWORKS.index(network)
    table = Scenario(geometric(len(NODES), neighbors=3, seed=seed), seed=seed).table(SAMPLES + 3)
    table[230:290, seed] += 10  # an alarm that stands across the kill
    return table


def in_one_process(table):
    monitor, graphs, events = Monitor(GraphLearner(degree=3)), [], []
    for start in range(0, SAMPLES, EVERY):
        rows = np.arange(start, start + EVERY)
        events += monitor.learn_many(table[rows], START + INTERVAL * rows, NODES)
        graphs.append(monitor.graph)
    return graphs, events


def send(servers, topic, tables, samples):
    producer = KafkaProducer(bootstrap_servers=servers, linger_ms=50)
    for key, value in JUNK:
        producer.send(topic, key=key, value=value)
    for sample in samples:
        stamp = datetime.fromtimestamp(START + INTERVAL * sample, UTC).isoformat()
        for network, table in tables.items():
            for node, value in zip(NODES, table[sample].tolist(), strict=True):
                reading = json.dumps({"time": stamp, "node": node, "value": value})
                producer.send(topic, key=network.encode(), value=reading.encode())
    producer.flush()
    producer.close()


def kafka_readings(session, servers, topic, **options):
    """A topic's JSON readings as a streaming DataFrame, with the message key as the network."""
    source = session.readStream.format("kafka").options(
        subscribe=topic, startingOffsets="earliest", **{"kafka.bootstrap.servers": servers}, **options
    )
    fields = "from_json(string(value), 'time timestamp, node string, value string') AS reading"
    return source.load().selectExpr("key AS network", fields).select("network", "reading.*")


def wait_until(condition, query):
    deadline = time.monotonic() + 600
    while not condition():
        assert query.isActive, query.exception()
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_each_network_survives_a_restart_and_a_killed_executor(spark, servers, tmp_path):
    topic, tables = f"readings-{uuid.uuid4().hex}", {network: table_of(network) for network in NETWORKS}
    expected = {network: in_one_process(table) for network, table in tables.items()}

    def start():
        # The shuffle leaves each network's rows out of order, and the limit cuts batches within a sample.
        readings = kafka_readings(spark, servers, topic, maxOffsetsPerTrigger=7001).repartition(2, "node")
        results = track_networks(readings, interval=INTERVAL, every=EVERY, monitor=True, degree=3)
        sink = results.writeStream.option("checkpointLocation", str(tmp_path / "checkpoint"))
        return sink.format("parquet").start(str(tmp_path / "results"))

    send(servers, topic, tables, range(130))
    query = start()
    query.processAllAvailable()
    query.stop()

    send(servers, topic, tables, range(130, SAMPLES + 3))
    query = start()
    executors = executor_ids(spark)
    assert len(executors) == 2
    wait_until(lambda: query.recentProgress, query)  # one batch of three is done, and the next under way
    os.kill(executors[0], signal.SIGKILL)
    query.processAllAvailable()
    query.stop()
    assert executors[0] not in executor_ids(spark)

    rows = spark.read.parquet(str(tmp_path / "results")).orderBy("n_samples").collect()
    for network, (graphs, events) in expected.items():
        own = [row for row in rows if row.network == network and row.type != "skipped"]
        found = [row for row in own if row.type == "graph"]
        assert [(row.n_samples, row.time.timestamp()) for row in found] == [
            (g.n_samples, g.time) for g in graphs
        ]
        for row, graph in zip(found, graphs, strict=True):
            assert relative_error(Graph.from_edges(row.edges, row.nodes), graph) < 2e-3
            assert row.error_bound == json.loads(row.message)["error_bound"] <= 1e-3
        raised = [(row.n_samples, row.type, *row.nodes) for row in own if row.type != "graph"]
        assert sorted(raised) == sorted((event.n_samples, event.type, *event.nodes) for event in events)
        assert "sensor_fault" in {event.type for event in events}
        assert {row.alarm for row in own} == {None, *(event.details.get("alarm") for event in events)}
    assert {row.network for row in rows if row.type == "skipped"} == {"site-1", "only-junk", None}


def test_links_keep_to_a_radius(spark, tmp_path):
    table = table_of("site-0")[:203]
    rows = [
        ("site", node, 60.0 * i, float(x))
        for i, xs in enumerate(table)
        for node, x in zip(NODES, xs, strict=True)
    ]
    pd.DataFrame(rows, columns=["network", "node", "time", "value"]).to_parquet(tmp_path / "in.parquet")
    schema = "network string, node string, time double, value double"
    readings = spark.readStream.schema(schema).parquet(str(tmp_path / "*.parquet"))
    sensors = {node: {"x": index, "y": 0} for index, node in enumerate(NODES)}
    results = track_networks(readings, interval=60, every=200, links=True, sensors=sensors, radius=3)
    sink = (
        results.writeStream.format("memory")
        .queryName("links")
        .option("checkpointLocation", str(tmp_path / "c"))
    )
    sink.trigger(availableNow=True).start().awaitTermination()

    learner = GraphLearner(allowed=[(a, b) for i, a in enumerate(NODES) for b in NODES[i + 1 : i + 4]])
    learner.learn_many(table[:200], nodes=NODES)
    (row,) = spark.table("links").collect()
    found = {frozenset(edge[:2]): edge.weight for edge in row.edges}
    assert row.type == "links"
    assert found == pytest.approx(
        {frozenset((a, b)): weight for a, b, weight in learner.links.edges()}, abs=1e-3
    )
    assert found


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"degree": -1}, "degree"),
        ({"every": None}, "nothing would come out"),
        ({"sensitivity": "low"}, "monitor"),
    ],
)
def test_wrong_options_fail_before_the_query_starts(spark, options, message):
    readings = spark.readStream.format("rate").load()
    with pytest.raises(InputError, match=message):
        track_networks(readings, **{"interval": 1, "every": 1} | options)


def test_a_table_that_is_not_a_stream_is_refused(spark):
    with pytest.raises(InputError, match="streaming DataFrame"):
        track_networks(spark.range(1), interval=1, every=1)
