"""Certified optima as samples arrive, at a cost that follows the edges and not the pairs.

One search of all pairs gives a shortlist that holds for the next `horizon` samples, like the neighbour list of
molecular dynamics. Until then a sample updates only the listed pairs, and `LANES` consecutive samples are
solved at once.
"""

import math
from collections.abc import Iterator
from typing import Protocol

import numpy as np

from streamgl.arrays import Flags, Floats
from streamgl.distances.outlook import Outlook
from streamgl.distances.source import Judging, PairSums
from streamgl.simd import LANES
from streamgl.solver.problem import Optimum, Problem
from streamgl.solver.shortlist import ListTooLongError, Shortlist

_HORIZONS = (2, 4, 8, 16, 24, 32, 48, 64, 96, 128)
_PAIRS_A_NODE = 40  # or `_PAIRS_ANYHOW` in all: the room for a shortlist
_PAIRS_ANYHOW = 500_000
_QUOTA = 32
# Rough costs in nanoseconds. They only balance a longer list against more searches.
_COST_OF_A_SEARCH = 150_000
_COST_OF_LISTING_A_PAIR = 30
_COST_OF_UPDATING_A_PAIR = 1.5


class Store(Protocol):
    @property
    def memory(self) -> float:
        """The total weight of the samples held."""

    def search_cost(self, n_nodes: int) -> float:
        """Roughly how many nanoseconds it takes to search all pairs."""

    def now(self, judging: Judging) -> PairSums: ...

    def outlook(self, judging: Judging, horizon: int, asleep: Flags) -> Outlook: ...


class Tracker:
    """Holds the readers' dual, and the shortlist for as long as it is valid. Learning never depends on either."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.dual = np.zeros(0)
        self._horizon = 16
        self._drift = 2.0  # the room left for the dual to move, in units of a distance's usual wander
        self._n_edges = 0
        self._quota = _QUOTA
        self._following: tuple[Outlook, Shortlist] | None = None

    @property
    def room(self) -> int:
        """How many more samples the shortlist might follow."""
        return 0 if self._following is None else self._following[0].horizon - self._following[0].n_taken

    def stop(self) -> None:
        if self._following is not None:
            shortlist = self._following[1]
            self.dual = np.maximum(shortlist.dual[:, -1], 0.0)
            self._drift = min(max(self._drift * min(0.95 + 0.2 * (shortlist.n_searches - 1), 1.6), 0.5), 16.0)
            self._following = None

    def solve_once(self, problem: Problem, judging: Judging) -> Optimum:
        """The optimum now, with no thought for the samples to come."""
        self.stop()
        shortlist = Shortlist(self._store.now(judging), self.dual, problem, _QUOTA // 2)
        optimum = shortlist.solve(problem)
        self.dual = np.maximum(shortlist.dual, 0.0)
        return optimum

    def start(self, problem: Problem, judging: Judging, asleep: Flags, n_samples: int) -> None:
        """List the pairs for up to `n_samples` more samples, in which the nodes `asleep` do not report."""
        self.stop()
        memory, size = self._store.memory, len(self.dual)
        horizon = min(self._horizon, int(memory / 2))
        if horizon < 2:
            self._horizon = max(self._horizon, 2)
            return
        # Equal stretches, in whole groups of lanes, so that no search is spent on a short remainder.
        stretch = n_samples / math.ceil(n_samples / horizon)
        horizon = min(math.ceil(stretch / LANES) * LANES, n_samples, int(memory / 2))
        if not self.dual.any():
            self.solve_once(problem, judging)
        outlook = self._store.outlook(judging, horizon, asleep)
        drift = min(self._drift * math.sqrt(2 * horizon) / memory, 0.5)
        room = max(_PAIRS_A_NODE * size, _PAIRS_ANYHOW)
        shortlist = Shortlist(outlook, self.dual, problem, self._quota, drift, room)
        self._following = outlook, shortlist
        self._plan(horizon, len(shortlist.pairs.sources), room)

    def take(self, samples: Floats, retention: Floats) -> int:
        """Queue as many of the next samples as the shortlist holds for, and say how many."""
        return 0 if self._following is None else self._following[0].take(samples, retention)

    def catch_up(self) -> None:
        """Pass over the queued samples without solving."""
        if self._following is not None:
            self._following[0].catch_up()

    def optima(self, problem: Problem) -> Iterator[tuple[Optimum, int]]:
        """The optima after each queued sample: a group at a time, with its size. May stop short."""
        while self._following is not None and (count := self._following[0].advance()):
            if (optimum := self._solve(problem)) is not None:
                yield optimum, count

    def latest(self, problem: Problem) -> Optimum | None:
        """The optimum after all queued samples, in every lane; None if the shortlist has given out."""
        if self._following is None or not self._following[0].n_taken:
            return None
        self.catch_up()
        return self._solve(problem)

    def _solve(self, problem: Problem) -> Optimum | None:
        assert self._following is not None
        outlook, shortlist = self._following
        shortlist.dual[:] = shortlist.dual[:, -1:]
        try:
            optimum = shortlist.solve(problem)
        except ListTooLongError:
            self._horizon = min(self._horizon, outlook.horizon) // 4
            self.stop()
            return None
        self._n_edges = len(optimum.weights.sources)
        return optimum

    def _plan(self, horizon: int, n_pairs: int, room: float) -> None:
        """Choose the next horizon, taking a list to grow exponentially with it from the edges alone."""
        size = max(len(self.dual), 1)
        shortest = min(max(self._n_edges, size), max(n_pairs, 1))
        searching = _COST_OF_A_SEARCH + self._store.search_cost(size)

        def length(longer: int) -> float:
            return float(min(shortest * (max(n_pairs, 1) / shortest) ** (longer / horizon), size * size / 2))

        def cost(longer: int) -> float:
            pairs = length(longer)
            listing = (searching + _COST_OF_LISTING_A_PAIR * pairs) / longer
            return (
                listing + _COST_OF_UPDATING_A_PAIR * pairs * max(LANES / longer, 1)
                if pairs < room
                else math.inf
            )

        self._horizon = min((longer for longer in _HORIZONS if longer <= 4 * horizon), key=cost)
        self._quota = max(_QUOTA, int(min(6 * length(self._horizon), 2 * room) / size))
