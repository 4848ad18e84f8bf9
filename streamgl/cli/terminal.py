"""What the commands tell the user, on standard error."""

import math
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

_QUIET_SECONDS = 5  # before progress is written to a log


def say(text: str) -> None:
    """Print a line of diagnostics, clear of any progress bar. Control characters in it are shown escaped."""
    text = "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)
    if "tqdm" in sys.modules:
        sys.modules["tqdm"].tqdm.write(text, sys.stderr)
    else:
        click.echo(text, err=True)


class Progress:
    """Shows how a long run is getting on: a bar on a terminal, and elsewhere a line now and then."""

    def __init__(self, hidden: bool = False) -> None:
        self._due = math.inf if hidden else time.monotonic() + (1 if sys.stderr.isatty() else _QUIET_SECONDS)
        self._bar: Any = None

    def show(self, share: float | None, n_samples: int) -> None:
        """`share` is how much of the work is done, or None for a live source."""
        if time.monotonic() < self._due:
            return
        if not sys.stderr.isatty():
            self._due = time.monotonic() + (60 if share is None else 10)
            say(f"{n_samples:,} samples so far" + ("" if share is None else f", {share:.0%} done"))
            return
        if self._bar is None:
            from tqdm import tqdm

            form = (
                "{desc} [{elapsed}]" if share is None else "{desc} {percentage:3.0f}%|{bar}| {remaining} left"
            )
            self._bar = tqdm(total=1.0, initial=share or 0.0, bar_format=form, leave=False, miniters=0)
        self._bar.set_description_str(f"{n_samples:,} samples", refresh=False)
        self._bar.update((share or 0.0) - self._bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()


@contextmanager
def announcing_compilation() -> Iterator[None]:
    """Explain the pause the first time that Numba has to compile."""
    from numba.core import event

    class Announcer(event.Listener):  # type: ignore[misc]
        said = False

        def on_start(self, _: Any) -> None:
            if not self.said:
                self.said = True
                say("Compiling kernels for this machine: once for each kind of work, in up to half a minute.")

        def on_end(self, _: Any) -> None:
            pass

    with event.install_listener("numba:compile", Announcer()):
        yield
