"""The monitor's view of the network: a record for each sensor, and the neighbours it is compared with."""

import math
from collections.abc import Hashable, Iterator
from typing import Any, TypeAlias

import numpy as np

from streamgl.arrays import Floats, Indices, Ints
from streamgl.checkpoint import State
from streamgl.inputs.tables import Nodes
from streamgl.kernels.jit import bare_kernel
from streamgl.learner import GraphLearner
from streamgl.monitor import alarms, changes, evidence, records, residuals
from streamgl.monitor.events import EventType
from streamgl.monitor.records import MAX_NEIGHBORS, NETWORK, SENSOR, TREND, Record

# Samples between readings of the graph: a quarter of its age or memory, so more often while it moves fast.
_SHORTEST_REFRESH, _LONGEST_REFRESH = 16, 128
_READINGS_A_RUN = 1 << 18
_MOST_RETIRED = 10_000  # names kept of the sensors that retired under an alarm

News: TypeAlias = tuple[EventType, Nodes, dict[str, Any]]


@bare_kernel
def _run(
    sensors: Record,
    networks: Record,
    trends: Record,
    neighbors: Indices,
    weights: Floats,
    results: Floats,
    scratch: Floats,
) -> tuple[int, bool]:
    """`Watch.run`, with the readings given in `results[2]`. Gives the rows taken, and whether eventful."""
    network = networks[0]
    for row in range(results.shape[1]):
        readings = results[2, row]
        alarms.admit(sensors, network, readings)
        if residuals.imply(sensors, neighbors, weights, network.usual_residual, scratch):
            residuals.blame(sensors, neighbors, weights, scratch)
            residuals.imply(sensors, neighbors, weights, network.usual_residual, scratch)
        evidence.weigh(sensors, network, neighbors, readings)
        news = alarms.judge(sensors, network, readings)
        changes.watch_trends(sensors, network, trends)
        for i in range(len(sensors)):
            results[0, row, i] = sensors[i].center + sensors[i].scale * sensors[i].implied
            results[1, row, i] = sensors[i].score
        network.settled += 1
        network.until_refresh -= 1
        if int(network.until_refresh) % alarms.REVIEW_EVERY == 0:
            alarms.review_levels(sensors, network)
        if news or network.changed or not network.until_refresh:
            return row + 1, True
    return results.shape[1], False


