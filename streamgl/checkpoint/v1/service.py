"""The Kafka service's networks and offsets."""

from typing import Any


def upgrade(state: dict[str, Any]) -> dict[str, Any]:
    return state
