"""Files and pipes as a source of blocks: delimited text, JSON Lines and Parquet, each also as gzip."""

from streamgl.connectors.files.sheet import read_rows
from streamgl.connectors.files.source import FileSource

__all__ = ["FileSource", "read_rows"]
