import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def public_data():
    """The folder of public data sets that docs/experiments.md lists."""
    folder = os.environ.get("STREAMGL_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("STREAMGL_DATA does not name a folder of the public data sets")
    return Path(folder)
