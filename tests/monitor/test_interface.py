import pickle
from datetime import timedelta
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from river import anomaly, checks, datasets

from streamgl import GraphLearner, Monitor, checkpoint
from streamgl.errors import CheckpointError, InputError
from streamgl.simulations import Fault, Relocate, relative_error
from tests.support.incidents import as_sample, room, stream, timed


@pytest.fixture(scope="module")
def eventful():
    """A table with every kind of event, gaps, a late joiner and a retirement, and the events of one call."""
    faults = [Fault("bias", 3, 250, 60, 5), Fault("gap", 9, 200, 700), Fault("gap", 12, 0, 150)]
    table = stream(1000, faults, [Relocate(500)], missing=0.02)
    events = new_monitor().learn_many(table)
    assert len({event.type for event in events}) == 4
    return table, timed(events)


def new_monitor():
    return Monitor(GraphLearner(half_life=100))


@pytest.mark.slow
def test_one_sample_at_a_time_gives_the_events_and_scores_of_one_block(eventful):
    table, expected = eventful
    whole, single, events = new_monitor(), new_monitor(), []
    whole.learn_many(table)
    for row, block_scores in zip(table, np.nan_to_num(whole.last_block.scores), strict=True):
        sample = dict(reversed(as_sample(row).items()))
        scores = single.score_nodes(sample)
        assert list(scores.values()) == pytest.approx(block_scores[list(scores)], rel=0.05, abs=0.02)
        overall = single.score_one(sample)
        single.learn_one(sample)
        events += single.events
        assert single.score == overall
    assert timed(events) == expected
    assert relative_error(single.graph, whole.graph) < 2e-3


@pytest.mark.parametrize("rows", [7, 64, 333])
@pytest.mark.slow
def test_batches_checkpoints_and_reading_the_graph_change_no_event(eventful, rows):
    table, expected = eventful
    monitor, events = new_monitor(), []
    for start in range(0, len(table), rows):
        events += monitor.learn_many(table[start : start + rows])
        assert monitor.graph.n_samples == monitor.n_samples == min(start + rows, len(table))
        monitor = Monitor.from_state(checkpoint.loads(checkpoint.dumps(monitor.to_state())))
    assert timed(events) == expected


def test_a_saved_or_pickled_monitor_keeps_its_alarms_and_its_setting(eventful, tmp_path):
    table, _ = eventful
    monitor = Monitor(sensitivity="low")
    monitor.learn_many(table[:290])
    monitor.save(tmp_path / "state")
    for twin in Monitor.load(tmp_path / "state"), pickle.loads(pickle.dumps(monitor)):
        assert twin.alarms == {3: "sensor_fault", 9: "sensor_silent"}
        assert twin.sensitivity == "low"
        assert twin.score_nodes(as_sample(table[290])) == monitor.score_nodes(as_sample(table[290]))
    assert GraphLearner.load(tmp_path / "state").n_samples == 290
    monitor.learner.save(tmp_path / "state")
    with pytest.raises(CheckpointError, match="monitor"):
        Monitor.load(tmp_path / "state")


def test_scoring_learns_nothing_and_grows_with_the_error():
    table, monitor = stream(301), Monitor()
    assert monitor.score_one({}) == monitor.score_one({"new": 1.0}) == 0
    monitor.learn_many(table[:300])
    before, sample = checkpoint.dumps(monitor.to_state()), as_sample(table[300])
    scores = [monitor.score_nodes({**sample, 4: sample[4] + error})[4] for error in (2, 5, 50, 500)]
    assert scores == sorted(set(scores))
    wrong = {**sample, 4: 10.0, 5: None, "new": 3.0}
    scored = monitor.score_nodes(wrong)
    assert monitor.score_one(wrong) > monitor.score_one(sample)
    assert scored[5] == scored["new"] == 0
    assert checkpoint.dumps(monitor.to_state()) == before


def test_a_dataframe_names_the_nodes_and_is_left_alone():
    frame = pd.DataFrame(stream(400, [Fault("bias", 2, 300, 100, 5)])).add_prefix("s")
    untouched, monitor = frame.copy(), Monitor()
    assert [event.nodes for event in monitor.learn_many(frame)] == [("s2",)]
    assert monitor.events == []
    assert frame.equals(untouched)
    nodes, observed, expected, _ = monitor.last_block
    assert nodes == tuple(frame)
    assert np.array_equal(observed, frame)
    assert np.mean((observed - expected)[300:, 2]) == pytest.approx(5 * frame["s2"][:300].std(), rel=0.2)


