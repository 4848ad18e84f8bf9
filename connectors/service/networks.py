"""The networks that are checkpointed together: the only one, or one for each key."""

import math
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Protocol

from streamgl.checkpoint import State
from streamgl.connectors.pipeline import Pipeline
from streamgl.connectors.service.config import MAX_NAME_LENGTH
from streamgl.connectors.service.network import ServedNetwork, Setting
from streamgl.connectors.service.records import Fault, Record

_FINDINGS_SECONDS = 0.1  # at a stretch; the other networks have their turn later
_LONG_IDLE = 86_400.0  # seconds; by default, a network idle for this long makes way when a place is needed


class Viewer(Protocol):
    """Whatever shows a service's networks, such as the live console."""

    def watch(self, name: str, pipeline: Pipeline) -> None: ...

    def drop(self, name: str) -> None: ...


class NetworkSet:
    """Hands each record to its network, and lets idle networks go.

    Idleness is measured by the records' timestamps, so that a backlog is judged as it would have been live.
    """

    def __init__(self, setting: Setting) -> None:
        self.by_key: dict[bytes, ServedNetwork] = {}
        self.n_read_in_vain: int | None = 0  # messages, for as long as none was of use
        self.is_unsaved = True
        self._setting = setting
        self._config = setting.config
        self._clock = -math.inf  # the latest timestamp, in seconds
        self._viewer: Viewer | None = None
        self._upcoming: dict[bytes | None, list[Record]] = {}
        if not self._config.by_key:
            key = self._config.name.encode()
            self.by_key[key] = ServedNetwork.start(key, setting)

    @property
    def only(self) -> ServedNetwork:
        (network,) = self.by_key.values()
        return network

    @property
    def error_bounds(self) -> list[float]:
        return [network.error_bound for network in self.by_key.values()]

    def preview(self, records: list[Record]) -> None:
        """Show the first records ahead of their turn, so that fields are judged by many and not by one."""
        if not self._config.by_key:
            self.only.preview(records)
            return
        for record in records:
            self._upcoming.setdefault(record.key, []).append(record)

    def feed(self, records: list[Record]) -> None:
        self.tally(records, self._feed_by_key(records) if self._config.by_key else self.only.feed(records))

    def tally(self, records: list[Record], any_usable: bool) -> None:
        """Note that `records` have been through their networks."""
        self.is_unsaved = True
        if self.n_read_in_vain is not None:
            self.n_read_in_vain = None if any_usable else self.n_read_in_vain + len(records)

    def tend(self, has_caught_up: bool) -> None:
        """What is done every second or so. Without having caught up, a silence may be the service's own."""
        self.report_findings(is_last=False)
        for network in list(self.by_key.values()):
            if has_caught_up:
                network.check_silence()
            if self._config.expire_after is not None and self._is_idle(network):
                self._forget(network)

    def report_findings(self, is_last: bool) -> None:
        deadline = time.monotonic() + _FINDINGS_SECONDS
        for network in self.by_key.values():
            network.report_findings(is_last)
            if time.monotonic() > deadline:
                return

    def show_in(self, viewer: Viewer | None) -> None:
        """From now on `viewer` shows these networks, or with None nothing does."""
        for network in self.by_key.values():
            if self._viewer is not None:
                self._viewer.drop(network.name)
            if viewer is not None:
                viewer.watch(network.name, network.pipeline)
        self._viewer = viewer

    @property
    def has_actions(self) -> bool:
        return self._viewer is not None and any(each.pipeline.has_actions for each in self.by_key.values())

    @contextmanager
    def acting(self) -> Iterator[None]:
        """Carry out what operators have asked for. They are told so after the block, which must save."""
        with ExitStack() as actions:
            for network in self.by_key.values():
                if network.pipeline.has_actions:
                    self.is_unsaved = True
                    network.announce(actions.enter_context(network.pipeline.acting()))
            yield

    def to_state(self) -> State:
        networks = [network.to_state() for network in self.by_key.values()]
        flags = {"layout": self._config.layout_flags, "aids": self._config.aids}
        return {"networks": networks, "n_read_in_vain": self.n_read_in_vain, "clock": self._clock} | flags

    @classmethod
    def from_state(cls, state: State, setting: Setting) -> "NetworkSet":
        networks = cls(setting)
        networks.n_read_in_vain, networks._clock = state["n_read_in_vain"], state["clock"]
        if not setting.config.by_key and state["networks"]:
            networks.by_key.clear()
        # Under other flags, the fields are judged afresh.
        stale = {} if {*state["layout"]} == {*setting.config.layout_flags} else {"decoder": None}
        for saved in state["networks"]:
            networks.by_key[saved["key"]] = ServedNetwork.from_state(saved | stale, setting)
        return networks

    def _feed_by_key(self, records: list[Record]) -> bool:
        by_key = defaultdict(list)
        for record in records:
            by_key[record.key or b""].append(record)
        clock, any_usable = self._clock, False
        # Known keys go first, so that none is taken for idle while a message of its own waits.
        for key, own in sorted(by_key.items(), key=lambda entry: entry[0] not in self.by_key):
            heard_at = max(clock, _seconds(own[-1]))
            self._set_clock(heard_at)
            if network := self._admit(key, own):
                network.heard_at, any_usable = heard_at, True
        return any_usable

    def _admit(self, key: bytes, records: list[Record]) -> ServedNetwork | None:
        """Feed a key's records to its network, and give that if any was of use."""
        if (network := self.by_key.get(key)) is not None:
            return network if network.feed(records) else None
        if refusal := self._refuse(key):
            for record in records:
                self._setting.sink.reject(Fault(record, *refusal))
            return None
        network = ServedNetwork.start(key, self._setting)
        network.preview(self._upcoming.pop(key, []))
        decoded = network.decode(records)
        if decoded.blocks or network.is_refused:  # a key with only bad messages takes no place
            network.heard_at = self._clock
            if len(self.by_key) >= self._config.max_networks:
                self._forget(self._idlest())
            self.by_key[key] = network
            if self._viewer is not None:
                self._viewer.watch(network.name, network.pipeline)
        return network if network.learn(decoded, records[0].partition) else None

    def _refuse(self, key: bytes) -> tuple[str, str] | None:
        """Why a new key gets no network, if it cannot take the place of an idle one either."""
        config = self._config
        if not key:
            return "invalid", "no key to name its network"
        if len(key) > MAX_NAME_LENGTH:
            return "limit", f"its key is longer than the limit of {MAX_NAME_LENGTH} bytes"
        if len(self.by_key) >= config.max_networks and not self._is_idle(self._idlest()):
            return (
                "limit",
                f"its network would be past --max-networks {config.max_networks}; see --expire-after",
            )
        return None

    def _idlest(self) -> ServedNetwork:
        return min(self.by_key.values(), key=lambda network: network.heard_at)

    def _is_idle(self, network: ServedNetwork) -> bool:
        return self._clock - network.heard_at >= (self._config.expire_after or _LONG_IDLE)

    def _forget(self, network: ServedNetwork) -> None:
        del self.by_key[network.key]
        self.is_unsaved = True
        self._setting.sink.metrics.expired.inc()
        self._setting.sink.journal.expire(network.name, self._clock - network.heard_at)
        if self._viewer is not None:
            self._viewer.drop(network.name)

    def _set_clock(self, seconds: float) -> None:
        if math.isinf(self._clock):  # networks from a checkpoint that kept no times are idle from now
            for network in self.by_key.values():
                network.heard_at = seconds
        self._clock = max(self._clock, seconds)


def n_read_in_vain(sets: Iterable[NetworkSet]) -> int:
    """How many messages have been read if none was of use, or else 0."""
    counts = [networks.n_read_in_vain for networks in sets]
    return 0 if None in counts else sum(filter(None, counts))


def _seconds(record: Record) -> float:
    """A record's time, but never later than now: one wrong clock must not make all others idle."""
    return time.time() if record.timestamp < 0 else min(record.timestamp / 1000, time.time())
