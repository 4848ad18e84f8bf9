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
        "schedule": state["reviews"],
    }
