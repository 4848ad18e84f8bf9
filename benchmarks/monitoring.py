"""The figures of docs/monitoring.md, and the cost of monitoring beside `track`.

    python -m benchmarks.monitoring [auc alerts faults changes recovery recordings cost]

The public data sets are read from the folder that STREAMGL_DATA names. The seeds are not those on which the
monitor's constants were chosen. It exits with status 1 if monitoring costs more than twice `track`.
"""

import math
import sys
from collections import deque
from collections.abc import Callable, Iterator
from functools import cache

import click
import numpy as np
from river import anomaly, preprocessing
from scipy.io import loadmat
from sklearn.metrics import roc_auc_score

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
SCORED_FROM = 100
TARGET = 2.0


def seeds(count: int) -> range:
    return range(FIRST_SEED, FIRST_SEED + count)


@cache
def recording(name: str) -> Floats:
    folder = data_folder()
    if folder is None:
        raise click.ClickException("set STREAMGL_DATA to the folder of the public data sets")
    if name == "ECoG":
        parts = (loadmat(folder / f"ecog/sz3_{part}_clean.mat")[f"{part}_eeg_raw"] for part in ("pre", "ict"))
        return np.vstack(list(parts))
    if name.startswith("Tennessee"):
        return np.loadtxt(folder / f"tennessee_eastman/{name.split()[-1]}_te.dat")
    return {"Molene": data.molene, "Los Angeles": data.los_angeles}[name](folder).table


def of_type(events: list[Event], kind: str) -> list[Event]:
    return [event for event in events if event.type == kind]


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
    cases = ("Molene", 40, 12), ("Los Angeles", 4, 60), ("Tennessee d00", 10, 20), ("ECoG", 2, 100)
    for name, runs, count in cases:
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
        print_row(name, f"{mean:.3f}", *(f"{value:.2f}" for value in (min(rows)[0], *rest)))


def alerts() -> None:
    """Alarms raised per 1000 samples of untouched data."""
    print_header("data", "sensors", "samples", *STRICTNESS)
    tables = {name: recording(name)[:4000] for name in ("Molene", "Los Angeles", "Tennessee d00", "ECoG")}
    for correlation in (0.0, 0.9):
        scenario = Scenario(geometric(100, seed=FIRST_SEED), correlation=correlation, seed=FIRST_SEED)
        tables[f"simulated, correlation {correlation:g}"] = scenario.table(50_000)
    for name, table in tables.items():
        runs = (Monitor(sensitivity=sensitivity).learn_many(table) for sensitivity in STRICTNESS)
        raised = (len(events) - len(of_type(events, "sensor_recovered")) for events in runs)
        print_row(name, *table.shape[::-1], *(f"{1000 * count / len(table):.2f}" for count in raised))


def faults(runs: int = 20, start: int = 450) -> None:
    """The share of single faults whose alarm names the sensor, the median delay, and alarms that it adds."""
    cases = [("bias", 1), ("bias", 3), ("drift", 3), ("noise", 3), ("stuck", 1)]
    print_header(
        "data",
        "sensitivity",
        *(kind if kind == "stuck" else f"{kind} {size}" for kind, size in cases),
        "others blamed",
    )
    simulated = Scenario(geometric(100, seed=FIRST_SEED), seed=FIRST_SEED).table(700)
    for name, table in {
        "simulated": simulated,
        **{n: recording(n)[:700] for n in ("Molene", "Los Angeles")},
    }.items():
        for sensitivity in STRICTNESS:
            untouched = {
                event.nodes for event in of_type(Monitor(None, sensitivity).learn_many(table), "sensor_fault")
            }
            cells, blamed = [], 0
            for kind, size in cases:
                delays = []
                for seed in seeds(runs):
                    node = int(np.random.default_rng(seed).integers(table.shape[1]))
                    fault = Fault(kind, node, start, 200, size * (-1) ** seed)
                    events = Monitor(None, sensitivity).learn_many(damage(table, [fault], seed=seed).table)
                    raised = [event for event in of_type(events, "sensor_fault") if event.n_samples > start]
                    delays += [event.n_samples - start for event in raised if event.nodes == (node,)][:1]
                    blamed += len({event.nodes for event in raised} - untouched - {(node,)})
                cells.append(f"{len(delays) / runs:.0%} in {median(delays)}" if delays else "0%")
            print_row(name, sensitivity, *cells, blamed)


