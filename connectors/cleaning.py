"""What `streamgl clean` does between reading and writing: it finds the bad readings, and fills every gap.

A table is put aside on disk, and filled a chunk at a time, each with a model of its own.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from streamgl.arrays import Flags, Floats, Ints
from streamgl.connectors.blocks import BLOCK_CELLS, Samples
from streamgl.connectors.spool import Spool
from streamgl.inputs.tables import Table
from streamgl.learner import GraphLearner
from streamgl.model.filler import Estimates, Filler
from streamgl.model.screen import OpenPairs
from streamgl.monitor import Monitor, Sensor
from streamgl.preprocess.findings import Finding, Findings
from streamgl.preprocess.whole import screen

LONGEST_OUTAGE = 10_000  # intervals. Nothing can be said of the middle of a longer one, so it gets no rows

_CELLS_A_CHUNK = 1 << 20
_FEWEST_ROWS, _MOST_ROWS = 512, 16_384
_MARGIN = 128  # rows on either side of a chunk, which inform it
_STRETCH = 256  # rows that a chunk borrows for a sensor of which it has too few readings
_MOST_BORROWED = 2048


class Cleaned(NamedTuple):
    samples: Samples
    is_filled: Flags
    errors: Floats | None


class Cleaner:
    """`add` all the samples, then take them back `cleaned`.

    `learner` gives the rules for markers and counters, and the pairs; `sensors` the kinds and valid ranges.
    With a `monitor`, the readings that it holds under an alarm are gaps too.
    """

    def __init__(
        self, learner: GraphLearner, sensors: Mapping[str, Sensor], monitor: Monitor | None = None
    ) -> None:
        self.spool = Spool()
        self.counts: Counter[str] = Counter()  # of the cells to fill, by what they held
        self.empty: dict[Hashable, None] = {}  # the sensors that could not be filled
        self.n_outages = 0
        self._learner, self._sensors, self._monitor = learner, sensors, monitor
        self._markers: dict[int, Counter[float]] = defaultdict(Counter)  # by column
        self._counters: set[int] = set()
        self._held: dict[Hashable, float] = {}
        self._time = np.nan

    @property
    def findings(self) -> Findings:
        """The markers and counters in what has been cleaned."""
        return Findings(
            {
                self.spool.nodes[column]: Finding(dict(+self._markers[column]), 0, column in self._counters)
                for column in sorted({*self._markers, *self._counters})
            }
        )

    def add(self, samples: Samples, interval: float | None = None) -> None:
        """With an `interval`, each one that has no sample gets an empty one."""
        values = np.where(np.isfinite(samples.values), samples.values, np.nan)
        for column, sensor in self._described(samples.nodes):
            low, high = (np.nan if limit is None else limit for limit in (sensor.min, sensor.max))
            self._blank(
                values[:, column],
                (values[:, column] < low) | (values[:, column] > high),
                "out-of-range reading",
            )
        if self._monitor is not None:
            self._monitor.learn_many(Table(samples.nodes, samples.values, samples.times))
            scored = self._monitor.last_block
            position = {node: column for column, node in enumerate(scored.nodes)}
            columns = [position.get(node, -1) for node in samples.nodes]
            self._blank(values, np.pad(scored.alarmed, ((0, 0), (0, 1)))[:, columns], "alarmed reading")
        samples = Samples(samples.nodes, values, samples.times)
        for part in [samples] if interval is None else self._on_grid(samples, interval):
            self.spool.add(part)

    def cleaned(self, with_errors: bool) -> Iterator[Cleaned]:
        nodes, length = self.spool.nodes, len(self.spool)
        pairs = OpenPairs.among(nodes, self._learner.allowed, self._learner.forbidden)
        n_chunks = -(-length // min(max(_CELLS_A_CHUNK // len(nodes), _FEWEST_ROWS), _MOST_ROWS))
        coverage = self._survey(n_chunks) if n_chunks > 1 else None
        self.counts["gap"] -= self.counts.total()  # those blanked so far will be met again, as gaps
        for chunk in range(n_chunks):
            start, stop = length * chunk // n_chunks, length * (chunk + 1) // n_chunks
            first = max(start - _MARGIN, 0)
            table = self._read(first, stop + _MARGIN)
            if coverage is not None:
                table, first = self._with_borrowed(table, first, coverage)
            rows, given = slice(start - first, stop - first), self.spool.read(start, stop)
            times = np.full(len(table), np.nan)
            times[rows] = np.nan if given.times is None else given.times
            values, errors = self._filled(table, times, rows, pairs, with_errors)
            is_filled = (values != given.values) & (values == values)
            self._tally(given.values, is_filled)
            self.empty |= {nodes[column]: None for column in np.flatnonzero(np.isnan(values).any(axis=0))}
            yield Cleaned(Samples(nodes, values, given.times), is_filled, errors)

    def _described(self, nodes: tuple[Hashable, ...], kind: str | None = None) -> list[tuple[int, Sensor]]:
        found = [
            (column, self._sensors.get(str(node)))
            for column, node in enumerate(nodes if self._sensors else ())
        ]
        return [(column, sensor) for column, sensor in found if sensor and kind in (None, sensor.kind)]

    def _blank(self, values: Floats, is_bad: Flags, reason: str) -> None:
        self.counts[reason] += int(np.count_nonzero(is_bad & (values == values)))
        values[is_bad] = np.nan

    def _on_grid(self, samples: Samples, interval: float) -> Iterator[Samples]:
        assert samples.times is not None
        steps = np.nan_to_num(np.rint(np.diff(samples.times, prepend=self._time) / interval), nan=1.0)
        self._time, self.n_outages = samples.times[-1], self.n_outages + int((steps > LONGEST_OUTAGE).sum())
        places = np.where((steps < 1) | (steps > LONGEST_OUTAGE), 1, steps).astype(np.int64).cumsum() - 1
        height = max(BLOCK_CELLS // len(samples.nodes), 1)
        for top in range(0, places[-1] + 1, height):
            rows = np.arange(top, min(top + height, places[-1] + 1))
            following = np.searchsorted(places, rows)
            values = np.where((places[following] == rows)[:, None], samples.values[following], np.nan)
            yield Samples(
                samples.nodes, values, samples.times[following] - interval * (places[following] - rows)
            )

    def _survey(self, n_chunks: int) -> Ints:
        """Find the markers, which a chunk full of one cannot tell. Gives the readings by stretch and node."""
        starts = range(0, len(self.spool), _STRETCH)
        thinned = [
            self._read(start, start + _STRETCH)[-start % n_chunks :: n_chunks].copy() for start in starts
        ]
        self._note(screen(np.vstack(thinned), self.spool.nodes, self._learner.rules)[1])
        return np.array(
            [np.isfinite(self._read(start, start + _STRETCH)).sum(0, np.int16) for start in starts]
        )

    def _note(self, findings: Findings) -> None:
        for column, node in enumerate(self.spool.nodes if findings else ()):
            if found := findings.get(node):
                self._markers[column].update(dict.fromkeys(found.markers, 0))
                self._counters.update([column] * found.is_counter)

    def _read(self, start: int, stop: int) -> Floats:
        """Rows without the markers found so far."""
        values = self.spool.read(start, stop).values
        for column, markers in self._markers.items():
            values[np.isin(values[:, column], list(markers)), column] = np.nan
        return values

    def _with_borrowed(self, table: Floats, first: int, coverage: Ints) -> tuple[Floats, int]:
        """Add the nearest rows that show how the sensors which are silent here go with the others.

        Also gives the number that the first row would have, were they all in sequence.
        """
        counts, most = np.isfinite(table).sum(axis=0), coverage.max(axis=0)
        here = np.arange(first // _STRETCH, (first + len(table) - 1) // _STRETCH + 1)
        borrowed: list[tuple[int, Floats]] = []
        for column in np.flatnonzero(2 * counts < most).tolist():
            is_full = sum(len(rows) for _, rows in borrowed) >= _MOST_BORROWED
            stretches = np.flatnonzero(2 * coverage[:, column] >= most[column])
            if 2 * counts[column] < (1 if is_full else most[column]):
                nearest = int(stretches[np.abs(stretches - here.mean()).argmin()])
                rows = self._read(nearest * _STRETCH, (nearest + 1) * _STRETCH)
                borrowed.append((nearest, rows[np.isfinite(rows[:, column])][:1] if is_full else rows))
                counts += np.isfinite(borrowed[-1][1]).sum(axis=0)
        borrowed.sort(key=lambda part: part[0])
        before = [rows for stretch, rows in borrowed if stretch <= here[0]]
        after = [rows for stretch, rows in borrowed if stretch > here[0]]
        return np.vstack([*before, table, *after]), first - sum(map(len, before))

    def _filled(
        self, table: Floats, times: Floats, rows: slice, pairs: OpenPairs, with_errors: bool
    ) -> Estimates:
        nodes = self.spool.nodes
        for column, _ in self._described(nodes, "on_change"):
            readings = np.append(self._held.get(nodes[column], np.nan), table[rows, column])
            last = np.maximum.accumulate(np.where(readings == readings, np.arange(len(readings)), 0))
            table[rows, column], self._held[nodes[column]] = readings[last[1:]], readings[last[-1]]
        # An angle is filled as its cosine, in its own column, and its sine, in a new one.
        angles = [column for column, _ in self._described(nodes, "angle")]
        degrees = table[:, angles]
        table = np.hstack([table, np.sin(np.radians(degrees))])
        table[:, angles] = np.cos(np.radians(degrees))
        filler = Filler(table, nodes + tuple(object() for _ in angles), self._learner.rules, pairs, times)
        self._note(filler.findings)
        values, errors = filler.filled(with_errors, without_doubtful=True)
        least = np.where((degrees < 0).any(axis=0), -180.0, 0.0)
        turned = (np.degrees(np.arctan2(values[:, len(nodes) :], values[:, angles])) - least) % 360 + least
        values[:, angles] = np.where(np.isnan(degrees), turned, degrees)
        if errors is not None:
            errors[:, angles] = np.degrees(np.hypot(errors[:, angles], errors[:, len(nodes) :])) * np.isnan(
                degrees
            )
        return Estimates(values[rows, : len(nodes)], None if errors is None else errors[rows, : len(nodes)])

    def _tally(self, given: Floats, is_filled: Flags) -> None:
        is_wild = is_filled & (given == given)
        for column, markers in self._markers.items():
            for marker in markers:
                is_marker = is_wild[:, column] & (given[:, column] == marker)
                markers[marker] += int(is_marker.sum())
                self.counts["marker"] += int(is_marker.sum())
                is_wild[is_marker, column] = False
        self.counts.update(
            {"gap": int((is_filled & np.isnan(given)).sum()), "wild reading": int(is_wild.sum())}
        )
