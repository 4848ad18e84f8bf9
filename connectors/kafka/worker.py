"""The poll loop, for as long as one set of connections lasts."""

import logging
import math
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from kafka import ConsumerRebalanceListener, OffsetAndMetadata
from kafka.errors import KafkaError, KafkaTimeoutError, LogTruncationError, OffsetOutOfRangeError

from streamgl.connectors.kafka.backlog import Backlog
from streamgl.connectors.kafka.batches import fetch_whole_batches, unpack
from streamgl.connectors.kafka.cluster import TRANSIENT_ERRORS
from streamgl.connectors.kafka.config import ServiceConfig
from streamgl.connectors.kafka.input_topic import InputTopic
from streamgl.connectors.kafka.schemas import Schemas
from streamgl.connectors.kafka.shard import Shard
from streamgl.connectors.service.checkpoints import CheckpointFolder
from streamgl.connectors.service.errors import SupersededError
from streamgl.connectors.service.network import Setting
from streamgl.connectors.service.networks import NetworkSet, Viewer, n_read_in_vain
from streamgl.connectors.service.pace import LAST_PATIENCE_SECONDS, PATIENCE_SECONDS, UPKEEP_SECONDS, Pace
from streamgl.connectors.service.sink import Sink
from streamgl.errors import InputError

log = logging.getLogger("streamgl.kafka")

_POLL_MS = 50
_MAX_BATCHES = 10_000  # in one poll
_MAX_BACKLOG_BYTES = 64 << 20


class RestartError(Exception):
    """What is in memory cannot be trusted. The worker must start again from its checkpoints."""


class _Rebalances(ConsumerRebalanceListener):  # type: ignore[misc]
    """Runs on the consumer's own thread while `poll` waits for it, so it must make no request through it."""

    def __init__(self, consumer: Any, hand_over: Callable[[], None]) -> None:
        self.assigned: list[int] | None = None  # until the poll loop has taken them over
        self._consumer = consumer
        self._hand_over = hand_over

    def on_partitions_revoked(self, revoked: Iterable[Any]) -> None:
        # kafka-python 3.0 forgets for good a join that new metadata began, if `poll` times out during it.
        self._consumer._coordinator.request_rejoin()
        self.assigned = None
        self._hand_over()  # before the next owner looks, which then has nothing to repeat

    def on_partitions_assigned(self, assigned: Iterable[Any]) -> None:
        self.assigned = sorted(address.partition for address in assigned)
        for address in assigned:  # fetch nothing until the checkpoint has said from where
            self._consumer.pause(address)
            self._consumer.seek(address, 0)


