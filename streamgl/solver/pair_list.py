"""A sorted list of pairs that grows, with whatever a source measures for each."""

import numpy as np

from streamgl.arrays import Floats, Indices, Ints
from streamgl.distances.source import Source
from streamgl.kernels.jit import bare_kernel
from streamgl.kernels.simd import aligned_empty
from streamgl.solver.problem import Pairs


class PairList:
    def __init__(self, source: Source) -> None:
        self._source = source
        self.keys = np.empty(0, np.int64)  # source << 32 | target
        self.counts = np.zeros(len(source.excluded), np.int64)  # of each node's pairs
        self.measures: tuple[Floats, ...] = ()
        self._ends = _ends_of(self.keys)

    @property
    def pairs(self) -> Pairs:
        return Pairs(*self._ends, self.measures[0])

    def add(self, keys: Ints) -> None:
        """List those of `keys` that are new, measuring only them."""
        keys.sort()
        keys = keys[: _keep_new(keys, self.keys, self.counts)].copy()
        if self.measures and not len(keys):
            return
        ends = _ends_of(keys)
        measures = self._source.measure(*ends)
        if self.measures:
            slots = self.keys.searchsorted(keys)
            measures = tuple(
                _inserted(old, slots, new) for old, new in zip(self.measures, measures, strict=True)
            )
            keys = _inserted(self.keys.view(np.float64), slots, keys.view(np.float64)).view(np.int64)
            ends = _ends_of(keys)
        self.keys, self._ends, self.measures = keys, ends, measures


def _ends_of(keys: Ints) -> tuple[Indices, Indices]:
    return (keys >> 32).astype(np.uint32), keys.astype(np.uint32)


def _inserted(old: Floats, slots: Ints, new: Floats) -> Floats:
    """As `np.insert` along the rows, but aligned and in one pass."""
    merged = aligned_empty(len(old) + len(new), *new.shape[1:])
    _insert(old.reshape(-1), slots, new.reshape(-1), merged.reshape(-1))
    return merged


@bare_kernel
def _insert(old: Floats, slots: Ints, new: Floats, merged: Floats) -> None:
    width, copied = len(new) // len(slots), 0
    for index in range(len(slots) + 1):
        stop = slots[index] * width if index < len(slots) else len(old)
        source, target = old[copied:stop], merged[copied + index * width :]
        for place in range(len(source)):
            target[place] = source[place]
        for place in range(width if index < len(slots) else 0):
            target[len(source) + place] = new[index * width + place]
        copied = stop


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
