"""`learn_links` and `fill`: the local model of a whole table."""

import warnings
from collections.abc import Hashable, Iterable
from itertools import compress
from typing import Any, TypeVar, cast

import numpy as np

from streamgl.arrays import Floats
from streamgl.inputs.pairs import as_pairs
from streamgl.inputs.tables import Nodes, as_table, like_table, require_distinct
from streamgl.model.filler import Estimates, Filler
from streamgl.model.links import Links
from streamgl.model.pruning import find_links
from streamgl.model.screen import OpenPairs
from streamgl.preprocess.rules import Overrules, Rules

_Table = TypeVar("_Table")


def learn_links(
    table: Any,
    nodes: Iterable[Hashable] | None = None,
    *,
    allowed: Any = None,
    forbidden: Any = None,
    markers: Overrules = None,
    counters: Overrules = None,
) -> Links:
    """Which sensors depend directly on which. There is no degree to choose, and a sensor may have no link.

    Parameters
    ----------
    table
        An array or dataframe, samples x nodes, in order of time. It may have gaps.
    nodes
        The names of an array's columns.
    allowed, forbidden, markers, counters
        As for `GraphLearner`.

    Examples
    --------
    The river's mouth depends on its spring, but only by way of the bridge.

    >>> spring, bridge, mouth, unrelated = np.random.default_rng(0).normal(size=(4, 500))
    >>> table = np.column_stack([spring, spring + bridge, spring + bridge + mouth, unrelated])
    >>> links = learn_links(table, nodes=["spring", "bridge", "mouth", "unrelated"])
    >>> [(source, target) for source, target, _ in links.edges()]
    [('spring', 'bridge'), ('bridge', 'mouth')]
    """
    names, values, times = as_table(table, nodes=nodes)
    require_distinct(names)
    pairs = OpenPairs.among(names, as_pairs("allowed", allowed), as_pairs("forbidden", forbidden))
    time = None if times is None or np.isnan(times).all() else float(np.nanmax(times))
    return find_links(values, names, Rules(markers, counters), pairs, len(values), time)


def fill(table: _Table, *, markers: Overrules = None, counters: Overrules = None) -> _Table:
    """A copy of a table with every gap filled, from the other sensors and from the samples before and after.

    Readings are kept as they are. Estimates stay within what each sensor has read. A sensor with no reading
    at all stays empty, with a warning.

    Parameters
    ----------
    table
        An array, or a pandas, Polars or Arrow table: samples x nodes, in order of time. None, NaN,
        infinity and markers such as -9999 are gaps. Rows count as evenly spaced, but for those that a
        column or index of dates shows to be absent.
    markers, counters
        As for `GraphLearner`.

    Examples
    --------
    >>> sun = np.random.default_rng(0).normal(20, 5, size=200)
    >>> table = np.column_stack([sun, 2 * sun])
    >>> table[100] = 25.0, np.nan
    >>> fill(table)[100].round(1).tolist()
    [25.0, 50.0]
    """
    names, values, estimates = _estimated(table, Rules(markers, counters), with_errors=False)
    return cast(_Table, _like(table, names, estimates.values, values))


def fill_with_errors(
    table: _Table, *, markers: Overrules = None, counters: Overrules = None
) -> tuple[_Table, _Table]:
    """What `fill` gives, and a table like it of standard errors, which are 0 where a reading was kept.

    Nine in ten true values lie within 1.645 standard errors of their estimates. `table`, `markers` and
    `counters` are as for `fill`.

    >>> random = np.random.default_rng(0)
    >>> table = random.normal(20, 5, size=(2000, 1)) + random.normal(size=(2000, 2)) * [0, 0.5]
    >>> table[100, 1] = np.nan
    >>> filled, errors = fill_with_errors(table)
    >>> errors[100].round(1).tolist()
    [0.0, 0.5]
    """
    names, values, (filled, errors) = _estimated(table, Rules(markers, counters), with_errors=True)
    assert errors is not None
    return _like(table, names, filled, values), _like(table, names, errors, None)


def _estimated(table: Any, rules: Rules, with_errors: bool) -> tuple[Nodes, Floats, Estimates]:
    names, values, times = as_table(table)
    require_distinct(names)
    estimates = Filler(values, names, rules, OpenPairs(), times).filled(with_errors)
    if empty := [names[column] for column in np.flatnonzero(np.isnan(estimates.values[:1]))]:
        shown = ", ".join(map(repr, empty[:5])) + (f" and {len(empty) - 5:,} more" if len(empty) > 5 else "")
        warnings.warn(f"left empty, for want of any reading: {shown}", stacklevel=3)
    return names, values, estimates


def _like(table: Any, names: Nodes, values: Floats, given: Floats | None) -> Any:
    """`values` in the form of `table`. A dataframe keeps its times, and the columns still as `given`."""
    if isinstance(table, np.ndarray):
        values = values.astype(table.dtype if table.dtype.kind == "f" else float, copy=False)
        return np.ma.masked_invalid(values) if isinstance(table, np.ma.MaskedArray) else values
    if not hasattr(table, "columns"):
        return values.tolist()
    is_changed = (
        np.full(len(names), True) if given is None else ((values != given) & (values == values)).any(0)
    )
    if {str(kind).lower() for kind in getattr(table, "dtypes", ())} == {"float32"}:
        values = values.astype(np.float32)
    return like_table(table, tuple(compress(names, is_changed)), values[:, is_changed])
