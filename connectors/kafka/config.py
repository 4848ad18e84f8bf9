"""What a Kafka service is to do."""

import os
from dataclasses import KW_ONLY, dataclass

from kafka.util import ensure_valid_topic_name

from streamgl.connectors.service.config import CommonConfig
from streamgl.errors import InputError


@dataclass(frozen=True)
class ServiceConfig(CommonConfig):
    """The flags of `streamgl kafka`, which docs/kafka.md explains. Spans of time are in seconds.

    Parameters
    ----------
    input, output, dead_letter
        The topics for readings, for graphs and events, and (if any) for the messages that are skipped.
    state_dir, checkpoint_every
        Where the checkpoints are kept, and the time between them.
    recipe, layout
        What to learn and how often to give it; what the fields of a message mean.
    by_key, group
        Whether each key is a network of its own; the consumer group.
    schema, schema_registry
        For Avro or framed JSON: a file with the one schema of all messages, or else a registry's URL.
    changes_only, min_change
        Whether to send only the edges that have moved by more than this fraction of their weight.
    silence, partition_wait
        How long a network may be quiet before `stream_silent`; how long an idle partition is waited for.
    accept_loss, exit_at_end
        Whether to go on though state or input is lost; whether to stop at the end of the topic.
    max_message_bytes, max_nodes, max_networks
        Messages past these limits are skipped.
    expire_after
        Forget a network that has been idle for this long. By default, after a day if its place is needed.

    Examples
    --------
    >>> ServiceConfig("readings", "graphs", "state", by_key=True).group_id
    'streamgl-readings-graphs'
    """

    IDENTIFIED_BY = "--state-dir and --group"

    input: str
    _: KW_ONLY
    group: str | None = None
    schema: str | os.PathLike[str] | None = None
    schema_registry: str | None = None
    partition_wait: float = 0.5
    accept_loss: bool = False
    exit_at_end: bool = False

    def __post_init__(self) -> None:
        for topic in {self.input, self.output, self.dead_letter} - {None}:
            try:
                ensure_valid_topic_name(topic)
            except ValueError as error:
                raise InputError(str(error)) from None
        if not self.partition_wait >= 0:
            raise InputError(f"--partition-wait must be at least 0, not {self.partition_wait}")
        if self.schema is not None and self.schema_registry is not None:
            raise InputError("give --schema or --schema-registry, not both")
        super().__post_init__()

    @property
    def aids(self) -> list[object]:
        return [*super().aids, self.schema and os.fspath(self.schema), self.schema_registry]

    @property
    def group_id(self) -> str:
        """The consumer group. By default a service with other topics is another service."""
        return self.group or f"streamgl-{self.input}-{self.output}"
