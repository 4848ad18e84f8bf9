"""Messages become blocks, whether they are a broker's values, the lines of a file, or dicts."""

from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from itertools import compress
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import orjson

from streamgl.arrays import Flags, Floats, Ints
from streamgl.checkpoint import State
from streamgl.connectors.blocks import BLOCK_CELLS, MAX_NODES, Block
from streamgl.connectors.layout import MAX_LINE_BYTES, Layout
from streamgl.connectors.messages.formats import Age, Record, flatten, has_long_number, parse_message
from streamgl.connectors.messages.records import Records, keys_of
from streamgl.connectors.notes import Notes, listing
from streamgl.connectors.schema.column import ENOUGH_ROWS
from streamgl.connectors.schema.pooling import Labels, PoolingError
from streamgl.connectors.schema.reader import BAD_CELLS, Reader, Rows
from streamgl.connectors.schema.roles import SENSOR, TIME, WAITING, Roles
from streamgl.connectors.schema.timing import Table
from streamgl.errors import InputError

Message: TypeAlias = bytes | dict[Any, Any] | None
Parser: TypeAlias = Callable[[Any], Record | list[Record]]

_JUDGED_AGAIN = 100  # records
_SCANNED_FROM = 1 << 14  # bytes in a batch


class Reject(NamedTuple):
    """A message, or a field of one, that could not be used: its `position` in the batch, and the `reason`.

    >>> Decoder(Layout()).decode([b"[1]"])[1]
    [Reject(position=0, reason='not a JSON object')]
    """

    position: int
    reason: str


class _Batch(NamedTuple):
    """The records of some messages, and where what is wrong with those is noted."""

    records: list[Record]  # none, if the messages were scanned
    origins: Ints  # the position of each record's message
    defaults: Floats | None  # and its default time
    reasons: dict[int, str]
    gaps: list[Reject] | None

    def only(self, rows: Flags) -> "_Batch":
        defaults = None if self.defaults is None else self.defaults[rows]
        return _Batch([*compress(self.records, rows)], self.origins[rows], defaults, self.reasons, self.gaps)


