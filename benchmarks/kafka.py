"""The Kafka service against a bare kafka-python loop that only decodes, and its latency from sample to graph.

    python -m benchmarks.kafka [--nodes 100 1000] [--every 100]

It starts a broker as the tests do, or uses KAFKA_BOOTSTRAP_SERVERS. The service runs as users run it: the
command in a process of its own, with checkpoints and every default.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from itertools import islice
from typing import Any

import numpy as np
import orjson
from kafka import KafkaConsumer, TopicPartition

from streamgl.connectors.kafka import Cluster, produce, read_graphs
from streamgl.simulations import Scenario, geometric
from tests.kafka.broker import running_kafka

READINGS = 8_000_000  # in the topic that measures throughput
ROUNDS = 3
LATENCY_GRAPHS = 1000


def sample_rows(n_nodes: int, n_samples: int) -> Iterator[dict[str, float]]:
    names = [f"sensor{node}" for node in range(n_nodes)]
    for row in Scenario(geometric(n_nodes), [], n_samples).table(n_samples).round(4):
        yield dict(zip(names, row.tolist(), strict=True))


@contextmanager
def topic(servers: str) -> Iterator[str]:
    name = f"benchmark-{uuid.uuid4().hex}"
    with closing(Cluster(servers).admin()) as admin:
        admin.create_topics({name: {"num_partitions": 1}}, wait_for_metadata=True)
        try:
            yield name
        finally:
            admin.delete_topics([name])


@contextmanager
def worker(
    servers: str, source: str, output: str, folder: str, *flags: str
) -> Iterator[subprocess.Popen[bytes]]:
    command = [sys.executable, "-m", "streamgl", "kafka", "--bootstrap-servers", servers, *flags]
    with subprocess.Popen([*command, "--input", source, "--output", output, "--state-dir", folder]) as run:
        try:
            yield run
        finally:
            run.terminate()


@contextmanager
def service(servers: str, source: str, *flags: str) -> Iterator[tuple[subprocess.Popen[bytes], str]]:
    """A new service, and its output topic."""
    with (
        topic(servers) as output,
        tempfile.TemporaryDirectory() as folder,
        worker(servers, source, output, folder, *flags) as run,
    ):
        yield run, output


def records(servers: str, name: str, count: int) -> Iterator[Any]:
    """The first `count` records of a topic, by the plainest loop with the client's defaults."""
    with closing(KafkaConsumer(bootstrap_servers=servers, auto_offset_reset="earliest")) as consumer:
        consumer.assign([TopicPartition(name, 0)])
        while count > 0:
            for batch in consumer.poll(timeout_ms=1000).values():
                count -= len(batch)
                yield from batch


def bare_rate(servers: str, source: str, count: int, decode: Callable[[bytes], Any]) -> float:
    """Messages a second. As for the service, the first tenth is warm-up."""
    stream = records(servers, source, count)
    for record in islice(stream, count // 10):
        decode(record.value)
    started = finished = time.perf_counter()
    for record in stream:
        decode(record.value)
        finished = time.perf_counter()
    return (count - count // 10) / (finished - started)


def service_rate(servers: str, source: str, count: int, every: int) -> float:
    """Samples a second, by the times at which the graphs were written."""
    with service(servers, source, "--every", str(every), "--exit-at-end") as (run, output):
        if run.wait():
            raise SystemExit("the service failed")
        graphs = list(records(servers, output, count // every))
    first, last = graphs[len(graphs) // 10], graphs[-1]
    samples = orjson.loads(last.value)["n_samples"] - orjson.loads(first.value)["n_samples"]
    return float(1000 * samples / (last.timestamp - first.timestamp))


def latencies(servers: str, n_nodes: int, rate: float, every: int) -> list[float]:
    """Seconds from handing a sample to a producer until a reader holds the `Graph` that it completed."""
    rows = sample_rows(n_nodes, (LATENCY_GRAPHS + 100) * every)

    def stamped(count: int | None) -> Iterator[bytes]:
        started = time.perf_counter()
        for position, row in enumerate(islice(rows, count)):
            time.sleep(max(started + position / rate - time.perf_counter(), 0))
            yield orjson.dumps(row | {"time": time.time()})

    with (
        topic(servers) as source,
        service(servers, source, "--every", str(every)) as (_, output),
        ThreadPoolExecutor(1) as sender,
    ):
        graphs = read_graphs(output, servers, follow=True)
        produce(stamped(100 * every), source, Cluster(servers))
        list(islice(graphs, 100))  # the service has started and caught up
        sender.submit(produce, stamped(None), source, Cluster(servers))
        return [time.time() - (graph.time or 0) for graph in islice(graphs, LATENCY_GRAPHS)]


def resume_seconds(servers: str, n_nodes: int) -> float:
    """From a kill -9 until a reader holds the first new graph of the worker that is started in its place."""
    messages = map(orjson.dumps, sample_rows(n_nodes, 200))
    with topic(servers) as source, topic(servers) as output, tempfile.TemporaryDirectory() as folder:
        graphs = read_graphs(output, servers, follow=True)
        produce(islice(messages, 100), source, Cluster(servers))
        with worker(servers, source, output, folder) as run:
            next(graphs)
            run.kill()
        killed = time.perf_counter()
        produce(messages, source, Cluster(servers))
        with worker(servers, source, output, folder):
            next(graphs)
            return time.perf_counter() - killed


def measure(servers: str, n_nodes: int, every: int) -> None:
    count = READINGS // n_nodes
    with topic(servers) as source:
        produce(map(orjson.dumps, sample_rows(n_nodes, count)), source, Cluster(servers))
        rounds = [
            (
                service_rate(servers, source, count, every),
                bare_rate(servers, source, count, json.loads),
                bare_rate(servers, source, count, orjson.loads),
            )
            for _ in range(ROUNDS)
        ]
    ours, plain, quick = map(statistics.median, zip(*rounds, strict=True))
    print(f"N = {n_nodes}, a graph every {every} samples; median of {ROUNDS} runs of {count:,} messages")
    print(f"  service             {ours:9,.0f} a second")
    print(f"  bare loop, json     {plain:9,.0f} a second; the service reaches {ours / plain:.0%}")
    print(f"  bare loop, orjson   {quick:9,.0f} a second; the service reaches {ours / quick:.0%}")
    rate, cadence = (200, 4) if n_nodes <= 300 else (40, 2)
    median, p99 = 1000 * np.percentile(latencies(servers, n_nodes, rate, cadence), [50, 99])
    print(
        f"  sample to graph     median {median:.1f} ms, p99 {p99:.1f} ms ({rate} a second, --every {cadence})"
    )
    print(f"  kill to next graph  {resume_seconds(servers, n_nodes):.1f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--nodes", type=int, nargs="+", default=[100, 1000])
    parser.add_argument("--every", type=int, default=100)
    arguments = parser.parse_args()
    with running_kafka() as servers:
        for n_nodes in arguments.nodes:
            measure(servers, n_nodes, arguments.every)


if __name__ == "__main__":
    main()
