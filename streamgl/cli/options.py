"""The options that commands share. Each decorator hands its group to the command as one argument."""

from collections.abc import Callable
from datetime import timedelta
from functools import wraps
from typing import Any, TypeAlias

import click

from streamgl.cli.config import is_configured
from streamgl.connectors.layout import Layout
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


def _learner(**given: Any) -> dict[str, Any]:
    ctx = click.get_current_context()
    configured = {name for name in given if is_configured(ctx, name)}
    typed = given.keys() - configured
    for rivals in {"half_life", "window"}, {"degree", "alpha"}, {"degree", "beta"}:
        if rivals & typed:
            given = {name: value for name, value in given.items() if name not in rivals & configured}
    return given


# `learner`: the arguments of GraphLearner that were given, so that a checkpoint can supply the rest.
learner_options = option_group(
    "learner",
    _learner,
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


def _once(_ctx: click.Context, _param: click.Parameter, given: tuple[str, ...]) -> str | None:
    """Click would keep the last of a repeated option, and say nothing."""
    if len(set(given)) > 1:
        raise click.BadParameter(f"give only one, not {' and '.join(map(repr, given))}.")
    return given[0] if given else None


def _single(flag: str, metavar: str, text: str) -> click.Option:
    return click.Option([flag], metavar=metavar, multiple=True, callback=_once, help=text)


def _repeatable(names: list[str], metavar: str, text: str) -> click.Option:
    return click.Option(names, metavar=metavar, multiple=True, help=f"{text} May be repeated.")


def _layout_options(build: Callable[..., Layout], node: click.Option) -> Callable[[Command], Command]:
    return option_group(
        "layout",
        build,
        _single("--time", "COL", "The time column or field.  [default: recognised]"),
        _single("--time-format", "FORMAT", "s, ms, us, ns, excel, or a pattern such as %d/%m/%Y."),
        node,
        _repeatable(["--value", "values"], "COL", "Holds readings."),
        _repeatable(["--ignore"], "COL", "Leave this out."),
        _repeatable(["--missing"], "TEXT", "Marks a missing reading, as -9999."),
    )


def _table_layout(node: tuple[str, ...], **given: Any) -> Layout:
    return Layout(node=node[0] if node else None, subnodes=node[1:], **given)


# `layout`: a Layout. Only in a table may several columns name a node.
_NODE = "Long format: the column or field that names the sensor."
layout_options = _layout_options(Layout, _single("--node", "COL", _NODE))
table_layout_options = _layout_options(_table_layout, _repeatable(["--node"], "COL", _NODE))

# `timing`: `interval` and `lateness` in seconds, where given, as Recipe takes them.
timing_options = option_group(
    "timing",
    dict,
    click.Option(
        ["--interval"], type=Seconds(), help="Gather readings into one sample for each interval: 1h."
    ),
    click.Option(
        ["--lateness"],
        type=Seconds(),
        help="How long an interval waits after its end.  [default: one interval]",
    ),
)

# The type of an --every option: an int or a timedelta, as Recipe takes it.
EVERY = Span("n|duration", int)
