"""Long tables whose column of readings holds several quantities, which must not be averaged together."""

import re
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from streamgl.arrays import Floats, Ints
from streamgl.connectors.blocks import MAX_NODES
from streamgl.connectors.notes import Notes, Stretch, quote
from streamgl.connectors.schema.column import Column, successive
from streamgl.errors import InputError
from streamgl.inputs.numbers import BLANKS, is_number

_SURE = r"metric|measure(ment|and)?|quantity|variable|param(eter)?|field|unit|property|element|pollutant"
# These may as well be a radio's channel, the quality of a signal, or `actual` and `estimated`.
_POSSIBLE = r"channel|type|kind|signal|sensor"
_NAMES_QUANTITY = re.compile(
    rf"_?((sensor|reading|value|data|measurement)[ _-]?)?({_SURE}|{_POSSIBLE})([ _-]?(name|id|code|type))?"
)
_VAGUE = ("name", "tag", "key")
_ENOUGH_REPEATS = 4


def find_quantities(
    place: str,
    free: list[Column],
    nodes: list[Column],
    times: list[Column],
    value: Column,
    seconds: Callable[[int], float],
) -> list[int]:
    """The columns to watch for a second quantity. One that shows it in the first rows is refused."""
    named = list(filter(_names_quantity, free))
    for column in (c for c in free if c in named or (c.example and not is_number(c.example))):
        steps = [(column.cells[a], column.cells[b]) for a, b in successive(nodes)]
        change = next((step for step in steps if step[0] != step[1] and {*step}.isdisjoint(BLANKS)), None)
        if change is None:
            continue
        is_labelled = column in named or column.name.lower() in _VAGUE
        if (
            (column in named and _is_sure(column.name))
            or _tells_repeats_apart(column, [*nodes, *times], value)
            or (_cycles(column, nodes, value) and (is_labelled or _comes_in_bursts(column, nodes, seconds)))
        ):
            raise _mixture(place, column.name, [node.name for node in nodes], change)
    return [column.position for column in named]


def check_one_quantity(
    place: str, notes: Notes, names: list[str], pairs: list[tuple[str, str]], codes: Ints, times: Floats
) -> None:
    """Refuse a second quantity far down a file, or in another. `codes` give the (node, cell) of each row.

    `names` are those of the node columns and then this one. Where that leaves a doubt, a second quantity is
    one that starts over on the times of the first.
    """
    *nodes, column = names
    known, last_rows = notes.quantities, dict[str, int]()
    if len(known) > MAX_NODES:
        known.clear()
    first, last, rows = np.zeros(len(pairs), int), np.zeros(len(pairs), int), np.arange(len(codes))
    first[codes[::-1]], last[codes] = rows[::-1], rows
    spans = np.sort([times[first], times[last]], axis=0).tolist()
    for first_row, last_row, (node, cell), start, end in sorted(
        zip(first.tolist(), last.tolist(), pairs, *spans, strict=True)
    ):
        if not node or cell in BLANKS:
            continue
        now = Stretch(cell, start, end)
        if (before := known.setdefault((column, node), now)) is None:
            continue
        starts, ends = (before.start, start), (before.end, end)
        if before.quantity == cell:
            known[column, node] = Stretch(cell, min(starts), max(ends))
        elif _is_sure(column) or (last_rows.get(node, -1) < first_row and max(starts) < min(ends)):
            raise _mixture(place, column, nodes, (before.quantity, cell))
        else:
            known[column, node] = None
        last_rows[node] = last_row


def _is_sure(name: str) -> bool:
    return re.search(_SURE, name.lower()) is not None


def _names_quantity(column: Column) -> bool:
    name = column.name.lower()
    # A number under these is more likely a reading or a count than a code.
    is_reading = is_number(column.example) and (
        name.endswith(("signal", "measurement", "measure", "quantity")) or not column.example.isdecimal()
    )
    return not is_reading and name != "measurement_id" and _NAMES_QUANTITY.fullmatch(name) is not None


def _tells_repeats_apart(column: Column, keys: Sequence[Column], value: Column) -> bool:
    """Whether rows often share their `keys`, a time and a node, but differ in its words and in `value`."""
    n_rows, n_repeats = len(column.cells), len(successive(keys))
    return (
        n_repeats >= max(n_rows / 4, _ENOUGH_REPEATS)
        and len(set(column.cells)) <= max(n_rows / 4, 2)
        and len(successive([*keys, column])) < 0.1 * n_repeats
        and len(successive([*keys, value])) < 0.5 * n_repeats
    )


def _cycles(column: Column, nodes: list[Column], value: Column) -> bool:
    """Whether the rows of a node keep going through its cells in one order, with different readings."""
    cells, pairs = column.cells, successive(nodes)
    steps = Counter((cells[a], cells[b]) for a, b in pairs if cells[a] != cells[b])
    usual = {before: count for (before, _), count in reversed(steps.most_common())}
    n_differing = sum(value.cells[a] != value.cells[b] for a, b in pairs)
    enough = max(0.8 * len(pairs), _ENOUGH_REPEATS * len(usual))
    return sum(usual.values()) >= enough and 2 * n_differing > len(pairs)


def _comes_in_bursts(column: Column, nodes: list[Column], seconds: Callable[[int], float]) -> bool:
    """Whether each cycle is one report and then a pause, unlike one of weekdays or shifts."""
    gaps = np.nan_to_num([abs(seconds(b) - seconds(a)) for a, b in successive(nodes)])
    short, pause = np.quantile(gaps, [0.25, 1 - 0.5 / len(set(column.cells))])
    return bool(4 * short < pause)


def _mixture(place: str, column: str, nodes: Sequence[str], examples: Sequence[str]) -> InputError:
    flags = " ".join(f"--node {quote(name)}" for name in (*nodes, column))
    return InputError(
        f"{place}: one node has rows of both {quote(examples[0])} and {quote(examples[1])} in the column "
        f"{quote(column)}. Give {flags} to make each a node of its own, or --ignore {quote(column)} "
        "to average them"
    )
