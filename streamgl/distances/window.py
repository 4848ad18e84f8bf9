"""Memory by sliding window: only the samples are kept."""

import functools
from collections.abc import Callable

import numpy as np

from streamgl.arrays import Flags, Floats, Ints
from streamgl.checkpoint import State
from streamgl.distances.log import SampleLog
from streamgl.distances.lookahead import Lookahead
from streamgl.distances.sampled import source_of
from streamgl.distances.source import Judging, Source
from streamgl.distances.store import Costs, Store

_LONGEST_HORIZON = 128  # the samples that will leave are summed again for each shortlist


class WindowStore(Store):
    """The last `length` samples, weighing 1 each."""

    def __init__(self, length: int) -> None:
        self._length = length
        self._log = SampleLog(np.empty((0, 0)))

    @property
    def memory(self) -> float:
        return float(len(self._log))

    @property
    def is_backed_up(self) -> bool:
        return False

    @property
    def span(self) -> float:
        return min(len(self._log), self._length / 2)

    @property
    def longest_silence(self) -> float:
        return float(self._length)

    def costs(self, n_nodes: int) -> Costs:
        pairs = n_nodes**2 / 2
        return Costs(search=len(self._log) * (pairs / 50 + n_nodes), measure=len(self._log) / 3, update=1.5)

    def check_room(self, n_nodes: int) -> None:
        """Nothing here is quadratic, so there is nothing to refuse."""

    def add_nodes(self, count: int, allowed: Ints | None = None) -> None:
        self._log.add_nodes(count)

    def keep_nodes(self, nodes: Ints) -> None:
        self._log.keep_nodes(nodes)

    def append(self, samples: Floats, retention: Floats) -> None:
        self._log.keep_latest(max(self._length - len(samples), 0))
        self._log.append(samples[-self._length :])

    def forget(self, keep: float) -> None:
        self._log.keep_latest(round(keep))

    def now(self, judging: Judging) -> Source:
        return source_of(self._log.rows, judging)

    def snapshot(self, judging: Judging) -> Callable[[], Source]:
        return functools.partial(source_of, self._log.rows, judging)

    def lookahead(self, judging: Judging, horizon: int, asleep: Flags | None) -> Lookahead:
        rows, horizon = self._log.rows, min(horizon, self._length, _LONGEST_HORIZON)
        n_leaving = max(len(rows) + horizon - self._length, 0)
        leaving, staying = rows[:n_leaving], rows[n_leaving:]
        allowance = np.full(rows.shape[1], float(horizon))
        if asleep is not None:
            allowance[asleep] = np.isfinite(leaving[:, asleep]).sum(axis=0)
        return Lookahead(source_of(staying, judging, allowance), horizon, leaving, asleep=asleep)

    def to_state(self) -> State:
        return {"length": self._length, "samples": self._log.rows.copy()}

    @classmethod
    def from_state(cls, state: State) -> "WindowStore":
        store = cls(state["length"])
        store._log = SampleLog(state["samples"].copy())
        return store
