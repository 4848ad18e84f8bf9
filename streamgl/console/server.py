"""Runs the console's web server on a thread of its own."""

import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import uvicorn
from prometheus_client import CollectorRegistry

from streamgl.console.api import Api
from streamgl.console.console import Console
from streamgl.console.guard import Guard, is_loopback
from streamgl.errors import InputError, StreamglError

SHORTEST_TOKEN = 16
_CLOSING_SECONDS = 1


@contextmanager
def serving(
    console: Console,
    port: int,
    host: str = "127.0.0.1",
    token: str | None = None,
    registry: CollectorRegistry | None = None,
    healthy: Callable[[], bool] | None = None,
) -> Iterator[str]:
    """Serve `console` for the length of a `with`, and give its address.

    Parameters
    ----------
    port, host
        Where to listen. Port 0 takes any free one.
    token
        What clients must send as a bearer token. Any host but this machine's loopback needs one.
    registry
        More metrics for `/metrics`.
    healthy
        Tells `/healthz` whether the source answers. It is called on the server's thread.

    Examples
    --------
    >>> from urllib.request import urlopen
    >>> with serving(Console(), port=0) as address, urlopen(f"{address}healthz") as answer:
    ...     answer.read()
    b'{"status":"ok"}'
    """
    _check_token(host, token)
    config = uvicorn.Config(
        Guard(Api(console, registry, healthy).app, token),
        lifespan="off",
        ws="none",
        log_config=None,
        log_level="error",  # a malformed request is no news
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=_CLOSING_SECONDS,
    )
    server, name = uvicorn.Server(config), f"[{host}]" if ":" in host else host
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise StreamglError(f"cannot serve at {name}:{port}: {error.strerror}") from None
    thread = threading.Thread(target=server.run, args=([listener],), name="console", daemon=True)
    with listener:
        thread.start()
        try:
            yield f"http://{name}:{listener.getsockname()[1]}/"
        finally:
            server.should_exit = True
            thread.join(2 * _CLOSING_SECONDS)


def _check_token(host: str, token: str | None) -> None:
    if token is None and not is_loopback(host):
        raise InputError(
            f"to serve at {host!r}, where others could mute alarms, set STREAMGL_TOKEN to a secret"
        )
    if token is not None and not (len(token) >= SHORTEST_TOKEN and all("!" <= c <= "~" for c in token)):
        raise InputError(f"STREAMGL_TOKEN must be {SHORTEST_TOKEN} or more ASCII characters, with no spaces")
