"""Experiment 2: how closely each online method follows the optimum, and the truth, as the network changes."""

import itertools
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from streamgl.arrays import Floats
from streamgl.learner import GraphLearner
from streamgl.simulations import Scenario, edge_scores, relative_error
from streamgl.simulations.baselines import Online, OnlineADMM, OnlineDPG, OnlinePG, half_life_of
from streamgl.simulations.experiments import common
from streamgl.simulations.experiments.common import GAMMA
from streamgl.simulations.measures import graph_of, pair_weights
from streamgl.solver import solve

WARM_UP = 21  # the first sample that is judged: the learner may take 20 before it gives a graph
SETTLED = 200  # means are taken from here on, so that a baseline's cold start does not count against it
STRIDE = 10  # samples to a point in the figure


class Course(NamedTuple):
    """The distance to the optimum after each sample from `WARM_UP` on, and F1 after every tenth of those."""

    errors: Floats
    f1: Floats

    @property
    def mean_error(self) -> float:
        return float(self.errors[SETTLED - WARM_UP :].mean())


def run(folder: Path | None) -> Any:
    figure, axes = common.new_figure(2, 2, sharex=True, sharey="row")
    common.print_header("stream", "method", "mean error", "against ours", "worst error", "last F1")
    for (title, scenario), (by_error, by_f1) in zip(common.online_scenarios().items(), axes.T, strict=True):
        courses = compare(scenario)
        for name, course in courses.items():
            starts = np.arange(0, len(course.errors), STRIDE)
            style = {"color": common.colour(name), "linewidth": 1, "zorder": 2 + (name == common.OURS)}
            worst = np.maximum.reduceat(course.errors, starts)
            by_error.semilogy(WARM_UP + starts, worst, label=name.split(" (")[0], **style)
            by_f1.plot(WARM_UP + starts, course.f1, **style)
            ratio = course.mean_error / courses[common.OURS].mean_error
            cells = f"{course.mean_error:.1e}", f"{ratio:.0f}x", f"{worst.max():.1e}", f"{course.f1[-1]:.2f}"
            common.print_row(title, name, *cells)
        by_error.axhline(1e-3, color="0.4", linestyle=":", label="tolerance")
        by_error.set(title=title, ylim=(1e-4, 3))
        by_f1.set(xlabel="samples", ylim=(0, 1))
    axes[0, 0].set(ylabel="|w - w*| / |w*|")
    axes[1, 0].set(ylabel="F1 against the true graph")
    common.add_legend(figure)
    return figure


def compare(scenario: Scenario) -> dict[str, Course]:
    """Our learner, and each baseline with its free parameter tuned on this very stream."""
    table, size = scenario.table(), len(scenario.nodes)
    table /= np.sqrt(common.natural_scale(table[:500], scenario.graph_at(0).mean_degree))
    learner = GraphLearner(half_life=half_life_of(GAMMA), standardize=False, alpha=1.0, beta=1.0)
    learner.learn_many(table[: WARM_UP - 1])
    ours, optima, dual = [], [], None
    for graph in learner.track(table[WARM_UP - 1 :]):
        exact = solve(learner.distances, tol=1e-8, dual=dual)
        dual = exact.dual
        ours.append(graph)
        optima.append(pair_weights(exact.graph))

    def judge(iterates: Iterable[Floats]) -> Course:
        errors, f1 = [], []
        for index, (weights, optimum) in enumerate(zip(iterates, optima, strict=True)):
            errors.append(relative_error(weights, optimum))
            if index % STRIDE == 0:
                truth = scenario.graph_at(WARM_UP - 1 + index)
                f1.append(edge_scores(graph_of(weights, scenario.nodes), truth).f1)
        return Course(np.array(errors), np.array(f1))

    def follow(build: Callable[[float], Online], value: float) -> Course:
        return judge(itertools.islice(map(build(value).update, table), WARM_UP - 1, None))

    builders: dict[str, Callable[[float], Online]] = {
        "online PG (starting degree {:.2g})": lambda x: OnlinePG(size, gamma=GAMMA, degree=x),
        "online DPG (starting dual {:.2g})": lambda x: OnlineDPG(size, gamma=GAMMA, dual=np.full(size, x)),
        "online ADMM (rho {:.2g})": lambda x: OnlineADMM(size, gamma=GAMMA, rho=x),
    }
    courses = {common.OURS: judge(map(pair_weights, ours))}
    for name, build in builders.items():
        value, course = common.tune(partial(follow, build), lambda course: course.mean_error, start=1.0)
        courses[name.format(value)] = course
    return courses
