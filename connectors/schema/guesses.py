"""What one name and one value show, which is all that there is to judge a message by.

Only what is unambiguous is kept from the sensors, so that none comes and goes with its value.
"""

import math
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from streamgl.connectors.layout import names_time
from streamgl.inputs.numbers import is_number
from streamgl.inputs.timestamps import parse_time

_DEVICE = r"(node|sensor|device|station|mote)"
_ID_NAME = re.compile(rf"(.*[ _.-])?{_DEVICE}?id", re.IGNORECASE)
_COUNTER_NAME = re.compile(r"(.*\.)?(idx|index|seq(uence)?([ _-]?(n[or]|num(ber)?))?)", re.IGNORECASE)
# A running total such as `uptime` may grow as large as an epoch time.
_TIME_LIKE = re.compile(r"(?<!up)(?<!run)time|date|_at$|[._]ts$|^(t|sec|seconds?)$", re.IGNORECASE)


def is_plainly_time(name: str) -> bool:
    return names_time(name) and name.strip().lower() != "ts"  # which is also a surface temperature


@lru_cache(maxsize=256)
def is_time_like(name: str) -> bool:
    return names_time(name) or _TIME_LIKE.search(name) is not None


def names_device(name: str) -> bool:
    return re.fullmatch(rf"{_DEVICE}([ _-]?(id|name))?", name, re.IGNORECASE) is not None


def names_id(name: str) -> bool:
    """Whether a field of this name, or dotted path, identifies or counts messages or their senders."""
    return bool(_ID_NAME.fullmatch(name) or _COUNTER_NAME.fullmatch(name))


def is_word(value: Any) -> bool:
    return isinstance(value, str) and not is_number(value)


def is_recent(value: Any, time_format: str | None = None) -> bool:
    """Whether `value`, read as a time, lies between the years 2000 and 2100."""
    is_small = type(value) in (int, float) and value < 1e8  # as most readings are, and this is quick to see
    return not is_small and 9.4e8 < parse_time(value, time_format) < 4.1e9


def holds_time(name: str, value: Any, time_format: str | None) -> bool:
    """Whether `value` is a date, or a recent epoch time under a name that suggests one."""
    if is_word(value):
        return not math.isnan(parse_time(value, time_format))
    return is_recent(value, time_format) and is_time_like(str(name))


def device_field(numbers: Sequence[str], labels: Sequence[str]) -> str | None:
    """The label that names the sensor, if this is one reading of long format and not a whole sample."""
    names = [str(name).lower() for name in numbers]
    devices = [label for label in labels if names_device(str(label))]
    if names == ["value"]:
        devices += [label for label in labels if not _COUNTER_NAME.fullmatch(str(label))]
    return devices[0] if devices and (len(names) == 1 or "value" in names) else None
