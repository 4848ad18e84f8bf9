"""The monitor's view of the network: a record for each sensor, and the neighbours it is compared with."""

import copy
import math
from collections.abc import Hashable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from streamgl.arrays import Floats, Indices, Ints
from streamgl.checkpoint import State
from streamgl.jit import bare_kernel
from streamgl.monitor import changes, faults, records, residuals
from streamgl.monitor.events import EventType
from streamgl.monitor.records import MAX_NEIGHBORS, NETWORK, SENSOR, Record

if TYPE_CHECKING:
    from streamgl.learner import GraphLearner

# Samples between readings of the graph: a young graph moves fast.
_YOUNG_REFRESH, _REFRESH, _YOUNG = 16, 64, 128
_MOST_NAMED, _FEWEST_NAMED = 10, 3
_MOST_RETIRED = 10_000  # names kept of sensors that retired under an alarm
# What is kept at a change goes as one over its size squared, which balances stale samples against too few.
_KEEP, _FEWEST_KEPT = 8.0, 4.0

News = tuple[EventType, tuple[Hashable, ...], dict[str, Any]]


@bare_kernel
def _run(
    sensors: Record,
    networks: Record,
    neighbors: Indices,
    weights: Floats,
    readings: Floats,
    results: Floats,
    scratch: Floats,
) -> tuple[int, bool]:
    """Take in rows until one brings news. Gives how many, and whether; `results` is as `Watch.run` says."""
    network = networks[0]
    for row in range(len(readings)):
        faults.standardise(sensors, network, readings[row])
        if residuals.imply(sensors, neighbors, weights, network.usual_residual, scratch):
            residuals.blame(sensors, neighbors, weights, scratch)
            residuals.imply(sensors, neighbors, weights, network.usual_residual, scratch)
        faults.weigh(sensors, network, neighbors, readings[row])
        news = faults.judge(sensors, network, readings[row], results[2, row])
        for i in range(len(sensors)):
            results[0, row, i] = sensors[i].center + sensors[i].scale * sensors[i].implied
            results[1, row, i] = sensors[i].score
        changes.watch_roughness(sensors, network)
        network.settled += 1
        network.until_refresh -= 1
        if network.until_refresh % faults.REVIEW_EVERY == 0:
            faults.review_peaks(sensors, network)
        if news or network.changed or not network.until_refresh:
            return row + 1, bool(news or network.changed)
    return len(readings), False


