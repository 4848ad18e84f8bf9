"""Gaps that do not show as NaN: samples that the times skip, and a marker that has yet to repeat."""

import numpy as np

from streamgl.arrays import Flags, Floats, Ints
from streamgl.preprocess.rules import Rules

_LONGEST_SKIP = 32  # samples. The two sides of a longer one tell each other little more
_MOST_GROWTH = 3
# Positive nines are left out, since they are often a sensor's limit.
_NINES = (-999.0, -999.9, -999.99, -9999.0, -9999.9, -9999.99, -99999.0, -999999.0)


def evenly_spaced(table: Floats, times: Floats | None) -> tuple[Floats, Ints | slice]:
    """The table with an empty row for each usual step that its times skip; and where its own rows went.

    >>> evenly_spaced(np.ones((4, 1)), np.array([0.0, 10.0, 41.0, 50.0]))[1].tolist()
    [0, 1, 4, 5]
    """
    steps = np.empty(0) if times is None else np.abs(np.diff(times))
    if not (steps > 0).any():
        return table, slice(None)
    steps = np.rint(np.nan_to_num(steps) / np.median(steps[steps > 0]))
    places = np.append(0, np.clip(steps, 1, _LONGEST_SKIP).astype(np.int64).cumsum())
    if not len(table) <= places[-1] < _MOST_GROWTH * len(table):
        return table, slice(None)
    spaced = np.full((places[-1] + 1, table.shape[1]), np.nan)
    spaced[places] = table
    return spaced, places


class Nines:
    """-9999 and its like are markers at first sight, if far below a node's other readings in `table`."""

    def __init__(self, table: Floats, rules: Rules) -> None:
        self._values = [value for value in _NINES if value not in rules.markers]
        others = np.where(np.isin(table, self._values), np.nan, table)
        low, high = (extreme.reduce(others, initial=np.nan) for extreme in (np.fmin, np.fmax))
        self._floor = np.where(low >= 0, 0.0, low - np.maximum(high - low, -low / 2))

    def among(self, table: Floats) -> Flags:
        is_low: Flags = table < self._floor
        return is_low & np.isin(table, self._values) if is_low.any() else is_low
