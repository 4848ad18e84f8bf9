import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from streamgl import Monitor
from streamgl.simulations import damage, random_faults
from streamgl.simulations.experiments.data import los_angeles, molene


@pytest.mark.parametrize(
    ("load", "runs", "count", "least"), [(molene, 8, 12, 0.9), (los_angeles, 1, 60, 0.8)]
)
def test_faults_of_one_standard_deviation_outscore_healthy_readings(public_data, load, runs, count, least):
    table, areas = load(public_data).table, []
    for seed in range(runs):
        kinds, monitor = ("bias", "drift", "stuck", "noise"), Monitor()
        faults = random_faults(range(table.shape[1]), len(table), count, kinds, after=100, seed=seed)
        damaged, labels = damage(table, faults, seed=seed)
        monitor.learn_many(damaged)
        scores = np.nan_to_num(monitor.last_block.scores)
        areas.append(roc_auc_score(labels[100:].ravel() > 0, scores[100:].ravel()))
    assert np.mean(areas) > least


@pytest.mark.parametrize("load", [molene, los_angeles])
def test_untouched_data_raises_under_one_alarm_in_10000_readings_and_no_change(public_data, load):
    table, monitor = load(public_data).table, Monitor()
    kinds = [event.type for event in monitor.learn_many(table)]
    assert kinds.count("sensor_fault") + kinds.count("network_anomaly") <= table.size / 10_000
    assert monitor.last_block.alarmed.mean() <= 0.01
    assert "topology_change" not in kinds


def test_a_flat_detector_is_faulty_while_it_is_flat_and_healthy_after(public_data):
    with (public_data / "los_angeles/speed.csv").open() as file:
        column = file.readline().strip().split(",").index("716960")
    monitor = Monitor()
    monitor.learn_many(los_angeles(public_data).table[:1000])
    alarmed = monitor.last_block.alarmed[:, column]
    assert alarmed[140:399].all()
    assert not alarmed[450:].any()


def test_the_sticking_valve_of_the_chemical_plant_is_traced_to_the_reactor(public_data):
    events = Monitor().learn_many(np.loadtxt(public_data / "tennessee_eastman/d14_te.dat"))
    assert {event.nodes[0] + 1 for event in events} == {9, 21, 51}  # its temperature, and its cooling water
    assert all(160 < event.n_samples <= 190 for event in events)
