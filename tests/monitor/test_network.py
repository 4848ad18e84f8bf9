"""The whole sample: `score_one`, and the anomaly that no single sensor explains."""

import numpy as np
import pytest

from streamgl import Monitor
from streamgl.errors import InputError
from streamgl.simulations import Fault
from tests.support.incidents import as_sample, episode, room, stream, told


def of_network(events):
    return [(event.type, event.details.get("reason")) for event in events if event.type.startswith("network")]


def split_room(length, start=800, stop=None):
    """Half the room warms by 2 degrees, so that neither half is wrong."""
    table = room(length)
    table[start:stop, ::2] += 2
    return table


def test_an_incident_is_one_anomaly_that_accuses_nobody_and_is_not_learned_while_it_lasts():
    monitor = Monitor()
    events = monitor.learn_many(split_room(2600, stop=2300))
    anomaly, recovery = (event for event in events if event.type != "topology_change")
    assert (anomaly.type, recovery.type) == ("network_anomaly", "network_recovered")
    assert 800 < anomaly.n_samples < 830
    assert 2300 < recovery.n_samples <= 2350
    assert anomaly.details["alarm"] == recovery.details["alarm"]
    overall = monitor.last_block.overall
    assert np.median(overall[400:800]) == pytest.approx(1, abs=0.4)
    assert overall[820:2300].min() > 5 * overall[400:800].max()


def test_a_faulty_sensor_raises_the_score_but_explains_it():
    table, monitor = room(1000), Monitor()
    table[600:900, 3] += 10
    assert told(monitor.learn_many(table)) == episode(3)
    assert monitor.last_block.overall[610:900].min() > 2 * monitor.last_block.overall[300:600].max()


def test_the_operator_can_take_an_anomaly_for_normal():
    table, monitor = split_room(2000), Monitor()
    with pytest.raises(InputError, match="no network anomaly"):
        monitor.accept()
    monitor.learn_many(table[:1000])
    assert [alarm.type for alarm in monitor.standing] == ["network_anomaly"]
    assert monitor.alarms == {}
    assert of_network(monitor.accept()) == [("network_recovered", "accepted")]
    table[1800:1900, 5] += 2
    assert told(monitor.learn_many(table[1000:])) == episode(5)
    assert np.median(monitor.last_block.overall) < 1.5


@pytest.mark.parametrize(("accept_after", "lasts"), [(200, 200), (None, 3 * 300)])
def test_an_anomaly_ends_when_the_operator_said_or_once_it_has_far_outlasted_the_normal(accept_after, lasts):
    events = Monitor(accept_after=accept_after).learn_many(split_room(1500, 300))
    assert of_network(events) == [("network_anomaly", None), ("network_recovered", "timeout")]
    assert events[-1].details["samples"] == pytest.approx(lasts, rel=0.1)


@pytest.mark.parametrize("jump", [10, 20, 100, 1e4])
@pytest.mark.parametrize("start", [600, 6000])
def test_a_jump_of_every_sensor_is_no_ones_fault_and_leaves_the_monitor_keen(start, jump):
    table = stream(start + 900, [Fault("bias", 3, start + 700, 60, 4)])
    table[start:] += jump
    events = [event for event in Monitor().learn_many(table) if event.type != "topology_change"]
    assert events[0].type == "network_anomaly"
    assert told(events[1:]) == episode(3)


@pytest.mark.parametrize("is_undone", [False, True])
def test_the_monitor_is_keen_after_a_jump_is_accepted_or_undone(is_undone):
    table, monitor = stream(1500, [Fault("bias", 3, 1300, 60, 4)]), Monitor()
    table[600 : 1000 if is_undone else None] += 100
    monitor.learn_many(table[:1000])
    events = ([] if is_undone else monitor.accept()) + monitor.learn_many(table[1000:])
    events = [event for event in events if event.type != "topology_change"]
    assert told(events) == [("network_recovered",), *episode(3)]


def test_score_one_sees_a_broken_relation_between_readings_that_are_each_ordinary():
    table, monitor = room(801), Monitor()
    monitor.learn_many(table[:800])
    mixed = np.where(np.arange(12) % 2, table[800], table[770])
    assert monitor.score_one(as_sample(table[800])) < 2 < 5 < monitor.score_one(as_sample(mixed))
