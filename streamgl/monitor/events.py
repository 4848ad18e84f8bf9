"""What a monitor reports."""

import time
from collections import deque
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from streamgl.errors import InputError

EventType: TypeAlias = Literal[
    "sensor_fault",
    "sensor_silent",
    "sensor_recovered",
    "sensor_accepted",
    "network_anomaly",
    "network_recovered",
    "topology_change",
    "stream_silent",
]

ACTIONS = ("acknowledge", "mute", "unmute", "accept", "replace", "sensitivity")

# For each sensitivity, what the alarm levels are multiplied by.
STRICTNESS = {"low": 1.5, "normal": 1.0, "high": 0.75}


@dataclass(frozen=True, slots=True)
class Event:
    """Something that an operator should know, raised once an episode.

    Parameters
    ----------
    type, nodes
        What happened, and to which sensors.
    n_samples, time
        When: the samples learned, the one that raised it included, and seconds since the epoch.
    details
        Only what JSON can hold, and node names. `alarm` is the id of the alarm that it opens or closes.

    Examples
    --------
    >>> Event("sensor_silent", ("attic",), 320, details={"alarm": 1, "samples": 20}).nodes
    ('attic',)
    """

    type: EventType
    nodes: tuple[Hashable, ...] = ()
    n_samples: int = 0
    time: float | None = None
    details: dict[str, Any] = field(default_factory=dict, hash=False)


@dataclass(frozen=True, slots=True)
class Alarm:
    """An alarm that stands.

    Parameters
    ----------
    id
        Counts from 1, and is never used again.
    type, n_samples, time, details
        Those of the event that raised it.
    nodes
        The sensors that are still under it. A "network_anomaly" accuses none, and names the most affected.
    acknowledged
        Whether an operator has said that they know of it.

    Examples
    --------
    >>> Alarm(1, "sensor_fault", ("attic",), n_samples=404).acknowledged
    False
    """

    id: int
    type: EventType
    nodes: tuple[Hashable, ...]
    n_samples: int
    time: float | None = None
    details: dict[str, Any] = field(default_factory=dict, hash=False)
    acknowledged: bool = False


class SilenceWatch:
    """Turns the wall-clock silence of a live source into one `stream_silent` event for each outage.

    Call `heard` when anything arrives and `check` while waiting. The source is silent after `seconds`.
    By default that is 30, or three times the recent pauses of a source that always pauses for long.
    `clock` gives the time in seconds.

    >>> now = 0.0
    >>> watch = SilenceWatch(5, clock=lambda: now)
    >>> now = 6.0
    >>> watch.check(n_samples=120).type, watch.check(n_samples=120)
    ('stream_silent', None)
    """

    _SHORTEST = 30.0
    _PATIENCE = 3.0

    def __init__(self, seconds: float | None = None, clock: Callable[[], float] = time.monotonic) -> None:
        if seconds is not None and not seconds > 0:
            raise InputError(f"the silence must be a positive number of seconds, not {seconds!r}")
        self._seconds = seconds
        self._clock = clock
        self._heard_at = self._resumed_at = clock()
        self._pauses: deque[float] = deque(maxlen=8)
        self._raised = False

    @property
    def limit(self) -> float:
        """How many seconds of silence raise the event now."""
        return self._seconds or max(self._SHORTEST, self._PATIENCE * max(self._pauses, default=0.0))

    def heard(self) -> None:
        """Note that the source has just delivered something."""
        now = self._clock()
        pause = now - self._heard_at
        if self._PATIENCE * pause > self._SHORTEST:
            self._pauses.append(pause)
            self._resumed_at = now
        elif now - self._resumed_at > self._SHORTEST:
            self._pauses.clear()  # a steady flow: those were outages, not the source's rhythm
        self._heard_at = now
        self._raised = False

    def check(self, n_samples: int = 0) -> Event | None:
        """The event, stamped with the wall clock, the first time that the silence is past the limit."""
        silence = self._clock() - self._heard_at
        if self._raised or silence < self.limit:
            return None
        self._raised = True
        return Event("stream_silent", (), n_samples, time.time(), {"seconds": round(silence, 3)})
