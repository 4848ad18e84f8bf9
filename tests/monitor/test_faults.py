import json

import numpy as np
import pytest

from streamgl import GraphLearner, Monitor
from streamgl.simulations import Fault, Leave, Scenario, from_edges, relative_error
from tests.support.incidents import episode, room, stream, timed, told, wandering


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("kind", "size", "length", "delay", "reported"),
    [
        ("bias", 3, 100, 18, "offset"),
        ("bias", -1e4, 100, 5, "offset"),
        ("drift", 5, 400, 250, "offset"),
        ("stuck", 1, 300, 28, "stuck"),
        ("noise", 4, 100, 28, "noise"),
    ],
)
@pytest.mark.slow
def test_a_fault_is_one_episode_that_names_only_the_culprit(kind, size, length, delay, reported, seed):
    node = 7 * seed + 3
    events = Monitor().learn_many(stream(500 + length, [Fault(kind, node, 400, length, size)], seed=seed))
    assert told(events) == episode(node)
    fault, recovery = events
    assert 400 < fault.n_samples <= 400 + delay
    assert 400 + length < recovery.n_samples < 450 + length
    assert recovery.details == {"alarm": 1, "samples": recovery.n_samples - fault.n_samples}
    assert fault.details["kind"] == reported


def test_a_fault_says_what_was_read_what_was_expected_and_who_disagrees():
    healthy = 50 + 10 * stream(400)
    table, monitor = healthy.copy(), Monitor()
    table[300:, 5] += 100
    (fault,) = monitor.learn_many(table, t=1000.0 + np.arange(400))
    row = fault.n_samples - 1
    assert fault.time == 1000 + row
    assert fault.details["observed"] == table[row, 5]
    assert fault.details["expected"] == pytest.approx(healthy[row, 5], abs=15)
    assert len(set(fault.details["disagree"]) & set(monitor.graph.neighbors(5))) >= 3
    assert monitor.alarms == {5: "sensor_fault"}
    assert json.loads(json.dumps(fault.details)) == fault.details


@pytest.mark.parametrize("length", [100, 6000])
def test_an_alarm_stands_until_the_repair_and_clears_within_50_samples_of_it(length):
    table, monitor = room(600 + length), Monitor(GraphLearner(half_life=100))
    table[500 : 500 + length, 4] += 10
    assert told(monitor.learn_many(table[: 500 + length])) == [("sensor_fault", 4)]
    assert monitor.last_block.alarmed[505:, 4].all()
    assert told(monitor.learn_many(table[500 + length : 550 + length])) == [("sensor_recovered", 4)]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("culprits", [[2, 5, 9], [0, 1]])
def test_several_sensors_that_fail_alike_at_once_are_all_named(culprits, seed):
    table = room(1500, seed)
    table[600:, culprits] += 10
    assert sorted(told(Monitor().learn_many(table))) == [("sensor_fault", node) for node in culprits]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("every", [3, 10, 25])
def test_repeated_spikes_are_one_episode(every, seed):
    table = room(1300, seed)
    table[600:1200:every, 7] = 122
    events = Monitor().learn_many(table)
    assert told(events) == episode(7)
    assert events[0].details["kind"] == "spikes"
    assert events[1].n_samples <= 1250


@pytest.mark.parametrize("digits", [1, 3])
@pytest.mark.parametrize("count", [8, 12])
def test_a_logger_that_freezes_is_one_event_for_all_its_sensors(count, digits):
    table = room(900).round(digits)
    table[400:700, :count] = table[399, :count]
    events = Monitor().learn_many(table)
    assert told(events[:1]) == [("sensor_fault", *range(count))]
    assert events[0].details["kind"] == "stuck"
    assert {event.type for event in events[1:]} == {"sensor_recovered"}
    assert sorted(node for event in events[1:] for node in event.nodes) == list(range(count))


def test_an_outage_is_one_event_for_all_its_sensors():
    table = stream(900, missing=0.1)
    table[500:700, 3:37] = np.nan
    table[700] = stream(900)[700]
    events = Monitor().learn_many(table)
    assert told(events) == [("sensor_silent", *range(3, 37)), ("sensor_recovered", *range(3, 37))]


