"""Turns a film into one HTML file: the page's own assets, Plotly, and the data."""

import base64
import gzip
import html
import json
from collections.abc import Hashable, Mapping
from datetime import UTC, datetime
from importlib.resources import files
from itertools import pairwise
from string import Template
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from streamgl.arrays import Indices
from streamgl.drawing.figure import label
from streamgl.drawing.positions import Positions, place
from streamgl.report.film import Film, Frame

if TYPE_CHECKING:
    from streamgl.monitor.events import Event

_LONGEST_TEXT = 160
_MOST_NODES_OF_EVENT = 30
_YEAR_1973, _YEAR_3000 = 1e8, 3.25e10
_WORDING = {
    "kind": "{}",
    "samples": "after {} samples",
    "seconds": "for {} s",
    "disagree": "disagrees with {}",
}


def render(
    film: Film,
    title: str,
    positions: Positions,
    event_counts: Mapping[str, int],
    monitored: bool,
    notes: list[str],
) -> str:
    from plotly.offline import get_plotlyjs

    data: dict[str, Any] = {"eventCounts": event_counts, "monitored": monitored, "notes": notes}
    if film.frames:
        data |= _describe(film, positions, notes)
    assets = files(__package__)
    return Template(assets.joinpath("page.html").read_text("utf-8")).substitute(
        title=html.escape(title),
        style=assets.joinpath("page.css").read_text("utf-8"),
        script=assets.joinpath("page.js").read_text("utf-8"),
        plotly=get_plotlyjs(),
        # Without "<", no name can end the script element or open a comment.
        data=json.dumps(data, separators=(",", ":"), ensure_ascii=False).replace("<", "\\u003c"),
    )


def _describe(film: Film, positions: Positions, notes: list[str]) -> dict[str, Any]:
    """What page.js draws. Nodes are numbered once for the whole film, in order of appearance."""
    frames = film.frames
    number: dict[Hashable, int] = {}
    numberings = [
        np.array([number.setdefault(node, len(number)) for node in frame.graph.nodes], np.uint32)
        for frame in frames
    ]
    sources, targets, strengths = _edges(frames, numberings)
    adjacency = _usual_edges(sources, targets, strengths, len(number), len(frames))
    points, given = place(tuple(number), adjacency, positions)
    if positions and not given.any():
        notes.append("None of the positions names a sensor of this network, so the layout follows the edges.")
    elif positions and not given.all():
        notes.append(f"Sensors without a position ({np.count_nonzero(~given):,}) sit in rows below the rest.")
    names = [_shorten(str(node)) for node in number]
    measures = dict.fromkeys(name for frame in frames for name in frame.measures)
    arrays = _readings(frames, np.concatenate(numberings), len(number))
    arrays.update(x=points[:, 0], y=points[:, 1], sources=sources, targets=targets, strengths=strengths)
    return {
        "names": names,
        "labels": [label(name) for name in names],
        "stride": film.stride,
        "samples": [frame.graph.n_samples for frame in frames],
        "dates": _dates([frame.graph.time for frame in frames]),
        "nodeCounts": [len(numbering) for numbering in numberings],
        "edgeCounts": [frame.graph.n_edges for frame in frames],
        "errorBound": f"{max(frame.graph.error_bound for frame in frames):.1e}",
        "events": [
            _event(event, index, number)
            for index, frame in enumerate(frames)
            for event in sorted(frame.events, key=lambda event: event.n_samples)
        ],
        "measures": {
            label(name): _pack(np.array([frame.measures.get(name) for frame in frames], np.float64))
            for name in measures
        },
        "arrays": {name: _pack(array) for name, array in arrays.items()},
    }


