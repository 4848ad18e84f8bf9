"""Files of messages, one a line or one in all, through the decoder that a broker's go through."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain

from streamgl.connectors.blocks import Block
from streamgl.connectors.files.chunks import Lines
from streamgl.connectors.layout import MAX_LINE_BYTES
from streamgl.connectors.messages.formats import parse_json
from streamgl.connectors.messages.streams import read_messages
from streamgl.connectors.schema.reader import Reader
from streamgl.errors import InputError

_JSON = re.compile(r'^\s*(\[\s*)?\{\s*["}]', re.MULTILINE)
_LINE_PROTOCOL = re.compile(r'^(?!#)(\\.|[^\s\\"])+ +(\\.|[^\s\\=,])+=[-+."\dtTfF]', re.MULTILINE)


def holds_messages(head: str) -> bool:
    """Whether the text that starts with `head` is JSON or line protocol."""
    lines = [line for line in head[:20_000].split("\n", 20)[:20] if line.strip() and not line.startswith("#")]
    return bool(_JSON.search(head[:1000])) or 2 * sum(
        bool(_LINE_PROTOCOL.match(line)) for line in lines
    ) > len(lines)


def read_lines(head: str, rest: Lines, reader: Reader) -> Iterator[Block | None]:
    """The blocks in the text that starts with `head`. Lines and fields of no use are counted and skipped."""
    if not _is_one_document(head):
        batches = (text if text is None else _lines(text) for text in chain([head], rest))
        yield from read_messages(batches, reader, "line")
        return
    parts, size = [head], len(head)
    for text in rest:
        parts.append(text or "")
        if (size := size + len(parts[-1])) > MAX_LINE_BYTES:
            raise InputError(
                f"{reader.place} is one JSON document of over {MAX_LINE_BYTES >> 20} MiB, the limit; "
                "write one object on each line, as `jq -c '.[]'` does"
            )
        yield None
    try:
        parse_json(document := "".join(parts).encode())
    except ValueError as error:
        raise InputError(
            f"{reader.place} is neither one document nor one object on each line: {error}"
        ) from None
    yield from read_messages([[document]], reader, "document")


def _lines(text: str) -> list[bytes]:
    lines = text.encode().split(b"\n")[:-1]
    return [b"" if line.startswith(b"#") else line for line in lines] if "#" in text else lines


def _is_one_document(head: str) -> bool:
    """Whether it opens with JSON that goes on over several lines."""
    first, second, *_ = *head.lstrip().split("\n", 2), ""
    with suppress(ValueError):
        parse_json(first.encode())
        return False
    return first.startswith("[") or (first.startswith("{") and not second.startswith("{"))
