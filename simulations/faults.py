"""Faults put into readings on purpose, with a label for each reading. For streams and real tables alike."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from streamgl.arrays import Floats
from streamgl.errors import InputError
from streamgl.simulations.network import locate, require

KINDS = ("gap", "bias", "drift", "stuck", "noise", "spike")
LABELS = ("healthy", *KINDS)
Labels: TypeAlias = NDArray[np.uint8]


@dataclass(frozen=True)
class Fault:
    """An episode of one `kind` on a `node`, for `length` samples from `start`. `size` is in deviations.

    gap: no readings. bias: `size` is added. drift: what is added climbs evenly to `size`. stuck: the first
    reading repeats. noise: white noise of that `size` is added. spike: as bias, but brief and large.

    >>> Fault("bias", node="roof", start=100, length=20).stop
    120
    """

    kind: str
    node: Hashable
    start: int
    length: int = 1
    size: float = 1.0

    def __post_init__(self) -> None:
        require(self.kind in KINDS, f"a fault is one of {', '.join(KINDS)}, not {self.kind!r}")
        require(self.start >= 0 and self.length >= 1, f"{self} needs start >= 0 and length >= 1")
        require(bool(np.isfinite(self.size)), f"{self} needs a finite size")

    @property
    def stop(self) -> int:
        """The first sample after the episode."""
        return self.start + self.length


class Damaged(NamedTuple):
    """Readings, and for each the position in `LABELS` of what was done to it: 0 where nothing was."""

    table: Any
    labels: Labels


def damage(table: Any, faults: Iterable[Fault] = (), missing: float = 0.0, seed: int = 0) -> Damaged:
    """A copy of `table`, an array or dataframe, with `faults` in it and a share `missing`, drawn by `seed`.

    >>> damage([[1.0], [2.0], [3.0]], [Fault("stuck", node=0, start=1, length=2)]).table.tolist()
    [[1.0], [2.0], [2.0]]
    """
    try:
        values = np.array(table, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"the table must hold only numbers: {error}") from None
    require(values.ndim == 2, f"the table must be samples x nodes, not of shape {values.shape}")
    faults = list(faults)
    for fault in faults:
        require(fault.start < len(values), f"{fault} starts after the last of {len(values)} samples")
    is_frame = hasattr(table, "columns")
    nodes = tuple(table.columns if is_frame else range(values.shape[1]))
    scales = np.ma.masked_invalid(values).std(axis=0).filled(1.0)
    labels = Damager(nodes, scales, faults, missing, np.random.default_rng(seed)).apply(values)
    if not is_frame:
        return Damaged(values, labels)
    index = {"index": table.index} if hasattr(table, "index") else {}
    return Damaged(type(table)(dict(zip(nodes, values.T, strict=True)), **index), labels)


def random_faults(
    nodes: Sequence[Hashable],
    n_samples: int,
    count: int,
    kinds: Sequence[str] = KINDS,
    length: int = 24,
    size: float = 1.0,
    after: int = 0,
    seed: int = 0,
) -> list[Fault]:
    """`count` faults of `length` on `nodes` drawn by `seed`, spread from sample `after` up to `n_samples`.

    They take `kinds` in turn, and do not overlap in time. Signs are random. A spike lasts one sample and is
    ten times `size`.

    >>> [fault.kind for fault in random_faults(["roof", "hall"], 500, count=3, kinds=["bias", "gap"])]
    ['bias', 'gap', 'bias']
    """
    require(count >= 0 and len(kinds) > 0, "count cannot be negative, nor kinds empty")
    slot = (n_samples - after) // max(count, 1)
    require(
        not count or slot >= length, f"{count} faults of {length} do not fit in {n_samples - after} samples"
    )
    rng = np.random.default_rng(seed)
    faults = []
    for index in range(count):
        kind, node = kinds[index % len(kinds)], nodes[int(rng.integers(len(nodes)))]
        start = after + index * slot + int(rng.integers(slot - length + 1))
        signed = size * float(rng.choice([-1, 1]))
        extent = (1, 10 * signed) if kind == "spike" else (length, signed)
        faults.append(Fault(kind, node, start, *extent))
    return faults


class Damager:
    """Damages the successive blocks of one stream. How the stream is cut into blocks makes no difference."""

    def __init__(
        self,
        nodes: tuple[Hashable, ...],
        scales: Floats,
        faults: Iterable[Fault],
        missing: float,
        rng: np.random.Generator,
    ) -> None:
        require(0 <= missing <= 1, f"missing must lie between 0 and 1, not {missing}")
        faults = sorted(faults, key=lambda fault: fault.start)
        columns = locate(nodes, [fault.node for fault in faults]).tolist()
        episodes = zip(faults, columns, rng.spawn(len(faults)), strict=True)
        self._waiting = [_Episode(fault, column, scales[column], own) for fault, column, own in episodes][
            ::-1
        ]
        self._running: list[_Episode] = []
        self._missing, self._rng, self._seen = missing, rng, 0

    def apply(self, block: Floats) -> Labels:
        """Damage the next block in place, and label it. A reading that was already missing gets no label."""
        start, self._seen = self._seen, self._seen + len(block)
        labels, absent = np.zeros(block.shape, np.uint8), ~np.isfinite(block)
        while self._waiting and self._waiting[-1].fault.start < self._seen:
            self._running.append(self._waiting.pop())
        for episode in self._running:
            rows = slice(max(episode.fault.start - start, 0), episode.fault.stop - start)
            episode.apply(block[rows, episode.column])
            labels[rows, episode.column] = LABELS.index(episode.fault.kind)
        self._running = [episode for episode in self._running if episode.fault.stop > self._seen]
        if self._missing:
            block[self._rng.random(block.shape) < self._missing] = np.nan
        labels[np.isnan(block)] = LABELS.index("gap")
        labels[absent] = 0
        return labels


@dataclass
class _Episode:
    fault: Fault
    column: int
    scale: float
    rng: np.random.Generator
    elapsed: int = 0
    held: float | None = None

    def apply(self, readings: Floats) -> None:
        amount = self.fault.size * self.scale
        match self.fault.kind:
            case "gap":
                readings[:] = np.nan
            case "bias" | "spike":
                readings += amount
            case "drift":
                readings += amount * (self.elapsed + 1 + np.arange(len(readings))) / self.fault.length
            case "noise":
                readings += amount * self.rng.standard_normal(len(readings))
            case "stuck" if (reported := np.isfinite(readings)).any():
                self.held = readings[reported][0] if self.held is None else self.held
                readings[reported] = self.held
        self.elapsed += len(readings)
