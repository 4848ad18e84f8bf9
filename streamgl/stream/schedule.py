"""The sample counts at which the problem itself may change.

A review decides which pairs can be judged, and calibrates the degree. Between reviews, a small network whose
degree wanders is calibrated again. Schedule and result depend on the samples alone, never on how they were
batched or when the graph was read; yet a calibration that no reader could see is mostly skipped.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from streamgl.arrays import Floats
from streamgl.checkpoint import State
from streamgl.distances.source import Judging, Source
from streamgl.distances.store import Store
from streamgl.kernels.jit import inlined
from streamgl.solver.problem import Optimum, Problem
from streamgl.stream.degree import NEVER, new_goal
from streamgl.stream.fitting import pin
from streamgl.stream.settings import Sparsity

WARM_UP = 12
LARGE = 500  # nodes: too many pairs to follow them all, and enough edges for a degree that is smooth in alpha
AFRESH_EVERY = 1024  # samples; a small network's calibration then owes nothing to earlier ones
_LEAST_OVERLAP = 10.0
_SHORT_INTERVAL = 16
_USUAL_INTERVAL = 64  # for a small network with a short memory: no node is found stuck or gone any sooner
# Reviews of large networks are half as frequent while the graph is mostly noise, and in a very large window.
_EARLY = 128  # samples
_SPARING_FROM = 10_000  # nodes
_WANDER = 0.02  # how far the degree may be expected to move between calibrations

_LEARNED = ("alpha", "beta", "miss", "slope", "wander", "span", "gap", "due_at")


def least_overlap(memory: float) -> float:
    """The overlap at which a pair can be judged; a short memory never holds `_LEAST_OVERLAP` for sure."""
    return min(_LEAST_OVERLAP, memory / 4)


class Schedule:
    """`dual` is the calibrations' own, which reads never touch."""

    def __init__(self, sparsity: Sparsity) -> None:
        self._sparsity = sparsity
        self.judging = Judging(math.inf, np.zeros(0, np.bool_))
        self.dual = np.zeros(0)
        self.review_at = WARM_UP
        self.goals = new_goal(sparsity)
        self._goal = self.goals[0]
        self._interval = _SHORT_INTERVAL
        self._n_joined = 0
        self._postponed: Callable[[], Source] | None = None

    @property
    def problem(self) -> Problem:
        return Problem(float(self._goal["alpha"]), float(self._goal["beta"]), self._sparsity.problem.tol)

    @property
    def calibrate_at(self) -> int:
        """When a small network is next calibrated: after so many samples, before anything else is done."""
        return int(self._goal["due_at"])

    def add_nodes(self, count: int, n_samples: int) -> None:
        in_warm_up = np.full(count, self.judging.least_overlap == math.inf)
        self.judging = self.judging._replace(excluded=np.append(self.judging.excluded, in_warm_up))
        self.dual = np.append(self.dual, np.zeros(count))
        self._n_joined += count
        if self._n_joined > len(self.dual) / 20:
            self.hasten(n_samples)
        if len(self.dual) >= LARGE:
            self._goal["due_at"] = NEVER

    def hasten(self, n_samples: int, within: int = _SHORT_INTERVAL) -> None:
        """Review soon, because the distances are about to change a lot."""
        self._interval = _SHORT_INTERVAL
        self.review_at = min(self.review_at, n_samples + within)

    def skip_unread(self, n_samples: int, unread_until: int) -> None:
        """Drop the calibrations that will be started afresh before anyone reads."""
        if _next_afresh(n_samples) <= unread_until:
            self._goal["due_at"] = NEVER

    def review(self, store: Store, n_samples: int, unread_until: int, calm_for: int, is_afresh: bool) -> None:
        """Call for a calibration under `judging`, and set the next review. No node changes for `calm_for`."""
        size, goal, self._postponed = len(self.dual), self._goal, None
        is_sparing = n_samples < _EARLY or (size >= _SPARING_FROM and store.memory >= 2 * store.span)
        longest = (
            store.memory / (2 if is_sparing else 4) if size >= LARGE else max(store.span / 4, _USUAL_INTERVAL)
        )
        self._interval, self._n_joined = _power_of_two(min(2 * self._interval, longest)), 0
        is_settled = size < LARGE and n_samples >= _EARLY and self._interval >= _USUAL_INTERVAL
        self.review_at = min(
            _next_multiple(n_samples + calm_for * is_settled, self._interval), _next_afresh(n_samples)
        )
        goal["span"], goal["due_at"] = store.span, NEVER
        if is_afresh or size >= LARGE or n_samples == _next_afresh(n_samples - 1):
            self.dual[:], goal["miss"] = 0.0, 0.0
            goal["gap"], goal["wander"] = (
                _power_of_two(store.span / 16),
                4 * _WANDER**2 / max(store.span, 1),
            )
        if self._sparsity.degree is None:
            return
        if size < LARGE:
            goal["due_at"] = n_samples
        elif (
            self.review_at > unread_until
        ):  # `pin` owes nothing to earlier reviews, so it can wait for a read
            self._postponed = store.snapshot(self.judging)

    def catch_up(self, dual: Floats) -> tuple[Optimum, Floats] | None:
        """Do a postponed calibration, of the nodes and samples as of its review. Any `dual` may start it."""
        if self._postponed is None:
            return None
        source, self._postponed = self._postponed(), None
        sparsity = self._sparsity._replace(problem=self.problem)
        optimum, dual = pin(source, sparsity, dual[: len(source.judging.excluded)])
        self._goal["alpha"], self._goal["beta"], _ = optimum.problem
        return optimum, dual

    def to_state(self) -> State:
        return {
            "goal": {name: self._goal[name].item() for name in _LEARNED},
            "dual": self.dual.copy(),
            "least_overlap": self.judging.least_overlap,
            "excluded": self.judging.excluded.copy(),
            "review_at": self.review_at,
            "interval": self._interval,
            "n_joined": self._n_joined,
        }

    @classmethod
    def from_state(cls, state: State, sparsity: Sparsity) -> "Schedule":
        schedule = cls(sparsity)
        for name in _LEARNED:
            schedule._goal[name] = state["goal"][name]
        schedule.dual = state["dual"].copy()
        schedule.judging = Judging(state["least_overlap"], state["excluded"].copy())
        schedule.review_at, schedule._interval = state["review_at"], state["interval"]
        schedule._n_joined = state["n_joined"]
        return schedule


