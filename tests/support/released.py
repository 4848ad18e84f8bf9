"""Checkpoints that released versions wrote, and the readings in them. They are never written again."""

from pathlib import Path

import numpy as np

FIXTURES = Path(__file__).parents[1] / "core/fixtures"


def fixture_table():
    """Plain arithmetic, so that it is the same under every NumPy."""
    steps, nodes = np.arange(300.0)[:, None], np.arange(9.0)
    return np.sin(steps * 0.7 + nodes * 0.4) + 0.3 * np.sin(steps * (1.3 + nodes))
