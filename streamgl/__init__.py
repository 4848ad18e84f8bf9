"""Learn the graph behind a stream of sensor readings, certified at every sample."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from streamgl.batch import learn_graph
    from streamgl.graph import Graph
    from streamgl.learner import GraphLearner
    from streamgl.monitor import Event, Monitor
    from streamgl.solver import Solution, solve

__all__ = ["Event", "Graph", "GraphLearner", "Monitor", "Solution", "learn_graph", "solve"]

# Imported on first use, so that `streamgl --help` does not wait for NumPy and Numba.
_HOMES = {
    "Event": "monitor",
    "Graph": "graph",
    "GraphLearner": "learner",
    "Monitor": "monitor",
    "Solution": "solver",
    "learn_graph": "batch",
    "solve": "solver",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'streamgl' has no attribute {name!r}")
    return getattr(import_module(f"streamgl.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted([*globals(), *__all__])
