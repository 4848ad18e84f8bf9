"""streamgl alarms"""

from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path

import click

from streamgl.cli.terminal import say
from streamgl.monitor.events import STRICTNESS


@click.command("alarms")
@click.argument("state", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--acknowledge", metavar="ID", multiple=True, help="Mark this alarm as known.")
@click.option("--mute", metavar="SENSOR", multiple=True, help="Raise no alarm for this sensor.")
@click.option("--unmute", metavar="SENSOR", multiple=True, help="Undo --mute.")
@click.option("--accept", metavar="SENSOR", multiple=True, help="Take the way it reads now for normal.")
@click.option("--replace", metavar="SENSOR", multiple=True, help="It is new hardware: learn it afresh.")
@click.option("--accept-network", is_flag=True, help="Take a standing network anomaly for normal.")
@click.option("--sensitivity", type=click.Choice(list(STRICTNESS)), help="Change the sensitivity.")
def command(state: Path, accept_network: bool, sensitivity: str | None, **targets: tuple[str, ...]) -> None:
    """List the alarms in a monitor's state file, or act on them.

    It prints JSON Lines: the events that the actions cause, then the alarms that stand. Options with a value
    may be repeated. If one action is refused, none is taken.
    """
    from streamgl import Monitor, checkpoint
    from streamgl.connectors.lock import holding
    from streamgl.connectors.messages.encode import encode, to_json

    actions: list[tuple[str, str | None]] = [
        (action, target)
        for action in ("acknowledge", "mute", "unmute", "accept", "replace")
        for target in targets[action]
    ]
    actions += [("accept", None)] * accept_network + [("sensitivity", sensitivity)] * bool(sensitivity)
    with holding(state) if actions else nullcontext():
        whole = checkpoint.load(state)
        part = checkpoint.find(whole, "monitor", state)
        monitor = Monitor.from_state(part)
        events = [event for action, target in actions for event in monitor.act(action, target)]
        for event in events:  # first, so that the file never gets ahead of the output
            click.echo(encode(event))
        if actions:
            part.update(monitor.to_state())
            checkpoint.save(state, whole)
    for alarm in monitor.standing:
        fields = asdict(alarm)
        details = fields.pop("details")
        fields["alarm"] = fields.pop("id")
        click.echo(to_json(fields | details))
    muted = f"; muted: {', '.join(map(str, monitor.muted))}" if monitor.muted else ""
    say(
        f"{len(monitor.standing):,} standing after {monitor.n_samples:,} samples, "
        f"at {monitor.sensitivity} sensitivity{muted}"
    )
