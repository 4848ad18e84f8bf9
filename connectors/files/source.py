"""Several files, or a pipe, as one stream of blocks."""

import io
import os
import re
import sys
import tempfile
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import BinaryIO, TypeVar

import pyarrow as pa

from streamgl.connectors.blocks import BLOCK_CELLS, Block
from streamgl.connectors.files import chunks
from streamgl.connectors.files.delimited import read_delimited
from streamgl.connectors.files.json_lines import holds_messages, read_lines
from streamgl.connectors.files.ordering import Ordering, Piece
from streamgl.connectors.files.tables import read_batches
from streamgl.connectors.files.workbook import may_be_workbook, sheet_text
from streamgl.connectors.layout import Dialect, Layout
from streamgl.connectors.notes import Notes
from streamgl.connectors.schema.reader import Reader
from streamgl.connectors.schema.roles import Roles
from streamgl.errors import InputError

_Item = TypeVar("_Item")
_PARQUET = b"PAR1"
_OTHER_FORMATS = {
    "a bzip2 file; unpack it": rb"BZh\d1AY&SY",
    "an xz file; unpack it": rb"\xfd7zXZ",
    "a Zstandard file; unpack it": rb"\x28\xb5\x2f\xfd",
    "a 7z file; unpack it": rb"7z\xbc\xaf",
    "a tar file; unpack it": rb"(?s).{257}ustar[\0 ]",
    "an Avro file; turn it into JSON Lines, as `fastavro FILE` does": rb"Obj\x01",
    "JSON framed for a schema registry; take off the five bytes before each line": rb"(?s)\0.{4}\{\"",
}


