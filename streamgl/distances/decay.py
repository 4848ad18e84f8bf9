"""Memory by half-life: a table of sums, and the samples that have yet to be folded into it."""

import math
from collections.abc import Callable

import numpy as np

from streamgl.arrays import Flags, Floats, Ints
from streamgl.checkpoint import State
from streamgl.distances.listed import PairTable
from streamgl.distances.log import SampleLog
from streamgl.distances.lookahead import Lookahead
from streamgl.distances.source import Judging, Source
from streamgl.distances.store import Costs, Store
from streamgl.distances.triangle import AllPairsTable
from streamgl.kernels.jit import bare_kernel

_BLOCK = 256  # samples that are folded at once; more if they are few readings, and fewer if very many
_FEWEST_READINGS = 1 << 14
_MOST_READINGS = 1 << 25
_MEMORIES_OF_SILENCE = 4


class DecayStore(Store):
    """With `is_listed`, it keeps sums for the allowed pairs alone."""

    def __init__(self, is_listed: bool = False) -> None:
        self._table = PairTable(np.empty(0, np.int64)) if is_listed else AllPairsTable()
        self._memory = 0.0
        self._folded = 0.0  # the memory as of the table
        self._pending, self._retention = SampleLog(np.empty((0, 0))), SampleLog(np.empty((0, 1)))
        self._snapshot_at: int | None = None  # how many pending samples precede a snapshot not yet taken up

    @property
    def memory(self) -> float:
        return self._memory

    @property
    def span(self) -> float:
        return self.memory

    @property
    def longest_silence(self) -> float:
        return _MEMORIES_OF_SILENCE * self.memory

    @property
    def is_backed_up(self) -> bool:
        return self._snapshot_at is not None and (
            (len(self._pending) - 2 * self._block) * self._pending.width > self._table.values.size
        )

    def costs(self, n_nodes: int) -> Costs:
        return Costs(search=n_nodes**2, measure=0, update=0.5)

    def check_room(self, n_nodes: int) -> None:
        self._table.check_room(n_nodes)

    def add_nodes(self, count: int, allowed: Ints | None = None) -> None:
        self._table.add_nodes(count, allowed)
        self._pending.add_nodes(count)

    def keep_nodes(self, nodes: Ints) -> None:
        self._table.keep_nodes(nodes)
        self._pending.keep_nodes(nodes)

    def append(self, samples: Floats, retention: Floats) -> None:
        self._memory = _total_weight(self._memory, retention)
        if len(samples) >= self._block and self._snapshot_at is None and not len(self._pending):
            self._table.fold(samples, retention)
            self._folded = self._memory
            return
        self._pending.append(samples)
        self._retention.append(retention[:, None])
        count = len(self._pending) if self._snapshot_at is None else self._snapshot_at
        if count >= self._block:
            self._fold(count)

    def forget(self, keep: float) -> None:
        if keep < self.memory:
            self._fold_all()
            self._table.values[:] *= keep / self.memory
            self._memory = self._folded = keep

    def now(self, judging: Judging, allowance: Floats | None = None) -> Source:
        self._fold_all()
        return self._source(judging, allowance)

    def snapshot(self, judging: Judging) -> Callable[[], Source]:
        def take_up() -> Source:
            assert self._snapshot_at is not None
            self._fold(self._snapshot_at)
            self._snapshot_at = None
            return self._source(judging)

        self._snapshot_at = len(self._pending)
        return take_up

    def lookahead(self, judging: Judging, horizon: int, asleep: Flags | None) -> Lookahead:
        if asleep is None:
            return Lookahead(self.now(judging), horizon)
        # The most that the samples can weigh, in today's units, if they keep arriving at the rate so far.
        allowance = self.memory * math.expm1(-horizon * math.log1p(-1 / self.memory)) * (1 + 1e-9)
        base = self.now(judging, np.where(asleep, 0.0, allowance))
        return Lookahead(base, min(horizon, self._block - 1), None, allowance, asleep)

    def to_state(self) -> State:
        self._fold_all()
        return {"n_nodes": self._pending.width, "memory": self.memory} | self._table.to_state()

    @classmethod
    def from_state(cls, state: State) -> "DecayStore":
        store = cls()
        store._table = (PairTable if "keys" in state else AllPairsTable).from_state(state)
        store._pending.add_nodes(state["n_nodes"])
        store._memory = store._folded = state["memory"]
        return store

    @property
    def _block(self) -> int:
        size = self._pending.width + 1
        return max(min(_BLOCK, _MOST_READINGS // size), _FEWEST_READINGS // size, 1)

    def _source(self, judging: Judging, allowance: Floats | None = None) -> Source:
        return self._table.source(judging, self._folded * (1 + 1e-9), allowance)

    def _fold_all(self) -> None:
        self._snapshot_at = None
        self._fold(len(self._pending))

    def _fold(self, count: int) -> None:
        """Move the oldest pending samples into the table."""
        if count:
            retention = self._retention.rows[:count, 0]
            self._table.fold(self._pending.rows[:count], retention)
            self._folded = _total_weight(self._folded, retention)
            for log in (self._pending, self._retention):
                log.keep_latest(len(log) - count)
            if self._snapshot_at is not None:
                self._snapshot_at -= count


@bare_kernel
def _total_weight(total: float, retention: Floats) -> float:
    for kept in retention:
        total = total * kept + 1.0
    return total
