"""Distances over the next samples, kept only for the pairs that could become edges by then.

A pair's sum is a base, plus the samples that have arrived since, plus those that are leaving a window but are
still inside: one leaves for each that arrives. Nothing is ever subtracted, so a spike that has left leaves no
rounding error. A moment is named by the column of its latest sample, and `ORIGIN` is that of the base.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from streamgl.arrays import Flags, Floats, Indices, Ints
from streamgl.distances.listed import difference, fold, has_gaps, transpose, weigh
from streamgl.distances.source import Source, Sums
from streamgl.kernels.jit import bare_kernel, inlined, merged, piece
from streamgl.kernels.simd import (
    LANE_NUMBERS,
    LANES,
    aligned_empty,
    lane,
    load_run,
    maximum,
    store,
    sums_from,
    sums_up_to,
    total,
    vector_of,
    where,
)

ORIGIN = LANES - 1  # so that the samples start on a whole vector


class Queue(NamedTuple):
    """Samples as nodes x columns, with a vector of zeros at either end."""

    arrived: Floats
    leaving: Floats  # no rows, unless samples leave a window
    retention: Floats
    weights: Floats  # scratch
    folded: Ints  # one value: the moment that the candidates' sums stand at


class Lookahead(Source):
    """A `Source` whose search holds for `horizon` more samples, and whose sums follow the `queue`.

    The search holds while the nodes `asleep` do not report, and the new samples weigh `allowance` at most.
    They are weighed in the units of the base: instead of old sums decaying, new samples weigh more.
    """

    def __init__(
        self,
        base: Source,
        horizon: int,
        leaving: Floats | None = None,
        allowance: float = math.inf,
        asleep: Flags | None = None,
    ) -> None:
        super().__init__(base.judging)
        self.horizon, self.n_taken = horizon, 0
        self._base, self._decays = base, leaving is None
        self._allowance, self._weight = allowance, 1.0
        self._asleep = None if asleep is None else asleep.nonzero()[0]
        size, width = len(base.judging.excluded), horizon + -horizon % LANES + 3 * LANES
        is_full = leaving is not None and len(leaving) > 0
        arrived, left = aligned_empty(size, width), aligned_empty(size * is_full, width)
        arrived[:] = left[:] = 0.0
        if leaving is not None and is_full:
            left[:, LANES : LANES + horizon - len(leaving)] = np.nan
            transpose(np.ascontiguousarray(leaving), left, LANES + horizon - len(leaving))
        self.queue = Queue(arrived, left, np.ones(width), np.empty(width), np.array([ORIGIN]))

    def take(self, samples: Floats, retention: Floats) -> int:
        """Queue as many of the samples as the search holds for, and say how many."""
        if len(samples) > self.horizon - self.n_taken:
            samples, retention = (
                samples[: self.horizon - self.n_taken],
                retention[: self.horizon - self.n_taken],
            )
        if self._asleep is not None:
            count = len(samples)
            if self._decays:
                count, self._weight, self._allowance = _spend(retention, self._weight, self._allowance)
            if len(self._asleep) and (woke := np.isfinite(samples[:count, self._asleep]).any(axis=1)).any():
                count = int(woke.argmax())
            samples = samples[:count]
        _enqueue(
            samples, retention, self._decays, LANES + self.n_taken, self.queue.arrived, self.queue.retention
        )
        self.n_taken += len(samples)
        return len(samples)

    def rewind(self, pairs: Sums) -> bool:
        """Make the last sample the origin, if that needs no new base. `pairs` are all that will be needed."""
        if self._asleep is not None or not self._decays:
            return False
        self._fold(pairs, self.queue.folded[0], ORIGIN + self.n_taken)
        self.queue.folded[0], self.n_taken = ORIGIN, 0
        return True

    def search(self, base: Floats, bar: Floats, quota: Ints) -> Ints:
        return self._base.search(base, bar, quota)

    def sums(self, sources: Indices, targets: Indices) -> tuple[Floats, Floats]:
        pairs = Sums(sources, targets, *self._base.sums(sources, targets))
        self._fold(pairs, ORIGIN, self.queue.folded[0])
        return pairs.sums, pairs.overlaps

    def _fold(self, pairs: Sums, since: int, moment: int) -> None:
        arrived, _, retention, weights, _ = self.queue
        if moment > since:
            kept = weigh(retention, weights, since + 1, moment + 1)
            fold(pairs, arrived, weights, since + 1, moment + 1, kept, pairs)


@bare_kernel
def _enqueue(
    samples: Floats, retention: Floats, decays: bool, start: int, arrived: Floats, kept: Floats
) -> None:
    transpose(samples, arrived, start)
    for row in range(len(samples) if decays else 0):
        kept[start + row] = retention[row]


@bare_kernel
def _spend(retention: Floats, weight: float, allowance: float) -> tuple[int, float, float]:
    """How many of the samples the allowance covers; the weight of the last, and what is left."""
    for count in range(len(retention)):
        weight /= retention[count]
        allowance -= weight
        if allowance < 0:
            return count, weight, allowance
    return len(retention), weight, allowance


@merged
def sums_at(pairs: Sums, queue: Queue, moment: int, until: int, last: int, spare: Sums) -> Sums:
    """Bring `pairs` up to `moment`. Gives them with the samples that leave after `until`, up to `last`."""
    arrived, leaving, retention, weights, folded = queue
    if moment > folded[0]:
        start, stop, folded[0] = folded[0] + 1, moment + 1, moment
        fold(pairs, arrived, weights, start, stop, weigh(retention, weights, start, stop), pairs)
    if not len(leaving):
        return pairs
    fold(pairs, leaving, weights, until + 1, last + 1, weigh(retention, weights, until + 1, last + 1), spare)
    return Sums(pairs.sources, pairs.targets, spare.sums, spare.overlaps)


@inlined
def _squares(apart: Any, weight: Any) -> tuple[Any, Any]:
    """What each sample adds to a pair's sum, and to its overlap."""
    both = apart == apart
    return where(both, apart * apart, 0.0) * weight, where(both, weight, 0.0)


