"""Dicts become blocks: the rows of JSON Lines, and of river's streams and datasets."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

from streamgl.connectors.blocks import Block, check_width
from streamgl.connectors.layout import Layout
from streamgl.connectors.messages.decode import Decoder, flatten
from streamgl.connectors.notes import Notes, listing
from streamgl.connectors.schema.fields import respelled
from streamgl.connectors.schema.guesses import names_id
from streamgl.connectors.schema.roles import Head
from streamgl.errors import InputError
from streamgl.inputs.numbers import BLANKS, is_number

_BATCH = 1000


def read_stream(
    stream: Iterable[Any], layout: Layout, notes: Notes, needs_time: bool = False
) -> Iterator[Block]:
    """The blocks in a river stream or dataset of `(x, y)` pairs, or in any iterable of dicts.

    Numbers may be text, as `river.stream.iter_csv` gives them. The target `y` is not used. A row that cannot
    be read raises InputError, after the rows before it have been given.
    """
    rows = (dict(item if isinstance(item, Mapping) else item[0]) for item in stream)
    decoder, done = None, 0
    while batch := list(islice(rows, _BATCH)):
        decoder = decoder or decoder_for(layout, "the stream", batch, notes, needs_time)
        blocks, rejects = decoder.decode(batch)
        if rejects:
            yield from decoder.decode(batch[: rejects[0].position])[0]
            raise InputError(f"the stream, row {done + rejects[0].position + 1:,}: {rejects[0].reason}")
        yield from blocks
        done += len(batch)


def decoder_for(
    layout: Layout, place: str, records: Sequence[dict[Any, Any]], notes: Notes, needs_time: bool
) -> Decoder:
    """A decoder that knows what the first `records` show: the time, its format, and what to leave out."""
    layout.check_suits_records(place)
    flat = [flatten(record) for record in records]
    keys = list(dict.fromkeys(key for record in flat for key in record))
    keys += [name for name in layout.values if name not in keys and len(layout.values) > 1]  # may come later
    check_width(place, len(keys))
    flat = flat[: Head.rows_for(len(keys))]
    cells = [
        ["" if (cell := record.get(key)) is None else str(cell).strip() for record in flat] for key in keys
    ]
    # Records need not all have the same fields, so one to ignore may be absent, and a number is no position.
    spelled = respelled(layout, keys)
    ignored = [str(key) for key in keys if spelled.ignores(str(key))]
    head = Head(place, list(map(str, keys)), cells)
    roles = head.assign(replace(layout, ignore=tuple(ignored)), notes, needs_time)
    if roles.clock:
        apart = "the date and the time of day are in separate fields; join them in one"
        if needs_time:
            raise InputError(f"{place}: {apart}")
        notes.tell(place, f"going on without times, as {apart}")
        roles = replace(roles, time=None, clock={})

    if not layout.values:
        words = [c for c in roles.values if _all_words(cells[c], layout)]
        ids = [c for c in roles.values if c not in words and "." in (name := str(keys[c])) and names_id(name)]
        kinds = {"text; --missing marks a word as a gap": words, "an index; --value picks the sensors": ids}
        for kind, columns in kinds.items():
            if columns:
                notes.tell(place, f"left out {listing(keys[c] for c in columns)} as {kind}")
        roles = replace(roles, values=sorted({*roles.values} - {*words, *ids}))
    notes.tell(place, roles.describe())
    used = {*roles.values, roles.node, roles.time}
    settled = replace(
        layout,
        time=None if roles.time is None else keys[roles.time],
        time_format=roles.time_format,
        node=None if roles.node is None else keys[roles.node],
        values=tuple(keys[column] for column in roles.values) if layout.values else (),
        ignore=(*layout.ignore, *(str(key) for column, key in enumerate(keys) if column not in used)),
    )
    return Decoder(settled, optional_time=not (needs_time or layout.time))


def _all_words(cells: list[str], layout: Layout) -> bool:
    filled = [cell for cell in cells if cell not in BLANKS and cell not in layout.missing]
    return bool(filled) and not any(map(is_number, filled))
