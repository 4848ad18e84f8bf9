"""streamgl beside its peers, through the public interface and under default settings.

    python -m benchmarks.speed [real] [solve] [track] [learn] [--seed S]

The seed is fresh unless given. Rows on real data need STREAMGL_DATA, and the rows against
graph-structure-learning need `pip install --no-deps graph-structure-learning`.
"""

import argparse
import importlib.util
import math
import secrets
import time
from collections import deque
from collections.abc import Callable, Iterator
from datetime import timedelta
from typing import Any

import numpy as np
from river import covariance
from scipy.linalg import blas
from scipy.spatial.distance import pdist, squareform

from benchmarks.common import data_folder, duration, fastest, print_header, print_row, seconds
from streamgl import GraphLearner, learn_graph, solve
from streamgl.arrays import Floats
from streamgl.simulations import Scenario, block_model, distance_to_optimum, erdos_renyi, geometric, optimum
from streamgl.simulations.baselines import FDPG, CertifiedFDPG, FusedOnlineDPG, OnlineDPG, trace
from streamgl.simulations.experiments import data
from streamgl.simulations.measures import relative_error
from streamgl.simulations.network import Network

CAP = 40.0  # seconds, for a peer that does not reach the error
WARM, TIMED, ROUNDS = 1000, 512, 3
GAMMA = 1 - 2 ** (-1 / 500)


def signals(network: Network, n_samples: int, seed: int) -> Floats:
    return Scenario(network, [], n_samples, seed=seed).table(n_samples)


def report(work: str, peer: str, ours: float, theirs: float, target: float | None, errors: str = "") -> None:
    verdict = "" if target is None else f"{target:g}x" + ("" if theirs >= target * ours else " MISSED")
    ratio = theirs / ours
    shown = f"{ratio:,.0f}x" if ratio >= 20 else f"{ratio:.1f}x"
    print_row(work, peer, duration(ours), duration(theirs), shown, verdict, errors)


def header(per: str) -> None:
    print_header("work", "peer", f"ours, {per}", "peer's", "ratio", "target", "errors: ours, peer's")


def real_networks(seed: int) -> None:
    if (folder := data_folder()) is None:
        return
    kinds = "first samples", "20% missing", "`window=256`", "a duration"
    print_header("recording", "rival", "`track`", "ratio", "`learn_one`, `graph`", "ratio", *kinds)
    beijing = np.genfromtxt(folder / "beijing/pm25_ground.txt", delimiter=",", skip_header=1)[:, 1:]
    real_network("Molene", data.molene(folder).table, 300, (3, 1), seed)
    real_network("Beijing", beijing, WARM, (3, 1), seed)
    real_network("Tennessee Eastman", np.loadtxt(folder / "tennessee_eastman/d00_te.dat"), 300, (3, 1), seed)
    real_network("ECoG", data.ecog(folder).table, WARM, (3, 1), seed)
    real_network("Los Angeles", data.los_angeles(folder).table, WARM, (9, 3), seed)


