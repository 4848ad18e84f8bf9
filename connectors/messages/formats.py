"""The bytes of a message become records. Line protocol and SenML take the form that Telegraf gives JSON."""

import json
from typing import Any, TypeAlias

import orjson

Record: TypeAlias = dict[Any, Any]

MAX_DEPTH = 16

_DIGITS = bytes(ord("0") if chr(byte) in "0123456789" else ord(" ") for byte in range(256))
_LONG_NUMBER = b"0" * 20
_SENML_LABELS = {"bn", "bt", "bu", "bv", "bs", "bver", "n", "u", "v", "vs", "vb", "vd", "s", "t", "ut"}
_SENML_VERSION = 10
_SENML_ABSOLUTE = 2**28  # a smaller time counts from now


class Age(float):
    """A time in seconds from the message's own."""


def parse_message(message: bytes) -> Record | list[Record]:
    """The record in `message`, or its several readings. A ValueError says what is wrong with it.

    It may be a JSON object, a batch of Telegraf's, a pack of SenML, or lines of InfluxDB's line protocol.

    >>> parse_message(b"air,room=hall warm=21.5 1772366400")
    [{'name': 'air', 'tags': {'room': 'hall'}, 'fields': {'warm': 21.5}, 'timestamp': 1772366400}]
    """
    if not message.lstrip().startswith((b"{", b"[")):
        return _not_json(message)
    content = parse_json(message)
    if type(content) is dict:
        batch = content.get("metrics")
        if len(content) > 1 or type(batch) is not list:
            return content
        content = batch
    if all(type(part) is list for part in content):  # a list for each device
        content = [record for part in content for record in part]
    if not content or any(type(record) is not dict for record in content):
        raise ValueError("not a JSON object")
    return _resolved(content) if _is_senml(content) else list(content)


def parse_json(message: bytes) -> Any:
    """What the JSON in `message` says, or a ValueError.

    >>> parse_json(b'{"id": 89011703278520012345, "roof": NaN}')
    {'id': 89011703278520012345, 'roof': nan}
    """
    reason = "a number too long"
    try:
        content = orjson.loads(message)
        if not has_long_number(message):
            return content
    except orjson.JSONDecodeError as error:
        reason = error.msg
    try:
        content = json.loads(message)  # takes the bare NaN and Infinity that Python producers write
        json.dumps(content, ensure_ascii=False).encode()  # but also half surrogates, which cannot be written
    except (ValueError, RecursionError):
        raise ValueError(f"not valid JSON: {reason}") from None
    return content


def has_long_number(text: bytes) -> bool:
    """Whether `text` may have an id that orjson would round, as it does past 64 bits."""
    return _LONG_NUMBER in text.translate(_DIGITS)


def flatten(fields: Record, prefix: str = "", depth: int = 1) -> Record:
    """`fields` with nested objects spread out under dotted paths."""
    if depth > MAX_DEPTH:
        raise ValueError(f"nested deeper than the limit of {MAX_DEPTH}")
    flat = {}
    for key, value in fields.items():
        if type(value) is dict:
            flat.update(flatten(value, f"{prefix}{key}.", depth + 1))
        else:
            flat[f"{prefix}{key}" if prefix else key] = value
    return flat


def _not_json(message: bytes) -> list[Record]:
    if message.startswith(b"\0") and len(message) >= 5:
        raise ValueError(
            f"Avro or JSON framed for a schema registry (schema id {int.from_bytes(message[1:5])}): "
            "give --schema-registry URL or --schema FILE"
        )
    try:
        text = message.decode()
    except UnicodeError:
        text = "\0"
    if not "".join(text.split()).isprintable():
        raise ValueError("not valid JSON, but binary. If it is Avro, give --schema FILE")
    if "=" not in text:
        parse_json(message)
        raise ValueError("not a JSON object")
    from line_protocol_parser import LineFormatError, parse_line

    try:
        points = list(filter(None, (parse_line(line) for line in text.split("\n") if line.strip())))
    except LineFormatError as error:
        raise ValueError(f"not valid JSON, nor line protocol: {error}") from None
    return [
        {
            "name": point["measurement"],
            "tags": point["tags"],
            "fields": point["fields"],
            "timestamp": point["time"],
        }
        for point in points
    ]


def _is_senml(pack: list[Record]) -> bool:
    """A pack may have labels of its maker's own, but only a base field tells it from other JSON then."""
    name = next((record[key] for record in pack[:2] for key in ("bn", "n") if key in record), None)
    labels = {key for record in pack[:2] for key in record if not key.endswith("_")}
    return type(name) is str and (labels <= _SENML_LABELS or not labels.isdisjoint(("bn", "bt")))


def _resolved(pack: list[Record]) -> list[Record]:
    """The numeric readings of a SenML pack, with the base fields applied as RFC 8428 says."""
    base: Record = {"bn": "", "bt": 0, "bv": 0, "bs": 0, "bu": None, "bver": _SENML_VERSION}
    readings = []
    try:
        for record in pack:
            base.update((key, value) for key, value in record.items() if key in base)
            if base["bver"] > _SENML_VERSION or any(key.endswith("_") for key in record):
                raise ValueError("SenML of a later version, or with a field that must be understood")
            if (kind := next((key for key in ("v", "s") if key in record), None)) is None:
                continue
            time, unit = base["bt"] + record.get("t", 0), record.get("u", base["bu"])
            reading = {
                "name": base["bn"] + record.get("n", ""),
                "fields": {"value": base[f"b{kind}"] + record[kind]},
            }
            reading["timestamp"] = time if time >= _SENML_ABSOLUTE else Age(time)
            # Where records have no names of their own, their units alone tell them apart.
            readings.append(reading | ({"unit": unit} if "n" in record else {"tags": {"unit": unit}}))
    except TypeError:
        raise ValueError("not valid SenML: a name must be text, and a value or a time a number") from None
    return readings
