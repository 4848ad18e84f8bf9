"""The live page, its JSON API and its metrics, served beside a running pipeline. Needs the `serve` extra."""

from streamgl.console.console import Console
from streamgl.console.server import serving

__all__ = ["Console", "serving"]
