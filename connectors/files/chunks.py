"""Bytes from a file or a live pipe, as chunks of whole lines. None in their place means: nothing new yet."""

import codecs
import gzip
import io
import queue
import threading
import zlib
from collections.abc import Callable, Generator, Iterator
from functools import partial
from itertools import chain
from typing import BinaryIO, TypeAlias

from streamgl.connectors.layout import MAX_LINE_BYTES
from streamgl.errors import InputError

Bytes: TypeAlias = Iterator[bytes | None]
Lines: TypeAlias = Iterator[str | None]

_CHUNK = 1 << 22
_ROWS = 500
_TICK_SECONDS = 0.2
_HEAD_LINES = 30


def read_bytes(file: BinaryIO, name: str) -> Iterator[bytes]:
    """The content of `file` as it becomes available, unpacked if it is gzip."""
    buffered = file if isinstance(file, io.BufferedReader) else io.BufferedReader(file)  # type: ignore[type-var]
    stream = gzip.GzipFile(fileobj=buffered) if buffered.peek(2).startswith(b"\x1f\x8b") else buffered
    try:
        yield from iter(partial(stream.read1, _CHUNK), b"")
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{name} is a damaged gzip file: {error}") from None


def gathered(parts: Iterator[bytes]) -> Iterator[bytes]:
    """`parts` joined into large chunks. What came before an error is given before the error is raised."""
    waiting: list[bytes] = []
    size, wanted = 0, _CHUNK // 2
    try:
        for part in parts:
            size += len(part)
            if size < wanted:
                waiting.append(part)
            else:
                end = part.rfind(b"\n") + 1 or len(part)  # text that ends a line need not be cut again
                chunk, waiting, size = b"".join([*waiting, memoryview(part)[:end]]), [part[end:]], 0
                # A parser pays for each column of each chunk, so long lines need larger ones.
                line = _CHUNK // 8 // (chunk.count(b"\n", 0, _CHUNK // 8) + 1)
                wanted = max(_CHUNK // 2, min(_ROWS * line, 4 * _CHUNK))
                yield chunk
    except InputError:
        yield b"".join(waiting)
        raise
    yield b"".join(waiting)


def live(parts: Iterator[bytes], stop: threading.Event) -> Bytes:
    """Whatever of `parts` has arrived, without waiting for more. Once `stop` is set it raises EOFError."""
    arrived: queue.Queue[bytes | Exception] = queue.Queue(32)

    def pump() -> None:
        try:
            for part in chain(parts, [b""]):
                arrived.put(part)
        except Exception as error:
            arrived.put(error)

    threading.Thread(target=pump, daemon=True).start()
    while True:
        stopping = stop.is_set()  # looked at first, so that all that arrived before it is still given
        try:
            waiting = [arrived.get(timeout=0 if stopping else _TICK_SECONDS)]
        except queue.Empty:
            waiting = []
        waiting += [arrived.get() for _ in range(arrived.qsize())]
        yield b"".join(part for part in waiting if isinstance(part, bytes)) or None
        if waiting and isinstance(waiting[-1], Exception):
            raise waiting[-1]
        if waiting and waiting[-1] == b"":
            return
        if stopping:
            yield None  # lets a reader that is still gathering its first lines go ahead with them
            raise EOFError


def whole_lines(chunks: Bytes, name: str, encoding: str) -> Lines:
    """Text that ends at a line end, with every kind of line end as a line feed."""
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)("backslashreplace"), True)
    unfinished: list[str] = []
    length = 0
    for chunk in chunks:
        try:
            text = decoder.decode(chunk or b"")
        except UnicodeError as error:
            raise InputError(f"{name} cannot be read as {encoding}: {error}") from None
        end = text.rfind("\n") + 1
        length += text.find("\n") if end else len(text)
        if max(length, len(text) - end) > MAX_LINE_BYTES:
            raise InputError(f"{name} has a line longer than the limit of {MAX_LINE_BYTES >> 20} MiB")
        if end:
            yield "".join([*unfinished, text[:end]])
            unfinished, length = [], len(text) - end
        elif chunk is None:
            yield None
        if end < len(text):
            unfinished.append(text[end:])
    if last := "".join([*unfinished, decoder.decode(b"", final=True)]):
        yield last.rstrip("\n") + "\n"


def take_head(lines: Lines, is_whole: Callable[[str], bool] = lambda _: False) -> Generator[None, None, str]:
    """Enough text to judge the format by: some tens of lines or, when a live source pauses, one of data.

    `is_whole` says whether a first line is data, and no header.
    """
    head = ""
    for text in lines:
        head += text or ""
        count = head.count("\n")
        usable = count > 1 or is_whole(head)
        if count >= _HEAD_LINES or len(head) > 2 * MAX_LINE_BYTES or (text is None and usable):
            break
        if text is None:
            yield None
    return head
