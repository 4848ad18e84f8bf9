import numpy as np
import pytest

from streamgl import GraphLearner, Monitor
from streamgl.simulations import Fault, Relocate, Rewire, Scenario, edge_scores, geometric
from tests.support.incidents import stream, told


@pytest.mark.slow
def test_rewiring_a_tenth_of_the_edges_is_found_within_50_samples():
    found = 0
    for seed in range(20):
        at = 600 + 7 * seed
        events = Monitor().learn_many(stream(at + 50, changes=[Rewire(at)], size=100, seed=seed))
        assert all(event.n_samples > at and event.type == "topology_change" for event in events)
        found += len(events) == 1
    assert found >= 19


@pytest.mark.parametrize("memory", [{}, {"window": 1000}])
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
def test_the_graph_is_back_within_150_samples_of_a_new_layout(seed, memory):
    scenario = Scenario(geometric(100, seed=seed), [Relocate(1500)], 1650, seed=seed)
    monitor, learner = Monitor(GraphLearner(**memory)), GraphLearner(**memory)
    (change,) = monitor.learn_many(scenario.table())
    learner.learn_many(scenario.table())
    assert change.type == "topology_change"
    truth = scenario.graph_at(1500)
    assert edge_scores(learner.graph, truth).f1 < 0.5 < 0.8 < edge_scores(monitor.graph, truth).f1


@pytest.mark.slow
def test_a_larger_change_forgets_more():
    changes = Rewire(800, 0.1), Rewire(800, 0.4), Relocate(800)
    tables = (stream(900, changes=[change], size=100) for change in changes)
    small, large, complete = (Monitor().learn_many(table)[0].details["kept"] for table in tables)
    assert small > large > complete


def test_a_change_names_the_sensors_that_moved_and_lets_them_find_their_new_neighbours():
    scenario, monitor = Scenario(geometric(100), [Relocate(800, 0.15)], 1600), Monitor()
    moved = np.flatnonzero(
        (scenario.network_at(0).positions != scenario.network_at(800).positions).any(axis=1)
    )
    (change,) = (event for event in monitor.learn_many(scenario.table()) if event.type == "topology_change")
    assert np.isin(change.nodes, moved).mean() >= 0.8
    assert monitor.alarms == {}
    assert edge_scores(monitor.graph, scenario.graph_at(800)).f1 > 0.87


def test_each_of_several_changes_is_raised_once_and_faults_are_found_between_them():
    table = stream(1800, [Fault("bias", 5, 1000, 50, 4)], [Relocate(600), Relocate(1300)], size=100)
    assert [event.type for event in Monitor().learn_many(table)] == [
        *("topology_change", "sensor_fault", "sensor_recovered", "topology_change")
    ]


def test_a_change_of_amplitude_alone_forgets_nothing():
    table, monitor = stream(1000, size=100), Monitor()
    table[800:] *= 2
    events = monitor.learn_many(table)
    assert [event.type for event in events] == ["topology_change", "network_anomaly"]
    assert events[0].details["energy"] > 2
    assert monitor.learner.memory > 500


def test_a_brief_glitch_of_every_sensor_is_not_a_change():
    table = stream(900, size=100)
    table[700:706] = table[700:706, ::-1]
    assert told(Monitor().learn_many(table)) == []


@pytest.mark.parametrize("seed", range(3))
def test_sensors_that_fall_silent_and_come_back_are_no_change(seed):
    table = stream(1800, seed=seed)
    table[800:1300, ::2] = np.nan
    assert {event.type for event in Monitor().learn_many(table)} == {"sensor_silent", "sensor_recovered"}
