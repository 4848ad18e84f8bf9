"""`streamgl kafka`: the service."""

import gc
import logging
import signal
import sys
from datetime import timedelta
from pathlib import Path
from typing import Any

import click

from streamgl.cli.monitor import monitor_options
from streamgl.cli.options import EVERY, Seconds, layout_options, learner_options, timing_options
from streamgl.cli.terminal import say
from streamgl.connectors.layout import Layout

_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)


class _Console(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = f"{record.levelname.title()}: " if record.levelno >= logging.WARNING else ""
        say(prefix + record.getMessage())


@click.command("kafka")
@click.option("--bootstrap-servers", required=True, metavar="HOST:PORT", envvar="KAFKA_BOOTSTRAP_SERVERS")
@click.option("--input", required=True, metavar="TOPIC", help="Holds samples or readings, as JSON.")
@click.option("--output", required=True, metavar="TOPIC", help="Receives graphs and events.")
@click.option(
    "--state-dir", required=True, type=click.Path(file_okay=False), help="Holds the checkpoints. Keep it."
)
@click.option(
    "--every", type=EVERY, default=100, help="A graph every N samples, or every 15m.  [default: 100]"
)
@click.option("--by-key", is_flag=True, help="Each key is a network, and workers share the partitions.")
@click.option("--group", metavar="NAME", help="The consumer group.  [default: streamgl-INPUT-OUTPUT]")
@click.option("--changes-only", is_flag=True, help="Send only the edges that changed.")
@click.option("--min-change", type=float, help="A weight has changed by this fraction.  [default: 0.001]")
@click.option("--monitor", is_flag=True, help="Also send sensor faults and changes of topology.")
@monitor_options
@learner_options
@layout_options
@timing_options
@click.option(
    "--partition-wait", type=Seconds(), help="Time to wait for an idle partition.  [default: 500ms]"
)
@click.option("--dead-letter", metavar="TOPIC", help="Receives each skipped message, with the reason.")
@click.option("--max-message-bytes", type=int, help="Skip larger messages.  [default: 1048576]")
@click.option("--max-nodes", type=int, help="The most nodes in a network.  [default: 5000]")
@click.option("--max-networks", type=int, help="The most keys in a partition.  [default: 10000]")
@click.option("--checkpoint-every", type=Seconds(), help="Time between checkpoints.  [default: 1s]")
@click.option("--accept-loss", is_flag=True, help="Carry on though state is missing or input has expired.")
@click.option("--exit-at-end", is_flag=True, help="Stop once the input topic has been read to its end.")
@click.option(
    "--client-config",
    type=click.Path(dir_okay=False, path_type=Path),
    help="TLS and SASL, as name=value lines.",
)
@click.option(
    "--metrics-port", type=click.IntRange(1, 65535), metavar="PORT", help="Serve Prometheus metrics."
)
@click.option("--metrics-host", default="127.0.0.1", show_default=True, metavar="ADDRESS")
def command(
    bootstrap_servers: str,
    client_config: Path | None,
    metrics_port: int | None,
    metrics_host: str,
    every: int | timedelta,
    monitor: bool,
    sensitivity: float | None,
    learner: dict[str, Any],
    layout: Layout,
    timing: dict[str, float],
    **options: Any,
) -> None:
    """Learn graphs from a Kafka topic, as a service that survives crashes."""
    for number in _STOP_SIGNALS:  # nothing needs saving yet
        signal.signal(number, lambda *_: sys.exit())
    if not monitor and (sensitivity, options["silence"]) != (None, None):
        raise click.UsageError("--sensitivity and --silence need --monitor.")
    if options["min_change"] is not None and not options["changes_only"]:
        raise click.UsageError("--min-change needs --changes-only.")

    from prometheus_client import start_http_server

    from streamgl.connectors.kafka import Cluster, Service, ServiceConfig
    from streamgl.connectors.pipeline import Recipe

    watching = _given(sensitivity=sensitivity) if monitor else None
    recipe = Recipe(learner, watching, every=every, **timing)
    config = ServiceConfig(recipe=recipe, layout=layout, **_given(**options))
    service = Service(Cluster(bootstrap_servers, client_config), config)
    log = logging.getLogger("streamgl.kafka")
    log.setLevel(logging.INFO)
    log.addHandler(_Console())
    if metrics_port is not None:
        try:
            start_http_server(metrics_port, metrics_host, service.metrics.registry)
        except OSError as error:
            raise click.ClickException(
                f"cannot serve metrics at {metrics_host}:{metrics_port}: {error}"
            ) from None

    def stop(number: int, _: Any) -> None:
        service.stop()
        signal.signal(number, signal.SIG_DFL)  # a second one ends the process at once

    for number in _STOP_SIGNALS:
        signal.signal(number, stop)
    gc.freeze()  # collections that walked all of Numba would show in the latency
    service.run()


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}
