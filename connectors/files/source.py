"""Several files, or a pipe, as one stream of blocks."""

import io
import os
import re
import sys
import tempfile
import threading
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from itertools import chain, islice
from pathlib import Path
from typing import BinaryIO, TypeVar

import numpy as np
import pyarrow as pa

from streamgl.connectors.blocks import BLOCK_CELLS, Block, Readings, Samples
from streamgl.connectors.eventtime.sorting import Sorter
from streamgl.connectors.eventtime.watermark import Watermark, slots_of
from streamgl.connectors.files import chunks
from streamgl.connectors.files.delimited import read_delimited
from streamgl.connectors.files.json_lines import read_json_lines
from streamgl.connectors.files.tables import read_batches
from streamgl.connectors.layout import Dialect, Layout
from streamgl.connectors.notes import LATE, Notes, quote
from streamgl.errors import InputError

_Item = TypeVar("_Item")
_PARQUET = b"PAR1"
_ARCHIVES = {
    "a zip file or a workbook": rb"PK\x03\x04",
    "a bzip2 file": rb"BZh\d1AY&SY",
    "an xz file": rb"\xfd7zXZ",
    "a Zstandard file": rb"\x28\xb5\x2f\xfd",
    "a 7z file": rb"7z\xbc\xaf",
    "a tar file": rb"(?s).{257}ustar[\0 ]",
}
_JSON = re.compile(r'^\s*(\[\s*)?\{\s*["}]', re.MULTILINE)


