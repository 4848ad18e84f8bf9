"""Checkpoints: atomic, versioned, checksummed, and free of pickle.

A state is a tree of dicts with text keys, lists, tuples, numbers, text, bytes, None, timedeltas and numeric
arrays. Whatever has state follows one convention: `to_state()` gives its fields by name, and the class method
`from_state(state, ...)` builds it again. Both know today's format alone, since `load` upgrades older ones.
"""

import glob
import io
import os
import tempfile
from pathlib import Path

from streamgl.checkpoint.encoding import deserialise, serialise
from streamgl.checkpoint.migrations import VERSION, State, upgraded
from streamgl.errors import CheckpointError

__all__ = ["VERSION", "State", "discard_drafts", "dumps", "find", "load", "loads", "save", "upgraded"]

_DRAFT = ".partial"


def dumps(state: State) -> bytes:
    """The bytes that `save` would write."""
    return b"".join(serialise(state))


def loads(data: bytes) -> State:
    """The state held in the bytes of a checkpoint."""
    return deserialise(io.BytesIO(data), "the checkpoint")


def save(path: str | os.PathLike[str], state: State) -> None:
    """Replace `path` in one step, so that a crash leaves either the old checkpoint or the new."""
    target = Path(path).resolve()
    descriptor, draft = tempfile.mkstemp(dir=target.parent, prefix=f".{target.name}.", suffix=_DRAFT)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.writelines(serialise(state))
            file.flush()
            os.fsync(file.fileno())
        Path(draft).replace(target)
    finally:
        Path(draft).unlink(missing_ok=True)
    if os.name == "posix":  # the rename is durable only once its folder is
        folder = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def discard_drafts(path: str | os.PathLike[str]) -> None:
    """Remove what killed saves left beside `path`. No save to it may be under way."""
    target = Path(path).resolve()
    for draft in target.parent.glob(f".{glob.escape(target.name)}.*{_DRAFT}"):
        if draft.name.rsplit(".", 2)[0] == f".{target.name}":  # not one of `state.2`, beside `state`
            draft.unlink(missing_ok=True)


def load(path: str | os.PathLike[str]) -> State:
    """The state saved at `path`. The file is only read."""
    with Path(path).open("rb") as file:
        return deserialise(file, str(path))


def find(state: State, kind: str, path: object) -> State:
    """The part of a state that is of this kind: a pipeline holds a model, and a monitor a learner."""
    while state.get("kind") != kind:
        inner = state.get("model", state.get("learner"))
        if not isinstance(inner, dict):
            raise CheckpointError(f"{path} is a checkpoint, but holds no single {kind}")
        state = inner
    return state
