"""Every graph is certified against an independent solver, and none depends on batching or on reads."""

import itertools
import math
import tracemalloc

import numpy as np
import pytest

from streamgl import GraphLearner, learn_graph, solve
from streamgl.errors import ConvergenceWarning
from streamgl.simulations import Drift, Relocate, distance_to_optimum
from streamgl.solver.candidates import Candidates
from streamgl.stream import horizon, tracker
from tests.support.reference import (
    Reference,
    assert_certified,
    assert_same_graph,
    mean_squared_differences,
    sample_weights,
    weights_of,
)
from tests.support.signals import eventful, learned, smooth, with_gaps

MEMORIES = [{"half_life": 40}, {"window": 50}]
RAW = {"standardize": False, "alpha": 0.3, "beta": 0.5}


def assert_every_sample_certified(table, **parameters):
    """Distances come from a twin, because reading them would cut short the look-ahead that is under test."""
    twin, reader, reference = GraphLearner(**parameters), GraphLearner(**parameters), Reference()
    n_edges = 0
    for row, tracked in zip(table, GraphLearner(**parameters).track(table), strict=True):
        twin.learn_many(row[None])
        reader.learn_one(dict(enumerate(row)))
        e = twin.distances
        for graph in (tracked, reader.graph):
            assert (graph.nodes, graph.n_samples) == (twin.nodes, twin.n_samples)
            assert_certified(graph, e, twin.tol, reference)
        n_edges += tracked.n_edges
    assert n_edges > len(table) / 2


@pytest.mark.parametrize("memory", MEMORIES, ids=str)
@pytest.mark.parametrize("parameters", [{"degree": 4}, RAW, {"degree": 4, "standardize": False}], ids=str)
@pytest.mark.slow
def test_rewiring_spikes_and_quiet_spells(memory, parameters):
    assert_every_sample_certified(eventful(), **memory, **parameters)


@pytest.mark.parametrize(
    "memory", [*MEMORIES, {"half_life": math.inf}, {"half_life": 2}, {"window": 3}], ids=str
)
@pytest.mark.slow
def test_gaps_and_nodes_that_come_and_go(memory):
    table = with_gaps(smooth(20, 400, seed=3, random=True))
    table[:90, 2] = table[60:130, 5] = table[40:, 7] = table[30:300, 9] = table[200:204] = np.nan
    table[150:, 11] = 0.5
    assert_every_sample_certified(table, degree=3, **memory)


@pytest.mark.parametrize("memory", MEMORIES, ids=str)
@pytest.mark.slow
def test_two_nodes_ties_and_zero_distances(memory):
    table = smooth(4, 120)
    assert_every_sample_certified(table[:, :2], **memory)
    assert_every_sample_certified(table[:, [0, 0, 0, 1, 1, 2, 3]], degree=1, **memory)
    assert_every_sample_certified(np.zeros((80, 5)), **RAW, **memory)


def test_a_tight_tolerance():
    assert_every_sample_certified(smooth(15, 150), tol=1e-7)


@pytest.mark.parametrize("memory", MEMORIES, ids=str)
@pytest.mark.slow
def test_mixed_units(memory):
    table = smooth(12, 130) * np.logspace(-2, 1, 12) + np.logspace(-1, 3.5, 12)
    table[60, 1] = -9999
    assert_every_sample_certified(table, standardize=False, alpha=1, beta=1, **memory)


@pytest.mark.parametrize("memory", MEMORIES, ids=str)
def test_raw_tennessee_eastman(public_data, memory):
    table = np.loadtxt(public_data / "tennessee_eastman/d01_te.dat")[130:230]
    assert_every_sample_certified(table, standardize=False, alpha=1, beta=1, **memory)


