"""Readings become z-scores, by each node's own robust running mean and variance.

A reading that cannot be trusted is withheld, which makes it a gap like any other:

- A wild reading, and any reading before a node has statistics, goes on probation. `_PROBATION` of those in a
  row start the statistics afresh, so a glitch changes nothing and a true change of level is absorbed.
- A value repeated for much longer than is usual for its node is withheld. A stuck sensor would otherwise
  standardise to 0, which is near to everything.
"""

import math

import numpy as np

from streamgl.arrays import Flags, Floats, Ints
from streamgl.checkpoint import State
from streamgl.jit import bare_kernel, inlined
from streamgl.limits import LARGEST_READING

CLIPPED = 5.0  # standard deviations
WILD = 25.0
_PROBATION = 8
_USUAL_RUNS = 6.0

_NODE = np.dtype(
    [
        ("mean", np.float64),
        ("variance", np.float64),
        ("weight", np.float64),
        ("last", np.float64),
        ("repeats", np.float64),  # of `last`, in a row
        ("usual_run", np.float64),
        ("silent", np.int64),  # samples since a reading
        ("idle", np.int64),  # samples since a reading that was passed on
        ("n_held", np.int64),
        ("held", np.float64, _PROBATION),
    ]
)


class Standardizer:
    """When not `enabled`, passes readings on as they are, and only notes which nodes are silent."""

    def __init__(self, enabled: bool) -> None:
        self._enabled = enabled
        self._nodes = np.zeros(0, _NODE)

    @property
    def center(self) -> Floats:
        return self._where_started(self._nodes["mean"], 0.0)

    @property
    def scale(self) -> Floats:
        return self._where_started(np.sqrt(self._nodes["variance"]), 1.0)

    def silent_for(self, samples: float) -> Flags:
        return np.greater(self._nodes["silent"], samples)

    def idle_for(self, samples: float) -> Flags:
        return np.greater(self._nodes["idle"], samples)

    def stuck_for(self, samples: float) -> Flags:
        return np.greater(self._nodes["repeats"], samples)

    def add_nodes(self, count: int) -> None:
        grown = np.zeros(len(self._nodes) + count, _NODE)
        grown.view(np.uint8)[: self._nodes.nbytes] = self._nodes.view(np.uint8)
        self._nodes = grown

    def keep_nodes(self, nodes: Ints) -> None:
        self._nodes = self._nodes[nodes]

    def forget(self, keep: float) -> None:
        self._nodes["weight"] = np.minimum(self._nodes["weight"], keep)

    def learn(self, samples: Floats, retention: Floats) -> Floats:
        """Take samples in, and give them standardised, with NaN for whatever is missing or withheld."""
        scores = np.empty(samples.shape)
        _standardize(samples, retention, self._nodes, self._enabled, scores)
        return scores

    def copy(self) -> "Standardizer":
        twin = Standardizer(self._enabled)
        twin._nodes = self._nodes.view(np.uint8).copy().view(_NODE)
        return twin

    def to_state(self) -> State:
        return {field: self._nodes[field].copy() for field in _NODE.names or ()}

    def restore(self, state: State) -> None:
        self._nodes = np.zeros(len(state["mean"]), _NODE)
        for field, values in state.items():
            self._nodes[field] = values

    def _where_started(self, values: Floats, disabled: float) -> Floats:
        if not self._enabled:
            return np.full(len(values), disabled)
        return np.where(self._nodes["variance"] > 0, values, np.nan)


@bare_kernel
def _standardize(
    samples: Floats, retention: Floats, nodes: np.ndarray, enabled: bool, scores: Floats
) -> None:
    for row in range(len(samples)):
        for column in range(len(nodes)):
            node, reading = nodes[column], samples[row, column]
            # The floor keeps the statistics through an outage, and steady under a very short memory.
            node.weight = max(node.weight * retention[row], _PROBATION)
            score = math.nan
            if abs(reading) < LARGEST_READING:
                score = _score(node, reading) if enabled else reading
                node.silent = 0
            else:
                node.silent += 1
            node.idle = 0 if score == score else node.idle + 1
            scores[row, column] = score


@inlined
def _score(node: np.recarray, reading: float) -> float:
    if reading != node.last:
        node.usual_run += (node.repeats + 1 - node.usual_run) * 0.2
        node.last, node.repeats = reading, 0.0
    else:
        node.repeats += 1
        if node.repeats > _USUAL_RUNS * max(node.usual_run, 1.0):
            return math.nan
    deviation = reading - node.mean
    if not deviation * deviation < CLIPPED**2 * node.variance:
        if not deviation * deviation < WILD**2 * node.variance:
            return _hold(node, reading)
        deviation = math.copysign(CLIPPED * math.sqrt(node.variance), deviation)
    node.n_held = 0
    node.weight += 1
    step = 1 / node.weight
    node.mean += step * deviation
    node.variance = (1 - step) * (node.variance + step * deviation * deviation)
    return float((1 - step) * deviation / math.sqrt(node.variance))


@inlined
def _hold(node: np.recarray, reading: float) -> float:
    """Put a reading on probation. Gives its score if it completes a fresh start, and NaN if not."""
    held = node.held
    held[node.n_held % _PROBATION] = reading
    node.n_held += 1
    if node.n_held < _PROBATION:
        return math.nan
    median = _ranked(held, math.nan, _PROBATION // 2)
    fence = _ranked(held, median, _PROBATION - 3) * 8  # from a spread that two wild readings cannot inflate
    if not fence > 0:
        return math.nan
    count = first = second = 0.0
    for value in held:
        if abs(value - median) <= fence:
            count, first, second = count + 1, first + (value - median), second + (value - median) ** 2
    node.mean, node.variance = median + first / count, (second - first * first / count) / (count - 1)
    node.weight, node.n_held = count, 0
    return (
        float((reading - node.mean) / math.sqrt(node.variance))
        if abs(reading - median) <= fence
        else math.nan
    )


@inlined
def _ranked(values: Floats, origin: float, rank: int) -> float:
    """The value of that rank, from 0; or if `origin` is not NaN, the distance from it of that rank."""
    found = math.inf
    for value in values:
        candidate = abs(value - origin) if origin == origin else value
        not_above = 0
        for other in values:
            not_above += (abs(other - origin) if origin == origin else other) <= candidate
        if not_above > rank:
            found = min(found, candidate)
    return found