class Worker:
    """Fetches, processes and checkpoints. Offsets come from checkpoints alone; Kafka only gets a copy."""

    def __init__(
        self,
        config: ServiceConfig,
        consumer: Any,
        admin: Any,
        sink: Sink,
        schemas: Schemas,
        viewer: Viewer | None,
    ) -> None:
        self._config = config
        self._consumer = consumer
        self._sink = sink
        self._metrics = sink.metrics
        self._schemas = schemas
        self._viewer = viewer
        self._pace = Pace(sink, config.checkpoint_every)
        self._topic = InputTopic(config, admin, consumer)
        self._rebalances = _Rebalances(consumer, self._hand_over)
        self._shards: list[Shard] = []
        self._shard_of: dict[int, Shard] = {}
        self._has_assignment = False
        self._is_connected = True
        self._is_at_end = False
        self._upkeep_due = -math.inf
        fetch_whole_batches(consumer)

    def run(self, is_stopping: Callable[[], bool]) -> None:
        """Work until told to stop. After an exception nothing more is saved."""
        if not self._await_topic(is_stopping):
            return
        addresses = list(map(self._topic.address, self._topic.partitions))
        if self._config.by_key:
            self._consumer.subscribe([self._config.input], listener=self._rebalances)
            self._consumer.end_offsets(addresses[:1])  # a leader unaware of the topic would assign nothing
        else:
            self._consumer.assign(addresses)
            self._take_over(self._topic.partitions)
        try:
            is_busy = False
            while not is_stopping() and not (self._config.exit_at_end and self._is_at_end):
                if self._has_assignment:  # the client discards a join that completes between two polls
                    self._look_around()
                self._fetch(timeout_ms=0 if is_busy else _POLL_MS)
                is_busy = self._pace.work(self._step, sum(len(s.networks.by_key) for s in self._shards))
            for shard in self._shards:
                shard.networks.report_findings(is_last=True)
            if self._try_to_save(LAST_PATIENCE_SECONDS):
                with suppress(KafkaError):
                    self._consumer.commit(self._saved_offsets(), timeout_ms=PATIENCE_SECONDS * 1000)
            if (count := self._n_read_in_vain()) and not is_stopping():
                raise InputError(self._sink.journal.nothing_usable(count))
        except LogTruncationError as error:  # from a poll, or from asking for the position
            self._topic.report_loss(f"Kafka lost messages that had been read ({error})", "carry on")
            raise RestartError("the topic was truncated") from None
        finally:
            self._let_go()  # closing the consumer revokes its partitions, which would save them

    def _await_topic(self, is_stopping: Callable[[], bool]) -> bool:
        self._topic.refresh()
        self._metrics.connected.set(1)
        if not self._topic.partitions:
            log.info("waiting for topic %r, which does not exist", self._config.input)
        while not self._topic.partitions and not is_stopping():
            time.sleep(0.2)
            self._topic.refresh()
        return not is_stopping()

    def _take_over(self, partitions: list[int]) -> None:
        config = self._config
        shares = {f"partition-{p}": [p] for p in partitions} if config.by_key else {"topic": partitions}
        for name, own in shares.items():
            folder = CheckpointFolder(Path(config.state_dir, name))
            offsets, marks, state = self._topic.starting_point(own, folder.load(), str(folder.path))
            setting = Setting(config, self._sink, folder.epoch, unwrap=self._schemas.unwrap)
            networks = NetworkSet.from_state(state, setting) if state else NetworkSet(setting)
            backlog = Backlog(offsets, config.partition_wait, marks)
            shard = Shard(networks, backlog, folder, self._topic.identity, config.by_key)
            self._shards.append(shard)
            networks.show_in(self._viewer)
            for partition, offset in offsets.items():
                self._shard_of[partition] = shard
                self._consumer.seek(self._topic.address(partition), offset)
        self._has_assignment = True

    def _hand_over(self) -> None:
        self._try_to_save(PATIENCE_SECONDS)
        self._let_go()

    def _try_to_save(self, patience: float) -> bool:
        """A last checkpoint. Without one nothing is lost, but the next owner has more to replay."""
        if not self._shards:
            return False
        with suppress(RestartError, SupersededError, *TRANSIENT_ERRORS):
            self._check_topic()  # which fails soon if Kafka is down
            if self._sink.drain(patience):
                self._pace.save(self._save)
                return True
        log.warning("no final checkpoint was possible: the input since the last one will be read again")
        return False

    def _let_go(self) -> None:
        for shard in self._shards:
            shard.networks.show_in(None)
        self._shards, self._shard_of = [], {}
        self._has_assignment = self._is_at_end = False
        self._metrics.lag.clear()

    def _fetch(self, timeout_ms: int) -> None:
        is_full = sum(shard.backlog.size for shard in self._shards) > _MAX_BACKLOG_BYTES
        full = {partition for shard in self._shards if is_full for partition in shard.backlog.queued}
        self._consumer.pause(*map(self._topic.address, full))
        self._consumer.resume(*map(self._topic.address, self._shard_of.keys() - full))
        try:
            fetched = self._consumer.poll(timeout_ms=timeout_ms, max_records=_MAX_BATCHES)
        except OffsetOutOfRangeError:
            raise RestartError("Kafka no longer has the next offset") from None
        except KafkaError as error:
            raise error.__cause__ or error from None  # the client wraps what a listener raises
        if (assigned := self._rebalances.assigned) is not None:
            self._rebalances.assigned = None
            log.info("assigned partitions %s", assigned)
            self._topic.refresh()
            self._take_over(assigned)
        for address, polled in fetched.items():
            self._queue(address.partition, polled)

    def _queue(self, partition: int, polled: list[Any]) -> None:
        backlog = self._shard_of[partition].backlog
        if not (records := unpack(polled, backlog.offsets[partition])):
            return
        # The client checks this too, but it forgets the epoch after a seek or an empty fetch.
        mark = backlog.fetched_mark(partition)
        if mark and mark.leader_epoch != records[0].leader_epoch:
            is_cut, _ = self._topic.check_mark(partition, mark)
            if is_cut:
                raise RestartError("the topic was truncated")
        self._schemas.expect(records)
        backlog.put(partition, records, time.monotonic())

    def _step(self, limit: int) -> int:
        """Process up to `limit` records of the next shard that has any."""
        if not self._schemas.is_ready():
            return 0
        for _ in self._shards:
            self._shards.append(shard := self._shards.pop(0))
            if count := shard.step(limit):
                return count
        return 0

    def _look_around(self) -> None:
        """All that needs an answer from Kafka. The clients reconnect by themselves; until then this waits."""
        now = time.monotonic()
        if any(shard.networks.has_actions for shard in self._shards):
            self._pace.hurry()
        is_ready = self._is_connected and bool(self._shards) and self._pace.is_ready_to_save()
        try:
            if is_ready or now >= self._upkeep_due:
                self._upkeep_due = now + UPKEEP_SECONDS
                self._keep_up(now, is_ready)
                self._note_connection(None)
            elif self._is_connected and any(shard.backlog.wants_ends(now) for shard in self._shards):
                self._find_ends()
        except TRANSIENT_ERRORS as error:
            self._note_connection(error)

    def _n_read_in_vain(self) -> int:
        return n_read_in_vain(shard.networks for shard in self._shards)

    def _keep_up(self, now: float, saves: bool) -> None:
        self._sink.journal.catch_up()
        self._sink.journal.raise_alarm(self._n_read_in_vain(), is_all=self._is_at_end)
        self._check_topic()
        if saves:
            self._pace.save(self._save)
            self._consumer.commit_async(self._saved_offsets())
        for shard in self._shards:
            shard.networks.tend(shard.backlog.has_caught_up(since=now - PATIENCE_SECONDS))
        self._metrics.count_networks(
            [bound for shard in self._shards for bound in shard.networks.error_bounds]
        )
        self._find_ends()

    def _save(self) -> None:
        """Checkpoint every shard, with what operators have asked for."""
        with ExitStack() as actions:
            for shard in self._shards:
                actions.enter_context(shard.networks.acting())
            if not self._sink.drain(PATIENCE_SECONDS):
                raise KafkaTimeoutError("the output has not been acknowledged")
            for shard in self._shards:
                shard.save()

    def _check_topic(self) -> None:
        """Fetches go by name, and would carry on in a new topic from the old one's offsets."""
        topic_id, partitions = self._topic.topic_id, self._topic.partitions
        self._topic.refresh()
        if self._topic.topic_id != topic_id or not self._topic.partitions:
            raise RestartError(f"topic {self._config.input!r} was deleted")
        if self._topic.partitions != partitions:
            raise RestartError(f"topic {self._config.input!r} has gained partitions")

    def _find_ends(self) -> None:
        asked_at = time.monotonic()
        lags = []
        for partition, end in self._topic.ends(self._shard_of).items():
            backlog = self._shard_of[partition].backlog
            position = self._consumer.position(self._topic.address(partition), timeout_ms=0)
            if position is not None:
                backlog.observe(partition, position, end, asked_at)
            lags.append(max(end - backlog.offsets[partition], 0))
            self._metrics.lag.labels(partition).set(lags[-1])
        self._is_at_end = not any(lags) and not any(shard.backlog.awaited for shard in self._shards)

    def _saved_offsets(self) -> dict[Any, Any]:
        return {
            self._topic.address(partition): OffsetAndMetadata(offset, "", -1)
            for shard in self._shards
            for partition, offset in shard.saved_offsets.items()
        }

    def _note_connection(self, error: Exception | None) -> None:
        if error and self._is_connected:
            log.warning("Kafka does not answer (%s); retrying", error)
        elif not error and not self._is_connected:
            log.info("Kafka answers again")
        self._is_connected = error is None
        self._metrics.connected.set(self._is_connected)
