"""The pairs that can be edges while each node's dual stays under its cap, found by searching all pairs.

Every pair that is not a candidate has `e_ij >= (cap_i + cap_j) / 2`. A node that passes its cap has its own
pairs searched again. Where pairs are few, or the user has listed them, all are candidates, with no caps.
"""

import math
from typing import NamedTuple

import numpy as np

from streamgl.arrays import Floats, Ints
from streamgl.distances.search import QUOTA_STEP
from streamgl.distances.source import Source, Sums, ends_of
from streamgl.kernels.jit import bare_kernel
from streamgl.kernels.simd import aligned_empty

_QUOTA_GROWTH = 3
_SLACK_MARGIN = 0.2


class TooManyCandidatesError(Exception):
    """The candidates would outgrow the room that they were given."""


class Reach(NamedTuple):
    """A search admits `quota` pairs a node at first, and leaves duals room to grow by the share `drift`."""

    quota: int
    drift: float = 0.0
    room: float = math.inf


class Candidates:
    """The `pairs` of `source` that matter near `dual`, which is 0 where unknown; with no `reach`, all."""

    def __init__(self, source: Source, dual: Floats, unit: float, reach: Reach | None) -> None:
        self._source, judging = source, source.judging
        self._reach = reach if judging.allowed is None else None
        self.n_searches = self.n_searched = 0
        if self._reach is None:
            self.caps = np.full(len(dual), np.inf)
            self.pairs = self._measured(judging.every_pair())
        else:
            self.caps = np.where(judging.excluded, np.inf, -np.inf)
            self._keys, self._counts = np.empty(0, np.int64), np.zeros(len(dual), np.int64)
            self.pairs = Sums(*ends_of(self._keys), np.empty(0), np.empty(0))
            self.cover(dual, unit)

    def cover(self, dual: Floats, unit: float) -> bool:
        """Search again for the nodes that have passed their caps or have no dual. Gives whether any had."""
        if self._reach is None:
            return False
        caps, (least, drift, room) = self.caps, self._reach
        base, bar, quota = aligned_empty(len(caps)), aligned_empty(len(caps)), np.empty(len(caps), np.int64)
        n_nodes, total = _prepare(
            dual, caps, self._counts, least, drift, 0.0 if drift else unit, base, bar, quota
        )
        if not n_nodes:
            return False
        if self.n_searches and max(len(self._keys), total / 4) > room:
            raise TooManyCandidatesError
        self.n_searches, self.n_searched = self.n_searches + 1, self.n_searched + n_nodes
        self._add(self._source.search(base, bar, quota))
        _raise_caps(base, bar, quota, caps)
        return True

    def _measured(self, keys: Ints) -> Sums:
        ends = ends_of(keys)
        return Sums(*ends, *self._source.sums(*ends))

    def _add(self, keys: Ints) -> None:
        """List those of `keys` that are new, measuring only them."""
        keys.sort()
        # Forbidden pairs are counted too, so that a quota which they fill grows past them.
        keys = self._source.judging.unforbidden(keys[: _keep_new(keys, self._keys, self._counts)])
        if not len(self._keys):
            self._keys, self.pairs = keys.copy(), self._measured(keys)
        elif len(keys):
            size = len(self._keys) + len(keys)
            merged = Sums(
                np.empty(size, np.uint32), np.empty(size, np.uint32), np.empty(size), np.empty(size)
            )
            merged_keys = np.empty(size, np.int64)
            _merge(self._keys, self.pairs, keys, self._measured(keys), merged_keys, merged)
            self._keys, self.pairs = merged_keys, merged


@bare_kernel
def _prepare(
    duals: Floats,
    caps: Floats,
    counts: Ints,
    least: int,
    drift: float,
    unit: float,
    base: Floats,
    bar: Floats,
    quota: Ints,
) -> tuple[int, int]:
    """Fill in a search for the nodes that their caps do not cover. Gives their number and total quota."""
    size, n_nodes, total = len(caps), 0, 0
    for node in range(size):
        quota[node] = caps[node] < (duals[node] if duals[node] > 0 else np.inf)
        n_nodes += quota[node]
    for node in range(size):
        dual, cap = duals[node], caps[node]
        if not quota[node]:  # all pairs of an uncapped node are listed already, so it is left out
            base[node], bar[node] = cap if cap < np.inf else np.nan, -np.inf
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
def _keep_new(keys: Ints, known: Ints, counts: Ints) -> int:
    """Move the keys that are not `known` to the front, once each, and count them. Both are sorted."""
    kept, place, previous = 0, 0, -1
    for key in keys:
        while place < len(known) and known[place] < key:
            place += 1
        is_new = (key != previous) & (place == len(known) or known[place] != key)
        keys[kept] = previous = key
        counts[key >> 32] += is_new
        counts[key & 0xFFFFFFFF] += is_new
        kept += is_new
    return kept


@bare_kernel
def _merge(old_keys: Ints, old: Sums, new_keys: Ints, new: Sums, keys: Ints, merged: Sums) -> None:
    n_new = 0
    for slot in range(len(keys)):
        n_old = slot - n_new
        if n_new == len(new_keys) or (n_old < len(old_keys) and old_keys[n_old] < new_keys[n_new]):
            key, total, overlap = old_keys[n_old], old.sums[n_old], old.overlaps[n_old]
        else:
            key, total, overlap = new_keys[n_new], new.sums[n_new], new.overlaps[n_new]
            n_new += 1
        keys[slot], merged.sources[slot], merged.targets[slot] = key, key >> 32, key & 0xFFFFFFFF
        merged.sums[slot], merged.overlaps[slot] = total, overlap
