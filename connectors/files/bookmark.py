"""Which rows of an input a checkpoint has learned. Content alone shows that, since times can recur."""

import math
from collections.abc import Callable, Generator, Hashable, Iterable, Iterator
from dataclasses import asdict, dataclass, field
from functools import lru_cache
from hashlib import blake2b
from zlib import crc32

import numpy as np

from streamgl.arrays import Ints
from streamgl.checkpoint import State
from streamgl.connectors.blocks import Block, Readings
from streamgl.connectors.notes import counted

_MOST_ROWS = 1000
_ENOUGH_STEPS = 16


@dataclass
class _Prefix:
    """A count of rows, and checksums of the first and of all, which batching and file names do not affect."""

    rows: int = 0
    first: int = 0
    checksum: int = 0
    last: int = field(default=0, compare=False)  # the last row's readings, as a log may be caught among them

    def advance(self, prints: Ints) -> None:
        words = np.append(self.last, prints)
        self.first = self.first if self.rows else crc32(prints[:1].tobytes())
        self.checksum, self.last = crc32(words[:-1].tobytes(), self.checksum), int(words[-1])
        self.rows += len(prints)


@dataclass(frozen=True)
class _Tail:
    """The fingerprints of the last samples learned, and the last time among them."""

    prints: Ints = field(default_factory=lambda: np.empty((0, 2), np.int64))
    time: float = math.nan
    n_learned: int = 0

    def find(self, source: Iterable[Block | None]) -> Generator[None, None, range]:
        """The rows of `source` that repeat the end of this, if any."""
        run, window, n_read, n_later = self._telling_run(), b"", 0, 0
        for block in source if run else ():
            if block is not None:
                window = window[-len(run) :] + _fingerprints(block).tobytes()
                if (at := window.find(run[:-8])) >= 0:  # as in a prefix, the last readings may differ
                    block = block[: len(block) - (len(window) - at - len(run)) // 16]
                n_read += len(block)
                n_later += 0 if block.times is None else int((block.times > self.time).sum())
                if at >= 0:  # if more rows lead here than were ever learned, some of them are new
                    return range(n_read - len(run) // 16, n_read if n_read - n_later <= self.n_learned else 0)
            yield None
        return range(0)

    def _telling_run(self) -> bytes:
        """Rows enough not to recur by chance. Sensors that are idle or cycle take the same steps again."""
        readings, steps = self.prints[:, 1].tolist(), set()
        for start in reversed(range(len(readings) - 2)):
            steps.add((readings[start], readings[start + 1]))
            if len(steps) == _ENOUGH_STEPS:
                return self.prints[start:].tobytes()
        return b""


class Bookmark:
    """Knows the last input at the start of this one, or else the last samples learned anywhere in it."""

    def __init__(self, state: State, is_aligned: bool, warn: Callable[[str], None]) -> None:
        self._is_aligned, self._warn = is_aligned, warn
        self._prefix, self._tail = _Prefix(**state.get("prefix", {})), _Tail(**state.get("tail", {}))
        # The tail as it was before this input, saved until it is reached so that a kill changes nothing.
        self._sought = _Tail(**state.get("sought", {}))
        self._found, self._warn_before = range(0), math.nan
        self.n_old = 0

    def to_state(self) -> State:
        sought = vars(self._sought) if self._found and self._prefix.rows < self._found.stop else {}
        return {"prefix": asdict(self._prefix), "tail": vars(self._tail), "sought": sought}

    def unread(
        self, source: Iterable[Block | None], is_live: bool, say: Callable[[str], None]
    ) -> Iterator[Block | None]:
        """The blocks to `sift`, with None while it searches. A live source is read once, and so whole."""
        if (known := self._prefix).rows and not is_live:
            self._found = yield from self._sought.find(source)
            seen, blocks = _Prefix(), iter(source)
            for block in blocks:
                if block is not None:
                    seen.advance(_fingerprints(start := block[: known.rows - seen.rows]))
                    if seen == known:
                        say(f"Passed over the first {counted(seen.rows, 'row')}, which the last run read")
                        self._prefix = seen
                        yield block[len(start) :]
                        yield from blocks
                        return
                    if seen.rows == known.rows or (seen.rows and seen.first != known.first):
                        break
                yield None
            del blocks  # and with it any reading ahead
            self._found = yield from self._tail.find(source)
        self._prefix, self._sought = _Prefix(), self._tail
        self._warn_before = math.nan if self._found else self._tail.time
        yield from source

    def sift(self, block: Block) -> Block:
        """The rows of an unread block that are to be learned."""
        if block.times is not None and (block.times < self._warn_before).any():
            self._warn_before = math.nan
            self._warn("Warning: the times go back before the checkpoint's; any repeated rows count twice")
        if not self._found or self._prefix.rows >= self._found.stop:
            return block
        rows = np.arange(len(block)) + self._prefix.rows
        new = rows >= self._found.stop
        if block.times is not None:
            new |= (rows < self._found.start) & (block.times > self._sought.time)
        self.n_old += int((~new).sum())
        return block[new]

    def advance(self, block: Block, learned: Block) -> None:
        self._prefix.advance(_fingerprints(block))
        if not self._is_aligned:  # an aligner drops what is late by itself
            tail, end = self._tail, learned[-_MOST_ROWS:]
            times = [tail.time, *(() if end.times is None else end.times[np.isfinite(end.times)][-1:])]
            prints = np.concatenate([tail.prints, _fingerprints(end)])[-_MOST_ROWS:]
            self._tail = _Tail(prints, float(times[-1]), tail.n_learned + len(learned))


def _fingerprints(block: Block) -> Ints:
    """Two words for each row: its time, with the node of a single reading; and which node read what."""
    keys, words = _keys(block.nodes), block.values.view(np.int64) + 1  # 0 is for a gap
    words ^= words >> 32
    words[~np.isfinite(block.values)] = 0
    labels = np.zeros(len(block), np.int64) if block.times is None else block.times.view(np.int64)
    if isinstance(block, Readings):
        return np.column_stack([labels + keys[block.codes], words])
    return np.column_stack([labels, np.einsum("ij,j->i", words, keys)])


@lru_cache(maxsize=4)
def _keys(nodes: tuple[Hashable, ...]) -> Ints:
    digests = [blake2b(repr(node).encode(), digest_size=8).digest() for node in nodes]
    return np.asarray(np.frombuffer(b"".join(digests), "<i8") | 1)
