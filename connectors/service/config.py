"""What a service is to do."""

import os
from dataclasses import KW_ONLY, dataclass, field
from typing import ClassVar

from streamgl.connectors.layout import Layout
from streamgl.connectors.pipeline import Pipeline, Recipe
from streamgl.errors import InputError

MAX_NAME_LENGTH = 1000  # of a node or a key; it leaves room for any edge in one message


@dataclass(frozen=True)
class CommonConfig:
    """The flags that `streamgl kafka` and `streamgl mqtt` share. Spans are in seconds."""

    IDENTIFIED_BY: ClassVar[str] = "--state-dir"

    input: str | tuple[str, ...]
    output: str
    state_dir: str | os.PathLike[str]
    recipe: Recipe = field(default_factory=lambda: Recipe(every=100))
    layout: Layout = field(default_factory=Layout)
    by_key: bool = False
    _: KW_ONLY
    dead_letter: str | None = None
    changes_only: bool = False
    min_change: float = 0.001
    silence: float | None = None
    checkpoint_every: float = 1.0
    max_message_bytes: int = 1 << 20
    max_nodes: int = 5_000
    max_networks: int = 10_000
    expire_after: float | None = None

    def __post_init__(self) -> None:
        if len({self.input, self.output, self.dead_letter}) < 3:
            raise InputError("the input, output and dead-letter topics must all differ")
        self.layout.check_suits_records(f"the topic {self.input}")
        if self.layout.node is not None and self.recipe.interval is None:
            raise InputError("single readings need --interval, the length of time that one sample covers")
        if self.recipe.every is None and self.recipe.monitor is None:
            raise InputError("nothing would be written: give --every or --monitor")
        for name in (
            "max_message_bytes",
            "max_nodes",
            "max_networks",
            "checkpoint_every",
            "silence",
            "expire_after",
        ):
            if (value := getattr(self, name)) is not None and not value > 0:
                raise InputError(f"--{name.replace('_', '-')} must be above zero, not {value}")
        if self.changes_only and self.recipe.links:
            raise InputError("--changes-only is for graphs; links are always sent whole")
        if self.expire_after is not None and not self.by_key:
            raise InputError("--expire-after is for many networks, and here there is only one")
        if not 0 <= self.min_change < 1:
            raise InputError(f"--min-change must be from 0 to below 1, not {self.min_change}")
        Pipeline.start(self.recipe)  # refuses bad options now, and not when the first key arrives

    @property
    def least_change(self) -> float | None:
        """By how much of its weight an edge must move to be sent again; None to send whole graphs."""
        return self.min_change if self.changes_only else None

    @property
    def name(self) -> str:
        """That of the network, where there is only one."""
        return str(self.input)

    @property
    def layout_flags(self) -> list[str]:
        """The flags that give meaning to what is learned, with the names of fields in one letter case."""
        flags = [
            flag if flag.startswith(("--missing", "--time-format", "--timezone")) else flag.casefold()
            for flag in self.layout.flags()
        ]
        for start in ("--node ", "--time "):  # the order of these counts, so each kind is one entry
            ordered = " ".join(flag for flag in flags if flag.startswith(start))
            flags = [ordered if flag.startswith(start) else flag for flag in flags]
        return sorted(set(flags))

    @property
    def aids(self) -> list[object]:
        """The other settings whose lack can make every message useless."""
        return [self.recipe.interval, self.max_message_bytes, self.max_nodes]
