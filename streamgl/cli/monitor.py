"""streamgl monitor"""

from typing import TYPE_CHECKING

import click

from streamgl.cli.job import Job, job_options
from streamgl.cli.options import Command, Seconds
from streamgl.cli.recipe_options import recipe_options
from streamgl.monitor.events import STRICTNESS

if TYPE_CHECKING:
    from streamgl.connectors.pipeline import Recipe

_sensitivity = click.option(
    "--sensitivity",
    type=click.Choice(list(STRICTNESS)),
    help="Higher catches smaller faults, and raises more false alarms.  [default: normal]",
)
_silence = click.option(
    "--silence",
    type=Seconds(),
    help="Raise stream_silent when a live source stops for this long.  [default: 30s, or 3 usual pauses]",
)


def monitor_options(command: Command) -> Command:
    """Pass the command `sensitivity`, and `silence` in seconds; each is None unless given."""
    return _sensitivity(_silence(command))


@click.command("monitor")
@job_options
@recipe_options(monitor=True)
def command(job: Job, recipe: "Recipe", silence: float | None) -> None:
    """Print faulty sensors and changes of the network as JSON Lines.

    The events are sensor_fault, sensor_silent, sensor_recovered, topology_change and, on a live pipe,
    stream_silent. A FILE of - is standard input.
    """
    from streamgl.cli.run import run

    run(job, recipe, silence)
