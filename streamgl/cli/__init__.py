"""The command line. Each command is a module of this package that exposes `command` and imports little."""

import atexit
import gc
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from typing import Any

import click

from streamgl.cli.config import is_configured, with_config
from streamgl.cli.terminal import announcing_compilation, say
from streamgl.errors import ConvergenceWarning, StreamglError

_COMMANDS = ("demo", "track", "monitor", "inspect", "clean", "alarms", "simulate", "kafka", "mqtt")
_OBJECTS_BETWEEN_COLLECTIONS = 50_000
_BROKEN_PIPE_STATUS = 141  # as shells report a program that SIGPIPE ended


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        known = cmd_name in _COMMANDS
        return with_config(import_module(f"{__name__}.{cmd_name}").command) if known else None

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta["runs"] = set(args).isdisjoint(ctx.help_option_names)  # help must not wait for Numba to load
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with _plain_warnings():
                result = super().invoke(ctx)
            sys.stdout.flush()
            return result
        except click.BadParameter as error:
            if (
                error.ctx is not None
                and error.param is not None
                and is_configured(error.ctx, error.param.name)
            ):
                error.param_hint = f"{error.param.get_error_hint(error.ctx)} in the --config file"
            raise
        except StreamglError as error:
            raise click.ClickException(str(error)) from error
        except MemoryError:
            raise click.ClickException(
                "out of memory. With many sensors give --window N, which keeps nothing for each pair of them"
            ) from None
        except OSError as error:
            _give_up_output()
            if isinstance(error, BrokenPipeError):  # the reader has what it wanted
                ctx.exit(_BROKEN_PIPE_STATUS)
            place = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(f"{place}{error.strerror or error}") from error


def _give_up_output() -> None:
    """Python flushes standard output once more at exit, and would complain if that failed."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@contextmanager
def _plain_warnings() -> Iterator[None]:
    """Show a warning as one line. Solves that fall short come in runs, so only the first is shown."""
    short_solves = 0

    def show(message: Warning | str, category: type[Warning], *_: Any) -> None:
        nonlocal short_solves
        short_solves += category is ConvergenceWarning
        if category is not ConvergenceWarning or short_solves == 1:
            say(f"Warning: {message}")

    with warnings.catch_warnings():
        warnings.simplefilter("always", ConvergenceWarning)
        warnings.showwarning = show  # type: ignore[assignment]
        yield
    if short_solves > 1:
        say(f"Warning: {short_solves:,} solves in all stopped above the tolerance; each error_bound is true")


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(package_name="streamgl")
@click.pass_context
def main(ctx: click.Context) -> None:
    """Learn the graph behind a stream of sensor readings, certified at every sample."""
    if ctx.meta["runs"]:
        # Searching Numba's many objects for garbage is a tenth of a long run; at exit, a third of a short.
        ctx.call_on_close(partial(gc.set_threshold, *gc.get_threshold()))
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        atexit.register(gc.freeze)
        ctx.with_resource(announcing_compilation())
