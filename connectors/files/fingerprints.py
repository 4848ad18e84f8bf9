"""Rows known by their content, so that they are recognised in any file or pipe."""

from collections.abc import Hashable
from functools import cached_property, lru_cache
from hashlib import blake2b
from itertools import pairwise

import numpy as np

from streamgl.arrays import Flags, Floats, Ints
from streamgl.connectors.blocks import Block, Readings

_EARLIEST_DATE = 1e8  # smaller times have elapsed since a start, and recur in each recording
_MIX = 0x2545F4914F6CDD1D
_ENOUGH = 16  # different rows, to tell a match from chance


def two_words(block: Block) -> Ints:
    """For each row: its time, with the node of a single reading; and which node read what."""
    keys, words = _keys(block.nodes), block.values.view(np.int64) + 1  # 0 is for a gap
    words ^= words >> 32
    words[~np.isfinite(block.values)] = 0
    labels = np.zeros(len(block), np.int64) if block.times is None else block.times.view(np.int64)
    if isinstance(block, Readings):
        return np.column_stack([labels + keys[block.codes], words])
    return np.column_stack([labels, np.einsum("ij,j->i", words, keys)])


class Fingerprints:
    """One word for each of a sequence of rows, and its date. That is NaN where a row's time says nothing."""

    def __init__(self, dates: Floats, prints: Ints) -> None:
        self.dates, self.prints = dates, prints

    @classmethod
    def of(cls, block: Block) -> "Fingerprints":
        dates = np.full(len(block), np.nan) if block.times is None else block.times
        if not isinstance(block, Readings):  # which are aligned, so that no time can recur
            dates = np.where(dates >= _EARLIEST_DATE, dates, np.nan)
        labels, words = two_words(block).T
        return cls(dates, np.where(np.isnan(dates), 0, labels * _MIX) + words)

    def by_date_alone(self) -> "Fingerprints":
        """As if the dated samples held no readings."""
        undated = np.isnan(self.dates)
        return Fingerprints(self.dates, np.where(undated, self.prints, self.dates.view(np.int64) * _MIX))

    def places(self, rows: "Fingerprints") -> Ints:
        """Where each of `rows` is among these, or -1."""
        if not len(self.prints) or (rows.dates > self._latest).all():
            return np.full(len(rows.prints), -1)
        prints, places, _ = self._index
        nearest = np.searchsorted(prints, rows.prints).clip(max=len(prints) - 1)
        return np.where(prints[nearest] == rows.prints, places[nearest], -1)

    def seek(self, rows: "Fingerprints") -> int | None:
        """Where the first of `rows` are among these, in order, taking enough of them to rule out chance."""
        steps = set()
        for length, step in enumerate(pairwise(rows.prints[:1000].tolist()), 2):
            steps.add(step)
            if len(steps) == _ENOUGH:
                place, misfit = divmod(self.prints.tobytes().find(rows.prints[:length].tobytes()), 8)
                return None if misfit else place
        return None

    def follow(self, rows: "Fingerprints", expected: int | None) -> tuple[Flags, int | None]:
        """Which of these samples are known, and where the next is expected, given that of the first.

        One that is idle, edited or cut short is known by standing where the samples around it lead.
        """
        places = np.maximum(self.places(rows), self.places(rows.by_date_alone()))
        steps, found = np.arange(len(places)), places >= 0
        if found.any():
            found &= self._is_telling[places]
        if expected is None and not found.any():
            return found, None
        shifts = np.append(places - steps, (places - steps)[found.argmax()] if expected is None else expected)
        led = steps + shifts[np.maximum.accumulate(np.where(found, steps, -1))]
        there = led.clip(0, len(self.prints) - 1)
        same_date = (self.dates[there] == rows.dates) & ~self._is_vague[there]
        return found | ((there == led) & (same_date | (self.prints[there] == rows.prints))), int(led[-1]) + 1

    @cached_property
    def _latest(self) -> float:
        return float(np.fmax.reduce(self.dates, initial=-np.inf))

    @cached_property
    def _index(self) -> tuple[Ints, Ints, Ints]:
        return np.unique(self.prints, return_index=True, return_counts=True)

    @cached_property
    def _is_vague(self) -> Flags:
        """Which rows have no date, or share it with many."""
        crowded = self.dates[_ENOUGH:] == self.dates[:-_ENOUGH]
        vague = np.isnan(self.dates)
        vague[_ENOUGH:] |= crowded
        vague[:-_ENOUGH] |= crowded
        return vague

    @cached_property
    def _is_telling(self) -> Flags:
        """A vague row tells by its readings, unless such rows are often alike, as those of switches are."""
        _, places, counts = self._index
        places, recurs = places[vague := self._is_vague[places]], counts[vague] > 1
        telling = ~self._is_vague
        telling[places[~recurs]] = len(places) >= _ENOUGH and recurs.sum() <= 1 + len(places) / 1000
        return telling


@lru_cache(maxsize=4)
def _keys(nodes: tuple[Hashable, ...]) -> Ints:
    digests = [blake2b(repr(node).encode(), digest_size=8).digest() for node in nodes]
    return np.asarray(np.frombuffer(b"".join(digests), "<i8") | 1)
