"""What a service is to do."""

import os
from dataclasses import dataclass, field

from kafka.util import ensure_valid_topic_name

from streamgl.connectors.layout import Layout
from streamgl.connectors.pipeline import Pipeline, Recipe
from streamgl.errors import InputError

MAX_NAME_LENGTH = 1000  # of a node or a key; it leaves room for any edge in one message


@dataclass(frozen=True)
class ServiceConfig:
    """The fields are the flags of `streamgl kafka`, which docs/kafka.md explains. Spans are in seconds."""

    input: str
    output: str
    state_dir: str | os.PathLike[str]
    recipe: Recipe = field(default_factory=lambda: Recipe(every=100))
    layout: Layout = field(default_factory=Layout)
    by_key: bool = False
    group: str | None = None
    dead_letter: str | None = None
    changes_only: bool = False
    min_change: float = 0.001
    silence: float | None = None
    partition_wait: float = 0.5
    checkpoint_every: float = 1.0
    accept_loss: bool = False
    exit_at_end: bool = False
    max_message_bytes: int = 1 << 20
    max_nodes: int = 5_000
    max_networks: int = 10_000

    def __post_init__(self) -> None:
        topics = [self.input, self.output, *([] if self.dead_letter is None else [self.dead_letter])]
        for topic in topics:
            try:
                ensure_valid_topic_name(topic)
            except ValueError as error:
                raise InputError(str(error)) from None
        if len(set(topics)) < len(topics):
            raise InputError("the input, output and dead-letter topics must all differ")
        self.layout.check_suits_records(f"the topic {self.input}")
        if self.layout.node is not None and self.recipe.interval is None:
            raise InputError("single readings need --interval, the length of time that one sample covers")
        if self.recipe.every is None and self.recipe.monitor is None:
            raise InputError("nothing would be written: give --every or --monitor")
        for name in ("max_message_bytes", "max_nodes", "max_networks", "checkpoint_every", "silence"):
            if (value := getattr(self, name)) is not None and not value > 0:
                raise InputError(f"--{name.replace('_', '-')} must be above zero, not {value}")
        if not (0 <= self.min_change < 1 and self.partition_wait >= 0):
            raise InputError("--min-change must be from 0 to below 1, and --partition-wait at least 0")
        Pipeline.start(self.recipe)  # refuses bad options now, and not when the first key arrives

    @property
    def group_id(self) -> str:
        """The consumer group. By default a service with other topics is another service."""
        return self.group or f"streamgl-{self.input}-{self.output}"
