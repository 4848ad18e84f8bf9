"""The networks that are checkpointed together with their offsets: a whole topic's, or one partition's."""

from collections import defaultdict
from collections.abc import Mapping

from streamgl.checkpoint import State
from streamgl.connectors.kafka.backlog import Backlog, Record
from streamgl.connectors.kafka.config import MAX_NAME_LENGTH, ServiceConfig
from streamgl.connectors.kafka.network import Network
from streamgl.connectors.kafka.sink import Sink
from streamgl.connectors.kafka.store import Store


class Shard:
    """Making one claims its store. Between calls, it reflects exactly the records before its offsets."""

    def __init__(
        self,
        config: ServiceConfig,
        sink: Sink,
        store: Store,
        identity: State,
        offsets: Mapping[int, int],
        state: State | None,
    ) -> None:
        self.store = store
        self.backlog = Backlog(offsets, config.partition_wait)
        self.saved_offsets: dict[int, int] = {}
        self._config = config
        self._sink = sink
        self._identity = identity
        self._has_learned = False
        # How many messages have been read, for as long as none was of use.
        self.n_read_in_vain: int | None = state["n_read_in_vain"] if state else 0
        networks = state["networks"] if state else []
        self.networks = {saved["key"]: self._network(saved["key"], saved) for saved in networks}
        if not config.by_key and not self.networks:
            self.networks[config.input.encode()] = self._network(config.input.encode())
        store.claim()  # only now, so that a worker with wrong options does not evict a sound one
        self.save()

    def step(self, limit: int) -> int:
        """Process up to `limit` records, and return their number."""
        if self._config.by_key:
            records = self.backlog.take(limit)
            self._tally(len(records), self._feed_by_key(records))
            return len(records)
        (network,) = self.networks.values()
        if (aligner := network.pipeline.aligner) is None:
            records = self.backlog.take_merged(limit, network.times_of)
        else:
            aligner.wait_for(self.backlog.offsets)
            records = self.backlog.take_slowest(limit, aligner.clock)
        if records:
            self._tally(len(records), network.feed(records))
        self._has_learned |= network.wait_for(self.backlog.awaited)
        return len(records)

    def save(self) -> None:
        """Checkpoint, if anything is new. All output so far must have been acknowledged."""
        offsets = dict(self.backlog.offsets)
        if offsets == self.saved_offsets and not self._has_learned:
            self.store.check_ownership()
            return
        networks = [network.to_state() for network in self.networks.values()]
        own = {"offsets": list(offsets.items()), "networks": networks, "n_read_in_vain": self.n_read_in_vain}
        self.store.save(self._identity | own)
        self.saved_offsets, self._has_learned = offsets, False

    def _tally(self, n_records: int, any_usable: bool) -> None:
        if self.n_read_in_vain is not None:
            self.n_read_in_vain = None if any_usable else self.n_read_in_vain + n_records

    def _feed_by_key(self, records: list[Record]) -> bool:
        """Whether there is a network now, which takes a usable message."""
        by_key = defaultdict(list)
        for record in records:
            by_key[record.key].append(record)
        for key, own in by_key.items():
            if key in self.networks:
                self.networks[key].feed(own)
            elif refusal := self._refuse_key(key):
                for record in own:
                    self._sink.reject(record, *refusal)
            elif (network := self._network(key)).feed(own):  # a key with only bad messages takes no place
                self.networks[key] = network
        return bool(self.networks)

    def _refuse_key(self, key: bytes | None) -> tuple[str, str] | None:
        if not key:
            return "invalid", "no key to name its network"
        if len(key) > MAX_NAME_LENGTH:
            return "limit", f"its key is longer than the limit of {MAX_NAME_LENGTH} bytes"
        if len(self.networks) >= self._config.max_networks:
            return "limit", f"it would take the partition past --max-networks {self._config.max_networks}"
        return None

    def _network(self, key: bytes, state: State | None = None) -> Network:
        return Network(key, self._config, self._sink, self.store.epoch, state)
