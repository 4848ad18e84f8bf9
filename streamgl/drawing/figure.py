"""One graph as a Plotly figure, and what the report shares with it."""

from collections.abc import Hashable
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
_MOST_LABELLED = 40
_MOST_FOR_SVG = 3000


def require_plotly() -> None:
    if find_spec("plotly") is None:
        raise StreamglError(
            'plots and reports need Plotly: run `pip install ".[plot]"` in the streamgl folder'
        )


def label(name: Hashable) -> str:
    """`name` as text that Plotly will show to the letter."""
    return str(name).translate(_ESCAPES)


def plot_graph(graph: "EdgeSet", positions: Positions | None = None) -> Any:
    """A Plotly figure of `graph`, with the nodes at `positions` or laid out by their edges."""
    require_plotly()
    import plotly.graph_objects as go

    size = len(graph.nodes)
    points, _ = place(graph.nodes, graph.adjacency, positions)
    sources, targets, weights = graph.edge_arrays
    scatter = go.Scatter if size <= _MOST_FOR_SVG else go.Scattergl
    figure = go.Figure()
    classes = np.array_split(np.argsort(weights), len(_EDGE_STYLES))
    for edges, (width, color) in zip(classes, _EDGE_STYLES, strict=True):
        pen_up = np.full((len(edges), 2), np.nan)
        x, y = np.stack([points[sources[edges]], points[targets[edges]], pen_up], axis=1).reshape(-1, 2).T
        figure.add_trace(
            scatter(x=x, y=y, mode="lines", line={"width": width, "color": color}, hoverinfo="skip")
        )
    figure.add_trace(
        scatter(
            x=points[:, 0],
            y=points[:, 1],
            mode="markers+text" if size <= _MOST_LABELLED else "markers",
            text=[label(node) for node in graph.nodes],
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
