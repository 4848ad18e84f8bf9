"""What `streamgl kafka` and `streamgl mqtt` share: their options, and running until a signal."""

import gc
import logging
import signal
import sys
from dataclasses import dataclass
from typing import Any

import click

from streamgl.cli.input_options import layout_options
from streamgl.cli.options import Command, Seconds, option_group
from streamgl.cli.recipe_options import recipe_options
from streamgl.cli.serve import Serve, serve_options
from streamgl.cli.terminal import say

_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)


class _Terminal(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = f"{record.levelname.title()}: " if record.levelno >= logging.WARNING else ""
        say(prefix + record.getMessage())


@dataclass(frozen=True)
class Launcher:
    """What surrounds a service in its process: the log, the signals, the metrics and the console."""

    serve: Serve
    metrics_host: str
    metrics_port: int | None = None

    def __post_init__(self) -> None:
        for number in _STOP_SIGNALS:  # nothing needs saving yet
            signal.signal(number, lambda *_: sys.exit())

    def run(self, service: Any) -> None:
        from prometheus_client import start_http_server

        service.log.setLevel(logging.INFO)
        service.log.addHandler(_Terminal())
        logging.getLogger("streamgl.findings").disabled = True  # the service says it, with network and flags
        if self.metrics_port is not None:
            try:
                start_http_server(self.metrics_port, self.metrics_host, service.metrics.registry)
            except OSError as error:
                place = f"{self.metrics_host}:{self.metrics_port}"
                raise click.ClickException(f"cannot serve metrics at {place}: {error}") from None

        def stop(number: int, _: Any) -> None:
            service.stop()
            signal.signal(number, signal.SIG_DFL)  # a second one ends the process at once

        for number in _STOP_SIGNALS:
            signal.signal(number, stop)
        config, metrics = service.config, service.metrics
        with self.serve.open(
            config.input, config.recipe.sensors, metrics.registry, metrics.is_connected
        ) as console:
            gc.freeze()  # collections that walked all of Numba would show in the latency
            service.run(console)


def _given(**options: Any) -> dict[str, Any]:
    if "min_change" in options and not options["changes_only"]:
        raise click.UsageError("--min-change needs --changes-only.")
    return options


_COMMON = (
    click.Option(["--changes-only"], is_flag=True, help="Send only the edges that changed."),
    click.Option(
        ["--min-change"], type=float, help="A weight has changed by this fraction.  [default: 0.001]"
    ),
    click.Option(["--dead-letter"], metavar="TOPIC", help="Receives each skipped message, with the reason."),
    click.Option(["--max-message-bytes"], type=int, help="Skip larger messages.  [default: 1048576]"),
    click.Option(["--max-nodes"], type=int, help="The most nodes in a network.  [default: 5000]"),
    click.Option(["--max-networks"], type=int, help="The most networks in a checkpoint.  [default: 10000]"),
    click.Option(
        ["--expire-after"],
        type=Seconds(),
        help="Forget a network that is idle this long.  [default: 1d, and only if its place is needed]",
    ),
    click.Option(["--checkpoint-every"], type=Seconds(), help="Time between checkpoints.  [default: 1s]"),
)
_launcher_options = option_group(
    "launcher",
    Launcher,
    click.Option(
        ["--metrics-port"], type=click.IntRange(1, 65535), metavar="PORT", help="Serve Prometheus metrics."
    ),
    click.Option(["--metrics-host"], default="127.0.0.1", show_default=True, metavar="ADDRESS"),
    absorbs=("serve",),
)


_common_options = option_group("common", _given, *_COMMON, absorbs=("recipe", "silence", "layout"))
state_dir_option = click.option(
    "--state-dir", required=True, type=click.Path(file_okay=False), help="Holds the checkpoints. Keep it."
)


def service_options(command: Command) -> Command:
    """Pass the command a `launcher`, and `common`: the fields of `CommonConfig` that were given."""
    command = _common_options(serve_options(_launcher_options(command)))
    return recipe_options(monitor=None, every=100)(layout_options(command))
