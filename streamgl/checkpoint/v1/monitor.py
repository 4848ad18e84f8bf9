"""A monitor."""

from typing import Any


def upgrade(state: dict[str, Any]) -> dict[str, Any]:
    return state
