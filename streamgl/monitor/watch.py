"""The monitor's view of the network: a record and a group for each sensor, and the history behind them."""

import math
from collections.abc import Hashable, Mapping
from datetime import timedelta
from typing import NamedTuple, Self

import numpy as np

from streamgl.arrays import Flags, Floats, Ints
from streamgl.checkpoint import State
from streamgl.inputs.tables import Nodes
from streamgl.monitor import records, stepping
from streamgl.monitor.evidence import new_tallies
from streamgl.monitor.expectation import Scratch
from streamgl.monitor.history import WANTED, History
from streamgl.monitor.records import (
    ALARM,
    DECLARED,
    NEIGHBORS,
    NEW_GROUP,
    NEW_NETWORK,
    NEW_SENSOR,
    NEW_TREND,
    Record,
)
from streamgl.monitor.sensors import Sensor

_READINGS_A_RUN = 1 << 15
_KINDS = {"counter": records.COUNTER, "angle": records.ANGLE, "on_change": records.ON_CHANGE}
_UNKNOWN = Sensor()


class Run(NamedTuple):
    """What `Watch.run` made of the rows that it took."""

    results: Floats  # the tables that `stepping` names, over the watch's own nodes
    rows: Floats
    columns: Ints | None  # where the caller's nodes are among those, unless they are the same
    is_eventful: bool

    def table(self, which: int | slice) -> Floats:
        return self.results[which] if self.columns is None else self.results[which][..., self.columns]