@pytest.mark.parametrize("memory", [{"half_life": 200}, {"window": 150}], ids=str)
@pytest.mark.parametrize("random", [False, True])
@pytest.mark.parametrize("room", [500_000, 4000])
@pytest.mark.slow
def test_pairs_off_the_shortlist_are_covered(memory, random, room, monkeypatch):
    """With 500 nodes most pairs are never listed. The published iteration checks all of them."""
    monkeypatch.setattr(horizon, "_PAIRS_ANYHOW", room)
    monkeypatch.setattr(horizon, "_PAIRS_A_NODE", 0)
    table = with_gaps(smooth(500, 420, changes=[] if random else [Relocate(at=300)], random=random), 0.02)
    table[150:290, 5] = table[240:380, 6] = table[:100, 7] = table[105:340, 7] = np.nan
    twin = learned(table[:280], **memory)
    for row, graph in zip(table[280:], learned(table[:280], **memory).track(table[280:]), strict=True):
        twin.learn_many(row[None])
        if graph.n_samples % 7 == 0:
            e = twin.distances
            exact = solve(e, graph.alpha, graph.beta, 1e-8)
            assert solve(e, graph.alpha, graph.beta, 2e-8, exact.dual, 0, "dpg").converged
            error = np.linalg.norm(weights_of(graph) - weights_of(exact.graph))
            assert error <= (graph.error_bound + 2e-8) * np.linalg.norm(weights_of(graph))
            assert graph.error_bound <= 1e-3


@pytest.mark.parametrize("memory", [*MEMORIES, {"half_life": math.inf}, {"window": 1}], ids=str)
@pytest.mark.parametrize("gaps", [0, 0.2])
def test_raw_distances_are_the_weighted_mean(memory, gaps):
    table = with_gaps(smooth(21, 700), gaps) + np.where(np.arange(21) % 2, 1e6, 3e6)
    table[100, 4] = 1e14
    learner = GraphLearner(**memory, standardize=False, alpha=1e7, beta=1e7, tol=0.9)
    for stop in (90, 700):
        learner.learn_many(table[learner.n_samples : stop])
        expected, overlap = mean_squared_differences(table[:stop], sample_weights(stop, **memory))
        assert learner.distances == pytest.approx(np.where(overlap > 0, expected, np.inf), rel=1e-8)


@pytest.mark.parametrize("memory", [{"half_life": 100}, {"window": 120}], ids=str)
@pytest.mark.parametrize("seed", range(3))
def test_batching_and_reading_change_nothing(memory, seed):
    rng = np.random.default_rng(seed)
    table = with_gaps(smooth(40, 900, seed, [Relocate(at=400)]), 0.1)
    table[100:800, 3] = table[:333, 8] = np.nan
    whole, mixed = learned(table, **memory), GraphLearner(**memory)
    for part in np.split(table, np.sort(rng.choice(900, 60))):
        match rng.integers(4):
            case 0:
                mixed.learn_many(part)
            case 1:
                list(mixed.track(part, every=int(rng.integers(1, 7))))
            case 2:
                for row in part:
                    mixed.learn_one(dict(enumerate(row)))
                    assert mixed.graph.error_bound <= 1e-3
            case 3:
                mixed.learn_many(part[sum(1 for _ in itertools.islice(mixed.track(part), 5)) :])
    assert mixed.nodes == whole.nodes
    assert mixed.graph.alpha == pytest.approx(whole.graph.alpha, rel=1e-9)
    assert_same_graph(mixed.graph, whole.graph)


