"""`streamgl simulate`: write a simulated stream and its true graphs."""

import gzip
import itertools
import math
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, cast

import click

from streamgl.cli.options import Seconds, option_group
from streamgl.cli.terminal import say

if TYPE_CHECKING:
    from streamgl.simulations import Network, Scenario
    from streamgl.simulations.writers import Sample

_FORMATS = {".csv": "csv", ".tsv": "tsv", ".jsonl": "jsonl", ".ndjson": "jsonl", ".parquet": "parquet"}
_SEPARATORS = {"csv": ",", "tsv": "\t"}
_FILE = click.Path(dir_okay=False, path_type=Path)
_SHARE = click.FloatRange(0, 1)


@dataclass(frozen=True)
class Destination:
    """Where the samples go, and in what form."""

    output: Path = Path("-")
    format: str | None = None
    long: bool = False
    compress: bool = False
    rate: float | None = None
    bootstrap_servers: str | None = None
    topic: str | None = None
    key: str | None = None
    client_config: Path | None = None

    def __post_init__(self) -> None:
        if self.rate is not None and not self.rate >= 1e-6:
            raise click.UsageError(f"--rate must be a positive number of samples a second, not {self.rate}")
        if not self.topic and (self.bootstrap_servers or self.key or self.client_config):
            raise click.UsageError("producing to Kafka needs --topic")
        if self.topic and not self.bootstrap_servers:
            raise click.UsageError("--topic needs --bootstrap-servers")
        if self.topic and (self.is_file or self.compress or self.format not in (None, "jsonl")):
            raise click.UsageError("a topic gets JSON messages, so leave out --output, --format and --gzip")
        if self.is_file and not self.format and self._plain.suffix.lower() not in _FORMATS:
            raise click.UsageError(
                f"name the output {', '.join(_FORMATS)} (or .gz of these), or give --format"
            )

    @property
    def is_file(self) -> bool:
        return str(self.output) != "-"

    @property
    def truth(self) -> Path | None:
        """Where the truth goes by default: beside a file, but not beside a pipe or a device."""
        is_ordinary = self.is_file and (self.output.is_file() or not self.output.exists())
        return self._plain.with_suffix(".truth.jsonl") if is_ordinary else None

    def check_names(self, nodes: list[str]) -> None:
        """Refuse a name that cannot be written as it is, since an altered one would not match the truth."""
        from streamgl.inputs.numbers import is_formula

        if "time" in nodes and not self.long:
            raise click.UsageError("a node called 'time' would clash with the time column; use --long")
        if self._form in _SEPARATORS and (name := next(filter(is_formula, nodes), None)):
            raise click.UsageError(f"a spreadsheet would run the name {name!r}; write JSON Lines or Parquet")

    def send(self, samples: Iterator["Sample"], nodes: list[str]) -> None:
        from streamgl.simulations import writers

        samples = writers.paced(samples, self.rate) if self.rate else samples
        messages = writers.json_messages(samples, nodes, self.long)
        if self.topic and self.bootstrap_servers:
            from streamgl.connectors.kafka import Cluster, produce

            cluster = Cluster(self.bootstrap_servers, config_file=self.client_config)
            produce(itertools.chain.from_iterable(messages), self.topic, cluster, self.key)
            return
        with ExitStack() as stack:
            file: IO[bytes] = (
                stack.enter_context(self.output.open("wb")) if self.is_file else sys.stdout.buffer
            )
            if self.compress or self._plain != self.output:
                # Random digits barely compress, so level 1 will do. With no date, the bytes repeat.
                file = cast(IO[bytes], stack.enter_context(gzip.GzipFile("", "wb", 1, file, mtime=0)))
            if self._form == "parquet":
                writers.write_parquet(file, samples, nodes, self.long)
                return
            if self._form in _SEPARATORS:
                messages = writers.delimited_lines(samples, nodes, self.long, _SEPARATORS[self._form])
            for lines in messages:
                file.write(b"\n".join([*lines, b""]))
                if self.rate:
                    file.flush()

    @property
    def _form(self) -> str:
        return "jsonl" if self.topic else self.format or _FORMATS.get(self._plain.suffix.lower(), "csv")

    @property
    def _plain(self) -> Path:
        return self.output.with_suffix("") if self.output.suffix.lower() == ".gz" else self.output


destination_options = option_group(
    "destination",
    Destination,
    click.Option(
        ["--output", "-o"],
        type=click.Path(dir_okay=False, allow_dash=True, path_type=Path),
        help="A .csv, .tsv, .jsonl or .parquet file, with .gz to compress.  [default: standard output]",
    ),
    click.Option(
        ["--format"], type=click.Choice(sorted({*_FORMATS.values()})), help="[default: by --output, or csv]"
    ),
    click.Option(["--long"], is_flag=True, help="One reading a row: time, node, value."),
    click.Option(["--gzip", "compress"], is_flag=True, help="Compress, whatever the output is called."),
    click.Option(["--rate"], type=float, help="Samples a second, by the wall clock.  [default: no limit]"),
    click.Option(["--bootstrap-servers"], metavar="HOST:PORT", help="Produce to this Kafka cluster."),
    click.Option(["--topic"], help="The topic to produce to."),
    click.Option(["--key"], help="The key of every message."),
    click.Option(["--client-config"], type=_FILE, help="Kafka client settings, for TLS and SASL."),
)