class FileSource:
    """The blocks in `paths`, where `-` is standard input. The content of each file tells its format.

    Iterating gives None whenever there is no block yet, so that the caller can attend to other things.

    `layout` and `dialect` say what the columns mean and how the files are written. What is understood and
    skipped goes to `notes`. With `needs_time`, a row without a time is of no use. `check_room` may refuse a
    table by its number of sensors, before its columns are judged.

    `interval` says that the blocks are to be aligned; for single readings, one is worked out if need be. With
    `sort`, which is the default unless the source is live, all readings are then first sorted by time, so
    that neither the order of the files nor that of their rows matters. Only an explicit `lateness` makes a
    reading late then, by the clock of its own file.

    >>> path = Path(tempfile.mkdtemp()) / "rooms.csv"
    >>> _ = path.write_text("roof,hall\\n21.5,19\\n21.7,19.2\\n")
    >>> [block.values.tolist() for block in FileSource([path]) if block is not None]
    [[[21.5, 19.0], [21.7, 19.2]]]
    """

    def __init__(
        self,
        paths: Sequence[str | os.PathLike[str]],
        layout: Layout | None = None,
        dialect: Dialect | None = None,
        notes: Notes | None = None,
        *,
        interval: float | None = None,
        lateness: float | None = None,
        sort: bool | None = None,
        needs_time: bool = False,
        check_room: Callable[[int], None] | None = None,
    ) -> None:
        self._paths = [os.fspath(path) for path in paths]
        self._dialect, self.notes = dialect or Dialect(), notes or Notes()
        self._reader = Reader(layout or Layout(), self.notes, needs_time or interval is not None)
        self._reader.check_room = check_room
        self.is_live = any(map(_is_pipe, self._paths))
        self._ordering = Ordering(self.notes, interval, lateness, not self.is_live if sort is None else sort)
        self._size = sum(Path(path).stat().st_size for path in self._paths if path != "-")
        self.origin = 0  # which of the paths the latest block came from, unless they are sorted
        self.roles: dict[str, Roles] = {}  # of each file so far
        self._stop = threading.Event()
        self._reading = ExitStack()
        self.n_bytes = 0  # read so far, unpacked
        self._share_read = 0.0

    @property
    def interval(self) -> float | None:
        """That which the blocks are to be aligned by. One that is worked out is known by the first block."""
        return self._ordering.interval

    @property
    def time_name(self) -> str | None:
        """The name of the column of times, if the first file has just one."""
        timings = next((roles.timings for roles in self.roles.values()), [])
        return str(*timings[0].parts) if timings and len(timings[0].parts) == 1 else None

    @property
    def time_example(self) -> str | None:
        """The first time of the first file, as it is written."""
        return next((timing.example for roles in self.roles.values() for timing in roles.timings), None)

    @property
    def progress(self) -> float | None:
        """The share of the work that is done, where that can be known."""
        if self.is_live:
            return None
        sorted_ = self._ordering.share_sorted
        return self._share_read if sorted_ is None else (self._share_read + sorted_) / 2

    def stop(self) -> None:
        """Treat what a pipe has delivered so far as all there is. Safe in a signal handler."""
        self._stop.set()

    def close(self) -> None:
        self._reading.close()

    def __iter__(self) -> Iterator[Block | None]:
        """A source is read once."""
        pieces = self._reading.enter_context(closing(self._ordering.arrange(self.pieces())))
        if not self.is_live:
            pieces = self._reading.enter_context(closing(_read_ahead(pieces)))
        for piece in pieces:
            self.origin = piece.origin
            yield piece.block

    def pieces(self) -> Iterator[Piece]:
        """The blocks as the files have them."""
        done = 0
        devices = _device_names(self._paths) if self._reader.layout.node_from_file else {}
        for index, path in enumerate(self._paths):
            name = "standard input" if path == "-" else path
            self._reader.open(name, devices.get(path), self._dialect.decimal)
            with ExitStack() as stack, suppress(EOFError):
                stack.callback(self._keep_roles)
                file = _open_pipe(path) if _is_pipe(path) else stack.enter_context(Path(path).open("rb"))
                size = 0 if _is_pipe(path) else Path(path).stat().st_size
                for block in self._read(name, file, _is_pipe(path)):
                    if size:
                        self._share_read = max(self._share_read, min((done + file.tell()) / self._size, 1))
                    self._keep_roles()
                    yield Piece(block, index, name)
                done += size

    def _keep_roles(self) -> None:
        if self._reader.roles:
            self.roles[self._reader.place] = self._reader.roles

    def _read(self, name: str, file: BinaryIO, is_pipe: bool) -> Iterator[Block | None]:
        if not is_pipe and file.read(4) == _PARQUET:
            yield from self._read_parquet(name, file)
            return
        if not is_pipe:
            file.seek(0)
        parts = chunks.read_bytes(file, name)
        content = self._counted(chunks.live(parts, self._stop) if is_pipe else chunks.gathered(parts))
        for first in content:
            if first is not None:
                break
            yield None
        else:
            return
        content, dialect = chain([first], content), self._dialect
        if first.startswith(_PARQUET):  # its index is at the end, so it has to be a plain file first
            with tempfile.TemporaryFile() as copy:
                copy.writelines(filter(None, content))
                yield from self._read_parquet(name, copy)
            return
        for kind, start in _OTHER_FORMATS.items():
            if re.match(start, first):
                raise InputError(f"{name} is {kind}")
        lines: chunks.Lines
        if is_workbook := may_be_workbook(first):
            lines = sheet_text(name, b"".join(filter(None, content)), dialect.sheet)
            dialect = replace(dialect, separator=",")
        else:
            lines = chunks.whole_lines(content, name, dialect.encoding)
        lines = lines if is_pipe else _read_ahead(lines)
        head = yield from chunks.take_head(lines, holds_messages)
        if not is_workbook and holds_messages(head):
            yield from read_lines(head, lines, self._reader)
        else:
            yield from read_delimited(head, lines, dialect, self._reader)

    def _counted(self, content: chunks.Bytes) -> chunks.Bytes:
        for chunk in content:
            self.n_bytes += len(chunk or b"")
            yield chunk

    def _read_parquet(self, name: str, file: BinaryIO) -> Iterator[Block]:
        import pyarrow.parquet

        try:
            parquet = pyarrow.parquet.ParquetFile(file, buffer_size=1 << 16, pre_buffer=False)
            rows = max(BLOCK_CELLS // max(len(parquet.schema_arrow), 1), 16)
            batches = parquet.iter_batches(rows, use_threads=False)
            yield from read_batches(batches, self._reader)
        except (pa.ArrowException, OSError) as error:
            raise InputError(f"{name} cannot be read as Parquet: {error}") from None


def _read_ahead(items: Iterator[_Item]) -> Generator[_Item, None, None]:
    """Make the next items on another core while the caller works on this one."""
    with ThreadPoolExecutor(1) as reader:
        upcoming = deque(reader.submit(lambda: [*islice(items, 1)]) for _ in range(2))
        while found := upcoming.popleft().result():
            upcoming.append(reader.submit(lambda: [*islice(items, 1)]))
            yield found[0]


def _is_pipe(path: str) -> bool:
    return path == "-" or not (Path(path).is_file() or Path(path).is_dir())


def _open_pipe(path: str) -> BinaryIO:
    """Left open, as a thread may be waiting on it. At exit, one waiting on sys.stdin would abort Python."""
    if path != "-":
        return Path(path).open("rb")
    try:
        return open(sys.stdin.fileno(), "rb", closefd=False)
    except io.UnsupportedOperation:
        return sys.stdin.buffer


def _device_names(paths: list[str]) -> dict[str, str]:
    """Each file's name without its ending, and with as much of its folder's as tells them apart."""
    bare = {path: Path(path.removesuffix(".gz")).absolute().with_suffix("").parts for path in paths}
    for depth in range(1, max(map(len, bare.values())) + 1):
        names = {path: "/".join(parts[-depth:]) for path, parts in bare.items()}
        if len(set(names.values())) == len(set(bare.values())):
            break
    return names