def real_network(name: str, table: Floats, warm: int, targets: tuple[float, float], seed: int) -> None:
    """The rival gets the samples standardised and without gaps, and our alpha."""
    table = np.ascontiguousarray(table[: warm + WARM])
    gappy = np.where(np.random.default_rng(seed).random(table.shape) < 0.2, np.nan, table)
    rows, times = [dict(enumerate(row)) for row in table[warm:].tolist()], np.arange(float(len(table)))
    scores = np.nan_to_num((table - np.nanmean(table, axis=0)) / np.nanstd(table, axis=0))
    learner = GraphLearner()
    learner.learn_many(table)
    alpha = learner.graph.alpha

    def rival() -> float:
        method = CertifiedFDPG(table.shape[1], alpha, alpha, GAMMA)
        deque(map(method.update, scores[:warm]), maxlen=0)
        return seconds(lambda: method.follow(scores[warm:])) / len(rows)

    def ours(source: Floats = table, one_by_one: bool = False, **parameters: Any) -> float:
        learner = GraphLearner(**parameters)
        before, after = np.split(times, [warm]) if "half_life" in parameters else (None, None)
        deque(learner.track(source[:warm], before), maxlen=0)
        if one_by_one:
            return mean_time((learner.learn_one(row), learner.graph) for row in rows)
        return mean_time(learner.track(source[warm:], after))

    works: list[Callable[[], float]] = [
        rival,
        ours,
        lambda: ours(one_by_one=True),
        lambda: mean_time(GraphLearner().track(table[:WARM])),
        lambda: ours(gappy),
        lambda: ours(window=256),
        lambda: ours(half_life=timedelta(seconds=500)),
    ]
    rounds = [[work() for work in works] for _ in range(2 if table.shape[1] > 100 else 7)]
    theirs, *best = np.min(rounds, axis=0).tolist()
    cells = [
        (
            duration(spent),
            f"{theirs / spent:.1f}x" + ("" if theirs >= target * spent else f", under {target}x"),
        )
        for spent, target in zip(best, targets, strict=False)
    ]
    print_row(
        f"{name}, N = {table.shape[1]}", duration(theirs), *cells[0], *cells[1], *map(duration, best[2:])
    )


def cold_solves(seed: int) -> None:
    header("a solve")
    cases: list[tuple[str, Network, float, float | None]] = [
        ("block model, N = 66", block_model([33, 33], 0.3, 0.05, seed), 10, None),
        ("geometric, N = 400", geometric(400, seed=seed), 6, 150),
        ("block model, N = 400", block_model([200, 200], 0.04, 0.005, seed), 9, 150),
        ("block model, N = 400", block_model([200, 200], 0.3, 0.05, seed), 70, 5),
    ]
    if data_folder():
        cases.append(("Minnesota, N = 2642", data.minnesota(data_folder()), 6, 1000))
    for name, network, degree, target in cases:
        cold_solve(f"{name}, degree {degree}", signals(network, 1000, seed), degree, target)


def cold_solve(name: str, table: Floats, degree: float, target: float | None) -> None:
    e = pdist(table.T, "sqeuclidean") / len(table)
    e /= learn_graph(table, degree, standardize=False).alpha
    exact = optimum(e)
    (ours,) = fastest(lambda: solve(e), rounds=15)
    error = relative_error(solve(e).graph, exact)
    errors, spent = trace(FDPG(e, restart=50), exact, max_iter=10**6, max_seconds=CAP)
    report(name, "restarted FDPG", ours, spent[-1], target, f"{error:.0e}, {errors[-1]:.0e}")
    if importlib.util.find_spec("graph_learn"):
        theirs, their_error = primal_dual_package(e, exact)
        report(name, "graph-structure-learning", ours, theirs, 20, f"{error:.0e}, {their_error:.0e}")


def primal_dual_package(e: Floats, exact: Floats) -> tuple[float, float]:
    """The time of the longest run that still misses 1e-6, so a lower bound; and its error."""
    from graph_learn.smooth_learning import gsp_learn_graph_log_degrees

    spent, error, iterations = 0.0, math.inf, 20
    while spent < CAP / 8:
        started = time.perf_counter()
        found = gsp_learn_graph_log_degrees(e, 1, 1, maxit=iterations, tol=0, edge_tol=0)
        run = time.perf_counter() - started
        if (reached := relative_error(squareform(found, checks=False), exact)) <= 1e-6:
            break
        spent, error, iterations = run, reached, iterations * 3 // 2
    return spent, error


def tracking(seed: int) -> None:
    header("a sample")
    length = WARM + TIMED * ROUNDS
    cases: list[tuple[str, Floats, float, float | None, float | None]] = [
        ("geometric, N = 100", signals(geometric(100, seed=seed), length, seed), 6, 3, None),
        ("geometric, N = 1000", signals(geometric(1000, seed=seed), length, seed), 6, 25, 2.5),
        ("Erdos-Renyi, N = 1000", signals(erdos_renyi(1000, 0.008, seed), length, seed), 8, 4, 1),
    ]
    if data_folder():
        cases.append(("Minnesota, N = 2642", signals(data.minnesota(data_folder()), length, seed), 6, 100, 6))
    for case in cases:
        track(*case)


