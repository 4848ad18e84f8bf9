"""streamgl monitor"""

from typing import TYPE_CHECKING

import click

from streamgl.cli.job import Job, job_options
from streamgl.cli.recipe_options import recipe_options

if TYPE_CHECKING:
    from streamgl.connectors.pipeline import Recipe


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
