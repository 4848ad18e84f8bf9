"""Wrong times that no clock has judged: among sorted readings, and in whole samples."""

import math
from collections.abc import Iterable
from dataclasses import asdict

import numpy as np

from streamgl.arrays import Floats, Ints
from streamgl.checkpoint import State
from streamgl.connectors.blocks import Samples
from streamgl.inputs.times import without_leaps


def credible_span(
    readings: Iterable[tuple[Floats, Ints]], longest_step: float, quorum: int | None = None
) -> tuple[float, float]:
    """From which time, and up to which, the sorted (times, node codes) in `readings` are to be believed.

    Long steps cut them into stretches. Those at either end go unless they have a `quorum` of nodes, which by
    default is half as many as any stretch has.
    """
    starts, witnesses, latest = [-math.inf], [set[int]()], math.nan
    for times, codes in readings:
        leaps = np.flatnonzero(np.diff(times, prepend=latest) > longest_step)
        first, *later = (np.flatnonzero(np.bincount(part)).tolist() for part in np.split(codes, leaps))
        witnesses[-1].update(first)
        witnesses += map(set, later)
        starts += times[leaps].tolist()
        latest = times[-1] if len(times) else latest
    sizes = np.array([len(nodes) for nodes in witnesses])
    sound = np.flatnonzero(sizes >= min(quorum or sizes.max() / 2, sizes.max()))
    return starts[sound[0]], [*starts, math.inf][sound[-1] + 1]


class LeapScreen:
    """Gives a sample that lies over `horizon` seconds beyond both its neighbours the time of the next.

    A leap that the next sample bears out is an outage, and stands. So a sample that leaps waits for the next.
    """

    def __init__(self, horizon: float) -> None:
        self._horizon = horizon
        self._latest = math.nan  # the time of the last sample let through
        self._held: Samples | None = None
        self.n_corrected = 0

    def screen(self, samples: Samples) -> list[Samples]:
        """The samples that can be learned now, in order."""
        if samples.times is None or not len(samples):
            return [*self.release(), samples]
        held, self._held = self._held, None
        given = samples.times if held is None else np.append(held.times, samples.times)  # type: ignore[arg-type]
        times = without_leaps(given, self._horizon, self._latest)
        self.n_corrected += int(np.count_nonzero(np.abs(times - given) > 0))

        ready = [] if held is None else [Samples(held.nodes, held.values, times[:1])]
        samples = Samples(samples.nodes, samples.values, times[len(ready) :])
        previous = times[-2] if len(times) > 1 else self._latest
        if times[-1] > previous + self._horizon:
            samples, self._held = samples[:-1], samples[-1:]
        self._latest = float(times[-1] if self._held is None else previous)
        return [*ready, samples]

    def release(self) -> list[Samples]:
        """The sample that waits, if any, now that none will bear it out."""
        held, self._held = self._held, None
        self.n_corrected += held is not None
        return [] if held is None else [Samples(held.nodes, held.values, np.array([self._latest]))]

    def to_state(self) -> State:
        return {"latest": self._latest, "held": self._held and asdict(self._held)}

    @classmethod
    def from_state(cls, state: State, horizon: float) -> "LeapScreen":
        screen = cls(horizon)
        screen._latest, screen._held = state["latest"], state["held"] and Samples(**state["held"])
        return screen
