"""Experiment 3: the iterations that each sample needs, from the previous dual and from nothing."""

from pathlib import Path
from typing import Any, Literal

import numpy as np

from streamgl.learner import GraphLearner
from streamgl.simulations import Scenario
from streamgl.simulations.baselines import half_life_of
from streamgl.simulations.experiments import common
from streamgl.solver import solve

METHODS: dict[str, Literal["fast", "fdpg"]] = {common.OURS: "fast", "FDPG": "fdpg"}
FIRST = 100  # samples learned before the first solve that counts
COLD_EVERY = 10  # cold solves are slow, and differ little from one sample to the next


def run(folder: Path | None) -> Any:
    figure, axes = common.new_figure(1, 2, sharey=True)
    common.print_header("stream", "method", "warm", "cold", "saving")
    for (title, scenario), plot in zip(common.online_scenarios().items(), axes.flat, strict=True):
        for name, method in METHODS.items():
            warm, cold = count_iterations(scenario, method)
            samples = FIRST + 1 + np.arange(len(warm))[::COLD_EVERY]
            means = np.reshape(warm, (-1, COLD_EVERY)).mean(axis=1)
            plot.semilogy(samples, cold, "--", color=common.colour(name), label=f"{name}, cold")
            plot.semilogy(samples, means, color=common.colour(name), label=f"{name}, warm")
            saving = np.mean(cold) / np.mean(warm)
            common.print_row(title, name, f"{np.mean(warm):.1f}", f"{np.mean(cold):.0f}", f"{saving:.0f}x")
        plot.set(title=title, xlabel="samples")
    axes[0, 0].set(ylabel="iterations to a certified 1e-3")
    common.add_legend(figure)
    return figure


def count_iterations(scenario: Scenario, method: Literal["fast", "fdpg"]) -> tuple[list[int], list[int]]:
    """Iterations of a warm solve after every sample, and of a cold one after every tenth."""
    table = scenario.table()
    scale = common.natural_scale(table[:500], scenario.graph_at(0).mean_degree)
    learner = GraphLearner(half_life=half_life_of(common.GAMMA), standardize=False)
    learner.learn_many(table[:FIRST])
    solution = solve(learner.distances / scale, tol=1e-3, method=method)
    warm, cold = [], []
    for index, sample in enumerate(table[FIRST:]):
        learner.learn_many(sample[None])
        e = learner.distances / scale
        solution = solve(e, tol=1e-3, dual=solution.dual, method=method)
        warm.append(solution.iterations)
        if index % COLD_EVERY == 0:
            cold.append(solve(e, tol=1e-3, method=method).iterations)
    return warm, cold
