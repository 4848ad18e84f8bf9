"""Messages, as lines of a file or as a broker's values, become blocks."""

import json
import math
import struct
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import groupby
from numbers import Real
from operator import itemgetter
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import orjson

from streamgl.connectors.blocks import (
    BLOCK_CELLS,
    MAX_NODES,
    Block,
    Codebook,
    Readings,
    Samples,
    blank_out,
    device_readings,
)
from streamgl.connectors.layout import MAX_LINE_BYTES, Layout
from streamgl.connectors.notes import listing, quote
from streamgl.connectors.schema.fields import Plan, Planner
from streamgl.inputs.numbers import BLANKS
from streamgl.inputs.timestamps import parse_time

Message: TypeAlias = bytes | dict[Any, Any] | None

MAX_DEPTH = 16
_ZERO, _ONE = struct.pack("d", 0), struct.pack("d", 1)


class Reject(NamedTuple):
    """A message, or a field of one, that could not be used: the message's position in the batch, and why."""

    position: int
    reason: str


def parse_json(message: bytes) -> Any:
    """What the JSON in `message` says, or a ValueError."""
    try:
        return orjson.loads(message)
    except orjson.JSONDecodeError as error:
        try:
            fields = json.loads(message)  # takes the bare NaN and Infinity that Python producers write
            orjson.dumps(fields)  # but also half surrogate pairs, which could never be written out again
        except (ValueError, TypeError, RecursionError):
            raise ValueError(f"not valid JSON: {error.msg}") from None
        return fields


