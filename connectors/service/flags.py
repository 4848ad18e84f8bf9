"""The layout flags that a checkpoint was made with, and what follows when they change."""

import logging
import shlex

from streamgl.checkpoint import State
from streamgl.connectors.layout import Layout
from streamgl.connectors.pipeline import Pipeline
from streamgl.errors import CheckpointError

# The log itself advises these, and a further one changes the meaning of nothing that was learned.
_MAY_BE_ADDED = ("--ignore ", "--missing ")


def layout_flags(layout: Layout) -> list[str]:
    """`layout` as it is typed, in one order and with its fields in one letter case."""
    fields = {"time": [layout.time], "node": [layout.node], "value": layout.values, "ignore": layout.ignore}
    flags = {(flag, name.casefold()) for flag, names in fields.items() for name in names if name}
    flags |= {("missing", marker) for marker in layout.missing}
    flags |= {("time-format", layout.time_format)} if layout.time_format else set()
    return [f"--{flag} {shlex.quote(text)}" for flag, text in sorted(flags)]


def can_resume(state: State, layout: Layout, place: str, log: logging.Logger) -> bool:
    """Whether to go on from `state`, or else read the topic again. Refuses if that would undo learning."""
    saved, asked = state["layout"], layout_flags(layout)
    if saved == asked:
        return True
    before, now = (" ".join(flags) or "no layout flags" for flags in (saved, asked))
    if not any(Pipeline.from_state(network["pipeline"]).model.n_samples for network in state["networks"]):
        log.warning("%s learned nothing with %s: reading again from the start, with %s", place, before, now)
        return False
    added = [flag for flag in asked if flag not in saved]
    if set(saved) <= set(asked) and all(flag.startswith(_MAY_BE_ADDED) for flag in added):
        log.warning("%s applies from here on, and not to what %s has read", " ".join(added), place)
        return True
    raise CheckpointError(
        f"running with {now} conflicts with the checkpoint in {place}, which has learned with {before}; "
        "resume with the same, or start again with a new --state-dir and --group"
    )
