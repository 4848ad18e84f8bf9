"""Files of messages, one a line or one in all, through the decoder that a broker's go through."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any

from streamgl.connectors.blocks import Block
from streamgl.connectors.files.chunks import Lines
from streamgl.connectors.layout import MAX_LINE_BYTES
from streamgl.connectors.messages.formats import MAX_DEPTH, parse_json
from streamgl.connectors.messages.streams import read_messages
from streamgl.connectors.notes import listing, quote
from streamgl.connectors.schema.column import ENOUGH_ROWS
from streamgl.connectors.schema.reader import Reader
from streamgl.errors import InputError

_JSON = re.compile(r'^\s*(\[\s*){0,2}\{\s*["}]', re.MULTILINE)
_LINE_PROTOCOL = re.compile(r'^(?!#)(\\.|[^\s\\"])+ +(\\.|[^\s\\=,])+=[-+."\dtTfF]', re.MULTILINE)


def holds_messages(head: str) -> bool:
    """Whether the text that starts with `head` is JSON or line protocol."""
    lines = [line for line in head[:20_000].split("\n", 20)[:20] if line.strip() and not line.startswith("#")]
    return bool(_JSON.search(head[:1000])) or 2 * sum(
        bool(_LINE_PROTOCOL.match(line)) for line in lines
    ) > len(lines)


def read_lines(head: str, rest: Lines, reader: Reader) -> Iterator[Block | None]:
    """The blocks in the text that starts with `head`. Lines and fields of no use are counted and skipped."""
    following = [*islice(rest, 1)] if head.strip().count("\n") == 0 else [None]
    rest = chain(following, rest)
    is_one_line = not following and head.lstrip().startswith(("{", "["))
    if not (is_one_line or _is_one_document(head)):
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
        content = parse_json(document := "".join(parts).encode())
    except ValueError as error:
        raise InputError(
            f"{reader.place} is neither one document nor one object on each line, "
            f"as `jq -c .` writes them: {error}"
        ) from None
    tables = dict(_tables(content, "", 0)) if type(content) is dict and [*content] != ["metrics"] else {}
    if len(tables) > 1:
        raise InputError(
            f"{reader.place} holds several tables, {listing(tables)}; write the rows of one on a line each"
        )
    for path, rows in tables.items():
        reader.notes.tell(reader.place, f"the rows are those in {quote(path or '.')}")
        yield from read_messages([rows], reader, "row")
    if not tables:
        yield from read_messages([[document]], reader, "document")


def _tables(content: Any, path: str, depth: int) -> Iterator[tuple[str, list[Any]]]:
    """The lists of rows, and the objects of columns, in which services wrap their answers."""
    if type(content) is list and len(content) >= ENOUGH_ROWS and {*map(type, content)} == {dict}:
        yield path, content
    elif type(content) is dict and depth < MAX_DEPTH:
        lists = {
            key: cells for key, cells in content.items() if type(cells) is list and len(cells) >= ENOUGH_ROWS
        }
        columns = {key: cells for key, cells in lists.items() if type(cells[0]) not in (dict, list)}
        if len(columns) > 1 and len({*map(len, columns.values())}) == 1:
            yield path, [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
        for key, value in content.items():
            yield from _tables(value, f"{path}.{key}", depth + 1)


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
