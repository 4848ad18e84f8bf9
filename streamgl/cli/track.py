"""streamgl track"""

from typing import TYPE_CHECKING

import click

from streamgl.cli.job import Job, job_options
from streamgl.cli.recipe_options import recipe_options

if TYPE_CHECKING:
    from streamgl.connectors.pipeline import Recipe


@click.command("track")
@recipe_options(monitor=False)
@job_options
def command(job: Job, recipe: "Recipe") -> None:
    """Learn the graph behind the readings in files or a pipe.

    FILES are CSV or its relatives, JSON Lines or Parquet, each also as gzip; - is standard input. The final
    graph is printed as CSV, or with --every a graph at a time as JSON Lines.

    \b
    streamgl track readings.csv --degree 5
    streamgl track logs/*.csv --node station --value temperature --interval 1h
    """
    from streamgl.cli.run import run

    run(job, recipe)
