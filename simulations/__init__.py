"""Simulated sensor networks that change over time, and measures of how well they are learned."""

from streamgl.simulations.changes import Change, Drift, Join, Leave, Merge, Move, Relocate, Rewire, Split
from streamgl.simulations.faults import KINDS, LABELS, Fault, damage, random_faults
from streamgl.simulations.graphs import (
    block_model,
    erdos_renyi,
    from_edges,
    from_networkx,
    geometric,
    grid,
    scale_free,
)
from streamgl.simulations.measures import (
    distance_to_optimum,
    edge_scores,
    optimum,
    recovery_time,
    relative_error,
)
from streamgl.simulations.network import Network
from streamgl.simulations.scenario import Scenario

__all__ = [
    "KINDS",
    "LABELS",
    "Change",
    "Drift",
    "Fault",
    "Join",
    "Leave",
    "Merge",
    "Move",
    "Network",
    "Relocate",
    "Rewire",
    "Scenario",
    "Split",
    "block_model",
    "damage",
    "distance_to_optimum",
    "edge_scores",
    "erdos_renyi",
    "from_edges",
    "from_networkx",
    "geometric",
    "grid",
    "optimum",
    "random_faults",
    "recovery_time",
    "relative_error",
    "scale_free",
]
