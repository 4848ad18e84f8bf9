"""`streamgl track` on files, beside the time it takes only to read them.

    python -m benchmarks.files [--scale 1 --scale 10] [--only csv]
    python -m benchmarks.files --messages

The command runs in this process after a warm-up, so start-up is left out.
It exits with status 1 if the wide CSV takes more than twice as long as pandas.read_csv.
"""

import os
import sys
import tempfile
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import click
import numpy as np
import orjson
import pandas as pd
import polars as pl

from benchmarks.common import duration, fastest, print_header, print_row
from streamgl import GraphLearner
from streamgl.cli import main as streamgl
from streamgl.connectors import Layout
from streamgl.connectors.messages import Decoder
from streamgl.simulations import Scenario, geometric

N_NODES = 100
LONG = "--node node --value value --interval 1s"
TARGET = 2.0


def wide(n_samples: int, missing: float = 0.0) -> pl.DataFrame:
    values = Scenario(geometric(N_NODES, seed=1), [], n_samples, missing=missing, seed=1).table(n_samples)
    return pl.DataFrame((20 + values).round(4), [f"s{node}" for node in range(N_NODES)]).fill_nan(None)


def noise(n_samples: int) -> pl.DataFrame:
    return pl.DataFrame(np.random.default_rng(1).normal(size=(n_samples, N_NODES)))


def timed(n_samples: int, missing: float = 0.0) -> pl.DataFrame:
    times = pl.Series("time", np.datetime64("2026-03-01", "ms") + 1000 * np.arange(n_samples))
    return wide(n_samples, missing).insert_column(0, times)


def long(n_samples: int) -> pl.DataFrame:
    return timed(n_samples).unpivot(index="time", variable_name="node").sort("time")


def decode_lines(path: Path) -> None:
    with path.open("rb") as file:
        consume(orjson.loads, file)


def track_in_memory(path: Path) -> None:
    deque(GraphLearner().track(pd.read_csv(path)), maxlen=0)


@dataclass
class Case:
    name: str
    n_samples: int
    write: Callable[[int, Path], object]
    flags: str = ""
    peer_name: str = "pandas.read_csv"
    peer: Callable[[Path], object] = pd.read_csv


CASES = [
    Case("csv", 100_000, lambda n, path: wide(n).write_csv(path)),
    Case("csv, noise to 17 digits", 100_000, lambda n, path: noise(n).write_csv(path)),
    Case("csv, times and gaps", 100_000, lambda n, path: timed(n, missing=0.2).write_csv(path)),
    Case(
        "csv, semicolons",
        100_000,
        lambda n, path: timed(n).write_csv(path, separator=";", decimal_comma=True),
        peer=lambda path: pd.read_csv(path, sep=";", decimal=","),
    ),
    Case(
        "parquet", 100_000, lambda n, path: timed(n).write_parquet(path), "", "read_parquet", pd.read_parquet
    ),
    Case("json lines", 20_000, lambda n, path: timed(n).write_ndjson(path), "", "orjson.loads", decode_lines),
    Case("long csv", 20_000, lambda n, path: long(n).write_csv(path), LONG),
    Case("long csv by node", 20_000, lambda n, path: long(n).sort("node", "time").write_csv(path), LONG),
    Case(
        "long parquet",
        20_000,
        lambda n, path: long(n).write_parquet(path),
        LONG,
        "read_parquet",
        pd.read_parquet,
    ),
    Case(
        "long json lines",
        5_000,
        lambda n, path: long(n).write_ndjson(path),
        LONG,
        "orjson.loads",
        decode_lines,
    ),
    Case(
        "json out", 10_000, lambda n, path: wide(n).write_csv(path), "--every 1", "no output", track_in_memory
    ),
]


def track(path: Path, flags: str) -> None:
    with Path(os.devnull).open("w") as nowhere, redirect_stdout(nowhere):
        streamgl(["track", str(path), "--quiet", *flags.split()], standalone_mode=False)


def time_messages() -> None:
    """A broker's messages through the Decoder, in batches of 500, beside parsing them and no more."""
    print_header("messages", "Decoder, each", "orjson.loads", "ratio")
    frames = {"samples": wide(5000), "samples with times": timed(5000), "noise to 17 digits": noise(5000)}
    for name, frame in (frames | {"single readings": long(500)}).items():
        messages = frame.write_ndjson().encode().splitlines()
        batches = [messages[start : start + 500] for start in range(0, len(messages), 500)]
        decoder = Decoder(Layout(node="node" if "node" in frame.columns else None))
        ours, theirs = fastest(
            partial(consume, decoder.decode, batches), partial(consume, orjson.loads, messages), rounds=5
        )
        print_row(
            name, duration(ours / len(messages)), duration(theirs / len(messages)), f"{ours / theirs:.2f}"
        )


def consume(function: Callable[[Any], object], items: Iterable[Any]) -> None:
    deque(map(function, items), maxlen=0)


@click.command(help=__doc__)
@click.option("--scale", "scales", type=int, multiple=True, default=[1, 10], help="Times the usual size.")
@click.option("--only", multiple=True, type=click.Choice([case.name for case in CASES]))
@click.option("--messages", is_flag=True, help="Time the decoding of a broker's messages instead.")
def main(scales: tuple[int, ...], only: tuple[str, ...], messages: bool) -> None:
    if messages:
        time_messages()
        return
    print_header(f"input, {N_NODES} nodes", "samples", "MB", "track", "peer", "its time", "ratio")
    missed = False
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "readings"
        for case in (case for case in CASES if case.name in only or not only):
            case.write(300, path)
            track(path, case.flags)
            for scale in scales:
                case.write(n_samples := case.n_samples * scale, path)
                rounds = 5 if scale == 1 else 1
                ours, theirs = fastest(
                    partial(track, path, case.flags), partial(case.peer, path), rounds=rounds
                )
                missed |= case.name == "csv" and ours > TARGET * theirs
                size = f"{n_samples:,}", round(path.stat().st_size / 1e6)
                print_row(
                    case.name, *size, duration(ours), case.peer_name, duration(theirs), f"{ours / theirs:.2f}"
                )
    sys.exit(missed)


if __name__ == "__main__":
    main()