def test_a_sensor_that_often_holds_its_value_is_named_when_it_freezes_for_far_longer():
    table = room(1600, day=300).round(1)
    for start in range(0, 800, 100):
        table[start : start + 45, 2] = table[start, 2]
    table[850:, 2] = table[850, 2]
    (fault,) = (event for event in Monitor().learn_many(table) if event.n_samples > 300)
    assert (fault.nodes, fault.details["kind"]) == ((2,), "stuck")
    assert 850 < fault.n_samples < 1100


def test_a_sensor_that_never_varies_is_said_once():
    table = room(1500)
    table[:, 4] = 3.0
    (fault,) = Monitor().learn_many(table)
    assert (fault.nodes, fault.details["kind"]) == ((4,), "constant")


@pytest.mark.parametrize("seed", range(5))
def test_an_idle_pump_that_starts_is_named(seed):
    pump = np.zeros((1000, 1))
    pump[600:660, 0] = np.random.default_rng(seed).normal(40, 2 * (seed % 2), 60)
    assert told(Monitor().learn_many(np.hstack([room(1000, seed), pump]))) == episode(12)


@pytest.mark.parametrize("seed", range(5))
def test_a_sensor_that_mirrors_its_group_is_judged_as_any_other(seed):
    rng = np.random.default_rng(seed)
    table = np.repeat(wandering(rng, 800, 4), 4, axis=1) + rng.normal(0, 0.2, (800, 16))
    table[:, 5] *= -1
    table[600:700, 5] += 1
    assert told(Monitor().learn_many(table)) == episode(5)


def test_a_flat_line_is_faulty_while_it_lasts_and_the_sensor_healthy_after():
    table = room(1500)
    table[100:400, 6] = np.linspace(table[100, 6], table[100, 6] - 0.01, 300)
    fault, recovery = Monitor().learn_many(table)
    assert told([fault, recovery]) == episode(6)
    assert fault.n_samples < 130
    assert 400 < recovery.n_samples <= 450


@pytest.mark.parametrize("culprit", range(5))
def test_a_sensor_is_told_from_one_that_leans_on_it_alone(culprit):
    leaves = [(0, 1, 20), (2, 3, 20)]
    ring = [(node, other) for node, other in zip([0, 2, *range(4, 12)], [2, *range(4, 12), 0], strict=True)]
    faults = [Fault("bias", culprit, 300, 40, 20)]
    table = Scenario(from_edges(leaves + ring, range(12)), faults=faults).table(450)
    monitor = Monitor(GraphLearner(degree=2))
    assert told(monitor.learn_many(table)) == episode(culprit)
    assert monitor.last_block.scores[300].argmax() == culprit


@pytest.mark.parametrize("seed", range(6))
def test_of_two_that_have_only_each_other_the_one_that_jumped_is_named(seed):
    rng = np.random.default_rng(seed)
    table = np.repeat(wandering(rng, 800, 5, 0.98), 2, axis=1) + rng.normal(0, 0.05, (800, 10))
    table[600:700, 3] -= 1.5 * np.sign(table[600, 3])
    assert told(Monitor().learn_many(table)) == episode(3)


def test_neighbours_that_fail_together_and_a_sensor_that_fails_again_are_each_named():
    learner = GraphLearner()
    learner.learn_many(stream(400))
    other = next(iter(learner.graph.neighbors(0)))
    faults = [Fault("bias", 0, 400, 60, 5), Fault("bias", other, 400, 60, -5), Fault("bias", 0, 600, 60, 5)]
    assert sorted(told(Monitor().learn_many(stream(750, faults)))) == sorted(2 * episode(0) + episode(other))


@pytest.mark.parametrize("kind", ["bias", "noise"])
def test_a_faulty_sensor_does_not_drag_the_graph(kind):
    faulty = stream(1600, [Fault(kind, 3, 800, 800, 5)])
    spared, dragged, monitor = GraphLearner(), GraphLearner(), Monitor()
    spared.learn_many(stream(1600, [Fault("gap", 3, 800, 800)]))
    dragged.learn_many(faulty)
    assert told(monitor.learn_many(faulty)) == [("sensor_fault", 3)]

    def error(graph):
        ours, theirs = graph.adjacency[[3]].toarray()[0], spared.graph.adjacency[[3]].toarray()[0]
        return relative_error(ours, theirs)

    assert error(monitor.graph) < 0.15 < 0.5 < error(dragged.graph)


