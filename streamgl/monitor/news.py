"""After an eventful sample: put the kernel's news into words, and do what it calls for."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np

from streamgl.arrays import Ints
from streamgl.inputs.tables import Nodes
from streamgl.learner import GraphLearner
from streamgl.monitor import changes, records, upkeep
from streamgl.monitor.constants import MANY, SOME
from streamgl.monitor.events import EventType
from streamgl.monitor.records import ACCEPTED, FAULTS, RAISED, RECOVERED, SILENT, STUCK
from streamgl.monitor.watch import Watch

News: TypeAlias = tuple[EventType, Nodes, dict[str, Any]]

_MOST_NAMED, _FEWEST_NAMED = 10, 3


def follow_up(watch: Watch, learner: GraphLearner) -> list[News]:
    """The news of the latest sample, which `learner` has now learned too."""
    news = [*_of_sensors(watch), *_of_change(watch, learner), *_of_network(watch)]
    if watch.network["n_samples"] >= watch.network["fit_due"]:
        if dropped := upkeep.retire(watch, learner):
            news.append(("sensor_accepted", dropped, {"reason": "retired"}))
        upkeep.refit(watch, learner)
    return news


def accept(watch: Watch, which: Ints, reason: str) -> News:
    """Lift these sensors' alarms, and learn the sensors afresh."""
    sensors = watch.sensors
    was_still = np.isin(sensors["fault"][which], (STUCK, records.CONSTANT))
    sensors["fault"][which] = sensors["silent"][which] = sensors["gap"][which] = 0
    for i in which.tolist():
        watch.relearn(i)
    sensors["may_be_constant"][which] = was_still & (reason != "replaced")
    sensors["markers"][which] = np.nan
    return "sensor_accepted", _named(watch, which), {"reason": reason}


def of_alarm(watch: Watch, i: int) -> News:
    """The news of the alarm that a sensor is under."""
    sensor = watch.sensors[i]
    if sensor["silent"]:
        return "sensor_silent", (watch.nodes[i],), {"samples": int(sensor["gap"])}
    group = watch.groups[i]
    around = group["members"][1 : group["size"]]
    pulls = np.abs(group["weights"] * group["scales"])[1 : group["size"]] * (around != i)
    expected = sensor["expected"] + (sensor["reading"] - sensor["value"])
    details = {
        "kind": FAULTS[int(sensor["fault"])],
        "observed": _number(sensor["reading"]),
        "expected": _number(expected % 360 if sensor["kind"] == records.ANGLE else expected),
        "score": _number(sensor["score"]),
        "disagree": [
            watch.nodes[around[k]] for k in np.argsort(-pulls, kind="stable") if pulls[k] > pulls.max() / 4
        ],
    }
    return "sensor_fault", (watch.nodes[i],), details


def _of_sensors(watch: Watch) -> Iterator[News]:
    sensors = watch.sensors
    news = sensors["news"].copy()
    if not news.any():
        return
    if len(silent := np.flatnonzero(news == SILENT)):
        yield "sensor_silent", _named(watch, silent), {"samples": int(sensors["gap"][silent].max())}
    faulty = np.flatnonzero(news == RAISED)
    frozen = faulty[sensors["fault"][faulty] == STUCK]
    if len(frozen) > 1:
        score = _number(np.fmax.reduce(sensors["score"][frozen]))
        details: dict[str, Any] = {
            "kind": "stuck",
            "observed": None,
            "expected": None,
            "score": score,
            "disagree": [],
        }
        yield "sensor_fault", _named(watch, frozen), details
        faulty = np.setdiff1d(faulty, frozen)
    for i in faulty.tolist():
        yield of_alarm(watch, i)
    if len(recovered := np.flatnonzero(news == RECOVERED)):
        yield "sensor_recovered", _named(watch, recovered), {}
    if len(accepted := np.flatnonzero(news == ACCEPTED)):
        yield accept(watch, accepted, "timeout")


def _of_change(watch: Watch, learner: GraphLearner) -> Iterator[News]:
    sensors, network, trends = watch.sensors, watch.network, watch.trends
    if not network["changed"]:
        return
    keep = changes.worth_keeping(trends)
    roughness, energy = np.exp(trends["shift"]).tolist()
    details = {"roughness": roughness, "energy": energy, "kept": round(min(keep, learner.memory))}
    yield "topology_change", _most_affected(watch), details
    if keep < learner.memory:
        learner.forget(keep)
    recent = np.flatnonzero((sensors["fault"] > 0) & (sensors["faulty_for"] <= network["span"] + MANY))
    if moved := [i for i in recent.tolist() if changes.may_have_moved(sensors[i])]:
        yield accept(watch, np.array(moved), "moved")
    network["changed"] = network["span"] = trends["n_recent"] = trends["rise"] = trends["shift"] = 0
    network["n_changes"] += 1
    if changes.is_rewired(sensors, watch.groups) and not upkeep.has_jumped(watch):
        if network["anomaly"] and network["news"] != RAISED:
            yield "network_recovered", (), {"reason": "rewired"}
        upkeep.begin_anew(watch, keep)


def _of_network(watch: Watch) -> Iterator[News]:
    network = watch.network
    if network["news"] == RAISED:
        has_changed = network["n_changes"] > 0.9 and watch.trends["n_recent"][0] < changes.SHORTEST_BASELINE
        if has_changed and changes.is_rewired(watch.sensors, watch.groups):
            upkeep.begin_anew(watch, SOME)  # the change that was just reported proves to be complete
        else:
            yield "network_anomaly", _most_affected(watch), {"score": float(network["score"])}
    elif network["news"] == RECOVERED:
        yield "network_recovered", (), {"reason": "ended"}
    elif network["news"] == ACCEPTED:
        upkeep.accept_network(watch)
        yield "network_recovered", (), {"reason": "timeout"}


def _most_affected(watch: Watch) -> Nodes:
    """The sensors whose residuals have grown clearly more than most, the worst first."""
    energy = watch.sensors["energy"] * (watch.sensors["fault"] <= records.NOISE)
    ranked = np.argsort(-energy, kind="stable")[:_MOST_NAMED]
    count = np.count_nonzero(energy[ranked] > 2 * np.median(energy))
    return _named(watch, ranked[: max(count, _FEWEST_NAMED)])


def _named(watch: Watch, which: Ints) -> Nodes:
    return tuple(watch.nodes[i] for i in which.tolist())


def _number(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None
