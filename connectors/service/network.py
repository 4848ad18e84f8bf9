"""One network inside the service: records in, messages out."""

import math
import re
import time
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from streamgl.checkpoint import State
from streamgl.connectors.blocks import Block
from streamgl.connectors.messages import Decoder, Reject, parse_message
from streamgl.connectors.notes import quote
from streamgl.connectors.pipeline import Pipeline, Result
from streamgl.connectors.service.config import MAX_NAME_LENGTH, CommonConfig
from streamgl.connectors.service.numbering import Numbering, name_of
from streamgl.connectors.service.records import Fault, Record
from streamgl.connectors.service.sink import Sink
from streamgl.errors import InputError, TooLargeError
from streamgl.monitor.events import Event, SilenceWatch

_FIRST_FINDINGS, _FINDINGS_EVERY = 100, 1000  # samples
_TALLY = re.compile(r"once|[\d,]+ times")  # which grows, and makes no finding new
_RECOUNT_EVERY = 1000  # samples between looks at which nodes the learner has retired


class Setting(NamedTuple):
    """What networks have in common. `epoch` is that of their checkpoint folder.

    `unwrap` turns a value into text for the `parser`, or raises ValueError.
    """

    config: CommonConfig
    sink: Sink
    epoch: int
    parser: Callable[[Any], Any] = parse_message
    unwrap: Callable[[bytes], bytes] | None = None


class Decoded(NamedTuple):
    """What some records hold, and what is wrong with them."""

    blocks: list[Block]
    faults: list[Fault]


class ServedNetwork:
    """A pipeline, guarded so that no message can stop it, and the numbering of what it gives."""

    def __init__(
        self, key: bytes, pipeline: Pipeline, numbering: Numbering, decoder: Decoder, setting: Setting
    ) -> None:
        self.key = key
        self.name = name_of(key)
        self.pipeline = pipeline
        self.error_bound = 0.0  # of the latest graph
        self.heard_at = -math.inf  # by the clock of its `NetworkSet`
        self._numbering = numbering
        self._config = config = setting.config
        self._sink = setting.sink
        self._decoder, self._unwrap = decoder, setting.unwrap
        self._told: set[str] = set()  # of the learner's findings
        self._looked_at = 0
        self._silence = None if config.recipe.monitor is None else SilenceWatch(config.silence)
        self._busy_seconds = 0.0  # since the latest graph
        self._is_described = False
        self._recount_nodes()
        self._may_borrow_time = self.pipeline.needs_time and config.layout.time is None

    @classmethod
    def start(cls, key: bytes, setting: Setting) -> "ServedNetwork":
        config = setting.config
        numbering = Numbering(name_of(key), setting.epoch, config.least_change)
        pipeline = Pipeline.start(config.recipe, None, config.layout)
        return cls(key, pipeline, numbering, _decoder(None, pipeline, setting), setting)

    @property
    def is_refused(self) -> bool:
        """Whether its first messages showed that the flags would pool devices, so that none is learned."""
        return self._decoder.refusal is not None

    def preview(self, records: list[Record]) -> None:
        if records:
            self._read(records, [])

    def decode(self, records: list[Record]) -> Decoded:
        """What `records` hold. Nothing is learned or reported yet."""
        gaps: list[Reject] = []
        blocks, rejects = self._read(records, gaps)
        if excess := self._admit_nodes(blocks):
            if not (middle := len(records) // 2):
                return Decoded([], [Fault(records[0], "limit", excess)])
            first, second = self.decode(records[:middle]), self.decode(records[middle:])  # home in on it
            return Decoded(first.blocks + second.blocks, first.faults + second.faults)
        if blocks and not self._is_described:
            fallback = "time from the records' timestamps" if self._may_borrow_time else "no time field"
            self._sink.journal.understand(self.name, self._decoder.describe(fallback))
            self._is_described = True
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
            self.pipeline.announce([event])
            self.announce([event])

    def announce(self, events: Iterable[Event]) -> None:
        """Send events that no sample raised."""
        for event in events:
            self._sink.publish(self.key, self._numbering.message(event, is_replayable=False))

    def report_findings(self, is_last: bool) -> None:
        """Log what is newly known of markers, counters and unjudged sensors, ever more rarely."""
        n_samples, journal = self.pipeline.model.n_samples, self._sink.journal
        wait = 1 if is_last else min(max(self._looked_at, _FIRST_FINDINGS), _FINDINGS_EVERY)
        if n_samples < self._looked_at + wait or not journal.has_room:
            return
        self._looked_at = n_samples
        findings = {_TALLY.sub("", line): line for line in self.pipeline.findings()}
        if new := [line for gist, line in findings.items() if gist not in self._told]:
            journal.find(self.name, new)
        self._told = set(findings)

    def to_state(self) -> State:
        pipeline = self.pipeline.to_state(lean=self._config.by_key)  # all are written at each checkpoint
        parts = {"pipeline": pipeline, "numbering": self._numbering.to_state()}
        return {"key": self.key, "heard_at": self.heard_at, "decoder": self._decoder.to_state()} | parts

    @classmethod
    def from_state(cls, state: State, setting: Setting) -> "ServedNetwork":
        config, key = setting.config, state["key"]
        numbering = Numbering.from_state(state["numbering"], name_of(key), setting.epoch, config.least_change)
        pipeline = Pipeline.start(config.recipe, state["pipeline"], config.layout)
        network = cls(key, pipeline, numbering, _decoder(state["decoder"], pipeline, setting), setting)
        network.heard_at = state["heard_at"]
        return network

    def _read(self, records: list[Record], gaps: list[Reject]) -> tuple[list[Block], list[Reject]]:
        values, reasons = [record.value for record in records], {}
        if self._unwrap is not None:
            for position, value in enumerate(values):
                try:
                    if value and len(value) <= self._config.max_message_bytes:
                        values[position] = self._unwrap(value)
                except ValueError as error:
                    values[position], reasons[position] = None, str(error)
        stamps = [record.timestamp / 1000 for record in records] if self._may_borrow_time else None
        blocks, rejects = self._decoder.decode(values, stamps, gaps)
        return blocks, [Reject(at, reasons.get(at, reason)) for at, reason in rejects]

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
        try:
            for result in learn():
                self._busy_seconds += time.perf_counter() - started
                if not isinstance(result, Event):
                    metrics.solve_seconds.observe(self._busy_seconds)
                    self._busy_seconds, self.error_bound = 0.0, getattr(result, "error_bound", 0.0)
                self._sink.publish(self.key, self._numbering.message(result))
                started = time.perf_counter()
        except (InputError, TooLargeError) as refusal:  # it would come again at every restart
            self._sink.count_skipped("limit", 1, f"what network {quote(self.name)} cannot learn: {refusal}")
        self._busy_seconds += time.perf_counter() - started
        metrics.samples.inc(self.pipeline.model.n_samples - n_samples)
        if aligner and (late := aligner.n_late - n_late):
            self._sink.count_skipped("late", late, "a reading that came too late; see --lateness")
        if aligner and (absurd := aligner.n_absurd - n_absurd):
            self._sink.count_skipped("absurd_time", absurd, "a reading with an absurd time")


def _decoder(state: State | None, pipeline: Pipeline, setting: Setting) -> Decoder:
    make: Callable[..., Decoder] = Decoder if state is None else partial(Decoder.from_state, state)
    config, aligned = setting.config, pipeline.aligner is not None
    return make(config.layout, config.max_message_bytes, parser=setting.parser, aligned=aligned)
