"""A cleaned table as CSV or Parquet, with its times written as the input's were."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import UTC, date, datetime, tzinfo
from functools import cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.csv

from streamgl.arrays import Floats
from streamgl.cli.output import inert
from streamgl.connectors.cleaning import Cleaned
from streamgl.errors import InputError
from streamgl.inputs.numbers import parse_number
from streamgl.inputs.tables import Nodes

_MICROSECONDS = {"D": 86_400_000_000, "m": 60_000_000, "s": 1_000_000, "ms": 1000, "us": 1}
_ZONE = re.compile(r":\d\d[.,]?\d* ?(Z|UTC|GMT|[-+]\d\d:?(\d\d)?)$", re.IGNORECASE)
_YEARS_2_TO_9998 = -6.21e10, 2.533e11
_DIGITS = 4
_FINEST_ZONE = 900  # seconds: every change of clock falls on a quarter of an hour


class Spelling(NamedTuple):
    """How the input wrote its times."""

    example: str
    pattern: str | None = None  # of the date, or the whole time, unless that is ISO 8601 or a number
    timezone: str | None = None  # of times that name none


class TimeColumn:
    """Numbers stay numbers in their unit, and dates keep their pattern and zone. `see` all times first.

    >>> column = TimeColumn()
    >>> column.see(np.array([0.0, 60.0]))
    >>> column.cells(np.array([60.0]), Spelling("1970-01-01 01:00+01:00"), as_text=True).to_pylist()
    ['1970-01-01 01:01+01:00']
    """

    def __init__(self) -> None:
        self._low, self._high = np.inf, -np.inf
        self._step = 0  # microseconds, of which all times are a multiple

    def see(self, times: Floats, interval: float | None = None) -> None:
        times = times[np.isfinite(times)]
        self._low, self._high = times.min(initial=self._low), times.max(initial=self._high)
        self._step = int(np.gcd.reduce(_microseconds(np.append(times, interval or 0.0)), initial=self._step))

    def cells(self, times: Floats, spelling: Spelling, as_text: bool) -> pa.Array:
        is_blank, times = np.isnan(times), np.clip(np.nan_to_num(times), *_YEARS_2_TO_9998)
        micros = _microseconds(times)
        if (per_second := self._unit_of(spelling.example)) is not None:
            if self._step * per_second % 10**6:
                return pa.array(times * per_second, mask=is_blank)
            whole = micros * 1000 if per_second == 10**9 else micros // (10**6 // per_second)
            return pa.array(whole, mask=is_blank)
        suffix, zone = "", ZoneInfo(spelling.timezone) if spelling.timezone else None
        if found := _ZONE.search(spelling.example):
            suffix = found[1] if found[1][0] in "+-" else "Z"
            zone = datetime.fromisoformat(f"2000-01-01T00:00{suffix}").tzinfo  # type: ignore[assignment]
        if not as_text:
            return pa.array(micros, pa.timestamp("us", zone and "UTC"), mask=is_blank)
        moments = (micros + _ahead(times, zone)).astype("M8[us]")
        coarsest = min(spelling.example.removesuffix(suffix).count(":"), 2)
        unit = next(unit for unit in [*_MICROSECONDS][coarsest:] if self._step % _MICROSECONDS[unit] == 0)
        stamps = np.datetime_as_string(moments, unit).tolist()  # type: ignore[call-overload]
        pattern, between = spelling.pattern, "T" if re.search(r"\dT\d", spelling.example) else " "
        if pattern and re.search("%[HI]", pattern):
            texts = [moment.replace(tzinfo=zone).strftime(pattern) for moment in moments.tolist()]
        else:
            day = cache(lambda iso: date.fromisoformat(iso).strftime(pattern) if pattern else iso)
            parts = (stamp.partition("T") for stamp in stamps)
            texts = [f"{day(iso)}{between}{clock}{suffix}" if clock else day(iso) for iso, _, clock in parts]
        return pa.array(texts, pa.string(), mask=is_blank)

    def _unit_of(self, example: str) -> int | None:
        """How many make a second, if `example` counts time from the epoch."""
        number, slack = parse_number(example), max(self._step / 1e6, 1.0)
        units = () if number is None else (1, 10**3, 10**6, 10**9)
        return next((n for n in units if self._low - slack <= (number or 0) / n <= self._high + slack), None)


def _ahead(times: Floats, zone: tzinfo | None) -> np.ndarray:
    """By how many microseconds the clocks of `zone` are ahead of UTC at each time."""
    slots, codes = np.unique(times // _FINEST_ZONE * _FINEST_ZONE * (zone is not None), return_inverse=True)
    moments = [datetime.fromtimestamp(slot, zone or UTC) for slot in slots.tolist()]
    return _microseconds(np.array([m.replace(tzinfo=UTC).timestamp() - m.timestamp() for m in moments]))[
        codes
    ]


def _microseconds(times: Floats) -> np.ndarray:
    return np.rint(np.clip(times, *_YEARS_2_TO_9998) * 1e6).astype(np.int64)


def rounded(cleaned: Cleaned) -> Cleaned:
    """Without the digits of estimates and errors that lie far below their sensor's usual change."""
    samples, is_filled, errors = cleaned
    changes = np.abs(np.diff(samples.values, axis=0)).sum(axis=0) / max(len(samples) - 1, 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        places = _DIGITS - np.floor(np.log10(changes))
    is_rounded = np.abs(places) <= 22  # beyond, powers of ten are not exact
    per_unit = 10 ** np.where(is_rounded, np.maximum(places, 0), 0)

    def short(values: Floats) -> Floats:
        return np.where(is_filled & is_rounded, np.rint(values * per_unit) / per_unit, values)

    values = np.clip(short(samples.values), np.fmin.reduce(samples.values), np.fmax.reduce(samples.values))
    return Cleaned(replace(samples, values=values), is_filled, None if errors is None else short(errors))


def as_batch(cleaned: Cleaned, time: dict[str, pa.Array], order: Nodes, with_flags: bool) -> pa.RecordBatch:
    """The time, the readings of the nodes in `order`, and then any flags and standard errors."""
    samples, is_filled, errors = cleaned
    groups = {
        "": samples.values,
        "_filled": is_filled.view(np.int8) if with_flags else None,
        "_error": errors,
    }
    columns, position = dict(time), {node: column for column, node in enumerate(samples.nodes)}
    for suffix, group in groups.items():
        if group is not None:
            for node, cells in zip(order, group.T[[position[node] for node in order]], strict=True):
                if (name := f"{node}{suffix}") in columns:
                    raise InputError(
                        f"two columns of the output would be named {name!r}; rename or --ignore one"
                    )
                columns[name] = pa.array(cells, mask=cells != cells)
    return pa.record_batch(columns)


def write_csv(batches: Iterable[pa.RecordBatch], file: io.BufferedIOBase) -> None:
    for number, batch in enumerate(batches):
        if not number:
            header = io.StringIO()
            csv.writer(header, lineterminator="\n").writerow(map(inert, batch.schema.names))
            file.write(header.getvalue().encode())
        text = pa.BufferOutputStream()
        # Only a time can be text, and it needs quotes only if its pattern has a comma.
        is_plain = "," not in str(batch.column(0).drop_null()[:1].to_pylist())
        options = pyarrow.csv.WriteOptions(
            include_header=False, quoting_style="none" if is_plain else "needed"
        )
        pyarrow.csv.write_csv(batch, text, options)
        file.write(text.getvalue())


def write_parquet(batches: Iterator[pa.RecordBatch], file: io.BufferedIOBase) -> None:
    import pyarrow.parquet

    first = next(batches)
    with pyarrow.parquet.ParquetWriter(file, first.schema) as writer:
        writer.write_batch(first)
        for batch in batches:
            writer.write_batch(batch)
