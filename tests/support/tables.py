"""One small table of readings, wide and long, for the tests of reading files."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd

from streamgl.connectors import Layout

NAMES = ["roof", "hall", "007"]
VALUES = np.random.default_rng(0).normal([1021, -5, 3], 2, (60, 3)).round(2)
DATES = [datetime(2026, 3, 11, tzinfo=UTC) + timedelta(hours=step) for step in range(60)]
TIMES = [date.timestamp() for date in DATES]
FRAME = pd.DataFrame(VALUES, pd.DatetimeIndex(DATES), NAMES)
MELTED = FRAME.reset_index(names="time").melt("time", var_name="node")
READINGS = sorted((t.timestamp(), node, value) for t, node, value in MELTED.itertuples(index=False))
LONG = Layout(node="node", values=("value",))


def table(separator=",", date="%Y-%m-%d %H:%M:%S", number=str, header=("time", *NAMES)):
    rows = [
        [f"{d:{date}}"] * bool(date) + list(map(number, row)) for d, row in zip(DATES, VALUES, strict=True)
    ]
    return "".join(separator.join(row) + "\n" for row in [header] * bool(header) + rows)
