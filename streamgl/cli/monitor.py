"""streamgl monitor"""

from typing import Any

import click

from streamgl.cli.job import Job, job_options
from streamgl.cli.options import Command, Seconds, learner_options, option_group
from streamgl.monitor.events import STRICTNESS

_sensitivity = option_group(
    "monitor",
    dict,
    click.Option(
        ["--sensitivity"],
        type=click.Choice(list(STRICTNESS)),
        help="Higher catches smaller faults, and raises more false alarms.  [default: normal]",
    ),
)
_silence = click.option(
    "--silence",
    type=Seconds(),
    help="Raise stream_silent when a live source stops for this long.  [default: 30s, or 3 usual pauses]",
)


def monitor_options(command: Command) -> Command:
    """Pass the command `monitor`, the arguments of Monitor that were given, and `silence` in seconds."""
    return _sensitivity(_silence(command))


@click.command("monitor")
@job_options
@learner_options
@monitor_options
def command(job: Job, learner: dict[str, Any], monitor: dict[str, Any], silence: float | None) -> None:
    """Print faulty sensors and changes of the network as JSON Lines.

    The events are sensor_fault, sensor_silent, sensor_recovered, topology_change and, on a live pipe,
    stream_silent. A FILE of - is standard input.
    """
    job.run(learner, monitor, silence)
