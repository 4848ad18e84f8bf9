"""Rows become blocks: the common end of the road for every source."""

import math
import shlex
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from streamgl.arrays import Flags, Floats, Ints
from streamgl.connectors.blocks import MAX_NODES, Block, Readings, Samples, device_readings, usual_interval
from streamgl.connectors.layout import Layout
from streamgl.connectors.notes import Notes, duration, listing, quote
from streamgl.connectors.schema.cells import Cells
from streamgl.connectors.schema.devices import CLASHES, RECURS, rank
from streamgl.connectors.schema.names import names_value
from streamgl.connectors.schema.pooling import Labels, Overlap, PoolingError, Witnesses
from streamgl.connectors.schema.roles import IGNORED, SENSOR, WAITING, Head, Roles, judge
from streamgl.connectors.schema.timing import NESTED, Coded, Table, each_distinct, in_utc, joined
from streamgl.errors import InputError
from streamgl.inputs.numbers import is_number
from streamgl.inputs.timestamps import may_be_time

BAD_CELLS = "cells that are not numbers"

_MOST_SUSPECTS = _FEW_LABELS = 16


class Fault(NamedTuple):
    """Rows that share a fault, and what says so of one of them. Only BAD_CELLS leaves a row of use."""

    kind: str
    rows: Ints
    explain: Callable[[int], str]


@dataclass
class Rows:
    """A table's rows as numbers. Those that are not to be kept have a fault, or else are empty."""

    keys: list[Hashable]
    values: Floats
    times: Floats | None
    devices: Coded
    filled: Flags
    keep: Flags
    faults: list[Fault]


