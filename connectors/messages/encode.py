"""Graphs and events become JSON messages, as lines of a file or as a broker's values."""

from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
import orjson

from streamgl.graph import Graph

if TYPE_CHECKING:
    from streamgl.monitor.events import Event

_OPTIONS = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS


def to_message(result: "Graph | Event", edges: Callable[[Graph], Any] = Graph.edges) -> dict[str, Any]:
    """The fields of the message for a graph or an event. `time` is in seconds since the epoch, or None."""
    place = {"n_samples": result.n_samples, "time": result.time}
    if not isinstance(result, Graph):
        return {"type": result.type, **place, "nodes": result.nodes, **result.details}
    facts = {"error_bound": result.error_bound, "alpha": result.alpha, "beta": result.beta}
    return {"type": "graph", **place, **facts, "nodes": result.nodes, "edges": edges(result)}


def to_json(message: dict[str, Any]) -> bytes:
    """`message` on one line, with no line end. A number that is not finite becomes null."""
    return orjson.dumps(message, option=_OPTIONS)


def encode(result: "Graph | Event", **extra: Any) -> bytes:
    """The message for a graph or an event, with any `extra` fields."""
    return to_json(to_message(result, _edges_json) | extra)


@lru_cache(maxsize=16)
def _edge_ends(nodes: tuple[Hashable, ...]) -> tuple[Any, Any]:
    """Each node's JSON as the first end of an edge, after the previous edge, and as the second."""
    names = np.array([orjson.dumps(node, option=_OPTIONS) + b"," for node in nodes], object)
    return np.array(b"],[", object) + names, names


def _edges_json(graph: Graph) -> orjson.Fragment:
    """The JSON of `graph.edges()`, in half the time or less, since no tuples are made."""
    sources, targets, weights = graph.edge_arrays
    if not len(weights):
        return orjson.Fragment(b"[]")
    firsts, seconds = _edge_ends(graph.nodes)
    parts = [b""] * (3 * len(weights))
    parts[0::3], parts[1::3] = firsts.take(sources).tolist(), seconds.take(targets).tolist()
    parts[2::3] = orjson.dumps(np.ascontiguousarray(weights), option=_OPTIONS)[1:-1].split(b",")
    return orjson.Fragment(b"[%b]]" % b"".join(parts)[2:])
