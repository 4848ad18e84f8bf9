"""JSON Lines, through the decoder that Kafka messages go through."""

from collections.abc import Iterator
from itertools import chain

from streamgl.connectors.blocks import Block
from streamgl.connectors.files.chunks import Lines
from streamgl.connectors.layout import Layout
from streamgl.connectors.messages.decode import Decoder, Reject, flatten
from streamgl.connectors.messages.records import decoder_for
from streamgl.connectors.notes import BAD_FIELDS, Notes
from streamgl.connectors.schema.roles import Head
from streamgl.errors import InputError


def read_json_lines(
    place: str, head: str, rest: Lines, layout: Layout, notes: Notes, needs_time: bool
) -> Iterator[Block | None]:
    """The blocks in the text that starts with `head`. Lines and fields of no use are counted and skipped."""
    decoder = Decoder(layout)
    records, reason = [], ""
    for line in head.split("\n", Head.rows_for(1))[:-1]:
        try:
            records.append(flatten(decoder.parse(line.encode())))
        except ValueError as error:
            reason = reason or str(error)
        if records and len(records) >= Head.rows_for(len(records[0])):
            break
    if not records:
        raise InputError(f"{place} is not JSON Lines, which has one object on each line: {reason}")
    decoder = decoder_for(layout, place, records, notes, needs_time)

    first_line = 1
    for text in chain([head], rest):
        if text is None:
            yield None
            continue
        lines = text.encode().split(b"\n")[:-1]
        gaps: list[Reject] = []
        blocks, rejects = decoder.decode(lines, gaps=gaps)
        if gaps:
            where = f"{place}, line {first_line + gaps[0].position:,}"
            notes.skip(BAD_FIELDS, len(gaps), where, f"a field: {gaps[0].reason}")
        for position, reason in rejects:
            if lines[position].strip():
                notes.skip(
                    "unusable lines", 1, f"{place}, line {first_line + position:,}", f"a line: {reason}"
                )
        yield from blocks
        first_line += len(lines)
