"""Whether what is asked of a resumed pipeline agrees with its checkpoint."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from streamgl.connectors.layout import Layout
from streamgl.errors import CheckpointError

_OVERRIDDEN_BY = {"half_life": "window", "degree": "alpha"}
# Arguments that several flags make up, or that are too long to show.
_COLLECTIONS = {
    "allowed": "--allow or --radius",
    "forbidden": "--forbid",
    "markers": "--not-missing",
    "counters": "--counter, --not-counter or the counters in --sensors",
}


def check_agrees(holder: object, asked: Mapping[str, Any]) -> None:
    """Refuse any of the `asked` arguments that `holder`, a saved learner or aligner, was not made with."""
    for name, value in asked.items():
        rival = _OVERRIDDEN_BY.get(name, name)
        known = rival if getattr(holder, rival, None) is not None and rival not in asked else name
        saved = getattr(holder, known, None)
        if value is None or (known, saved) == (name, value):
            continue
        if isinstance(value, dict) and isinstance(saved, Mapping) and value.items() <= saved.items():
            continue  # the rest were left out
        if name in _COLLECTIONS:
            flag, had = _COLLECTIONS[name], "without it" if saved is None else "with others"
        else:
            flag = _flag(name, value)
            had = f"without {_flag(known)}" if saved is None else f"with {_flag(known, saved)}"
        raise CheckpointError(
            f"{flag} conflicts with the checkpoint, which was made {had}; "
            "leave the option out to resume, or start a new checkpoint"
        )


def agreed_measurement(layout: Layout | None, saved: str | None) -> str | None:
    """What the nodes of long format measure. Another would take over the same names unseen."""
    if layout is None or layout.node is None or not layout.values:
        return saved
    # Several become part of the nodes' names, where case counts.
    asked = (
        layout.values[0].casefold() if len(layout.values) == 1 else " --value ".join(sorted(layout.values))
    )
    if saved not in (None, asked):
        raise CheckpointError(
            f"--value {asked} conflicts with the checkpoint, which was made with --value {saved}; "
            "give that to resume, or start a new checkpoint"
        )
    return asked


def _flag(name: str, value: object = True) -> str:
    """An option as it is typed."""
    name = name.replace("_", "-")
    if isinstance(value, bool):
        return f"--{name}" if value else f"--no-{name}"
    if isinstance(value, timedelta):
        return f"--{name} {value.total_seconds():.12g}s"
    return f"--{name} {value:.12g}" if isinstance(value, float) else f"--{name} {value}"