@pytest.mark.parametrize("memory", [{}, {"window": 90}, {"half_life": math.inf}], ids=str)
@pytest.mark.parametrize("batch", [1, 256, 700, 3400])
def test_calibrations_that_nobody_could_read_change_nothing(memory, batch):
    table = np.random.default_rng(0).normal(size=(3400, 30))
    table[700:1900, 3], table[1500:, 4], table[:2100, 5] = np.nan, 1.0, np.nan
    graphs, learner = list(GraphLearner(**memory).track(table, every=100)), GraphLearner(**memory)
    for start, stop in itertools.pairwise([0, 1100, 2100, 3400]):
        for rows in np.split(table[start:stop].copy(), range(batch, stop - start, batch)):
            learner.learn_one(dict(enumerate(rows[0]))) if batch == 1 else learner.learn_many(rows)
            rows[:] = 0  # a caller may reuse its table
        graph, expected = learner.graph, graphs[stop // 100 - 1]
        assert (graph.nodes, graph.alpha) == (expected.nodes, pytest.approx(expected.alpha, rel=1e-9))
        assert_same_graph(graph, expected)


@pytest.mark.parametrize("memory", [{"window": 64}, {"half_life": 40}, {"half_life": math.inf}], ids=str)
@pytest.mark.parametrize("kind", ["geometric", "random", "duplicates"])
@pytest.mark.slow
def test_a_large_networks_calibration_is_the_same_whenever_it_is_done(memory, kind):
    table = smooth(520, 9000 if math.inf in memory.values() else 400, random=kind == "random")
    table = np.repeat(table[:, :52], 10, axis=1) if kind == "duplicates" else table
    table[:370, 9] = np.nan
    reader = GraphLearner(**memory)
    for stop in (64, 200, 390, len(table)):
        *_, graph = reader.track(table[reader.n_samples : stop], every=1 if stop < 500 else 10)
        learner = learned(table[:stop], **memory)
        assert distance_to_optimum(graph, learner.distances) <= graph.error_bound <= 1e-3
        assert learner.graph.alpha == pytest.approx(graph.alpha, rel=5e-4)
        assert_same_graph(learner.graph, graph)
    assert graph.mean_degree == pytest.approx(9 if kind == "duplicates" else 6, rel=0.1)


@pytest.mark.parametrize("memory", MEMORIES, ids=str)
def test_inside_a_track_loop_the_learner_is_at_the_graph_just_yielded(memory):
    table = smooth(15, 300)
    learner, order = GraphLearner(**memory), []
    for count, graph in enumerate(learner.track(table), 1):
        order.append(table[count - 1])
        assert learner.graph is graph
        assert learner.n_samples == graph.n_samples == len(order)
        if count % 37 == 0:
            assert_certified(graph, GraphLearner.from_state(learner.to_state()).distances, 1e-3)
        if count % 50 == 3:
            order.append(-table[count])
            learner.learn_one(dict(enumerate(order[-1])))
        if count == 211:
            break
    learner.learn_many(table[:3])
    assert_same_graph(learner.graph, learned(np.array([*order, *table[:3]]), **memory).graph)


def test_a_table_may_be_reused_after_leaving_a_track_loop():
    table, learner = smooth(15, 300), GraphLearner()
    buffer = table.copy()
    assert len(list(itertools.islice(learner.track(buffer), 215))) == 215
    buffer[:] = 0
    assert learner.distances == pytest.approx(learned(table[:215]).distances)


@pytest.mark.parametrize("every", [1, 2, 3, 7, 100, 1000])
def test_every_nth_row_is_yielded_and_all_are_learned(every):
    learner = learned(smooth(10, 5))
    counts = [graph.n_samples - 5 for graph in learner.track(smooth(10, 250), every=every)]
    assert counts == list(range(every, 251, every))
    assert learner.n_samples == 255


def test_taking_samples_in_solves_nothing_that_nobody_could_read(monkeypatch):
    calls, calibrate = [], tracker.Tracker.calibrate
    monkeypatch.setattr(tracker.Tracker, "graph", None)
    monkeypatch.setattr(
        tracker.Tracker, "calibrate", lambda *given: calls.append(given[1]) or calibrate(*given)
    )
    assert learned(smooth(100, 10_000)).nodes
    assert 9216 <= min(calls) < max(calls) < 10_000


@pytest.mark.parametrize("memory", [{}, {"window": 300}], ids=str)
@pytest.mark.parametrize("random", [False, True])
@pytest.mark.parametrize("degree", [3, 8, 30])
@pytest.mark.slow
def test_the_degree_is_reached_and_held(memory, random, degree):
    table = smooth(150, 1600, changes=[Drift(at=400, until=1600, fraction=0.5, every=50)], random=random)
    graphs = GraphLearner(degree, **memory).track(table, every=10)
    misses = np.abs([graph.mean_degree / degree - 1 for graph in graphs][10:])
    # Between reviews, the 225 edges of degree 3 are few enough to stray by chance.
    assert np.quantile(misses, 0.99 if degree == 3 else 1) <= 0.1


@pytest.mark.parametrize(("n_nodes", "group"), [(90, 3), (600, 3), (600, 5)])
@pytest.mark.slow
def test_the_degree_is_reached_among_independent_groups(n_nodes, group):
    rng = np.random.default_rng(0)
    table = np.repeat(rng.normal(size=(1024, n_nodes // group)), group, axis=1)
    table += rng.normal(0, 0.3, table.shape)
    *_, tracked = GraphLearner().track(table, every=100)
    assert_same_graph(tracked, learned(table[:1000]).graph)
    for graph in (learned(table).graph, learn_graph(table)):
        assert graph.mean_degree == pytest.approx(6, rel=0.1)


@pytest.mark.parametrize("columns", [[0], range(10), range(0, 30, 3)], ids=str)
def test_the_degree_is_reached_when_some_columns_are_in_other_raw_units(columns):
    table = smooth(30, 300)
    table[:, columns] += 101_325
    for graph in (learned(table, standardize=False).graph, learn_graph(table, standardize=False)):
        assert graph.mean_degree == pytest.approx(6, rel=0.1)


@pytest.mark.parametrize("scale", [1e-12, 1e9])
def test_the_degree_is_reached_in_any_raw_units_and_after_they_change(scale):
    table = smooth(40, 900)
    table[400:] *= scale
    for stop in (400, 900):
        graph = learned(table[:stop] * scale, window=100, standardize=False).graph
        assert graph.mean_degree == pytest.approx(6, rel=0.1)


def test_the_degree_is_capped_by_the_nodes():
    assert learned(smooth(5), degree=20).graph.n_edges == 10


def test_a_solve_that_falls_short_warns_and_the_learner_runs_on():
    table = smooth(10, 200)
    table[50] = np.arange(10) * 1e15
    learner = GraphLearner(window=30, **RAW)
    with pytest.warns(ConvergenceWarning):
        graphs = list(learner.track(table))
    assert graphs[55].error_bound > 1e-3
    assert_certified(graphs[-1], learner.distances, 1e-3)


@pytest.mark.parametrize("memory", MEMORIES, ids=str)
def test_memory_does_not_grow_with_the_stream(memory):
    table, learner, sizes = smooth(30, 512), GraphLearner(**memory), []
    learned(table[:100], **memory).graph.edges()
    tracemalloc.start()
    for _ in range(4):
        assert sum(1 for _ in learner.track(table)) == 512
        sizes.append(learner._raw_memory_usage + tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[-1] < sizes[0] + 150_000
    learner.learn_one(dict(enumerate(table[0])))
    assert learner.graph.n_edges
    assert table.nbytes / 2 < learner._raw_memory_usage < 3_000_000


@pytest.mark.parametrize("one_by_one", [False, True])
def test_an_interrupt_while_a_list_grows_loses_nothing(monkeypatch, one_by_one):
    table, learner, add = smooth(500, 400, changes=[Relocate(at=200)]), GraphLearner(), Candidates._add

    def follow():
        rows = table[learner.n_samples :]
        if not one_by_one:
            yield from learner.track(rows)
        for row in rows if one_by_one else ():
            learner.learn_one(dict(enumerate(row)))
            yield learner.graph

    def interrupted(candidates, keys):
        if candidates.n_searches > 1 and candidates._reach.drift:  # they follow samples
            raise KeyboardInterrupt
        add(candidates, keys)

    with monkeypatch.context() as patch:
        patch.setattr(Candidates, "_add", interrupted)
        with pytest.raises(KeyboardInterrupt):
            list(follow())
    graph = next(follow())
    assert (
        distance_to_optimum(graph, learned(table[: graph.n_samples]).distances) <= graph.error_bound <= 1e-3
    )
    assert_same_graph(list(follow())[-1], learned(table).graph)


def test_an_interrupt_while_a_block_is_calibrated_leaves_graphs_true(monkeypatch):
    table, calibrate = smooth(20, 500), tracker.Tracker.calibrate
    learner = learned(table[:300], standardize=False)
    assert learner.graph.n_edges

    def interrupted(*given):
        calibrate(*given)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(tracker.Tracker, "calibrate", interrupted)
        with pytest.raises(KeyboardInterrupt):
            list(learner.track(table[300:400], every=50))
    *_, last = learner.track(table[400:])
    assert_certified(last, learner.distances, 1e-3)
