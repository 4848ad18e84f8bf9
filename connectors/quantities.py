"""Long tables whose column of readings holds several quantities, which must not be averaged together."""

import re
from collections.abc import Sequence

from streamgl.connectors.cells import is_number
from streamgl.connectors.column import Column
from streamgl.connectors.notes import quote

_NAMES_QUANTITY = re.compile(
    r"_?((sensor|reading|value|data|measurement)[ _-]?)?"
    r"(metric|measure(ment|and)?|quantity|variable|param(eter)?|field|channel|type|kind|unit|property"
    r"|element|pollutant|signal|sensor)([ _-]?(name|id|code|type))?"
)
_ENOUGH_REPEATS = 4


def names_quantity(column: Column) -> bool:
    """Whether, by its name, it says what each row measures."""
    name = column.name.lower()
    # A number under `signal` or `measurement` is more likely a reading or a count than a code.
    is_code = not is_number(column.example) or name.endswith(("channel", "id", "code", "type"))
    return is_code and name != "measurement_id" and _NAMES_QUANTITY.fullmatch(name) is not None


def tells_repeats_apart(column: Column, keys: Sequence[Column], value: Column) -> bool:
    """Whether rows often share their `keys`, a time and a node, but differ in its words and in `value`."""
    if not column.example or is_number(column.example):
        return False

    def n_distinct(*more: Column) -> int:
        return len(set(zip(*(each.cells for each in (*keys, *more)), strict=True)))

    n_rows, n_keys = len(column.cells), n_distinct()
    n_repeats = n_rows - n_keys
    return (
        n_repeats >= max(n_rows / 4, _ENOUGH_REPEATS)
        and len(set(column.cells)) <= max(n_rows / 4, 2)
        and n_distinct(column) - n_keys > 0.9 * n_repeats
        and n_distinct(value) - n_keys > 0.5 * n_repeats
    )


def mixture(column: str, nodes: Sequence[str], examples: Sequence[str]) -> str:
    """Why a table is refused, and the ways out."""
    flags = " ".join(f"--node {quote(name)}" for name in (*nodes, column))
    return (
        f"one node has rows of both {quote(examples[0])} and {quote(examples[1])} in the column "
        f"{quote(column)}. Give {flags} to make each a node of its own, or --ignore {quote(column)} "
        "to average them"
    )
