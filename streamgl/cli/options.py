"""The options that commands share. Each decorator hands its group to the command as one argument."""

from collections.abc import Callable
from datetime import timedelta
from functools import wraps
from typing import Any, TypeAlias

import click

from streamgl.cli.config import is_configured
from streamgl.connectors.spans import parse_span

Command: TypeAlias = Callable[..., Any]


class Span(click.ParamType):  # type: ignore[type-arg]
    """A number of the given type, or a duration such as 90s or 1h30m."""

    def __init__(self, name: str, number: Callable[[str], float]) -> None:
        self.name = name
        self._number = number

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if (span := parse_span(str(value), self._number)) is not None:
            return span
        self.fail(f"{value!r} is not a count such as 100, or a duration such as 500ms, 90s, 15m, 6h or 2d.")


class Seconds(Span):
    """A duration, given to the command in seconds. A bare number is seconds."""

    def __init__(self) -> None:
        super().__init__("duration", float)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        span = super().convert(value, param, ctx)
        return span.total_seconds() if isinstance(span, timedelta) else span


def option_group(
    argument: str, build: Callable[..., Any], *options: click.Parameter, absorbs: tuple[str, ...] = ()
) -> Callable[[Command], Command]:
    """A decorator that adds `options`, and passes `build(**those given)` to the command as `argument`.

    `absorbs` names the arguments of other groups that go to `build` instead of to the command.
    """

    def decorate(command: Command) -> Command:
        @wraps(command)
        def gather(*args: Any, **given: Any) -> Any:
            group = {name: given.pop(name) for name in (*(str(option.name) for option in options), *absorbs)}
            built = build(**{name: value for name, value in group.items() if value is not None})
            return command(*args, **given, **{argument: built})

        gather.__click_params__ = [*getattr(command, "__click_params__", ()), *reversed(options)]  # type: ignore[attr-defined]
        return gather

    return decorate


def _learner(
    readings: tuple[float, ...], counters: tuple[str, ...], levels: tuple[str, ...], **given: Any
) -> dict[str, Any]:
    if both := sorted({*counters} & {*levels}):
        raise click.UsageError(f"{both[0]!r} is given to both --counter and --not-counter.")
    if readings:
        given["markers"] = dict.fromkeys(readings, False)
    if counters or levels:
        given["counters"] = dict.fromkeys(counters, True) | dict.fromkeys(levels, False)
    ctx = click.get_current_context()
    configured = {name for name in given if is_configured(ctx, name)}
    typed = given.keys() - configured
    for rivals in {"half_life", "window"}, {"degree", "alpha"}, {"degree", "beta"}:
        if rivals & typed:
            given = {name: value for name, value in given.items() if name not in rivals & configured}
    return given


_SOLVING = (
    click.Option(
        ["--degree"], type=float, metavar="K", help="Mean number of neighbours wanted.  [default: 6]"
    ),
    click.Option(
        ["--half-life"],
        type=Span("n|duration", float),
        help="Age at which a sample counts half: 500, 6h, or inf to never forget.  [default: 500]",
    ),
    click.Option(["--window"], type=int, metavar="N", help="Weigh the last N samples equally instead."),
    click.Option(
        ["--standardize/--no-standardize"], default=None, help="Put each sensor on one scale.  [default: on]"
    ),
    click.Option(["--alpha"], type=float, help="With --beta, fix the problem instead of aiming at a degree."),
    click.Option(["--beta"], type=float, help="The weight of the squared-norm term."),
    click.Option(["--tol"], type=float, help="Largest relative error of a graph.  [default: 0.001]"),
)
_SCREENING = (
    click.Option(
        ["--not-missing", "readings"],
        type=float,
        multiple=True,
        metavar="NUMBER",
        help="Never take this for a marker of a gap.",
    ),
    click.Option(
        ["--counter", "counters"], multiple=True, metavar="NODE", help="Learn this meter by its increments."
    ),
    click.Option(
        ["--not-counter", "levels"],
        multiple=True,
        metavar="NODE",
        help="Learn this one as it reads, though it only rises.",
    ),
)

# `learner`: the arguments of GraphLearner that were given, so that a checkpoint can supply the rest.
learner_options = option_group("learner", _learner, *_SOLVING, *_SCREENING)
screening_options = option_group("learner", _learner, *_SCREENING)
