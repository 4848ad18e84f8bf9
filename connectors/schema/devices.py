"""Labels that tell several devices or measurements apart, as far as the first rows show them.

A wide table counts here as a long one whose rows are all of one node.
"""

import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress, product

import numpy as np

from streamgl.connectors.notes import quote
from streamgl.connectors.schema import names
from streamgl.connectors.schema.column import ENOUGH_ROWS, Column, successive
from streamgl.connectors.schema.pooling import PoolingError
from streamgl.inputs.numbers import parse_number

# What it takes for a label to mean a second device: any change, a value that keeps coming back, or times that
# repeat or run again when it changes.
CHANGES, RECURS, CLASHES = "changes", "recurs", "clashes"

_QUANTITY = 2  # the rank of a label that is named as one
_ENOUGH_REPEATS = 4
_VALUES_COMPARED = 5


def suspicion(column: Column, is_long: bool) -> str | None:
    """When `column`, of codes or of places, would show a second device or measurement, if it could."""
    name, n_distinct, n_rows = column.name, len(set(column.filled)), len(column.filled)
    if names.may_name_place(name):
        return CLASHES if 0 < 4 * n_distinct <= n_rows else None
    if not n_rows or names.names_index(name):
        return None
    if names.names_quantity(name) and (column.is_text or (is_long and not name.lower().endswith("quantity"))):
        return CHANGES
    is_device = names.names_device(name) and (
        column.is_text or names.names_id(name) or names.numbers_device(name)
    )
    if is_device and not is_long:
        return CHANGES
    if n_rows >= ENOUGH_ROWS and 2 * n_distinct > n_rows:
        return None
    if is_device or names.may_name_device(name):
        return CHANGES if n_rows >= ENOUGH_ROWS and not is_long else RECURS
    is_label = column.is_text or names.names_id(name) or names.may_name_quantity(name)
    is_in_runs = n_rows >= ENOUGH_ROWS * n_distinct and (n_distinct == 1 or len(column.changes) < n_distinct)
    return CLASHES if is_label or is_in_runs else None


def find_splitters(
    labels: dict[Column, str | None], nodes: list[Column], times: list[Column], values: list[Column]
) -> list[Column]:
    """Those of `labels`, given with their suspicion, that must join `nodes` in the name of a node."""
    found: list[Column] = []
    for column in sorted(labels, key=lambda column: rank(column.name)):
        others = [value for value in values[: _VALUES_COMPARED + 1] if value not in (column, *found)]
        if others and _splits(column, labels[column], [*nodes, *found], times, others, is_wide=not nodes):
            found.append(column)
    named = sorted((c for c in labels if labels[c] in (CHANGES, RECURS)), key=lambda c: rank(c.name))
    if nodes:
        return found
    if found:  # the device and the measurement belong in the name, though the first rows have only one
        device = [
            c
            for c in named
            if names.names_device(c.name) and all(names.names_quantity(f.name) for f in found)
        ]
        quantities = [c for c in named if rank(c.name) == _QUANTITY and c not in found]
        return [*device[:1], *found, *quantities]
    # One reading beside a label is no sample, whether or not a second device has been heard.
    readings = [value for value in values if value not in named and not value.is_text]
    has_value = any(names.names_value(value.name) for value in readings)
    if len(readings) == 1 or (has_value and len(readings[0].cells) < ENOUGH_ROWS):
        sure = [c for c in named if (labels[c] == CHANGES or has_value) and "unit" not in c.name.lower()]
        words = [
            c for c in labels if c.is_text and (has_value or len(set(c.filled)) > 1) and len(readings) == 1
        ]
        return (sure or words)[:1]
    return []


def check_one_run(labels: list[Column], indexes: list[Column]) -> None:
    """Refuse a table with no times, in which a count starts anew whenever a label changes."""
    for label, index in product(labels, indexes):
        if label.changes and index.restarts_at(label.changes):
            raise PoolingError(
                f"{quote(index.name)} starts anew with each {quote(label.name)}, so these are several "
                f"devices or runs. Give --node {shlex.quote(label.name)} --time {shlex.quote(index.name)} to "
                "keep them apart. If they are one, give --one-device"
            )


def rank(name: str) -> int:
    """Of labels that say the same, the one that makes the best name comes first."""
    tests = names.names_device, names.may_name_device, names.names_quantity, names.may_name_quantity
    return next((at for at, test in enumerate(tests) if test(name)), len(tests)) + 2 * (
        "unit" in name.lower()
    )


