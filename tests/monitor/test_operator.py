"""Alarms as an operator handles them."""

from datetime import timedelta

import numpy as np
import pytest

from streamgl import GraphLearner, Monitor, checkpoint
from streamgl.errors import InputError
from streamgl.monitor import upkeep
from tests.support.incidents import episode, room, told


def restarted(monitor):
    return Monitor.from_state(checkpoint.loads(checkpoint.dumps(monitor.to_state())))


@pytest.fixture
def table():
    """Sensor 4 reads 10 too high from row 400 on."""
    table = room(1500)
    table[400:, 4] += 10
    return table


@pytest.fixture
def monitor(table):
    monitor = Monitor()
    monitor.learn_many(table[:500], t=60.0 * np.arange(500))
    return monitor


def test_an_alarm_has_an_id_and_stands_acknowledged_through_a_restart(monitor, table):
    (alarm,) = monitor.standing
    assert (alarm.id, alarm.type, alarm.nodes, alarm.acknowledged) == (1, "sensor_fault", (4,), False)
    assert alarm.time == 60 * (alarm.n_samples - 1)
    assert monitor.acknowledge(1) == []
    monitor = restarted(monitor)
    table[600:, 7] -= 10
    assert [event.details["alarm"] for event in monitor.learn_many(table[500:])] == [2]
    assert [(alarm.id, alarm.acknowledged) for alarm in monitor.standing] == [(1, True), (2, False)]


def test_a_muted_sensor_raises_nothing_until_it_is_unmuted(monitor, table):
    monitor.mute(4)
    monitor.mute("7")
    monitor = restarted(monitor)
    table[600:, 7] -= 10
    assert monitor.learn_many(table[500:]) == monitor.standing == []
    assert (monitor.muted, monitor.alarms) == ((4, 7), {})
    assert told(monitor.unmute(4) + monitor.unmute(7)) == [("sensor_fault", 7)]
    assert monitor.alarms == {4: "sensor_fault", 7: "sensor_fault"}


@pytest.mark.parametrize(("action", "reason"), [("accept", "accepted"), ("replace", "replaced")])
def test_a_departure_that_is_taken_for_normal_is_watched_afresh(monitor, table, action, reason):
    (event,) = monitor.act(action, "4")
    assert (event.type, event.nodes, event.details["reason"]) == ("sensor_accepted", (4,), reason)
    table[1300:1400, 4] -= 10
    monitor = restarted(monitor)
    assert told(monitor.learn_many(table[500:])) == episode(4)
    assert monitor.graph.neighbors(4)


@pytest.mark.parametrize("span", [300, timedelta(minutes=300)])
def test_a_departure_is_accepted_after_the_time_that_was_set(table, span):
    fault, accepted = Monitor(accept_after=span).learn_many(table, t=60.0 * np.arange(1500))
    assert (accepted.type, accepted.nodes) == ("sensor_accepted", (4,))
    assert accepted.details == {"alarm": fault.details["alarm"], "samples": 300, "reason": "timeout"}


@pytest.mark.parametrize(("action", "later"), [("accept", []), ("replace", [("sensor_fault", 2)])])
def test_a_stuck_sensor_may_stay_so_once_accepted_but_not_once_replaced(action, later):
    table, monitor = room(1200), Monitor()
    table[400:, 2] = table[400, 2]
    assert told(monitor.learn_many(table[:500])) == [("sensor_fault", 2)]
    monitor.act(action, 2)
    assert told(monitor.learn_many(table[500:])) == later


def test_a_sensor_that_was_removed_can_be_accepted_as_gone():
    table, monitor = room(1600), Monitor(GraphLearner(half_life=50))
    table[300:, [1, 2]] = np.nan
    monitor.learn_many(table[:1200])
    assert told(monitor.accept(1)) == [("sensor_accepted", 1)]
    assert monitor.learn_many(table[1200:]) == []
    assert [alarm.nodes for alarm in monitor.standing] == [(2,)]


def test_names_that_come_and_go_do_not_pile_up(monkeypatch):
    monkeypatch.setattr(upkeep, "_MOST_RETIRED", 3)
    table, monitor = room(3000, size=6), Monitor(GraphLearner(half_life=20))
    for start in range(0, 3000, 100):
        monitor.learn_many(table[start : start + 100], nodes=[*"abcde", start])
    assert len(monitor.standing) < 12
    assert len(monitor.scores) < 16


def test_the_sensitivity_can_be_changed_at_any_time(monitor, table):
    table[700:800, 8] += 0.55
    keen = restarted(monitor)
    keen.act("sensitivity", "high")
    assert monitor.learn_many(table[500:]) == []
    assert told(restarted(keen).learn_many(table[500:])) == episode(8)


@pytest.mark.parametrize(
    ("action", "target", "message"),
    [
        ("acknowledge", 2, "no alarm with the id 2"),
        ("acknowledge", "one", "no alarm"),
        ("mute", "attic", "no sensor 'attic'"),
        ("replace", None, "no sensor"),
        ("sensitivity", "keen", "one of low"),
        ("save", "file", "an action is one of"),
    ],
)
def test_a_wrong_action_is_refused_and_changes_nothing(monitor, action, target, message):
    before = checkpoint.dumps(monitor.to_state())
    with pytest.raises(InputError, match=message):
        monitor.act(action, target)
    assert checkpoint.dumps(monitor.to_state()) == before
