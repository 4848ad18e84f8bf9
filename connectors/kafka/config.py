"""What a Kafka service is to do."""

from dataclasses import dataclass

from kafka.util import ensure_valid_topic_name

from streamgl.connectors.service.config import CommonConfig
from streamgl.errors import InputError


@dataclass(frozen=True, kw_only=True)
class ServiceConfig(CommonConfig):
    """The fields are the flags of `streamgl kafka`, which docs/kafka.md explains. Spans are in seconds."""

    group: str | None = None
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
        super().__post_init__()

    @property
    def group_id(self) -> str:
        """The consumer group. By default a service with other topics is another service."""
        return self.group or f"streamgl-{self.input}-{self.output}"
