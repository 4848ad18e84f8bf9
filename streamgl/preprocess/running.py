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
from typing import Any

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


# The state is one table. A row holds `LANES` nodes: a vector of their values for each field in turn.
# A change is a reading neither wild nor still.
_FIELDS: dict[str, int] = {}


def _field(name: str) -> int:
    return _FIELDS.setdefault(name, len(_FIELDS) * LANES)


_CENTER = _field("center")
_SCALE = _field("scale")  # 0 until the node has statistics
_WEIGHT = _field("weight")
_LAST = _field("last")  # change
_JUMP = _field("jump")  # the usual size of a change
_RUN = _field("run")  # readings since the last change
_USUAL_RUN = _field("usual_run")  # the longest of late
_SILENT = _field("silent")  # samples since a reading
_IDLE = _field("idle")  # samples since a reading that was passed on
_N_HELD = _field("n_held")
_N_LEVELS = _field("n_levels")  # new ones, within the memory
_TWO_VALUED = _field("two_valued")  # so far. A switch, or a slow sensor and its marker, so probation goes on
_ENABLED = _field("enabled")
_SCORE = _field("score")
_HELD = len(_FIELDS) * LANES  # the readings on probation follow
_N_FIELDS = len(_FIELDS) + _PROBATION


class Standardizer:
    """When not `enabled`, it keeps the same statistics but passes every reading on as it is.

    `table` is all that `standardize_one` reads and writes. It is replaced when nodes are added or dropped.
    """

    def __init__(self, enabled: bool) -> None:
        self._enabled = enabled
        self._place(np.zeros((_N_FIELDS, 0)), 0)

    @property
    def center(self) -> Floats:
        return np.where(self._values(_SCALE) > 0, self._values(_CENTER), np.nan)

    @property
    def scale(self) -> Floats:
        return np.where(self._values(_SCALE) > 0, self._values(_SCALE), np.nan)

    def silent_for(self, samples: float) -> Flags:
        return self._values(_SILENT) > samples

    def idle_for(self, samples: float) -> Flags:
        return self._values(_IDLE) > samples

    def stuck_for(self, samples: float) -> Flags:
        return self._values(_RUN) > (samples if self._enabled else math.inf)

    def add_nodes(self, count: int) -> None:
        self._place(self._fields(), self._size + count)

    def keep_nodes(self, nodes: Ints) -> None:
        self._place(self._fields()[:, nodes], len(nodes))

    def forget(self, keep: float) -> None:
        weights = self.table[:, _WEIGHT : _WEIGHT + LANES]
        np.minimum(weights, keep, out=weights)

    def learn(self, samples: Floats, retention: Floats) -> Floats:
        """Take samples in, and give them standardised, with NaN for whatever is missing or withheld."""
        scores = np.empty(samples.shape)
        _standardize(self.table, samples, retention, np.full(len(self.table) * LANES, np.nan), scores)
        return scores

    def copy(self) -> "Standardizer":
        twin = copy.copy(self)
        twin.table = aligned_empty(*self.table.shape)
        twin.table[:] = self.table
        return twin

    def to_state(self) -> State:
        fields = self._fields()
        return dict(zip(_FIELDS, fields, strict=False)) | {"held": fields[len(_FIELDS) :]}

    @classmethod
    def from_state(cls, state: State, enabled: bool) -> "Standardizer":
        standardizer = cls(enabled)
        standardizer.restore(state)
        return standardizer

    def restore(self, state: State) -> None:
        self._place(np.vstack([state[name] for name in (*_FIELDS, "held")]), len(state["center"]))

    def _values(self, field: int) -> Floats:
        return self.table[:, field : field + LANES].flatten()[: self._size]

    def _fields(self) -> Floats:
        """A copy of the table, fields x nodes."""
        by_field = self.table.reshape(-1, _N_FIELDS, LANES).transpose(1, 0, 2).copy()
        return by_field.reshape(_N_FIELDS, -1)[:, : self._size]

    def _place(self, fields: Floats, size: int) -> None:
        n_rows = -(-size // LANES)
        padded = np.pad(fields, ((0, 0), (0, n_rows * LANES - fields.shape[1])))
        padded[_ENABLED // LANES] = self._enabled
        self._size, self.table = size, aligned_empty(n_rows, _N_FIELDS * LANES)
        self.table.reshape(-1, _N_FIELDS, LANES)[:] = padded.reshape(_N_FIELDS, -1, LANES).transpose(1, 0, 2)


@bare_kernel
def _standardize(table: Floats, samples: Floats, retention: Floats, row: Floats, scores: Floats) -> None:
    for sample in range(len(samples)):
        for node in range(samples.shape[1]):
            row[node] = samples[sample, node]
        standardize_one(table, row, retention[sample])
        for node in range(samples.shape[1]):
            scores[sample, node] = row[node]


@bare_kernel
def standardize_one(table: Floats, row: Floats, retention: float) -> None:
    """Learn from one sample, and turn its readings into scores in place: NaN where missing or withheld.

    `row` is padded with NaN to `len(table) * LANES` values. The padding stays NaN.
    """
    for group in range(len(table)):
        nodes = table[group]
        reading = load_run(row, group * LANES)
        present = _size(reading) < LARGEST_READING
        reading = where(present, reading, math.nan)
        trusted, on_probation = _screen(nodes, reading)
        store_run(nodes, _SCORE, _update(nodes, trusted, retention))
        while on_probation:
            node = lowest_bit(on_probation)
            if _hold(nodes[node:], row[group * LANES + node]):
                _restart(nodes[node:], row[group * LANES + node])
            on_probation &= on_probation - 1
        passed_on = where(load_run(nodes, _ENABLED) > 0.0, load_run(nodes, _SCORE), reading)
        store_run(row, group * LANES, passed_on)
        store_run(nodes, _SILENT, where(present, 0.0, load_run(nodes, _SILENT) + 1.0))
        store_run(nodes, _IDLE, where(passed_on == passed_on, 0.0, load_run(nodes, _IDLE) + 1.0))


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
def _screen(nodes: Floats, reading: Any) -> tuple[Any, int]:
    """Give the readings with NaN for those withheld, and a bit for each that goes on probation."""
    last, jump, run = load_run(nodes, _LAST), load_run(nodes, _JUMP), load_run(nodes, _RUN)
    usual, weight = load_run(nodes, _USUAL_RUN), load_run(nodes, _WEIGHT)
    distance = _size(reading - load_run(nodes, _CENTER))
    fence = _unit(load_run(nodes, _SCALE), jump) * WILD
    step, longest = _size(reading - last), _longest_run(usual, weight)
    changed = (distance < fence) & (step > jump * _STILL)
    # One episode moves what is usual only so far, since it may have been a fault.
    store_run(nodes, _USUAL_RUN, where(changed, maximum(usual * 0.995, minimum(run, longest * 2.0)), usual))
    store_run(nodes, _JUMP, where(changed, jump + (minimum(step, jump * 4.0) - jump) * 0.05, jump))
    store_run(nodes, _LAST, where(changed, reading, last))
    two_valued = load_run(nodes, _TWO_VALUED)
    n_held = load_run(nodes, _N_HELD)
    store_run(nodes, _N_HELD, where(changed, n_held * two_valued, n_held))
    run = where(changed, 0.0, where(reading == reading, run + 1.0, run))
    store_run(nodes, _RUN, run)
    doubtful = (distance >= fence) | ((run > maximum(longest, weight)) & (step > 0.0))
    doubtful = doubtful | ((two_valued > 0.0) & (reading == reading))
    return where((distance < fence) & (run <= longest), reading, math.nan), bits(doubtful)


@inlined
def _update(nodes: Floats, reading: Any, retention: float) -> Any:
    """Learn from the readings, and give their scores."""
    center, scale = load_run(nodes, _CENTER), load_run(nodes, _SCALE)
    accepted, largest = reading == reading, _unit(scale, load_run(nodes, _JUMP)) * _CLIPPED
    deviation = where(accepted, minimum(maximum(reading - center, 0.0 - largest), largest), 0.0)
    # The floor keeps the statistics through an outage, and steady under a very short memory.
    weight = maximum(load_run(nodes, _WEIGHT) * retention, float(_PROBATION)) + where(accepted, 1.0, 0.0)
    step = 1.0 / weight
    scale = where(accepted, sqrt((1.0 - step) * (scale * scale + step * deviation * deviation)), scale)
    store_run(nodes, _CENTER, center + step * deviation)
    store_run(nodes, _SCALE, scale)
    store_run(nodes, _WEIGHT, weight)
    n_levels = load_run(nodes, _N_LEVELS)
    store_run(nodes, _N_LEVELS, where(n_levels > 0.01, n_levels * retention, 0.0))
    return where(accepted & (scale > 0.0), (1.0 - step) * deviation / scale, math.nan)


@inlined
def _hold(node: Floats, reading: float) -> bool:
    """Put a reading on probation, unless it adds nothing. Gives whether there is a full set to judge."""
    values, n_held = node[_HELD::LANES], int(node[_N_HELD])
    if _n_alike(values, n_held, reading) == _MOST_ALIKE:
        return False
    values[n_held % _PROBATION] = reading
    node[_N_HELD] += 1
    return n_held + 1 >= _PROBATION


@inlined
def _n_alike(values: Floats, n_held: int, reading: float) -> int:
    count = 0
    for back in range(1, min(n_held, _MOST_ALIKE) + 1):
        count += values[(n_held - back) % _PROBATION] == reading
    return count


@bare_kernel
def _restart(node: Floats, reading: float) -> None:
    """Start the statistics afresh if the readings on probation call for it."""
    values = node[_HELD::LANES]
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
        return
    old_scale, leap = node[_SCALE], abs(center - node[_CENTER])
    is_lull, was_on_trial = scale < old_scale * _STILL, node[_TWO_VALUED]
    node[_TWO_VALUED] = two_valued
    if was_on_trial and not is_lull and max(leap, scale) < WILD * _unit(old_scale, node[_JUMP]):
        return
    if is_lull:
        node[_USUAL_RUN] = min(node[_RUN], 2 * _longest_run(node[_USUAL_RUN], math.inf))
    elif old_scale and leap > _CLIPPED * scale:
        node[_N_LEVELS] += 1
        if node[_N_LEVELS] > _RECURRING:
            center, scale = (center + node[_CENTER]) / 2, leap / 2
            node[_USUAL_RUN] = max(node[_USUAL_RUN], node[_WEIGHT])
    node[_CENTER], node[_SCALE], node[_WEIGHT] = center, scale, count
    node[_RUN] = _n_alike(values, int(node[_N_HELD]), reading) - 1
    node[_LAST], node[_JUMP], node[_N_HELD] = reading, scale, 0
    node[_SCORE] = (reading - center) / scale if abs(reading - median) <= fence else math.nan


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
