"""What the experiments share: the choice of problem, the tuning of baselines, and the look of results."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

from streamgl.arrays import Floats
from streamgl.learner import GraphLearner
from streamgl.simulations import Move, Rewire, Scenario, erdos_renyi, geometric

Result = TypeVar("Result")

GAMMA = 0.002
OURS = "streamgl"
_COLOURS = {OURS: "black", "FDPG": "#D55E00", "DPG": "#E69F00", "ADMM": "#0072B2", "PG": "#009E73"}
_COLOURS |= {"correlations": "#E69F00", "lasso": "#0072B2", "neighbours": "#009E73"}


def online_scenarios(n_samples: int = 2000, seed: int = 0) -> dict[str, Scenario]:
    """The published online experiment, and one in which the sensors move."""
    rewiring = Scenario(erdos_renyi(100, 0.1, seed), [Rewire(n_samples // 2, 0.1)], n_samples, seed=seed)
    moving = Scenario(geometric(100, seed=seed), [Move(0, speed=5e-5)], n_samples, seed=seed)
    return {"Erdos-Renyi, 10% rewired halfway": rewiring, "Moving sensors": moving}


def natural_scale(table: Floats, degree: float) -> float:
    """The `alpha = beta` at which the optimum for these raw samples has that mean degree."""
    learner = GraphLearner(degree=degree, half_life=math.inf, standardize=False)
    learner.learn_many(table)
    return learner.graph.alpha


def tune(
    run: Callable[[float], Result], cost: Callable[[Result], float], start: float
) -> tuple[float, Result]:
    """The value of a parameter that neither doubling nor halving improves by 1%, and its result."""
    attempt, best = cache(run), start
    while True:
        rival = min(best * 2, best / 2, key=lambda value: cost(attempt(value)))
        if not cost(attempt(rival)) < 0.99 * cost(attempt(best)):
            return best, attempt(best)
        best = rival


def new_figure(rows: int, columns: int, **sharing: Any) -> tuple[Any, Any]:
    from matplotlib.figure import Figure

    figure = Figure((11, 0.6 + 3.1 * rows), layout="constrained")
    axes = figure.subplots(rows, columns, squeeze=False, **sharing)
    for plot in axes.flat:
        plot.grid(color="0.92")
        plot.spines[["top", "right"]].set_visible(False)
    return figure, axes


def colour(method: str) -> str:
    """One colour for a method and its variants, in every figure."""
    return next((_COLOURS[word] for word in method.replace(",", "").split() if word in _COLOURS), "#CC79A7")


def add_legend(figure: Any) -> None:
    handles, labels = figure.axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=len(labels), frameon=False)


def print_header(*titles: str) -> None:
    """Begin a Markdown table."""
    print_row(*titles)
    print("|---" * len(titles) + "|")


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)
