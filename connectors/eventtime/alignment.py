"""Single readings become samples, by event time."""

import math
from collections.abc import Hashable, Iterable

import numpy as np

from streamgl.arrays import Floats
from streamgl.checkpoint import State
from streamgl.connectors.blocks import BLOCK_CELLS, Codebook, Readings, Samples
from streamgl.connectors.eventtime.watermark import (
    CODE,
    COUNT,
    NOTHING,
    SLOT,
    TOTAL,
    Watermark,
    add_up_repeats,
    count,
    slots_of,
)
from streamgl.errors import InputError

# With more (interval, node) cells than this waiting, the oldest intervals close early.
MAX_PENDING = 4_000_000
_TIDY_FROM = 1 << 18


class Aligner:
    """Gathers readings into one sample for each `interval` seconds that has any.

    A node's value is the mean of its readings in the interval, and the sample's time is the interval's start.
    An interval closes `lateness` seconds of event time after its end; the default is one interval.

    Each source, such as a Kafka partition, has a clock of its own, and an interval closes only when all the
    awaited sources are past it. A source that lags therefore loses nothing.

    With `hold`, a node that has no reading in an interval keeps its last one for that many seconds.

    >>> aligner = Aligner(interval=60)
    >>> aligner.add(Readings(("a", "b"), np.array([0, 1, 0]), np.array([1.0, 5, 2]), np.array([0.0, 9, 30])))
    >>> aligner.close()
    >>> aligner.take().values.tolist()
    [[1.5, 5.0]]
    """

    def __init__(self, interval: float, lateness: float | None = None, hold: float | None = None) -> None:
        self.interval, self.hold = interval, hold
        self.lateness = interval if lateness is None else lateness
        if not (0 < self.interval < math.inf and 0 <= self.lateness < math.inf):
            raise InputError(
                f"interval must be above zero and lateness at least zero, not {interval} s and {lateness} s"
            )
        self.n_late = 0  # readings dropped because their interval had closed
        self.n_absurd = 0  # readings dropped because their time was far from all those around them
        self._marks: dict[Hashable, Watermark] = {}
        self._awaited: list[Watermark] | None = None
        self._first_open = -math.inf
        self._codebook = Codebook()
        self._pending = NOTHING  # sorted by slot
        self._arrivals: list[Floats] = []
        self.n_pending = 0
        self._last: dict[Hashable, tuple[float, float]] = {}  # to hold: each node's last slot and reading
        self._tidy_at = (_TIDY_FROM, 1024)  # pending readings, and node names

    def add(self, readings: Readings, source: Hashable = 0) -> None:
        """Buffer the next readings of `source`. Call `take` for the samples that they complete."""
        codes = self._codebook.encode(readings.nodes)[readings.codes]
        slots = slots_of(readings.times, self.interval)
        rows, times = np.array([slots, codes, readings.values, np.ones(len(slots))]), readings.times
        if not (timed := np.isfinite(slots)).all():
            self.n_absurd += int((~timed).sum())
            rows, times = rows[:, timed], times[timed]
        rows, n_late, n_absurd = self._mark(source).admit(rows, times)
        self.n_late += n_late
        self.n_absurd += n_absurd
        self._buffer(rows)
        if self.n_pending > self._tidy_at[0] or len(self._codebook.nodes) > self._tidy_at[1]:
            self._tidy()

    def wait_for(self, sources: Iterable[Hashable]) -> None:
        """From now on, close an interval once these sources are past it, whether or not they have spoken yet.

        Leave out those that are idle. With none to wait for, the source furthest ahead decides. Until this
        is called, every source seen so far is awaited. It is not part of the saved state.
        """
        self._awaited = [self._mark(source) for source in sources]

    def clock(self, source: Hashable = 0) -> float:
        """The event time that `source` has reached, or minus infinity. Read the lowest first."""
        return self._mark(source).clock

    def close(self) -> None:
        """The input has ended: close every interval."""
        marks = self._marks.values()
        held = np.concatenate([NOTHING, *(mark.held for mark in marks)], axis=1)[SLOT]
        now = max((mark.clock / self.interval for mark in marks), default=-math.inf)
        now = now if math.isfinite(now) else held.min(initial=math.inf)
        for mark in marks:
            self._buffer(mark.release(now + mark.horizon))
            self.n_absurd += count(mark.release(math.inf))
        self._first_open = max(self._first_open, self._sorted()[SLOT].max(initial=-math.inf) + 1)

    def take(self, limit: int = BLOCK_CELLS) -> Samples | None:
        """The oldest closed samples, `limit` at most, or None. Call it again until it gives None."""
        self._advance()
        slots = self._sorted()[SLOT]
        slots = slots[: np.searchsorted(slots, self._first_open)]
        if not len(slots):
            return None
        sample = np.concatenate([[0], np.cumsum(slots[1:] != slots[:-1])])
        size = np.searchsorted(sample, min(limit, max(BLOCK_CELLS // len(self._codebook.nodes), 16)))
        rows, self._pending = self._pending[:, :size], self._pending[:, size:]
        self.n_pending -= int(size)

        codes, sample = rows[CODE].astype(np.int64), sample[:size]
        present = np.bincount(codes) > 0
        shape = (int(sample[-1]) + 1, int(present.sum()))
        cells = sample * shape[1] + (np.cumsum(present) - 1)[codes]
        totals, counts = (np.bincount(cells, rows[part], shape[0] * shape[1]) for part in (TOTAL, COUNT))
        with np.errstate(invalid="ignore"):
            values = (totals / counts).reshape(shape)
        nodes = self._codebook.nodes
        if shape[1] < len(nodes):
            nodes = tuple(map(nodes.__getitem__, np.flatnonzero(present).tolist()))
        slots = rows[SLOT, np.searchsorted(sample, np.arange(shape[0]))]
        if self.hold:
            lasts = np.full(values.size, math.nan)
            lasts[cells] = rows[TOTAL] / rows[COUNT]  # rows are in order of arrival, and the last one stays
            nodes, values = self._held(nodes, values, lasts.reshape(shape), slots, self.hold / self.interval)
        return Samples(nodes, values, slots * self.interval)

    def to_state(self) -> State:
        return {
            "interval": self.interval,
            "lateness": self.lateness,
            "hold": self.hold,
            "last": [[node, *last] for node, last in self._last.items()],
            "n_late": self.n_late,
            "n_absurd": self.n_absurd,
            "first_open": self._first_open,
            "nodes": self._codebook.nodes,
            "pending": self._sorted(),
            "sources": [[source, mark.to_state()] for source, mark in self._marks.items()],
        }

    @classmethod
    def from_state(cls, state: State) -> "Aligner":
        aligner = cls(state["interval"], state["lateness"], state["hold"])
        aligner._last = {node: (slot, reading) for node, slot, reading in state["last"]}
        aligner.n_late, aligner.n_absurd = state["n_late"], state["n_absurd"]
        aligner._first_open = state["first_open"]
        aligner._codebook = Codebook(state["nodes"])
        aligner._pending, aligner.n_pending = state["pending"], state["pending"].shape[1]
        for source, mark in state["sources"]:
            aligner._marks[source] = Watermark.from_state(mark, aligner.interval, aligner.lateness)
        return aligner

    def _held(
        self, nodes: tuple[Hashable, ...], means: Floats, lasts: Floats, slots: Floats, reach: float
    ) -> tuple[tuple[Hashable, ...], Floats]:
        """`means` with each gap filled by the node's last reading, if that is within `reach` slots."""
        known = set(nodes)
        absent = [node for node in self._last if node not in known]
        nodes, blank = (*nodes, *absent), np.full((len(slots), len(absent)), math.nan)
        since, before = np.array([self._last.get(node, (math.nan, math.nan)) for node in nodes]).T
        lasts = np.vstack([before, np.hstack([lasts, blank])])
        row = np.maximum.accumulate(np.isfinite(lasts) * np.arange(len(lasts))[:, None])[1:]
        held, heard = np.take_along_axis(lasts, row, 0), np.where(row, slots[row - 1], since)
        held[~(slots[:, None] - heard <= reach * (1 + 1e-9))] = math.nan
        latest = zip(nodes, heard[-1].tolist(), held[-1].tolist(), strict=True)
        self._last = {node: (slot, reading) for node, slot, reading in latest if not math.isnan(reading)}
        means = np.hstack([means, blank])
        return nodes, np.where(np.isnan(means), held, means)

    def _mark(self, source: Hashable) -> Watermark:
        if source not in self._marks:
            self._marks[source] = Watermark(self.interval, self.lateness)
        return self._marks[source]

    def _buffer(self, rows: Floats) -> None:
        if (late := rows[SLOT] < self._first_open).any():
            self.n_late += count(rows[:, late])
            rows = rows[:, ~late]
        if rows.size:
            self._arrivals.append(rows)
            self.n_pending += rows.shape[1]

    def _advance(self) -> None:
        marks = self._marks.values()
        furthest = max((mark.first_open for mark in marks), default=-math.inf)
        awaited = marks if self._awaited is None else self._awaited
        first_open = min((mark.first_open for mark in awaited), default=furthest)
        if first_open > self._first_open:
            for mark in marks:  # other sources have borne out what an idle one holds back
                if mark.held.size:
                    self._buffer(mark.release(first_open))
            self._first_open = first_open

    def _sorted(self) -> Floats:
        if self._arrivals:
            rows = np.concatenate([self._pending, *self._arrivals], axis=1)
            if (rows[SLOT, 1:] < rows[SLOT, :-1]).any():
                rows = rows.take(np.argsort(rows[SLOT], kind="stable"), axis=1)
            self._pending, self._arrivals = rows, []
        return self._pending

    def _tidy(self) -> None:
        """Keep memory bounded: forget unused names, add up repeats, and close early if that is not enough."""
        rows = self._sorted().copy()
        holders = [mark for mark in self._marks.values() if mark.held.size]
        used = np.unique(np.concatenate([rows[CODE], *(mark.held[CODE] for mark in holders)]))
        self._codebook = Codebook(tuple(self._codebook.nodes[int(code)] for code in used))
        rows[CODE] = np.searchsorted(used, rows[CODE])
        for mark in holders:
            mark.held = mark.held.copy()
            mark.held[CODE] = np.searchsorted(used, mark.held[CODE])
        if self.n_pending > self._tidy_at[0]:
            rows = add_up_repeats(rows)
        if rows.shape[1] > MAX_PENDING:
            self._first_open = max(self._first_open, rows[SLOT, -MAX_PENDING // 2])
        self._pending, self.n_pending = rows, rows.shape[1]
        self._tidy_at = (max(_TIDY_FROM, min(4 * self.n_pending, 2 * MAX_PENDING)), 1024 + 2 * len(used))
