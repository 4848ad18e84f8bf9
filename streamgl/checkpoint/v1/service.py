"""The Kafka service's networks and offsets."""

from typing import Any


def upgrade(state: dict[str, Any]) -> dict[str, Any]:
    """A network's key and numbering lay among its pipeline's fields."""
    networks = [
        {"key": saved.pop("key"), "numbering": saved.pop("writer"), "pipeline": saved}
        for saved in map(dict, state["networks"])
    ]
    return state | {"networks": networks}
