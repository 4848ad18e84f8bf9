"""Pictures of learned graphs: a figure for notebooks, and an offline HTML report of a whole run."""

from streamgl.drawing.figure import plot_graph
from streamgl.report.positions import read_positions
from streamgl.report.report import Report

__all__ = ["Report", "plot_graph", "read_positions"]
