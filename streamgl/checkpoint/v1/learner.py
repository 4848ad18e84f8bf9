"""A learner."""

from typing import Any

from streamgl.checkpoint.v1 import standardizer


def upgrade(state: dict[str, Any]) -> dict[str, Any]:
    now, late_run = state["clock"]
    return state | {
        "version": 2,
        "clock": {"now": now, "late_run": late_run},
        "standardizer": standardizer.upgrade(state["standardizer"]),
    }
