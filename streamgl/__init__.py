"""Learn the graph behind a stream of sensor readings, certified at every sample."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from streamgl.batch import learn_graph
    from streamgl.graph import Graph
    from streamgl.learner import GraphLearner
    from streamgl.model.api import fill, fill_with_errors, learn_links
    from streamgl.model.links import Links
    from streamgl.monitor import Alarm, Event, Monitor, Sensor
    from streamgl.solver import Solution, solve

__all__ = [
    "Alarm",
    "Event",
    "Graph",
    "GraphLearner",
    "Links",
    "Monitor",
    "Sensor",
    "Solution",
    "fill",
    "fill_with_errors",
    "learn_graph",
    "learn_links",
    "solve",
]

# Imported on first use, so that `streamgl --help` does not wait for NumPy and Numba.
_HOMES = {
    "Alarm": "monitor",
    "Event": "monitor",
    "Graph": "graph",
    "GraphLearner": "learner",
    "Links": "model.links",
    "Monitor": "monitor",
    "Sensor": "monitor",
    "Solution": "solver",
    "fill": "model.api",
    "fill_with_errors": "model.api",
    "learn_graph": "batch",
    "learn_links": "model.api",
    "solve": "solver",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'streamgl' has no attribute {name!r}")
    return getattr(import_module(f"streamgl.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted([*globals(), *__all__])
