"""What a monitor has raised: the latest events, and how long each sensor has been in alarm."""

from collections import Counter, deque
from collections.abc import Container, Hashable, Iterable
from itertools import chain
from typing import NamedTuple

from streamgl.monitor.events import Alarm, Event
from streamgl.report.film import Moment

MAX_EVENTS = 1000  # of each type, so that a flood of one leaves the others
MAX_SPELLS = 20_000
_FEWEST = 10
ACCUSING = ("sensor_fault", "sensor_silent")
_CLEARING = ("sensor_recovered", "sensor_accepted")


class Spell(NamedTuple):
    """One sensor's time under one alarm. It has no end while it lasts."""

    node: Hashable
    alarm: int | None
    type: str
    start: Moment
    end: Moment | None = None


class Total(NamedTuple):
    alarms: int = 0
    samples: int = 0
    seconds: float = 0.0

    def plus(self, start: Moment, end: Moment) -> "Total":
        seconds = 0.0 if start.time is None or end.time is None else max(end.time - start.time, 0.0)
        return Total(self.alarms + 1, self.samples + end.sample - start.sample, self.seconds + seconds)


class Logbook:
    """Old events and spells drop out, but still count in `counts` and `totals`."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.revision = 0
        self._events: dict[str, deque[tuple[int, Event]]] = {}
        self._open: dict[Hashable, Spell] = {}
        self._closed: deque[Spell] = deque()
        self._totals: dict[Hashable, Total] = {}

    @property
    def events(self) -> list[tuple[int, Event]]:
        """Those kept, each with its number among all, in order."""
        return sorted(chain.from_iterable(self._events.values()))

    @property
    def spells(self) -> list[Spell]:
        return [*self._closed, *self._open.values()]

    def totals(self, now: Moment) -> dict[Hashable, Total]:
        lasting = {n: self._totals.get(n, Total()).plus(spell.start, now) for n, spell in self._open.items()}
        return self._totals | lasting

    def add(self, events: Iterable[Event], share: float) -> None:
        for event in events:
            self.revision += 1
            self.counts[event.type] += 1
            kept = self._events.setdefault(event.type, deque())
            kept.append((self.counts.total(), event))
            while len(kept) > max(share * MAX_EVENTS, _FEWEST):
                kept.popleft()
            moment = Moment(event.n_samples, event.time)
            for node in event.nodes if event.type in ACCUSING + _CLEARING else ():
                self._close(node, moment)
                if event.type in ACCUSING:
                    self._open[node] = Spell(node, event.details.get("alarm"), event.type, moment)
        while len(self._closed) > max(share * MAX_SPELLS, _FEWEST):
            self._closed.popleft()

    def agree_with(self, standing: Iterable[Alarm], now: Moment, is_first: bool) -> None:
        """Take in what no event told: at first, alarms from before a restart; later, muting and unmuting."""
        accused = {node: alarm for alarm in standing if alarm.type in ACCUSING for node in alarm.nodes}
        for node in self._open.keys() - accused.keys():
            self._close(node, now)
        for node, alarm in accused.items():
            if node not in self._open:
                start = Moment(alarm.n_samples, alarm.time) if is_first else now
                self._open[node] = Spell(node, alarm.id, alarm.type, start)
                self.revision += 1

    def keep_only(self, nodes: Container[Hashable]) -> None:
        self._totals = {node: total for node, total in self._totals.items() if node in nodes}

    def _close(self, node: Hashable, end: Moment) -> None:
        if (spell := self._open.pop(node, None)) is not None:
            self._closed.append(spell._replace(end=end))
            self._totals[node] = self._totals.get(node, Total()).plus(spell.start, end)
            self.revision += 1