class Watch:
    """Scores runs of samples against a graph that stands still between refreshes."""

    def __init__(self, strictness: float) -> None:
        self.nodes: tuple[Hashable, ...] = ()
        self._sensors = records.new_sensors(0)
        self._network = records.new_network()
        self._neighbors = np.zeros((0, MAX_NEIGHBORS), np.uint32)
        self._weights = np.zeros((0, MAX_NEIGHBORS))
        self._retired: dict[Hashable, None] = {}
        self._located: tuple[tuple[Hashable, ...], Ints | None] = ((), None)
        self.network.strictness = strictness

    @property
    def sensors(self) -> Record:
        return self._sensors.view(SENSOR)[:, 0]

    @property
    def network(self) -> Record:
        return self._network.view((np.record, NETWORK))[0]

    @property
    def until_refresh(self) -> int:
        return int(self._network.view(NETWORK)["until_refresh"][0])

    def draft(self) -> "Watch":
        """A copy to `run` and then keep or drop. It shares what `run` never writes to."""
        draft = copy.copy(self)
        draft._sensors, draft._network = self._sensors.copy(), self._network.copy()
        return draft

    def _locate(self, nodes: tuple[Hashable, ...]) -> Ints | None:
        """The position of each of `nodes`, or None if they are exactly `self.nodes`. New names join."""
        if nodes is not self._located[0] and nodes != self._located[0]:
            known = set(self.nodes)
            self._arrange((*self.nodes, *(node for node in nodes if node not in known)))
            self._located = nodes, None if nodes == self.nodes else self._positions(nodes)
        return self._located[1]

    def run(self, nodes: tuple[Hashable, ...], values: Floats) -> tuple[Floats, bool]:
        """Take in rows up to the first that brings news or is due a refresh, and say whether there is news.

        Gives three tables for the rows taken: the expected readings, the scores, and the readings less
        those that the graph should not learn.
        """
        columns, readings = self._locate(nodes), values[: self.until_refresh]
        if columns is None:
            readings = np.array(readings, order="C")  # one layout, so one compilation
        else:
            given, readings = readings, np.full((len(readings), len(self.nodes)), np.nan)
            readings[:, columns] = given
        results, scratch = np.empty((3, *readings.shape)), np.empty((len(self.nodes), 2))
        network = self._network.view(NETWORK)
        rows, news = _run(self.sensors, network, self._neighbors, self._weights, readings, results, scratch)
        return results[:, :rows] if columns is None else results[:, :rows, columns], news

    def refresh(self, learner: "GraphLearner") -> None:
        """Take up the learner's nodes, scales and graph."""
        edges = learner.graph.edge_arrays
        nodes, (center, scale) = (
            learner.nodes,
            getattr(learner, "moments", None) or (learner.center, learner.scale),
        )
        if nodes is not self.nodes:
            # The learner retires a sensor that is held for long, but its alarm still stands.
            faulty = np.flatnonzero((self.sensors["faulty"] > 0) & (self.sensors["silent"] == 0))
            self._arrange(
                tuple(dict.fromkeys([*nodes, *(self.nodes[i] for i in faulty)])) if len(faulty) else nodes
            )
        sensors, network = self.sensors, self.network
        learned = sensors[: len(nodes)]
        varies = (scale > 0) & (learned["leaning"] == 0)
        np.copyto(learned["center"], center, where=varies)
        np.copyto(learned["scale"], scale, where=varies)
        residuals.link(sensors, self._neighbors, self._weights, *edges)
        network.memory = learner.memory
        network.until_refresh = _YOUNG_REFRESH if network.settled < _YOUNG else _REFRESH

    def alarms(self) -> dict[Hashable, EventType]:
        sensors = self.sensors
        standing: dict[Hashable, EventType] = dict.fromkeys(self._retired, "sensor_silent")
        standing.update((self.nodes[i], "sensor_fault") for i in np.flatnonzero(sensors["faulty"]))
        standing.update((self.nodes[i], "sensor_silent") for i in np.flatnonzero(sensors["silent"]))
        return standing

    def sensor_news(self) -> Iterator[News]:
        """What the last sample raised or lifted."""
        sensors = self.sensors.view(np.recarray)
        for i in np.flatnonzero(sensors.news).tolist():
            sensor, node = sensors[i], (self.nodes[i],)
            if sensor.news != faults.FAULT:
                silent = sensor.news == faults.SILENT
                yield "sensor_silent" if silent else "sensor_recovered", node, {"samples": int(sensor.lasted)}
                continue
            details = {
                "kind": faults.kind_of(sensor),
                "observed": float(sensor.last),
                "expected": float(sensor.center + sensor.scale * sensor.implied),
                "score": float(sensor.score),
                "disagree": self._disagreeing(i),
            }
            yield "sensor_fault", node, details

    def begin_anew(self) -> tuple[News, float]:
        """After a change: its event, and how many samples' worth of the past is still of use."""
        sensors, network = self.sensors, self.network
        energy = sensors["energy"]
        ranked = np.argsort(-energy, kind="stable")[:_MOST_NAMED]
        clear = energy[ranked] > np.median(energy) * 1.5
        named = tuple(self.nodes[i] for i in ranked[: max(int(clear.sum()), _FEWEST_NAMED)])
        size = math.expm1(max(min(network.shift, network.energy_shift), 1e-3))
        keep = max(_KEEP / size**2, _FEWEST_KEPT)
        details = {"roughness": math.exp(network.shift)}

        # A sensor that disagrees, but reads as it always did, has more likely moved than broken.
        sensors["held"][(sensors["power"] < 1.5) & (sensors["surprise"] == 0)] = 0
        np.minimum(sensors["age"], keep, out=sensors["age"], where=sensors["held"] == 0)
        network.settled = min(network.settled, keep)
        network.changed = network.n_blocks = network.rise = network.fall = network.until_refresh = 0
        return ("topology_change", named, details), keep

    def to_state(self) -> State:
        return {
            "nodes": self.nodes,
            "sensors": self._sensors.copy(),
            "network": self._network.copy(),
            "neighbors": self._neighbors.copy(),
            "weights": self._weights.copy(),
            "retired": list(self._retired),
        }

    @classmethod
    def from_state(cls, state: State) -> "Watch":
        watch = cls(1.0)
        watch.nodes, watch._retired = state["nodes"], dict.fromkeys(state["retired"])
        watch._sensors, watch._network = state["sensors"].copy(), state["network"].copy()
        watch._neighbors, watch._weights = state["neighbors"].copy(), state["weights"].copy()
        watch._located = watch.nodes, None
        return watch

    def _disagreeing(self, i: int) -> list[Hashable]:
        """The neighbours that lie on the expected side of the reading, strongest first."""
        z, sensor = self.sensors["z"], self.sensors[i]
        order = np.argsort(-self._weights[i, : int(sensor["n_neighbors"])], kind="stable")
        around = self._neighbors[i, order]
        return [self.nodes[j] for j in around[(z[i] - z[around]) * (z[i] - sensor["implied"]) > 0]]

    def _positions(self, nodes: tuple[Hashable, ...]) -> Ints:
        """Where each of `nodes` is now, or -1."""
        position = {node: index for index, node in enumerate(self.nodes)}
        return np.array([position.get(node, -1) for node in nodes], np.int64)

    def _arrange(self, nodes: tuple[Hashable, ...]) -> None:
        """Hold exactly `nodes`, in that order. Arrays are replaced, not written to, as drafts share them."""
        if nodes is self.nodes or nodes == self.nodes:
            self.nodes = nodes
            return
        old = self._positions(nodes)
        staying = old >= 0
        new = np.full(len(self.nodes), -1)
        new[old[staying]] = np.flatnonzero(staying)
        alarmed = (self.sensors["faulty"] > 0) | (self.sensors["silent"] > 0)
        retired = self._retired | dict.fromkeys(self.nodes[i] for i in np.flatnonzero(alarmed & (new < 0)))

        sensors = records.new_sensors(len(nodes))
        neighbors = np.zeros((len(nodes), MAX_NEIGHBORS), np.uint32)
        weights = np.zeros(neighbors.shape)
        moved = new[self._neighbors[old[staying]]]
        sensors[staying] = self._sensors[old[staying]]
        neighbors[staying], weights[staying] = (
            np.maximum(moved, 0),
            self._weights[old[staying]] * (moved >= 0),
        )
        self.nodes, self._located = nodes, (nodes, None)
        self._sensors, self._neighbors, self._weights = sensors, neighbors, weights
        for i in np.flatnonzero(~staying):
            if nodes[i] in retired:  # its alarm stands until it reports
                del retired[nodes[i]]
                self.sensors["silent"][i] = 1
        self._retired = dict.fromkeys(list(retired)[-_MOST_RETIRED:])
