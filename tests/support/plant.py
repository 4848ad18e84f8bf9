"""A small plant with a story, for the tests of the page: 25 sensors, read once a minute."""

from datetime import UTC, datetime

import numpy as np

from streamgl.simulations import Scenario, grid

HOSTILE = [
    "</script><script>alert(1)</script>",
    '<img src=x onerror="alert(2)">',
    "<a href='https://example.invalid'>link</a><br><b>bold</b>",
    "&lt; $x^2$ %{x} ${title} <!-- é",
    '=HYPERLINK("x"),\n1',
    "__proto__",
]
NAMES = [*HOSTILE, *(f"s{index}" for index in range(len(HOSTILE), 25))]
START = datetime(2026, 3, 1, tzinfo=UTC).timestamp()
BRIEFLY_FAULTY, FAULTY, SILENT = "s8", "s12", "s21"


def readings(n_samples=900):
    """s8 reads high from 400 to 440, s12 from 600 on, and s21 stops at 800."""
    table = np.round(1000 + Scenario(grid(5, 5), seed=1).table(n_samples), 3)
    table[400:440, 8] += 12
    table[600:, 12] += 12
    table[800:, 21] = np.nan
    return table


def times(n_samples=900):
    return START + 60.0 * np.arange(n_samples)