@inlined
def plan_calibration(goal: Any, change: float, dual: Floats) -> None:
    """Set the next calibration for when the degree may have wandered, given the latest `change` of miss."""
    n_edges = 0.0
    for value in dual:
        n_edges += (value > 0) * goal.degree / 2
    goal.wander += (min(change * change, (4 * _WANDER) ** 2) / goal.gap - goal.wander) * 0.25
    # With few edges, a change of one or two is a large share and cannot be helped.
    bearable = max(_WANDER, 2 / n_edges) if n_edges else 0.0
    shortest = max(goal.span / 24, min(goal.span / 8, float(_SHORT_INTERVAL)))
    steady_for = max(bearable * bearable / max(goal.wander, 1e-12), shortest)
    longest, gap = min(min(2.0 * goal.gap, goal.span / 4), steady_for), 4
    while 2 * gap <= longest:
        gap *= 2
    goal.gap, goal.due_at = gap, (goal.due_at // gap + 1) * gap


def _power_of_two(longest: float) -> int:
    """An interval whose multiples line up with the groups of lanes, and with the usual window lengths."""
    return 1 << int(max(longest, 4)).bit_length() - 1


def _next_multiple(n_samples: int, interval: int) -> int:
    return (n_samples // interval + 1) * interval


def _next_afresh(n_samples: int) -> int:
    """At first the distances change wholly with each doubling of the samples."""
    return (
        1 << max(n_samples, 8).bit_length()
        if n_samples < AFRESH_EVERY
        else _next_multiple(n_samples, AFRESH_EVERY)
    )
