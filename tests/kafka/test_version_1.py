import shutil

import pytest

from streamgl.connectors.kafka import ServiceConfig, load_networks
from streamgl.connectors.kafka.flags import can_resume
from streamgl.connectors.kafka.shard import Shard
from streamgl.connectors.kafka.store import Store
from tests.support.released import FIXTURES, fixture_table
from tests.support.signals import learned


def test_a_version_1_state_of_the_service_still_opens(tmp_path):
    """It has read the first 150 rows from the topic `readings`, and sent three graphs."""
    (tmp_path / "all").mkdir()
    shutil.copy(FIXTURES / "v1-service.checkpoint", tmp_path / "all/1.checkpoint")
    store, config = Store(tmp_path / "all"), ServiceConfig("readings", "graphs", tmp_path)
    state = store.load()
    assert can_resume(state, config.layout, "the fixture")
    Shard(config, None, store, {}, dict(state["offsets"]), state)
    assert store.load()["offsets"] == [(0, 150)]
    assert store.load()["networks"][0]["writer"] == state["networks"][0]["writer"]
    learner = load_networks(tmp_path)["readings"].learner
    assert learner.distances == pytest.approx(learned(fixture_table()[:150]).distances)
