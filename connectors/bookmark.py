"""How much of its input a run has learned, so that the same input, or more of it, is not learned twice."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from streamgl.connectors.samples import Block


@dataclass
class Bookmark:
    """A count of rows, and checksums of the first and of all, which batching and file names do not affect."""

    rows: int = 0
    first: int = 0
    total: int = 0

    def advance(self, block: Block) -> None:
        if not self.rows:
            self.first = _checksum(block[:1])
        self.rows += len(block)
        self.total = (self.total + _checksum(block)) % 2**64

    def unread(self, source: Iterable[Block | None], say: Callable[[str], None]) -> Iterator[Block | None]:
        """What follows the bookmark, if `source` starts with the same rows. Else it is reset: all is new."""
        seen, blocks = Bookmark(), iter(source)
        for block in blocks if self.rows else ():
            if block is not None:
                known = self.rows - seen.rows
                seen.advance(block[:known])
                if seen == self:
                    say("The input starts with what the last run learned; going on from where that stopped")
                    yield block[known:]
                    yield from blocks
                    return
                if seen.rows == self.rows or (seen.rows and seen.first != self.first):
                    break
            yield None
        del blocks  # and with it any reading ahead
        self.rows = self.first = self.total = 0
        yield from source


def _checksum(block: Block) -> int:
    parts = (block.values[np.isfinite(block.values)], block.times)
    bits = (np.ascontiguousarray(part).view(np.uint64) for part in parts if part is not None)
    return (
        sum(int(((word ^ word >> 32) * np.uint64(0x9E3779B97F4A7C15) >> 16).sum()) for word in bits) % 2**64
    )
