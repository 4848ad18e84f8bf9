"""A meter that only rises is modelled by its increments. These lead from totals to increments, and back."""

import numpy as np

from streamgl.arrays import Flags, Floats


def increments(totals: Floats) -> Floats:
    """Down each column, NaN at a reset."""
    steps = np.diff(totals, axis=0)
    return np.where(steps >= 0, steps, np.nan)


def totals(read: Floats, steps: Floats) -> Floats:
    """One meter's totals, filled. Its gain over a gap is shared out as the estimated `steps` are.

    >>> totals(np.array([10, np.nan, 18, np.nan]), np.array([1.0, 1.0, 3.0, 2.0])).tolist()
    [10.0, 12.0, 18.0, 20.0]
    """
    if np.isnan(read).all():
        return read
    before, after = _nearest(np.isnan(read))
    risen = np.nan_to_num(steps).cumsum()
    since, over, gained = risen - risen[before], risen[after] - risen[before], read[after] - read[before]
    with np.errstate(invalid="ignore", divide="ignore"):
        share = np.where(over > 0, since / over, (np.arange(len(read)) - before) / (after - before))
        filled = read[before] + np.where((after > before) & (gained >= 0), gained * share, since)
    return np.asarray(np.maximum(filled, 0.0))


def errors(is_gap: Flags, step_errors: Floats) -> Floats:
    """The standard errors of `totals`, which grow with the distance from a reading."""
    if is_gap.all():
        return np.full(len(is_gap), np.nan)
    (before, after), rows = _nearest(is_gap), np.arange(len(is_gap))
    n_steps = np.abs(rows - before) * np.where(
        after > before, (after - rows) / np.maximum(after - before, 1), 1.0
    )
    return np.asarray(step_errors * np.sqrt(n_steps))


def _nearest(is_gap: Flags) -> tuple[np.ndarray, np.ndarray]:
    """The row of the reading at or before each row, and at or after it; at either end, the nearest twice."""
    read, rows = np.flatnonzero(~is_gap), np.arange(len(is_gap))
    before, after = np.searchsorted(read, rows, "right") - 1, np.searchsorted(read, rows)
    return read[np.maximum(before, 0)], read[np.minimum(after, len(read) - 1)]
