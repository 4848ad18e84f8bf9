"""Sources and sinks: files, dataframes, river streams, Kafka and Spark."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from streamgl.connectors.layout import Dialect, Layout

if TYPE_CHECKING:
    from streamgl.connectors.learn import learn_from

__all__ = ["Dialect", "Layout", "learn_from"]


def __getattr__(name: str) -> Any:
    if name != "learn_from":  # imported on first use, since it needs Arrow and `streamgl --help` does not
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return import_module(f"{__name__}.learn").learn_from
