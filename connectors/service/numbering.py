"""The messages of the output topic: numbered, reduced to changes if asked, and cut to fit."""

import math
import secrets
from collections.abc import Hashable
from typing import Any, TypeAlias

from streamgl.checkpoint import State
from streamgl.connectors.messages import to_json, to_message
from streamgl.connectors.pipeline import Result
from streamgl.graph import Graph

Message: TypeAlias = dict[str, Any]

WHOLE_EVERY = 100  # among changes, so that a reader that joins late can start


class Numbering:
    """Makes one network's messages for one run.

    Graphs are numbered apart from each type of event, so that an event can never shift a graph's number
    between a run and its replay. `origin` tells this history from one that began again after losing state.
    """

    def __init__(self, network: str, epoch: int, min_change: float | None = None) -> None:
        self._counts: dict[str, int] = {}
        self._stamp = {"network": network, "origin": secrets.token_hex(6), "epoch": epoch}
        self._min_change = min_change
        self._sent_edges: dict[tuple[Hashable, Hashable], float] | None = None
        self._sent_nodes: tuple[Hashable, ...] = ()

    def message(self, result: Result, is_replayable: bool = True) -> Message:
        """What came from the wall clock or an operator gets no number: no replay would repeat it."""
        message = to_message(result)
        kind, sequence = message["type"], None
        if is_replayable:
            sequence = self._counts[kind] = self._counts.get(kind, 0) + 1
        if isinstance(result, Graph) and self._min_change is not None:
            self._keep_changes(message, self._min_change)
        return {"type": message["type"], **self._stamp, "sequence": sequence} | message

    def to_state(self) -> State:
        return {"origin": self._stamp["origin"], "counts": self._counts}

    @classmethod
    def from_state(cls, state: State, network: str, epoch: int, min_change: float | None) -> "Numbering":
        numbering = cls(network, epoch, min_change)
        numbering._stamp["origin"], numbering._counts = state["origin"], dict(state["counts"])
        return numbering

    def _keep_changes(self, message: Message, min_change: float) -> None:
        edges = {(source, target): weight for source, target, weight in message["edges"]}
        before, nodes_before = self._sent_edges, self._sent_nodes
        self._sent_edges, self._sent_nodes = edges, message["nodes"]
        if before is None or self._counts["graph"] % WHOLE_EVERY == 0:
            return
        kept = {
            pair: before[pair]
            for pair, weight in edges.items()
            if abs(before.get(pair, math.inf) - weight) <= min_change * weight
        }
        self._sent_edges = edges | kept
        if kept:  # the bound must hold for the graph that the reader ends up with
            drift = math.hypot(*(weight - edges[pair] for pair, weight in kept.items()))
            distance = drift + message["error_bound"] * math.hypot(*edges.values())
            message["error_bound"] = distance / math.hypot(*self._sent_edges.values())
        message["type"] = "graph_changes"
        message["edges"] = [edge for edge in message["edges"] if edge[:2] not in kept]
        message["removed"] = [pair for pair in before if pair not in edges]
        if message["nodes"] == nodes_before:
            del message["nodes"]


def name_of(key: bytes) -> str:
    """A network's name."""
    return key.decode(errors="backslashreplace")


def split(message: Message, capacity: int) -> list[bytes]:
    """`message` as JSON: whole if it fits in `capacity` bytes, or else in parts that share out its lists.

    There are no parts if even a single edge is too large.
    """
    whole = to_json(message)
    if len(whole) <= capacity:
        return [whole]
    lists = {name: items for name, items in message.items() if isinstance(items, list | tuple)}
    longest = max(map(len, lists.values()))
    count = len(whole) // max(capacity, 1) + 1
    while True:
        parts = []
        for part in range(count):
            shares = {k: v[len(v) * part // count : len(v) * (part + 1) // count] for k, v in lists.items()}
            parts.append(to_json(message | shares | {"part": part + 1, "parts": count}))
        if max(map(len, parts)) <= capacity:
            return parts
        if count >= longest:
            return []
        count += count // 2 + 1
