"""A pipeline, with the command line's place in its files."""

from typing import Any


def upgrade(state: dict[str, Any]) -> dict[str, Any]:
    return state
