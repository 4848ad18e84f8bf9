"""Markers, rest levels, counters and steps; and sensors that cannot be judged. Running and whole, alike."""

import logging
import pickle

import numpy as np
import pandas as pd
import pytest

from streamgl import GraphLearner, learn_graph
from streamgl.connectors import learn_from
from streamgl.errors import InputError
from streamgl.preprocess.running import Standardizer
from streamgl.preprocess.whole import screen
from tests.support.reference import assert_same_graph, weights_of
from tests.support.signals import f1, learned, smooth, with_gaps

TABLE = smooth(20, 1500)
UNIT = TABLE / TABLE.std(axis=0)


def running(table, **parameters):
    learner = learned(table, **parameters)
    return learner.graph, learner.findings


def whole(table, **parameters):
    graph = learn_graph(table, **parameters)
    return graph, graph.findings


both = pytest.mark.parametrize("learn", [running, whole])


def difference(graph, expected):
    return np.linalg.norm(weights_of(graph) - weights_of(expected)) / np.linalg.norm(weights_of(expected))


def assert_groups(graph, size):
    n_nodes = len(graph.nodes)
    pairs = {(a, b) for a in range(n_nodes) for b in range(a + 1, n_nodes) if a // size == b // size}
    assert {edge[:2] for edge in graph.edges()} == pairs


def switching(rng, n_samples, on, off):
    """Four machines, each seen by three meters: 1 while it runs."""
    spells = [np.tile([on, off], 2000) * rng.uniform(0.5, 1.5, 4000) + 1 for _ in range(4)]
    states = [np.repeat(np.arange(4000) % 2 == 0, lengths.astype(int)) for lengths in spells]
    return np.repeat(
        np.transpose([state[rng.integers(on + off) :][:n_samples] for state in states]), 3, axis=1
    )


@both
@pytest.mark.parametrize(("on", "off"), [(2, 2), (20, 20), (80, 80), (150, 10), (10, 150), (400, 400)])
@pytest.mark.parametrize("noise", [0.5, 5])
@pytest.mark.slow
def test_machines_that_rest_at_zero_get_their_true_edges(learn, on, off, noise):
    rng = np.random.default_rng(0)
    graph, findings = learn(switching(rng, 3000, on, off) * rng.normal(100, noise, (3000, 12)), degree=2)
    assert_groups(graph, 3)
    assert all(not finding.markers and not finding.unjudged for finding in findings.values())


@both
@pytest.mark.parametrize(("day", "end"), [(24, 3000), (288, 3000), (1440, 5700), (1440, 4700)])
def test_solar_power_keeps_its_edges_through_the_night(learn, day, end):
    rng = np.random.default_rng(0)
    sun = np.maximum(np.sin(2 * np.pi * np.arange(end) / day - 1e-9), 0)[:, None]
    clouds = np.repeat(rng.uniform(0.2, 1, (end, 4)), 3, axis=1)
    graph, findings = learn(np.round(500 * sun * clouds * rng.normal(1, 0.03, (end, 12)), 1), degree=2)
    assert_groups(graph, 3)
    assert not findings


@both
def test_switches_and_brief_rests_are_learned(learn):
    rng = np.random.default_rng(4)
    assert_groups(learn(switching(rng, 4000, 400, 400) * 60.0 + 20, degree=2)[0], 3)
    brief = np.repeat(rng.random((1000, 4)) < 0.9, 3, axis=1) * rng.normal(100, 5, (1000, 12))
    assert_groups(learn(brief, degree=2)[0], 3)


@both
def test_rain_gauges_get_their_true_edges(learn):
    rng = np.random.default_rng(0)
    showers = switching(rng, 4000, 6, 150) * np.repeat(rng.exponential(2, (4000, 4)), 3, axis=1)
    graph, findings = learn(np.round(showers * rng.uniform(0.8, 1.2, showers.shape) * 5) / 5, degree=2)
    assert_groups(graph, 3)
    assert not findings


@both
@pytest.mark.parametrize("share", [0.02, 0.3, 5 / 6, 0.9])
@pytest.mark.parametrize(
    ("marker", "scale"), [(-9999, 1), (99, 1), (999, 100), (-200, 150), (-7999, 1), (55.5, 1)]
)
def test_a_marker_is_a_gap_however_often_it_comes(learn, share, marker, scale):
    gappy = np.round((UNIT - UNIT.min(axis=0)) * scale, 2)
    gappy[:, [0, 19]] = with_gaps(gappy[:, [0, 19]], share)
    graph, findings = learn(np.nan_to_num(gappy, nan=marker))
    assert difference(graph, learn(gappy, alpha=graph.alpha, beta=graph.beta)[0]) < 0.01
    assert list(findings) == [0, 19]
    for node in findings:
        count = np.isnan(gappy[:, node]).sum()
        assert findings[node].markers == {marker: count}


@both
@pytest.mark.parametrize("rows", [slice(0, 900), slice(200, 500)], ids=str)
def test_markers_in_one_spell_and_of_two_kinds(learn, rows):
    gappy = UNIT.copy()
    gappy[rows, 3] = np.nan
    marked = np.nan_to_num(gappy, nan=-9999)
    marked[1000::7, 3], gappy[1000::7, 3] = 999, np.nan
    graph, findings = learn(marked)
    assert difference(graph, learn(gappy)[0]) < 0.02
    assert findings[3].markers == {-9999: rows.stop - rows.start, 999: 72}
    assert f"took -9999 for a missing reading, {rows.stop - rows.start} times in 3" in findings.notes()[0]


def test_a_marker_that_first_seemed_one_side_of_a_switch_leaves_no_trace():
    readings = np.where(np.arange(600) % 10 == 0, UNIT[:600, 0], -9999)
    readings[10] = readings[0]
    learner = learned(readings[:, None])
    assert learner.scale[0] == pytest.approx(readings[::10].std(), rel=0.1)


@both
def test_ordinary_repeats_are_no_markers(learn):
    kinds = [
        UNIT,
        np.round(UNIT),
        np.round(UNIT, 1),
        np.repeat(UNIT[::10], 10, axis=0),
        np.minimum(UNIT, 1.0),
        np.where(UNIT > 1, 80.0, 20.0),
        np.where(UNIT > 0, -9999.0, 20.0),
        np.round(np.exp(UNIT), 1),
    ]
    graph, findings = learn(np.hstack(kinds))
    assert not findings
    assert all(graph.neighbors(node) for node in graph.nodes)


@both
def test_far_zeros_are_readings_and_a_note_says_how_to_overrule_that(learn):
    speeds = np.round(60 + 5 * UNIT, 1)
    gappy = speeds.copy()
    gappy[np.arange(1500) % 100 >= 85, 4] = np.nan
    zeroed = np.nan_to_num(gappy)
    graph, findings = learn(zeroed)
    assert difference(graph, learn(gappy)[0]) > 0.05
    assert (list(findings), findings[4].zeros, findings[4].markers) == ([4], 225, {})
    assert "--missing 0" in findings.notes(flags=True)[0]
    graph, findings = learn(zeroed, markers=[0])
    assert_same_graph(graph, learn(gappy)[0])
    assert (findings[4].zeros, findings[4].markers) == (0, {0: 225})


@both
def test_a_marker_can_be_declared_a_reading(learn):
    rng = np.random.default_rng(0)
    table = np.where(switching(rng, 2000, 60, 60), rng.normal(100, 5, (2000, 12)), 3.0)
    assert all(list(finding.markers) == [3] for finding in learn(table)[1].values())
    graph, findings = learn(table, degree=2, markers={3: False})
    assert_groups(graph, 3)
    assert not findings


def meters(rng, n_samples=1500):
    rates = np.repeat(rng.uniform(0, 2, (n_samples, 4)), 3, axis=1) * rng.uniform(0.9, 1.1, (n_samples, 12))
    return np.round(rates.cumsum(axis=0) + rng.uniform(0, 1e4, 12), 1)


@both
@pytest.mark.parametrize(
    "trouble", ["none", "resets", "daily", "gaps", "markers", "zeros", "idle", "beside rates"]
)
def test_meters_are_learned_by_their_increments(learn, trouble):
    rng = np.random.default_rng(0)
    table, counters = meters(rng), list(range(12))
    if trouble == "resets":
        for node in counters:
            table[100 * node + 50 :, node] -= table[100 * node + 50, node]
    elif trouble == "daily":
        table -= np.repeat(table[::30], 30, axis=0)
    elif trouble == "idle":
        table = np.cumsum(switching(rng, 1500, 40, 40) * rng.normal(1, 0.05, table.shape), axis=0)
    elif trouble == "beside rates":
        table[:, ::3], counters = (
            np.diff(table[:, ::3], axis=0, prepend=np.nan),
            [n for n in counters if n % 3],
        )
    elif trouble != "none":
        table[rng.random(table.shape) < 0.05] = {"gaps": np.nan, "markers": -9999, "zeros": 0}[trouble]
    graph, findings = learn(table, degree=2)
    assert_groups(graph, 3)
    assert [node for node in findings if findings[node].is_counter] == counters
    assert "increments" in findings.notes()[-1]
    assert all(list(finding.markers) == [-9999] * (trouble == "markers") for finding in findings.values())


@both
def test_counters_can_be_overruled_both_ways(learn):
    table = meters(np.random.default_rng(0))
    assert 0 not in learn(table, counters={0: False})[1]
    table[::10] -= 3  # meters that slip back too often to be found
    assert not learn(table)[1]
    for standardize in (True, False):
        graph, findings = learn(table, degree=2, counters=map(str, range(12)), standardize=standardize)
        assert_groups(graph, 3)
        assert all(findings[node].is_counter for node in range(12))


@both
def test_a_smooth_cycle_is_no_counter(learn):
    phase = np.arange(4000)[:, None] / 200 * np.repeat([1.0, 1.7, 2.9], 3) + np.tile([0, 0.05, 0.1], 3)
    graph, findings = learn(20 + np.sin(phase), degree=2)
    assert_groups(graph, 3)
    assert not findings


@pytest.mark.parametrize(
    "steps", [{700: 15}, {700: 50}, {100: -1e6}, {500: 50, 900: -50}, {400: 30, 900: 1e5}]
)
def test_a_step_in_a_whole_table_leaves_the_neighbours(steps):
    table = UNIT.copy()
    for row, step in steps.items():
        table[row:, 7] += step
    assert difference(learn_graph(table), learn_graph(UNIT)) < 0.03
    assert f1(learn_graph(table), learned(table).graph) > 0.9


@pytest.mark.parametrize(("on", "off"), [(80, 80), (12, 400)])
def test_levels_that_keep_coming_back_are_signal_in_a_whole_table(on, off):
    rng = np.random.default_rng(0)
    assert_groups(learn_graph(100 * switching(rng, 3000, on, off) + rng.normal(size=(3000, 12)), degree=2), 3)


@both
def test_sensors_that_cannot_be_judged_are_named(learn, caplog):
    table, rows = UNIT.copy(), np.arange(1500)
    table[rows % (70 if learn is running else 100) > 0, 0] = np.nan
    table[:, 1], table[:, 2] = 3.0, np.nan
    for turn in range(4):
        table[rows % 4 != turn, 4 + turn] = np.nan
    with caplog.at_level(logging.WARNING, "streamgl"):
        graph, findings = learn(table)
    reasons = {0: "slow", 1: "constant", 2: "silent", 4: "apart", 5: "apart", 6: "apart", 7: "apart"}
    assert {node: finding.unjudged for node, finding in findings.items()} == reasons
    assert findings[5].apart_from == (4, 6, 7)
    assert ("too few" in findings[0].reason, "half_life" in findings[0].cure) == (True, True)
    assert "--interval" in findings.notes(flags=True)[-1]
    assert caplog.messages == findings.notes()
    assert all(graph.neighbors(node) for node in graph.nodes if node not in findings)


@both
def test_sensors_that_are_only_ever_polled_in_turn_are_named(learn):
    graph, findings = learn(np.where(np.arange(1500)[:, None] % 4 == np.arange(4), UNIT[:, :4], np.nan))
    assert (graph.n_edges, [finding.unjudged for finding in findings.values()]) == (0, ["apart"] * 4)


def test_tracking_names_them_too(caplog):
    table = UNIT[:300].copy()
    table[:, 1] = 3.0
    with caplog.at_level(logging.WARNING, "streamgl"):
        *_, graph = GraphLearner().track(table)
    assert not graph.neighbors(1)
    assert [message.partition(":")[0] for message in caplog.messages] == ["cannot judge 1"]


def test_a_sensor_that_sticks_is_named_until_it_varies_again():
    table = UNIT.copy()
    table[700:, 3] = table[700, 3]
    learner = learned(table)
    assert (list(learner.findings), learner.findings[3].unjudged) == ([3], "stuck")
    learner.learn_many(UNIT[:300])
    assert not learner.findings


def test_findings_and_rules_are_in_the_checkpoint(tmp_path):
    table = np.hstack([np.nan_to_num(with_gaps(UNIT), nan=-9999), meters(np.random.default_rng(0))])
    table[::9, 0] = -1.0
    rules = {"markers": {-1: True, 99: False}, "counters": {20: False}}
    learned(table[:700], **rules).save(tmp_path / "state")
    resumed, uninterrupted = GraphLearner.load(tmp_path / "state"), learned(table, **rules)
    resumed.learn_many(table[700:])
    assert resumed.findings == uninterrupted.findings == pickle.loads(pickle.dumps(resumed.findings))
    assert (resumed.findings[0].markers[-1], 20 in resumed.findings) == (167, False)
    assert (repr(resumed), resumed.is_counter.sum()) == (repr(uninterrupted), 11)
    assert {(0, -1), (19, -9999)} < set(resumed.markers_found)
    assert_same_graph(resumed.graph, uninterrupted.graph)


def test_every_way_in_agrees_on_markers_steps_and_counters(tmp_path):
    table = np.hstack([np.round(UNIT, 3), meters(np.random.default_rng(0))])
    table[::3, 0], table[700:, 7] = 99, table[700:, 7] + 50
    frame = pd.DataFrame(table).add_prefix("s")
    frame.to_csv(tmp_path / "readings.csv", index=False)
    learner, graph = learned(frame, degree=4), learn_graph(frame, degree=4)
    assert (graph.findings, len(graph.findings)) == (learner.findings, 13)
    assert f1(graph, learner.graph) > 0.9
    for source in (frame, tmp_path / "readings.csv", frame.to_dict("records")):
        learn_from(fed := learner.clone(), source)
        assert fed.findings == learner.findings
        assert_same_graph(fed.graph, learner.graph)


def test_both_screens_say_what_each_reading_was_taken_for():
    table = np.column_stack([UNIT[:200, 0], np.arange(200.0) ** 2])
    table[[50, 60, 70], 0], table[100, 0] = -9999, 500
    standardizer = Standardizer()
    standardizer.add_nodes("ab")
    for screened in (screen(table, "ab")[0], standardizer.screen(table, np.ones(200))):
        assert np.isnan(screened.values[[60, 70], 0]).all()
        assert (screened.values[100, 0], screened.values[150, 1]) == (500, 299)
        assert np.argwhere(screened.wild[60:]).tolist() == [[40, 0]]
        assert np.isnan(screened.scores[[50, 60, 70, 100], 0]).all()


@pytest.mark.parametrize(
    "rules", [{"markers": 99}, {"markers": ["x"]}, {"markers": {9: 1}}, {"counters": "kwh"}]
)
def test_bad_rules_are_refused(rules):
    with pytest.raises(InputError, match=r"marker|counters"):
        GraphLearner(**rules)