class Decoder:
    """Turns messages into blocks, by a `layout`. No message makes it raise.

    Its fields are judged as the columns of a file are, by the first batch in which each comes. So it has a
    state, which belongs in a checkpoint. `guess` has no effect.

    A message may have `max_bytes`. `parser` turns it into a dict, or a list of them for several readings, or
    raises ValueError. Single readings are rejected unless they are going to be `aligned`.

    >>> blocks, _ = Decoder(Layout()).decode([b'{"roof": 21.5, "hall": 19}', b'{"roof": null, "hall": 20}'])
    >>> blocks[0].nodes, blocks[0].values.tolist()
    (('roof', 'hall'), [[21.5, 19.0], [nan, 20.0]])
    """

    def __init__(
        self,
        layout: Layout,
        max_bytes: int = MAX_LINE_BYTES,
        guess: bool = True,
        *,
        parser: Parser = parse_message,
        aligned: bool = True,
    ) -> None:
        self.layout, self._max_bytes, self._parser, self._aligned = layout, max_bytes, parser, aligned
        self.refusal: str | None = None  # why every message is rejected, if the first ones pool devices
        self._reader = Reader(layout, Notes(_unheard, _unheard), layout.time is not None, is_lenient=True)
        self._keys: tuple[Hashable, ...] = ()  # of the latest batch, all of which have been judged
        self._scanner: Any = None
        self._early: list[Record] | None = []  # the first records, until there are enough to judge again

    @classmethod
    def of_file(cls, reader: Reader) -> "Decoder":
        """One for the messages of a file, which `reader` may refuse as a whole."""
        decoder = cls(reader.layout)
        decoder._reader, decoder._early = reader, None
        return decoder

    def decode(
        self,
        messages: Sequence[Message],
        default_times: Sequence[float] | None = None,
        gaps: list[Reject] | None = None,
    ) -> tuple[list[Block], list[Reject]]:
        """The blocks that `messages` hold, in order, and the messages that were of no use.

        A message may also be a dict. One with no time of its own takes that of `default_times`, unless that
        is negative or NaN. Each whole sample that is not rejected is one row.

        Given a list of `gaps`, a field that is no number is noted there, and the message's other readings are
        kept. Without one the message is rejected, so that nothing is ever lost unseen.
        """
        if self.refusal is not None:
            return [], [Reject(position, self.refusal) for position in range(len(messages))]
        defaults = None if default_times is None else np.asarray(default_times, float)
        reasons: dict[int, str] = {}
        if (table := self._scan(messages)) is not None:
            blocks = self._convert(table, _Batch([], np.arange(len(messages)), defaults, reasons, gaps))
        else:
            records, origins = self._parse(messages, reasons)
            defaults = None if defaults is None else defaults[origins]
            blocks = self._from_records(_Batch(records, origins, defaults, reasons, gaps))
            self._judge_again(records)
        return blocks, [Reject(*reject) for reject in sorted(reasons.items())]

    def describe(self, fallback: str) -> str:
        """What the fields were taken to mean. `fallback` says what serves as the time if none is."""
        roles = self._reader.roles
        return "; ".join(roles.describe([*roles.of], fallback))

    def to_state(self) -> State:
        reader = self._reader
        return {
            "roles": reader.roles.to_state() if reader.roles else None,
            "labels": reader.labels.to_state(),
            "refusal": self.refusal,
            "decimal": reader.cells.decimal,
            "decimal_marks": sorted(reader.cells.proven),
            "repeated_hour": [*reader.repeated_hour.items()],
        }

    @classmethod
    def from_state(cls, state: State, layout: Layout, *options: Any, **named: Any) -> "Decoder":
        """The decoder in `state`, which was made with this `layout`. The rest is as for a new one."""
        decoder = cls(layout, *options, **named)
        reader, decoder.refusal = decoder._reader, state["refusal"]
        reader.roles = Roles.from_state(state["roles"]) if state["roles"] else Roles()
        decoder._early = None if reader.roles else []
        reader.labels, reader.cells.decimal = Labels(state["labels"]), state["decimal"]
        reader.cells.proven, reader.repeated_hour = {*state["decimal_marks"]}, dict(state["repeated_hour"])
        return decoder

    def _judge_again(self, records: list[Record]) -> None:
        """Messages that trickle in show several devices no less than the same ones in a batch would."""
        if self._early is None or not self._reader.roles:
            return
        early, self._early = self._early + records[:_JUDGED_AGAIN], None
        if len(early) < _JUDGED_AGAIN:
            self._early = early if self._reader.roles.suspects else None
        elif len(records) < _JUDGED_AGAIN:
            (again := Decoder(self.layout)).decode(early)
            self.refusal = again.refusal

    def _scan(self, messages: Any) -> Table | None:
        """The batch as a table, without parsing, if its messages differ in nothing but their values."""
        if self._parser is not parse_message or not self._keys or self._early:
            return None
        try:
            sizes = list(map(len, messages))
            if sum(sizes) < _SCANNED_FROM or max(sizes) > self._max_bytes or isinstance(messages[0], dict):
                return None
            from streamgl.connectors.messages.scanner import Scanner

            self._scanner = self._scanner or Scanner()
            table: Table | None = self._scanner.scan(messages, self._keys)
        except TypeError:  # a tombstone
            return None
        return table

    def _parse(self, messages: Any, reasons: dict[int, str]) -> tuple[list[Record], Ints]:
        """The flat records in `messages`, and the position of the message that each came from."""
        if self._parser is parse_message:
            with suppress(TypeError, ValueError):  # with no Python loop, unless a message is odd
                records = list(map(orjson.loads, messages))
                if {*map(type, records)} == {dict} and max(map(len, messages)) <= self._max_bytes:
                    roles, text = self._reader.roles, b" ".join(messages)
                    may_round = (not roles or roles.nodes or roles.suspects) and has_long_number(text)
                    if text.count(b"{") == len(records) and not may_round:
                        return records, np.arange(len(records))
        records, origins = [], []
        for position, message in enumerate(messages):
            try:
                found = self._records_in(message)
            except ValueError as error:
                reasons[position] = str(error)
            else:
                records += found
                origins += [position] * len(found)
        return records, np.array(origins, np.int64)

    def _records_in(self, message: Message) -> list[Record]:
        if isinstance(message, dict):
            content: Any = message
        elif not message:
            raise ValueError("an empty message or tombstone")
        elif len(message) > self._max_bytes:
            raise ValueError(f"larger than the limit of {self._max_bytes:,} bytes")
        else:
            content = self._parser(message)
        records = content if isinstance(content, list) else [content]
        if not all(isinstance(record, dict) for record in records):
            raise ValueError("not a JSON object")
        if not records and self._reader.is_lenient:
            raise ValueError("no readings that are numbers")
        records = [flatten(record) if dict in map(type, record.values()) else record for record in records]
        if any(len(record) > MAX_NODES for record in records):
            raise ValueError(f"more fields than the limit of {MAX_NODES:,} nodes")
        return records

    def _from_records(self, batch: _Batch) -> list[Block]:
        records, origins, defaults = batch[:3]
        if not records:
            return []
        keys, middle = keys_of(records), origins[len(origins) // 2]
        if (len(records) * len(keys) > 4 * BLOCK_CELLS or len(keys) > MAX_NODES) and middle > origins[0]:
            return [
                block
                for half in (origins < middle, origins >= middle)
                for block in self._from_records(batch.only(half))
            ]
        for row, record in enumerate(records) if "timestamp" in keys else ():
            if type(age := record.get("timestamp")) is Age:
                record["timestamp"] = None
                if defaults is not None and defaults[row] >= 0:
                    defaults[row] += age
        return self._convert(Records(records, keys), batch)

    def _judge(self, table: Records) -> None:
        reader = self._reader
        if len(reader.roles.of) > 2 * MAX_NODES:  # names that never come again
            reader.roles = Roles()
        if (new := [key for key in table.keys if key not in reader.roles.of]) or not reader.roles:
            reader.judge(table.head(new))
        self._keys = table.keys if reader.roles.of.keys() >= {*table.keys} else ()

    def _convert(self, table: Table, batch: _Batch) -> list[Block]:
        reader, earlier, origins = self._reader, self._reader.roles, batch.origins
        try:
            if isinstance(table, Records) and (table.keys != self._keys or not table.keys):
                self._judge(table)
            if reader.is_long and not self._aligned:
                raise InputError("single readings need --interval, the length of time that one sample covers")
            rows = reader.read(table, batch.defaults)
        except InputError as error:
            if not reader.is_lenient:
                raise
            if isinstance(error, PoolingError) and not earlier and len(table) >= ENOUGH_ROWS:
                self.refusal = str(error)
            reader.roles, self._keys = earlier, ()
            # New fields are held only against the messages that bring them.
            is_known = np.array(
                [bool(earlier and earlier.of.keys() >= r.keys()) for r in batch.records], bool
            )
            is_known = is_known if is_known.sum() < len(is_known) else np.zeros(len(table), bool)
            batch.reasons.update(dict.fromkeys(origins[~is_known].tolist(), str(error)))
            return self._from_records(batch.only(is_known))
        if reader.is_lenient and not (rows.filled.all() and len(origins) == len({*origins.tolist()})):
            self._drop_strangers(table, rows, batch)
        if rows.faults or not rows.keep.all():
            self._account(table, rows, batch)
        return [block] if len(block := reader.block(table, rows)) else []

    def _drop_strangers(self, table: Table, rows: Rows, batch: _Batch) -> None:
        """A timed row of gaps is a sample, but not a message about something else."""
        of, origins, is_long = self._reader.roles.of, batch.origins, self._reader.is_long
        for position in () if is_long else origins[1:][np.diff(origins) == 0].tolist():
            batch.reasons[position] = "several samples in one message; send one in each"
        rows.keep &= ~np.isin(origins, [*batch.reasons])
        gap_roles = {SENSOR, WAITING} if self.layout.values else {SENSOR}
        for row in np.flatnonzero(rows.keep & ~rows.filled).tolist():
            roles = set(map(of.get, batch.records[row] if batch.records else table.keys))
            rows.keep[row] = bool(roles & gap_roles) or (roles == {TIME} and not is_long)

    def _account(self, table: Table, rows: Rows, batch: _Batch) -> None:
        """Reject the messages of which nothing is left, and note what the others lose."""
        _, origins, _, reasons, gaps = batch
        faults = [(int(origins[row]), fault, row) for fault in rows.faults for row in fault.rows.tolist()]
        at_fault = np.isin(origins, [position for position, _, _ in faults])
        if gaps is None:
            rows.keep &= ~at_fault
        elif self._reader.is_lenient:
            rows.keep &= ~at_fault | rows.filled
        used = set(origins[rows.keep].tolist())
        for position, fault, row in sorted(faults, key=lambda found: (found[0], found[1].kind == BAD_CELLS)):
            if position in used and gaps is not None:
                gaps.append(Reject(position, fault.explain(row)))
            elif position not in reasons:
                reasons[position] = fault.explain(row)
        wanted = (
            f"no field {listing(self.layout.values)} with a number" if self.layout.values else "no readings"
        )
        for position in {*origins.tolist()} - used if self._reader.is_lenient else ():
            reasons.setdefault(position, f"{wanted} among the fields [{listing(table.keys, 12)}]")


def _unheard(_remark: str) -> None:
    pass
