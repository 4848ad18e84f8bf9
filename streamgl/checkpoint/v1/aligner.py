"""An aligner, which in version 1 could not hold readings."""

from typing import Any


def upgrade(state: dict[str, Any]) -> dict[str, Any]:
    return state | {"hold": None, "last": []}
