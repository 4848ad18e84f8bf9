"""A learner's standardiser."""

from typing import Any

import numpy as np

_NEW = {
    **dict.fromkeys(("rises", "total", "is_counter", "base", "base_age"), 1),
    **dict.fromkeys(("marked", "barred", "n_zeros", "is_resting", "rests"), 1),
    **dict.fromkeys(("suspect", "n_seen", "is_marker"), 4),
    "n_ruled": 0,
}


def upgrade(state: dict[str, Any]) -> dict[str, Any]:
    """Each field becomes rows x nodes. Nothing is known yet of markers, rests and counters."""
    held, n_held = state["held"], state["n_held"].astype(np.int64)
    newest_first = (n_held - 1 - np.arange(len(held))[:, None]) % len(held)  # it was a ring
    state = state | dict.fromkeys(("highest", "high", "lowest", "low"), state["last"])
    state |= {
        "held": np.take_along_axis(held, newest_first, axis=0),
        "n_held": np.minimum(state["n_held"], len(held)),
        "least_step": state["jump"],
    }
    state |= {name: np.zeros((n_rows, len(n_held))) for name, n_rows in _NEW.items()}
    return {name: np.atleast_2d(values) for name, values in state.items()}
