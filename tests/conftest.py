import os
from contextlib import nullcontext
from pathlib import Path

import pytest

_COSTLY_PARTS = ("kafka_servers", "secure", "spark", "open_page")  # fixtures


@pytest.fixture(scope="session")
def public_data():
    """The folder of public data sets that docs/experiments.md lists."""
    folder = os.environ.get("STREAMGL_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("STREAMGL_DATA does not name a folder of the public data sets")
    return Path(folder)


@pytest.fixture(autouse=True)
def _no_word_of_compiling(monkeypatch):
    """Which test is the first to need a kernel is chance."""
    monkeypatch.setattr("streamgl.cli.announcing_compilation", nullcontext)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests on real data or a costly part are slow. Those of one part share a process, to start it once."""
    for item in items:
        if "public_data" in item.fixturenames:
            item.add_marker(pytest.mark.slow)
        if part := next((part for part in _COSTLY_PARTS if part in item.fixturenames), None):
            item.add_marker(pytest.mark.slow)
            item.add_marker(pytest.mark.xdist_group(part))
