"""A learner's standardiser."""

from typing import Any

import numpy as np


def upgrade(state: dict[str, Any]) -> dict[str, Any]:
    return state | dict.fromkeys(("enabled", "score"), np.zeros(len(state["center"])))
