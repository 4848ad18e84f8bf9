"""Readings become z-scores, by each node's own robust running mean and standard deviation.

A reading that cannot be trusted is withheld, which makes it a gap like any other:

- A wild reading, and any reading before a node has statistics, goes on probation. `_PROBATION` of those in a
  row start the statistics afresh, so a glitch changes nothing and a true change of level is absorbed.
- A value repeated for much longer than is usual for its node is withheld. A stuck sensor would otherwise
  standardise to 0, which is near to everything.
"""

import copy
import math
from typing import NamedTuple

import numpy as np

from streamgl.arrays import Flags, Floats, Ints
from streamgl.checkpoint import State
from streamgl.jit import bare_kernel, inlined
from streamgl.limits import LARGEST_READING
from streamgl.simd import (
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
_CLIPPED = 5.0
_PROBATION = 8
_USUAL_RUNS = 6.0


class _Nodes(NamedTuple):
    """One value a node in each, padded to whole vectors."""

    center: Floats
    scale: Floats  # 0 until the node has statistics
    weight: Floats
    last: Floats
    repeats: Floats  # of `last`, in a row
    usual_run: Floats
    silent: Floats  # samples since a reading
    idle: Floats  # samples since a reading that was passed on
    n_held: Floats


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
        return self._nodes.repeats[: self._size] > (samples if self._enabled else math.inf)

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
            present = maximum(0.0 - reading, reading) < LARGEST_READING
            reading = where(present, reading, math.nan)
            trusted = _unless_stuck(nodes, first, reading)
            score = _update(nodes, first, trusted, retention[sample])
            store_run(row, first, score)
            on_probation = bits(trusted == trusted) & ~bits(score == score)
            while on_probation:
                node = first + lowest_bit(on_probation)
                row[node] = _hold(nodes, held, node, samples[sample, node])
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
def _unless_stuck(nodes: _Nodes, first: int, reading: Floats) -> Floats:
    """Count each node's run of equal readings, and give NaN in place of a reading whose run is too long."""
    last, repeats, usual = (
        load_run(nodes.last, first),
        load_run(nodes.repeats, first),
        load_run(nodes.usual_run, first),
    )
    changed = (reading < last) | (reading > last)
    usual = where(changed, usual + (repeats + 1.0 - usual) * 0.2, usual)
    repeats = where(changed, 0.0, where(reading == last, repeats + 1.0, repeats))
    store_run(nodes.last, first, where(changed, reading, last))
    store_run(nodes.repeats, first, repeats)
    store_run(nodes.usual_run, first, usual)
    return where(repeats > maximum(usual, 1.0) * _USUAL_RUNS, math.nan, reading)  # type: ignore[no-any-return]


@inlined
def _update(nodes: _Nodes, first: int, reading: Floats, retention: float) -> Floats:
    """Learn from the readings that are not wild, and give their scores."""
    center, scale = load_run(nodes.center, first), load_run(nodes.scale, first)
    deviation = reading - center
    accepted = maximum(0.0 - deviation, deviation) < scale * WILD
    deviation = where(accepted, minimum(maximum(deviation, scale * -_CLIPPED), scale * _CLIPPED), 0.0)
    # The floor keeps the statistics through an outage, and steady under a very short memory.
    weight = maximum(load_run(nodes.weight, first) * retention, float(_PROBATION)) + where(accepted, 1.0, 0.0)
    step = 1.0 / weight
    scale = where(accepted, sqrt((1.0 - step) * (scale * scale + step * deviation * deviation)), scale)
    store_run(nodes.center, first, center + step * deviation)
    store_run(nodes.scale, first, scale)
    store_run(nodes.weight, first, weight)
    store_run(nodes.n_held, first, where(accepted, 0.0, load_run(nodes.n_held, first)))
    return where(accepted & (scale > 0.0), (1.0 - step) * deviation / scale, math.nan)  # type: ignore[no-any-return]


@bare_kernel
def _hold(nodes: _Nodes, held: Floats, node: int, reading: float) -> float:
    """Put a reading on probation. Gives its score if it completes a fresh start, and NaN if not."""
    values = held[:, node]
    values[int(nodes.n_held[node]) % _PROBATION] = reading
    nodes.n_held[node] += 1
    if nodes.n_held[node] < _PROBATION:
        return math.nan
    median = _ranked(values, math.nan, _PROBATION // 2)
    fence = _ranked(values, median, _PROBATION - 3) * 8  # from a spread that two wild readings cannot inflate
    if not fence > 0:
        return math.nan
    count = first = second = 0.0
    for value in values:
        if abs(value - median) <= fence:
            count, first, second = count + 1, first + (value - median), second + (value - median) ** 2
    center, scale = median + first / count, math.sqrt((second - first * first / count) / (count - 1))
    nodes.center[node], nodes.scale[node], nodes.weight[node], nodes.n_held[node] = center, scale, count, 0
    return (reading - center) / scale if abs(reading - median) <= fence and scale > 0 else math.nan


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