def track(name: str, table: Floats, degree: float, target: float | None, fused_target: float | None) -> None:
    """All methods follow the same stream, which the peers get already standardised and with our alpha."""
    stretches = np.array_split(table[WARM:], ROUNDS)
    learner = GraphLearner(degree)
    deque(learner.track(table[:WARM]), maxlen=0)
    alpha = learner.graph.alpha
    scores = (table - table.mean(axis=0)) / table.std(axis=0)
    fused = FusedOnlineDPG(table.shape[1], alpha, alpha, GAMMA)
    deque(map(fused.update, scores[:WARM]), maxlen=0)
    plain = OnlineDPG(table.shape[1], alpha, alpha, GAMMA)
    ours, theirs, fused_times, start = [], [], [], WARM
    for stretch in stretches:
        rows, start = scores[start : start + len(stretch)], start + len(stretch)
        ours.append(mean_time(learner.track(stretch)))
        fused_times.append(mean_time(map(fused.update, rows)))
        # Its iterates are the fused loop's, so a few samples are enough to time it.
        theirs.append(mean_time(map(plain.update, rows[: max(10, 20_000_000 // table.shape[1] ** 2)])))
    error = distance_to_optimum(learner.graph, learner.distances)
    their_error = relative_error(fused.method.w, optimum(fused.distances, alpha, alpha))
    errors = f"{error:.0e}, {their_error:.0e}"
    report(name, "online DPG", float(np.median(ours)), float(np.median(theirs)), target, errors)
    report(
        name, "online DPG, fused", float(np.median(ours)), float(np.median(fused_times)), fused_target, errors
    )


def mean_time(steps: Iterator[object]) -> float:
    counted: list[int] = []
    return seconds(lambda: counted.append(sum(1 for _ in steps))) / counted[0]


def learning(seed: int) -> None:
    header("a sample")
    for size in (50, 200):
        names = [f"sensor {node}" for node in range(size)]
        rows = [
            dict(zip(names, row, strict=True))
            for row in signals(geometric(size, seed=seed), 4096, seed).tolist()
        ]
        ours, theirs = fastest(
            feeder(GraphLearner().learn_one, rows), feeder(covariance.EwaCovariance().update, rows)
        )
        report(f"`learn_one`, N = {size}", "river `EwaCovariance`", ours / len(rows), theirs / len(rows), 2)
    for size in (1000, 5000):
        for name, network in (
            ("geometric", geometric(size, seed=seed)),
            ("Erdos-Renyi", erdos_renyi(size, 8 / size, seed)),
        ):
            learn_many(f"`learn_many`, {name}, N = {size}", signals(network, 4096, seed))


def learn_many(name: str, table: Floats) -> None:
    learner, gram = GraphLearner(), np.zeros((table.shape[1],) * 2, order="F")
    learner.learn_many(table[:1024])
    ours, theirs = fastest(
        lambda: learner.learn_many(table[1024:]),
        lambda: blas.dsyrk(1.0, table[1024:].T, beta=1.0, c=gram, overwrite_c=True),
    )
    report(name, "bare `syrk`", ours / len(table[1024:]), theirs / len(table[1024:]), 0.5)


def feeder(learn: Callable[[dict[str, float]], None], rows: list[dict[str, float]]) -> Callable[[], object]:
    return lambda: deque(map(learn, rows), maxlen=0)


def main() -> None:
    parts = {"real": real_networks, "solve": cold_solves, "track": tracking, "learn": learning}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", metavar="|".join(parts))
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    arguments = parser.parse_args()
    print(f"seed {arguments.seed}")
    for part in arguments.parts or parts:
        parts[part](arguments.seed)


if __name__ == "__main__":
    main()
