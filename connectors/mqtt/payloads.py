"""A payload is read as a Kafka value is, with the device that its topic names as one more field."""

import re
from typing import Any

from streamgl.connectors.messages import parse_message
from streamgl.connectors.mqtt.config import TOPIC_FIELD

_BARE = re.compile(rb'\s*"?([\w.,+-]+)"?\s*')
_SWITCH = {"on": 1.0, "true": 1.0, "off": 0.0, "false": 0.0}


class Payload(bytes):
    """Carries its device through the decoder to `parse_payload`."""

    device: str


def parse_payload(payload: Payload) -> Any:
    """A bare number, or the state of a switch, stands for `{"value": ...}`."""
    if bare := _BARE.fullmatch(payload):
        text = bare[1].decode()
        return {TOPIC_FIELD: payload.device, "value": _SWITCH.get(text.lower(), text)}
    content = parse_message(bytes(payload))
    for record in content if isinstance(content, list) else [content]:
        record[TOPIC_FIELD] = ".".join([payload.device, *_series(record)])
    return content


def _series(record: dict[str, Any]) -> list[str]:
    """What names a record of Telegraf's form, which line protocol and SenML take too, within its device."""
    if "name" not in record or not isinstance(record.get("fields"), dict):
        return []
    tags = sorted(tags.items()) if isinstance(tags := record.get("tags"), dict) else []
    return [str(part) for part in (record["name"], *(value for _, value in tags)) if part not in (None, "")]
