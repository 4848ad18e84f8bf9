"""A learner."""

from typing import Any

import numpy as np

from streamgl.checkpoint.v1 import standardizer


def upgrade(state: dict[str, Any]) -> dict[str, Any]:
    now, late_run = state["clock"]
    window = state["parameters"]["window"]
    return {name: value for name, value in state.items() if name != "reviews"} | {
        "version": 2,
        "clock": {"now": now, "late_run": late_run},
        "standardizer": standardizer.upgrade(state["standardizer"]),
        "store": state["store"] | ({} if window is None else {"length": window}),
        "history": {"values": np.empty((0, len(state["nodes"]))), "times": np.empty(0)},
        "schedule": _schedule(state["reviews"]),
    }


def _schedule(old: dict[str, Any]) -> dict[str, Any]:
    goal = {name: old[name] for name in ("alpha", "beta", "miss", "wander", "gap")} | {
        "slope": np.inf,
        "span": 4.0 * old["interval"],
        "due_at": old["due_at"] if old["due_at"] < old["full_at"] and len(old["dual"]) < 500 else 1 << 62,
    }
    kept = ("dual", "least_overlap", "excluded", "interval", "n_joined")
    return {name: old[name] for name in kept} | {"goal": goal, "review_at": old["full_at"]}
