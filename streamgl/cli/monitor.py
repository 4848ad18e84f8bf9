"""streamgl monitor"""

from typing import Any

import click

from streamgl.cli.job import Job, job_options
from streamgl.cli.options import Command, Seconds, learner_options
from streamgl.monitor.events import STRICTNESS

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
@learner_options
@monitor_options
def command(job: Job, learner: dict[str, Any], sensitivity: str | None, silence: float | None) -> None:
    """Print faulty sensors and changes of the network as JSON Lines.

    The events are sensor_fault, sensor_silent, sensor_recovered, topology_change and, on a live pipe,
    stream_silent. A FILE of - is standard input.
    """
    job.run(learner, {} if sensitivity is None else {"sensitivity": sensitivity}, silence)
