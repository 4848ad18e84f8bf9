"""The optimum over all pairs, from a short list of them.

Each node has a cap, and every pair that is not listed has `e_ij >= (cap_i + cap_j) / 2`. While the dual
stays under the caps no such pair is an edge, so a certificate over the list holds over all pairs. A node
that passes its cap has its own pairs searched again.
"""

import math

import numpy as np

from streamgl.arrays import Floats, Ints
from streamgl.distances.source import Source
from streamgl.jit import bare_kernel
from streamgl.solver.interior import solve_interior
from streamgl.solver.problem import Optimum, Pairs, Problem
from streamgl.solver.working_set import Observer, WorkingSet

MAX_ITER = 100_000
_ROUGH = 1e-2  # near enough to tell which nodes will pass their caps
_QUOTA_GROWTH = 3
_SLACK_MARGIN = 0.2


class ListTooLongError(Exception):
    """The list would outgrow the room that it was given."""


class Shortlist:
    """The pairs of `source` that matter near `dual`, which is 0 where unknown.

    A search admits up to `quota` pairs a node at first. It leaves the duals room to grow by the share
    `drift`, for distances that will move.
    """

    def __init__(
        self,
        source: Source,
        dual: Floats,
        problem: Problem,
        quota: int,
        drift: float = 0.0,
        room: float = math.inf,
    ) -> None:
        self._source, self._quota, self._drift, self._room = source, quota, drift, room
        self._caps = np.where(source.excluded, np.inf, -np.inf)
        self._keys = np.empty(0, np.int64)
        self._passed = np.empty(len(dual))
        self.n_searches = 0
        self._search(dual, np.where(source.excluded, np.nan, dual), problem)

    @property
    def pairs(self) -> Pairs:
        return self._working.pairs

    @property
    def dual(self) -> Floats:
        """The latest dual, which may be changed in place to give the next solve its start."""
        return self._working.dual

    def solve(self, problem: Problem, limit: int = MAX_ITER, observe: Observer | None = None) -> Optimum:
        """The optimum for the distances as they are now. Its weights are valid until the next solve."""
        done = 0
        stages = (problem,) if problem.tol > _ROUGH / 100 else (problem._replace(tol=_ROUGH), problem)
        for stage in stages:
            while True:
                optimum = self._working.solve(stage, limit - done, observe)
                if not optimum.converged and done + optimum.iterations < limit:
                    optimum = self._rescue(optimum, limit - done, observe)
                done += optimum.iterations
                if not _find_passed(self.dual.reshape(-1), self._caps, self._passed):
                    break
                self._search(self.dual, self._passed, problem)
        return Optimum(problem, optimum.weights, optimum.bounds, done)

    def _search(self, dual: Floats, passed: Floats, problem: Problem) -> None:
        """List the pairs of the nodes whose `passed` is not NaN, for a dual of that value and a margin."""
        caps, size = self._caps, len(passed)
        rows = np.flatnonzero(passed == passed)
        value = passed[rows]
        base = np.where(caps < np.inf, caps, np.nan)  # all pairs of an uncapped node are listed already
        base[rows] = value + self._margin(value, problem)
        bar = np.full(size, -np.inf)
        bar[rows] = np.where(value > 0, 0.0, np.inf)
        quota = np.zeros(size, np.int64)
        quota[rows] = self._quota + size // max(len(rows), 1)
        if self.n_searches:
            listed = np.bincount(self.pairs.sources, minlength=size) + np.bincount(
                self.pairs.targets, minlength=size
            )
            quota[rows] = np.maximum(quota[rows], _QUOTA_GROWTH * listed[rows])
        quota[quota > size // 4] = size  # listing all is cheaper than ranking so many
        if self.n_searches and max(len(self._keys), quota.sum() / 4) > self._room:
            raise ListTooLongError
        self.n_searches += 1
        self._keys = _union(self._keys, self._source.search(base, bar, quota))
        bar = bar[rows]
        # Two searched nodes each answer for half of a lowered bar. Beside an unsearched one, a node bears it all.
        caps[rows] = base[rows] + (
            bar if len(rows) == np.count_nonzero(base == base) else np.minimum(bar, 2 * bar)
        )
        sources, targets = (self._keys >> 32).astype(np.uint32), self._keys.astype(np.uint32)
        distances = self._source.distances(sources, targets)
        start = dual[:, None] if dual.ndim < distances.ndim else dual
        self._working = WorkingSet(Pairs(sources, targets, distances), start)

    def _margin(self, dual: Floats, problem: Problem) -> Floats:
        if self._drift:  # a node that has passed its cap once is on the move
            return dual * (self._drift * (3 if self.n_searches else 1))
        # A share of the slack that a node spreads over its edges, which is small where distances crowd.
        unit = math.sqrt(problem.alpha) * math.sqrt(problem.beta)
        slack: Floats = np.minimum(dual, unit * (unit / np.maximum(dual, unit)))
        return slack * _SLACK_MARGIN + dual * 1e-6

    def _rescue(self, stalled: Optimum, limit: int, observe: Observer | None) -> Optimum:
        """Hand each lane in which FDPG stalled to the safeguard, and keep the better answer."""
        problem, bounds, done = stalled.problem, list(stalled.bounds), stalled.iterations
        sources, targets, distances = self.pairs
        distances, duals = distances.reshape(len(sources), -1), self.dual.reshape(len(self.dual), -1)
        weights = np.zeros_like(distances)
        members = stalled.weights.sources.astype(np.int64) << 32 | stalled.weights.targets
        weights[np.searchsorted(self._keys, members)] = stalled.weights.values.reshape(
            len(members), len(bounds)
        )
        for lane in np.flatnonzero(np.array(bounds) > problem.tol):
            dual = np.empty(len(duals))
            pairs = Pairs(sources, targets, distances[:, lane])
            found, bound, steps = solve_interior(pairs, dual, problem, limit - done, observe)
            done += steps
            if bound < bounds[lane]:
                weights[:, lane], duals[:, lane], bounds[lane] = found, dual, bound
        return Optimum(problem, Pairs(sources, targets, weights), bounds, done)


def _union(old: Ints, found: Ints) -> Ints:
    keys = np.concatenate([[-1], old, found])
    keys.sort()
    return keys[1:][keys[1:] != keys[:-1]]  # type: ignore[no-any-return]


@bare_kernel
def _find_passed(dual: Floats, caps: Floats, passed: Floats) -> bool:
    """Note the largest dual of each node that is over its cap, 0 if one has no listed pair, and NaN if neither."""
    lanes, found = len(dual) // max(len(caps), 1), False
    for node in range(len(caps)):
        cap, over, lonely = caps[node], False, False
        values = dual[node * lanes : (node + 1) * lanes]
        for value in values:
            over |= value > cap
            lonely |= not value > 0.0
        passed[node] = np.nan
        if (over | lonely) and cap < np.inf:
            found, passed[node] = True, 0.0
            if not lonely:
                for value in values:
                    passed[node] = max(passed[node], value)
    return found
