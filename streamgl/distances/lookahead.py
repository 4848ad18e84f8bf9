"""Distances over the next few samples, kept only for the pairs that could become edges by then."""

import numpy as np

from streamgl.arrays import Flags, Floats, Indices
from streamgl.distances.source import PairSums
from streamgl.kernels import simd
from streamgl.kernels.jit import bare_kernel, inlined
from streamgl.kernels.simd import (
    LANES,
    aligned_empty,
    bits,
    lane,
    load_run,
    store,
    sums_from,
    sums_up_to,
    where,
)


class Lookahead:
    """A `Source` whose search holds for `horizon` more samples, and whose distances have a lane a sample.

    A pair's sum is `base`, plus the samples that have arrived since, plus those of `leaving` that are still
    inside a window: one leaves, from its front, for each that arrives. Nothing is ever subtracted, so a spike
    that has left leaves no rounding error. Under a half-life there is no `leaving`, and instead of old sums
    decaying, new samples weigh more, up to `allowance` in all.
    """

    def __init__(
        self, base: PairSums, horizon: int, allowance: float, asleep: Flags, leaving: Floats | None = None
    ) -> None:
        self.excluded = base.excluded
        self.search = base.search
        self.horizon = horizon
        self.n_taken = 0
        self._base, self._allowance, self._asleep = base, allowance, asleep.nonzero()[0]
        size = len(asleep)
        self._arrived = np.full((size, horizon + LANES), np.nan)
        self._weights = np.zeros(horizon + LANES)
        self._decays = leaving is None
        self._leaving = np.empty((size, 0))
        if leaving is not None and len(leaving):
            self._leaving = np.full((size, horizon + 2 * LANES), np.nan)
            self._leaving[:, horizon - len(leaving) : horizon] = leaving.T
        self._start = self._stop = 0  # the samples that the lanes stand for

    def take(self, samples: Floats, retention: Floats) -> int:
        """Queue as many of the samples as the search holds for, and say how many."""
        taken, samples = self.n_taken, samples[: self.horizon - self.n_taken]
        retention = retention[: len(samples)] if self._decays else np.ones(len(samples))
        count = _weigh(retention, self._weights, taken, self._allowance)
        if len(self._asleep):
            woke = np.isfinite(samples[:count, self._asleep]).any(axis=1)
            count = int(woke.argmax()) if woke.any() else count
        self._arrived[:, taken : taken + count] = samples[:count].T
        self.n_taken += count
        return count

    def advance(
        self, sources: Indices, targets: Indices, measures: tuple[Floats, ...], skip: bool = False
    ) -> int:
        """Move what `measure` gave on, in place, by up to `LANES` queued samples, and say how many.

        With `skip`, move it to the last queued sample alone. Lanes that are left over repeat the last.
        """
        start = max(self._stop, self.n_taken - 1) if skip else self._stop
        stop = min(start + LANES, self.n_taken)
        if stop > start:
            self._add(sources, targets, measures, self._stop, start, stop)
            self._start, self._stop = start, stop
        return stop - start

    def measure(self, sources: Indices, targets: Indices) -> tuple[Floats, ...]:
        """Distances, which are unset before the first `advance`; and the sums and overlaps carried so far."""
        measures = aligned_empty(len(sources), LANES), *self._base.sums(sources, targets)
        if self._stop:
            self._add(sources, targets, measures, 0, self._start, self._stop)
        return measures

    def _add(
        self,
        sources: Indices,
        targets: Indices,
        measures: tuple[Floats, ...],
        since: int,
        start: int,
        stop: int,
    ) -> None:
        """Carry the sums over samples `since:stop`, leaving the distances of `start:stop` in the lanes."""
        distances, sums, overlaps = measures
        pairs = sources, targets, distances, sums, overlaps
        samples = self._arrived, self._leaving, self._weights, self._base.least_overlap
        for first in range(since, start, LANES):
            _add_samples(*pairs, *samples, first, min(LANES, start - first))
        _add_samples(*pairs, *samples, start, stop - start)


@bare_kernel
def _weigh(retention: Floats, weights: Floats, start: int, allowance: float) -> int:
    """Fill in weights from `start` for as long as their total stays within the allowance; count them."""
    weight = weights[start - 1] if start else 1.0
    total = 0.0
    for earlier in weights[:start]:
        total += earlier
    for count in range(len(retention)):
        weight /= retention[count]
        total += weight
        if total > allowance:
            return count
        weights[start + count] = weight
    return len(retention)


_LANE_NUMBERS = np.arange(float(LANES))


@inlined
def _squares(samples: Floats, source: int, target: int, start: int) -> tuple[Floats, Floats]:
    """The squared differences of a pair over `LANES` samples, and 1 for each that both reported."""
    width = samples.shape[1]
    difference = load_run(samples, source * width + start) - load_run(samples, target * width + start)
    both = difference == difference
    return where(both, difference * difference, 0.0), where(both, 1.0, 0.0)


@bare_kernel
def _add_samples(
    sources: Indices,
    targets: Indices,
    distances: Floats,
    sums: Floats,
    overlaps: Floats,
    arrived: Floats,
    leaving: Floats,
    weights: Floats,
    least_overlap: float,
    start: int,
    count: int,
) -> None:
    in_use = load_run(_LANE_NUMBERS, 0) < float(count)
    weight = where(in_use, load_run(weights, start), 0.0)
    full_overlap, has_gaps = sums_up_to(weight), False
    for node in range(len(arrived)):
        readings = where(in_use, load_run(arrived, node * arrived.shape[1] + start), 0.0)
        has_gaps |= bits(readings == readings) != (1 << LANES) - 1
    for pair in range(len(sources)):
        source, target = sources[pair], targets[pair]
        squares, both = _squares(arrived, source, target, start)
        total = sums_up_to(where(in_use, squares * weight, 0.0)) + sums[pair]
        overlap = (sums_up_to(both * weight) if has_gaps else full_overlap) + overlaps[pair]
        sums[pair], overlaps[pair] = lane(total, LANES - 1), lane(overlap, LANES - 1)
        if leaving.shape[1]:
            squares, both = _squares(leaving, source, target, start + 1)
            total, overlap = total + sums_from(squares), overlap + sums_from(both)
            squares = both = weight * 0.0
            for later in range(start + 1 + LANES, leaving.shape[1] - 2 * LANES, LANES):
                more_squares, more_both = _squares(leaving, source, target, later)
                squares, both = squares + more_squares, both + more_both
            total, overlap = total + simd.total(squares), overlap + simd.total(both)
        distance = where(overlap >= weight * least_overlap, total / overlap, np.inf)
        store(
            distances,
            pair,
            distance if count == LANES else where(in_use, distance, lane(distance, count - 1)),
        )
