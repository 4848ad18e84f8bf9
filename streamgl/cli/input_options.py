"""The options that say how to read the input: what its columns mean, how it is written, and its timing."""

import codecs
from typing import Any

import click

from streamgl.cli.options import Seconds, option_group
from streamgl.connectors.layout import Dialect, Layout

_NAMED_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


def _once(_ctx: click.Context, _param: click.Parameter, given: tuple[str, ...]) -> str | None:
    """Click would keep the last of a repeated option, and say nothing."""
    if len(set(given)) > 1:
        raise click.BadParameter(f"give only one, not {' and '.join(map(repr, given))}.")
    return given[0] if given else None


def _single(flag: str, metavar: str, text: str) -> click.Option:
    return click.Option([flag], metavar=metavar, multiple=True, callback=_once, help=text)


def _repeatable(names: list[str], metavar: str, text: str) -> click.Option:
    return click.Option(names, metavar=metavar, multiple=True, help=f"{text} May be repeated.")


def _layout(time: tuple[str, ...], node: tuple[str, ...], **given: Any) -> Layout:
    first_time, first_node = (names[0] if names else None for names in (time, node))
    return Layout(first_time, first_node, subtimes=time[1:], subnodes=node[1:], **given)


# `layout`: a Layout.
layout_options = option_group(
    "layout",
    _layout,
    _repeatable(["--time"], "COL", "Holds the time, or one part of it, from the year down."),
    _single("--time-format", "FORMAT", "s, ms, us, ns, excel, or a pattern such as %d/%m/%Y."),
    _single("--timezone", "ZONE", "Of times that name none, as Europe/Paris.  [default: UTC]"),
    _repeatable(["--node"], "COL", "Long format: names the device or measurement of a row."),
    click.Option(["--node-from-file"], is_flag=True, help="Each file is a device, named after it."),
    click.Option(["--one-device"], is_flag=True, help="Pool rows although times repeat or a label changes."),
    _repeatable(["--value", "values"], "COL", "Holds readings."),
    _repeatable(["--ignore"], "COL", "Leave this out."),
    _repeatable(["--keep"], "COL", "Is a sensor, though it looks like an id, a flag or a counter."),
    _repeatable(["--missing"], "TEXT", "Marks a missing reading, as -9999."),
)

# `timing`: `interval`, `lateness` and `hold` in seconds, where given, as Recipe takes them.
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
    click.Option(["--hold"], type=Seconds(), help="Keep each sensor's last reading this long: 6h, or inf."),
)


def _separator(_ctx: click.Context, _param: click.Parameter, text: str | None) -> str | None:
    separator = text and _NAMED_SEPARATORS.get(text.lower(), text)
    if separator is not None and (len(separator.encode()) != 1 or separator in '"\r\n'):
        raise click.BadParameter("give one character, or tab or space.")
    return separator


def _encoding(_ctx: click.Context, _param: click.Parameter, name: str | None) -> str | None:
    try:
        "".encode(name or "utf-8")
    except LookupError:
        raise click.BadParameter(f"{name!r} is not the name of a text encoding.") from None
    return None if name is None or codecs.lookup(name).name == "utf-8" else name


# `dialect`: a Dialect.
dialect_options = option_group(
    "dialect",
    Dialect,
    click.Option(
        ["--separator"], metavar="CHAR", callback=_separator, help="Between cells.  [default: recognised]"
    ),
    click.Option(
        ["--decimal"], type=click.Choice([".", ","]), help="The decimal mark.  [default: recognised]"
    ),
    click.Option(["--header/--no-header"], default=None, help="Whether a row names the columns."),
    click.Option(["--skip-rows"], type=click.IntRange(0), metavar="N", help="Pass over the first N lines."),
    click.Option(["--encoding"], metavar="NAME", callback=_encoding, help="Of text files.  [default: utf-8]"),
    click.Option(["--sheet"], metavar="NAME", help="Of a workbook, by name or number from 1."),
)
