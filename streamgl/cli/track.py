"""streamgl track"""

from typing import Any

import click

from streamgl.cli.job import Job, job_options
from streamgl.cli.options import learner_options


@click.command("track")
@learner_options
@job_options
def command(job: Job, learner: dict[str, Any]) -> None:
    """Learn the graph behind the readings in files or a pipe.

    FILES are CSV or its relatives, JSON Lines or Parquet, each also as gzip; - is standard input. The final
    graph is printed as CSV, or with --every a graph at a time as JSON Lines.

    \b
    streamgl track readings.csv --degree 5
    streamgl track logs/*.csv --node station --value temperature --interval 1h
    """
    job.run(learner)
