"""Readings become z-scores as they arrive, by each node's own robust running mean and standard deviation."""

import math
from collections.abc import Hashable, Sequence
from typing import Self, TypeAlias

import numpy as np

from streamgl.arrays import Flags, Floats, Ints
from streamgl.checkpoint import State
from streamgl.inputs.limits import LARGEST_READING
from streamgl.kernels.simd import LANES, aligned_empty
from streamgl.preprocess import fields as f
from streamgl.preprocess.findings import Finding, Findings
from streamgl.preprocess.rules import APART_DEVIATIONS, APART_STEPS, FEWEST_REPEATS, Rules, Screened
from streamgl.preprocess.steps import standardize

# How many times as long as any other still spell these may last, before the node is stuck.
_LONGEST_REST = 8  # in a switch, or at a zero that the node has come back from before
_LONGEST_MARKED = 2

Room: TypeAlias = tuple[Floats, Floats]  # for scores: as the kernel writes them, and as samples x nodes


def room_in(spare: Floats, samples: Floats) -> Room:
    """Room for the samples' scores at the start of `spare`, which must have `LANES` more values."""
    return spare[None], spare[: samples.size].reshape(samples.shape)


class Standardizer:
    """Keeps the `rules` for a stream. When not `enabled`, it applies only what the user has ruled.

    >>> standardizer = Standardizer()
    >>> standardizer.add_nodes(["roof"])
    >>> samples = np.array([[20.0], [21.0], [-9999.0], [19.5], [-9999.0]] * 6)
    >>> standardizer.screen(samples, retention=np.ones(30)).values[-3:].tolist()
    [[nan], [19.5], [nan]]
    >>> standardizer.findings(["roof"])["roof"].markers
    {-9999.0: 12}
    """

    def __init__(self, enabled: bool = True, rules: Rules | None = None) -> None:
        self._enabled, self._rules = enabled, rules or Rules()
        ruled = [number for value, verdict in self._rules.markers.items() for number in (value, verdict, 0)]
        self._starts = np.array([*f.STARTS, *ruled], np.float64)
        self._starts[f.ENABLED // LANES] = enabled
        self._size, self._table = 0, np.empty((0, len(self._starts) * LANES))

    @property
    def center(self) -> Floats:
        return np.where(self._get(f.SCALE) > 0, self._get(f.CENTER), np.nan)

    @property
    def scale(self) -> Floats:
        scale = self._get(f.SCALE)
        return np.where(scale > 0, scale, np.nan)

    @property
    def is_counter(self) -> Flags:
        return self._get(f.IS_COUNTER) > 0

    def silent_for(self, samples: float) -> Flags:
        return self._get(f.SILENT) > samples

    def idle_for(self, samples: float) -> Flags:
        return self._get(f.IDLE) > samples

    def stuck_for(self, samples: float) -> Flags:
        run, marked = self._get(f.RUN), self._get(f.MARKED) / _LONGEST_MARKED
        stuck = run + marked > (samples if self._enabled else math.inf)
        if stuck.any():
            has_rested = (self._get(f.N_ZEROS) > run + FEWEST_REPEATS) | self.is_counter
            may_rest = ((self._get(f.IS_RESTING) > 0) & has_rested) | (self._get(f.TWO_VALUED) > 0)
            stuck &= ~may_rest | (run / _LONGEST_REST + marked > samples)
        return stuck

    def add_nodes(self, nodes: Sequence[Hashable]) -> None:
        first = self._size
        self._resize(first + len(nodes))
        self._set(f.LIMIT, np.full(len(nodes), LARGEST_READING), first)
        self._set(f.RISES, self._rules.counter_evidence(nodes, self._enabled), first)

    def keep_nodes(self, nodes: Ints) -> None:
        staying = self._vectors()[nodes // LANES, :, nodes % LANES]
        self._size, self._table = 0, self._table[:0]
        self._resize(len(nodes))
        self._vectors()[np.arange(len(nodes)) // LANES, :, np.arange(len(nodes)) % LANES] = staying

    def forget(self, keep: float) -> None:
        self._set(f.WEIGHT, np.minimum(self._get(f.WEIGHT), keep))

    def learn(self, samples: Floats, retention: Floats, room: Room | None = None) -> Floats:
        """Take samples in, and give their scores. `retention` is what each leaves of the weight before it."""
        results, scores = room or room_in(np.empty(samples.size + LANES), samples)
        standardize(self._table, samples, retention, results)
        return scores

    def screen(self, samples: Floats, retention: Floats) -> Screened:
        """As `learn`, but also say what each reading was taken for."""
        results = np.empty((3, samples.size + LANES))
        standardize(self._table, samples, retention, results)
        scores, values, wild = (row[:-LANES].reshape(samples.shape) for row in results)
        return Screened(values, (wild > 0) & ~np.isnan(values) & self._enabled, scores)

    def markers(self) -> dict[int, dict[float, int]]:
        """By position, for each node that has any, its markers and how often each has come."""
        found: dict[int, dict[float, int]] = {}
        values, counts, flags = (
            self._get_all(field, f.N_SUSPECTS) for field in (f.SUSPECT, f.N_SEEN, f.IS_MARKER)
        )
        if self._enabled and (is_marker := (flags > 0) & (counts >= FEWEST_REPEATS)).any():
            others = [
                np.where((seen > 0) & (value != values), value, np.nan)
                for value, seen in zip(values, counts, strict=True)
            ]
            is_marker &= self._lie_apart(values, others) | self.is_counter
            for place, node in np.argwhere(is_marker).tolist():
                found.setdefault(node, {})[float(values[place, node])] = int(counts[place, node])
        for place, (value, verdict) in enumerate(self._rules.markers.items()):
            counts = self._get(f.RULED + (3 * place + 2) * LANES) * verdict
            for node in np.flatnonzero(counts).tolist():
                found.setdefault(node, {})[value] = int(counts[node])
        return found

    def without_markers(self, samples: Floats) -> Floats:
        """Put NaN for each gap and each marker found so far, in place."""
        samples[~(np.abs(samples) < LARGEST_READING)] = np.nan
        for value in filter(self._rules.markers.get, self._rules.markers):
            samples[samples == value] = np.nan
        if self._enabled:
            values = self._get_all(f.SUSPECT, f.N_SUSPECTS)
            is_outside = (values < self._get(f.LOW)) | (values > self._get(f.HIGH))
            values[self._get_all(f.IS_MARKER, f.N_SUSPECTS) * is_outside == 0] = np.nan
            for markers in values[~np.isnan(values).all(axis=1)]:
                samples[samples == markers] = np.nan
        return samples

    def findings(self, nodes: Sequence[Hashable]) -> Findings:
        """The markers, far zeros and counters among the nodes, which have these names."""
        markers, zeros, is_counter = self.markers(), self._get(f.N_ZEROS), self.is_counter
        zeros *= self._enabled and 0 not in self._rules.markers
        zeros *= (zeros >= FEWEST_REPEATS) & (self.scale > 0) & self._lie_apart(0 * zeros) & ~is_counter
        return Findings(
            {
                nodes[node]: Finding(markers.get(node, {}), int(zeros[node]), bool(is_counter[node]))
                for node in sorted({*markers, *np.flatnonzero(zeros + is_counter).tolist()})
            }
        )

    def copy(self) -> Self:
        twin = object.__new__(type(self))
        twin.__dict__ = self.__dict__ | {"_table": self._table.copy()}
        return twin

    def to_state(self) -> State:
        fields = self._get_all(0, len(self._starts))
        return {name: fields[place] for name, place in self._saved().items()}

    @classmethod
    def from_state(cls, state: State, enabled: bool = True, rules: Rules | None = None) -> Self:
        standardizer = cls(enabled, rules)
        standardizer.add_nodes(range(state["center"].shape[1]))
        for name, place in standardizer._saved().items():
            for vector, values in zip(range(len(standardizer._starts))[place], state[name], strict=True):
                standardizer._set(vector * LANES, values)
        return standardizer

    def _lie_apart(self, values: Floats, others: Sequence[Floats] = ()) -> Flags:
        """Whether each value is far from its node's range without it, and from the `others`."""
        highest, lowest = self._get(f.HIGHEST), self._get(f.LOWEST)
        top = np.where(values == highest, self._get(f.HIGH), highest)
        bottom = np.where(values == lowest, self._get(f.LOW), lowest)
        gap = np.fmin.reduce(
            [np.maximum(values - top, bottom - values), *(abs(values - other) for other in others)]
        )
        return np.asarray(
            gap > np.maximum(APART_DEVIATIONS * self._get(f.SCALE), APART_STEPS * self._get(f.LEAST_STEP))
        )

    def _saved(self) -> dict[str, slice]:
        return f.SAVED | {"n_ruled": slice(f.RULED // LANES + 2, None, 3)}

    def _vectors(self) -> Floats:
        return self._table.reshape(len(self._table), len(self._starts), LANES)

    def _get(self, field: int) -> Floats:
        return self._table[:, field : field + LANES].flatten()[: self._size]

    def _get_all(self, field: int, count: int) -> Floats:
        """A copy of `count` fields in a row, fields x nodes."""
        vectors = self._vectors()[:, field // LANES : field // LANES + count]
        return vectors.transpose(1, 0, 2).copy().reshape(count, -1)[:, : self._size]

    def _set(self, field: int, values: Floats, first: int = 0) -> None:
        rows, lanes = np.divmod(np.arange(first, first + len(values)), LANES)
        self._table[rows, field + lanes] = values

    def _resize(self, size: int) -> None:
        known, first = self._vectors(), self._size
        self._size, self._table = size, aligned_empty(-(-size // LANES), self._table.shape[1])
        vectors = self._vectors()
        vectors[: len(known)], vectors[len(known) :] = known, self._starts[:, None]
        if first % LANES:  # lanes that were padding have counted silent samples
            vectors[first // LANES, :, first % LANES :] = self._starts[:, None]
