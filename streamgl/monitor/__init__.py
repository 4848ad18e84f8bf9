"""Name the faulty sensor and catch the rewiring."""

from typing import TYPE_CHECKING, Any

from streamgl.monitor.events import Alarm, Event, SilenceWatch
from streamgl.monitor.sensors import Sensor

if TYPE_CHECKING:
    from streamgl.monitor.monitor import Monitor

__all__ = ["Alarm", "Event", "Monitor", "Sensor", "SilenceWatch"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that code that only passes events along does not wait for Numba.
    if name != "Monitor":
        raise AttributeError(f"module 'streamgl.monitor' has no attribute {name!r}")
    from streamgl.monitor.monitor import Monitor

    return Monitor
