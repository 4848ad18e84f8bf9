"""Experiment 1: error against iterations and against time, for a cold solve."""

import math
import time
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.distance import pdist

from streamgl.arrays import Floats
from streamgl.simulations import Network, Scenario, block_model, relative_error
from streamgl.simulations.baselines import ADMM, DPG, FDPG, Method, PrimalDual, Trace, trace
from streamgl.simulations.experiments import common, data
from streamgl.simulations.measures import pair_weights
from streamgl.solver import Solution, solve

TOL = 1e-6


def run(folder: Path | None) -> Any:
    networks = {  # each with the iterations allowed to a baseline
        "Block model": (block_model([200, 200], 0.3, 0.05), 3000),
        "Brain": (data.brain(folder), 20_000),
        "Minnesota": (data.minnesota(folder), 300),
    }
    figure, axes = common.new_figure(2, 3, sharey=True)
    common.print_header("network", "method", "iterations", "error", "seconds")
    for (title, (network, cap)), (by_iteration, by_time) in zip(networks.items(), axes.T, strict=True):
        e = problem(network)
        exact = solve(e, tol=1e-10)
        optimum = pair_weights(exact.graph)
        counts, ours = _our_iterates(e, optimum)
        timed = _our_times(e, optimum)
        by_iteration.loglog(counts, ours, color=common.colour(common.OURS), label=common.OURS)
        by_time.loglog(timed.seconds, timed.errors, ".-", color=common.colour(common.OURS))
        common.print_row(title, common.OURS, counts[-1], f"{ours[-1]:.1e}", f"{timed.seconds[-1]:.3g}")
        traces = baselines(e, optimum, cap)
        for name, (errors, seconds) in traces.items():
            style = {"color": common.colour(name), "lw": 1, "ls": "--" if "restart" in name else "-"}
            by_iteration.loglog(np.arange(len(errors)) + 1, errors, label=name.split(" (")[0], **style)
            by_time.loglog(seconds, errors, **style)
            common.print_row(title, name, len(errors), f"{errors[-1]:.1e}", f"{seconds[-1]:.3g}")
        size, steps = len(network.nodes), np.array([1, max(len(errors) for errors, _ in traces.values())])
        bound = math.sqrt(2 * (size - 1)) * np.linalg.norm(1 - exact.dual) / np.linalg.norm(optimum) / steps
        by_iteration.loglog(steps, bound, ":", color=common.colour("FDPG"), label="bound for FDPG")
        by_iteration.set(title=f"{title}, N = {size}", xlabel="iterations", ylim=(TOL, 1e3))
        by_time.set(xlabel="seconds")
    for plot in axes[:, 0]:
        plot.set(ylabel="|w - w*| / |w*|")
    common.add_legend(figure)
    return figure


def problem(network: Network, n_samples: int = 1000) -> Floats:
    """Distances between smooth signals, scaled so that `alpha = beta = 1` gives the true mean degree."""
    table = Scenario(network).table(n_samples)
    scale = common.natural_scale(table, network.graph.mean_degree)
    return np.asarray(pdist(np.ascontiguousarray(table.T), "sqeuclidean") / n_samples / scale)


def baselines(e: Floats, optimum: Floats, cap: int) -> dict[str, Trace]:
    """Each published method, with any free parameter tuned on this very problem."""

    def follow(method: Method) -> Trace:
        return trace(method, optimum, TOL, cap)

    def cost(result: Trace) -> float:
        """The iterations taken, scaled up by how far short of `TOL` a capped run fell."""
        return len(result.errors) * max(float(result.errors[-1]) / TOL, 1)

    rho, admm = common.tune(lambda rho: follow(ADMM(e, rho=rho)), cost, start=1 / 16)
    strides = {stride: follow(PrimalDual(e, stride=stride)) for stride in (0.7, 0.99)}
    stride = min(strides, key=lambda stride: cost(strides[stride]))
    return {
        "FDPG": follow(FDPG(e)),
        "FDPG, restart every 50": follow(FDPG(e, restart=50)),
        "DPG": follow(DPG(e)),
        f"ADMM (rho {rho:.2g})": admm,
        f"primal-dual (stride {stride})": strides[stride],
    }


def _our_iterates(e: Floats, optimum: Floats) -> tuple[list[int], list[float]]:
    """The error after each iteration, until it is truly `TOL`, as for the baselines."""
    counts: list[int] = []
    errors: list[float] = []

    def note(iterate: Solution) -> None:
        if not errors or errors[-1] > TOL:
            counts.append(iterate.iterations)
            errors.append(relative_error(iterate.graph, optimum))

    solve(e, tol=TOL, callback=note)
    return counts, errors


def _our_times(e: Floats, optimum: Floats) -> Trace:
    """Whole solves to ever tighter tolerances, since a callback would cost more than the iterations do."""
    errors, seconds = [], []
    for tol in np.geomspace(0.1, TOL, 6):
        times = []
        for _ in range(5):
            started = time.perf_counter()
            solution = solve(e, tol=tol)
            times.append(time.perf_counter() - started)
        errors.append(relative_error(solution.graph, optimum))
        seconds.append(np.median(times))
    return Trace(np.array(errors), np.array(seconds))
