"""Reviews: the fixed sample counts at which the problem itself may change.

Only a review calibrates the degree, or changes which pairs can be judged. Its schedule and its result depend
on the samples alone, never on how they were batched or when the graph was read.
"""

import math
from collections.abc import Callable

import numpy as np

from streamgl.arrays import Floats
from streamgl.calibration import Calibration, correct, pin
from streamgl.checkpoint import State
from streamgl.distances.source import Judging, PairSums
from streamgl.distances.store import Store
from streamgl.settings import Sparsity

WARM_UP = 12
_LEAST_OVERLAP = 10.0
_SHORT_INTERVAL = 16
_POSTPONE_FROM = 500  # nodes of degree 6: enough edges for a steady degree, smooth in alpha
# Reviews of such networks are half as frequent while the graph is mostly noise, and in a very large window.
_EARLY = 128  # samples
_SPARING_FROM = 10_000  # nodes
_WANDER = 0.025  # how far the degree may be expected to move between reviews


def least_overlap(memory: float) -> float:
    """The overlap at which a pair can be judged; a short memory never holds `_LEAST_OVERLAP` for sure."""
    return min(_LEAST_OVERLAP, memory / 4)


class Reviews:
    def __init__(self, sparsity: Sparsity) -> None:
        self._degree, self.problem = sparsity
        self.judging = Judging(math.inf, np.zeros(0, np.bool_))
        self.dual = np.zeros(0)
        self.due_at = WARM_UP
        self._interval = _SHORT_INTERVAL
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

    def hasten(self, n_samples: int) -> None:
        """Review soon, because the distances are about to change a lot."""
        self._interval = _SHORT_INTERVAL
        self.due_at = min(self.due_at, n_samples + _SHORT_INTERVAL)

    def hold(self, store: Store, judging: Judging, n_samples: int) -> Calibration | None:
        """Adopt `judging`, calibrate, and set the next review. Gives the calibration if done at once."""
        self.judging, self._postponed, calibration = judging, None, None
        size, interval = len(self.dual), min(2 * self._interval, store.span / 4)
        if self._degree and size >= _POSTPONE_FROM and size * self._degree >= 6 * _POSTPONE_FROM:
            # `pin` does not depend on earlier reviews, so it can wait until a graph is read, if one ever is.
            self._postponed, self.dual = store.snapshot(judging), np.zeros(size)
            is_sparing = n_samples < _EARLY or (size >= _SPARING_FROM and store.memory >= 2 * store.span)
            interval = min(2 * self._interval, store.memory / (2 if is_sparing else 4))
        elif self._degree:
            calibration, first_miss = correct(store.now(judging), self._degree, self.problem, self.dual)
            steady_for = self._adopt(calibration, first_miss, self._degree)
            interval = min(interval, max(steady_for, min(store.span / 16, _SHORT_INTERVAL)))
        # Multiples of a power of two line up with the groups of lanes, and with the usual window lengths.
        self._interval = 1 << int(max(interval, 4)).bit_length() - 1
        self.due_at, self._n_joined = (n_samples // self._interval + 1) * self._interval, 0
        return calibration

    def catch_up(self, dual: Floats) -> Calibration | None:
        """Do a postponed calibration, of the nodes and samples as of its review. Any `dual` may start it."""
        if self._postponed is None or self._degree is None:
            return None
        source, self._postponed = self._postponed(), None
        calibration = pin(source, self._degree, self.problem, dual[: len(source.excluded)])
        self.problem = calibration.optimum.problem
        return calibration

    def to_state(self) -> State:
        alpha, beta, _ = self.problem
        return {
            "alpha": alpha,
            "beta": beta,
            "dual": self.dual.copy(),
            "least_overlap": self.judging.least_overlap,
            "excluded": self.judging.excluded.copy(),
            "due_at": self.due_at,
            "interval": self._interval,
            "miss": self._miss,
            "wander": self._wander,
            "n_joined": self._n_joined,
        }

    def restore(self, state: State) -> None:
        self.problem = self.problem._replace(alpha=state["alpha"], beta=state["beta"])
        self.dual = state["dual"].copy()
        self.judging = Judging(state["least_overlap"], state["excluded"].copy())
        self._miss, self._wander = state["miss"], state["wander"]
        self.due_at, self._interval, self._n_joined = state["due_at"], state["interval"], state["n_joined"]

    def _adopt(self, calibration: Calibration, first_miss: float, degree: float) -> float:
        """Keep a calibration as the next one's start. Gives how many samples the degree should hold for."""
        change = min(abs(first_miss - self._miss), 4 * _WANDER)
        self._wander += (change**2 / self._interval - self._wander) * 0.4
        self.problem, self.dual, self._miss = calibration.optimum.problem, calibration.dual, calibration.miss
        n_edges = int(np.count_nonzero(self.dual)) * degree / 2
        # With few edges, a change of one or two is a large share and cannot be helped.
        return max(_WANDER, 2 / n_edges) ** 2 / max(self._wander, 1e-12) if n_edges else 0.0
