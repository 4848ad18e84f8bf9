"""Readings become z-scores, by each node's own robust running mean and standard deviation.

A reading that cannot be trusted is withheld, which makes it a gap like any other:

- A wild one, far outside the node's statistics.
- A still one, which hardly differs from the last, once the run is much longer than is usual for its node. A
  stuck sensor would otherwise standardise to 0, which is near to everything.

Both kinds may instead mean that the statistics are wrong, so they go on probation: a wild reading at once,
and a still one when its run outweighs the statistics. `_PROBATION` of them that vary, with no ordinary change
between, start the statistics afresh. So a glitch changes nothing, and a new level or gain is absorbed.
What keeps coming back is signal: statistics then span both levels, and lulls become usual.
"""

import copy
import math
from typing import Any, NamedTuple

import numpy as np

from streamgl.arrays import Flags, Floats, Ints
from streamgl.checkpoint import State
from streamgl.inputs.limits import LARGEST_READING
from streamgl.kernels.jit import bare_kernel, inlined
from streamgl.kernels.simd import (
    LANES,
    aligned_empty,
    bits,
    load_run,
    lowest_bit,
    maximum,
    minimum,
    sqrt,
    store_run,
    where,
)

WILD = 12.0  # standard deviations
_STILL = 1 / 16  # of a node's usual jump
_CLIPPED = 5.0
_PROBATION = 8
_MOST_ALIKE = 3  # readings in a row on probation, so that a rare event meets the next one there
_RECURRING = 2.2  # new levels; an offset that comes and goes makes 2
_SHORTEST_STUCK = 6.0
_LONGEST_HEALTHY = 100.0  # beyond the weight of the statistics


class _Nodes(NamedTuple):
    """One value a node in each, padded to whole vectors. A change is a reading neither wild nor still."""

    center: Floats
    scale: Floats  # 0 until the node has statistics
    weight: Floats
    last: Floats  # change
    jump: Floats  # the usual size of a change
    run: Floats  # readings since the last change
    usual_run: Floats  # the longest of late
    silent: Floats  # samples since a reading
    idle: Floats  # samples since a reading that was passed on
    n_held: Floats
    n_levels: Floats  # new ones, within the memory
    two_valued: Floats  # so far. It may be a switch, or a slow sensor and its marker, so probation goes on