class Reader:
    """Judges the columns of a source, reads its rows by their roles, and watches for pooled devices.

    A file is refused once it proves ambiguous. Nothing may stop a broker's stream, so with `is_lenient` only
    the rows in question are at fault.
    """

    def __init__(
        self, layout: Layout, notes: Notes, needs_time: bool = False, is_lenient: bool = False
    ) -> None:
        self.layout, self.notes, self.needs_time, self.is_lenient = layout, notes, needs_time, is_lenient
        self.labels, self._witnesses = Labels(), Witnesses()
        self.check_room: Callable[[int], None] | None = None  # refuses more nodes than there is memory for
        self.repeated_hour: dict[str, float] = {}
        self.open("the input")

    def open(self, place: str, device: str | None = None, decimal: str | None = None) -> None:
        """Start on a file or other source, all of whose rows may be of one `device`."""
        self.place, self._device, self._noun = place, device, "column"
        self.cells = Cells(place, self.layout.missing, decimal, self.notes, self.is_lenient)
        self.roles = Roles()
        if device is not None:
            self.notes.tell(place, "each file is a device, named after it")
        self._chosen: tuple[object, list[Hashable]] = (None, [])

    @property
    def is_long(self) -> bool:
        return self._device is not None or bool(self.roles.nodes)

    def check_width(self, n_columns: int) -> None:
        """Refuse a table that is too wide, before the work of judging it."""
        if n_columns > MAX_NODES:
            raise InputError(f"{self.place} has {n_columns:,} columns; the limit is {MAX_NODES:,}")
        if self.check_room is not None and not self.layout.values:
            self.check_room(max(n_columns - len(self.layout.ignore) - _FEW_LABELS, 0))

    def judge(self, head: Head, layout: Layout | None = None) -> Roles:
        """Settle the roles of any new columns, and say what they are."""
        try:
            roles = judge(head, layout or self.layout, self.roles or None)
        except InputError as error:
            raise self._refusal(str(error)) from None
        needs_time = self.needs_time or self._device is not None or bool(roles.nodes)
        if roles.doubt and (
            needs_time or self.layout.time_format or self.layout.timezone or self.layout.subtimes
        ):
            raise self._refusal(roles.doubt)
        if needs_time and not (roles.timings or roles.splitters or self.is_lenient):
            raise self._refusal(
                f"these options need times; name one with --time, of {listing(head.keys, 12)}"
            )
        if roles.doubt:
            self.notes.tell(self.place, f"going on without times, as {roles.doubt}")
        is_new = not self.roles or not head.is_open
        news = [key for key in head.keys if is_new or key not in self.roles.of]
        for sentence in () if roles.splitters else roles.describe(news, is_whole=is_new):
            self.notes.tell(self.place, sentence)
        self.roles, self._noun, self._chosen = roles, "field" if head.is_open else "column", (None, [])
        return roles

    def read(self, table: Table, default_times: Floats | None = None) -> Rows:
        """The numbers, times and devices in `table`. A row with no time takes that of `default_times`."""
        if self._chosen[0] != table.keys:
            self._chosen = table.keys, self.roles.values(table.keys)
        faults: list[Fault] = []
        keys, values = self._values(table, faults)
        filled = np.asarray(np.isfinite(values).any(axis=1))
        rows = Rows(
            keys, values, None, self._devices(table, self.roles.node_keys), filled, filled.copy(), faults
        )
        self._add_times(table, rows, default_times)
        if (counter := self.roles.counter) is not None and table.numbers([counter])[1]:
            self._drop_totals(rows, table.coded(counter))
        if self.roles.splitters:
            key = max(self.roles.splitters, key=lambda key: len(table.coded(key)[0]))
            evidence = f"the {self._noun} {quote(key)} holds {listing(filter(None, table.coded(key)[0]), 3)}"
            raise self._pooled(table, rows, evidence, self.roles.splitters)
        if self.is_long and not all(rows.devices[0]):
            unnamed = rows.keep & (each_distinct(rows.devices, bool) == 0)
            lack = f"nothing to name the node in the {self._noun} {listing(self.roles.nodes)}"
            self._drop(rows, unnamed & filled, "rows with no node", lambda _: lack)
            rows.keep &= ~unnamed
        if not self.layout.one_device:
            self._check_labels(table, rows)
        return rows

    def block(self, table: Table, rows: Rows) -> Block:
        """The block of the rows that are kept."""
        if not (self.layout.one_device or self.is_lenient):
            self._check_times(table, rows)
        keep = slice(None) if rows.keep.all() else rows.keep
        values, times = rows.values[keep], None if rows.times is None else rows.times[keep]
        if not self.is_long:
            return Samples(tuple(rows.keys), values, times)
        devices, codes = rows.devices
        if times is None or not rows.keys:
            return Readings((), codes[:0], np.empty(0), np.empty(0))
        return device_readings(self.layout, devices, codes[keep], values, times, self._measurements(rows))

    def _refusal(self, reason: str, kind: type[InputError] = InputError) -> InputError:
        return kind(reason if self.is_lenient else f"{self.place}: {reason}")

    def _drop(self, rows: Rows, bad: Flags, kind: str, explain: Callable[[int], str]) -> None:
        if bad.any():
            rows.faults.append(Fault(kind, np.flatnonzero(bad), explain))
            rows.keep = rows.keep & ~bad

    def _drop_totals(self, rows: Rows, counts: Coded) -> None:
        cells, codes = counts
        is_labelled = each_distinct(counts, lambda cell: is_number(cell) or may_be_time(cell)) == 0
        self._drop(
            rows, is_labelled, "rows of totals", lambda row: f"it is labelled {quote(cells[codes[row]])}"
        )

    def _values(self, table: Table, faults: list[Fault]) -> tuple[list[Hashable], Floats]:
        """The readings. A column joins with its first number, so that one of words never becomes a node."""
        keys, of = self._chosen[1], self.roles.of
        values, wordy = table.numbers(keys)
        texts = {column: table.coded(keys[column]) for column in wordy}
        if self.cells.decimal is None and texts:
            self.cells.settle_decimal([cell for cells, _ in texts.values() for cell in cells[:50]])
        for column, coded in texts.items():
            values[:, column] = self._parse(keys[column], coded, faults)
        for marker in self.layout.missing_numbers:
            values[values == marker] = np.nan
        if WAITING not in map(of.__getitem__, keys):
            return keys, values
        has_number = np.asarray(np.isfinite(values).any(axis=0))
        of.update((key, SENSOR) for key, has in zip(keys, has_number, strict=True) if has)
        awake = [column for column, key in enumerate(keys) if of[key] == SENSOR]
        return [keys[column] for column in awake], values.take(awake, axis=1)

    def _parse(self, key: Hashable, coded: Coded, faults: list[Fault]) -> Floats:
        cells, codes = coded
        numbers, bad = self.cells.parse(key, cells, self.roles.of[key] == SENSOR or key in self.roles.picked)
        if len(rows := np.flatnonzero(bad[codes])):
            fault = f"in the {self._noun} {quote(key)} is not a number; see --ignore and --missing"
            faults.append(Fault(BAD_CELLS, rows, lambda row: f"{quote(cells[codes[row]])} {fault}"))
        return numbers[codes]

    def _devices(self, table: Table, keys: Sequence[Hashable]) -> Coded:
        columns = [table.coded(key) for key in keys if key in table.keys]
        parts = [(["" if cell == NESTED else cell for cell in cells], codes) for cells, codes in columns]
        if self._device is not None or not parts:
            parts.insert(0, ([self._device or ""], np.zeros(len(table), np.int64)))
        return joined(parts, ".")

    def _add_times(self, table: Table, rows: Rows, default_times: Floats | None) -> None:
        timings = [timing for timing in self.roles.timings if all(key in table.keys for key in timing.parts)]
        needs_time = self.needs_time or self.is_long or default_times is not None
        if not (timings or needs_time):
            return
        times = None if timings else np.full(len(table), math.nan)
        for timing in timings:
            own = timing.read(table)
            if timing.is_local and self.layout.timezone:
                own = in_utc(own, self.layout.timezone, rows.devices, self.repeated_hour)
            times = own if times is None else np.where(np.isnan(times), own, times)
        assert times is not None
        filled, rows.times, rows.keep = rows.filled, times, np.isfinite(times)
        if rows.keep.all():
            return
        written = [(key, table.coded(key)) for timing in timings for key in timing.parts]
        if default_times is not None:
            is_blank = sum(each_distinct(coded, bool) for _, coded in written) == 0
            rows.times = np.where(is_blank & (default_times >= 0), default_times, times)
            rows.keep = np.isfinite(rows.times)
        elif not needs_time:  # a row is still of use, unless it is labelled as a total is
            untimed = (
                filled
                & ~rows.keep
                & ~np.any([each_distinct(c, may_be_time) == 0 for _, c in written], axis=0)
            )
            if untimed.any():
                self.notes.tell(self.place, "rows with no readable time are learned without one")
            rows.keep |= untimed

        def explain(row: int) -> str:
            found = [(cells[codes[row]], key) for key, (cells, codes) in written if cells[codes[row]]]
            if shown := " and ".join(
                f"{quote(cell)} in the {self._noun} {quote(key)}" for cell, key in found
            ):
                return f"{shown} is not a time; see --time-format"
            lack = (
                "no time" if default_times is None else "no time of its own, and its record has no timestamp"
            )
            return f"{lack}; --time names the {self._noun}"

        self._drop(rows, filled & ~rows.keep, "rows with no readable time", explain)

    def _measurements(self, rows: Rows) -> list[str]:
        """What each column of readings adds to the name of its device."""
        if self.layout.values:
            return [self.roles.picked[key] if len(self.layout.values) > 1 else "" for key in rows.keys]
        names = (str(key).removeprefix("fields.") for key in rows.keys)
        return ["" if name.lower() in ("value", "_value") else name for name in names]

    def _check_labels(self, table: Table, rows: Rows) -> None:
        for key, how in self.roles.suspects.items():
            if how == CLASHES or self.roles.of[key] == IGNORED or key not in table.keys or not rows.keys:
                continue
            present = np.isfinite(rows.values) & rows.keep[:, None]
            if self.is_long:  # a device's measurements may each come under a label of their own
                where, columns = np.nonzero(present)
                nodes = joined(
                    [(rows.devices[0], rows.devices[1][where]), (self._measurements(rows), columns)], "."
                )
            else:
                where = np.flatnonzero(present.any(axis=1))
                nodes = [""], np.zeros(len(where), np.int64)
            cells, codes = table.coded(key)
            if stray := self.labels.strays(key, how == RECURS, nodes, (cells, codes[where])):
                both = f"both {quote(stray.own)} and {quote(stray.other)} in the {self._noun} {quote(key)}"
                evidence = f"one node has {both}" if self.is_long else f"the rows have {both}"
                refusal = self._pooled(table, rows, evidence, [key])
                if not self.is_lenient:
                    raise refusal
                bad = np.bincount(where[stray.rows], minlength=len(table)) > 0
                self._drop(rows, bad, "rows of another device", partial(_said, str(refusal)))

    def _check_times(self, table: Table, rows: Rows) -> None:
        times, watch = rows.times, self.roles.watch
        if times is None and watch and watch.parts.keys() <= {*table.keys}:
            times = watch.read(table)
        if times is None:
            return
        of, suspects = self.roles.of, [key for key in self.roles.suspects if key in table.keys]
        suspects = sorted(suspects, key=lambda key: (of[key] == SENSOR, rank(str(key))))[:_MOST_SUSPECTS]

        def labels_at(where: Ints) -> dict[Hashable, list[str]]:
            return {
                key: [cells[c] for c in codes[where]]
                for key in suspects
                for cells, codes in [table.coded(key)]
            }

        found = self._witnesses.overlaps(self.place, rows.keys, rows.values, times, rows.devices, labels_at)
        for overlap in found:
            if any(timing.is_local for timing in self.roles.timings) and self._is_change_of_clock(overlap):
                continue
            causes = [key for key in overlap.changed if of[key] != SENSOR or not overlap.other_place]
            is_pooled = overlap.is_telling(bool(causes), counts_between=bool(causes) or not self.is_long)
            if is_pooled and not any(of[key] == IGNORED for key in causes):
                evidence = "the same times come again with other readings"
                if causes:
                    evidence += f", and another {quote(causes[0])}"
                elif overlap.other_place:
                    evidence = f"it covers the same times as {overlap.other_place}, with other readings"
                raise self._pooled(
                    table, rows, evidence, causes[:1], not causes and bool(overlap.other_place)
                )

    def _is_change_of_clock(self, overlap: Overlap) -> bool:
        if self.layout.timezone or (found := overlap.change_of_clock()) is None:
            return False
        zone, hour = found
        repeat = f"the hour from {hour} comes twice, as when clocks go back; "
        repeat += f"give the zone, such as --timezone {zone}"
        if self.needs_time or self.is_long:
            raise self._refusal(repeat)
        self.notes.tell(self.place, repeat)
        return True

    def _pooled(
        self, table: Table, rows: Rows, evidence: str, added: Sequence[Hashable], by_file: bool = False
    ) -> InputError:
        """The refusal, with all of the flags that it takes to keep the devices apart."""
        verdict = f"{evidence}, so these are several devices or measurements"
        verdict = (
            verdict if self.is_long or by_file or not added else f"{evidence}, which looks like long format"
        )
        otherwise = "If they are one, give --one-device"
        if not (added or by_file):
            cure = "Name what tells them apart with --node, or put each in a file and give --node-from-file"
            return self._refusal(f"{verdict}. {cure}. {otherwise}", PoolingError)
        nodes = [*self.roles.node_keys, *added]
        readings = [key for key in rows.keys if key not in added]
        readings = [key for key in readings if names_value(str(key))] or readings
        values = self.layout.values or (tuple(map(str, readings)) if len(readings) == 1 and added else ())
        flags = ["--node-from-file"] * (by_file or self.layout.node_from_file)
        flags += [f"--node {shlex.quote(str(key))}" for key in nodes]
        flags += [f"--value {shlex.quote(name)}" for name in values]
        if rows.times is None:
            flags += [] if self.is_lenient or self.roles.doubt else ["--time COLUMN"]
            otherwise = f"Then, {self.roles.doubt}. {otherwise}" if self.roles.doubt else otherwise
        elif not (self.is_long or self.needs_time):
            interval = usual_interval(rows.times, self._devices(table, nodes)[1])
            flags += [f"--interval {duration(interval)}"] if interval else []
        return self._refusal(
            f"{verdict}. Give {' '.join(flags)} to keep them apart. {otherwise}", PoolingError
        )


def _said(reason: str, _row: int) -> str:
    return reason