class Decoder:
    """Turns JSON messages into blocks. What a message gives never depends on the messages around it.

    With `guess`, a message's values as well as its names tell times and indexes from readings. That is for
    sources such as Kafka, which have no first rows to settle the layout by. With `optional_time`, a message
    may lack the field that the layout names as the time.

    >>> blocks, rejects = Decoder(Layout()).decode([b'{"roof": 21.5, "hall": null}', b"[1]"])
    >>> blocks[0].nodes, blocks[0].values.tolist(), rejects
    (('roof', 'hall'), [[21.5, nan]], [Reject(position=1, reason='not a JSON object')])
    """

    def __init__(
        self,
        layout: Layout,
        max_bytes: int = MAX_LINE_BYTES,
        guess: bool = False,
        optional_time: bool = False,
        parser: Callable[[bytes], Any] = parse_json,
    ) -> None:
        self._parser = parser
        self.layout = layout
        self._needs_time = layout.time is not None and not optional_time
        self._max_bytes = max_bytes
        self._nested = any("." in str(path) for path in (layout.time or "", *layout.values))
        self._planner = Planner(layout, guess)
        self._gaps: list[Reject] | None = None

    def decode(
        self,
        messages: Sequence[Message],
        default_times: Sequence[float] | None = None,
        gaps: list[Reject] | None = None,
    ) -> tuple[list[Block], list[Reject]]:
        """The blocks that `messages` hold, in order, and the messages that were of no use.

        A message may also be a dict. One with no time of its own takes that of `default_times`.

        Given a list of `gaps`, a field that is no number is noted there, and the message's other readings are
        kept. Without one the message is rejected, so that nothing is ever lost unseen.
        """
        self._gaps = gaps
        rejects: list[Reject] = []
        blocks: list[Block]
        if self.layout.node is None:
            blocks = [*_samples(self._each(self._read_sample, messages, default_times, rejects))]
        else:
            columns = self._regular_devices(messages, default_times) or list(
                zip(*self._each(self._read_device, messages, default_times, rejects), strict=True)
            )
            blocks = [self._readings(*columns)] if columns else []
        for block in blocks:
            blank_out(block.values, self.layout)
        return blocks, rejects

    def parse(self, message: bytes | None) -> dict[str, Any]:
        """The object in `message`, or a ValueError that says what is wrong with it."""
        if not message:
            raise ValueError("an empty message or tombstone")
        if len(message) > self._max_bytes:
            raise ValueError(f"larger than the limit of {self._max_bytes:,} bytes")
        fields = self._parser(message)
        if type(fields) is not dict:
            raise ValueError("not a JSON object")
        return fields

    def describe(self, message: bytes, fallback: str) -> str:
        """What a usable message is taken to mean. `fallback` says what serves as the time if it has none."""
        return self._planner.describe(flatten(self.parse(message)), fallback)

    def _each(
        self,
        read: Callable[[dict[str, Any], float | None, int], tuple[Any, ...]],
        messages: Sequence[Message],
        default_times: Sequence[float] | None,
        rejects: list[Reject],
    ) -> list[tuple[Any, ...]]:
        rows = []
        for position, message in enumerate(messages):
            try:
                fields = message if isinstance(message, dict) else self.parse(message)
                rows.append(
                    read(fields, None if default_times is None else default_times[position], position)
                )
            except (ValueError, OverflowError) as error:
                rejects.append(Reject(position, str(error)))
        return rows

    def _regular_devices(self, messages: Any, default_times: Sequence[float] | None) -> list[Any] | None:
        """What `_read_device` would give, as columns and with no Python loop, unless any message is odd."""
        try:
            if max(map(len, messages)) > self._max_bytes:
                return None
            records = list(map(orjson.loads if self._parser is parse_json else self._parser, messages))
            if set(map(type, records)) != {dict} or len(set(map(len, records))) > 1:
                return None
            plan = self._planner.plan_for(flatten(records[0]))
            if not self._planner.is_shared(partial(_column, records)):
                return None
            devices, *values = (_column(records, path) for path in (plan.node, *plan.values))
            stamps = [] if plan.time is None else _column(records, plan.time)
            if not {*map(type, devices)} <= {str, int} or "" in devices or bool in {*map(type, stamps)}:
                return None
            if not all({*map(type, column)} <= {float, int, type(None)} for column in values):
                return None
            time_of = {stamp: parse_time(stamp, self.layout.time_format) for stamp in set(stamps)}
        except (ValueError, TypeError, KeyError):
            return None
        times = list(map(time_of.__getitem__, stamps)) or default_times
        if times is None or any(map(math.isnan, time_of.values())):
            return None
        return [devices, times, *values]

    def _read_sample(self, fields: dict[str, Any], default_time: float | None, at: int) -> tuple[Any, ...]:
        plan = self._planner.plan_for(fields)
        packed = None if self._nested else _pack_plain(plan, fields)
        if packed is None:
            fields = flatten(fields)
            plan = self._planner.plan_for(fields, has_text=True)
            packed = _pack_plain(plan, fields)
        if plan.unasked_node is not None:
            name = quote(plan.unasked_node)
            raise ValueError(
                f"this looks like long format, one reading a message: give --node {name}, --value FIELD and "
                f"--interval DURATION. If it is not, --ignore {name}"
            )
        if not plan.values:
            raise ValueError(f"no readings among the fields [{listing(fields, 12)}]")
        time = self._time(fields, plan, default_time)
        if packed is not None:
            return plan.values, packed, time
        numbers = self._numbers(fields, plan, at)
        return tuple(numbers), struct.pack(f"{len(numbers)}d", *numbers.values()), time

    def _read_device(self, fields: dict[str, Any], default_time: float | None, at: int) -> tuple[Any, ...]:
        if dict in map(type, fields.values()):
            fields = flatten(fields)
        plan = self._planner.plan_for(fields)
        if plan.node not in fields:
            raise ValueError(f"no field {plan.node!r} to name the node; it has {listing(fields, 12)}")
        device = fields[plan.node]
        if type(device) is float and device.is_integer():
            device = int(device)
        if type(device) not in (str, int) or device == "":
            raise ValueError(f"no text or whole number in the field {plan.node!r} to name the node")
        time = self._time(fields, plan, default_time)
        if time is None:
            raise ValueError("no time; name its field with --time")
        if not any(map(fields.__contains__, plan.values)):
            raise ValueError(f"no field {plan.values[0]!r}; it has {listing(fields, 12)}")
        numbers = self._numbers(fields, plan, at)
        return device, time, *(numbers.get(name, math.nan) for name in plan.values)

    def _readings(self, devices: Sequence[str | int], times: Sequence[float], *columns: Any) -> Readings:
        code = {device: index for index, device in enumerate(dict.fromkeys(devices))}
        codes = np.fromiter(map(code.__getitem__, devices), np.int64, len(devices))
        return device_readings(
            self.layout, list(map(str, code)), codes, np.array(columns, float).T, np.array(times, float)
        )

    def _time(self, fields: dict[str, Any], plan: Plan, default: float | None) -> float | None:
        written = None if plan.time is None else fields.get(plan.time)
        if written is None:
            if self._needs_time and default is None:
                raise ValueError(f"no time in the field {plan.time!r}; it has {listing(fields, 12)}")
            return default
        time = parse_time(written, self.layout.time_format)
        if math.isnan(time):
            raise ValueError(f"{quote(written)} in the field {plan.time!r} is not a time; see --time-format")
        return time

    def _numbers(self, fields: dict[str, Any], plan: Plan, at: int) -> dict[str, float]:
        """The readings by name. A field that is no number is left out, so that text never becomes a node."""
        numbers, faults = {}, []
        for name in plan.values:
            try:
                numbers[name] = (
                    value if type(value := fields.get(name)) is float else self._number(value, name)
                )
            except (ValueError, OverflowError) as error:
                faults.append(Reject(at, str(error)))
        if faults:
            blank_out(rest := np.array([*numbers.values()]), self.layout)
            fewest = 2 if plan.node is None else 1  # a whole sample without a pair says nothing of the graph
            if self._gaps is None or np.isfinite(rest).sum() < fewest:
                raise ValueError(faults[0].reason)
            self._gaps += faults
        return numbers

    def _number(self, value: Any, name: str) -> float:
        if isinstance(value, Real) and not isinstance(value, bool):
            return float(value)
        if value is None or value in self.layout.missing:
            return math.nan
        if isinstance(value, str):
            with suppress(ValueError):
                return math.nan if value.strip() in BLANKS else float(value)
        raise ValueError(
            f"{quote(value)} in the field {quote(name)} is not a number; see --ignore and --missing"
        )


