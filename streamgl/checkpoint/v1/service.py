"""The Kafka service's networks and offsets."""

import math
from typing import Any


def upgrade(state: dict[str, Any]) -> dict[str, Any]:
    """A network's key and numbering lay among its pipeline's fields. No times or leader epochs were kept."""
    networks = [
        {
            "key": saved.pop("key"),
            "numbering": saved.pop("writer"),
            "pipeline": saved,
            "heard_at": -math.inf,
            "decoder": None,
        }
        for saved in map(dict, state["networks"])
    ]
    return state | {"networks": networks, "clock": -math.inf, "marks": [], "aids": []}
