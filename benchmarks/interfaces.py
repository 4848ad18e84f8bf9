"""The learner through each Python interface and under each kind of data; and the command's start-up.

python -m benchmarks.interfaces
"""

import os
import subprocess
import sys
import tempfile
from collections import deque
from collections.abc import Callable
from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

from benchmarks.common import duration, fastest, print_header, print_row, seconds
from streamgl import GraphLearner
from streamgl.simulations import Scenario, geometric

SIZES, WARM, TIMED = (100, 1000), 1024, 1024


def per_sample(size: int) -> dict[str, float]:
    table = Scenario(geometric(size), [], WARM + TIMED).table(WARM + TIMED)
    gappy = np.where(np.random.default_rng(0).random(table.shape) < 0.2, np.nan, table)
    names = [f"sensor {node}" for node in range(size)]
    rows = [dict(zip(names, row, strict=True)) for row in table[WARM:].tolist()]
    gappy_rows = [{n: v for n, v in zip(names, row, strict=True) if v == v} for row in gappy[WARM:].tolist()]
    pandas, polars = (
        pd.DataFrame(table[WARM:], columns=names),
        pl.DataFrame(table[WARM:], names, orient="row"),
    )
    times = np.arange(len(table), dtype=float)

    def timed(
        work: Callable[[GraphLearner], object], warm: np.ndarray = table, **parameters: object
    ) -> float:
        def once() -> float:
            learner = GraphLearner(**parameters)
            deque(learner.track(warm[:WARM], times[:WARM], nodes=names), maxlen=0)
            return seconds(lambda: (work(learner), learner.graph))

        return min(once() for _ in range(3)) / TIMED

    def learn(source: np.ndarray) -> Callable[[GraphLearner], object]:
        return lambda learner: learner.learn_many(source[WARM:], times[WARM:], names)

    def track(source: np.ndarray) -> Callable[[GraphLearner], object]:
        return lambda learner: deque(learner.track(source[WARM:], times[WARM:], nodes=names), maxlen=0)

    def read_each(learner: GraphLearner) -> None:
        deque(((learner.learn_one(row), learner.graph) for row in rows), maxlen=0)

    return {
        "`learn_many`, array": timed(learn(table)),
        "`learn_many`, pandas": timed(lambda learner: learner.learn_many(pandas)),
        "`learn_many`, Polars": timed(lambda learner: learner.learn_many(polars)),
        "`learn_many`, 20% missing": timed(learn(gappy), gappy),
        "`learn_many`, `window=256`": timed(learn(table), window=256),
        "`learn_one`": timed(lambda learner: deque(map(learner.learn_one, rows), maxlen=0)),
        "`learn_one`, 20% of keys absent": timed(
            lambda learner: deque(map(learner.learn_one, gappy_rows), 0), gappy
        ),
        "`learn_one`, then `graph`": timed(read_each),
        "`track`": timed(track(table)),
        "`track`, 20% missing": timed(track(gappy), gappy),
        "`track`, `window=256`": timed(track(table), window=256),
        "`track`, half-life as a duration": timed(track(table), half_life=timedelta(seconds=500)),
        "`track`, the first 1024 samples": fastest(lambda: deque(GraphLearner().track(table[:WARM]), 0))[0]
        / WARM,
    }


def checkpoint(size: int, path: Path) -> dict[str, float]:
    learner = GraphLearner()
    learner.learn_many(Scenario(geometric(size), [], 256).table(256))
    times = fastest(lambda: learner.save(path), lambda: GraphLearner.load(path))
    return dict(zip(("one `save`", "one `load`"), times, strict=True))


def growth(size: int) -> float:
    rng, learner = np.random.default_rng(0), GraphLearner()
    rows = [dict(enumerate(rng.normal(size=count).tolist())) for count in range(10, size + 1)]
    return seconds(lambda: (deque(map(learner.learn_one, rows), maxlen=0), learner.graph))


def start_up(folder: Path) -> dict[str, float]:
    np.savetxt(folder / "small.csv", Scenario(geometric(30), [], 700).table(700), "%.4f", ",")
    environment = {**os.environ, "NUMBA_CACHE_DIR": str(folder / "kernels")}

    def command(*words: object) -> Callable[[], object]:
        line = [sys.executable, "-P", "-m", "streamgl", *map(str, words)]
        return lambda: subprocess.run(line, env=environment, check=True, capture_output=True)

    small = command("track", folder / "small.csv", "--no-header")
    first = seconds(small)
    times = [first, *fastest(small, command("--help"))]
    return dict(
        zip(
            ("the first run, which compiles", "`streamgl track`, 700 x 30", "`streamgl --help`"),
            times,
            strict=True,
        )
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        columns = [per_sample(size) | checkpoint(size, Path(folder) / "state") for size in SIZES]
        print_header("a sample", *(f"N = {size}" for size in SIZES))
        for name in columns[0]:
            print_row(name, *(duration(column[name]) for column in columns))
        print_header("once", "time")
        grown = {f"growing from 10 to {size} nodes, one a sample": growth(size) for size in (1000, 2000)}
        for name, time in (grown | start_up(Path(folder))).items():
            print_row(name, duration(time))


if __name__ == "__main__":
    main()
