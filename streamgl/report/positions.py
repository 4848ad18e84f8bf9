"""Positions from a file, for a report or a figure."""

import os

from streamgl.connectors.sensor_table import read_sensors
from streamgl.monitor.sensors import positions


def read_positions(path: str | os.PathLike[str]) -> dict[str, tuple[float, float]]:
    """The coordinates in the table of sensors at `path`. Degrees are projected, to kilometres.

    >>> import tempfile
    >>> from pathlib import Path
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = Path(folder, "sensors.csv").write_text("node,x,y\\nroof,0,9\\nhall,,\\n")
    ...     read_positions(Path(folder, "sensors.csv"))
    {'roof': (0.0, 9.0)}
    """
    return positions(read_sensors(path, strict=False))