def _splits(
    column: Column,
    suspected: str | None,
    nodes: list[Column],
    times: list[Column],
    values: list[Column],
    is_wide: bool,
) -> bool:
    is_number = not (column.is_text or suspected in (CHANGES, RECURS) or names.may_name_quantity(column.name))
    if len(set(column.filled)) < 2:
        return False
    if is_number and is_wide and not (times and _takes_turns(column.cells)):
        return bool(times) and _hides_smooth_series(column, values)
    rows = [bool(label and value) for label, value in zip(column.cells, values[0].cells, strict=True)]
    (column,), nodes, times, values = (
        [replace(each, cells=list(compress(each.cells, rows))) for each in columns]
        for columns in ([column], nodes, times, values)
    )
    cells = column.cells
    pairs = successive(nodes, len(cells))
    switches = [(a, b) for a, b in pairs if cells[a] != cells[b]]
    if suspected == CHANGES:  # one stray message is not held against all the others
        return bool(switches) and (len(switches) > 2 or len(cells) - max(Counter(cells).values()) > 2)
    if times and _tells_repeats_apart(column, [*nodes, *times], values[0]):
        return True
    if is_number and not is_wide:
        return False
    if 2 * len(switches) < max(len(pairs), ENOUGH_ROWS) or 4 * len(set(cells)) > len(cells):
        return False
    is_named = suspected == RECURS or names.may_name_quantity(column.name)
    if is_wide and (is_named or any(names.names_value(value.name) for value in values)):
        return True
    if (is_named or (is_wide and not is_number)) and _cycles(cells, switches, len(pairs)):
        return 2 * sum(values[0].cells[a] != values[0].cells[b] for a, b in pairs) > len(pairs)
    alike = successive([*nodes, column], len(cells))
    if 2 * len(alike) <= len(pairs):
        return False
    return 0 < 2 * _roughness(values, alike) < _roughness(values, switches)


def _tells_repeats_apart(column: Column, keys: Sequence[Column], value: Column) -> bool:
    """Whether rows often share their `keys`, a time and a node, but differ in `column` and in `value`."""
    n_rows, n_labels = len(column.cells), len(set(column.cells))
    n_repeats = len(successive(keys, n_rows))
    most_labels = (
        max(n_rows / 4, 2) if column.is_text else min(2 * n_rows / (n_rows - n_repeats or 1), n_rows / 5)
    )
    return (
        n_repeats >= max(n_rows / 4, 2)
        and n_labels <= most_labels
        and len(successive([*keys, column], n_rows)) < 0.1 * n_repeats
        and len(successive([*keys, value], n_rows)) < 0.5 * n_repeats
    )


def _takes_turns(cells: Sequence[str]) -> bool:
    """Whether each value comes about once in a round, as ids do and readings do not."""
    distinct, codes = np.unique(cells, return_inverse=True)
    order = np.argsort(codes, kind="stable")
    waits = np.diff(order)[np.diff(codes[order]) == 0]
    is_regular = (waits > max(len(distinct) / 3, 1)) & (waits <= 1.5 * len(distinct))
    return bool(len(waits) and is_regular.mean() > 0.75)


def _hides_smooth_series(column: Column, values: list[Column]) -> bool:
    """Whether a number that jumps about picks out series that are smooth, though the rows are not.

    Rows that share a reading are alike too, but no more so for being near in time.
    """
    n_rows = len(column.cells)
    if not 3 <= len(set(column.cells)) <= n_rows / 20 or 2 * len(column.changes) < n_rows:
        return False
    near, third = successive([column], n_rows), n_rows // 3
    far = [(a, b) for a, b in enumerate(range(third, n_rows)) if column.cells[a] == column.cells[b]]
    switches = [(row - 1, row) for row in column.changes]
    return bool(far) and 0 < 3 * _roughness(values, near) < min(
        _roughness(values, far), _roughness(values, switches)
    )


def _cycles(cells: Sequence[str], switches: list[tuple[int, int]], n_pairs: int) -> bool:
    """Whether the rows of a node keep going through `cells` in one order."""
    steps = Counter((cells[a], cells[b]) for a, b in switches)
    usual = {before: count for (before, _), count in reversed(steps.most_common())}
    return sum(usual.values()) >= max(0.8 * n_pairs, _ENOUGH_REPEATS * len(usual))


def _roughness(values: list[Column], pairs: list[tuple[int, int]]) -> float:
    """The usual step of the readings between paired rows, as a share of their range."""
    numbers = np.array([list(map(parse_number, value.cells)) for value in values], float)
    numbers[~np.isfinite(numbers)] = 0
    before, after = np.array(pairs).T
    steps = np.abs(numbers[:, after] - numbers[:, before]).mean(axis=1)
    return float(np.median(steps / np.maximum(np.ptp(numbers, axis=1), 1e-300)))
