"""Which rows a checkpoint has learned: what each file gave, and a fingerprint of each of the latest rows.

A file is known by its bytes, whatever its name and flags, and so is the start of one that has grown. The
fingerprints find the same rows elsewhere: in an overlapping export, a packed copy or a pipe. Since times can
recur, a time alone marks a row as old only once its fingerprint may have been forgotten.
"""

import math
from collections.abc import Hashable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self
from zlib import crc32

import numpy as np

from streamgl.checkpoint import State
from streamgl.connectors.blocks import Block, Readings
from streamgl.connectors.files.fingerprints import Fingerprints, two_words

MOST_ROWS = 250_000
MOST_FILES = 2000
_CHUNK = 1 << 20


@dataclass(eq=False)
class _Input:
    """What one file or pipe gave.

    `opening` is a checksum of its first row, and `marks` are the fingerprints of rows 1, 2, 4, 8 and so on.
    """

    size: int = 0
    checksum: int = 0
    opening: int = 0
    rows: int = 0
    start: float = math.inf  # the dates that it covered
    end: float = -math.inf
    marks: list[int] = field(default_factory=list)


class Bookmark:
    """Parts the rows that earlier files and runs gave from the new ones.

    `open` each file in turn, `sift` each of its blocks, and `advance` once the new rows have been learned.

    >>> from streamgl.connectors.blocks import Samples
    >>> bookmark, rows = Bookmark(), Samples(("a", "b"), np.eye(5, 2), 1.7e9 + np.arange(5))
    >>> for block in rows[:3], rows[2:]:
    ...     bookmark.open(None)
    ...     print(len(bookmark.sift(block)), bookmark.n_old)
    ...     bookmark.advance()
    3 0
    2 1
    """

    def __init__(self) -> None:
        self.n_old = 0
        self.n_unsure = 0  # left out, as earlier input covered their times, too long ago to compare
        self._inputs: list[_Input] = []
        self._learned = [Fingerprints(np.empty(0), np.empty(0, np.int64))]
        self._forgotten = -math.inf  # the date up to which fingerprints may be
        self._nodes: tuple[Hashable, ...] = ()
        self._n_unjoined = self._n_known = 0

    def open(self, path: Path | None) -> None:
        """The next blocks come from this file, or with None from a pipe or a merge of files."""
        self._earlier, self._position = self._joined(), 0
        self._expected: int | None = None
        self._alike: list[_Input] = []  # the earlier inputs that this one may be a copy of
        spans = sorted((known.start, min(known.end, self._forgotten)) for known in self._inputs)
        self._starts, ends = np.array([(-math.inf, -math.inf), *spans]).T
        self._ends = np.maximum.accumulate(ends)
        self._input = _Input() if path is None else self._recognise(path)
        self._n_known = max(self._n_known, self._input.rows)
        self._inputs = [*(known for known in self._inputs if known is not self._input), self._input]
        if len(self._inputs) > MOST_FILES:
            oldest, heir = self._inputs.pop(0), self._inputs[0]
            heir.start, heir.end = min(oldest.start, heir.start), max(oldest.end, heir.end)

    def sift(self, block: Block) -> Block:
        """The rows of the open file's next `block` that are new."""
        rows = Fingerprints.of(block)
        if not self._position:
            self._begin(block, rows)
        if isinstance(block, Readings):
            old = self._earlier.places(rows) >= 0
        else:
            old, self._expected = self._earlier.follow(rows, self._expected)
        if self._alike:
            marks = _marks(rows, self._position).items()
            self._alike = [
                known
                for known in self._alike
                if all(known.marks[k : k + 1] in ([], [mark]) for k, mark in marks)
            ]
            self._n_known = max([0, *(known.rows - self._position for known in self._alike)])
        old[: self._n_known] = True
        covered = rows.dates <= self._ends[np.searchsorted(self._starts, rows.dates, "right") - 1]
        new = ~old & ~covered
        self.n_old += int(old.sum())
        self.n_unsure += int((covered & ~old).sum())
        self._sifted = rows, new
        return block if new.all() else block[new]

    def advance(self) -> None:
        """The rows that `sift` has just given are learned."""
        rows, new = self._sifted
        self._input.marks += [
            mark for k, mark in _marks(rows, self._position).items() if k >= len(self._input.marks)
        ]
        self._n_known, self._position = max(self._n_known - len(new), 0), self._position + len(new)
        self._input.rows = max(self._input.rows, self._position)
        self._input.start = float(np.fmin.reduce(rows.dates, initial=self._input.start))
        self._input.end = float(np.fmax.reduce(rows.dates, initial=self._input.end))
        self._learned.append(Fingerprints(rows.dates[new], rows.prints[new]))
        self._n_unjoined += len(new)
        if self._n_unjoined > MOST_ROWS:
            self._joined()

    def to_state(self) -> State:
        learned = self._joined()
        return {
            "inputs": [asdict(known) for known in self._inputs],
            "dates": learned.dates,
            "prints": learned.prints,
            "forgotten": self._forgotten,
            "nodes": self._nodes,
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        bookmark = cls()
        bookmark._inputs = [_Input(**known) for known in state["inputs"]]
        bookmark._learned = [Fingerprints(state["dates"], state["prints"])]
        bookmark._forgotten, bookmark._nodes = state["forgotten"], state["nodes"]
        return bookmark

    def _recognise(self, path: Path) -> _Input:
        """The longest earlier file that this one starts with, or a new one, now with this one's bytes."""
        size, checksum, found = 0, 0, _Input()
        with path.open("rb") as file:
            for known in [*sorted(self._inputs, key=lambda known: known.size), _Input(size=1 << 62)]:
                while size < known.size and (chunk := file.read(min(known.size - size, _CHUNK))):
                    size, checksum = size + len(chunk), crc32(chunk, checksum)
                if size < known.size:
                    break
                if size and (size, checksum) == (known.size, known.checksum):
                    found = known
        found.size, found.checksum = size, checksum
        return found

    def _begin(self, block: Block, rows: Fingerprints) -> None:
        self._input.opening = opening = crc32(two_words(block[:1]).tobytes())
        if not self._n_known and rows.prints[0] not in self._earlier.prints:
            # A long pipe or packed copy with no dates can only be recognised by how it goes from its start.
            self._alike = [
                known for known in self._inputs[:-1] if known.opening == opening and known.start > known.end
            ]
        if not isinstance(block, Readings):
            before, self._nodes = set(self._nodes), block.nodes
            if before != set(block.nodes) and not before.isdisjoint(block.nodes):
                self._earlier = self._earlier.by_date_alone()  # with other columns, no row would be alike
                self._learned = [self._earlier]
            self._expected = self._earlier.seek(rows)

    def _joined(self) -> Fingerprints:
        """The latest rows learned. The others are forgotten."""
        dates = np.concatenate([part.dates for part in self._learned])
        prints = np.concatenate([part.prints for part in self._learned])
        gone, kept = dates[:-MOST_ROWS], dates[-MOST_ROWS:]
        if len(gone) and not np.isnan(kept).all():  # the median keeps out a wrong date that lies far ahead
            self._forgotten = float(gone[gone <= np.nanmedian(kept)].max(initial=self._forgotten))
        self._learned, self._n_unjoined = [Fingerprints(kept, prints[-MOST_ROWS:])], 0
        return self._learned[0]


def _marks(rows: Fingerprints, position: int) -> dict[int, int]:
    """The fingerprint of row 2^k by k, where `rows` start at `position`."""
    first, last = max(position - 1, 0).bit_length(), (position + len(rows.prints) - 1).bit_length()
    return {k: int(rows.prints[(1 << k) - position]) for k in range(first, last)}
