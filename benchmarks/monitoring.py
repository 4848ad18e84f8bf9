"""The figures of docs/monitoring.md. It exits with status 1 if a target is missed.

    python -m benchmarks.monitoring [faults sensitivities incidents auc changes recovery cost]

The public data sets are read from the folder that STREAMGL_DATA names. The seeds are not those on which the
monitor's constants were chosen.
"""

import copy
import math
import sys
import tarfile
from collections import deque
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

import click
import numpy as np
import pandas as pd
from river import anomaly, preprocessing
from scipy.io import loadmat
from scipy.signal import lfilter
from sklearn.metrics import average_precision_score, roc_auc_score

from benchmarks.common import data_folder, duration, fastest, print_header, print_row
from streamgl import Event, GraphLearner, Monitor
from streamgl.arrays import Floats
from streamgl.monitor.events import STRICTNESS
from streamgl.simulations import (
    LABELS,
    Fault,
    Relocate,
    Rewire,
    Scenario,
    damage,
    edge_scores,
    erdos_renyi,
    geometric,
    random_faults,
    recovery_time,
)
from streamgl.simulations.experiments import data

FIRST_SEED = 1000
KINDS = ("bias", "drift", "stuck", "noise")
ALARMS = ("sensor_fault", "sensor_silent", "network_anomaly", "topology_change")
SCORED_FROM = 100
MOST_COST = 2.0  # monitoring over tracking
# The share of faults to catch. The last three took no part in choosing the constants.
CAUGHT = {
    "Molene": 0.75,
    "Beijing": 0.5,
    "Los Angeles": 0.3,
    "ECoG": 0.45,
    "Molene humidity": 0,
    "Beijing, later": 0,
    "ECoG seizure": 0,
}

missed: list[str] = []


def at_least(name: str, value: float, target: float, digits: int = 2) -> str:
    if round(value, digits) < target:
        missed.append(f"{name}: {value:.{digits}f} is under {target:g}")
    return f"{value:.{digits}f}"


def at_most(name: str, value: float, target: float) -> str:
    if value > target:
        missed.append(f"{name}: {value:.2f} is over {target:g}")
    return f"{value:.2f}"


def seeds(count: int) -> range:
    return range(FIRST_SEED, FIRST_SEED + count)


def folder() -> Path:
    if (found := data_folder()) is None:
        raise click.ClickException("set STREAMGL_DATA to the folder of the public data sets")
    return found


@cache
def recording(name: str) -> Floats:
    if name.startswith("ECoG"):
        part = "pre" if name == "ECoG" else "ict"
        return loadmat(folder() / f"ecog/sz3_{part}_clean.mat")[f"{part}_eeg_raw"]
    if name.startswith("Beijing"):
        year = pd.read_csv(folder() / "beijing/pm25_ground.txt", index_col=0)
        hours = year[:3000] if name == "Beijing" else year[3000:6000]
        return hours.interpolate(limit_direction="both").to_numpy()
    if name == "Molene humidity":
        with tarfile.open(folder() / "molene/RADOMEH.tar.gz") as archive:
            files = (archive.extractfile(member) for member in archive if member.isfile())
            parts = [pd.read_csv(file, na_values="mq", index_col=False, encoding="latin-1") for file in files]
        readings = pd.concat(part for part in parts if "u" in part)
        return readings.pivot_table("u", "date", "numer_sta").dropna(axis=1).to_numpy()
    if name == "Tennessee Eastman":
        return np.loadtxt(folder() / "tennessee_eastman/d00_te.dat")
    return {"Molene": data.molene, "Los Angeles": data.los_angeles}[name](folder()).table


def of_type(events: list[Event], *kinds: str) -> list[Event]:
    return [event for event in events if event.type in kinds]


def median(values: list[float]) -> str:
    middle = np.median(values) if values else math.inf
    return f"{middle:.0f}" if middle < math.inf else "none"


