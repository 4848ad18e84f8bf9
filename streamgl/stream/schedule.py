"""Reviews: the sample counts at which the problem itself may change.

A full review decides which pairs can be judged, and calibrates the degree. Between those, a small network
whose degree wanders is calibrated again. Schedule and result depend on the samples alone, never on how they
were batched or when the graph was read; yet a calibration that no reader could see is mostly skipped.
"""

import math
from collections.abc import Callable

import numpy as np

from streamgl.arrays import Floats
from streamgl.checkpoint import State
from streamgl.distances.source import Judging, PairSums
from streamgl.distances.store import Store
from streamgl.solver.problem import Problem
from streamgl.stream.degree import Calibration, correct, pin
from streamgl.stream.settings import Sparsity

WARM_UP = 12
_LEAST_OVERLAP = 10.0
_SHORT_INTERVAL = 16
_POSTPONE_FROM = 500  # nodes of degree 6: enough edges for a steady degree, smooth in alpha
# Reviews of such networks are half as frequent while the graph is mostly noise, and in a very large window.
_EARLY = 128  # samples
_SPARING_FROM = 10_000  # nodes
AFRESH_EVERY = 1024  # samples; a smaller network's calibration then owes nothing to earlier ones
_WANDER = 0.02  # how far the degree may be expected to move between reviews
_COUNTS = ("due_at", "full_at", "_interval", "_gap", "_miss", "_wander", "_n_joined")


def least_overlap(memory: float) -> float:
    """The overlap at which a pair can be judged; a short memory never holds `_LEAST_OVERLAP` for sure."""
    return min(_LEAST_OVERLAP, memory / 4)


class Schedule:
    def __init__(self, sparsity: Sparsity) -> None:
        self._degree, self.problem = sparsity
        self.judging = Judging(math.inf, np.zeros(0, np.bool_))
        self.dual = np.zeros(0)
        self.due_at = self.full_at = WARM_UP
        self._interval = self._gap = _SHORT_INTERVAL  # between full reviews, and between calibrations
        self._miss = 0.0  # as the last review left it
        self._wander = 0.0  # the variance that a sample adds to the miss
        self._n_joined = 0
        self._postponed: Callable[[], PairSums] | None = None

    def add_nodes(self, count: int, n_samples: int) -> None:
        in_warm_up = np.full(count, self.judging.least_overlap == math.inf)
        self.judging = self.judging._replace(excluded=np.append(self.judging.excluded, in_warm_up))
        self.dual = np.append(self.dual, np.zeros(count))
        self._n_joined += count
        if self._n_joined > len(self.dual) / 20:
            self.hasten(n_samples)

    def hasten(self, n_samples: int, within: int = _SHORT_INTERVAL) -> None:
        """Review soon, because the distances are about to change a lot."""
        self._interval = _SHORT_INTERVAL
        self.full_at = min(self.full_at, n_samples + within)
        self.due_at = min(self.due_at, self.full_at)

    def hold(self, store: Store, n_samples: int, unread_until: int) -> Calibration | None:
        """Calibrate under `judging`, and set the next review. Gives the calibration if it is done at once."""
        size, degree, self._postponed = len(self.dual), self._degree or 0, None
        is_large = size >= _POSTPONE_FROM and size * degree >= 6 * _POSTPONE_FROM
        if n_samples == self.full_at:
            is_sparing = n_samples < _EARLY or (size >= _SPARING_FROM and store.memory >= 2 * store.span)
            longest = store.memory / (2 if is_sparing else 4) if is_large else store.span / 4
            self._interval, self._n_joined = _power_of_two(min(2 * self._interval, longest)), 0
            self.full_at = _next_multiple(n_samples, min(self._interval, AFRESH_EVERY))
        self.due_at = self.full_at
        if is_large or n_samples % AFRESH_EVERY == 0:
            self.dual, self._miss, self._gap = np.zeros(size), 0.0, max(self._interval // 8, 4)
            self._wander = _WANDER**2 / self._interval
        if is_large:  # `pin` does not depend on earlier reviews, so it can wait until a graph is read
            self._postponed = store.snapshot(self.judging)
        elif degree and _next_multiple(n_samples, AFRESH_EVERY) > unread_until:
            calibration, first_miss = correct(store.now(self.judging), degree, self.problem, self.dual)
            steady_for = max(self._adopt(calibration, first_miss, degree), store.span / 24)
            self._gap = _power_of_two(min(2 * self._gap, self._interval, steady_for))
            self.due_at = min(self.full_at, _next_multiple(n_samples, self._gap))
            return calibration
        return None

    def catch_up(self, dual: Floats) -> Calibration | None:
        """Do a postponed calibration, of the nodes and samples as of its review. Any `dual` may start it."""
        if self._postponed is None or self._degree is None:
            return None
        source, self._postponed = self._postponed(), None
        calibration = pin(source, self._degree, self.problem, dual[: len(source.excluded)])
        self.problem = calibration.optimum.problem
        return calibration

    def to_state(self) -> State:
        arrays = {"dual": self.dual.copy(), "excluded": self.judging.excluded.copy()}
        facts = {
            "alpha": self.problem.alpha,
            "beta": self.problem.beta,
            "least_overlap": self.judging.least_overlap,
        }
        return arrays | facts | {name.lstrip("_"): getattr(self, name) for name in _COUNTS}

    @classmethod
    def from_state(cls, state: State, sparsity: Sparsity) -> "Schedule":
        schedule = cls(sparsity)
        schedule.problem = Problem(state["alpha"], state["beta"], sparsity.problem.tol)
        schedule.dual = state["dual"].copy()
        schedule.judging = Judging(state["least_overlap"], state["excluded"].copy())
        vars(schedule).update({name: state[name.lstrip("_")] for name in _COUNTS})
        return schedule

    def _adopt(self, calibration: Calibration, first_miss: float, degree: float) -> float:
        """Keep a calibration as the next one's start. Gives how many samples the degree should hold for."""
        change = min(abs(first_miss - self._miss), 4 * _WANDER)
        self._wander += (change**2 / self._gap - self._wander) * 0.25
        self.problem, self.dual, self._miss = calibration.optimum.problem, calibration.dual, calibration.miss
        n_edges = int(np.count_nonzero(self.dual)) * degree / 2
        # With few edges, a change of one or two is a large share and cannot be helped.
        return max(_WANDER, 2 / n_edges) ** 2 / max(self._wander, 1e-12) if n_edges else 0.0


def _power_of_two(longest: float) -> int:
    """An interval whose multiples line up with the groups of lanes, and with the usual window lengths."""
    return 1 << int(max(longest, 4)).bit_length() - 1


def _next_multiple(n_samples: int, interval: int) -> int:
    return (n_samples // interval + 1) * interval