def flatten(fields: dict[str, Any], prefix: str = "", depth: int = 1) -> dict[str, Any]:
    """`fields` with nested objects spread out under dotted paths."""
    if depth > MAX_DEPTH:
        raise ValueError(f"nested deeper than the limit of {MAX_DEPTH}")
    flat = {}
    for key, value in fields.items():
        if type(value) is dict:
            flat.update(flatten(value, f"{prefix}{key}.", depth + 1))
        else:
            flat[prefix + key if prefix else key] = value
    return flat


def _column(records: list[dict[str, Any]], path: Any) -> list[Any]:
    column: Iterable[Any] = records
    for key in [path] if path in records[0] else path.split("."):
        column = map(itemgetter(key), column)
    return list(column)


def _pack_plain(plan: Plan, fields: dict[str, Any]) -> bytes | None:
    """The readings as doubles if all are plain numbers or null, which is the usual case and quick."""
    readings = plan.pick(fields)
    try:
        packed = plan.pack(*readings)
    except struct.error:
        try:
            packed = plan.pack(*[math.nan if reading is None else reading for reading in readings])
        except struct.error:
            return None
    # True and False pack as well.
    return None if (_ONE in packed or _ZERO in packed) and bool in map(type, readings) else packed


def _samples(rows: list[tuple[Any, ...]]) -> Iterator[Samples]:
    """Blocks over the union of the rows' nodes, so that messages with differing keys still share one."""
    for timed, stretch in groupby(rows, lambda row: row[2] is not None):
        codebook = Codebook()
        parts: list[Any] = []
        times: list[float] = []
        for nodes, alike in groupby(stretch, itemgetter(0)):
            width = len(codebook.nodes) + len(nodes)
            if parts and (len(times) * width > BLOCK_CELLS or width > MAX_NODES):
                yield _assemble(codebook, parts, times, timed)
                codebook, parts, times = Codebook(), [], []
            _, packed, stamps = zip(*alike, strict=True)
            parts.append((len(times), codebook.encode(nodes), np.frombuffer(b"".join(packed))))
            times += stamps
        yield _assemble(codebook, parts, times, timed)


def _assemble(codebook: Codebook, parts: list[Any], times: list[float], timed: bool) -> Samples:
    values = np.full((len(times), len(codebook.nodes)), math.nan)
    for start, columns, readings in parts:
        values[start : start + len(readings) // len(columns), columns] = readings.reshape(-1, len(columns))
    return Samples(codebook.nodes, values, np.array(times, float) if timed else None)