def simpler_scores(table: Floats, every: int = 8) -> Floats:
    """The plain neighbour residual, the precision-matrix residual and the z-score, from the past alone."""
    learner, scores = GraphLearner(), np.zeros((3, *table.shape))
    learner.learn_many(table[:SCORED_FROM])
    for start in range(SCORED_FROM, len(table), every):
        z = (table[: start + every] - learner.center) / learner.scale
        adjacency, now = learner.graph.adjacency, z[start:]
        covariance = np.cov(z[:start].T, aweights=2 ** (np.arange(-start, 0) / learner.half_life))
        precision = np.linalg.inv(covariance + 0.05 * np.eye(len(covariance)))
        plain = now - now @ adjacency / np.maximum(adjacency.sum(axis=0), 1e-12)
        scores[:, start : start + every] = plain, now @ precision / np.sqrt(precision.diagonal()), now
        learner.learn_many(table[start : start + every])
    return np.abs(np.nan_to_num(scores))


def auc() -> None:
    print_header("data", "monitor", "worst run", *KINDS, "plain residual", "precision matrix", "own z-score")
    cases = (
        ("Molene", 40, 12, 0.933),
        ("Los Angeles", 4, 60, 0.878),
        ("Tennessee Eastman", 10, 20, 0.829),
        ("ECoG", 2, 100, 0.834),
    )
    for name, runs, count, target in cases:
        table, rows = recording(name)[:4000], []
        for seed in seeds(runs):
            faults = random_faults(
                range(table.shape[1]), len(table), count, KINDS, after=SCORED_FROM, seed=seed
            )
            damaged, labels = damage(table, faults, seed=seed)
            monitor = Monitor()
            monitor.learn_many(damaged)  # its scores are those of score_nodes before each learn_one
            everything = np.concatenate(
                [np.nan_to_num(monitor.last_block.scores)[None], simpler_scores(damaged)]
            )
            (scores, *others), labels = (
                everything[:, SCORED_FROM:].reshape(4, -1),
                labels[SCORED_FROM:].ravel(),
            )
            among = [np.isin(labels, (0, LABELS.index(kind))) for kind in KINDS]
            by_kind = [roc_auc_score(labels[chosen] > 0, scores[chosen]) for chosen in among]
            rows.append(
                [roc_auc_score(labels > 0, scores), *by_kind, *(roc_auc_score(labels > 0, s) for s in others)]
            )
        mean, *rest = np.mean(rows, axis=0)
        print_row(
            name,
            at_least(f"{name}, AUC", mean, target, 3),
            *(f"{value:.2f}" for value in (min(rows)[0], *rest)),
        )


def share_caught(table: Floats, sensitivity: str, n_faults: int = 90) -> Floats:
    """A fifth of the sensors get a bias, a drift or noise, for 100 samples of the second half."""
    half, size = len(table) // 2, min(table.shape[1] // 5, 24)
    trained, caught = Monitor(sensitivity=sensitivity), [[], [], []]
    trained.learn_many(table[:half])
    for seed in seeds(math.ceil(n_faults / size)):
        rng = np.random.default_rng(seed)
        kinds = [("bias", 1), ("drift", 2), ("noise", 1)]
        injected = {
            Fault(kind, node, int(rng.integers(half, len(table) - 100)), 100, height * rng.choice([-1, 1])): k
            % 3
            for k, node in enumerate(rng.permutation(table.shape[1])[:size].tolist(), start=seed)
            for kind, height in [kinds[k % 3]]
        }
        monitor = trained.clone(include_attributes=True)
        raised = of_type(monitor.learn_many(damage(table, injected, seed=seed).table[half:]), "sensor_fault")
        for fault, k in injected.items():
            caught[k].append(
                any(fault.node in e.nodes and fault.start < e.n_samples <= fault.stop for e in raised)
            )
    return np.mean([np.mean(hits) for hits in caught]), *map(np.mean, caught)