class FileSource:
    """The blocks in `paths`, where `-` is standard input. The content of each file tells its format.

    Iterating gives None whenever there is no block yet, so that the caller can attend to other things.

    `interval` says that the blocks are to be aligned. With `sort`, which is the default unless the source is
    live, all their readings are then first sorted by time, so that neither the order of the files nor that of
    their rows matters. Only an explicit `lateness` makes a reading late then, by the clock of its own file.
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
    ) -> None:
        self._paths = [os.fspath(path) for path in paths]
        self._layout, self._dialect, self.notes = layout or Layout(), dialect or Dialect(), notes or Notes()
        self._interval, self._lateness = interval, lateness
        self._needs_time = needs_time or interval is not None
        self.is_live = any(map(_is_pipe, self._paths))
        self._sorts = interval is not None and (not self.is_live if sort is None else sort)
        self._sorter: Sorter | None = None
        self._size = sum(Path(path).stat().st_size for path in self._paths if path != "-")
        self.origin = 0  # which of the paths the latest block came from, unless they are sorted
        self.time_name: str | None = None
        self._stop = threading.Event()
        self.n_bytes = 0  # read so far, unpacked
        self._share_read = self._share_sorted = 0.0

    @property
    def progress(self) -> float | None:
        """The share of the work that is done, where that can be known."""
        if self.is_live:
            return None
        return (self._share_read + self._share_sorted) / 2 if self._sorts else self._share_read

    def stop(self) -> None:
        """Treat what a pipe has delivered so far as all there is. Safe in a signal handler."""
        self._stop.set()

    def close(self) -> None:
        if self._sorter is not None:
            self._sorter.close()

    def __iter__(self) -> Generator[Block | None, None, None]:
        """From the start each time, unless the source is live."""
        for origin, block in self._stream() if self.is_live else _read_ahead(self._stream()):
            self.origin = origin
            yield block

    @property
    def interval(self) -> float | None:
        return self._interval

    def _stream(self) -> Iterator[tuple[int, Block | None]]:
        if self._interval is None or not self._sorts:
            yield from self._blocks()
            return
        if self._sorter is None:
            self._sorter = Sorter(self._interval, self.notes)
            yield from ((0, nothing) for nothing in self._fill(self._sorter))
        done = 0
        for readings in self._sorter:
            done += len(readings)
            self._share_sorted = done / self._sorter.n_readings
            yield 0, readings

    def _fill(self, sorter: Sorter) -> Iterator[None]:
        marks: dict[int, Watermark] = {}
        for index, block in self._blocks():
            if block is not None:
                readings = block.to_readings() if isinstance(block, Samples) else block
                keep = np.isfinite(readings.values)
                if self._interval is not None and self._lateness is not None:
                    mark = marks.setdefault(index, Watermark(self._interval, self._lateness))
                    late = mark.is_late(readings.times)
                    self.notes.skipped[LATE] += int((late & keep).sum())
                    keep &= ~late
                sorter.add(readings if keep.all() else readings[keep])
            yield None

    def _blocks(self) -> Iterator[tuple[int, Block | None]]:
        self.notes.skipped.clear()
        self._share_read = 0.0
        previous: Samples | None = None
        done = 0
        for index, path in enumerate(self._paths):
            name = "standard input" if path == "-" else path
            with ExitStack() as stack, suppress(EOFError):
                file = _open_pipe(path) if _is_pipe(path) else stack.enter_context(Path(path).open("rb"))
                size = 0 if _is_pipe(path) else Path(path).stat().st_size
                for block in self._read(name, file, _is_pipe(path)):
                    if size:
                        self._share_read = max(self._share_read, min((done + file.tell()) / self._size, 1))
                    if isinstance(block, Readings) and self._interval is not None:
                        _check_nodes_recur(name, block, self._interval)
                    elif isinstance(block, Samples) and len(block) and self._interval is None:
                        _check_order(name, previous, block, self.notes)
                        previous = block[-1:]
                    yield index, block if block is not None and len(block) else None
                done += size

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
        if first.startswith(_PARQUET):  # its index is at the end, so it has to be a plain file first
            with tempfile.TemporaryFile() as copy:
                copy.writelines(filter(None, chain([first], content)))
                yield from self._read_parquet(name, copy)
            return
        for kind, start in _ARCHIVES.items():
            if re.match(start, first):
                raise InputError(f"{name} is {kind}; unpack it, or save its table as CSV")
        lines = chunks.whole_lines(chain([first], content), name, self._dialect.encoding)
        lines = lines if is_pipe else _read_ahead(lines)
        head = yield from chunks.take_head(lines)
        if _JSON.search(head[:1000]):
            yield from read_json_lines(name, head, lines, self._layout, self.notes, self._needs_time)
        else:
            yield from read_delimited(
                name, head, lines, self._layout, self._dialect, self.notes, self._needs_time
            )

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
            yield from read_batches(name, batches, self._layout, self.notes, self._needs_time)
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


def _check_nodes_recur(name: str, readings: Readings, interval: float) -> None:
    """Refuse a column of ids that never come again, long before the limit on nodes is reached."""
    if len(readings.nodes) > max(1000, 0.9 * len(readings)):
        n_intervals = len(np.unique(slots_of(readings.times, interval)))
        if n_intervals > 20:
            raise InputError(
                f"{name}: --node gives {len(readings.nodes):,} different nodes, such as "
                f"{quote(readings.nodes[-1])}, in {len(readings):,} readings over {n_intervals:,} intervals. "
                "Name the column that identifies the sensor, or give a longer --interval"
            )


def _check_order(name: str, previous: Samples | None, samples: Samples, notes: Notes) -> None:
    """Whole samples are learned in the order given, so say when that is not the order of time."""
    if samples.times is None:
        return
    steps = np.diff(samples.times)
    if len(steps) >= 5 and (steps < 0).mean() > 0.9:
        raise InputError(f"{name} has its newest rows first; give --interval, which sorts them by time")
    back = previous is not None and previous.times is not None and samples.times[0] < previous.times[-1]
    if back and previous is not None and set(previous.nodes).isdisjoint(samples.nodes):
        raise InputError(f"{name} has other sensors for the same times; give --interval to merge the files")
    if back or (steps < 0).any():
        notes.tell(
            name, "time goes backwards; rows are learned in the order given, unless --interval sorts them"
        )
