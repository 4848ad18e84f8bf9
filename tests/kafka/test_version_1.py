import shutil

import pytest

from streamgl.connectors.kafka import ServiceConfig, load_networks
from streamgl.connectors.kafka.backlog import Backlog
from streamgl.connectors.kafka.shard import Shard
from streamgl.connectors.service.checkpoints import CheckpointFolder
from streamgl.connectors.service.flags import can_resume
from streamgl.connectors.service.network import Setting
from streamgl.connectors.service.networks import NetworkSet
from tests.support.released import FIXTURES, fixture_table
from tests.support.signals import learned


def test_a_version_1_state_of_the_service_still_opens(tmp_path):
    """It has read the first 150 rows from the topic `readings`, and sent three graphs."""
    (tmp_path / "all").mkdir()
    shutil.copy(FIXTURES / "v1-service.checkpoint", tmp_path / "all/1.checkpoint")
    folder, config = CheckpointFolder(tmp_path / "all"), ServiceConfig("readings", "graphs", tmp_path)
    state = folder.load()
    assert can_resume(state, config.layout, "the fixture", None)
    networks = NetworkSet.from_state(state, Setting(config, None, folder.epoch))
    Shard(networks, Backlog(dict(state["offsets"]), 0), folder, {}, False)
    assert folder.load()["offsets"] == [(0, 150)]
    assert folder.load()["networks"][0]["numbering"]["counts"] == {"graph": 3}
    learner = load_networks(tmp_path)["readings"].learner
    assert learner.distances == pytest.approx(learned(fixture_table()[:150]).distances)
