"""Many networks on Spark Structured Streaming.

Spark owns partitioning, state and recovery. This module is the function that it calls for each network in
each micro-batch: restore the pipeline from checkpoint bytes, feed it, and hand the bytes back.
"""

import os
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import TYPE_CHECKING, Any

import numpy as np

from streamgl import checkpoint
from streamgl.arrays import Flags, Floats, Ints
from streamgl.connectors.blocks import Readings, device_readings
from streamgl.connectors.eventtime.leaps import credible_span
from streamgl.connectors.eventtime.watermark import Watermark, slots_of
from streamgl.connectors.layout import Layout
from streamgl.connectors.messages import encode, to_json
from streamgl.connectors.pairs import allowed_pairs
from streamgl.connectors.pipeline import Pipeline, Recipe
from streamgl.connectors.sensor_table import read_sensors
from streamgl.edge_set import EdgeSet
from streamgl.errors import InputError, StreamglError
from streamgl.inputs.pairs import as_pairs
from streamgl.inputs.timestamps import parse_numbers, parse_time
from streamgl.monitor.sensors import checked_sensors

if TYPE_CHECKING:
    import pandas
    from pyspark.sql import DataFrame

_MESSAGE_FIELDS = (
    "network string, type string, n_samples bigint, time double, nodes array<string>, "
    "error_bound double, edges array<array<string>>, alarm bigint"
)
_OUTPUT_COLUMNS = (
    "network",
    "type",
    "n_samples",
    "try_cast(time AS timestamp) AS time",
    "nodes",
    "transform(edges, e -> struct(e[0] AS source, e[1] AS target, double(e[2]) AS weight)) AS edges",
    "error_bound",
    "message",
    "alarm",
)
_MOST_STATE_BYTES = 16 << 20  # waiting in a Python worker


def track_networks(
    readings: "DataFrame",
    *,
    interval: float | timedelta,
    every: int | timedelta | None,
    network: str = "network",
    node: str = "node",
    value: str | Sequence[str] = "value",
    time: str = "time",
    lateness: float | timedelta | None = None,
    monitor: bool = False,
    sensitivity: str | None = None,
    accept_after: int | timedelta | None = None,
    hold: float | timedelta | None = None,
    links: bool = False,
    sensors: Mapping[Any, Any] | str | os.PathLike[str] | None = None,
    radius: float | None = None,
    max_nodes: int = 2000,
    **learner_options: Any,
) -> "DataFrame":
    """Turn a streaming DataFrame of readings, one a row, into one of each network's graphs and events.

    What a network cannot use is counted in a row of type "skipped", and stops nothing.

    Parameters
    ----------
    readings, network, node, value, time
        The DataFrame, and the names of its columns. With several as `value`, each is a node of each device.
    interval, lateness, hold
        The event time that one sample covers, how long it stays open after its end, and how long a node's
        last reading stands in for those that it does not send.
    every, links
        A graph, or the direct links, come out every so many samples or so much time. With None, neither.
    monitor, sensitivity, accept_after
        Whether to raise events, and the arguments of `Monitor`.
    sensors, radius
        What is known of the sensors, as a dict or a file, and how far apart the ends of an edge may be.
    max_nodes
        For each network.
    learner_options
        Arguments of `GraphLearner`, such as `degree` and `allowed`.

    Examples
    --------
    >>> graphs = track_networks(spark.readStream.table("readings"), interval=60, every=100)  # doctest: +SKIP
    """
    from pyspark.sql import functions
    from pyspark.sql.types import NumericType, TimestampType

    if not readings.isStreaming:
        raise InputError("track_networks needs a streaming DataFrame; make it with spark.readStream")
    if every is None and not monitor:
        raise InputError("with every=None and no monitor, nothing would come out")
    watching = _given(sensitivity=sensitivity, accept_after=accept_after)
    if watching and not monitor:
        raise InputError(f"{next(iter(watching))} needs monitor=True")
    if sensors is not None:
        sensors = (
            read_sensors(sensors) if isinstance(sensors, str | os.PathLike) else checked_sensors(sensors)
        )
    learner_options |= _given(
        allowed=allowed_pairs(learner_options.get("allowed"), sensors, radius),
        forbidden=as_pairs("forbidden", learner_options.get("forbidden")),
    )
    timing = _seconds(interval), _seconds(lateness)
    recipe = Recipe(
        learner_options, watching if monitor else None, *timing, every, _seconds(hold), links, sensors
    )
    Pipeline.start(recipe)  # so that a wrong option fails here, not on the executors
    layout = Layout(time=time, node=node, values=(value,) if isinstance(value, str) else tuple(value))

    # A plain cast of a bad cell would fail the query, and so would a name that is not UTF-8. These give null.
    def text(column: str) -> Any:
        return functions.try_validate_utf8(functions.col(column).cast("string"))

    def number(column: str) -> Any:
        return functions.col(column).try_cast("double")

    counts_time = isinstance(readings.select(time).schema[0].dataType, NumericType | TimestampType)
    rows = readings.select(
        text(network).alias("network"),
        text(node).alias("node"),
        (number if counts_time else text)(time).alias("time"),
        *(number(column).alias(f"value{index}") for index, column in enumerate(layout.values)),
    )
    batch_rows = int(readings.sparkSession.conf.get("spark.sql.execution.arrow.maxRecordsPerBatch") or 0)
    messages = rows.groupBy("network").applyInPandasWithState(
        _Networks(recipe, layout, max_nodes, max(batch_rows, 0)).update,
        "message string",
        "checkpoint binary",
        "append",
        "NoTimeout",
    )
    parsed = messages.dropna().withColumn("fields", functions.from_json("message", _MESSAGE_FIELDS))
    return parsed.select("fields.*", "message").selectExpr(*_OUTPUT_COLUMNS)


