"""Pairs of node names that the user allows or forbids, and their places among the nodes."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from streamgl.arrays import Indices, Ints
from streamgl.errors import InputError


class NamePairs:
    """An immutable collection of pairs of names, at 8 bytes a pair. `as_pairs` is the checked way in.

    Parameters
    ----------
    names
        Each name once.
    ends
        A row for each pair: the positions of its two names.

    >>> list(NamePairs(("roof", "hall", "attic"), np.array([[0, 2], [1, 2]])))
    [('roof', 'attic'), ('hall', 'attic')]
    """

    def __init__(self, names: Iterable[Hashable], ends: np.ndarray) -> None:
        self.names = tuple(names)
        self.ends: Indices = np.asarray(ends, np.uint32).reshape(-1, 2)

    def __len__(self) -> int:
        return len(self.ends)

    def __iter__(self) -> Iterator[tuple[Hashable, Hashable]]:
        return ((self.names[first], self.names[second]) for first, second in self.ends.tolist())

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, NamePairs):
            return NotImplemented
        if len(self.names) != len(other.names):
            return False
        positions = {name: position for position, name in enumerate(self.names)}
        return set(other.names) == set(self.names) and np.array_equal(
            self.keys_among(positions), other.keys_among(positions)
        )

    def __hash__(self) -> int:
        return hash(frozenset(self.names))

    def __deepcopy__(self, memo: Any) -> "NamePairs":
        return self

    def __repr__(self) -> str:
        return repr(list(self)) if len(self) <= 4 else f"<{len(self):,} pairs>"

    def keys_among(self, positions: Mapping[Hashable, int]) -> Ints:
        """The pairs whose names both have a position, as sorted and distinct `lower << 32 | higher`."""
        places = np.fromiter((positions.get(name, -1) for name in self.names), np.int32, len(self.names))
        first, second = places[self.ends[:, 0]], places[self.ends[:, 1]]
        keys = np.minimum(first, second).astype(np.int64)
        keys <<= 32
        keys |= np.maximum(first, second)
        keys = keys[(keys >= 0) & (first != second)]
        keys.sort()
        return np.asarray(keys[np.append(True, keys[1:] != keys[:-1])[: len(keys)]])

    def to_state(self) -> dict[str, Any]:
        return {"names": list(self.names), "ends": self.ends}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "NamePairs":
        return cls(state["names"], state["ends"])


class Restriction(NamedTuple):
    """A pair may be an edge if it is among `allowed`, unless that is None, and not among `forbidden`."""

    allowed: NamePairs | None = None
    forbidden: NamePairs | None = None

    def unknown(self, nodes: Iterable[Hashable]) -> tuple[Hashable, ...]:
        """The names in the pairs that are not among `nodes`."""
        named = dict.fromkeys(name for pairs in self if pairs is not None for name in pairs.names)
        known = set(nodes) if named else ()
        return tuple(name for name in named if name not in known)


def as_pairs(parameter: str, pairs: Any) -> NamePairs | None:
    """Check any iterable of two names, or an array or dataframe with two columns. None stays None."""
    if pairs is None or isinstance(pairs, NamePairs):
        return pairs
    if hasattr(pairs, "columns"):
        pairs = pairs.to_numpy()
    if isinstance(pairs, np.ndarray) and pairs.size:
        if pairs.ndim != 2 or pairs.shape[1] != 2:
            raise InputError(f"{parameter} must have two columns of node names, not the shape {pairs.shape}")
        if pairs.dtype.kind in "iu" and 0 <= pairs.min() <= pairs.max() < 4 * pairs.size:
            is_named = np.zeros(int(pairs.max()) + 1, np.bool_)  # numbered nodes need no dict, however many
            is_named[pairs] = True
            return NamePairs(is_named.nonzero()[0].tolist(), (is_named.cumsum(dtype=np.uint32) - 1)[pairs])
    if isinstance(pairs, str | bytes) or not isinstance(pairs, Iterable):
        raise InputError(f"{parameter} must be pairs of node names, not {pairs!r:.80}")
    positions: dict[Hashable, int] = {}
    ends = np.fromiter(_numbered(parameter, pairs, positions), np.uint32)
    return NamePairs((name.item() if isinstance(name, np.generic) else name for name in positions), ends)


def _numbered(parameter: str, pairs: Iterable[Any], positions: dict[Hashable, int]) -> Iterator[int]:
    for index, pair in enumerate(pairs):
        try:
            first, second = [pair] if isinstance(pair, str | bytes) else pair
            yield positions.setdefault(first, len(positions))
            yield positions.setdefault(second, len(positions))
        except (TypeError, ValueError):
            raise InputError(f"item {index} of {parameter} is not two node names: {pair!r:.80}") from None
