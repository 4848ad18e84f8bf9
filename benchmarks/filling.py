"""How well gaps are filled, beside the rivals, on public recordings.

python -m benchmarks.filling [--quick]
"""

import argparse
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas

from benchmarks.common import data_folder, duration, fastest, print_header, print_row
from streamgl import GraphLearner, fill, fill_with_errors
from streamgl.arrays import Flags, Floats
from streamgl.simulations.experiments.data import los_angeles, molene


class Case(NamedTuple):
    name: str
    table: Floats
    truth: Floats
    is_scored: Flags


def cases(folder: Path) -> Iterator[Case]:
    """AQI-36 as published. Elsewhere 25% of points go, or 5% and failures of 12 to 48 samples."""
    table, truth = (
        pandas.read_csv(folder / f"beijing/pm25_{name}.txt", index_col=0, parse_dates=True)
        for name in ("missing", "ground")
    )
    is_scored = (table.isna() & truth.notna()).to_numpy() & (truth.index.month.to_numpy() % 3 == 0)[:, None]
    yield Case("AQI-36", table.to_numpy(), truth.to_numpy(), is_scored)
    random = np.random.default_rng(101)
    for name, read in ("Molene", molene), ("Los Angeles", los_angeles):
        truth = read(folder).table
        points, blocks = random.random(truth.shape) < 0.25, random.random(truth.shape) < 0.05
        for row, column in np.argwhere(random.random(truth.shape) < 0.0015):
            blocks[row : row + random.integers(12, 49), column] = True
        for pattern, is_hidden in ("points", points), ("blocks", blocks):
            yield Case(f"{name}, {pattern}", np.where(is_hidden, np.nan, truth), truth, is_hidden)


def interpolated(table: Floats) -> Floats:
    return np.asarray(pandas.DataFrame(table).interpolate(limit_direction="both"))


def iteratively_imputed(table: Floats) -> Floats:
    from sklearn.experimental import enable_iterative_imputer  # noqa: F401
    from sklearn.impute import IterativeImputer

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return np.asarray(IterativeImputer(random_state=0).fit_transform(table))


def from_the_past(case: Case) -> tuple[Floats, float]:
    """`fill_one` on each scored row before it is learned; and the mean time of a call."""
    learner, filled, spent = GraphLearner(), np.full(case.table.shape, np.nan), 0.0
    rows = np.flatnonzero(case.is_scored.any(axis=1))
    for row in rows[rows > 0].tolist():
        learner.learn_many(case.table[learner.n_samples : row])
        assert learner.nodes  # which learns the samples that were waiting, so that they are not timed
        started = time.perf_counter()
        sample = learner.fill_one(dict(enumerate(case.table[row].tolist())))
        spent += time.perf_counter() - started
        filled[row] = [sample[column] for column in range(filled.shape[1])]
    return filled, spent / len(rows)


def error(case: Case, filled: Floats) -> str:
    return f"{np.nanmean(np.abs(filled - case.truth)[case.is_scored]):#.4g}"


def timed(method: Callable[[Floats], Floats], case: Case) -> tuple[str, str]:
    started = time.perf_counter()
    return error(case, method(case.table)), duration(time.perf_counter() - started)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--quick", action="store_true", help="no IterativeImputer beyond 100 nodes, which takes minutes"
    )
    is_quick, folder = parser.parse_args().quick, data_folder()
    if folder is None:
        parser.error("STREAMGL_DATA must name the folder of public data sets")
    every_case = list(cases(folder))
    print_header(
        "mean absolute error",
        "fill",
        "interpolation",
        "IterativeImputer",
        "time of fill",
        "of the imputer",
        "within the 90% interval",
    )
    for case in every_case:
        filled, errors = fill_with_errors(case.table)
        covered = (np.abs(filled - case.truth) <= 1.645 * errors)[case.is_scored].mean()
        rival = ("-", "-") if is_quick and case.table.shape[1] > 100 else timed(iteratively_imputed, case)
        (spent,) = fastest(lambda table=case.table: fill(table), rounds=3)  # type: ignore[misc]
        plain = error(case, interpolated(case.table))
        print_row(
            case.name, error(case, filled), plain, rival[0], duration(spent), rival[1], f"{covered:.0%}"
        )

    print_header("from the past alone", "fill_one", "the last reading", "time of a call")
    for case in every_case:
        filled, spent = from_the_past(case)
        held = pandas.DataFrame(case.table).ffill().to_numpy()
        print_row(case.name, error(case, filled), error(case, held), duration(spent))


if __name__ == "__main__":
    main()
