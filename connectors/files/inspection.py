"""What some files hold, gathered without learning: each column's role and each sensor's readings."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime

import numpy as np

from streamgl.arrays import Floats
from streamgl.connectors.blocks import Block, Codebook, Readings, usual_interval
from streamgl.connectors.notes import counted, duration
from streamgl.connectors.schema.roles import SENSOR, Roles
from streamgl.preprocess.whole import screen

_ON_ROLES = re.compile(r": (left out|no numbers yet|long format|(also )?[\d,]+ columns? of readings)")
_MOST_KEPT = 2_000_000  # readings, the first, in which markers and the interval are looked for
_COUNT, _GAPS, _LEAST, _MOST, _FIRST, _LAST = range(6)
_YEAR_1973, _YEAR_9999 = 1e8, 2.5e11


class Inspection:
    """Takes in blocks, and describes them."""

    def __init__(self) -> None:
        self._codebook = Codebook()
        self._totals: Floats = np.empty((6, 0))  # a column for each node
        self._kept: list[Floats] = [np.empty((3, 0))]  # codes, values and times
        self._n_kept = self._n_samples = 0

    def add(self, block: Block | None) -> None:
        if block is None or not block.values.size:
            return
        known = self._codebook.encode(block.nodes)
        times = np.full(len(block), math.nan) if block.times is None else block.times
        if isinstance(block, Readings):
            codes = known[block.codes]
        else:
            codes, times = np.tile(known, len(block)), times.repeat(len(known))
            self._n_samples += len(block)
        values, n_nodes = block.values.ravel(), len(self._codebook.nodes)
        new = np.tile([[0], [0], *[[math.nan]] * 4], n_nodes - self._totals.shape[1])
        totals = self._totals = np.hstack([self._totals, new])
        present = np.isfinite(values)
        totals[_GAPS] += np.bincount(codes[~present], minlength=n_nodes)
        codes, values, times = codes[present], values[present], times[present]
        totals[_COUNT] += np.bincount(codes, minlength=n_nodes)
        for least, most, numbers in (_LEAST, _MOST, values), (_FIRST, _LAST, times):
            np.fmin.at(totals[least], codes, numbers)
            np.fmax.at(totals[most], codes, numbers)
        if self._n_kept < _MOST_KEPT:
            self._kept.append(np.array([codes, values, times]))
            self._n_kept += len(codes)

    def lines(self, roles: Mapping[str, Roles], remarks: Sequence[str]) -> Iterator[str]:
        """The roles in each file, any `remarks` on how they were read, and then the nodes."""
        alike: dict[tuple[tuple[str, str], ...], list[str]] = {}
        sensors = {key for own in roles.values() for key, role in own.of.items() if role == SENSOR}
        for place, own in roles.items():  # a file may lack some of the sensors, and still be like the others
            columns = tuple((str(key), SENSOR if key in sensors else own.explain(key)) for key in own.of)
            alike.setdefault(columns, []).append(place)
        for columns, (place, *more) in alike.items():
            yield place + (f" and {counted(len(more), 'file')} like it" if more else "")
            yield from _table([("column", "role"), *columns])
        yield from (remark for remark in remarks if not _ON_ROLES.search(remark))
        if nodes := self._codebook.nodes:
            codes, values, times = np.hstack(self._kept)
            yield f"\n{counted(len(nodes), 'node')}, {self._span(codes, times)}"
            yield from _table(
                [("node", "readings", "gaps", "least", "most", "notes"), *self._nodes(codes, values)]
            )

    def _span(self, codes: Floats, times: Floats) -> str:
        size = (
            counted(self._n_samples, "row")
            if self._n_samples
            else counted(int(self._totals[_COUNT].sum()), "reading")
        )
        if np.isnan(self._totals[_FIRST]).all():
            return f"{size}, no times"
        ends = np.nanmin(self._totals[_FIRST]), np.nanmax(self._totals[_LAST])
        first, last = (
            f"{datetime.fromtimestamp(end, UTC):%Y-%m-%d %H:%M:%S} UTC"
            if _YEAR_1973 < end < _YEAR_9999
            else f"{end:g} s"
            for end in ends
        )
        interval = usual_interval(times, codes.astype(np.int64))
        return f"{size}, from {first} to {last}" + (
            f", usually every {duration(interval)}" if interval else ""
        )

    def _nodes(self, codes: Floats, values: Floats) -> Iterator[tuple[str, ...]]:
        order = np.argsort(codes, kind="stable")
        series = np.split(
            values[order], np.searchsorted(codes[order], np.arange(1, len(self._codebook.nodes)))
        )
        for node, own, totals in zip(self._codebook.nodes, series, self._totals.T, strict=True):
            count, gaps = int(totals[_COUNT]), int(totals[_GAPS])
            notes = ["never varies"] if count > 1 and totals[_LEAST] == totals[_MOST] else []
            if len(own) and (found := screen(own[:, None], (node,))[1].get(node)):
                among = f" of the first {len(own):,}" if len(own) < count else ""
                notes += [f"marker {value:g} in {times:,}{among}" for value, times in found.markers.items()]
                notes += ["a counter"] * found.is_counter
            share = f" ({gaps / (count + gaps):.0%})" if gaps else ""
            ends = (f"{totals[end]:.6g}" for end in (_LEAST, _MOST))
            yield str(node), f"{count:,}", f"{gaps:,}{share}", *ends, ", ".join(notes)


def _table(rows: list[tuple[str, ...]]) -> Iterator[str]:
    """A name that would move the terminal's cursor is shown escaped."""
    rows = [tuple(cell if cell.isprintable() else repr(cell) for cell in row) for row in rows]
    widths = [min(max(map(len, column)), 40) for column in zip(*rows, strict=True)]
    return ("  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