@pytest.mark.parametrize("memory", [{"half_life": 100}, {"window": 150}])
def test_the_alarm_of_a_sensor_that_stays_stuck_stands(memory):
    monitor = Monitor(GraphLearner(**memory))
    assert told(monitor.learn_many(stream(2000, [Fault("stuck", 3, 400, 2000)]))) == [("sensor_fault", 3)]
    assert monitor.graph.neighbors(3) == {}


@pytest.mark.parametrize("length", [60, 900])
def test_silence_is_one_episode_even_if_the_learner_retires_the_sensor(length):
    monitor = Monitor(GraphLearner(half_life=100))
    table = stream(500 + length, [Fault("gap", 6, 300, length)])
    assert timed(monitor.learn_many(table[: 300 + length])) == [(320, "sensor_silent", (6,))]
    assert monitor.alarms == {6: "sensor_silent"}
    assert (6 in monitor.graph.nodes) == (length == 60)
    (recovery,) = monitor.learn_many(table[300 + length :])
    assert (recovery.type, recovery.details["samples"]) == ("sensor_recovered", length)
    assert monitor.alarms == {}


def test_a_faulty_sensor_that_falls_silent_and_comes_back_wrong_is_never_called_recovered():
    table = room(900)
    table[400:, 2] += 10
    table[500:600, 2] = np.nan
    events = Monitor().learn_many(table)
    assert told(events) == [("sensor_fault", 2), ("sensor_silent", 2), ("sensor_fault", 2)]
    assert [event.details.get("replaces") for event in events] == [None, [1], [2]]


def test_faults_are_found_after_others_join_and_leave():
    table = stream(1500, [Fault("gap", 30, 0, 500), Fault("bias", 30, 1300, 50, 5)], [Leave(300, [2])])
    events = Monitor(GraphLearner(half_life=100)).learn_many(table)
    assert told(events) == [("sensor_silent", 2), *episode(30)]


@pytest.mark.parametrize(
    "options", [{"window": 200}, {"half_life": np.inf}, {"degree": 25}, {"standardize": False}]
)
def test_faults_are_found_with_gaps_and_with_any_learner(options):
    table = 300 + 20 * stream(600, [Fault("bias", 8, 400, 60, 4)], missing=0.1)
    assert told(Monitor(GraphLearner(**options)).learn_many(table)) == episode(8)


@pytest.mark.parametrize(("shift", "factor"), [(1e9, 1), (0, 1e-60), (0, -1e60)])
def test_the_units_do_not_matter(shift, factor):
    table = stream(600, [Fault("bias", 8, 400, 60, 4)])
    assert timed(Monitor().learn_many(shift + factor * table)) == timed(Monitor().learn_many(table))


def test_a_counter_is_judged_by_its_increments():
    increments = room(900) - 14
    increments[600:700, 5] *= 2
    assert told(Monitor().learn_many(increments.cumsum(axis=0))) == episode(5)


def test_higher_sensitivity_catches_smaller_faults():
    faults = [Fault("bias", 3 * k, 400 + 100 * k, 40, 0.5 + 0.2 * k) for k in range(8)]
    table = stream(1300, faults)
    low, normal, high = (len(Monitor(None, level).learn_many(table)) for level in ("low", "normal", "high"))
    assert low < normal < high


@pytest.mark.parametrize("memory", [{"half_life": 100}, {"window": 100}], ids=str)
@pytest.mark.parametrize(
    ("level", "flicker", "glitch"), [(0, 0, 0), (0, 0.002, 0), (0, 0.01, 0), (-9999, 0, 0), (0, 0, -9999)]
)
@pytest.mark.slow
def test_a_dead_sensor_raises_one_alarm_and_stays_without_edges(memory, level, flicker, glitch):
    table, monitor = stream(2000), Monitor(GraphLearner(**memory))
    table[400:, 3] = level + flicker * np.random.default_rng(0).uniform(size=1600)
    table[450::50, 3] += glitch
    assert told(monitor.learn_many(table[:600])) == [("sensor_fault", 3)]
    for rows in np.split(table[600:], 14):
        assert monitor.learn_many(rows) == []
        assert monitor.graph.neighbors(3) == {}
