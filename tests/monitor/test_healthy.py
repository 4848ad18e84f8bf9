"""Plants that are well raise nothing, however oddly they behave."""

import numpy as np
import pytest

from streamgl import GraphLearner, Monitor
from streamgl.simulations import relative_error
from tests.support.incidents import room, stream, timed, told, wandering

LENGTH = 2000


def independent_units(rng):
    return np.repeat(wandering(rng, LENGTH, 6), 4, axis=1) + rng.normal(0, 0.1, (LENGTH, 24))


def solar_power(rng):
    day = rng.choice([24, 96, 288])
    sun = np.maximum(np.sin(2 * np.pi * (np.arange(LENGTH) / day + rng.choice([0, 0.75]))), 0)
    clear = 1 / (1 + np.exp(-1 - wandering(rng, LENGTH, 1)))
    return sun[:, None] * clear * rng.uniform(3, 9, 12) * rng.normal(1, 0.03, (LENGTH, 12))


def rain_gauges(rng):
    weather = np.repeat(wandering(rng, LENGTH, 3), 4, axis=1) + 0.3 * wandering(rng, LENGTH, 12, 0.5)
    return (np.maximum(weather - 1.3, 0) * rng.gamma(4, 2, (LENGTH, 12))).round(1)


def machines_that_rest(rng):
    is_on = np.cumsum(rng.random((LENGTH, 4)) < 1 / 80, axis=0) % 2 == rng.integers(2, size=4)
    return np.repeat(is_on, 3, axis=1) * rng.normal(100, 5, (LENGTH, 12))


def coarse_values(rng):
    return room(LENGTH, rng, day=rng.choice([96, 288])).round()


def held_values(rng):
    table = room(LENGTH, rng)
    for node, period in enumerate([3, 5, 10, 20]):
        table[:, node] = np.repeat(table[::period, node], period)[:LENGTH]
    return table


def slow_reporters(rng):
    table = room(LENGTH, rng)
    for node in range(3):
        table[(np.arange(LENGTH) + 17 * node) % 60 > 0, node] = np.nan
    return table


def meters_that_only_rise(rng):
    table = np.cumsum(room(LENGTH, rng) - 14, axis=0)
    table[1200:, 3] -= table[1199, 3]
    return table


def heated_rooms(rng):
    """Each morning the heating comes on, and warms each room by its own amount and at its own pace."""
    is_heated, paces = np.arange(LENGTH) % 400 > 150, rng.uniform(0.02, 0.1, 12)
    warmth = np.zeros((LENGTH, 12))
    for row in range(1, LENGTH):
        warmth[row] = warmth[row - 1] + paces * (is_heated[row] - warmth[row - 1])
    return (
        17
        + wandering(rng, LENGTH, 1, 0.99)
        + warmth * rng.uniform(3, 8, 12)
        + rng.normal(0, 0.05, warmth.shape)
    )


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    "plant",
    [
        independent_units,
        solar_power,
        rain_gauges,
        machines_that_rest,
        coarse_values,
        held_values,
        slow_reporters,
        meters_that_only_rise,
    ],
)
def test_a_healthy_plant_raises_nothing(plant, seed):
    assert timed(Monitor().learn_many(plant(np.random.default_rng(seed)))) == []


@pytest.mark.parametrize("seed", range(3))
def test_a_daily_event_becomes_usual(seed):
    monitor = Monitor()
    events = monitor.learn_many(heated_rooms(np.random.default_rng(seed)))
    assert [event for event in timed(events) if event[0] > 800] == []
    assert monitor.standing == []
    assert monitor.last_block.alarmed.mean() < 0.01


@pytest.mark.parametrize("options", [{}, {"missing": 0.3}, {"correlation": 0.5}, {"size": 8}])
@pytest.mark.slow
def test_a_simulated_network_raises_nothing(options):
    assert timed(Monitor().learn_many(stream(4000, **options))) == []


def test_of_sensors_that_repeat_themselves_or_report_seldom_only_the_constant_one_is_named():
    table = stream(2000)
    table[:, 0] = 7.0
    table[:, 1] = np.repeat(table[::5, 1], 5)
    table[:, 2] = np.round(table[:, 2])
    table[np.arange(2000) % 15 > 0, 3] = np.nan
    table[:, 4] = np.nan
    (fault,) = Monitor().learn_many(table)
    assert (fault.nodes, fault.details["kind"]) == ((0,), "constant")


@pytest.mark.slow
def test_a_steady_network_raises_at_most_one_alarm_in_10000_samples_and_loses_nothing():
    table, monitor, learner = stream(20_000, size=100), Monitor(), GraphLearner()
    assert len(monitor.learn_many(table)) <= 2
    learner.learn_many(table)
    assert relative_error(monitor.graph, learner.graph) < 0.01


@pytest.mark.parametrize("share", [0.1, 0.6])
def test_markers_are_gaps_and_blame_nobody(share):
    table = room(800)
    table[(np.random.default_rng(0).random(800) < share) | (np.arange(800) < 10), ::2] = -9999
    assert timed(Monitor().learn_many(table)) == []


def test_a_declared_marker_is_a_gap_from_its_first_time():
    table = room(600)
    table[400:500, 3] = 0
    events = Monitor(GraphLearner(markers=[0])).learn_many(table)
    assert told(events) == [("sensor_silent", 3), ("sensor_recovered", 3)]


@pytest.mark.parametrize("rows", [[3, 30, 300], [20, 300]])
def test_one_wild_reading_scores_high_but_raises_nothing(rows):
    table, monitor = stream(500), Monitor()
    table[rows, 4], table[350, 9], table[360, 9] = -9999, 1e300, np.inf
    assert timed(monitor.learn_many(table)) == []
    assert monitor.last_block.scores[300, 4] > 1000 * np.delete(monitor.last_block.scores[300], 4).mean()


def test_a_glitch_of_every_sensor_raises_nothing_and_is_not_learned():
    table = room(1200)
    table[500:502] = 9000 + np.arange(12)
    table[1000:, 5] += 2
    assert told(Monitor().learn_many(table)) == [("sensor_fault", 5)]
