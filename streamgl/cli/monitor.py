"""streamgl monitor"""

from typing import TYPE_CHECKING

import click

from streamgl.cli.job import Job, job_options
from streamgl.cli.recipe_options import recipe_options
from streamgl.cli.serve import Serve, serve_options

if TYPE_CHECKING:
    from streamgl.connectors.pipeline import Recipe


@click.command("monitor")
@job_options
@recipe_options(monitor=True)
@serve_options
def command(job: Job, recipe: "Recipe", silence: float | None, serve: Serve) -> None:
    """Print faulty sensors and changes of the network as JSON Lines.

    Alarms are raised by sensor_fault, sensor_silent and network_anomaly, and ended by sensor_recovered,
    sensor_accepted and network_recovered. The other events are topology_change and, on a live pipe,
    stream_silent. A FILE of - is standard input.

    \b
    streamgl monitor readings.csv --sensors sensors.csv --state plant.state --serve 8080
    """
    from streamgl.cli.run import run

    run(job, recipe, silence, serve)
