"""Avro, and JSON framed for a schema registry, become plain JSON, which is then read like any other.

A framed message begins with a zero byte and its schema's id in four more.
"""

import io
import json
import math
import os
import time
from collections.abc import Callable, Iterable
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import orjson

from streamgl.connectors.messages.registry import Registry, RegistryError
from streamgl.errors import InputError

Reader: TypeAlias = Callable[[bytes], bytes]  # a message's body to JSON, or a ValueError

_FRAME = 5
_SINGLE_OBJECT = b"\xc3\x01"  # Avro's own framing; a fingerprint of 8 bytes follows
_RETRY_SECONDS = 1.0
_ASKING_SECONDS = 0.2  # at a stretch
_UNKNOWN_SECONDS = 60.0  # for which an id is taken to be unknown without asking again


class SchemaFile:
    """Reads messages, framed or bare, that were all written with the Avro schema or JSON Schema at `path`."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        try:
            schema = json.loads(Path(path).read_bytes())
            is_json = isinstance(schema, dict) and ("$schema" in schema or schema.get("type") == "object")
            self._avro = None if is_json else _avro_reader(schema, {})
        except ValueError as error:
            raise InputError(f"{path}: {error}") from None
        self._header: bytes | None = None  # that of the first message read

    def to_json(self, message: bytes) -> bytes:
        size = _FRAME if is_framed(message) else 10 if message.startswith(_SINGLE_OBJECT) else 0
        if self._avro is None:
            return message[size:]
        # Bare Avro can begin like a header, so the form that has fitted before goes first.
        first, second = (0, size) if self._header == b"" else (size, 0)
        try:
            header, text = message[:first], self._avro(message[first:])
        except ValueError:
            header, text = message[:second], self._avro(message[second:])
        if header and self._header and header != self._header:  # its fields may lie in another order
            raise ValueError("written with another schema than those before it; give --schema-registry")
        self._header = self._header or header
        return text


class RegisteredSchemas:
    """Reads each message with the schema that it names. Call `want`, then `fetch` until done, then read."""

    def __init__(self, registry: Registry) -> None:
        _fastavro()
        self.registry = registry
        self._readers: dict[int, Reader] = {}
        self._wanted: dict[int, float] = {}  # with when to ask again, for those that were not found once
        self._unknown: set[int] = set()
        self._forget_at = self._retry_at = -math.inf

    def want(self, messages: Iterable[bytes | None]) -> None:
        if (now := time.monotonic()) > self._forget_at:
            self._unknown, self._forget_at = set(), now + _UNKNOWN_SECONDS
        for number in map(_schema_id, {each[:_FRAME] for each in messages if each and is_framed(each)}):
            if number >= 0 and number not in self._readers and number not in self._unknown:
                self._wanted.setdefault(number, -math.inf)

    def fetch(self) -> bool:
        """Ask for wanted schemas, and tell whether all are settled. May raise `RegistryError`."""
        started = time.monotonic()
        for number, due in list(self._wanted.items()):
            if not self._retry_at <= (now := time.monotonic()) < started + _ASKING_SECONDS:
                break
            if now >= due:
                self._ask(number, is_last=due > -math.inf)
        return not self._wanted

    def to_json(self, message: bytes) -> bytes:
        if not is_framed(message):
            return message
        if (reader := self._readers.get(_schema_id(message))) is None:
            raise ValueError(f"the schema registry has no schema with its id, {_schema_id(message)}")
        return reader(message[_FRAME:])

    def _ask(self, number: int, is_last: bool) -> None:
        try:
            if (entry := self.registry.by_id(number)) is not None:
                self._readers[number] = self._reader(entry, {})
            elif is_last:
                self._unknown.add(number)
            else:  # a replica may not have heard of a new schema yet
                self._wanted[number] = time.monotonic() + _RETRY_SECONDS
                return
        except RegistryError:
            self._retry_at = time.monotonic() + _RETRY_SECONDS
            raise
        except (ValueError, RecursionError) as error:
            self._readers[number] = partial(_refuse, f"its schema, {number}, cannot be used: {error}")
        del self._wanted[number]

    def _reader(self, entry: dict[str, Any], named: dict[str, Any]) -> Reader:
        """`named` gathers the types that a schema takes from others."""
        if (kind := entry.get("schemaType") or "AVRO") == "JSON":
            return bytes
        if kind != "AVRO":
            raise ValueError(f"it is {kind}, and only Avro and JSON are read")
        for reference in entry.get("references") or ():
            if reference["name"] not in named:
                if (other := self.registry.by_subject(reference["subject"], reference["version"])) is None:
                    raise ValueError(f"the registry lacks {reference['name']}, which it refers to")
                self._reader(other, named)
        return _avro_reader(json.loads(entry["schema"]), named)


def is_framed(message: bytes) -> bool:
    return len(message) >= _FRAME and message[0] == 0


def _schema_id(message: bytes) -> int:
    return int.from_bytes(message[1:_FRAME], signed=True)


def _refuse(reason: str, _body: bytes) -> bytes:
    raise ValueError(reason)


def _fastavro() -> Any:
    try:
        import fastavro
    except ImportError:
        raise InputError('Avro needs fastavro: run `pip install ".[avro]"` in streamgl') from None
    return fastavro


def _avro_reader(schema: Any, named: dict[str, Any]) -> Reader:
    fastavro = _fastavro()
    try:
        parsed = fastavro.parse_schema(schema, named)
    except Exception as error:  # fastavro raises whatever it runs into
        raise ValueError(f"not an Avro schema ({error})") from None

    def read(body: bytes) -> bytes:
        stream = io.BytesIO(body)
        try:
            text = orjson.dumps(fastavro.schemaless_reader(stream, parsed), _plain)
        except Exception:
            raise ValueError("not Avro that fits the schema") from None
        if stream.tell() != len(body):
            raise ValueError("not Avro that fits the schema: bytes are left over")
        return text

    return read


def _plain(value: Any) -> float | str:
    """What stands in JSON for a decimal, or for bytes. Times are written as ISO 8601."""
    return float(value) if isinstance(value, Decimal) else f"0x{value.hex()}"
