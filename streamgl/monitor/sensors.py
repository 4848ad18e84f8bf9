"""What the user knows of each sensor."""

import math
import numbers
import statistics
from collections.abc import Mapping
from dataclasses import dataclass, fields
from datetime import timedelta
from typing import Any

from streamgl.errors import InputError

KINDS = ("counter", "angle", "on_change")
NUMBERS = ("x", "y", "lat", "lon", "min", "max", "tolerance")

_KM_A_DEGREE = 111.2


@dataclass(frozen=True, slots=True)
class Sensor:
    """What is known of one sensor. Every field is optional.

    Parameters
    ----------
    label
        The name to show.
    x, y, lat, lon
        Its position, in any one unit or in degrees.
    kind
        "counter" for a meter that only rises, "angle" for degrees that wrap at 360, or "on_change" for a
        sensor whose last reading holds until it sends another.
    min, max
        The range of valid readings.
    tolerance
        The least departure that is worth an alarm, in the sensor's own units.
    silence
        The longest time without a reading that is no alarm: a number of samples, or a `timedelta`.

    Examples
    --------
    >>> Sensor(label="Boiler room", min=0, max=60, tolerance=0.5).max
    60.0
    """

    label: str | None = None
    x: float | None = None
    y: float | None = None
    lat: float | None = None
    lon: float | None = None
    kind: str | None = None
    min: float | None = None
    max: float | None = None
    tolerance: float | None = None
    silence: int | timedelta | None = None

    def __post_init__(self) -> None:
        for name in NUMBERS:
            if (value := getattr(self, name)) is not None:
                if not isinstance(value, numbers.Real) or not math.isfinite(value):
                    raise InputError(f"{name} must be a finite number, not {value!r}")
                object.__setattr__(self, name, float(value))
        if self.label is not None and not isinstance(self.label, str):
            raise InputError(f"label must be text, not {self.label!r}")
        if self.kind is not None and self.kind not in KINDS:
            raise InputError(f"kind is one of {', '.join(KINDS)}, not {self.kind!r}")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise InputError(f"min, {self.min:g}, is above max, {self.max:g}")
        if self.tolerance is not None and self.tolerance < 0:
            raise InputError(f"tolerance cannot be negative, as {self.tolerance:g} is")
        if self.lat is not None and abs(self.lat) > 90:
            raise InputError(f"lat must lie between -90 and 90, not {self.lat:g}")
        checked_span("silence", self.silence)


FIELDS = tuple(field.name for field in fields(Sensor))


def checked_span(name: str, span: Any) -> int | timedelta | None:
    """`span`, if it is None, a number of samples or a duration."""
    if span is None or (isinstance(span, timedelta) and span > timedelta(0)):
        return span
    if isinstance(span, numbers.Integral) and not isinstance(span, bool) and int(span) > 0:
        return int(span)
    raise InputError(f"{name} must be a whole number of samples or a duration, above zero, not {span!r}")


def checked_sensors(sensors: Any) -> dict[str, Sensor]:
    """Sensors, or dicts of their fields, by the text of each name: the node 7 finds a file's row "7"."""
    if sensors is not None and not isinstance(sensors, Mapping):
        raise InputError(
            f"sensors must be a dict from name to Sensor, not {type(sensors).__name__}; "
            "streamgl.connectors.sensor_table.read_sensors makes one from a file"
        )
    table = {}
    for name, known in (sensors or {}).items():
        try:
            table[str(name)] = known if isinstance(known, Sensor) else _from_fields(known)
        except InputError as error:
            raise InputError(f"sensor {name!r}: {error}") from None
    return table


def positions(sensors: Mapping[str, Sensor]) -> dict[str, tuple[float, float]]:
    """(x, y) of each sensor that has a position. Degrees are projected to kilometres.

    >>> positions({"a": Sensor(lat=0, lon=1), "b": Sensor(lat=0), "c": Sensor(x=3, y=4)})
    {'a': (111.2, 0.0), 'c': (3.0, 4.0)}
    """
    latitudes = [sensor.lat for sensor in sensors.values() if sensor.lat is not None]
    squeeze = math.cos(math.radians(statistics.median(latitudes or [0.0])))
    placed = {}
    for name, sensor in sensors.items():
        if sensor.x is not None and sensor.y is not None:
            placed[name] = sensor.x, sensor.y
        elif sensor.lon is not None and sensor.lat is not None:
            placed[name] = _KM_A_DEGREE * squeeze * sensor.lon, _KM_A_DEGREE * sensor.lat
    return placed


def _from_fields(known: Any) -> Sensor:
    if not isinstance(known, Mapping):
        raise InputError(f"expected a Sensor or a dict of its fields, not {known!r}")
    if unknown := [key for key in known if key not in FIELDS]:
        raise InputError(f"{unknown[0]!r} is not one of {', '.join(FIELDS)}")
    # A dataframe's `to_dict("index")` gives NaN for an empty cell.
    return Sensor(**{key: value for key, value in known.items() if value == value})
