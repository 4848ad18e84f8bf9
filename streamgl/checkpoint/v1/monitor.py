"""A monitor. Its alarms stand as they did, and what is normal is learned again.

Until then each sensor is judged as version 1 judged it: by the weighted mean of its neighbours.
"""

from typing import Any

import numpy as np

# Version 1 kept each sensor's fields by position.
_COLUMN = {
    "center": 0,
    "scale": 1,
    "n_neighbors": 2,
    "last": 21,
    "stir": 23,
    "surprise": 26,
    "gap": 27,
    "age": 28,
    "usual_residual": 29,
    "usual_gap": 36,
    "faulty": 39,
    "silent": 41,
}
_STUCK_FROM = 22  # a surprise
_OFFSET, _STUCK = 1, 3  # version 2's codes
_MEMBERS = 13


def upgrade(state: dict[str, Any]) -> dict[str, Any]:
    watch, n_samples = state["watch"], state["learner"]["n_samples"]
    old = {name: watch["sensors"][:, column] for name, column in _COLUMN.items()}
    nodes, is_faulty = list(watch["nodes"]), old["faulty"] > 0
    is_stuck = is_faulty & (old["surprise"] >= _STUCK_FROM)
    sensors = {
        "reading": old["last"],
        "last": old["last"],
        "anchor": old["last"],
        "longest_run": is_faulty * 1,
        "n_heard": (old["last"] == old["last"]) * 256,
        "gap": np.maximum(old["gap"], old["silent"]),
        "usual_gap": old["usual_gap"],
        "silent": old["silent"],
        "fault": np.where(is_stuck, _STUCK, _OFFSET * is_faulty),
        "faulty_for": old["faulty"],
        # A faulty sensor learns nothing, so it starts with plain habits and with all the evidence against it.
        "age": is_faulty * np.maximum(old["age"], 256),
        "n_moves": is_faulty * 256,
        "step": is_faulty * np.nan_to_num(old["stir"] * old["scale"]),
        "run": is_stuck * 256,
        "signs": is_faulty * 3,
        "usual_evidence": is_faulty[:, None] * np.array([0.35, 0.2, 0.15]),
        "evidence": is_faulty[:, None] * np.array([0, 0, 1.0]),
    }
    alarms: list[tuple[str, Any, float, dict[str, str]]] = [
        ("sensor_silent", node, 0, {}) for node in watch["retired"]
    ]
    for i in np.flatnonzero(is_faulty | (old["silent"] > 0)).tolist():
        if old["silent"][i]:
            alarms.append(("sensor_silent", nodes[i], old["gap"][i], {}))
        else:
            kind = "stuck" if is_stuck[i] else "offset"
            alarms.append(("sensor_fault", nodes[i], old["faulty"][i] - 1, {"kind": kind}))
    no_rows = np.empty((0, len(nodes)))
    return state | {
        "version": 2,
        "sensors": [],
        "accept_after": None,
        "watch": {
            "nodes": nodes,
            "sensors": sensors,
            "network": {"levels": (6, 4.2, 5.5)},
            "trends": {},
            "tallies": 0,
            "groups": _groups(old, watch["neighbors"], watch["weights"]),
            "calm": None,
            "neighbors": None,
            "retired": watch["retired"],
            "history": {
                "values": no_rows,
                "known": no_rows > 0,
                "stamps": np.empty(0),
                "incident": np.empty(0),
            },
        },
        "ledger": {
            "alarms": [
                {
                    "id": number,
                    "type": kind,
                    "nodes": (node,),
                    "n_samples": n_samples - int(stood),
                    "details": {"alarm": number, **details},
                }
                for number, (kind, node, stood, details) in enumerate(alarms, start=1)
            ],
            "muted": [],
            "last_id": len(alarms),
        },
    }


def _groups(old: dict[str, Any], neighbors: Any, weights: Any) -> dict[str, Any]:
    """Independent neighbours, whose regression gives the old weights and the old size of residual."""
    count, is_scaled = len(neighbors), old["scale"] > 0
    weights = weights * (np.arange(weights.shape[1]) < old["n_neighbors"][:, None]) * is_scaled[neighbors]
    order = np.argsort(-weights, axis=1, kind="stable")[:, : _MEMBERS - 1]
    weights = np.take_along_axis(weights, order, axis=1)
    weights /= np.maximum(weights.sum(axis=1, keepdims=True), 1e-12)
    members = np.column_stack([np.arange(count), np.take_along_axis(neighbors, order, axis=1)])
    deviations = np.sqrt((weights**2).sum(axis=1) + np.pi / 2 * old["usual_residual"] ** 2)
    correlations = np.tile(np.eye(_MEMBERS), (count, 1, 1))
    correlations[:, 1:, 0] = weights / deviations[:, None]
    scales = np.where(is_scaled, old["scale"], 1.0)[members]
    scales[:, 0] *= deviations
    return {
        "members": members,
        "size": (1 + (weights > 0).sum(axis=1)) * is_scaled * weights.any(axis=1),
        "means": np.nan_to_num(old["center"])[members],
        "scales": scales,
        "correlations": correlations,
    }
