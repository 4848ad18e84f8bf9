"""The networks that are checkpointed together: the only one, or one for each key."""

from collections import defaultdict

from streamgl.checkpoint import State
from streamgl.connectors.service.config import MAX_NAME_LENGTH, CommonConfig
from streamgl.connectors.service.network import ServedNetwork
from streamgl.connectors.service.sink import Fault, Record, Sink


class NetworkSet:
    """Hands each record to its network. `epoch` is that of the checkpoint folder."""

    def __init__(self, config: CommonConfig, sink: Sink, epoch: int) -> None:
        self.by_key: dict[bytes, ServedNetwork] = {}
        self.n_read_in_vain: int | None = 0  # messages, for as long as none was of use
        self._config = config
        self._sink = sink
        self._epoch = epoch
        if not config.by_key:
            self.by_key[config.input.encode()] = self._new(config.input.encode())

    @property
    def only(self) -> ServedNetwork:
        (network,) = self.by_key.values()
        return network

    def feed(self, records: list[Record]) -> None:
        self.tally(records, self._feed_by_key(records) if self._config.by_key else self.only.feed(records))

    def tally(self, records: list[Record], any_usable: bool) -> None:
        if self.n_read_in_vain is not None:
            self.n_read_in_vain = None if any_usable else self.n_read_in_vain + len(records)

    def to_state(self) -> State:
        networks = [network.to_state() for network in self.by_key.values()]
        return {"networks": networks, "n_read_in_vain": self.n_read_in_vain}

    @classmethod
    def from_state(cls, state: State, config: CommonConfig, sink: Sink, epoch: int) -> "NetworkSet":
        networks = cls(config, sink, epoch)
        networks.n_read_in_vain = state["n_read_in_vain"]
        for saved in state["networks"]:
            networks.by_key[saved["key"]] = ServedNetwork.from_state(saved, config, sink, epoch)
        return networks

    def _feed_by_key(self, records: list[Record]) -> bool:
        """Whether there is a network now, which takes a usable message."""
        by_key = defaultdict(list)
        for record in records:
            by_key[record.key].append(record)
        for key, own in by_key.items():
            if key in self.by_key:
                self.by_key[key].feed(own)
            elif refusal := self._refuse_key(key):
                for record in own:
                    self._sink.reject(Fault(record, *refusal))
            elif (network := self._new(key)).feed(own):  # a key with only bad messages takes no place
                self.by_key[key] = network
        return bool(self.by_key)

    def _refuse_key(self, key: bytes | None) -> tuple[str, str] | None:
        if not key:
            return "invalid", "no key to name its network"
        if len(key) > MAX_NAME_LENGTH:
            return "limit", f"its key is longer than the limit of {MAX_NAME_LENGTH} bytes"
        if len(self.by_key) >= self._config.max_networks:
            return "limit", f"it would take the partition past --max-networks {self._config.max_networks}"
        return None

    def _new(self, key: bytes) -> ServedNetwork:
        return ServedNetwork.start(key, self._config, self._sink, self._epoch)
