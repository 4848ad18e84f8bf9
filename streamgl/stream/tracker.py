"""Certified optima as samples arrive, at a cost that follows the edges and not the pairs.

One search of all pairs gives a shortlist that holds for the next `horizon` samples, like the neighbour list
of molecular dynamics. Until then a sample updates only the listed pairs, and `LANES` consecutive samples are
solved at once.
"""

from collections.abc import Iterator

import numpy as np

from streamgl.arrays import Flags, Floats
from streamgl.distances.lookahead import Lookahead
from streamgl.distances.source import Judging
from streamgl.distances.store import Store
from streamgl.solver.candidates import Candidates, ListTooLongError
from streamgl.solver.problem import Optimum, Problem
from streamgl.stream.horizon import HorizonChooser

_QUOTA = 20


class Tracker:
    """Holds the readers' dual, and the shortlist while it is valid. Learning never depends on either."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.dual = np.zeros(0)
        self._chooser = HorizonChooser()
        self._following: tuple[Lookahead, Candidates] | None = None

    @property
    def room(self) -> int:
        """How many more samples the shortlist might follow."""
        return 0 if self._following is None else self._following[0].horizon - self._following[0].n_taken

    def solve_once(self, problem: Problem, judging: Judging) -> Optimum:
        """The optimum now, with no thought for the samples to come."""
        self.stop()
        candidates = Candidates(self._store.now(judging), self.dual, problem, _QUOTA)
        optimum = candidates.solve(problem)
        self.dual = np.maximum(candidates.dual, 0.0)
        return optimum

    def start(self, problem: Problem, judging: Judging, asleep: Flags, n_samples: int) -> None:
        """List the pairs for up to `n_samples` more samples, in which the nodes `asleep` do not report."""
        self.stop()
        if not self.dual.any():
            self.solve_once(problem, judging)
        if plan := self._chooser.plan(problem, self.dual, self._store.memory, n_samples):
            lookahead = self._store.lookahead(judging, plan.horizon, asleep)
            self._following = (
                lookahead,
                Candidates(lookahead, self.dual, problem, plan.quota, plan.drift, plan.room),
            )

    def stop(self) -> None:
        if self._following is not None:
            lookahead, candidates = self._following
            self.dual = np.maximum(candidates.dual[:, -1], 0.0)
            self._chooser.review(lookahead.horizon, candidates, self._store.costs(len(self.dual)))
            self._following = None

    def take(self, samples: Floats, retention: Floats) -> int:
        """Queue as many of the next samples as the shortlist holds for, and say how many."""
        return 0 if self._following is None else self._following[0].take(samples, retention)

    def advance(self, skip: bool) -> int:
        """Move on by a group of queued samples, or with `skip` to the last. Gives the lanes in use."""
        if self._following is None:
            return 0
        lookahead, candidates = self._following
        sources, targets, _ = candidates.pair_list.pairs
        return lookahead.advance(sources, targets, candidates.pair_list.measures, skip)

    def optima(self, problem: Problem) -> Iterator[tuple[Optimum, int]]:
        """The optima after each queued sample: a group at a time, with its size. May stop short."""
        while (count := self.advance(skip=False)) and (optimum := self._solve(problem)):
            yield optimum, count

    def latest(self, problem: Problem) -> Optimum | None:
        """The optimum after all queued samples, in every lane; None if there are none to solve."""
        return self._solve(problem) if self.advance(skip=True) else None

    def _solve(self, problem: Problem) -> Optimum | None:
        assert self._following is not None
        lookahead, candidates = self._following
        candidates.dual[:] = candidates.dual[:, -1:]
        try:
            optimum = candidates.solve(problem)
        except ListTooLongError:
            self.stop()
            self._chooser.retreat(lookahead.horizon)
            return None
        except BaseException:  # such as Ctrl-C, which may leave caps that the list does not answer for
            self.stop()
            raise
        self._chooser.n_edges = len(optimum.weights.sources)
        return optimum
