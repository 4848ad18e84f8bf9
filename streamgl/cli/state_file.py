"""The checkpoint behind --state: a pipeline, and which rows it has learned."""

import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from streamgl import checkpoint
from streamgl.cli.output import make_durable
from streamgl.cli.terminal import say
from streamgl.connectors.blocks import Block, Samples
from streamgl.connectors.files.bookmark import Bookmark
from streamgl.connectors.layout import Layout
from streamgl.connectors.notes import counted
from streamgl.connectors.pipeline import Pipeline, Recipe
from streamgl.errors import CheckpointError

_SAVE_SECONDS = 1.0
_SAVE_SHARE = 0.05  # of the time, at most, for a checkpoint that is slow to write


class StateFile:
    """Resumes `pipeline` from `path`, which the caller holds, and saves it there.

    Between `sift` and `advance` the pipeline holds part of a block, whose results may not have been printed.
    Nothing is saved then, so a run that fails is repeated from the checkpoint before.
    """

    def __init__(self, path: Path, recipe: Recipe, layout: Layout, files: Sequence[str]) -> None:
        state = checkpoint.load(path) if path.exists() else None
        try:
            self.pipeline = Pipeline.start(recipe, state, layout, may_align=True)
        except CheckpointError as error:
            raise CheckpointError(f"{path}: {error}") from None
        self._path = path
        marked = (state or {}).get("bookmark")  # the library saves none
        self._bookmark = Bookmark() if marked is None else Bookmark.from_state(marked)
        self._knows_samples = marked is not None and self.pipeline.aligner is None
        self._files = [(Path(name), _identity(name)) for name in files]
        self._origin: int | None = None
        self._latest = self.pipeline.learner.time
        self._is_whole = self._is_saved = True
        self._save_at = time.monotonic() + _SAVE_SECONDS

    def sift(self, block: Block, origin: int) -> Block:
        """The rows that are new in `block`, which comes from the file at the position `origin`."""
        if self.pipeline.aligner is not None:  # the files may have been merged
            if self._knows_samples:
                raise CheckpointError(
                    f"this input has to be gathered into intervals, but {self._path} was made of whole "
                    "samples in order of time; give it in that form, or start a new checkpoint"
                )
            block, origin = block.to_readings() if isinstance(block, Samples) else block, -1
        if origin != self._origin:
            path, identity = self._files[origin]
            is_same = origin >= 0 and identity is not None and identity == _identity(path)  # not just rotated
            self._bookmark.open(path if is_same else None)
            self._origin = origin
        new, self._is_whole = self._bookmark.sift(block), False
        if origin >= 0 and new.times is not None and self._latest and (new.times < self._latest).any():
            self._latest = None
            say("Warning: the times go back before the checkpoint's; new rows are learned in the order given")
        return new

    def advance(self) -> None:
        """All that `sift` gave has been learned, and its results have been printed."""
        self._bookmark.advance()
        self._is_whole, self._is_saved = True, False

    def retract(self) -> None:
        """None of what `sift` gave has been learned."""
        self._is_whole = True

    @property
    def is_due(self) -> bool:
        return not self._is_saved and time.monotonic() >= self._save_at

    def save(self, changed: bool = False) -> None:
        """Write the checkpoint, if rows have been learned since the last or the model has been `changed`."""
        if not self._is_whole or (self._is_saved and not changed):
            return
        started, self._is_saved = time.monotonic(), True
        make_durable()
        checkpoint.save(self._path, self.pipeline.to_state() | {"bookmark": self._bookmark.to_state()})
        self._save_at = time.monotonic() + max(_SAVE_SECONDS, (time.monotonic() - started) / _SAVE_SHARE)

    def sum_up(self) -> None:
        """Say how many rows were left out."""
        noun = "row" if self.pipeline.aligner is None else "reading"
        if n_old := self._bookmark.n_old:
            say(f"Passed over {counted(n_old, noun)} that had been read before")
        if n_unsure := self._bookmark.n_unsure:
            say(
                f"Warning: {counted(n_unsure, noun)} not learned: earlier input covered the same times, "
                "too long ago to be compared"
            )


def _identity(path: str | Path) -> int | None:
    """What tells a file from another that takes its name. A pipe has none."""
    with suppress(OSError):
        return Path(path).stat().st_ino if path != "-" and Path(path).is_file() else None
    return None