@dataclass(frozen=True)
class _Networks:
    """What travels to the executors."""

    recipe: Recipe
    layout: Layout
    max_nodes: int
    batch_rows: int = 10_000

    def update(
        self, key: tuple[Any], chunks: Iterable["pandas.DataFrame"], state: Any
    ) -> Iterator["pandas.DataFrame"]:
        """One network's part of a micro-batch, in the form that `applyInPandasWithState` calls."""
        import pandas

        rows, (network,), saved = pandas.concat(chunks), key, None
        if isinstance(network, str) and network:
            messages, saved = self.advance(network, rows, state.get[0] if state.exists else None)
            if saved is not None:
                state.update((saved,))
        else:
            messages = [_skipped(None, Counter({"rows with no network": len(rows)}))]
        # PySpark keeps every new state until `batch_rows` rows have come out, however large the states are.
        # So each state is given its weight in null rows, which the query drops.
        n_nulls = min(self.batch_rows * len(saved or b"") // _MOST_STATE_BYTES, self.batch_rows) + 1
        yield pandas.DataFrame({"message": [*map(bytes.decode, messages), *[None] * n_nulls]}, dtype=object)

    def advance(
        self, network: str, rows: "pandas.DataFrame", saved: bytes | None
    ) -> tuple[list[bytes], bytes | None]:
        """The messages that `rows` give, and the checkpoint after them.

        A checkpoint that conflicts with the options does fail the query: going on would consume every
        network's input and learn none of it.

        >>> import pandas
        >>> networks = _Networks(Recipe(interval=60, every=100), Layout(node="node", values=("value",)), 50)
        >>> rows = pandas.DataFrame({"node": ["roof", None], "time": 0.0, "value0": 21.5})
        >>> networks.advance("plant", rows, None)[0]
        [b'{"type":"skipped","counts":{"rows with no node or no time":1},"network":"plant"}']
        """
        pipeline = Pipeline.start(
            self.recipe, None if saved is None else checkpoint.loads(saved), self.layout
        )
        dropped_before = pipeline.dropped
        try:
            readings, skipped = self._usable(rows, pipeline)
            results = [*pipeline.feed(readings)] if len(readings) else []
            last = next((result for result in reversed(results) if isinstance(result, EdgeSet)), None)
            notes = {} if last is None else _given(notes=pipeline.findings(flags=False) or None)
            messages = [encode(r, network=network, **(notes if r is last else {})) for r in results]
            saved = checkpoint.dumps(pipeline.to_state(lean=True))
        except StreamglError as error:
            return [
                _skipped(network, Counter({f"rows of a batch refused because {error}": len(rows)}))
            ], saved
        if skipped := skipped + (pipeline.dropped - dropped_before):
            messages.append(_skipped(network, skipped))
        return messages, saved

    def _usable(self, rows: "pandas.DataFrame", pipeline: Pipeline) -> tuple[Readings, Counter[str]]:
        """The sound readings in order of time, since a shuffle leaves none, and a count of the rest."""
        codes, devices = rows["node"].where(rows["node"] != "").factorize(sort=True)
        times = _times(rows["time"])
        values = np.column_stack([rows[f"value{index}"] for index in range(len(self.layout.values))])
        order = np.lexsort((*values.T, codes, times))  # complete, so that a retried task gives the same bytes
        placed = order[((codes >= 0) & np.isfinite(times))[order]]
        readings = device_readings(
            self.layout, devices.tolist(), codes[placed], values[placed], times[placed]
        )
        skipped = Counter({"rows with no node or no time": len(rows) - len(placed)})

        def skip(reason: str, unwanted: Flags) -> Readings:
            skipped[reason] = int(unwanted.sum())
            return readings[~unwanted]

        readings = skip("readings that are not numbers", ~np.isfinite(readings.values))
        readings = skip(
            f"readings of new nodes, past max_nodes={self.max_nodes}",
            _crowding_in(readings.nodes, pipeline.learner.nodes, self.max_nodes)[readings.codes],
        )
        assert pipeline.aligner is not None
        interval, lateness = pipeline.aligner.interval, pipeline.aligner.lateness
        slots, horizon = slots_of(readings.times, interval), Watermark(interval, lateness).horizon
        readings = skip("readings with an absurd time", _far_ahead(slots, readings.codes, horizon))
        used, codes = np.unique(readings.codes, return_inverse=True)
        nodes = tuple(readings.nodes[code] for code in used)
        return Readings(nodes, codes, readings.values, readings.times), skipped


def _times(column: "pandas.Series") -> Floats:
    if column.dtype.kind == "f":
        return parse_numbers(column.to_numpy())
    codes, texts = column.factorize(use_na_sentinel=False)
    return np.asarray(np.array([parse_time(text) for text in texts], np.float64)[codes])


def _crowding_in(nodes: tuple[Hashable, ...], known: Iterable[Hashable], max_nodes: int) -> Flags:
    """Which of `nodes` are new, if letting them all in would pass the limit."""
    members = set(known)
    new = np.array([node not in members for node in nodes], bool)
    return np.asarray(new & (len(members) + new.sum() > max_nodes))


def _far_ahead(slots: Floats, codes: Ints, horizon: float) -> Flags:
    """Which readings, in order of time, follow a leap that most of the nodes did not make.

    The aligner believes a leap once three intervals in a row agree on it. Sorting gathers a broken clock's
    readings into just such a row, and all later readings would then be late. So the aligner gets only the
    first two of those intervals, which it holds until it sees what follows.
    """
    _, stop = credible_span([(slots, codes)], horizon)
    return slots > max(np.unique(slots[slots >= stop])[:2], default=np.inf)


def _skipped(network: str | None, counts: Counter[str]) -> bytes:
    return to_json({"type": "skipped", "counts": counts, "network": network})


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _seconds(span: float | timedelta | None) -> float | None:
    return span.total_seconds() if isinstance(span, timedelta) else span
