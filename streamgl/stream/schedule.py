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
from streamgl.distances.source import Judging, Source, Sums
from streamgl.distances.store import Store
from streamgl.kernels.jit import inlined
from streamgl.solver.problem import Optimum, Problem
from streamgl.stream.degree import Workbench, approach
from streamgl.stream.fitting import pin
from streamgl.stream.settings import Sparsity

WARM_UP = 12
LARGE = 500  # nodes: too many pairs to follow them all, and enough edges for a degree that is smooth in alpha
AFRESH_EVERY = 1024  # samples; a small network's calibration then owes nothing to earlier ones
_NEVER = 1 << 62
_LEAST_OVERLAP = 10.0
_SHORT_INTERVAL = 16
_USUAL_INTERVAL = 64  # for a small network with a short memory: no node is found stuck or gone any sooner
# Reviews of large networks are half as frequent while the graph is mostly noise, and in a very large window.
_EARLY = 128  # samples
_SPARING_FROM = 10_000  # nodes
_WANDER = 0.02  # how far the degree may be expected to move between calibrations

# A small network's calibrations, as a record that compiled code keeps up.
_CALIBRATION = np.dtype(
    [
        ("degree", float),
        ("tie", float),
        ("alpha", float),
        ("beta", float),
        ("miss", float),  # as the last calibration left it
        ("wander", float),  # the variance that a sample adds to the miss
        ("span", float),  # of the store, as of the last review
        ("gap", np.int64),
        ("due_at", np.int64),
    ]
)
_LEARNED = ("alpha", "beta", "miss", "wander", "span", "gap", "due_at")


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
        facts = (sparsity.degree or 0.0, sparsity.tie, *sparsity.problem[:2], 0.0, 0.0, 0.0, 4, _NEVER)
        self.calibration = np.array([facts], _CALIBRATION)
        self._calibration = self.calibration[0]
        self._interval = _SHORT_INTERVAL
        self._n_joined = 0
        self._postponed: Callable[[], Source] | None = None

    @property
    def problem(self) -> Problem:
        return Problem(
            float(self._calibration["alpha"]), float(self._calibration["beta"]), self._sparsity.problem.tol
        )

    @property
    def calibrate_at(self) -> int:
        """When a small network is next calibrated: after so many samples, before anything else is done."""
        return int(self._calibration["due_at"])

    def add_nodes(self, count: int, n_samples: int) -> None:
        in_warm_up = np.full(count, self.judging.least_overlap == math.inf)
        self.judging = self.judging._replace(excluded=np.append(self.judging.excluded, in_warm_up))
        self.dual = np.append(self.dual, np.zeros(count))
        self._n_joined += count
        if self._n_joined > len(self.dual) / 20:
            self.hasten(n_samples)
        if len(self.dual) >= LARGE:
            self._calibration["due_at"] = _NEVER

    def hasten(self, n_samples: int, within: int = _SHORT_INTERVAL) -> None:
        """Review soon, because the distances are about to change a lot."""
        self._interval = _SHORT_INTERVAL
        self.review_at = min(self.review_at, n_samples + within)

    def skip_unread(self, n_samples: int, unread_until: int) -> None:
        """Drop the calibrations that will be started afresh before anyone reads."""
        if _next_afresh(n_samples) <= unread_until:
            self._calibration["due_at"] = _NEVER

    def review(self, store: Store, n_samples: int, unread_until: int, is_afresh: bool = False) -> None:
        """Set the next review, and call for a calibration under `judging`."""
        size, calibration, self._postponed = len(self.dual), self._calibration, None
        is_sparing = n_samples < _EARLY or (size >= _SPARING_FROM and store.memory >= 2 * store.span)
        longest = (
            store.memory / (2 if is_sparing else 4) if size >= LARGE else max(store.span / 4, _USUAL_INTERVAL)
        )
        self._interval, self._n_joined = _power_of_two(min(2 * self._interval, longest)), 0
        self.review_at = min(_next_multiple(n_samples, self._interval), _next_afresh(n_samples))
        calibration["span"], calibration["due_at"] = store.span, _NEVER
        if is_afresh or size >= LARGE or n_samples == _next_afresh(n_samples - 1):
            self.dual[:], calibration["miss"] = 0.0, 0.0
            calibration["gap"], calibration["wander"] = (
                _power_of_two(store.span / 32),
                4 * _WANDER**2 / max(store.span, 1),
            )
        if self._sparsity.degree is None:
            return
        if size < LARGE:
            calibration["due_at"] = n_samples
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
        self._calibration["alpha"], self._calibration["beta"], _ = optimum.problem
        return optimum, dual

    def to_state(self) -> State:
        return {
            "calibration": {name: self._calibration[name].item() for name in _LEARNED},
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
            schedule._calibration[name] = state["calibration"][name]
        schedule.dual = state["dual"].copy()
        schedule.judging = Judging(state["least_overlap"], state["excluded"].copy())
        schedule.review_at, schedule._interval = state["review_at"], state["interval"]
        schedule._n_joined = state["n_joined"]
        return schedule


@inlined
def calibrate(pairs: Sums, least_overlap: float, bench: Workbench, dual: Floats, calibration: Any) -> None:
    """Do the calibration that is due, and set the next for when the degree may have wandered."""
    work, n_edges = bench.active.state.point, 0.0
    for node in range(len(dual)):
        work[node] = dual[node]
    degree, usual = calibration.degree, calibration.miss
    alpha, miss, first_miss = approach(
        pairs, least_overlap, bench, degree, calibration.tie, calibration.alpha, usual
    )
    for node in range(len(dual)):
        dual[node] = max(work[node], 0.0)
        n_edges += (work[node] > 0) * degree / 2
    change = min(abs(first_miss - usual), 4 * _WANDER)
    calibration.wander += (change * change / calibration.gap - calibration.wander) * 0.25
    # With few edges, a change of one or two is a large share and cannot be helped.
    bearable = max(_WANDER, 2 / n_edges) if n_edges else 0.0
    steady_for = max(bearable * bearable / max(calibration.wander, 1e-12), calibration.span / 24)
    longest, gap = min(2.0 * calibration.gap, calibration.span / 4, steady_for), 4
    while 2 * gap <= longest:
        gap *= 2
    calibration.alpha, calibration.beta, calibration.miss, calibration.gap = alpha, alpha, miss, gap
    calibration.due_at = (calibration.due_at // gap + 1) * gap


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
