import pandas as pd
import pytest

from streamgl.connectors.blocks import Readings
from streamgl.connectors.files import FileSource
from streamgl.connectors.notes import Notes


class Read:
    """Everything that a source gave and said."""

    def __init__(self, paths, layout=None, dialect=None, **options):
        said = []
        source = FileSource(paths, layout, dialect, Notes(said.append, said.append), **options)
        self.source = source
        blocks = [block for block in source if block is not None]
        self.said, self.skipped = "\n".join(said), source.notes.skipped
        if blocks and isinstance(blocks[0], Readings):
            self.rows = [
                (time, block.nodes[code], value)
                for block in blocks
                for time, code, value in zip(block.times, block.codes, block.values, strict=True)
            ]
        elif blocks:
            self.frame = pd.concat([pd.DataFrame(b.values, b.times, b.nodes) for b in blocks])
            self.nodes, self.values = list(self.frame), self.frame.to_numpy()
            self.times = None if blocks[0].times is None else self.frame.index.tolist()


@pytest.fixture
def read(tmp_path):
    def read(*contents, **options):
        paths = [tmp_path / f"file{index}" for index in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return Read(paths, **options)

    return read
