"""Flags kept in a TOML file. They become click's defaults, so whatever is typed wins."""

import difflib
import glob
import tomllib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NoReturn

import click
from click.core import ParameterSource


def with_config(command: click.Command) -> click.Command:
    """`command`, and any under it, with the option --config."""
    if isinstance(command, click.Group):
        for inner in command.commands.values():
            with_config(inner)
    if _OPTION not in command.params:
        command.params.append(_OPTION)
    return command


def is_configured(ctx: click.Context, name: str | None) -> bool:
    """Whether the value of this parameter came from the file."""
    return name is not None and ctx.get_parameter_source(name) is ParameterSource.DEFAULT_MAP


def _load(ctx: click.Context, _param: click.Parameter, path: Path | None) -> None:
    """Keys at the top serve every command that has such a flag, and those in a table only its command."""
    if path is None:
        return
    try:
        document = tomllib.loads(path.read_text("utf-8-sig"))
    except ValueError as error:
        raise click.BadParameter(f"{path} is not TOML: {error}") from None
    chain = [ctx]
    while chain[-1].parent is not None:
        chain.append(chain[-1].parent)
    group, name = chain[-1].command, str(chain[-2].command.name)
    assert isinstance(group, click.Group)
    names = group.list_commands(ctx)

    def keys_of(*names: str) -> set[str]:
        return {key for name in names for key, _ in _flags(group.get_command(ctx, name))}

    flags = dict(_flags(ctx.command))
    tables = {key: document.pop(key) for key in [*document] if isinstance(document[key], dict)}
    for table, keys in tables.items():
        if table not in names:
            _refuse(f"{path}: there is no command [{table}]", table, names)
        for key in keys:
            if _spelled(key) not in keys_of(table):
                _refuse(f"{path}: {table} has no flag {key!r}", key, keys_of(table))
    for key in document:
        if _spelled(key) not in flags and _spelled(key) not in keys_of(*names):
            _refuse(f"{path}: no command has a flag {key!r}", key, keys_of(*names))
    given = [(_spelled(key), value) for key, value in (*document.items(), *tables.get(name, {}).items())]
    ctx.default_map = {
        str(flags[key].name): _as_typed(flags[key], key, value, path) for key, value in given if key in flags
    }


def _flags(command: Any) -> Iterator[tuple[str, click.Parameter]]:
    for inner in command.commands.values() if isinstance(command, click.Group) else ():
        yield from _flags(inner)
    for param in command.params:
        if param is not _OPTION:
            yield from ((_spelled(flag), param) for flag in (*param.opts, *param.secondary_opts))


def _spelled(key: str) -> str:
    return key.lstrip("-").replace("_", "-").lower()


def _as_typed(param: click.Parameter, key: str, value: Any, path: Path) -> Any:
    """`value` as the text that would have been typed, with paths taken from the file's own folder."""
    if isinstance(param, click.Option) and param.is_flag:
        if not isinstance(value, bool):
            raise click.BadParameter(f"{path}: {key} is true or false, not {value!r}.")
        return value != (f"--{key}" in param.secondary_opts)
    takes_many = param.multiple or param.nargs != 1
    items = value if isinstance(value, list) and takes_many else [value]
    if any(isinstance(item, bool | list | dict) for item in items):
        raise click.BadParameter(f"{path}: {key} takes text or a number, not {value!r}.")
    texts = [str(item) for item in items]
    if isinstance(param.type, click.Path):
        texts = [text if text == "-" else str(path.parent / Path(text).expanduser()) for text in texts]
        if takes_many:  # as the shell would
            texts = [name for text in texts for name in sorted(glob.glob(text)) or [text]]  # noqa: PTH207
    return texts if takes_many else texts[0]


def _refuse(complaint: str, word: str, known: Iterable[str]) -> NoReturn:
    close = difflib.get_close_matches(_spelled(word), sorted(known), 1)
    raise click.BadParameter(complaint + (f"; did you mean {close[0]!r}?" if close else "."))


_OPTION = click.Option(
    ["--config"],
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    is_eager=True,
    expose_value=False,
    callback=_load,
    help="Take flags from this TOML file. Those that are typed win.",
)
