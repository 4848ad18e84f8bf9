"""The poll loop, for as long as one set of connections lasts."""

import logging
import math
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from kafka import ConsumerRebalanceListener, OffsetAndMetadata
from kafka.errors import KafkaError, KafkaTimeoutError, LogTruncationError, OffsetOutOfRangeError

from streamgl.connectors.kafka.backlog import Backlog
from streamgl.connectors.kafka.cluster import TRANSIENT_ERRORS
from streamgl.connectors.kafka.config import ServiceConfig
from streamgl.connectors.kafka.input_topic import InputTopic
from streamgl.connectors.kafka.shard import Shard
from streamgl.connectors.service.checkpoints import CheckpointFolder
from streamgl.connectors.service.errors import SupersededError
from streamgl.connectors.service.networks import NetworkSet
from streamgl.connectors.service.sink import Sink
from streamgl.errors import InputError

log = logging.getLogger("streamgl.kafka")

_POLL_MS = 50
_WORK_SECONDS = 0.2  # between polls, unless one message takes longer
_MAX_RECORDS = 2_000  # in one poll, and in one step
_MAX_BACKLOG_BYTES = 64 << 20
_UPKEEP_SECONDS = 1.0
_PATIENCE_SECONDS = 3.0
_MANY_IN_VAIN = 100  # bad messages at the start of a topic; fewer do not yet point to the flags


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

    def __init__(self, config: ServiceConfig, consumer: Any, admin: Any, sink: Sink) -> None:
        self._config = config
        self._consumer = consumer
        self._sink = sink
        self._metrics = sink.metrics
        self._topic = InputTopic(config, admin, consumer)
        self._rebalances = _Rebalances(consumer, self._hand_over)
        self._shards: list[Shard] = []
        self._shard_of: dict[int, Shard] = {}
        self._has_assignment = False
        self._is_connected = True
        self._is_at_end = False
        self._limit = 1  # records in a step; it grows while steps are quick
        self._upkeep_due = self._checkpoint_due = -math.inf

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
                is_busy = self._work()
            if self._try_to_save():
                with suppress(KafkaError):
                    self._consumer.commit(self._saved_offsets(), timeout_ms=_PATIENCE_SECONDS * 1000)
            if (count := self._n_read_in_vain()) and not is_stopping():
                raise InputError(self._sink.journal.nothing_usable(count))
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
            offsets, state = self._topic.starting_point(own, folder.load(), str(folder.path))
            around = (config, self._sink, folder.epoch)
            networks = NetworkSet.from_state(state, *around) if state else NetworkSet(*around)
            backlog = Backlog(offsets, config.partition_wait)
            shard = Shard(networks, backlog, folder, self._topic.identity, config.by_key)
            self._shards.append(shard)
            for partition, offset in offsets.items():
                self._shard_of[partition] = shard
                self._consumer.seek(self._topic.address(partition), offset)
        self._has_assignment = True

    def _hand_over(self) -> None:
        self._try_to_save()
        self._let_go()

    def _try_to_save(self) -> bool:
        """A last checkpoint. Without one nothing is lost, but the next owner has more to replay."""
        if not self._shards:
            return False
        with suppress(RestartError, SupersededError, *TRANSIENT_ERRORS):
            self._check_topic()
            self._save()
            return True
        log.info("no final checkpoint was possible: the input since the last one will be read again")
        return False

    def _let_go(self) -> None:
        self._shards, self._shard_of = [], {}
        self._has_assignment = self._is_at_end = False
        self._metrics.lag.clear()

    def _fetch(self, timeout_ms: int) -> None:
        is_full = sum(shard.backlog.size for shard in self._shards) > _MAX_BACKLOG_BYTES
        full = {partition for shard in self._shards if is_full for partition in shard.backlog.queued}
        self._consumer.pause(*map(self._topic.address, full))
        self._consumer.resume(*map(self._topic.address, self._shard_of.keys() - full))
        try:
            fetched = self._consumer.poll(timeout_ms=timeout_ms, max_records=_MAX_RECORDS)
        except LogTruncationError as error:
            self._topic.report_loss(f"Kafka lost messages that had been read ({error})", "carry on")
            raise RestartError("the topic was truncated") from None
        except OffsetOutOfRangeError:
            raise RestartError("Kafka no longer has the next offset") from None
        except KafkaError as error:
            raise error.__cause__ or error from None  # the client wraps what a listener raises
        if (assigned := self._rebalances.assigned) is not None:
            self._rebalances.assigned = None
            log.info("assigned partitions %s", assigned)
            self._topic.refresh()
            self._take_over(assigned)
        for address, records in fetched.items():
            self._shard_of[address.partition].backlog.put(address.partition, records, time.monotonic())

    def _work(self) -> bool:
        """Process records for a bounded time, and tell whether there were any."""
        deadline = time.monotonic() + _WORK_SECONDS
        idle = 0
        was_busy = False
        while (
            idle < len(self._shards) and (started := time.monotonic()) < deadline and not self._sink.is_full
        ):
            self._shards.append(shard := self._shards.pop(0))
            count = shard.step(self._limit)
            idle = 0 if count else idle + 1
            if count:
                was_busy = True
                self._metrics.messages.inc(count)
                affordable = int(count * _WORK_SECONDS / max(time.monotonic() - started, 1e-6))
                self._limit = max(1, min(affordable, max(2 * count, self._limit), _MAX_RECORDS))
        self._sink.flush()
        return was_busy

    def _look_around(self) -> None:
        """All that needs an answer from Kafka. The clients reconnect by themselves; until then this waits."""
        now = time.monotonic()
        try:
            if now >= self._upkeep_due:
                self._upkeep_due = now + min(_UPKEEP_SECONDS, self._config.checkpoint_every)
                self._keep_journal()
                self._keep_up(now)
                self._note_connection(None)
            elif self._is_connected and any(shard.backlog.wants_ends(now) for shard in self._shards):
                self._find_ends()
        except TRANSIENT_ERRORS as error:
            self._note_connection(error)

    def _keep_journal(self) -> None:
        self._sink.journal.catch_up()
        if (count := self._n_read_in_vain()) and (count >= _MANY_IN_VAIN or self._is_at_end):
            self._sink.journal.raise_alarm(count)

    def _n_read_in_vain(self) -> int:
        """How many messages have been read if none was of use, or else 0."""
        counts = [shard.networks.n_read_in_vain for shard in self._shards]
        return 0 if None in counts else sum(filter(None, counts))

    def _keep_up(self, now: float) -> None:
        networks = [network for shard in self._shards for network in shard.networks.by_key.values()]
        self._metrics.networks.set(len(networks))
        self._metrics.error_bound.set(max((network.error_bound for network in networks), default=0))
        self._check_topic()
        for shard in self._shards:
            if shard.backlog.has_caught_up(since=now - _PATIENCE_SECONDS):  # or the silence may be our own
                for network in shard.networks.by_key.values():
                    network.check_silence()
        if now >= self._checkpoint_due and self._shards:
            spent = self._save()
            self._consumer.commit_async(self._saved_offsets())
            # However large the state, saving it takes a fifth of the time at most.
            self._checkpoint_due = now + max(self._config.checkpoint_every, 5 * spent)
        self._find_ends()

    def _save(self) -> float:
        """Checkpoint every shard, and return the seconds that writing took."""
        if not self._sink.is_acknowledged(_PATIENCE_SECONDS):
            raise KafkaTimeoutError("the output has not been acknowledged")
        started = time.monotonic()
        for shard in self._shards:
            shard.save()
        self._metrics.checkpoint_time.set_to_current_time()
        return time.monotonic() - started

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
