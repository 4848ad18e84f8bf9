"""A scenario's samples in the formats that `streamgl track` reads, and its truth beside them."""

import csv
import io
import itertools
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from datetime import datetime, timedelta
from typing import IO, Any, TypeAlias

import numpy as np
import orjson

from streamgl.arrays import Floats
from streamgl.connectors.messages import to_json
from streamgl.errors import InputError
from streamgl.simulations.scenario import Scenario

Sample: TypeAlias = tuple[datetime, Floats]

LONG_COLUMNS = ("time", "node", "value")
ROW_GROUP_CELLS = 1 << 22


def timed_samples(
    scenario: Scenario, start: datetime, interval: timedelta, truth: IO[bytes] | None = None
) -> Iterator[Sample]:
    """Each sample with its time. `truth` gets a line for each fault, and for each graph as it begins."""

    def when(sample: int) -> datetime:
        try:
            return start + sample * interval
        except OverflowError:
            raise InputError(f"sample {sample} would fall after the year 9999") from None

    def record(kind: str, sample: int, /, **fields: Any) -> None:
        if truth is not None:
            place = {"type": kind, "start": sample, "time": when(sample).timestamp()}
            truth.write(to_json(place | fields) + b"\n")
            truth.flush()

    for fault in scenario.faults:
        record("fault", fault.start, **asdict(fault))
    network = None
    for block in scenario.blocks():
        if truth is not None and block.network is not network:
            network = block.network
            record("graph", block.start, nodes=network.graph.nodes, edges=network.graph.edges())
        for sample, row in enumerate(block.values, block.start):
            yield when(sample), row


def paced(samples: Iterable[Sample], rate: float) -> Iterator[Sample]:
    """`samples`, at `rate` a second by the wall clock."""
    started = None
    for count, sample in enumerate(samples):
        started = started or time.monotonic()
        time.sleep(max(started + count / rate - time.monotonic(), 0))
        yield sample


def json_messages(samples: Iterable[Sample], nodes: Sequence[str], long: bool) -> Iterator[list[bytes]]:
    """For each sample, one message, or if `long` one for each reading. Missing readings are left out."""
    for moment, row in samples:
        stamp = _stamp(moment)
        readings = {node: value for node, value in zip(nodes, row.tolist(), strict=True) if value == value}
        if long:
            yield [to_json({"time": stamp, "node": node, "value": value}) for node, value in readings.items()]
        else:
            # A message needs a node to count as a sample, even when no node reported.
            yield [to_json({"time": stamp} | (readings or {nodes[0]: None}))]


def delimited_lines(
    samples: Iterable[Sample], nodes: Sequence[str], long: bool, separator: str
) -> Iterator[list[bytes]]:
    """The header, then the lines of each sample. A missing reading is an empty cell, or if `long` no line."""
    names, gap = [_cell(node, separator) for node in nodes], separator.encode()
    yield [gap.join(map(str.encode, LONG_COLUMNS)) if long else gap.join([b"time", *names])]
    for moment, row in samples:
        stamp = _stamp(moment).encode()
        # orjson prints the shortest text that reads back exactly, far faster than repr.
        numbers = orjson.dumps(row, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1].replace(b"null", b"")
        if long:
            cells = zip(names, numbers.split(b","), strict=True)
            yield [gap.join((stamp, name, number)) for name, number in cells if number]
        else:
            yield [stamp + gap + numbers.replace(b",", gap)]


def write_parquet(file: IO[bytes], samples: Iterable[Sample], nodes: Sequence[str], long: bool) -> None:
    """Write row groups of bounded size. A missing reading is null, or if `long` has no row."""
    import pyarrow
    import pyarrow.parquet

    numbers = [(name, pyarrow.float64()) for name in (["value"] if long else nodes)]
    node = [("node", pyarrow.string())] if long else []
    schema = pyarrow.schema([("time", pyarrow.timestamp("us", "UTC")), *node, *numbers])
    names, remaining = pyarrow.array(nodes), iter(samples)
    with pyarrow.parquet.ParquetWriter(file, schema, use_dictionary=["node"] if long else False) as writer:
        while group := list(itertools.islice(remaining, ROW_GROUP_CELLS // (len(nodes) + 32) + 1)):
            moments, rows = zip(*group, strict=True)
            times, values = pyarrow.array(moments, schema.field("time").type), np.array(rows)
            if long:
                sample, column = np.nonzero(~np.isnan(values))
                columns = [times.take(sample), names.take(column), values[sample, column]]
            else:
                columns = [times, *(pyarrow.array(readings, from_pandas=True) for readings in values.T)]
            writer.write_table(pyarrow.table(columns, schema=schema))


def _stamp(moment: datetime) -> str:
    return moment.isoformat().replace("+00:00", "Z")


def _cell(name: str, separator: str) -> bytes:
    line = io.StringIO()
    csv.writer(line, delimiter=separator).writerow([name])
    return line.getvalue().removesuffix("\r\n").encode()