def _edges(frames: list[Frame], numberings: list[Indices]) -> tuple[Indices, Indices, NDArray[np.uint8]]:
    """Every frame's edges end to end, each with the third of its frame's weights that it falls in."""
    sources, targets, strengths = [], [], []
    for frame, numbering in zip(frames, numberings, strict=True):
        first, second, weights = frame.graph.edge_arrays
        sources.append(np.minimum(numbering[first], numbering[second]))
        targets.append(np.maximum(numbering[first], numbering[second]))
        strengths.append(np.digitize(weights, np.quantile(weights, [1 / 3, 2 / 3]) if len(weights) else []))
    return np.concatenate(sources), np.concatenate(targets), np.concatenate(strengths).astype(np.uint8)


def _usual_edges(
    sources: Indices, targets: Indices, strengths: NDArray[np.uint8], size: int, frames: int
) -> Any:
    """The adjacency to lay out: edges by their strength over the whole film, less the passing ones."""
    import scipy.sparse

    upper = scipy.sparse.coo_array(((strengths + 1.0) / frames, (sources, targets)), shape=(size, size))
    adjacency = (upper + upper.T).tocsr()
    if adjacency.nnz:
        strongest = np.repeat(adjacency.max(axis=1).toarray().ravel(), np.diff(adjacency.indptr))
        adjacency.data[adjacency.data < 0.3 * strongest] = 0
        adjacency.eliminate_zeros()
    return adjacency.maximum(adjacency.T)


def _readings(frames: list[Frame], nodes: Indices, size: int) -> dict[str, NDArray[Any]]:
    """Every frame's readings end to end, in single precision about a typical value of their node."""
    observed, expected, _ = np.concatenate([frame.readings for frame in frames], axis=1)
    finite = np.flatnonzero(np.isfinite(observed))
    by_node = finite[np.lexsort((observed[finite], nodes[finite]))]
    reporting, first, count = np.unique(nodes[by_node], return_index=True, return_counts=True)
    medians = np.zeros(size)
    medians[reporting] = observed[by_node[first + count // 2]]
    with np.errstate(over="ignore"):
        observed, expected = ((values - medians[nodes]).astype(np.float32) for values in (observed, expected))
    health = np.concatenate([frame.health for frame in frames])
    return {"nodes": nodes, "medians": medians, "observed": observed, "expected": expected, "health": health}


def _dates(times: list[float | None]) -> list[str] | None:
    """The frames' times, if they can serve as an axis."""
    dates = [date for date in map(_date, times) if date is not None]
    in_order = all(earlier <= later for earlier, later in pairwise(dates))
    return dates if len(dates) == len(times) and in_order and dates[0] < dates[-1] else None


def _date(time: float | None) -> str | None:
    """`time` in UTC. Small numbers are taken to count from the start of a run, not from 1970."""
    if time is None or not _YEAR_1973 <= time < _YEAR_3000:
        return None
    return datetime.fromtimestamp(time, UTC).replace(tzinfo=None).isoformat(" ", "milliseconds")


def _event(event: "Event", frame: int, number: Mapping[Hashable, int]) -> dict[str, Any]:
    details = (
        _WORDING.get(key, f"{key} {{}}").format(text)
        for key, value in event.details.items()
        if (text := _phrase(value))
    )
    return {
        "type": event.type,
        "frame": frame,
        "sample": event.n_samples,
        "date": _date(event.time),
        "nodes": [number[node] for node in event.nodes[:_MOST_NODES_OF_EVENT] if node in number],
        "who": _shorten(_phrase(event.nodes)),
        "details": _shorten(" · ".join(details)),
    }


def _phrase(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(str, value[:_MOST_NODES_OF_EVENT]))
    return "" if value is None else f"{value:.5g}" if isinstance(value, float) else str(value)


def _shorten(text: str) -> str:
    return text if len(text) <= _LONGEST_TEXT else text[: _LONGEST_TEXT - 1] + "…"


def _pack(array: NDArray[Any]) -> dict[str, str]:
    compressed = gzip.compress(array.tobytes(), compresslevel=4, mtime=0)
    return {"type": array.dtype.name, "gzip": base64.b64encode(compressed).decode()}
