import json

import numpy as np
import pytest

from streamgl import GraphLearner, Monitor
from streamgl.simulations import Fault, Leave, Scenario, from_edges, relative_error
from tests.support.incidents import stream, told


def episode(node):
    return [("sensor_fault", node), ("sensor_recovered", node)]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("kind", "size", "length", "delay", "reported"),
    [
        ("bias", 3, 100, 12, "offset"),
        ("bias", -1e4, 100, 5, "offset"),
        ("drift", 5, 400, 250, "offset"),
        ("stuck", 1, 300, 20, "stuck"),
        ("noise", 4, 100, 25, None),
    ],
)
def test_a_fault_is_one_episode_that_names_only_the_culprit(kind, size, length, delay, reported, seed):
    node = 7 * seed + 3
    events = Monitor().learn_many(stream(500 + length, [Fault(kind, node, 400, length, size)], seed=seed))
    assert told(events) == episode(node)
    fault, recovery = events
    assert 400 < fault.n_samples <= 400 + delay
    assert 400 + length < recovery.n_samples < 450 + length
    assert recovery.details == {"samples": recovery.n_samples - fault.n_samples}
    assert reported in (None, fault.details["kind"])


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


@pytest.mark.parametrize("culprit", range(5))
def test_a_sensor_is_told_from_one_that_leans_on_it_alone(culprit):
    leaves = [(0, 1, 20), (2, 3, 20)]
    ring = [(node, other) for node, other in zip([0, 2, *range(4, 12)], [2, *range(4, 12), 0], strict=True)]
    faults = [Fault("bias", culprit, 300, 40, 20)]
    table = Scenario(from_edges(leaves + ring, range(12)), faults=faults).table(450)
    monitor = Monitor(GraphLearner(degree=2))
    assert told(monitor.learn_many(table)) == episode(culprit)
    assert monitor.last_block.scores[300].argmax() == culprit


def test_neighbours_that_fail_together_and_a_sensor_that_fails_again_are_each_named():
    learner = GraphLearner()
    learner.learn_many(stream(400))
    other = next(iter(learner.graph.neighbors(0)))
    faults = [Fault("bias", 0, 400, 60, 5), Fault("bias", other, 400, 60, -5), Fault("bias", 0, 600, 60, 5)]
    assert sorted(told(Monitor().learn_many(stream(750, faults)))) == sorted(2 * episode(0) + episode(other))


@pytest.mark.parametrize("options", [{}, {"missing": 0.3}, {"correlation": 0.5}, {"size": 8}])
def test_a_healthy_network_raises_nothing(options):
    assert Monitor().learn_many(stream(4000, **options)) == []


def test_one_wild_reading_scores_high_but_raises_nothing():
    table, monitor = stream(500), Monitor()
    table[[3, 30, 300], 4], table[350, 9], table[360, 9] = -9999, 1e300, np.inf
    assert monitor.learn_many(table) == []
    assert monitor.last_block.scores[300, 4] > 1000 * np.delete(monitor.last_block.scores[300], 4).mean()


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
def test_a_lasting_change_of_level_is_accepted_in_the_end(memory):
    monitor = Monitor(GraphLearner(**memory))
    events = monitor.learn_many(stream(1500, [Fault("bias", 3, 400, 2000, 6)]))
    assert told(events) == episode(3)
    assert events[1].n_samples > 400 + 3 * 140
    assert len(monitor.graph.neighbors(3)) >= 2


@pytest.mark.parametrize("memory", [{"half_life": 100}, {"window": 150}])
def test_the_alarm_of_a_sensor_that_stays_stuck_stands(memory):
    monitor = Monitor(GraphLearner(**memory))
    assert told(monitor.learn_many(stream(2000, [Fault("stuck", 3, 400, 2000)]))) == [("sensor_fault", 3)]
    assert monitor.graph.neighbors(3) == {}


def test_sensors_that_repeat_themselves_or_report_seldom_by_nature_raise_nothing():
    table = stream(2000)
    table[:, 0] = 7.0
    table[:, 1] = np.repeat(table[::5, 1], 5)
    table[:, 2] = np.round(table[:, 2])
    table[np.arange(2000) % 15 > 0, 3] = np.nan
    table[:, 4] = np.nan
    assert Monitor().learn_many(table) == []


def test_a_source_that_repeats_whole_samples_accuses_no_sensor():
    table = stream(700)
    table[400:460] = table[399]
    assert "sensor_fault" not in [event.type for event in Monitor().learn_many(table)]


def test_a_jump_of_every_sensor_is_no_ones_fault_and_leaves_the_monitor_keen():
    table = stream(1500, [Fault("bias", 3, 1300, 60, 4)])
    table[600:] += 100
    events = [event for event in Monitor().learn_many(table) if event.type != "topology_change"]
    assert told(events) == episode(3)


@pytest.mark.parametrize("length", [60, 900])
def test_silence_is_one_episode_even_if_the_learner_retires_the_sensor(length):
    monitor = Monitor(GraphLearner(half_life=100))
    table = stream(500 + length, [Fault("gap", 6, 300, length)])
    (silent,) = monitor.learn_many(table[: 300 + length])
    assert (silent.type, silent.nodes, silent.n_samples) == ("sensor_silent", (6,), 320)
    assert monitor.alarms == {6: "sensor_silent"}
    assert (6 in monitor.graph.nodes) == (length == 60)
    assert told(monitor.learn_many(table[300 + length :])) == [("sensor_recovered", 6)]
    assert monitor.alarms == {}


def test_faults_are_found_after_others_join_and_leave():
    table = stream(1500, [Fault("gap", 30, 0, 500), Fault("bias", 30, 1300, 50, 5)], [Leave(300, [2])])
    events = Monitor(GraphLearner(half_life=100)).learn_many(table)
    assert told(events) == [("sensor_silent", 2), *episode(30)]


@pytest.mark.parametrize(
    "options", [{"window": 200}, {"half_life": np.inf}, {"degree": 25}, {"standardize": False}]
)
def test_faults_are_found_with_gaps_in_any_units_and_with_any_learner(options):
    table = 300 + 20 * stream(600, [Fault("bias", 8, 400, 60, 4)], missing=0.1)
    assert told(Monitor(GraphLearner(**options)).learn_many(table)) == episode(8)


def test_higher_sensitivity_catches_smaller_faults():
    faults = [Fault("bias", 3 * k, 400 + 100 * k, 40, 0.8 + 0.25 * k) for k in range(8)]
    table = stream(1300, faults)
    low, normal, high = (len(Monitor(None, level).learn_many(table)) for level in ("low", "normal", "high"))
    assert low < normal < high


@pytest.mark.parametrize("memory", [{"half_life": 100}, {"window": 100}], ids=str)
@pytest.mark.parametrize(
    ("level", "flicker", "glitch"), [(0, 0, 0), (0, 0.002, 0), (0, 0.01, 0), (-9999, 0, 0), (0, 0, -9999)]
)
def test_a_dead_sensor_raises_one_alarm_and_stays_without_edges(memory, level, flicker, glitch):
    table, monitor = stream(2000), Monitor(GraphLearner(**memory))
    table[400:, 3] = level + flicker * np.random.default_rng(0).uniform(size=1600)
    table[450::50, 3] += glitch
    assert told(monitor.learn_many(table[:600])) == [("sensor_fault", 3)]
    for rows in np.split(table[600:], 14):
        assert monitor.learn_many(rows) == []
        assert monitor.graph.neighbors(3) == {}
