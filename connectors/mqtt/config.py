"""What an MQTT service is to do."""

import shlex
from dataclasses import KW_ONLY, dataclass, field, replace

from streamgl.connectors.mqtt.topics import TopicFilters
from streamgl.connectors.service.config import CommonConfig
from streamgl.errors import InputError

TOPIC_FIELD = "topic"  # added to a payload, with the device that its topic names


@dataclass(frozen=True)
class MqttConfig(CommonConfig):
    """The flags of `streamgl mqtt`, which docs/mqtt.md explains. Spans of time are in seconds.

    Parameters
    ----------
    input
        A topic filter, or a tuple of them. Wildcards name the device, and a level `{network}` its network.
    output, dead_letter
        The topics for graphs and events, and (if any) for the messages that are skipped.
    state_dir, checkpoint_every
        Where the checkpoints are kept, and the time between them.
    recipe, layout
        What to learn and how often to give it; what the fields of a payload mean.
    client_id
        Names the session at the broker. By default one is made up, and kept in the checkpoint.
    changes_only, min_change
        Whether to send only the edges that have moved by more than this fraction of their weight.
    silence, expire_after
        How long a network may be quiet before `stream_silent`, and before it is forgotten.
    max_message_bytes, max_nodes, max_networks
        Messages past these limits are skipped.

    Examples
    --------
    >>> from streamgl.connectors.pipeline import Recipe
    >>> config = MqttConfig("plant/{network}/+", "graphs", "state", Recipe(interval=60, every=10))
    >>> config.by_key, config.layout.node
    (True, 'topic')
    """

    by_key: bool = field(default=False, init=False)
    _: KW_ONLY
    client_id: str | None = None

    def __post_init__(self) -> None:
        topics = TopicFilters(self.filters)
        for topic in (self.output, self.dead_letter):
            if topic is not None and (not topic or set(topic) & set("+#{}\0") or topic.startswith("$")):
                raise InputError(f"cannot publish to {topic!r}: give a plain topic, with no wildcard")
        if {self.output, self.dead_letter} & {*self.filters}:
            raise InputError("the input, output and dead-letter topics must all differ")
        object.__setattr__(self, "by_key", topics.has_networks)
        if topics.names_devices and self.layout.node is None and TOPIC_FIELD not in self.layout.ignore:
            if self.recipe.interval is None:
                raise InputError(
                    "each topic of --input is a device, so give --interval, the length of time that one "
                    "sample covers. If each is a network of its own, write that level as {network}"
                )
            object.__setattr__(self, "layout", replace(self.layout, node=TOPIC_FIELD))
        super().__post_init__()

    @property
    def filters(self) -> list[str]:
        return [self.input] if isinstance(self.input, str) else list(self.input)

    @property
    def name(self) -> str:
        return " ".join(self.filters)

    @property
    def layout_flags(self) -> list[str]:
        """The filters are among them, since they decide the nodes' names."""
        return [f"--input {shlex.quote(text)}" for text in self.filters] + super().layout_flags
