"""Checkpoints that the released service wrote."""

import json
import shutil

import pytest

from streamgl.connectors.kafka import ServiceConfig, load_networks
from streamgl.connectors.kafka.backlog import Backlog
from streamgl.connectors.kafka.shard import Shard
from streamgl.connectors.layout import Layout
from streamgl.connectors.pipeline import Recipe
from streamgl.connectors.service.checkpoints import CheckpointFolder
from streamgl.connectors.service.flags import can_resume
from streamgl.connectors.service.networks import NetworkSet
from streamgl.connectors.service.records import Record
from tests.support.messages import START, readings
from tests.support.released import FIXTURES, fixture_table
from tests.support.service import ListOutbox, setting_for
from tests.support.signals import learned


def resumed(state_dir, fixture, output, **options):
    """The shard that a worker would make of a fixture, and the state that it found."""
    folder = CheckpointFolder(state_dir / "all")
    shutil.copy(FIXTURES / fixture, folder.path / "0.checkpoint")
    state, config = folder.load(), ServiceConfig("readings", "graphs", state_dir, **options)
    assert can_resume(state, config, "the fixture", None)
    networks = NetworkSet.from_state(state, setting_for(output)._replace(config=config))
    return Shard(networks, Backlog(dict(state["offsets"]), 0), folder, {}, config.by_key), state


def test_one_network_opens_with_its_offsets_and_numbering(tmp_path):
    """It has read the first 150 rows from the topic `readings`, and sent three graphs."""
    shard, _ = resumed(tmp_path, "v1-service.checkpoint", ListOutbox())
    assert shard.saved_offsets == {0: 150}
    assert shard.networks.to_state()["networks"][0]["numbering"]["counts"] == {"graph": 3}
    learner = load_networks(tmp_path)["readings"].learner
    assert learner.distances == pytest.approx(learned(fixture_table()[:150]).distances)


def test_networks_by_key_open_with_their_alarms_and_open_intervals_and_are_not_taken_for_idle(tmp_path):
    """North and south have sent 151 rows as single readings, but south's s4 only 80."""
    options = {"recipe": Recipe({}, {}, 1, 0, 50), "layout": Layout(node="node", values=("Value",))}
    output = ListOutbox()
    shard, state = resumed(
        tmp_path, "v1-service-by-key.checkpoint", output, by_key=True, expire_after=60, **options
    )
    rest = [message for _, message in readings(fixture_table()[:201])][151 * 9 :]
    shard.networks.feed([Record("readings", b"north", message, START * 1000) for message in rest])
    shard.networks.tend(has_caught_up=False)
    shard.networks._setting.sink.flush()
    shard.save()

    (graph,) = [message for message in map(json.loads, output) if message["type"] == "graph"]
    assert (graph["origin"], graph["sequence"]) == (state["networks"][0]["numbering"]["origin"], 4)
    assert (graph["n_samples"], graph["time"]) == (200, START + 199)
    assert load_networks(tmp_path)["south"].model.alarms == {"s4": "sensor_silent"}
