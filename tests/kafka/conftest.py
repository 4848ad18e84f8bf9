import os
from contextlib import ExitStack

import pytest

from streamgl.connectors.kafka.cluster import ENVIRONMENT_PREFIX
from tests.kafka.broker import kafka_servers  # noqa: F401
from tests.kafka.rig import Rig


@pytest.fixture(autouse=True)
def _no_client_settings(monkeypatch):
    for name in [name for name in os.environ if name.startswith(ENVIRONMENT_PREFIX)]:
        monkeypatch.delenv(name)


@pytest.fixture
def rig(kafka_servers, tmp_path):  # noqa: F811
    with ExitStack() as cleanup:
        yield Rig(kafka_servers, tmp_path, cleanup)
