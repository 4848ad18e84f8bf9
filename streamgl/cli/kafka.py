"""streamgl kafka"""

from pathlib import Path
from typing import Any

import click

from streamgl.cli.options import Seconds
from streamgl.cli.service import Launcher, service_options, state_dir_option

_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command("kafka")
@click.option("--bootstrap-servers", required=True, metavar="HOST:PORT", envvar="KAFKA_BOOTSTRAP_SERVERS")
@click.option("--input", required=True, metavar="TOPIC", help="Holds samples or readings.")
@click.option("--output", required=True, metavar="TOPIC", help="Receives graphs and events.")
@state_dir_option
@click.option("--by-key", is_flag=True, help="Each key is a network, and workers share the partitions.")
@click.option("--group", metavar="NAME", help="The consumer group.  [default: streamgl-INPUT-OUTPUT]")
@click.option("--schema", type=_FILE, help="The Avro schema, or JSON Schema, of all the messages.")
@click.option("--schema-registry", metavar="URL", help="Has the schemas of Avro or framed JSON.")
@click.option("--client-config", type=_FILE, help="TLS and SASL, as name=value lines.")
@click.option(
    "--partition-wait",
    type=Seconds(),
    default="500ms",
    show_default=True,
    help="Time to wait for an idle partition.",
)
@click.option("--accept-loss", is_flag=True, help="Carry on though state is missing or input is lost.")
@click.option("--exit-at-end", is_flag=True, help="Stop once the input topic has been read to its end.")
@service_options
def command(
    bootstrap_servers: str, client_config: Path | None, common: dict[str, Any], launcher: Launcher, **own: Any
) -> None:
    """Learn graphs from a Kafka topic, as a service that survives crashes."""
    from streamgl.connectors.kafka import Cluster, Service, ServiceConfig

    launcher.run(Service(Cluster(bootstrap_servers, client_config), ServiceConfig(**own, **common)))
