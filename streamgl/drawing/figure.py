"""A graph, or the direct links, as a Plotly figure."""

from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import numpy as np

from streamgl.drawing.positions import Positions, place
from streamgl.errors import StreamglError

if TYPE_CHECKING:
    from streamgl.edge_set import EdgeSet

# Plotly reads tags and entities in any text, and hands $...$ to MathJax.
_ESCAPES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "$": "&#36;"})
_EDGE_STYLES = [(0.7, "#cbd5e1"), (1.3, "#94a3b8"), (2.2, "#64748b")]  # weakest third first
_MIRRORED = {"color": "#c0399b", "dash": "dash"}
_MOST_LABELLED = 40
_MOST_FOR_SVG = 3000


def plot_graph(graph: "EdgeSet", positions: Positions | None = None) -> Any:
    """A Plotly figure of `graph`, with the nodes at `positions` or laid out by their edges.

    It may also be `Links`, and then those of negative strength are dashed, in another colour.

    >>> from streamgl import Graph
    >>> plot_graph(Graph.from_edges([("roof", "hall", 1.0)]), {"roof": (0, 9), "hall": (0, 2)}).data[-1].text
    ('roof', 'hall')
    """
    if find_spec("plotly") is None:
        raise StreamglError('plots need Plotly: run `pip install ".[plot]"` in the streamgl folder')
    import plotly.graph_objects as go

    size = len(graph.nodes)
    points, _ = place(graph.nodes, graph.adjacency, positions)
    sources, targets, weights = graph.edge_arrays
    scatter = go.Scatter if size <= _MOST_FOR_SVG else go.Scattergl
    figure = go.Figure()
    classes = np.array_split(np.argsort(np.abs(weights)), len(_EDGE_STYLES))
    for edges, (width, color) in zip(classes, _EDGE_STYLES, strict=True):
        is_mirrored = weights[edges] < 0
        for some, style in (edges[~is_mirrored], {"color": color}), (edges[is_mirrored], _MIRRORED):
            if len(some):
                pen_up = np.full((len(some), 2), np.nan)
                path = np.stack([points[sources[some]], points[targets[some]], pen_up], axis=1)
                x, y = path.reshape(-1, 2).T
                line = {"width": width, **style}
                figure.add_trace(scatter(x=x, y=y, mode="lines", line=line, hoverinfo="skip"))
    figure.add_trace(
        scatter(
            x=points[:, 0],
            y=points[:, 1],
            mode="markers+text" if size <= _MOST_LABELLED else "markers",
            text=[str(node).translate(_ESCAPES) for node in graph.nodes],
            textposition="top center",
            customdata=np.bincount(np.concatenate([sources, targets]), minlength=size),
            hovertemplate="%{text}<br>neighbours: %{customdata}<extra></extra>",
            marker={
                "size": float(np.clip(130 / max(size, 1) ** 0.5, 3, 13)),
                "color": "#0d9488",
                "line": {"width": 1, "color": "white"},
            },
        )
    )
    return figure.update_layout(
        template="plotly_white",
        showlegend=False,
        margin={"l": 10, "r": 10, "t": 30, "b": 10},
        xaxis={"visible": False},
        yaxis={"visible": False, "scaleanchor": "x"},
    )
