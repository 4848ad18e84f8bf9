"""Older formats become today's, one version at a time."""

from collections.abc import Callable
from typing import Any, TypeAlias

from streamgl.checkpoint.v1 import learner, monitor, pipeline, service

State: TypeAlias = dict[str, Any]

VERSION = 2

# By version, then by the "kind" of a part: what turns that part into the next version's.
_MIGRATIONS: dict[int, dict[str, Callable[[State], State]]] = {
    1: {
        "learner": learner.upgrade,
        "monitor": monitor.upgrade,
        "pipeline": pipeline.upgrade,
        "kafka": service.upgrade,
    },
}


def upgraded(state: State, version: int) -> State:
    """A state of the given format version, in today's. A part is upgraded after the parts inside it."""
    for old in range(version, VERSION):
        state = _migrated(state, _MIGRATIONS[old])
    return state


def _migrated(value: Any, by_kind: dict[str, Callable[[State], State]]) -> Any:
    if isinstance(value, list):
        return [_migrated(item, by_kind) for item in value]
    if not isinstance(value, dict):
        return value
    part = {key: _migrated(item, by_kind) for key, item in value.items()}
    kind = part.get("kind")
    return by_kind[kind](part) if isinstance(kind, str) and kind in by_kind else part
