"""1000 networks of 50 sensors on Spark with two executors, beside one plain process.

    python -m benchmarks.spark [--networks 1000] [--sensors 50] [--batches 5] [--samples 50] [--monitor]

Both read the same Parquet files, one a micro-batch, and give each network's graph once a batch. The plain
process keeps its learners in memory; Spark also shuffles the rows and checkpoints every network each batch.
"""

import argparse
import json
import re
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas
import psutil

from benchmarks.common import duration, print_header, print_row
from streamgl import Graph, checkpoint
from streamgl.connectors.blocks import Readings
from streamgl.connectors.messages import encode
from streamgl.connectors.pipeline import Pipeline, Recipe
from streamgl.connectors.spark import track_networks
from streamgl.simulations import Scenario, geometric, relative_error
from tests.spark.cluster import running_spark

INTERVAL = 60.0
SCHEMA = "network string, node string, time double, value double"


def write_batches(folder: Path, networks: int, sensors: int, batches: int, samples: int) -> None:
    scenarios = (Scenario(geometric(sensors, seed=seed), seed=seed) for seed in range(networks))
    values = np.stack([scenario.table(batches * samples) for scenario in scenarios], axis=1)
    for batch, block in enumerate(np.split(values, batches)):
        times = 1.8e9 + INTERVAL * (batch * samples + np.arange(samples))
        names = [f"site-{i}" for i in range(networks)], [f"s{i}" for i in range(sensors)]
        index = pandas.MultiIndex.from_product([times, *names], names=["time", "network", "node"])
        rows = pandas.DataFrame({"value": block.ravel()}, index).reset_index()
        rows.to_parquet(folder / f"{batch:04}.parquet", row_group_size=1 << 18)


def in_one_process(folder: Path, every: int, monitor: bool) -> tuple[list[float], list[bytes], float]:
    """The seconds that each batch took, the messages, and the mean size of a checkpoint."""
    recipe = Recipe(monitor={} if monitor else None, interval=INTERVAL, every=every)
    pipelines: dict[str, Pipeline] = defaultdict(lambda: Pipeline.start(recipe))
    seconds, messages = [], []
    for path in sorted(folder.iterdir()):
        started = time.perf_counter()
        for network, rows in pandas.read_parquet(path).groupby("network"):
            codes, nodes = rows["node"].factorize(sort=True)
            readings = Readings(
                tuple(nodes.tolist()), codes, rows["value"].to_numpy(), rows["time"].to_numpy()
            )
            messages += [encode(result, network=network) for result in pipelines[network].feed(readings)]
        seconds.append(time.perf_counter() - started)
    sizes = [len(checkpoint.dumps(pipeline.to_state(lean=True))) for pipeline in pipelines.values()]
    return seconds, messages, float(np.mean(sizes))


def on_spark(folder: Path, scratch: Path, every: int, monitor: bool) -> tuple[list[float], list[str]]:
    """The seconds that each batch took, by Spark's own account, and the messages."""
    with running_spark(scratch, java_options="") as spark:
        readings = spark.readStream.schema(SCHEMA).option("maxFilesPerTrigger", 1).parquet(str(folder))
        results = track_networks(readings, interval=INTERVAL, every=every, monitor=monitor).select("message")
        sink = results.writeStream.format("text").option("checkpointLocation", str(scratch / "checkpoint"))
        query = sink.trigger(availableNow=True).start(str(scratch / "results"))
        query.awaitTermination()
        print(f"The largest Python worker peaked at {workers_peak() / 1e6:.0f} MB")
        seconds = [progress["durationMs"]["triggerExecution"] / 1000 for progress in query.recentProgress]
        return seconds, [row.value for row in spark.read.text(str(scratch / "results")).collect()]


def workers_peak() -> int:
    """The most bytes that any of Spark's Python workers has held, by Linux's account."""
    workers = [child for child in psutil.Process().children(recursive=True) if "python" in child.name()]
    statuses = "".join(Path(f"/proc/{worker.pid}/status").read_text() for worker in workers)
    return 1024 * max(map(int, re.findall(r"VmHWM:\s*(\d+)", statuses)))


def graphs_in(messages: list[bytes] | list[str]) -> dict[tuple[str, int], Graph]:
    graphs = (fields for fields in map(json.loads, messages) if fields["type"] == "graph")
    return {(graph["network"], graph["n_samples"]): Graph.from_edges(graph["edges"]) for graph in graphs}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--networks", type=int, default=1000)
    parser.add_argument("--sensors", type=int, default=50)
    parser.add_argument("--batches", type=int, default=5, help="at least 2")
    parser.add_argument("--samples", type=int, default=50, help="of each network in a batch")
    parser.add_argument("--monitor", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as scratch:
        write_batches(Path(folder), options.networks, options.sensors, options.batches, options.samples)
        plain_seconds, plain, state_size = in_one_process(Path(folder), options.samples, options.monitor)
        spark_seconds, spark = on_spark(Path(folder), Path(scratch), options.samples, options.monitor)

    readings = options.networks * options.sensors * options.samples
    print(f"{options.networks:,} networks of {options.sensors} sensors, {readings:,} readings a batch")
    print_header("set-up", "first batch", "later batches (median)", "readings a second")
    for name, (first, *later) in {"one process": plain_seconds, "Spark, 2 executors": spark_seconds}.items():
        usual = float(np.median(later))
        print_row(name, duration(first), duration(usual), f"{readings / usual:,.0f}")
    wanted, found = graphs_in(plain), graphs_in(spark)
    assert wanted.keys() == found.keys()
    worst = max(relative_error(found[key], graph) for key, graph in wanted.items())
    print(f"\n{len(found):,} graphs from each, at most {worst:.1e} apart")
    print(f"A network's checkpoint is {state_size / 1e3:.0f} kB")
    assert worst <= 2e-3, "Spark's graphs are not those of the plain process"


if __name__ == "__main__":
    main()