class Standardizer:
    """When not `enabled`, it keeps the same statistics but passes every reading on as it is."""

    def __init__(self, enabled: bool) -> None:
        self._enabled = enabled
        self._place(np.zeros((len(_Nodes._fields) + _PROBATION, 0)), 0)

    @property
    def center(self) -> Floats:
        return np.where(self._nodes.scale > 0, self._nodes.center, np.nan)[: self._size]

    @property
    def scale(self) -> Floats:
        return np.where(self._nodes.scale > 0, self._nodes.scale, np.nan)[: self._size]

    def silent_for(self, samples: float) -> Flags:
        return self._nodes.silent[: self._size] > samples

    def idle_for(self, samples: float) -> Flags:
        return self._nodes.idle[: self._size] > samples

    def stuck_for(self, samples: float) -> Flags:
        return self._nodes.run[: self._size] > (samples if self._enabled else math.inf)

    def add_nodes(self, count: int) -> None:
        self._place(self._table[:, : self._size], self._size + count)

    def keep_nodes(self, nodes: Ints) -> None:
        self._place(self._table[:, nodes], len(nodes))

    def forget(self, keep: float) -> None:
        np.minimum(self._nodes.weight, keep, out=self._nodes.weight)

    def learn(self, samples: Floats, retention: Floats) -> Floats:
        """Take samples in, and give them standardised, with NaN for whatever is missing or withheld."""
        scores, row = np.empty(samples.shape), aligned_empty(self._table.shape[1])
        _standardize(samples, retention, self._nodes, self._held, self._enabled, row, scores)
        return scores

    def copy(self) -> "Standardizer":
        twin = copy.copy(self)
        twin._place(self._table, self._size)
        return twin

    def to_state(self) -> State:
        fields = {**self._nodes._asdict(), "held": self._held}
        return {name: values[..., : self._size].copy() for name, values in fields.items()}

    def restore(self, state: State) -> None:
        self._place(np.vstack([state[name] for name in (*_Nodes._fields, "held")]), len(state["center"]))

    def _place(self, columns: Floats, size: int) -> None:
        self._size, self._table = size, aligned_empty(len(columns), -(-size // LANES) * LANES)
        self._table[:, : columns.shape[1]], self._table[:, columns.shape[1] :] = columns, 0.0
        self._nodes, self._held = _Nodes(*self._table[:-_PROBATION]), self._table[-_PROBATION:]


@bare_kernel
def _standardize(
    samples: Floats,
    retention: Floats,
    nodes: _Nodes,
    held: Floats,
    enabled: bool,
    row: Floats,
    scores: Floats,
) -> None:
    size = samples.shape[1]
    for sample in range(len(samples)):
        for node in range(size):
            row[node] = samples[sample, node]
        for node in range(size, len(row)):
            row[node] = math.nan
        for first in range(0, size, LANES):
            reading = load_run(row, first)
            present = _size(reading) < LARGEST_READING
            reading = where(present, reading, math.nan)
            trusted, on_probation = _screen(nodes, first, reading)
            store_run(row, first, _update(nodes, first, trusted, retention[sample]))
            while on_probation:
                node = first + lowest_bit(on_probation)
                if _hold(nodes, held[:, node], node, samples[sample, node]):
                    row[node] = _restart(nodes, held[:, node], node, samples[sample, node], row[node])
                on_probation &= on_probation - 1
            passed_on = load_run(row, first) if enabled else reading
            store_run(row, first, passed_on)
            store_run(nodes.silent, first, where(present, 0.0, load_run(nodes.silent, first) + 1.0))
            store_run(
                nodes.idle, first, where(passed_on == passed_on, 0.0, load_run(nodes.idle, first) + 1.0)
            )
        for node in range(size):
            scores[sample, node] = row[node]


@inlined
def _size(value: Any) -> Any:
    return maximum(0.0 - value, value)


@inlined
def _unit(scale: Any, jump: Any) -> Any:
    """What wild and large are measured in. Each event of a door or a rain gauge is many deviations out."""
    return maximum(scale, jump * 0.5)


@inlined
def _longest_run(usual: Any, weight: Any) -> Any:
    return minimum(usual * 2.0, weight * 2.0 + _LONGEST_HEALTHY) + _SHORTEST_STUCK


@inlined
def _screen(nodes: _Nodes, first: int, reading: Any) -> tuple[Any, int]:
    """Give the readings with NaN for those withheld, and a bit for each that goes on probation."""
    last, jump, run = load_run(nodes.last, first), load_run(nodes.jump, first), load_run(nodes.run, first)
    usual, weight = load_run(nodes.usual_run, first), load_run(nodes.weight, first)
    distance = _size(reading - load_run(nodes.center, first))
    fence = _unit(load_run(nodes.scale, first), jump) * WILD
    step, longest = _size(reading - last), _longest_run(usual, weight)
    changed = (distance < fence) & (step > jump * _STILL)
    # One episode moves what is usual only so far, since it may have been a fault.
    store_run(
        nodes.usual_run, first, where(changed, maximum(usual * 0.995, minimum(run, longest * 2.0)), usual)
    )
    store_run(nodes.jump, first, where(changed, jump + (minimum(step, jump * 4.0) - jump) * 0.05, jump))
    store_run(nodes.last, first, where(changed, reading, last))
    two_valued = load_run(nodes.two_valued, first)
    n_held = load_run(nodes.n_held, first)
    store_run(nodes.n_held, first, where(changed, n_held * two_valued, n_held))
    run = where(changed, 0.0, where(reading == reading, run + 1.0, run))
    store_run(nodes.run, first, run)
    doubtful = (distance >= fence) | ((run > maximum(longest, weight)) & (step > 0.0))
    doubtful = doubtful | ((two_valued > 0.0) & (reading == reading))
    return where((distance < fence) & (run <= longest), reading, math.nan), bits(doubtful)


@inlined
def _update(nodes: _Nodes, first: int, reading: Any, retention: float) -> Any:
    """Learn from the readings, and give their scores."""
    center, scale = load_run(nodes.center, first), load_run(nodes.scale, first)
    accepted, largest = reading == reading, _unit(scale, load_run(nodes.jump, first)) * _CLIPPED
    deviation = where(accepted, minimum(maximum(reading - center, 0.0 - largest), largest), 0.0)
    # The floor keeps the statistics through an outage, and steady under a very short memory.
    weight = maximum(load_run(nodes.weight, first) * retention, float(_PROBATION)) + where(accepted, 1.0, 0.0)
    step = 1.0 / weight
    scale = where(accepted, sqrt((1.0 - step) * (scale * scale + step * deviation * deviation)), scale)
    store_run(nodes.center, first, center + step * deviation)
    store_run(nodes.scale, first, scale)
    store_run(nodes.weight, first, weight)
    n_levels = load_run(nodes.n_levels, first)
    store_run(nodes.n_levels, first, where(n_levels > 0.01, n_levels * retention, 0.0))
    return where(accepted & (scale > 0.0), (1.0 - step) * deviation / scale, math.nan)


@inlined
def _hold(nodes: _Nodes, values: Floats, node: int, reading: float) -> bool:
    """Put a reading on probation, unless it adds nothing. Gives whether there is a full set to judge."""
    n_held = int(nodes.n_held[node])
    if _n_alike(values, n_held, reading) == _MOST_ALIKE:
        return False
    values[n_held % _PROBATION] = reading
    nodes.n_held[node] += 1
    return n_held + 1 >= _PROBATION


@inlined
def _n_alike(values: Floats, n_held: int, reading: float) -> int:
    count = 0
    for back in range(1, min(n_held, _MOST_ALIKE) + 1):
        count += values[(n_held - back) % _PROBATION] == reading
    return count


@bare_kernel
def _restart(nodes: _Nodes, values: Floats, node: int, reading: float, score: float) -> float:
    """Start the statistics afresh if the `values` on probation call for it. Gives the reading's `score`."""
    # Among distinct values, a marker such as -9999 counts once however often it comes.
    median = _ranked(values, math.nan, 0.5)
    fence = _ranked(values, median, 0.65) * 8
    count = first = second = 0.0
    other, two_valued = median, True
    for value in values:
        if abs(value - median) <= fence:
            count, first, second = count + 1, first + (value - median), second + (value - median) ** 2
            other = value if other == median else other
            two_valued &= value in (median, other)
    center, scale = median + first / count, math.sqrt((second - first * first / count) / (count - 1))
    if count < _PROBATION - 2 or not scale > 0:
        return score
    old_scale, leap = nodes.scale[node], abs(center - nodes.center[node])
    is_lull, was_on_trial = scale < old_scale * _STILL, nodes.two_valued[node]
    nodes.two_valued[node] = two_valued
    if was_on_trial and not is_lull and max(leap, scale) < WILD * _unit(old_scale, nodes.jump[node]):
        return score
    if is_lull:
        nodes.usual_run[node] = min(nodes.run[node], 2 * _longest_run(nodes.usual_run[node], math.inf))
    elif old_scale and leap > _CLIPPED * scale:
        nodes.n_levels[node] += 1
        if nodes.n_levels[node] > _RECURRING:
            center, scale = (center + nodes.center[node]) / 2, leap / 2
            nodes.usual_run[node] = max(nodes.usual_run[node], nodes.weight[node])
    nodes.center[node], nodes.scale[node], nodes.weight[node] = center, scale, count
    nodes.run[node] = _n_alike(values, int(nodes.n_held[node]), reading) - 1
    nodes.last[node], nodes.jump[node], nodes.n_held[node] = reading, scale, 0
    return (reading - center) / scale if abs(reading - median) <= fence else math.nan


@inlined
def _ranked(values: Floats, origin: float, share: float) -> float:
    """The least distinct value with over that share of them up to it; or distance, if `origin` is not NaN."""
    repeated = 0  # a bit for each value
    for later in range(len(values)):
        for earlier in range(later):
            repeated |= (values[earlier] == values[later]) << later
    found = math.inf
    for value in values:
        candidate = abs(value - origin) if origin == origin else value
        n_distinct = not_above = 0
        for place, other in enumerate(values):
            if not repeated >> place & 1:
                n_distinct += 1
                not_above += (abs(other - origin) if origin == origin else other) <= candidate
        if not_above > share * n_distinct:
            found = min(found, candidate)
    return found
