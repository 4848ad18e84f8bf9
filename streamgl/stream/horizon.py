"""How far a search should look ahead. A poor plan costs time, never accuracy.

A longer horizon, or more room for the dual to drift, makes for a longer list but fewer searches. Where
distances crowd together the list grows so fast that short and tight is best; elsewhere, long and loose.
"""

import math
from typing import NamedTuple

import numpy as np

from streamgl.arrays import Floats
from streamgl.distances.store import Costs
from streamgl.kernels.simd import LANES
from streamgl.solver.candidates import Candidates, Reach
from streamgl.solver.problem import Problem

_HORIZONS = (2, 4, 8, 16, 24, 32, 48, 64, 96, 128)
_PAIRS_A_NODE = 16  # or `_PAIRS_ANYHOW` in all: the room for candidates, at about 150 bytes a pair
_PAIRS_ANYHOW = 2_000_000
_READINGS_AHEAD = 6_400_000  # a lookahead holds this many twice over, at most
_LEAST_QUOTA = 32
_LEAST_FIRST_HORIZON = 4
_UNSEARCHED_HORIZON = 512
# In nanoseconds, as `Costs` are.
_ANY_SEARCH = 100_000
_LISTING_A_PAIR = 30
_MOVING_A_PAIR = 15


class Plan(NamedTuple):
    horizon: int
    reach: Reach


def longest_horizon(n_nodes: int) -> int:
    """For candidates that need no search."""
    return max(min(_UNSEARCHED_HORIZON, _READINGS_AHEAD // (n_nodes or 1)), LANES)


class HorizonChooser:
    def __init__(self) -> None:
        self._horizon: int | None = None
        self._drift = 1.5  # in units of a distance's usual wander over the horizon
        self._pairs_a_node = 40.0

    def plan(self, problem: Problem, dual: Floats, memory: float, n_samples: int) -> Plan | None:
        """For up to `n_samples` more samples; None if the next one is better solved on its own."""
        if self._horizon is None:  # an edge's slack, relative to the dual, is about alpha beta / dual^2
            unit = problem.unit
            slack = (unit / np.median(np.append(dual, unit)).clip(unit)) ** 2
            self._horizon = min(max(int(memory * slack / 4), _LEAST_FIRST_HORIZON), _HORIZONS[-1])
        n_nodes, longest = len(dual), min(self._horizon, int(memory / 2), _READINGS_AHEAD // (len(dual) or 1))
        if longest < 2 or n_samples < 2:
            self._horizon = max(self._horizon, 2)
            return None
        # Equal stretches, in whole groups of lanes, so that no search is spent on a short remainder.
        stretch = math.ceil(n_samples / math.ceil(n_samples / longest))
        horizon = min(stretch + -stretch % LANES * (longest >= LANES), n_samples, int(memory / 2))
        room = _room(n_nodes)
        quota = max(_LEAST_QUOTA, int(min(6 * self._pairs_a_node, 2 * room / max(n_nodes, 1))))
        return Plan(horizon, Reach(quota, min(self._drift * math.sqrt(2 * horizon) / memory, 0.5), room))

    def review(self, horizon: int, candidates: Candidates, n_edges: int, costs: Costs) -> None:
        """Learn from candidates that have served, taking a list to grow exponentially with the horizon."""
        n_nodes, n_pairs = max(len(candidates.caps), 1), max(len(candidates.pairs.sources), 1)
        growth = math.log(max(n_pairs / max(n_edges, n_nodes), 1))

        def length(planned: int) -> float:
            return min(n_pairs * math.exp(min(growth * (planned / horizon - 1), 20)), n_nodes**2 / 2)

        def cost_of_a_pair(planned: int) -> float:
            return _LISTING_A_PAIR + costs.measure + costs.update * max(planned, LANES)

        def cost_of_a_sample(planned: int) -> float:
            fits = length(planned) < _room(n_nodes)
            return (
                (_ANY_SEARCH + costs.search + length(planned) * cost_of_a_pair(planned)) / planned
                if fits
                else math.inf
            )

        # More drift trades repairs, which are searches for nodes that passed their caps, for a longer list.
        repairs = 2 * costs.search * max(candidates.n_searched / n_nodes - 1, 0)
        repairs += (candidates.n_searches - 1) * (_ANY_SEARCH + _MOVING_A_PAIR * n_pairs)
        pair_list = n_pairs * cost_of_a_pair(horizon) + costs.search * (n_pairs > _room(n_nodes) / 4)
        balance = 4 * repairs / (pair_list * growth + _ANY_SEARCH / 4)
        self._drift = min(max(self._drift * min(max(balance, 0.7) ** 0.2, 1.5), 0.25), 16.0)
        self._horizon = min(
            (planned for planned in _HORIZONS if planned <= 4 * horizon), key=cost_of_a_sample
        )
        self._pairs_a_node = length(self._horizon) / n_nodes

    def retreat(self, horizon: int) -> None:
        """A list for this horizon did not fit."""
        self._horizon, self._drift = horizon // 2, self._drift / 2


def _room(n_nodes: int) -> int:
    return max(_PAIRS_A_NODE * n_nodes, _PAIRS_ANYHOW)
