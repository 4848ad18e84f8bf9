"""The alarms that stand, as the operator sees them: numbered, acknowledged or muted."""

from collections.abc import Hashable, Iterable
from dataclasses import asdict, replace
from typing import Self

from streamgl.checkpoint import State
from streamgl.errors import InputError
from streamgl.monitor.events import Alarm, Event, EventType


class Ledger:
    """A node is under one alarm at most. A new one takes it over, and says which it `replaces`."""

    def __init__(self) -> None:
        self.alarms: dict[int, Alarm] = {}
        self.muted: dict[Hashable, None] = {}
        self._under: dict[Hashable, int] = {}
        self._last_id = 0

    def record(self, event: Event) -> list[Event]:
        """Open or close the alarms that `event` speaks of. Gives what the operator should hear of it."""
        match event.type:
            case "sensor_fault" | "sensor_silent":
                nodes = tuple(node for node in event.nodes if node not in self.muted)
                return [self._open_for_sensors(replace(event, nodes=nodes))] if nodes else []
            case "sensor_recovered" | "sensor_accepted":
                return [_closing(event, alarm, nodes) for alarm, nodes in self._release(event.nodes)]
            case "network_anomaly":
                return [self._open(event)]
            case "network_recovered":
                ended = [alarm for alarm in self.alarms.values() if alarm.type == "network_anomaly"]
                return [_closing(event, self.alarms.pop(alarm.id), ()) for alarm in ended]
        return [event]

    def standing(self) -> list[Alarm]:
        """The alarms less their muted sensors, oldest first."""
        shown = []
        for alarm in self.alarms.values():
            if alarm.type == "network_anomaly":
                shown.append(alarm)
            elif nodes := tuple(node for node in alarm.nodes if node not in self.muted):
                shown.append(replace(alarm, nodes=nodes))
        return shown

    def type_of(self, node: Hashable) -> EventType | None:
        return self.alarms[self._under[node]].type if node in self._under else None

    def find(self, alarm_id: object) -> Alarm:
        text = str(alarm_id).strip().removeprefix("#")
        if not text.isdecimal() or len(text) > 18 or int(text) not in self.alarms:
            raise InputError(f"no alarm with the id {alarm_id!r:.40} stands")
        return self.alarms[int(text)]

    def acknowledge(self, alarm_id: object) -> None:
        alarm = self.find(alarm_id)
        self.alarms[alarm.id] = replace(alarm, acknowledged=True)

    def to_state(self) -> State:
        alarms = [asdict(alarm) for alarm in self.alarms.values()]
        return {"alarms": alarms, "muted": list(self.muted), "last_id": self._last_id}

    @classmethod
    def from_state(cls, state: State) -> Self:
        ledger = cls()
        ledger.muted, ledger._last_id = dict.fromkeys(state["muted"]), state["last_id"]
        for alarm in (Alarm(**fields) for fields in state["alarms"]):
            ledger.alarms[alarm.id] = alarm
            if alarm.type != "network_anomaly":
                ledger._under.update(dict.fromkeys(alarm.nodes, alarm.id))
        return ledger

    def _open(self, event: Event) -> Event:
        self._last_id += 1
        details = {"alarm": self._last_id, **event.details}
        self.alarms[self._last_id] = Alarm(
            self._last_id, event.type, event.nodes, event.n_samples, event.time, dict(details)
        )
        return replace(event, details=details)

    def _open_for_sensors(self, event: Event) -> Event:
        if replaced := [alarm.id for alarm, _ in self._release(event.nodes)]:
            event = replace(event, details={**event.details, "replaces": replaced})
        event = self._open(event)
        self._under.update(dict.fromkeys(event.nodes, self._last_id))
        return event

    def _release(self, nodes: Iterable[Hashable]) -> list[tuple[Alarm, tuple[Hashable, ...]]]:
        """Take the nodes out of their alarms. Gives each alarm as it was, with the nodes that left it."""
        leaving: dict[int, list[Hashable]] = {}
        for node in nodes:
            if node in self._under:
                leaving.setdefault(self._under.pop(node), []).append(node)
        released = [(self.alarms[alarm_id], tuple(gone)) for alarm_id, gone in leaving.items()]
        for alarm, _ in released:
            if staying := tuple(node for node in alarm.nodes if node in self._under):
                self.alarms[alarm.id] = replace(alarm, nodes=staying)
            else:
                del self.alarms[alarm.id]
        return released


def _closing(event: Event, alarm: Alarm, nodes: tuple[Hashable, ...]) -> Event:
    # A silence began before its alarm did.
    samples = event.n_samples - alarm.n_samples
    samples += alarm.details.get("samples", 1) - 1 if alarm.type == "sensor_silent" else 0
    return replace(event, nodes=nodes, details={"alarm": alarm.id, "samples": samples, **event.details})
