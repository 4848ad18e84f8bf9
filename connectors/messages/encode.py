"""Graphs, links and events become JSON messages, as lines of a file or as a broker's values."""

from collections.abc import Callable, Hashable, Mapping
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
import orjson

from streamgl.edge_set import EdgeSet
from streamgl.graph import Graph
from streamgl.model.links import Links

if TYPE_CHECKING:
    from streamgl.monitor.events import Event

_OPTIONS = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS


def to_message(
    result: "Graph | Links | Event", edges: Callable[[EdgeSet], Any] = EdgeSet.edges
) -> dict[str, Any]:
    """The fields of the message for `result`, whose edges are listed by `edges`.

    `time` is in seconds since the epoch, or None. The `z_scores` of links follow their edges, and `errors`
    and `explained` their nodes.

    >>> message = to_message(Graph.from_edges([("roof", "hall", 0.5)]))
    >>> message["type"], message["edges"]
    ('graph', [('roof', 'hall', 0.5)])
    """
    place = {"n_samples": result.n_samples, "time": result.time}
    if isinstance(result, Graph):
        facts = {"error_bound": result.error_bound, "alpha": result.alpha, "beta": result.beta}
        return {"type": "graph", **place, **facts, "nodes": result.nodes, "edges": edges(result)}
    if isinstance(result, Links):
        return {
            "type": "links",
            **place,
            "nodes": result.nodes,
            "edges": edges(result),
            "z_scores": result.z_scores.tolist(),
            "errors": [*result.errors.values()],
            "explained": [*result.explained.values()],
        }
    return {"type": result.type, **place, "nodes": result.nodes, **result.details}


def from_message(message: Mapping[str, Any]) -> Graph | Links:
    """The graph or the links in a whole `message`, as `json.loads` gives it.

    >>> from_message(orjson.loads(encode(Graph.from_edges([("roof", "hall", 0.5)])))).edges()
    [('roof', 'hall', 0.5)]
    """
    nodes, edges = message["nodes"], message["edges"]
    place = {name: message[name] for name in ("n_samples", "time")}
    if message["type"] != "links":
        facts = {name: message[name] for name in ("error_bound", "alpha", "beta")}
        return Graph.from_edges(edges, nodes, **place, **facts)
    numbered = Graph.from_edges([(a, b, position) for position, (a, b, _) in enumerate(edges)], nodes)
    sources, targets, order = numbered.edge_arrays
    strengths, z_scores = np.array([[edge[2] for edge in edges], message["z_scores"]], float)[
        :, order.astype(int)
    ]
    errors, explained = np.array([message["errors"], message["explained"]], float)
    return Links(numbered.nodes, sources, targets, strengths, z_scores, errors, explained, **place)


def to_json(message: dict[str, Any]) -> bytes:
    """`message` on one line, with no line end. A number that is not finite becomes null.

    >>> to_json({"score": float("nan")})
    b'{"score":null}'
    """
    return orjson.dumps(message, option=_OPTIONS)


def encode(result: "Graph | Links | Event", **extra: Any) -> bytes:
    """The message for `result`, a graph, links or an event, as JSON with any `extra` fields.

    >>> encode(Graph.from_edges([("a", "b", 0.5)]), network="plant")[-44:]
    b'],"edges":[["a","b",0.5]],"network":"plant"}'
    """
    return to_json(to_message(result, _edges_json) | extra)


@lru_cache(maxsize=16)
def _edge_ends(nodes: tuple[Hashable, ...]) -> tuple[Any, Any]:
    """Each node's JSON as the first end of an edge, after the previous edge, and as the second."""
    names = np.array([orjson.dumps(node, option=_OPTIONS) + b"," for node in nodes], object)
    return np.array(b"],[", object) + names, names


def _edges_json(graph: EdgeSet) -> orjson.Fragment:
    """The JSON of `graph.edges()`, in half the time or less, since no tuples are made."""
    sources, targets, weights = graph.edge_arrays
    if not len(weights):
        return orjson.Fragment(b"[]")
    firsts, seconds = _edge_ends(graph.nodes)
    parts = [b""] * (3 * len(weights))
    parts[0::3], parts[1::3] = firsts.take(sources).tolist(), seconds.take(targets).tolist()
    parts[2::3] = orjson.dumps(np.ascontiguousarray(weights), option=_OPTIONS)[1:-1].split(b",")
    return orjson.Fragment(b"[%b]]" % b"".join(parts)[2:])
