"""The optimum over all pairs, from a short list of them.

Each node has a cap, and every pair that is not listed has `e_ij >= (cap_i + cap_j) / 2`. While the dual
stays under the caps no such pair is an edge, so a certificate over the list holds over all pairs. A node
that passes its cap has its own pairs searched again.
"""

import math

import numpy as np

from streamgl.arrays import Floats, Ints
from streamgl.distances.search import QUOTA_STEP
from streamgl.distances.source import Source
from streamgl.kernels.jit import bare_kernel
from streamgl.kernels.simd import aligned_empty
from streamgl.solver.active_set import ActiveSet, Observer
from streamgl.solver.interior import solve_interior
from streamgl.solver.pair_list import PairList
from streamgl.solver.problem import Optimum, Pairs, Problem

MAX_ITER = 100_000
_ROUGH = 1e-2  # near enough to tell which nodes will pass their caps
_QUOTA_GROWTH = 3
_SLACK_MARGIN = 0.2


class ListTooLongError(Exception):
    """The list would outgrow the room that it was given."""


class Candidates:
    """The pairs of `source` that matter near `dual`, which is 0 where unknown.

    A search admits up to `quota` pairs a node at first. It leaves the duals room to grow by the share
    `drift`, for distances that will move. The attribute `dual` is the latest, which may be changed in place
    to give the next solve its start. After an exception, only that and `pair_list` are of use.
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
        self.pair_list = PairList(source)
        self._caps = np.where(source.excluded, np.inf, -np.inf)
        self._passed = np.where(source.excluded, np.nan, dual)
        self.n_searches = self.n_searched = 0
        self._search(dual, problem)

    def solve(self, problem: Problem, limit: int = MAX_ITER, observe: Observer | None = None) -> Optimum:
        """The optimum for the distances as they are now. Its weights are valid until the next solve."""
        done = 0
        stages = (problem,) if problem.tol > _ROUGH / 100 else (problem._replace(tol=_ROUGH), problem)
        for stage in stages:
            while True:
                optimum = self._active.solve(stage, limit - done, observe)
                if not optimum.converged and done + optimum.iterations < limit:
                    optimum = self._rescue(optimum, limit - done, observe)
                done += optimum.iterations
                if not _find_passed(self.dual.reshape(-1), self._caps, self._passed):
                    break
                del optimum
                self._search(self.dual, problem)
        return Optimum(problem, optimum.weights, optimum.bounds, done)

    def _search(self, dual: Floats, problem: Problem) -> None:
        """List the pairs of the nodes that have passed their caps, and raise those caps."""
        caps, pair_list = self._caps, self.pair_list
        base, bar, quota = aligned_empty(len(caps)), aligned_empty(len(caps)), np.empty(len(caps), np.int64)
        unit = 0.0 if self._drift else problem.unit
        n_nodes, total = _prepare(
            self._passed, caps, pair_list.counts, self._quota, self._drift, unit, base, bar, quota
        )
        if self.n_searches and max(len(pair_list.keys), total / 4) > self._room:
            raise ListTooLongError
        self.n_searches, self.n_searched = self.n_searches + 1, self.n_searched + n_nodes
        found = self._source.search(base, bar, quota)
        _raise_caps(base, bar, quota, caps)
        if self.n_searches > 1:
            del self._active  # so that the old list and its copies are not all held beside the new
        pair_list.add(found)
        self._active: ActiveSet = ActiveSet(pair_list.pairs, dual)
        self.dual: Floats = self._active.dual

    def _rescue(self, stalled: Optimum, limit: int, observe: Observer | None) -> Optimum:
        """Hand each lane in which FDPG stalled to the safeguard, and keep the better answer."""
        problem, bounds, done = stalled.problem, list(stalled.bounds), stalled.iterations
        sources, targets, distances = self.pair_list.pairs
        distances, duals = distances.reshape(-1, len(bounds)), self.dual.reshape(-1, len(bounds))
        weights = np.zeros_like(distances)
        members = stalled.weights.sources.astype(np.int64) << 32 | stalled.weights.targets
        weights[self.pair_list.keys.searchsorted(members)] = stalled.weights.values.reshape(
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


@bare_kernel
def _prepare(
    passed: Floats,
    caps: Floats,
    counts: Ints,
    least: int,
    drift: float,
    unit: float,
    base: Floats,
    bar: Floats,
    quota: Ints,
) -> tuple[int, int]:
    """Fill in a search for the nodes whose `passed` is not NaN. Gives their number, and their total quota."""
    size, n_nodes, total = len(caps), 0, 0
    for dual in passed:
        n_nodes += dual == dual
    for node in range(size):
        dual, cap = passed[node], caps[node]
        if dual != dual:  # all pairs of an uncapped node are listed already, so it is left out
            base[node], bar[node], quota[node] = cap if cap < np.inf else np.nan, -np.inf, 0
            continue
        # A node spreads a slack of about unit^2 / dual over its edges, which is small where distances crowd.
        margin = dual * (drift + 1e-6) + min(dual, unit * (unit / max(dual, unit))) * _SLACK_MARGIN * (
            unit > 0
        )
        if drift and dual > cap > 0:  # it is on the move
            margin += min(2 * (dual - cap), 2 * margin)
        base[node], bar[node] = (dual + margin, 0.0) if dual > 0 else (0.0, np.inf)
        wanted = max(least + size // n_nodes, _QUOTA_GROWTH * counts[node])
        wanted = wanted if wanted <= size // 4 else size  # listing all is cheaper than ranking so many
        quota[node] = wanted + -wanted % QUOTA_STEP
        total += quota[node]
    return n_nodes, total


@bare_kernel
def _raise_caps(base: Floats, bar: Floats, quota: Ints, caps: Floats) -> None:
    # Two searched nodes each answer for half of a lowered bar. Beside an unsearched one, a node bears it all.
    factor = 1.0
    for node in range(len(caps)):
        if not quota[node] and base[node] == base[node]:
            factor = 2.0
    for node in range(len(caps)):
        if quota[node]:
            caps[node] = base[node] + min(bar[node], factor * bar[node])


@bare_kernel
def _find_passed(dual: Floats, caps: Floats, passed: Floats) -> bool:
    """For each node, note its largest dual if that is over its cap, 0 if it has no listed pair, else NaN."""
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
