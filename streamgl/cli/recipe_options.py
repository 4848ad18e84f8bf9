"""The options that say what to learn and what to give. Every command that runs a pipeline takes these."""

from collections.abc import Callable, Mapping
from datetime import timedelta
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from streamgl.cli.input_options import timing_options
from streamgl.cli.options import Command, Seconds, Span, learner_options, option_group
from streamgl.monitor.events import STRICTNESS

if TYPE_CHECKING:
    from streamgl.connectors.pipeline import Recipe

_MONITOR = click.Option(["--monitor"], is_flag=True, help="Also send sensor faults and changes of topology.")
_WATCHING = (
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


def recipe_options(monitor: bool | None, every: int | None = None) -> Callable[[Command], Command]:
    """A decorator that passes the command a `recipe` and, if it can monitor, `silence` in seconds or None.

    With `monitor` as None, the flag --monitor decides. `every` is the default of --every.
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
    group = option_group("recipe", build, how_often, *watching, absorbs=("learner", "timing"))
    return lambda command: learner_options(timing_options(group(_silence(command) if watching else command)))


def _recipe(
    learner: Mapping[str, Any],
    timing: Mapping[str, float],
    monitor: bool,
    every: int | timedelta | None = None,
    **watching: Any,
) -> "Recipe":
    from streamgl.connectors.pipeline import Recipe

    if not monitor and (watching or click.get_current_context().params.get("silence") is not None):
        raise click.UsageError("--sensitivity and --silence need --monitor.")
    return Recipe(learner, watching if monitor else None, every=every, **timing)
