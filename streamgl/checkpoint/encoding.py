"""A state as bytes. docs/reference.md gives the layout."""

import json
import math
import os
import struct
import zlib
from collections.abc import Iterator
from datetime import timedelta
from typing import Any, BinaryIO

import numpy as np

from streamgl.checkpoint.migrations import VERSION, State, upgraded
from streamgl.errors import CheckpointError

_MAGIC = b"STREAMGL"
_PREAMBLE = struct.Struct("<8sIQ")
_CHECKSUM = struct.Struct("<I")
_CHUNK = 1 << 22


def serialise(state: State) -> Iterator[bytes | memoryview]:
    arrays: list[np.ndarray[Any, Any]] = []
    header = json.dumps(_flatten(state, arrays), separators=(",", ":")).encode()
    checksum = 0
    preamble = _PREAMBLE.pack(_MAGIC, VERSION, len(header))
    parts: list[bytes | memoryview] = [preamble, header]
    parts += (array.reshape(-1).view(np.uint8).data for array in arrays)
    for part in parts:
        checksum = zlib.crc32(part, checksum)
        yield part
    yield _CHECKSUM.pack(checksum)


def deserialise(file: BinaryIO, name: str) -> State:
    preamble = file.read(_PREAMBLE.size)
    if len(preamble) < _PREAMBLE.size or not preamble.startswith(_MAGIC):
        raise CheckpointError(f"{name} is not a streamgl checkpoint, or its start is damaged")
    if not _is_intact(file):
        raise CheckpointError(f"{name} is damaged or cut short: its checksum does not match")
    _, version, header_size = _PREAMBLE.unpack(preamble)
    if version > VERSION:
        raise CheckpointError(f"{name} has format version {version}; this streamgl reads up to {VERSION}")
    file.seek(_PREAMBLE.size)
    state: State = _restore(json.loads(file.read(header_size)), file)
    return upgraded(state, version)


def _is_intact(file: BinaryIO) -> bool:
    end = file.seek(-_CHECKSUM.size, os.SEEK_END)
    (expected,) = _CHECKSUM.unpack(file.read())
    file.seek(0)
    checksum = 0
    for start in range(0, end, _CHUNK):
        checksum = zlib.crc32(file.read(min(_CHUNK, end - start)), checksum)
    return bool(checksum == expected)


def _flatten(value: Any, arrays: list[np.ndarray[Any, Any]]) -> Any:
    """JSON for `value`: scalars and lists as they are, anything else as {kind: content}."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list):
        return [_flatten(item, arrays) for item in value]
    if isinstance(value, tuple):
        return {"tuple": [_flatten(item, arrays) for item in value]}
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return {"dict": {key: _flatten(item, arrays) for key, item in value.items()}}
    if isinstance(value, timedelta):
        return {"timedelta": [value.days, value.seconds, value.microseconds]}
    if isinstance(value, bytes):
        arrays.append(np.frombuffer(value, np.uint8))
        return {"bytes": len(value)}
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        arrays.append(np.ascontiguousarray(value))
        return {"array": [value.dtype.str, value.shape]}
    raise CheckpointError(
        f"cannot save {value!r} ({type(value).__name__}); name nodes with text, numbers or tuples of them"
    )


def _restore(value: Any, file: BinaryIO) -> Any:
    """The inverse of `_flatten`. Arrays follow the header in the order in which it mentions them."""
    if isinstance(value, list):
        return [_restore(item, file) for item in value]
    if not isinstance(value, dict):
        return value
    match value:
        case {"tuple": items}:
            return tuple(_restore(items, file))
        case {"dict": items}:
            return {key: _restore(item, file) for key, item in items.items()}
        case {"timedelta": parts}:
            return timedelta(*parts)
        case {"bytes": size}:
            return file.read(size)
        case {"array": [dtype, shape]} if np.dtype(dtype).kind in "biuf":
            array = np.empty(math.prod(shape), dtype)
            file.readinto(array.view(np.uint8).data)  # type: ignore[attr-defined]
            return array.reshape(shape)
    raise CheckpointError(f"the checkpoint holds an entry of an unknown kind: {list(value)}")
