"""The options that say what to learn and what to give. Every command that runs a pipeline takes these."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from streamgl.cli.config import is_configured
from streamgl.cli.input_options import timing_options
from streamgl.cli.options import Command, Seconds, Span, learner_options, option_group, screening_options
from streamgl.monitor.events import STRICTNESS

if TYPE_CHECKING:
    from streamgl.connectors.pipeline import Recipe
    from streamgl.monitor.sensors import Sensor

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_KNOWLEDGE = (
    click.Option(
        ["--sensors"], type=_FILE, help="A table of the sensors' labels, positions, kinds and limits."
    ),
    click.Option(["--positions"], type=_FILE, help="The same, but columns of other names are passed over."),
    click.Option(["--allow"], type=_FILE, help="Only the pairs of sensors in this table may be edges."),
    click.Option(["--forbid"], type=_FILE, help="The pairs in this table may not."),
    click.Option(
        ["--radius"],
        type=float,
        metavar="R",
        help="Only sensors this near may be joined, and any in --allow: in km, or the unit of x and y.",
    ),
)
_LINKS = click.Option(["--links"], is_flag=True, help="Give the direct links in place of the graph.")
_MONITOR = click.Option(["--monitor"], is_flag=True, help="Also send sensor faults and changes of topology.")
_WATCHING = (
    click.Option(
        ["--sensitivity"],
        type=click.Choice(list(STRICTNESS)),
        help="Higher catches smaller faults, and raises more false alarms.  [default: normal]",
    ),
    click.Option(
        ["--accept-after"],
        type=Span("n|duration", int),
        help="Take a departure that lasts this long as the new normal.  [default: never]",
    ),
)
_silence = click.option(
    "--silence",
    type=Seconds(),
    help="Raise stream_silent when a live source stops for this long.  [default: 30s, or 3 usual pauses]",
)


def recipe_options(
    monitor: bool | None, every: int | None = None, gives_graphs: bool = True
) -> Callable[[Command], Command]:
    """A decorator that passes the command a `recipe` and, if it can monitor, `silence` in seconds or None.

    With `monitor` as None, the flag --monitor decides. `every` is the default of --every. Unless the
    command `gives_graphs`, it has none of the flags that shape them.
    """
    how_often = click.Option(
        ["--every"],
        type=Span("n|duration", int),
        default=every,
        show_default=True,
        help="Give a graph as JSON this often: 100 samples, or 1h of event time.",
    )
    watching = {False: (), True: _WATCHING, None: (_MONITOR, *_WATCHING)}[monitor]
    build = partial(_recipe, monitor=bool(monitor))
    options = [*((how_often, _LINKS) if gives_graphs else ()), *_KNOWLEDGE, *watching]
    group = option_group("recipe", build, *options, absorbs=("learner", "timing"))
    learning = learner_options if gives_graphs else screening_options
    return lambda command: learning(timing_options(group(_silence(command) if watching else command)))


def _recipe(
    learner: Mapping[str, Any],
    timing: Mapping[str, Any],
    monitor: bool,
    every: int | timedelta | None = None,
    links: bool = False,
    sensors: Path | None = None,
    positions: Path | None = None,
    allow: Path | None = None,
    forbid: Path | None = None,
    radius: float | None = None,
    **watching: Any,
) -> "Recipe":
    from streamgl.connectors.pairs import allowed_pairs, read_pairs
    from streamgl.connectors.pipeline import Recipe
    from streamgl.inputs.pairs import as_pairs

    _check_all_are_used(click.get_current_context(), monitor)
    table = _read_sensors(sensors, positions)
    listed = None if allow is None else read_pairs(allow)
    if listed == [] and radius is None:
        raise click.UsageError(f"--allow {allow} names no pairs, so there could be no edges.")
    pairs = {
        "allowed": allowed_pairs(listed, table, radius),
        "forbidden": as_pairs("forbidden", forbid and read_pairs(forbid)),
    }
    learner = {**learner, **{name: given for name, given in pairs.items() if given is not None}}
    return Recipe(learner, watching if monitor else None, every=every, links=links, sensors=table, **timing)


def _check_all_are_used(ctx: click.Context, monitor: bool) -> None:
    """A --config file serves many runs, so only a flag that was typed is a mistake if it does nothing."""
    given = {name for name, value in ctx.params.items() if value is not None}
    typed = {name for name in given if not is_configured(ctx, name)}
    if not monitor and (idle := sorted(typed & {"sensitivity", "accept_after", "silence"})):
        raise click.UsageError(f"--{idle[0].replace('_', '-')} needs --monitor.")
    if "radius" in given and not given & {"sensors", "positions"}:
        raise click.UsageError("--radius needs the positions of the sensors, from --positions or --sensors.")
    if "positions" in typed and not given & {"radius", "report", "port"}:  # the last is --serve's
        raise click.UsageError("--positions places the sensors, so it needs --report, --serve or --radius.")


def _read_sensors(sensors: Path | None, positions: Path | None) -> "dict[str, Sensor] | None":
    """Both files as one table. Where they disagree, --sensors wins."""
    from streamgl.connectors.sensor_table import read_sensors

    table = {} if positions is None else read_sensors(positions, strict=False)
    for name, sensor in ({} if sensors is None else read_sensors(sensors)).items():
        known = {field: value for field, value in asdict(sensor).items() if value is not None}
        table[name] = replace(table.get(name, sensor), **known)
    return table if sensors or positions else None
