"""The input topic: what it holds, and whether a checkpoint can carry on in it."""

import logging
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from kafka import OffsetSpec, TopicPartition
from kafka.errors import UnknownTopicOrPartitionError, for_code
from kafka.protocol.consumer import OffsetForLeaderEpochRequest

from streamgl.checkpoint import State
from streamgl.connectors.kafka.backlog import Mark
from streamgl.connectors.kafka.cluster import ask
from streamgl.connectors.kafka.config import ServiceConfig
from streamgl.connectors.service.errors import DataLossError
from streamgl.connectors.service.flags import can_resume
from streamgl.errors import CheckpointError

log = logging.getLogger("streamgl.kafka")

_TIMEOUT_MS = 10_000


class Start(NamedTuple):
    """Where to read from, the marks that still hold there, and the state to go on with."""

    offsets: dict[int, int]
    marks: dict[int, Mark]
    state: State | None


class InputTopic:
    """Questions about the input topic. They go through `admin`, whose connection is never busy fetching."""

    def __init__(self, config: ServiceConfig, admin: Any, consumer: Any) -> None:
        self.topic_id: str | None = None  # also None before Kafka 2.8
        self.partitions: list[int] = []  # none while the topic does not exist
        self._config = config
        self._admin = admin
        self._consumer = consumer

    def refresh(self) -> None:
        (topic,) = self._admin.describe_topics([self._config.input])
        if topic["error_code"] not in (0, UnknownTopicOrPartitionError.errno):
            raise for_code(topic["error_code"])(self._config.input)
        self.topic_id = topic.get("topic_id")
        self.partitions = sorted(partition["partition_index"] for partition in topic["partitions"])

    def address(self, partition: int) -> Any:
        return TopicPartition(self._config.input, partition)

    def ends(self, partitions: Iterable[int]) -> dict[int, int]:
        """The high-water marks, so that an open transaction counts as a backlog."""
        return self._offsets(partitions, OffsetSpec.LATEST)

    @property
    def identity(self) -> State:
        """What a checkpoint records of the topic and the service."""
        return {
            "kind": "kafka",
            "topic": self._config.input,
            "group": self._config.group_id,
            "topic_id": self.topic_id,
            "n_partitions": len(self.partitions),
        }

    def starting_point(self, partitions: list[int], state: State | None, place: str) -> Start:
        """How to go on from the checkpoint found in `place`. Any gap is an error or a warning."""
        topic, group = self._config.input, self._config.group_id
        earliest = self._offsets(partitions, OffsetSpec.EARLIEST)
        committed = {p: self._consumer.committed(self.address(p), timeout_ms=_TIMEOUT_MS) for p in partitions}
        if state is None:
            if any(committed.values()):
                self.report_loss(
                    f"the state is missing: group {group!r} has read {topic!r} before, "
                    f"but {place} holds no checkpoint",
                    "learn afresh from the earliest offset",
                )
            log.info("no checkpoint in %s: starting from the earliest offsets, %s", place, earliest)
            return Start(earliest, {}, None)
        self._check_is_ours(state, place)
        if not can_resume(state, self._config, place, log):
            return Start(earliest, {}, None)
        if state["topic_id"] not in (None, self.topic_id):
            self.report_loss(
                f"topic {topic!r} was deleted and made again since the checkpoint in {place}",
                "keep what was learned and read the new topic from its start",
            )
            return Start(earliest, {}, state)
        if self._config.by_key and state["n_partitions"] != len(self.partitions):
            log.warning("topic %r has gained partitions: a key that moves to another starts afresh", topic)
        offsets = {partition: dict(state["offsets"]).get(partition, 0) for partition in partitions}
        marks = {mark["partition"]: Mark(mark["end"], mark["leader_epoch"]) for mark in state["marks"]}
        for partition, mark in list(marks.items()):
            is_cut, end = self.check_mark(partition, mark)
            offsets[partition] = min(offsets[partition], offsets[partition] if end is None else end)
            if is_cut:
                del marks[partition]
        offsets = self._still_there(offsets, earliest)
        if any((committed[partition] or 0) > offset for partition, offset in offsets.items()):
            log.warning("the checkpoint in %s is behind group %r: replaying from it", place, group)
        log.info("resuming from %s at offsets %s", place, offsets)
        return Start(offsets, {p: mark for p, mark in marks.items() if mark.end <= offsets[p]}, state)

    def check_mark(self, partition: int, mark: Mark) -> tuple[bool, int | None]:
        """Whether the log has lost the marked record, and where the records of its leader now end, if known.

        A log that was cut may have grown again since, so its length says nothing.
        """
        (topic,) = self._admin.describe_topics([self._config.input])
        now = next((each for each in topic["partitions"] if each["partition_index"] == partition), None)
        if now is None or not 0 <= mark.leader_epoch != now.get("leader_epoch", -1) >= 0:
            return False, None
        asked = OffsetForLeaderEpochRequest.OffsetForLeaderTopic.OffsetForLeaderPartition(
            partition=partition, current_leader_epoch=now["leader_epoch"], leader_epoch=mark.leader_epoch
        )
        request = OffsetForLeaderEpochRequest(replica_id=-1, topics=[(self._config.input, [asked])])
        answer = ask(self._admin, now["leader_id"], request).topics[0].partitions[0]
        if answer.error_code:
            raise for_code(answer.error_code)(self._config.input)
        end = answer.end_offset if answer.end_offset >= 0 else None
        if is_cut := answer.leader_epoch != mark.leader_epoch or answer.end_offset < mark.end:
            where = f"at offset {end}" if end is not None and end < mark.end else "before that"
            self.report_loss(
                f"partition {partition} of {self._config.input!r} was read up to offset {mark.end}, "
                f"but Kafka has since cut it {where}",
                "keep what was learned and read what has been written since",
            )
        return is_cut, end

    def report_loss(self, what: str, remedy: str) -> None:
        if not self._config.accept_loss:
            raise DataLossError(f"{what}. To {remedy}, run with --accept-loss")
        log.warning("%s. Going on to %s", what, remedy)

    def _check_is_ours(self, state: State, place: str) -> None:
        if (state.get("topic"), state.get("group")) != (self._config.input, self._config.group_id):
            raise CheckpointError(
                f"{place} holds the state of another service, with --input {state.get('topic')} and "
                f"--group {state.get('group')}; give those, or another --state-dir"
            )

    def _still_there(self, offsets: Mapping[int, int], earliest: Mapping[int, int]) -> dict[int, int]:
        ends = self.ends(offsets)
        for partition, offset in offsets.items():
            where = f"partition {partition} of {self._config.input!r}"
            if offset < earliest[partition]:
                self.report_loss(
                    f"offsets {offset} to {earliest[partition] - 1} of {where} expired before they were read",
                    "skip them",
                )
            elif offset > ends[partition]:
                self.report_loss(
                    f"{where} was read up to offset {offset}, but now ends at {ends[partition]}",
                    "carry on from its end",
                )
        return {p: min(max(offset, earliest[p]), ends[p]) for p, offset in offsets.items()}

    def _offsets(self, partitions: Iterable[int], which: Any) -> dict[int, int]:
        found = self._admin.list_partition_offsets({self.address(p): which for p in partitions})
        return {address.partition: entry.offset for address, entry in sorted(found.items())}
