"""streamgl mqtt"""

from typing import Any

import click

from streamgl.cli.service import Launcher, service_options, state_dir_option

_FILE = click.Path(exists=True, dir_okay=False)


@click.command("mqtt")
@click.option("--broker", required=True, metavar="HOST:PORT", help="For TLS, mqtts://HOST:PORT.")
@click.option(
    "--input",
    "filters",
    required=True,
    multiple=True,
    metavar="FILTER",
    help="The topics to read: + and # name the device, and a level {network} its network. May be repeated.",
)
@click.option("--output", required=True, metavar="TOPIC", help="Receives graphs and events.")
@state_dir_option
@click.option("--username", metavar="NAME", help="The password comes from STREAMGL_MQTT_PASSWORD.")
@click.option("--ca-file", type=_FILE, help="The authorities to trust, as PEM.  [default: the system's]")
@click.option("--cert-file", type=_FILE, help="A client certificate, as PEM.")
@click.option("--key-file", type=_FILE, help="Its key.")
@click.option("--client-id", metavar="NAME", help="[default: made up, and kept in the checkpoint]")
@service_options
def command(
    broker: str,
    filters: tuple[str, ...],
    output: str,
    state_dir: str,
    client_id: str | None,
    common: dict[str, Any],
    launcher: Launcher,
    **login: Any,
) -> None:
    """Learn graphs from MQTT topics, as a service that survives crashes."""
    from streamgl.connectors.mqtt import MqttBroker, MqttConfig, MqttService

    config = MqttConfig(filters, output, state_dir, client_id=client_id, **common)
    launcher.run(MqttService(MqttBroker(broker, **login), config))
