"""Checkpoints in a shared folder, fenced so that only the latest owner's count.

Each owner takes the next epoch by creating `N.claim`, which only one can do, and then writes `N.checkpoint`
and no other. The highest epoch's checkpoint is the state. So a stale owner, however long it was frozen, has
no way to overwrite newer state, and there is no lock for a dead one to hold.
"""

import os
import re
from pathlib import Path

from streamgl import checkpoint
from streamgl.connectors.pipeline import Pipeline
from streamgl.connectors.service.errors import SupersededError
from streamgl.connectors.service.numbering import name_of

_NAME = re.compile(r"\.?(\d+)\.(claim|checkpoint).*")  # drafts left by a crash too


class CheckpointFolder:
    """One owner's turn at the state in `path`: `load`, then `claim`, then `save` any number of times."""

    def __init__(self, path: Path) -> None:
        self.path = path
        path.mkdir(parents=True, exist_ok=True)
        self.epoch = self._latest_epoch() + 1

    def load(self) -> checkpoint.State | None:
        """The newest state, or None. Its owner is not disturbed."""
        while (path := _newest_checkpoint(self.path)) is not None:
            try:
                return checkpoint.load(path)
            except FileNotFoundError:  # a newer one has just replaced it
                if path.is_symlink():
                    raise
        return None

    def claim(self) -> None:
        """Become the owner, unless someone else has since this folder was opened."""
        try:
            (self.path / f"{self.epoch}.claim").touch(exist_ok=False)
        except FileExistsError:
            raise self._superseded() from None

    def save(self, state: checkpoint.State) -> None:
        self.check_ownership()
        try:
            checkpoint.save(self.path / f"{self.epoch}.checkpoint", state)
        finally:  # a new owner may have removed the draft
            self.check_ownership()
        for epoch, path in self._files():
            if epoch < self.epoch:
                path.unlink(missing_ok=True)

    def check_ownership(self) -> None:
        if self._latest_epoch() > self.epoch:
            raise self._superseded()

    def _latest_epoch(self) -> int:
        return max((epoch for epoch, _ in self._files()), default=0)

    def _files(self) -> list[tuple[int, Path]]:
        return [(int(name[1]), path) for path in self.path.iterdir() if (name := _NAME.fullmatch(path.name))]

    def _superseded(self) -> SupersededError:
        return SupersededError(f"another worker has taken over the state in {self.path}")


def _newest_checkpoint(folder: Path) -> Path | None:
    numbered = (path for path in folder.glob("*.checkpoint") if path.stem.isdecimal())
    return max(numbered, key=lambda path: int(path.stem), default=None)


def load_networks(state_dir: str | os.PathLike[str]) -> dict[str, Pipeline]:
    """Each network's pipeline as of its last checkpoint in `state_dir`, by name. The folder is only read.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as state_dir:  # no service has run here
    ...     {name: pipeline.model.graph for name, pipeline in load_networks(state_dir).items()}
    {}
    """
    paths = filter(None, map(_newest_checkpoint, sorted(Path(state_dir).iterdir())))
    states = (state for path in paths for state in checkpoint.load(path)["networks"])
    return {name_of(state["key"]): Pipeline.from_state(state["pipeline"]) for state in states}
