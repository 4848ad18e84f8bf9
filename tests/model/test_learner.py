"""Links and filling on a stream."""

import pickle
from datetime import timedelta
from itertools import pairwise

import numpy as np
import pytest

from benchmarks.links import pairs_of
from streamgl import GraphLearner, learn_links
from streamgl.stream.history import History
from tests.support.rooms import NOISE, rooms
from tests.support.signals import learned, with_gaps

pytestmark = pytest.mark.filterwarnings("error")


def answers(learner):
    return learner.links.edges(), learner.fill_one_with_errors({0: 21.0, 5: None})


@pytest.mark.parametrize(
    ("memory", "n_recent"),
    [
        ({}, 1000),
        ({"half_life": 100}, 200),
        ({"window": 300}, 300),
        ({"half_life": timedelta(seconds=200)}, 401),
    ],
)
def test_links_are_those_of_the_recent_samples(memory, n_recent):
    table = rooms(1500)
    links = learned(table, np.arange(1500.0), **memory).links
    assert links.edges() == learn_links(table[-n_recent:]).edges() != []
    assert (links.n_samples, links.time) == (1500, 1499.0)


def test_answers_depend_neither_on_batching_nor_on_earlier_questions_nor_on_a_restart():
    table = with_gaps(rooms(333), 0.1)
    table[:150, 11], table[0, :11] = np.nan, 20.0
    whole, single = GraphLearner(half_life=50), GraphLearner(half_life=50)
    whole.learn_many(table[:1, :11])
    whole.learn_many(table[1:])
    for row, readings in enumerate(table):
        sample = {node: value for node, value in enumerate(readings) if value == value}
        if row % 37 == 0 or row > 325:
            single.fill_one(sample), single.links
        single.learn_one(sample)
    tracked = learned(table[:1, :11], half_life=50)
    next(graph for graph in tracked.track(np.vstack([table[1:], table])) if graph.n_samples == 333)
    assert answers(tracked) == answers(single) == answers(whole) == answers(pickle.loads(pickle.dumps(whole)))


def test_forget_makes_the_links_follow_a_change_at_once():
    learner, moved = learned(rooms(600)), np.roll(rooms(300, seed=1), 2, axis=1)
    learner.learn_many(moved)
    assert (3, 4) not in pairs_of(learner.links)
    learner.forget(300)
    assert (3, 4) in pairs_of(learner.links)
    assert learner.links.edges() == learn_links(moved).edges()


def test_links_obey_the_learners_pairs():
    assert pairs_of(learned(rooms(), allowed=[(0, 1), (4, 5)]).links) == {(0, 1), (4, 5)}
    assert (0, 1) not in pairs_of(learned(rooms(), forbidden=[(0, 1)]).links)


def test_nodes_come_and_go():
    table, learner = rooms(900), GraphLearner(half_life=20)
    learner.learn_many(table[:100, :4], nodes="abcd")
    learner.learn_many(table[100:, 2:6], nodes="cdef")
    assert learner.links.nodes == tuple("cdef")
    assert {("c", "d"), ("e", "f")} <= {edge[:2] for edge in learner.links.edges()}
    assert learner.fill_one({"c": table[-1, 2], "e": table[-1, 4]})["f"] == pytest.approx(
        table[-1, 4], abs=0.5
    )


@pytest.mark.slow
def test_fill_one_beats_the_last_reading_with_honest_errors():
    truth = rooms(560)
    table = with_gaps(truth, 0.2)
    table[440:520, 3], table[470:475] = np.nan, np.nan
    learner, results = learned(table[:400]), []
    for readings in table[400:]:
        sample = dict(enumerate(readings))
        results.append([list(part.values()) for part in learner.fill_one_with_errors(sample)])
        learner.learn_one(sample)
    (filled, errors), is_gap = np.transpose(results, (1, 0, 2)), np.isnan(table[400:])
    misses = np.abs(filled - truth[400:])
    assert (misses[~is_gap] == 0).all()
    assert misses[is_gap].mean() < 0.6 * np.abs(np.diff(truth, axis=0)).mean()
    assert 0.85 <= (misses <= 1.645 * errors)[is_gap].mean() <= 0.95


def test_fill_one_takes_every_kind_of_gap_and_keeps_strangers():
    truth = rooms()
    table = truth.copy()
    table[::9, 2] = -9999
    learner = learned(table[:-1])
    sample = dict(enumerate(truth[-1, :-1])) | {0: None, 2: -9999, 4: np.inf, 5: 1e9, "new": 3, "blank": None}
    filled = learner.fill_one(sample)
    assert (filled.pop(5), filled.pop("new"), np.isnan(filled.pop("blank"))) == (1e9, 3, True)
    assert filled == pytest.approx({node: truth[-1, node] for node in range(12) if node != 5}, abs=5 * NOISE)
    assert learner.n_samples == 799


def test_fill_one_carries_a_counter_on():
    power = rooms()[:, 0]
    table = np.column_stack([power, power.cumsum()])
    for since in 795, 700:
        table[since:, 1] = np.nan
        assert learned(table[:-1]).fill_one({0: power[-1]})[1] == pytest.approx(power.sum(), abs=3)


def test_fill_one_works_from_the_first_sample():
    learner = GraphLearner()
    assert learner.fill_one({"a": 1.0}) == {"a": 1.0}
    assert learner.links.n_edges == 0
    for row, (a, b) in enumerate(rooms(40)[:, :2]):
        learner.learn_one({"a": a, "b": b} | ({"c": 5.0} if row > 32 else {}))
        assert learner.fill_one({})["b"] == pytest.approx(b, abs=1.5)
    assert learner.fill_one({})["c"] == 5.0


def test_a_checkpoint_with_no_history_fills_with_the_mean():
    learner = learned(rooms())
    state = learner.to_state() | {"history": {"values": np.empty((0, 12)), "times": np.empty(0)}}
    resumed = GraphLearner.from_state(state)
    assert resumed.links.n_edges == 0
    assert resumed.fill_one({0: 1.0}) == dict(enumerate(learner.center)) | {0: 1.0}


def test_the_history_is_bounded_and_keeps_the_latest_rows():
    history, random = History(np.inf, None), np.random.default_rng(0)
    history.add_nodes(1)
    cuts = np.sort([0, 3000, *random.integers(3000, 9000, 30), 9000])
    for start, stop in pairwise(cuts):
        history.append(np.arange(start, stop, dtype=float)[:, None], np.zeros(stop - start))
        assert history.samples()[:, 0].tolist() == list(range(stop - 2048, stop))
    wide = History(500, None)
    wide.add_nodes(1_000_000)
    assert wide.capacity == 32


def test_fill_one_takes_the_first_nines_for_a_gap():
    truth = rooms()
    sample = dict(enumerate(truth[-1])) | {2: -9999}
    assert learned(truth[:-1]).fill_one(sample)[2] == pytest.approx(truth[-1, 2], abs=5 * NOISE)


def test_a_history_that_nodes_join_one_by_one_equals_its_checkpoint():
    history, table = History(100, None), np.random.default_rng(0).normal(size=(700, 700))
    for row, readings in enumerate(table):
        history.add_nodes(1)
        history.append(readings[None, : row + 1], np.zeros(1))
    resumed = History.from_state(history.to_state(), 100, None)
    assert len(history) == history.capacity == resumed.capacity == 200
    np.testing.assert_array_equal(history.samples(), np.where(np.tri(700), table, np.nan)[-200:])
