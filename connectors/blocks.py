"""The two kinds of block that every source gives: whole samples, or single readings yet to be aligned."""

import unicodedata
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from streamgl.arrays import Flags, Floats, Ints
from streamgl.connectors.layout import Layout
from streamgl.errors import InputError

MAX_NODES = 200_000
# A block holds about this many numbers at most, which bounds memory whatever the size of the input.
BLOCK_CELLS = 1 << 19

_ROUND_INTERVALS = (
    *(unit * count for unit in (1, 60) for count in (1, 2, 3, 4, 5, 6, 10, 12, 15, 20, 30)),
    *(3600 * hours for hours in (1, 2, 3, 4, 6, 8, 12, 24, 168)),
)


@dataclass(frozen=True, slots=True)
class Samples:
    """A wide block: `values` is samples x nodes, NaN where missing; `times` is in seconds since the epoch."""

    nodes: tuple[Hashable, ...]
    values: Floats
    times: Floats | None = None

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: slice | Flags) -> "Samples":
        return Samples(self.nodes, self.values[rows], None if self.times is None else self.times[rows])

    def to_readings(self) -> "Readings":
        """The readings that are present, one a row."""
        if self.times is None:
            raise InputError("--interval needs a time for each sample; name the column or field with --time")
        rows, columns = np.nonzero(np.isfinite(self.values))
        return Readings(self.nodes, columns, self.values[rows, columns], self.times[rows])


@dataclass(frozen=True, slots=True)
class Readings:
    """A long block, in order of arrival: node `nodes[codes[i]]` read `values[i]` at `times[i]`."""

    nodes: tuple[Hashable, ...]
    codes: Ints
    values: Floats
    times: Floats

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: slice | Flags) -> "Readings":
        return Readings(self.nodes, self.codes[rows], self.values[rows], self.times[rows])


Block: TypeAlias = Samples | Readings


def device_readings(
    layout: Layout,
    devices: Sequence[str],
    codes: Ints,
    values: Floats,
    times: Floats,
    measurements: Sequence[str] | None = None,
) -> Readings:
    """The readings in rows of long format. `values` has a column for each of `layout.values`.

    With several, each device's measurement is a node of its own, named `device.measurement`. Given their
    `measurements`, devices may have different ones, and so a gap names no node.
    """
    devices = [unicodedata.normalize("NFC", device) for device in devices]  # é has two encodings
    suffixes = measurements or (layout.values if len(layout.values) > 1 else [""])
    width = len(suffixes)
    if width == 1:
        return Readings(tuple(_named(device, suffixes[0]) for device in devices), codes, values[:, 0], times)
    rows, columns = np.nonzero(np.isfinite(values) | (measurements is None))
    pairs = codes[rows] * width + columns
    used = np.flatnonzero(np.bincount(pairs))
    nodes = tuple(_named(devices[pair // width], suffixes[pair % width]) for pair in used.tolist())
    return Readings(nodes, np.searchsorted(used, pairs), values[rows, columns], times[rows])


def _named(device: str, measurement: str) -> str:
    return f"{device}.{measurement}" if measurement else device


def usual_interval(times: Floats, codes: Ints) -> float | None:
    """The round length of time from one reading of a usual node to its next, if any node has two."""
    order = np.lexsort((times, codes))
    steps, nodes = np.diff(times[order]), codes[order]
    is_step = (steps > 0) & (nodes[1:] == nodes[:-1])
    if not is_step.any():
        return None
    by_node = np.split(steps[is_step], np.flatnonzero(np.diff(nodes[1:][is_step])) + 1)
    usual = float(np.median([np.median(own) for own in by_node[:1000]]))
    nearest = min(_ROUND_INTERVALS, key=lambda interval: abs(interval / usual - 1))
    return float(nearest if abs(nearest / usual - 1) < 0.1 else f"{usual:.2g}")


class Codebook:
    """Numbers the nodes of many blocks in order of first appearance."""

    def __init__(self, nodes: tuple[Hashable, ...] = ()) -> None:
        self.nodes = nodes
        self._codes = {node: code for code, node in enumerate(nodes)}
        self._latest: tuple[tuple[Hashable, ...], Ints] = ((), np.empty(0, np.int64))

    def encode(self, nodes: tuple[Hashable, ...]) -> Ints:
        """The number of each of `nodes`. Past the limit on nodes it refuses, and stays as it was."""
        if nodes != self._latest[0]:
            new = [node for node in dict.fromkeys(nodes) if node not in self._codes]
            if len(self.nodes) + len(new) > MAX_NODES:
                raise InputError(
                    f"the input names more than {MAX_NODES:,} nodes, which is the limit; "
                    f"does --node name the right column? It gave {new[-1]!r}"
                )
            if new:
                self._codes.update((node, code) for code, node in enumerate(new, len(self.nodes)))
                self.nodes += tuple(new)
            self._latest = (nodes, np.fromiter(map(self._codes.__getitem__, nodes), np.int64, len(nodes)))
        return self._latest[1]