class Watch:
    """Scores runs of samples against a graph that stands still between refreshes."""

    def __init__(self, strictness: float) -> None:
        self.nodes: Nodes = ()
        self._sensors = records.new_sensors(0)
        self._network = records.new_network()
        self._neighbors = np.zeros((0, MAX_NEIGHBORS), np.uint32)
        self._weights = np.zeros((0, MAX_NEIGHBORS))
        self._retired: dict[Hashable, None] = {}
        self._located: tuple[Nodes, Ints | None] = ((), None)
        self.network["strictness"] = strictness

    @property
    def sensors(self) -> Record:
        return np.frombuffer(self._sensors.data, SENSOR)

    @property
    def network(self) -> Record:
        return np.frombuffer(self._network.data, NETWORK, count=1)[0]

    @property
    def trends(self) -> Record:
        return np.frombuffer(self._network.data, TREND, offset=NETWORK.itemsize)

    def draft(self) -> "Watch":
        """A copy to `run`, and then to keep or drop. It shares what `run` never writes to."""
        draft = Watch.__new__(Watch)
        vars(draft).update(vars(self), _sensors=self._sensors.copy(), _network=self._network.copy())
        return draft

    def run(self, nodes: Nodes, values: Floats) -> tuple[Floats, bool]:
        """Take in rows, up to the first that brings news or is due a refresh, and say whether there was one.

        Gives three tables for the rows taken: the expected readings, the scores, and the readings less
        those that the graph should not learn.
        """
        columns = self._locate(nodes)
        values = values[: min(_READINGS_A_RUN // (len(self.nodes) + 1) + 1, _LONGEST_REFRESH)]
        results, scratch = np.empty((3, len(values), len(self.nodes))), np.empty((len(self.nodes), 2))
        if columns is None:
            results[2] = values
        else:
            results[2] = np.nan
            results[2][:, columns] = values
        network = np.frombuffer(self._network.data, NETWORK, count=1)
        rows, eventful = _run(
            self.sensors, network, self.trends, self._neighbors, self._weights, results, scratch
        )
        return results[:, :rows] if columns is None else results[:, :rows, columns], eventful

    def follow_up(self, learner: GraphLearner) -> list[News]:
        """Once `learner` has an eventful sample: give the news, forget at a change, and refresh when due."""
        news, network = list(self._sensor_news()), self.network
        if network["changed"]:
            keep = min(changes.worth_keeping(self.trends), learner.memory)
            affected = tuple(self.nodes[i] for i in changes.most_affected(self.sensors))
            roughness, energy = np.exp(self.trends["shift"]).tolist()
            details = {"roughness": roughness, "energy": energy, "kept": round(keep)}
            news.append(("topology_change", affected, details))
            changes.begin_anew(self.sensors, network, self.trends, keep)
            if keep < learner.memory:
                learner.forget(keep)
        if not network["until_refresh"]:
            self.refresh(learner)
        return news

    def refresh(self, learner: GraphLearner) -> None:
        """Take up the learner's nodes, scales and graph."""
        nodes, center, scale = learner.nodes, learner.center, learner.scale
        if nodes is not self.nodes:
            # The learner retires a sensor that is held for long, but its alarm still stands.
            faulty = np.flatnonzero((self.sensors["faulty"] > 0) & (self.sensors["silent"] == 0))
            self._arrange(_joined(nodes, tuple(self.nodes[i] for i in faulty)))
        learned = self.sensors[: len(nodes)]
        current = (scale > 0) & (learned["leaning"] == 0)
        np.copyto(learned["center"], center, where=current)
        np.copyto(learned["scale"], scale, where=current)
        residuals.link(self.sensors, self._neighbors, self._weights, *learner.graph.edge_arrays)

        network = self.network
        network["memory"] = max(learner.memory, evidence.WARM_UP)
        network["standardizes"] = learner.standardize
        span = max(min(network["settled"], learner.memory) / 4, _SHORTEST_REFRESH)
        interval = min(2 ** int(math.log2(span)), _LONGEST_REFRESH)
        # The learner solves at multiples of powers of two anyway, so reading its graph there is free.
        network["until_refresh"] = interval - learner.n_samples % interval

    def standing_alarms(self) -> dict[Hashable, EventType]:
        standing: dict[Hashable, EventType] = dict.fromkeys(self._retired, "sensor_silent")
        standing.update((self.nodes[i], "sensor_fault") for i in np.flatnonzero(self.sensors["faulty"]))
        standing.update((self.nodes[i], "sensor_silent") for i in np.flatnonzero(self.sensors["silent"]))
        return standing

    def to_state(self) -> State:
        return {
            "nodes": self.nodes,
            "sensors": self._sensors.copy(),
            "network": self._network.copy(),
            "neighbors": self._neighbors.copy(),
            "weights": self._weights.copy(),
            "retired": list(self._retired),
        }

    def restore(self, state: State) -> None:
        self.nodes, self._retired = state["nodes"], dict.fromkeys(state["retired"])
        self._sensors, self._network = state["sensors"].copy(), state["network"].copy()
        self._neighbors, self._weights = state["neighbors"].copy(), state["weights"].copy()
        self._located = self.nodes, None

    def _sensor_news(self) -> Iterator[News]:
        sensors = self.sensors
        for i in np.flatnonzero(sensors["news"]).tolist():
            sensor, node = sensors[i], (self.nodes[i],)
            if sensor["news"] == alarms.FAULT:
                yield "sensor_fault", node, self._fault_details(i)
            elif sensor["news"] == alarms.SILENT:
                yield "sensor_silent", node, {"samples": int(sensor["lasted"])}
            else:
                yield "sensor_recovered", node, {"samples": int(sensor["lasted"])}

    def _fault_details(self, i: int) -> dict[str, Any]:
        z, sensor = self.sensors["z"], self.sensors[i]
        weights = self._weights[i, : int(sensor["n_neighbors"])]
        around = self._neighbors[i, np.argsort(-weights, kind="stable")]
        on_the_expected_side = (z[i] - z[around]) * (z[i] - sensor["implied"]) > 0
        return {
            "kind": alarms.kind_of(sensor),
            "observed": float(sensor["last"]),
            "expected": float(sensor["center"] + sensor["scale"] * sensor["implied"]),
            "score": float(sensor["score"]),
            "disagree": [self.nodes[j] for j in around[on_the_expected_side]],
        }

    def _locate(self, nodes: Nodes) -> Ints | None:
        """The position of each of `nodes`, or None if they are exactly `self.nodes`. New names join."""
        if nodes is not self._located[0] and nodes != self._located[0]:
            self._arrange(_joined(self.nodes, nodes))
            self._located = nodes, None if nodes == self.nodes else self._positions(nodes)
        return self._located[1]

    def _positions(self, nodes: Nodes) -> Ints:
        """Where each of `nodes` is now, or -1."""
        position = dict(zip(self.nodes, range(len(self.nodes)), strict=True))
        return np.array([position.get(node, -1) for node in nodes], np.int64)

    def _arrange(self, nodes: Nodes) -> None:
        """Hold exactly `nodes`, in that order. Arrays are replaced, not written to: drafts share them."""
        if nodes == self.nodes:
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
        neighbors[staying] = np.maximum(moved, 0)
        weights[staying] = self._weights[old[staying]] * (moved >= 0)  # a retired neighbour weighs nothing
        self.nodes, self._located = nodes, (nodes, None)
        self._sensors, self._neighbors, self._weights = sensors, neighbors, weights
        for i in np.flatnonzero(~staying):
            if nodes[i] in retired:  # its alarm stands until it reports
                del retired[nodes[i]]
                self.sensors["silent"][i] = 1
        self._retired = dict.fromkeys(list(retired)[-_MOST_RETIRED:])


def _joined(nodes: Nodes, more: Nodes) -> Nodes:
    return tuple(dict.fromkeys(nodes + more)) if more else nodes
