"""A service's messages, turned back into graphs and events."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, field

import orjson

from streamgl.connectors.messages.encode import from_message
from streamgl.connectors.pipeline import Result
from streamgl.connectors.service.numbering import Message
from streamgl.monitor.events import Event

_EVENTS_KEPT = 1000  # of each type
_ENVELOPE = {"network", "origin", "epoch", "sequence", "part", "parts", "type", "nodes", "n_samples", "time"}


@dataclass
class _History:
    """What has been read of one network."""

    epoch: int = 0
    given: dict[str, int] = field(default_factory=dict)  # the highest sequence number of each type
    events: dict[tuple[str, int], object] = field(default_factory=dict)  # the nodes of the latest
    parts: dict[int, Message] = field(default_factory=dict)
    parts_of: list[object] = field(default_factory=list)
    base: tuple[int, int] | None = None  # the epoch and sequence number of `nodes` and `edges`
    nodes: list[Hashable] = field(default_factory=list)
    edges: dict[tuple[Hashable, ...], float] = field(default_factory=dict)


class Assembler:
    """Joins parts, applies changes and drops repeats. Give it the topic's values in order.

    >>> value = b'''{"type": "sensor_silent", "network": "north", "origin": "9f2c", "epoch": 1,
    ...              "sequence": 1, "n_samples": 40, "time": null, "nodes": ["roof"]}'''
    >>> assembler = Assembler()
    >>> network, event = assembler.add(value)
    >>> network, event.nodes, assembler.add(value)
    ('north', ('roof',), None)
    """

    def __init__(self) -> None:
        self._histories: dict[str, _History] = {}

    def add(self, value: bytes | None) -> "tuple[str, Result] | None":
        """The network's name with the graph, links or event that `value` completes, if that is new."""
        try:
            message = orjson.loads(value or b"")
            history = self._histories.setdefault(message["origin"], _History())
        except (ValueError, TypeError, KeyError):  # not written by the service
            return None
        if message["epoch"] < history.epoch:  # from a worker that has been replaced
            return None
        history.epoch = message["epoch"]
        if "part" in message and (message := _join(history, message)) is None:
            return None
        kind = message["type"].removesuffix("_changes")
        if kind == "graph" and not _apply(history, message):
            return None
        if message["sequence"] is not None and _is_repeat(history, kind, message):
            return None
        if kind == "graph":
            edges = [(*pair, weight) for pair, weight in history.edges.items()]
            bound = math.inf if message["error_bound"] is None else message["error_bound"]
            message |= {"nodes": history.nodes, "edges": edges, "error_bound": bound}
        return message["network"], from_message(message) if kind in ("graph", "links") else _event(message)


def _is_repeat(history: _History, kind: str, message: Message) -> bool:
    """Where a crash lost readings, as at MQTT's QoS 0, another event can take the number of one before it."""
    sequence, highest = message["sequence"], history.given.get(kind, 0)
    history.given[kind] = max(sequence, highest)
    if kind in ("graph", "links"):
        return bool(sequence <= highest)
    before = history.events.get((kind, sequence), message["nodes"])
    history.events[kind, sequence] = message["nodes"]
    history.events.pop((kind, sequence - _EVENTS_KEPT), None)
    return bool(sequence <= highest and before == message["nodes"])


def _join(history: _History, part: Message) -> Message | None:
    """A message's parts are written in a row, perhaps with repeats. A crash can leave some unfinished."""
    whole = [part[name] for name in ("epoch", "type", "sequence", "n_samples", "parts")]
    if whole != history.parts_of:
        history.parts_of, history.parts = whole, {}
    history.parts[part["part"]] = part
    if len(history.parts) < part["parts"]:
        return None
    parts, history.parts = [each for _, each in sorted(history.parts.items())], {}
    lists = [name for name, items in part.items() if isinstance(items, list)]
    return part | {name: [item for each in parts for item in each[name]] for name in lists}


def _apply(history: _History, message: Message) -> bool:
    """Bring the edges up to date. False for changes to a graph that was never seen."""
    if message["type"] == "graph":
        history.edges = {}
    elif history.base != (message["epoch"], message["sequence"] - 1):
        return False
    for pair in message.get("removed", ()):
        del history.edges[tuple(pair)]
    history.edges.update(((source, target), weight) for source, target, weight in message["edges"])
    history.nodes = message.get("nodes", history.nodes)
    history.base = (message["epoch"], message["sequence"])
    return True


def _event(message: Message) -> Event:
    details = {name: value for name, value in message.items() if name not in _ENVELOPE}
    return Event(message["type"], tuple(message["nodes"]), message["n_samples"], message["time"], details)