@piece
def advance(
    pairs: Sums,
    queue: Queue,
    weights: Floats,
    start: int,
    count: int,
    until: int,
    least_overlap: float,
    distances: Floats,
) -> None:
    """Add `count` samples to `pairs`, with the distances after each in a lane. Spare lanes repeat the last.

    `pairs` lack the samples that leave by `until`. A weight of 0 marks a sample that they have already.
    """
    sources, targets, sums, overlaps = pairs
    arrived, leaving = queue.arrived, queue.leaving
    numbers = load_run(LANE_NUMBERS, 0)
    in_use = numbers < float(count)
    weight = where(in_use, load_run(weights, start), 0.0)
    least, whole = maximum(weight, 1.0) * least_overlap, sums_up_to(weight)
    is_gappy = has_gaps(arrived, start, start + 1)
    for pair in range(len(sources)):
        source, target = sources[pair], targets[pair]
        squares, both = _squares(difference(arrived, source, target, start), weight)
        now = sums_up_to(squares) + sums[pair]
        overlap = (sums_up_to(both) if is_gappy else whole) + overlaps[pair]
        sums[pair], overlaps[pair] = lane(now, LANES - 1), lane(overlap, LANES - 1)
        if len(leaving):
            later_squares = later_both = vector_of(0.0)
            for column in range(start + 1, until + 1, LANES):
                inside = where(numbers <= float(until - column), 1.0, 0.0)
                squares, both = _squares(difference(leaving, source, target, column), inside)
                if column == start + 1:
                    now, overlap = now + sums_from(squares), overlap + sums_from(both)
                else:
                    later_squares, later_both = later_squares + squares, later_both + both
            now, overlap = now + total(later_squares), overlap + total(later_both)
        distance = where(overlap >= least, now / overlap, np.inf)
        store(
            distances,
            pair,
            distance if count == LANES else where(in_use, distance, lane(distance, count - 1)),
        )
