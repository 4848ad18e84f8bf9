"""How much of its input a run has learned, so that the same input, or more of it, is not learned twice."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass, field

from streamgl.checkpoint import State
from streamgl.connectors.coverage import Coverage, Sieve, checksum
from streamgl.connectors.notes import counted
from streamgl.connectors.samples import Block, Readings


@dataclass
class _Prefix:
    """A count of rows, and checksums of the first and of all, which batching and file names do not affect.

    Of the last row only the time and the node are compared, since a log may be caught in the middle of it.
    """

    rows: int = 0
    first: int = 0
    before_last: int = 0
    last_label: str = ""
    last: int = field(default=0, compare=False)

    def advance(self, block: Block) -> None:
        if not len(block):
            return
        if not self.rows:
            self.first = checksum(block[:1])
        self.rows += len(block)
        self.before_last = (self.before_last + self.last + checksum(block[:-1])) % 2**64
        self.last = checksum(block[-1:])
        node = block.nodes[block.codes[-1]] if isinstance(block, Readings) else ""
        self.last_label = f"{node} {'' if block.times is None else float(block.times[-1])}"


class Bookmark:
    """Knows old rows by their place in an input that starts like the last one, and else by their times."""

    def __init__(self, state: State | None = None) -> None:
        state = state or {}
        self._prefix = _Prefix(**state.get("prefix", {}))
        self._learned = Coverage(**state.get("learned", {}))
        # An input that goes on is sifted as its start was, so that stopping and resuming changes nothing.
        self._earlier = Coverage(**state.get("earlier", {}))
        self._sieve = Sieve(self._earlier)

    def to_state(self) -> State:
        return {
            "prefix": asdict(self._prefix),
            "learned": vars(self._learned),
            "earlier": vars(self._earlier),
        }

    def unread(
        self, source: Iterable[Block | None], is_live: bool, say: Callable[[str], None]
    ) -> Iterator[Block | None]:
        """What follows the rows of the last run, if `source` starts with them and can be read twice."""
        known, seen, blocks = self._prefix, _Prefix(), iter(source)
        for block in blocks if known.rows and not is_live else ():
            if block is not None:
                start = block[: known.rows - seen.rows]
                seen.advance(start)
                self._sieve.sift(start)
                if seen == known:
                    say(f"Passed over the first {counted(seen.rows, 'row')}, which the last run read")
                    self._prefix, self._sieve.n_old, self._sieve.n_doubtful = seen, 0, 0
                    yield block[len(start) :]
                    yield from blocks
                    return
                if seen.rows == known.rows or (seen.rows and seen.first != known.first):
                    break
            yield None
        del blocks  # and with it any reading ahead
        self._prefix, self._earlier = _Prefix(), self._learned.copy()
        self._sieve = Sieve(self._earlier)
        yield from source

    def sift(self, block: Block) -> Block:
        """The rows of an unread block whose times are new."""
        return self._sieve.sift(block)

    def advance(self, block: Block, learned: Block) -> None:
        self._prefix.advance(block)
        self._learned.add(learned)

    def sum_up(self, warn: Callable[[str], None]) -> None:
        """Count the rows that were judged by their times alone."""
        if count := self._sieve.n_old:
            warn(f"Passed over {counted(count, 'row')} with times that the checkpoint has already learned")
        if count := self._sieve.n_doubtful:
            warn(
                f"Warning: took {counted(count, 'row')} as new although the checkpoint has their times, "
                "since times that are not dates may start again"
            )