class Watch:
    """Judges runs of samples by groups that stand still between fits."""

    def __init__(self) -> None:
        self.nodes: Nodes = ()
        self.sensors = records.repeated(NEW_SENSOR, 0)
        self.networks = records.repeated(NEW_NETWORK, 1)
        self.trends = records.repeated(NEW_TREND, 2)
        self.tallies = new_tallies()
        self.groups = self.calm = records.repeated(NEW_GROUP, 0)  # `calm` is the last fit outside an incident
        self.neighbors: Ints | None = None
        self.history = History()
        self.retired: dict[Hashable, None] = {}  # under an alarm of silence, which stands until they report
        self.declared: Mapping[str, Sensor] = {}
        self._scratch = Scratch.of(0)
        self._located: tuple[Nodes, Ints | None] = ((), None)

    @property
    def network(self) -> Record:
        return self.networks[0]

    def draft(self) -> "Watch":
        """A copy to `run`, and then to keep or drop. It shares what `run` does not change."""
        draft = Watch.__new__(Watch)
        vars(draft).update(vars(self))
        draft.sensors, draft.networks = records.copied(self.sensors), records.copied(self.networks)
        draft.trends, draft.tallies = records.copied(self.trends), self.tallies.copy()
        return draft

    def run(self, nodes: Nodes, values: Floats, times: Floats, gaps: Floats) -> Run:
        """Judge rows, up to the first that brings news or is due a fit. `gaps` are no readings."""
        columns = self._locate(nodes)
        count = min(len(values), _READINGS_A_RUN // (len(self.nodes) + 1) + 1)
        results = np.empty((stepping.LESSONS + 1, count, len(self.nodes)))
        if columns is None:
            results[stepping.SHOWN] = values[:count]
        else:
            results[stepping.SHOWN] = np.nan
            results[stepping.SHOWN][:, columns] = values[:count]
        rows = np.empty((count, WANTED + 1))
        state = self.sensors, self.networks, self.trends, self.tallies, self.groups, self.calm, self._scratch
        count, is_eventful = stepping.run(*state, times[:count].copy(), gaps, results, rows)
        return Run(results[:, :count], rows[:count], columns, is_eventful)

    def declare(self, sensors: Mapping[str, Sensor]) -> None:
        """Take up what the user knows. A sensor whose kind changes is learned afresh."""
        before, self.declared = self.declared, sensors
        for i, name in enumerate(map(str, self.nodes)):
            if sensors.get(name, _UNKNOWN).kind != before.get(name, _UNKNOWN).kind:
                self.sensors["kind"][i] = records.PLAIN
                self.relearn(i)
            self._describe(i)

    def relearn(self, i: int) -> None:
        """Forget all that was learned of one sensor, but not its alarm."""
        kept = {name: self.sensors[name][i] for name in (*DECLARED, *ALARM)}
        self.sensors[i : i + 1] = records.from_state(kept, NEW_SENSOR, 1)
        for groups in self.groups, self.calm:
            groups[i] = NEW_GROUP
            _drop(groups, groups["members"] == i)
        self.history.erase(i)

    def arrange(self, nodes: Nodes) -> None:
        """Hold exactly `nodes`, in that order. Arrays are replaced, not written to: drafts share them."""
        if nodes == self.nodes:
            return
        old = self._positions(nodes)
        new = np.full(len(self.nodes) + 1, -1)
        new[old[old >= 0]] = np.flatnonzero(old >= 0)
        self.sensors = np.append(self.sensors, NEW_SENSOR)[old]
        is_frozen, self.groups = self.calm is not self.groups, _rearranged(self.groups, old, new)
        self.calm = _rearranged(self.calm, old, new) if is_frozen else self.groups
        self.nodes, self._located, self._scratch = nodes, (nodes, None), Scratch.of(len(nodes))
        self.history, self.neighbors = self.history.rearranged(old), _renumbered(self.neighbors, old, new)
        for i in np.flatnonzero(old < 0).tolist() if self.declared or self.retired else ():
            self._describe(i)
            self.sensors["silent"][i] = self.sensors["gap"][i] = nodes[i] in self.retired
        if self.retired:
            staying = set(nodes)
            self.retired = {node: None for node in self.retired if node not in staying}

    def kind_of(self, node: Hashable) -> str | None:
        return self.declared.get(str(node), _UNKNOWN).kind if self.declared else None

    def to_state(self) -> State:
        return {
            "nodes": list(self.nodes),
            "sensors": records.to_state(self.sensors),
            "network": records.to_state(self.networks),
            "trends": records.to_state(self.trends),
            "tallies": self.tallies.copy(),
            "groups": records.to_state(self.groups),
            "calm": None if self.calm is self.groups else records.to_state(self.calm),
            "retired": list(self.retired),
            "neighbors": self.neighbors,
            "history": self.history.to_state(),
        }

    @classmethod
    def from_state(cls, state: State, declared: Mapping[str, Sensor]) -> Self:
        watch, count = cls(), len(state["nodes"])
        watch.arrange(tuple(state["nodes"]))
        watch.sensors = records.from_state(state["sensors"], NEW_SENSOR, count)
        watch.networks = records.from_state(state["network"], NEW_NETWORK, 1)
        watch.trends = records.from_state(state["trends"], NEW_TREND, 2)
        watch.groups = watch.calm = records.from_state(state["groups"], NEW_GROUP, count)
        if state["calm"] is not None:
            watch.calm = records.from_state(state["calm"], NEW_GROUP, count)
        watch.tallies[:], watch.neighbors, watch.declared = state["tallies"], state["neighbors"], declared
        watch.retired = dict.fromkeys(state["retired"])
        watch.history = History.from_state(state["history"])
        return watch

    def _describe(self, i: int) -> None:
        known, sensor = self.declared.get(str(self.nodes[i]), _UNKNOWN), self.sensors[i]
        sensor["kind"] = _KINDS.get(known.kind or "", sensor["kind"])
        sensor["lowest"] = -math.inf if known.min is None else known.min
        sensor["highest"] = math.inf if known.max is None else known.max
        sensor["tolerance"] = math.nan if known.tolerance is None else known.tolerance
        sensor["patience"], sensor["patience_seconds"] = samples_and_seconds(known.silence, math.nan)

    def _locate(self, nodes: Nodes) -> Ints | None:
        if nodes is not self._located[0] and nodes != self._located[0]:
            self.arrange(tuple(dict.fromkeys(self.nodes + nodes)))
            self._located = nodes, None if nodes == self.nodes else self._positions(nodes)
        return self._located[1]

    def _positions(self, nodes: Nodes) -> Ints:
        """Where each of `nodes` is now, or -1."""
        position: dict[Hashable, int] = dict(zip(self.nodes, range(len(self.nodes)), strict=True))
        return np.array([position.get(node, -1) for node in nodes], np.int64)


def samples_and_seconds(span: int | timedelta | None, neither: float) -> tuple[float, float]:
    if isinstance(span, timedelta):
        return neither, span.total_seconds()
    return neither if span is None else span, neither


def _rearranged(groups: Record, old: Ints, new: Ints) -> Record:
    groups = np.append(groups, NEW_GROUP)[old]
    members = new[groups["members"]]
    groups["members"] = np.where(members < 0, np.arange(len(groups))[:, None], members)
    _drop(groups, members < 0)
    return groups


def _drop(groups: Record, gone: Flags) -> None:
    """These members keep their places, but say nothing."""
    rows = np.flatnonzero(gone.any(axis=1))
    groups["correlations"][rows] *= ~(gone[rows, :, None] | gone[rows, None, :])
    groups["used"][rows] = 0


def _renumbered(neighbors: Ints | None, old: Ints, new: Ints) -> Ints | None:
    return None if neighbors is None else new[np.vstack([neighbors, np.full(NEIGHBORS, -1)])[old]]