def test_a_learner_that_has_already_learned_keeps_its_count():
    table, learner = stream(700, [Fault("bias", 2, 620, 80, 8)]), GraphLearner()
    learner.learn_many(table[:500])
    (fault,) = Monitor(learner).learn_many(table[500:])
    assert fault.nodes == (2,)
    assert 620 < fault.n_samples <= 634


def test_a_clone_is_what_it_says():
    table = stream(500, [Fault("bias", 2, 300, 150, 5)])
    monitor = Monitor(GraphLearner(degree=4), "low", {2: {"tolerance": 0.5}}, 900)
    monitor.learn_many(table[:400])
    empty, twin = monitor.clone(), monitor.clone({"sensitivity": "high"}, include_attributes=True)
    assert (empty.n_samples, empty.standing, empty.learner.degree) == (0, [], 4)
    assert (empty.sensitivity, empty.sensors, empty.accept_after) == ("low", monitor.sensors, 900)
    assert (twin.n_samples, twin.standing, twin.sensitivity) == (400, monitor.standing, "high")
    twin.sensitivity = "low"
    assert twin.learn_many(table[400:]) == monitor.learn_many(table[400:]) != []
    with pytest.raises(InputError, match="learner"):
        monitor.clone({"learner": GraphLearner()}, include_attributes=True)


@pytest.mark.parametrize(("wrapper", "level"), [(anomaly.ThresholdFilter, 3), (anomaly.QuantileFilter, 0.95)])
def test_a_filter_that_would_hide_samples_is_refused_and_any_other_changes_nothing(wrapper, level):
    table = stream(400, [Fault("bias", 2, 300, 50, 5)], size=12)
    with pytest.raises(InputError, match="protect_anomaly_detector=False"):
        wrapper(Monitor(), level).learn_one(as_sample(table[0]))
    model, events = wrapper(Monitor(), level, protect_anomaly_detector=False), []
    for row in table:
        model.learn_one(as_sample(row))
        events += model.anomaly_detector.events
    assert timed(events) == timed(Monitor().learn_many(table)) != []


@pytest.mark.parametrize("restriction", ["allowed", "forbidden"])
def test_a_sensor_is_compared_only_with_those_that_it_may_be_linked_to(restriction):
    table = room(600)
    table[500:, 0] += 10
    pairs = {"allowed": [(0, 1), (0, 2), (1, 2)], "forbidden": [(0, other) for other in range(3, 12)]}
    (fault,) = Monitor(GraphLearner(**{restriction: pairs[restriction]})).learn_many(table)
    assert (fault.nodes, set(fault.details["disagree"])) == ((0,), {1, 2})


def test_refused_input_changes_nothing():
    table, times = stream(600), np.arange(600.0)
    monitor = Monitor(GraphLearner(half_life=timedelta(seconds=200)))
    monitor.learn_many(table[:300], times[:300])
    before, times[-1] = checkpoint.dumps(monitor.to_state()), np.nan
    for refused, message in (
        (lambda: monitor.learn_one(as_sample(table[300])), "needs its time"),
        (lambda: monitor.learn_one({0: "warm"}, 300.0), "warm"),
        (lambda: monitor.learn_many(table[300:], times[300:]), "row 299"),
        (lambda: monitor.learn_many(table[300:310, :2], times[300:310], ["a", "a"]), "more than one"),
    ):
        with pytest.raises(InputError, match=message):
            refused()
    assert checkpoint.dumps(monitor.to_state()) == before


@pytest.mark.parametrize(
    "arguments",
    [{"sensitivity": "keen"}, {"sensitivity": 3}, {"learner": GraphLearner}, {"accept_after": -1}],
)
def test_bad_arguments_are_refused(arguments):
    with pytest.raises(InputError):
        Monitor(**arguments)


@pytest.mark.parametrize("size", [0, 1, 2, 3])
def test_the_smallest_networks_run(size):
    monitor = Monitor()
    assert monitor.learn_many(stream(300)[:, :size]) == []
    assert monitor.n_samples == 300


def test_many_nodes_in_a_window_need_no_square_state():
    monitor = Monitor(GraphLearner(window=64))
    events = monitor.learn_many(stream(200, [Fault("bias", 777, 180, 20, 10)], size=1500))
    assert [event.nodes for event in events] == [(777,)]
    assert len(checkpoint.dumps(monitor.to_state())) < 4900 * 1500


def test_it_passes_rivers_checks(monkeypatch):
    table = stream(300, [Fault("bias", 2, 250, 50, 5)], size=10)
    labelled = [(as_sample(row), index >= 250) for index, row in enumerate(table)]
    # River would download its data set for anomaly detectors.
    monkeypatch.setattr(datasets, "CreditCard", lambda: SimpleNamespace(take=lambda _: labelled))
    checks.check_estimator(Monitor(GraphLearner()))
