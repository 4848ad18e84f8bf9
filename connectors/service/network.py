"""One network inside the service: records in, messages out."""

import time
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from streamgl.checkpoint import State
from streamgl.connectors.blocks import Block
from streamgl.connectors.messages import Decoder, Reject
from streamgl.connectors.pipeline import Pipeline, Result
from streamgl.connectors.service.config import MAX_NAME_LENGTH, CommonConfig
from streamgl.connectors.service.numbering import Numbering, name_of
from streamgl.connectors.service.sink import Fault, Record, Sink
from streamgl.errors import TooLargeError
from streamgl.graph import Graph
from streamgl.monitor.events import SilenceWatch

_RECOUNT_EVERY = 1000  # samples between looks at which nodes the learner has retired


class Decoded(NamedTuple):
    """What some records hold, and what is wrong with them."""

    blocks: list[Block]
    faults: list[Fault]


class ServedNetwork:
    """A pipeline, guarded so that no message can stop it, and the numbering of what it gives."""

    def __init__(
        self, key: bytes, pipeline: Pipeline, numbering: Numbering, config: CommonConfig, sink: Sink
    ) -> None:
        self.key = key
        self.pipeline = pipeline
        self.error_bound = 0.0  # of the latest graph
        self._numbering = numbering
        self._config = config
        self._sink = sink
        self._decoder = Decoder(config.layout, config.max_message_bytes, guess=True)
        self._silence = None if config.recipe.monitor is None else SilenceWatch(config.silence)
        self._busy_seconds = 0.0  # since the latest graph
        self._is_described = False
        self._recount_nodes()
        self._may_borrow_time = self.pipeline.needs_time and config.layout.time is None

    @classmethod
    def start(cls, key: bytes, config: CommonConfig, sink: Sink, epoch: int) -> "ServedNetwork":
        numbering = Numbering(name_of(key), epoch, config.least_change)
        return cls(key, Pipeline.start(config.recipe, None, config.layout), numbering, config, sink)

    def decode(self, records: list[Record]) -> Decoded:
        """What `records` hold. Nothing is learned or reported yet."""
        stamps = [record.timestamp / 1000 for record in records] if self._may_borrow_time else None
        gaps: list[Reject] = []
        blocks, rejects = self._decoder.decode([record.value for record in records], stamps, gaps)
        if excess := self._admit_nodes(blocks):
            if not (middle := len(records) // 2):
                return Decoded([], [Fault(records[0], "limit", excess)])
            first, second = self.decode(records[:middle]), self.decode(records[middle:])  # home in on it
            return Decoded(first.blocks + second.blocks, first.faults + second.faults)
        if blocks and not self._is_described:
            self._describe(records[min({*range(len(records))} - {at for at, _ in rejects})])
        faults = [Fault(records[at], self._reject_kind(records[at]), reason) for at, reason in rejects]
        return Decoded(blocks, faults + [Fault(records[at], "field", reason) for at, reason in gaps])

    def learn(self, decoded: Decoded, partition: int) -> bool:
        """Learn the blocks and report the faults. Tell whether there was anything to learn."""
        for fault in decoded.faults:
            self._sink.reject(fault)
        for block in decoded.blocks:
            self._publish(partial(self.pipeline.feed, block, partition))
        if decoded.blocks and self._silence is not None:
            self._silence.heard()
        return bool(decoded.blocks)

    def feed(self, records: list[Record]) -> bool:
        """`decode`, then `learn`. With an aligner, all must be from one partition."""
        return self.learn(self.decode(records), records[0].partition)

    def wait_for(self, partitions: Iterable[int]) -> bool:
        """Hold intervals open for these partitions alone, and tell whether that closed any."""
        if self.pipeline.aligner is None:
            return False
        before = self.pipeline.model.n_samples
        self.pipeline.aligner.wait_for(partitions)
        self._publish(self.pipeline.drain)
        return self.pipeline.model.n_samples > before

    def check_silence(self) -> None:
        if self._silence is not None and (event := self._silence.check(self.pipeline.model.n_samples)):
            self._sink.publish(self.key, self._numbering.message(event))

    def to_state(self) -> State:
        return {
            "key": self.key,
            "pipeline": self.pipeline.to_state(),
            "numbering": self._numbering.to_state(),
        }

    @classmethod
    def from_state(cls, state: State, config: CommonConfig, sink: Sink, epoch: int) -> "ServedNetwork":
        numbering = Numbering.from_state(
            state["numbering"], name_of(state["key"]), epoch, config.least_change
        )
        pipeline = Pipeline.start(config.recipe, state["pipeline"], config.layout)
        return cls(state["key"], pipeline, numbering, config, sink)

    def _describe(self, record: Record) -> None:
        fallback = "time from the records' timestamps" if self._may_borrow_time else "no time field"
        self._sink.journal.understand(name_of(self.key), self._decoder.describe(record.value, fallback))
        self._is_described = True

    def _reject_kind(self, record: Record) -> str:
        if record.value is None:
            return "tombstone"
        return "oversized" if len(record.value) > self._config.max_message_bytes else "invalid"

    def _admit_nodes(self, blocks: list[Block]) -> str | None:
        """Count in the blocks' new nodes, or say why they cannot be."""
        if self.pipeline.model.n_samples >= self._counted_at + _RECOUNT_EVERY:
            self._recount_nodes()
        new = set().union(*(block.nodes for block in blocks)) - self._nodes
        if not new:
            return None
        if len(self._nodes) + len(new) > self._config.max_nodes:
            return f"it would take the network past --max-nodes {self._config.max_nodes}"
        if any(len(str(node)) > MAX_NAME_LENGTH for node in new):
            return f"a node's name is longer than the limit of {MAX_NAME_LENGTH} characters"
        names = tuple(self._nodes | new)
        try:
            self.pipeline.learner.check(np.zeros((1, len(names))), np.zeros(1), names)
        except TooLargeError as refusal:
            return str(refusal)
        self._nodes |= new
        return None

    def _recount_nodes(self) -> None:
        self._nodes: set[Hashable] = set(self.pipeline.learner.nodes)
        self._counted_at = self.pipeline.model.n_samples

    def _publish(self, learn: Callable[[], Iterator[Result]]) -> None:
        """Send what `learn` gives, and account for its time and for the readings that it drops."""
        metrics, aligner = self._sink.metrics, self.pipeline.aligner
        n_samples = self.pipeline.model.n_samples
        n_late, n_absurd = (aligner.n_late, aligner.n_absurd) if aligner else (0, 0)
        started = time.perf_counter()
        for result in learn():
            self._busy_seconds += time.perf_counter() - started
            if isinstance(result, Graph):
                metrics.solve_seconds.observe(self._busy_seconds)
                self._busy_seconds, self.error_bound = 0.0, result.error_bound
            self._sink.publish(self.key, self._numbering.message(result))
            started = time.perf_counter()
        self._busy_seconds += time.perf_counter() - started
        metrics.samples.inc(self.pipeline.model.n_samples - n_samples)
        if aligner and (late := aligner.n_late - n_late):
            self._sink.count_skipped("late", late, "a reading that came too late; see --lateness")
        if aligner and (absurd := aligner.n_absurd - n_absurd):
            self._sink.count_skipped("absurd_time", absurd, "a reading with an absurd time")