@click.command("simulate", context_settings={"show_default": True})
@click.argument("plots", metavar="SCENARIO")
@click.option(
    "--graph",
    metavar="MODEL|FILE",
    help="geometric, erdos-renyi, block-model, scale-free, grid, or a CSV of source,target[,weight].  "
    "[default: geometric; block-model for communities]",
)
@click.option("--nodes", type=click.IntRange(2, 200_000), default=100, help="The size of a model network.")
@click.option("--degree", type=click.FloatRange(0.1, 200_000), default=6.0, help="Its mean degree, roughly.")
@click.option("--samples", type=click.IntRange(1), default=2000, help="The length of the stream.")
@click.option("--endless", is_flag=True, help="Go on after that many samples, until stopped.")
@click.option("--fraction", type=_SHARE, help="The share of edges or nodes that change.")
@click.option("--noise", default=0.01, help="The variance of each sensor's own noise.")
@click.option("--correlation", default=0.0, help="Of each signal with the one before.")
@click.option("--missing", type=_SHARE, default=0.0, help="The share of readings dropped at random.")
@click.option("--seed", type=click.IntRange(0), default=0, help="The same seed gives the same stream.")
@click.option("--start", metavar="TIME", default="2026-01-01T00:00:00Z", help="The first time, or 'now'.")
@click.option("--interval", type=Seconds(), default="1s", help="The time between samples.")
@destination_options
@click.option(
    "--truth", type=_FILE, help="True graphs and faults.  [default: NAME.truth.jsonl beside a file]"
)
@click.option("--positions", type=_FILE, help="Write where the nodes first stand, for a report.")
def command(
    plots: str,
    start: str,
    interval: float,
    destination: Destination,
    truth: Path | None,
    positions: Path | None,
    **design: Any,
) -> None:
    """Write a simulated stream and its true graphs.

    \b
    SCENARIO is one of these, or several joined as in rewire+faults:
      steady       nothing changes
      rewire       halfway, 10% of the edges move to random pairs
      drift        over the middle third, 30% of the edges fade into others
      moving       the sensors travel, and their edges follow
      relocate     halfway, the sensors swap places: a wholly new layout
      communities  a community splits, and later merges again
      churn        10% of the sensors join late, and 10% leave early
      faults       one each of gap, bias, drift, stuck, noise and spike
    """
    from streamgl.simulations.writers import timed_samples

    if not 1e-6 <= interval <= 1e11:
        raise click.BadParameter("it must be from a microsecond to 3000 years", param_hint="--interval")
    first, truth = _moment(start), truth or destination.truth
    files = [path.resolve() for path in (destination.output, truth, positions) if path]
    if len({*files, Path(design["graph"] or "").resolve()}) <= len(files):
        raise click.UsageError("--graph, --output, --truth and --positions must name different files")
    scenario = _scenario(plots.split("+"), **design)
    nodes = [str(node) for node in scenario.nodes]
    destination.check_names(nodes)
    if positions:
        _write_positions(positions, scenario.network)
    with ExitStack() as stack:
        record = stack.enter_context(truth.open("wb")) if truth else None
        destination.send(timed_samples(scenario, first, timedelta(seconds=interval), record), nodes)
    place = destination.topic or (destination.output if destination.is_file else "standard output")
    say(f"Wrote {scenario.n_samples:,} samples of {len(nodes):,} nodes to {place}.")
    say(f"The truth is in {truth}." if truth else "To keep the true graphs too, add --truth FILE.")
    if destination.long:
        say(f"Read it with --node node --value value --interval {interval:f}".rstrip("0").rstrip(".") + "s")


def _scenario(
    plots: list[str],
    graph: str | None,
    nodes: int,
    degree: float,
    samples: int,
    endless: bool,
    fraction: float | None,
    seed: int,
    **signal: Any,
) -> "Scenario":
    from streamgl.simulations import Scenario
    from streamgl.simulations.presets import named_network, named_plot

    if math.isnan(degree + (fraction or 0)):
        raise click.UsageError("--degree and --fraction must be numbers")
    model = graph or ("block-model" if "communities" in plots and "moving" not in plots else "geometric")
    network = named_network(model, nodes, degree, seed)
    changes, faults = named_plot(plots, network, samples, fraction, seed)
    return Scenario(network, changes, None if endless else samples, faults=faults, seed=seed, **signal)


def _moment(text: str) -> datetime:
    from streamgl.inputs.timestamps import parse_time

    try:
        return (
            datetime.now(UTC).replace(microsecond=0)
            if text == "now"
            else datetime.fromtimestamp(parse_time(text), UTC)
        )
    except (ValueError, OverflowError, OSError):
        raise click.BadParameter(
            f"{text!r} is not an ISO 8601 time, or 'now'", param_hint="--start"
        ) from None


def _write_positions(path: Path, network: "Network") -> None:
    if network.coordinates is None:
        raise click.UsageError("only geometric and grid networks have --positions")
    lines = (f"{node},{x},{y}\n" for node, (x, y) in network.coordinates.items())
    path.write_text("node,x,y\n" + "".join(lines), encoding="utf-8")