def faults() -> None:
    """Faults caught; then, untouched, alarms in 10,000 readings and the share of sensor-time in alarm."""
    print_header("data", "caught", "bias", "drift", "noise", "alarms", "in the second half", "% in alarm")
    for name, target in CAUGHT.items():
        table, monitor = recording(name), Monitor()
        overall, *by_kind = share_caught(table, "normal")
        raised = of_type(monitor.learn_many(table), *ALARMS)
        later = [event for event in raised if event.n_samples > len(table) // 2]
        print_row(
            name,
            at_least(f"{name}, caught", overall, target),
            *(f"{share:.2f}" for share in by_kind),
            at_most(f"{name}, alarms", 1e4 * len(raised) / table.size, 1),
            at_most(f"{name}, later alarms", 2e4 * len(later) / table.size, 1),
            at_most(f"{name}, % in alarm", 100 * monitor.last_block.alarmed.mean(), 1),
        )


def sensitivities() -> None:
    print_header("data", *(f"{level}: caught, alarms" for level in STRICTNESS))
    tables = {name: recording(name) for name in ("Molene", "Los Angeles")}
    for correlation in (0.0, 0.9):
        scenario = Scenario(geometric(100, seed=FIRST_SEED), correlation=correlation, seed=FIRST_SEED)
        tables[f"simulated, correlation {correlation:g}"] = scenario.table(10_000)
    for name, table in tables.items():
        cells = []
        for level in STRICTNESS:
            raised = of_type(Monitor(sensitivity=level).learn_many(table), *ALARMS)
            cells.append(
                f"{share_caught(table[:2016], level, 48)[0]:.2f}, {1e4 * len(raised) / table.size:.2f}"
            )
        print_row(name, *cells)


def changes(runs: int = 100, after: int = 300) -> None:
    print_header("change", "within 50", f"within {after}", "median delay", "raised twice", "false in 10,000")
    cases: dict[str, tuple[Callable[..., object], Callable[..., object]]] = {
        "geometric, 10% of edges rewired": (lambda seed: geometric(100, seed=seed), Rewire),
        "Erdos-Renyi, 10% of edges rewired": (lambda seed: erdos_renyi(100, 0.1, seed), Rewire),
        "geometric, 10% of sensors moved": (
            lambda seed: geometric(100, seed=seed),
            lambda at: Relocate(at, 0.1),
        ),
        "geometric, all sensors moved": (lambda seed: geometric(100, seed=seed), Relocate),
    }
    for name, (network, change) in cases.items():
        delays, twice, false, steady = [], 0, 0, 0
        for seed in seeds(runs):
            at = 1000 + seed % 128
            table = Scenario(network(seed), [change(at)], seed=seed).table(at + after)
            times = [
                event.n_samples - at for event in of_type(Monitor().learn_many(table), "topology_change")
            ]
            found = [time for time in times if time > 0]
            delays.append(min(found, default=math.inf))
            twice, false, steady = twice + (len(found) > 1), false + len(times) - len(found), steady + at
        shares = (f"{np.mean(np.array(delays) <= limit):.1%}" for limit in (50, after))
        print_row(name, *shares, median(delays), f"{twice / runs:.1%}", f"{1e4 * false / steady:.2f}")
    print_header("columns shuffled halfway", "found, of 10", "median delay")
    for name in ("Molene", "Los Angeles", "Tennessee Eastman", "ECoG"):
        for units, table in _in_both_units(recording(name)[:4000]):
            at, delays = len(table) // 2, []
            for seed in seeds(10):
                shuffled = np.vstack(
                    [table[:at], np.random.default_rng(seed).permutation(table[at : at + after], axis=1)]
                )
                events = of_type(Monitor().learn_many(shuffled), "topology_change")
                delays += [event.n_samples - at for event in events if event.n_samples > at][:1]
            print_row(f"{name}, {units}", len(delays), median(delays))


def _in_both_units(table: Floats) -> Iterator[tuple[str, Floats]]:
    yield "standardised", (table - table.mean(axis=0)) / table.std(axis=0)
    yield "raw", table


def recovery(runs: int = 10, at: int = 2000, every: int = 10) -> None:
    print_header("model", "F1 while steady", "samples to regain 0.8, median", "worst")
    for model_of in (Monitor, GraphLearner):
        steady, times = [], []
        for seed in seeds(runs):
            scenario, model = Scenario(geometric(100, seed=seed), [Relocate(at)], seed=seed), model_of()
            table, ends, scores = scenario.table(at + 1500), range(at + every, at + 1500, every), []
            model.learn_many(table[:at])
            steady.append(edge_scores(model.graph, scenario.graph_at(0)).f1)
            for end in ends:
                model.learn_many(table[end - every : end])
                scores.append(edge_scores(model.graph, scenario.graph_at(at)).f1)
            times.append(recovery_time(ends, scores, at, 0.8))
        print_row(model_of.__name__, f"{np.mean(steady):.3f}", median(times), max(times))


def by_monitor(normal: Floats, runs: list[Floats]) -> Iterator[Floats]:
    trained = Monitor()
    trained.learn_many(normal)
    for run in runs:
        monitor = trained.clone(include_attributes=True)
        monitor.learn_many(run)
        yield monitor.last_block.overall  # `score_one` before each `learn_one`


def by_mahalanobis(normal: Floats, runs: list[Floats]) -> Iterator[Floats]:
    """Fitted once to all the normal samples, a little shrunk, and smoothed over four."""
    center, scale = normal.mean(axis=0), np.where(normal.std(axis=0) > 0, normal.std(axis=0), 0.01)
    precision = np.linalg.inv(np.cov((normal - center) / scale, rowvar=False) + 0.01 * np.eye(len(scale)))
    for run in runs:
        z = (run - center) / scale
        yield lfilter([0.25], [1, -0.75], (z @ precision * z).sum(axis=1))


def by_half_space_trees(normal: Floats, runs: list[Floats]) -> Iterator[Floats]:
    """River's defaults. It remembers two windows of 250, so it is trained on the last 1000 samples."""
    trained = preprocessing.MinMaxScaler() | anomaly.HalfSpaceTrees(seed=FIRST_SEED)
    for row in normal[-1000:].tolist():
        trained.learn_one(dict(enumerate(row)))
    for run in runs:
        model, scores = copy.deepcopy(trained), []
        for sample in (dict(enumerate(row)) for row in run.tolist()):
            scores.append(model.score_one(sample))
            model.learn_one(sample)
        yield np.array(scores)


def incidents() -> None:
    """AUC-PR without point adjustment; and the share of faulty samples above 99% of a normal run's."""
    servers = [dict(np.load(path)) for path in sorted(folder().glob("smd/*.npz"))]
    year, attacked = (
        pd.read_csv(folder() / f"batadal/BATADAL_dataset0{n}.csv.gz").iloc[:, 1:-1].to_numpy(float)
        for n in (3, 4)
    )
    attacks = pd.read_csv(folder() / "batadal/labels_dataset04.csv")["attack"] > 0
    plant = np.load(folder() / "tennessee_eastman/all_runs.npz")
    print_header("score", "SMD", "BATADAL", "Tennessee Eastman")
    rivals = {
        "`score_one`": by_monitor,
        "Mahalanobis": by_mahalanobis,
        "`HalfSpaceTrees`": by_half_space_trees,
    }
    for name, scorer in rivals.items():
        areas = [
            average_precision_score(s["label"], *scorer(s["train"].astype(float), [s["test"].astype(float)]))
            for s in servers
        ]
        normal, *faulty = scorer(plant["train"], [plant[f"d{number:02}"] for number in range(22)])
        figures = {
            ("SMD", 0.45): np.mean(areas),
            ("BATADAL", 0.8): average_precision_score(attacks, *scorer(year, [attacked])),
            ("Tennessee Eastman", 0.8): np.mean([run[160:] > np.quantile(normal, 0.99) for run in faulty]),
        }
        print_row(
            name, *(at_least(n, v, target * (scorer is by_monitor)) for (n, target), v in figures.items())
        )


def cost() -> None:
    print_header(
        "nodes", "track", "Monitor.learn_many", "ratio", "learn_one and graph", "Monitor.learn_one", "ratio"
    )
    _cost_at(100, 5000)
    _cost_at(1000, 1000)


def _cost_at(size: int, count: int) -> None:
    table = Scenario(geometric(size, seed=FIRST_SEED), seed=FIRST_SEED).table(count)
    samples, learner, monitor = [dict(enumerate(row)) for row in table.tolist()], GraphLearner(), Monitor()
    times = fastest(
        lambda: deque(learner.track(table), maxlen=0),
        lambda: monitor.learn_many(table),
        lambda: deque((learner.learn_one(sample) or learner.graph for sample in samples), maxlen=0),
        lambda: deque(map(monitor.learn_one, samples), maxlen=0),
    )
    each = [duration(time / count) for time in times]
    many = at_most(f"{size} nodes, learn_many over tracking", times[1] / times[0], MOST_COST)
    one = at_most(f"{size} nodes, learn_one over tracking", times[3] / times[2], MOST_COST)
    print_row(size, *each[:2], many, *each[2:], one)


PARTS = {part.__name__: part for part in (faults, sensitivities, incidents, auc, changes, recovery, cost)}


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
def main(parts: tuple[str, ...]) -> None:
    for name in parts or PARTS:
        PARTS[name]()
    if missed:
        sys.exit("missed:\n" + "\n".join(missed))


if __name__ == "__main__":
    main()
