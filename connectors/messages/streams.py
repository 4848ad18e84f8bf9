"""The messages of a file or a stream of dicts, where what is of no use is counted and skipped."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from streamgl.connectors.blocks import Block
from streamgl.connectors.messages.decode import Decoder, Message, Reject
from streamgl.connectors.notes import listing
from streamgl.connectors.schema.reader import BAD_CELLS, Reader
from streamgl.connectors.schema.roles import SENSOR
from streamgl.errors import InputError

_BATCH = 1000


def read_messages(
    batches: Iterable[Sequence[Message] | None], reader: Reader, unit: str
) -> Iterator[Block | None]:
    """The blocks in `batches`. `unit` is what to call a message, such as a line."""
    decoder, done = Decoder.of_file(reader), 0
    for batch in batches:
        if batch is None:
            yield None
            continue
        gaps: list[Reject] = []
        blocks, rejects = decoder.decode(batch, gaps=gaps)
        rejects = [r for r in rejects if not isinstance(line := batch[r.position], bytes) or line.strip()]
        for kind, noun, found in (BAD_CELLS, "field", gaps), (f"unusable {unit}s", unit, rejects):
            if found:
                place = f"{reader.place}, {unit} {done + found[0].position + 1:,}"
                if not reader.roles and len(found) > 1:  # nothing so far was of use
                    raise InputError(f"{place}: {found[0].reason}")
                reader.notes.skip(kind, len(found), place, f"a {noun}: {found[0].reason}")
        yield from blocks
        done += len(batch)
    if reader.roles and SENSOR not in reader.roles.of.values():
        fields = listing(reader.roles.of, 12)
        raise InputError(f"{reader.place} has no readings among the fields [{fields}]; lists are not read")


def read_stream(stream: Iterable[Any], reader: Reader) -> Iterator[Block | None]:
    """The blocks in a river stream or dataset of `(x, y)` pairs, or in any iterable of dicts.

    Numbers may be text, as `river.stream.iter_csv` gives them. The target `y` is not used.
    """
    reader.open("the stream")
    rows = (dict(item if isinstance(item, Mapping) else item[0]) for item in stream)
    return read_messages(iter(lambda: list(islice(rows, _BATCH)), []), reader, "row")
