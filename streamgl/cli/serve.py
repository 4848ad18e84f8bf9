"""`--serve`, for the commands that can show a live page."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from typing import TYPE_CHECKING

import click

from streamgl.cli.options import option_group
from streamgl.cli.terminal import say

if TYPE_CHECKING:
    from prometheus_client import CollectorRegistry

    from streamgl.console import Console
    from streamgl.monitor.sensors import Sensor


@dataclass(frozen=True)
class Serve:
    """Where to serve. Without a port, nowhere."""

    port: int | None = None
    address: str | None = None

    def __post_init__(self) -> None:
        if self.port is None and self.address is not None:
            raise click.UsageError("--serve-host needs --serve.")
        if self.port is not None and not (find_spec("starlette") and find_spec("uvicorn")):
            raise click.ClickException('--serve needs a web server: run `pip install ".[serve]"` in streamgl')

    @contextmanager
    def open(
        self,
        title: str,
        sensors: "Mapping[str, Sensor] | None" = None,
        registry: "CollectorRegistry | None" = None,
        healthy: Callable[[], bool] | None = None,
    ) -> Iterator["Console | None"]:
        """A console that is being served, or None if none was asked for."""
        if self.port is None:
            yield None
            return
        from streamgl.console import Console, serving

        console = Console(title, sensors)
        host = "127.0.0.1" if self.address is None else self.address
        with serving(
            console, self.port, host, os.environ.get("STREAMGL_TOKEN") or None, registry, healthy
        ) as url:
            say(f"Console: {url}")
            yield console


# `serve`: a Serve.
serve_options = option_group(
    "serve",
    Serve,
    click.Option(
        ["--serve", "port"],
        type=click.IntRange(0, 65535),
        metavar="PORT",
        help="Serve a live page, its API and metrics. 0 takes any free port.",
    ),
    click.Option(
        ["--serve-host", "address"],
        metavar="ADDRESS",
        help="Any but this machine's own needs STREAMGL_TOKEN.  [default: 127.0.0.1]",
    ),
)
