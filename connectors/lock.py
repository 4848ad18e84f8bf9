"""One process at a time holds a checkpoint. Of two that both resumed from it, one would lose its work."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from streamgl import checkpoint
from streamgl.errors import CheckpointError


@contextmanager
def holding(path: str | os.PathLike[str]) -> Iterator[None]:
    """Keep other processes from the checkpoint at `path`, or refuse at once if one of them has it.

    The checkpoint need not exist. It is replaced at each save, so the lock is on a hidden file beside it. The
    system frees the lock when its holder ends, however that happens.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder, holding(f"{folder}/state"), holding(f"{folder}/state"):
    ...     pass  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    streamgl.errors.CheckpointError: ...state is in use by another run; ...
    """
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise CheckpointError(f"the folder for the checkpoint {path} does not exist")
    try:
        held = FileLock(target.with_name(f".{target.name}.lock")).acquire(blocking=False)
    except Timeout:
        raise CheckpointError(f"{path} is in use by another run; stop that one, or wait for it") from None
    with held:
        checkpoint.discard_drafts(target)  # or a run that is killed at each save would fill the disk
        yield
