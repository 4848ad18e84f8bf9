"""The flags for reading messages that a checkpoint was made with, and what follows when they change."""

import logging

from streamgl.checkpoint import State
from streamgl.connectors.pipeline import Pipeline
from streamgl.connectors.service.config import CommonConfig
from streamgl.errors import CheckpointError

# The log itself advises these, and a further one changes the meaning of nothing that was learned.
_MAY_BE_ADDED = ("--ignore ", "--missing ", "--keep ", "--one-device")


def can_resume(state: State, config: CommonConfig, place: str, log: logging.Logger) -> bool:
    """Whether to go on from `state`, or else begin again. Refuses if that would undo learning."""
    saved, asked = state["layout"], config.layout_flags
    if {*saved} == {*asked} and (not state["n_read_in_vain"] or state["aids"] == config.aids):
        return True
    before, now = (" ".join(flags) or "no layout flags" for flags in (saved, asked))
    if not any(Pipeline.from_state(network["pipeline"]).model.n_samples for network in state["networks"]):
        log.warning("%s learned nothing with other flags: beginning again", place)
        return False
    added = [flag for flag in asked if flag not in saved]
    if set(saved) <= set(asked) and all(flag.startswith(_MAY_BE_ADDED) for flag in added):
        log.warning("%s applies from here on, and not to what %s has read", " ".join(added), place)
        return True
    raise CheckpointError(
        f"running with {now} conflicts with the checkpoint in {place}, which has learned with {before}; "
        f"resume with the same, or start again with a new {config.IDENTIFIED_BY}"
    )
