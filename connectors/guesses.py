"""What a field holds, where there is one message to judge by and not the first rows of a table.

The rules are a table's, asked of `Column`. One message cannot show that a field rises, so where a table would
need that, the field is taken to rise: losing a sensor called `t` does less harm than learning a clock.
"""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, Literal, TypeAlias

from streamgl.connectors.cells import is_number
from streamgl.connectors.column import Column
from streamgl.connectors.timestamps import parse_time

# What a name suggests: `t` is a clock, `created_at` a stamp, `id` a counter, and `node` a device.
Doubt: TypeAlias = Literal["clock", "stamp", "counter", "device"]
Guess: TypeAlias = Literal["time", "clock", "counter", "device", "word"]

_LONGEST_NAME = 100
_PLAIN = Column(1, "", ["0.5"])


def doubt_about(name: str) -> Doubt | None:
    """What a field of this name may hold in place of a reading."""
    return _doubt_about(name) if len(name) <= _LONGEST_NAME else None


@lru_cache(maxsize=1 << 16)
def _doubt_about(name: str) -> Doubt | None:
    rising = Column(0, name, ["1"])
    if rising.counts_rows(_PLAIN):
        return "clock" if rising.counts_time(_PLAIN) else "counter"
    if rising.names_devices((), n_others=1):
        return "device"
    return "stamp" if Column(0, name, ["1700000000"]).counts_rows(_PLAIN) else None


def guess(doubt: Doubt | None, value: Any, time_format: str | None) -> Guess | None:
    """What `value` is, under a name that raises `doubt`. None if nothing speaks against a reading."""
    if isinstance(value, str) and not is_number(value):
        if doubt in ("counter", "device"):
            return doubt
        if not math.isnan(parse_time(value, time_format)):
            return "time"
        return "clock" if doubt == "clock" else "word"
    if doubt is None or isinstance(value, dict):
        return None
    if doubt in ("counter", "device"):
        return doubt if value is None or str(value).removesuffix(".0").isdecimal() else None
    if is_recent_time(value):
        return "time"
    return "clock" if doubt == "clock" else None


def is_recent_time(value: Any) -> bool:
    """Whether `value` could be a time of this century."""
    is_small = type(value) in (int, float) and value < 1e8  # as most readings are, and this is quick to see
    return not is_small and Column(0, "", [str(value)]).is_recent()


def device_field(readings: Sequence[str], guesses: Mapping[str, Guess]) -> str | None:
    """The field that names the sensor, if this is one reading of long format and not a whole sample."""
    numbers = [name.lower() for name in readings if name not in guesses]
    labels: tuple[Guess, ...] = ()
    if numbers == ["value"]:
        labels = ("device", "word", "counter")
    elif len(readings) == 1 or "value" in numbers:
        labels = ("device",)
    return next((name for label in labels for name in guesses if guesses[name] == label), None)