def changes(runs: int = 200, after: int = 300) -> None:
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
    for name in ("Molene", "Los Angeles", "Tennessee d00", "ECoG"):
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


def recovery(runs: int = 20, at: int = 2000, every: int = 10) -> None:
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


def half_space_trees(table: Floats) -> Floats:
    model = preprocessing.MinMaxScaler() | anomaly.HalfSpaceTrees(seed=FIRST_SEED)
    scores = []
    for row in table.tolist():
        sample = dict(enumerate(row))
        scores.append(model.score_one(sample))
        model.learn_one(sample)
    return np.array(scores)


def recordings(trained: int = 500, soon: int = 100) -> None:
    """The AUC is of one score a sample, in telling samples after the onset from those before it.

    A faulty run of the plant follows the normal one, so that both models have seen enough normal running.
    """
    print_header(
        "recording", "model", f"AUC, first {soon}", "AUC, all", "alarms before", "after", "first five"
    )
    plant = recording("Tennessee d00")
    cases = {
        name: (np.vstack([plant, recording(name)]), len(plant) + 160)
        for name in ("Tennessee d01", "Tennessee d14")
    }
    for name, (table, onset) in (cases | {"ECoG": (recording("ECoG"), 4000)}).items():
        monitor, faulty = Monitor(), np.arange(len(table)) >= onset
        events = [event for event in monitor.learn_many(table) if event.type != "sensor_recovered"]
        after = [event for event in events if event.n_samples > onset]
        first = ", ".join(
            f"{event.nodes[0] + 1 if event.type == 'sensor_fault' else 'change'} (+{event.n_samples - onset})"
            for event in after[:5]
        )
        for model, scores, alarms in (
            (
                "Monitor",
                np.nan_to_num(monitor.last_block.scores).max(axis=1),
                (len(events) - len(after), len(after), first),
            ),
            ("HalfSpaceTrees", half_space_trees(table), ("",) * 3),
        ):
            areas = (roc_auc_score(faulty[trained:end], scores[trained:end]) for end in (onset + soon, None))
            print_row(name, model, *(f"{area:.2f}" for area in areas), *alarms)


def cost() -> None:
    print_header(
        "nodes", "track", "Monitor.learn_many", "ratio", "learn_one and graph", "Monitor.learn_one", "ratio"
    )
    worst = max(_cost_at(100, 5000), _cost_at(1000, 1000))
    if worst > TARGET:
        sys.exit(f"monitoring costs {worst:.1f} times as much as tracking; the target is {TARGET:g}")


def _cost_at(size: int, count: int) -> float:
    table = Scenario(geometric(size, seed=FIRST_SEED), seed=FIRST_SEED).table(count)
    samples, learner, monitor = [dict(enumerate(row)) for row in table.tolist()], GraphLearner(), Monitor()
    times = fastest(
        lambda: deque(learner.track(table), maxlen=0),
        lambda: monitor.learn_many(table),
        lambda: deque((learner.learn_one(sample) or learner.graph for sample in samples), maxlen=0),
        lambda: deque(map(monitor.learn_one, samples), maxlen=0),
    )
    each, ratios = [duration(time / count) for time in times], (times[1] / times[0], times[3] / times[2])
    print_row(size, *each[:2], f"{ratios[0]:.2f}", *each[2:], f"{ratios[1]:.2f}")
    return max(ratios)


PARTS = {part.__name__: part for part in (auc, alerts, faults, changes, recovery, recordings, cost)}


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
def main(parts: tuple[str, ...]) -> None:
    for name in parts or PARTS:
        PARTS[name]()


if __name__ == "__main__":
    main()
