"""What the commands tell the user, on standard error."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click


def say(text: str) -> None:
    """Print a line of diagnostics, clear of any progress bar. Control characters in it are shown escaped."""
    text = "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)
    if "tqdm" in sys.modules:
        sys.modules["tqdm"].tqdm.write(text, sys.stderr)
    else:
        click.echo(text, err=True)


@contextmanager
def announcing_compilation() -> Iterator[None]:
    """Explain the pause the first time that Numba has to compile."""
    from numba.core import event

    class Announcer(event.Listener):  # type: ignore[misc]
        said = False

        def on_start(self, _: Any) -> None:
            if not self.said:
                self.said = True
                say("Compiling kernels for this machine. This happens once, and takes up to half a minute.")

        def on_end(self, _: Any) -> None:
            pass

    with event.install_listener("numba:compile", Announcer()):
        yield
