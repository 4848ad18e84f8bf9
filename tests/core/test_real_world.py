"""Readings as they really arrive, under default settings."""

import math
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from streamgl import GraphLearner, learn_graph
from streamgl.errors import InputError, TooLargeError
from streamgl.inputs import limits
from streamgl.simulations import Relocate, Scenario, edge_scores, geometric
from streamgl.simulations.experiments import data
from tests.support.reference import assert_certified, assert_same_graph, mean_squared_differences
from tests.support.signals import f1, learned, smooth, with_gaps

TABLE = smooth(50, 1500)
CLEAN = learned(TABLE).graph


def test_every_way_to_miss_a_reading_is_the_same():
    table = with_gaps(TABLE[:200, :12])
    for marker in (None, math.nan, math.inf, -math.inf, 1.7e308, "", "absent"):
        learner = GraphLearner()
        for row in table.tolist():
            sample = {node: value if value == value else marker for node, value in enumerate(row)}
            learner.learn_one({node: value for node, value in sample.items() if value != "absent"})
        assert_same_graph(learner.graph, learned(table).graph)


def test_a_fifth_of_the_readings_missing():
    assert f1(learned(with_gaps(TABLE)).graph, CLEAN) >= 0.85


def test_a_pair_with_too_little_overlap_is_no_edge():
    table = TABLE[:600, :8].copy()
    table[:, 1] = table[:, 0]
    table[302:, 0] = table[:300, 1] = np.nan
    for graph in (learned(table).graph, learned(table, standardize=False).graph, learn_graph(table)):
        assert graph.neighbors(0)
        assert 1 not in graph.neighbors(0)
    assert learned(table).distances[0] == np.inf


def test_sensors_join_at_any_time_in_any_key_order():
    rng, learner, table = np.random.default_rng(0), GraphLearner(), TABLE.copy()
    for node in range(10, 50):
        table[: 7 * node, node] = np.nan
    for row in table:
        learner.learn_one({int(node): row[node] for node in rng.permutation(50) if np.isfinite(row[node])})
    assert f1(learner.graph, CLEAN) >= 0.9
    assert_certified(learner.graph, learner.distances, 1e-3)


@pytest.mark.parametrize("memory", [{"half_life": 30}, {"window": 60}], ids=str)
def test_endless_churn_keeps_memory_bounded_and_distances_exact(memory):
    rng, learner, sizes = np.random.default_rng(0), GraphLearner(**memory, standardize=False), []
    table = np.full((3000, 320), np.nan)
    for count, row in enumerate(table):
        alive = range(count // 10, count // 10 + 20)
        row[alive] = rng.normal(size=20)
        learner.learn_one({node: row[node] for node in alive})
        if count % 500 == 499:
            sizes.append((len(learner.nodes), learner._raw_memory_usage))
    assert max(n_nodes for n_nodes, _ in sizes) < 45
    assert sizes[-1][1] < 1.5 * sizes[0][1]
    ages = np.arange(3000)[::-1]
    weights = ages < 60 if "window" in memory else 2 ** (-ages / 30)
    expected, overlap = mean_squared_differences(table[:, list(learner.nodes)], weights * 1.0)
    assert learner.distances == pytest.approx(np.where(overlap >= 10, expected, np.inf))


def test_growth_one_node_at_a_time_does_not_pass_over_all_pairs_each_time(monkeypatch):
    from streamgl.distances import triangle

    passes, fold = [], triangle._fold_rows
    monkeypatch.setattr(triangle, "_fold_rows", lambda *given: passes.append(given[-2] == 0) or fold(*given))
    rng, learner = np.random.default_rng(0), GraphLearner()
    for size in range(10, 601):
        learner.learn_one(dict(enumerate(rng.normal(size=size).tolist())))
    assert len(learner.nodes) == 600
    assert sum(passes) < 600 / 6


def test_a_healthy_sensor_may_repeat_itself_or_fall_silent():
    table = TABLE.copy()
    table[-80:, 3] = table[-81, 3]
    table[-50:, 4] = np.nan
    graph = learned(table).graph
    assert graph.neighbors(3).keys() & CLEAN.neighbors(3).keys()
    assert graph.neighbors(4).keys() & CLEAN.neighbors(4).keys()
    assert f1(graph, CLEAN) >= 0.95


def test_slow_coarse_sensors_keep_their_edges():
    phase = np.arange(3000)[:, None] / 400 * np.repeat([1.0, 1.7, 2.9], 4)
    table = np.round(4 * np.sin(phase + np.tile([0, 0.05, 0.1, 0.15], 3)))
    for graph in (learned(table, degree=3).graph, learn_graph(table, degree=3)):
        assert all(source // 4 == target // 4 for source, target, _ in graph.edges())
        assert all(graph.neighbors(node) for node in graph.nodes)


@pytest.mark.parametrize(
    "change",
    [
        lambda table: table * 1e-12,
        lambda table: table * 1e100,
        lambda table: table + 1e9,
        lambda table: table * np.logspace(-6, 6, 50) + np.linspace(-3, 1e3, 50),
    ],
)
def test_units_do_not_matter(change):
    assert_same_graph(learned(change(TABLE)).graph, CLEAN)
    assert_same_graph(learn_graph(change(TABLE)), learn_graph(TABLE))


@pytest.mark.parametrize(
    "rows",
    [
        [0],
        [1],
        [5],
        [7],
        [8],
        [0, 1],
        [2, 6],
        [15],
        [300],
        [599],
        range(100, 140),
        range(3),
        range(5, 8),
        range(20),
    ],
)
@pytest.mark.parametrize("wild", [-9999, 0, 1e30])
def test_a_wild_reading_barely_moves_the_graph(rows, wild):
    table = TABLE[:600] + 20
    clean, whole = learned(table).graph, learn_graph(table)
    table[rows, 7] = wild
    graph = learned(table).graph
    assert f1(graph, clean) >= 0.97
    assert sum(graph.neighbors(7).values()) == pytest.approx(sum(clean.neighbors(7).values()), rel=0.15)
    assert f1(learn_graph(table), whole) >= (0.99 if len(rows) < 10 and wild else 0.97)


@pytest.mark.parametrize("share", [0.06, 0.3])
def test_a_frequent_marker_is_a_gap(share):
    gappy = with_gaps(TABLE, share)
    marked = np.nan_to_num(gappy, nan=-9999)
    assert f1(learned(marked).graph, learned(gappy).graph) >= 0.95
    assert_same_graph(learn_graph(marked), learn_graph(gappy))


@pytest.mark.parametrize("rows", [slice(30), slice(700, 720), slice(300, 500)], ids=str)
def test_a_sensor_recovers_from_a_spell_of_garbage(rows):
    table = TABLE.copy()
    table[rows, 7] = np.random.default_rng(0).normal(0, 1e4, len(table))[rows]
    learner = learned(table)
    assert learner.scale[7] == pytest.approx(TABLE[:, 7].std(), rel=0.15)
    assert len(learner.graph.neighbors(7).keys() ^ CLEAN.neighbors(7).keys()) <= 2


@pytest.mark.parametrize("gain", [1e-3, 1e3])
def test_a_change_of_gain_is_absorbed(gain):
    table = TABLE.copy()
    table[300:, 7] *= gain
    learner = learned(table)
    assert learner.scale[7] == pytest.approx(gain * TABLE[:, 7].std(), rel=0.15)
    assert len(learner.graph.neighbors(7).keys() ^ CLEAN.neighbors(7).keys()) <= 2


def test_a_marker_among_a_slow_sensors_first_readings_leaves_its_statistics():
    learner = learned(np.array([[20, 20, 20, -9999] * 3 + [20, 21] * 20]).T)
    assert (learner.center[0], learner.scale[0]) == pytest.approx((20.5, 0.5), abs=0.1)


def test_glitches_in_coarse_readings_are_left_out_of_a_whole_table():
    rng, table = np.random.default_rng(0), np.round(2 * TABLE)
    glitches = rng.random(table.shape) < 0.01
    damaged = np.where(glitches, rng.uniform(1e3, 6e4, table.shape), table)
    assert f1(learn_graph(damaged), learn_graph(np.where(glitches, np.nan, table))) >= 0.99


@pytest.mark.parametrize("noise", [0.1, 1, 5])
def test_machines_that_switch_between_distant_levels_are_learned(noise):
    rng = np.random.default_rng(0)
    running = [np.repeat(np.arange(60) % 2, rng.integers(40, 120, 60))[:2400] for _ in range(6)]
    table = 100 * np.repeat(np.transpose(running), 5, axis=1) + rng.normal(0, noise, (2400, 30))
    edges = learned(table, degree=4).graph.edges()
    assert [source // 5 == target // 5 for source, target, _ in edges] == [True] * 60


def test_an_offset_that_comes_and_goes_leaves_the_scale():
    table = TABLE.copy()
    table[500:600, 7] += 1000
    assert learned(table[:700]).scale[7] == pytest.approx(TABLE[:, 7].std(), rel=0.2)


@pytest.mark.parametrize("kind", ["door", "rain"])
def test_sensors_that_are_rarely_active_are_learned(kind):
    excess = np.maximum(smooth(50, 3000) / TABLE.std(axis=0) - 1.75, 0)  # active 4% of the time
    table = np.sign(excess) if kind == "door" else excess
    plain = learn_graph((table - table.mean(axis=0)) / table.std(axis=0), standardize=False)
    assert f1(learn_graph(table), plain) >= 0.95
    assert f1(learned(table).graph, CLEAN) >= 0.85 * f1(plain, CLEAN)


@pytest.mark.parametrize("shift", [4, 8, 15, 50, 1e6])
def test_a_true_change_of_level_is_absorbed(shift):
    table = TABLE.copy()
    table[700:, 7] += shift * table[:, 7].std()
    clean, learner = learned(TABLE, half_life=100).graph, learned(table, half_life=100)
    assert learner.center[7] == pytest.approx(table[700:, 7].mean(), abs=0.3 * TABLE[:, 7].std())
    assert sum(learner.graph.neighbors(7).values()) == pytest.approx(
        sum(clean.neighbors(7).values()), rel=0.3
    )
    assert f1(learner.graph, clean) >= 0.95


@pytest.mark.parametrize("random", [False, True])
@pytest.mark.parametrize("start", [0, 5, 30, 700])
def test_stuck_sensors_are_never_hubs_and_end_without_edges(random, start):
    table = smooth(60, 1500, random=random)
    table[start:, :4] = [0.0, 0.0, table[:, 2].mean(), -9999]
    learner = GraphLearner()
    for graph in learner.track(table, every=4):
        counts = np.bincount(np.concatenate(graph.edge_arrays[:2]), minlength=60)
        assert counts[:4].max() <= 3 * 6
    assert counts[:4].tolist() == [0] * 4
    assert counts[4:].mean() == pytest.approx(6, rel=0.1)
    learner.learn_many(smooth(60, 400, random=random))
    assert all(learner.graph.neighbors(node) for node in range(4))


@pytest.mark.parametrize("random", [False, True])
@pytest.mark.parametrize("kind", ["flicker", "glitch"])
def test_a_stuck_sensor_that_is_not_quite_constant_is_no_hub(kind, random):
    table, rows = smooth(60, 2500, random=random), np.arange(2000)
    table[500:, 0] = 0.001 * (rows % 3 == 0) if kind == "flicker" else -9999 * (rows % 700 == 699)
    degrees = [len(graph.neighbors(0)) for graph in GraphLearner().track(table, every=20)]
    assert max(degrees[25:]) <= 2 * 6


def test_a_constant_column_has_no_edges_in_a_whole_table():
    table = TABLE.copy()
    table[:, 0], table[:, 1], table[:, 2] = 0.1, 1e9 + 0.1, np.nan
    graph = learn_graph(table)
    assert [graph.neighbors(node) for node in range(3)] == [{}] * 3
    assert graph.n_edges == pytest.approx(47 * 3, rel=0.1)


def test_duplicate_sensors_are_each_others_strongest_neighbours():
    table = np.repeat(TABLE[:, :10], 5, axis=1)
    for degree in (2, 6):
        learner = learned(table, degree=degree)
        assert_certified(learner.graph, learner.distances, 1e-3)
        assert all(next(iter(learner.graph.neighbors(node))) // 5 == node // 5 for node in range(50))


def test_fewer_samples_than_nodes():
    table = smooth(200, 25)
    for graph in (learned(table).graph, learn_graph(table), learn_graph(table[:5])):
        assert graph.mean_degree == pytest.approx(6, rel=0.15)


@pytest.mark.parametrize("memory", [{}, {"window": 50}], ids=str)
@pytest.mark.parametrize("shape", [(0, 0), (0, 4), (1, 4), (5, 4), (40, 1), (40, 0)])
def test_too_little_data_gives_an_empty_graph(shape, memory):
    table = np.random.default_rng(0).normal(size=shape)
    learner = GraphLearner(**memory)
    assert sum(graph.n_edges for graph in learner.track(table)) == 0
    graph = learner.graph
    assert (graph.edges(), graph.error_bound, graph.n_samples) == ([], 0, len(table))
    assert graph.laplacian.shape == (len(graph.nodes),) * 2
    assert np.isinf(learner.distances).all()
    assert learn_graph(table).n_edges == (6 if shape == (5, 4) else 0)


def irregular_times(n_samples):
    steps = np.random.default_rng(0).exponential(60, n_samples)
    steps[100:160] = 0
    steps[[200, 290]] = 3e7, 4 * 3600
    return 1.8e9 + steps.cumsum()


@pytest.mark.slow
def test_a_duration_weighs_samples_by_their_time():
    table, times = with_gaps(TABLE[:400, :14], 0.1), irregular_times(400)
    parameters = {"half_life": timedelta(hours=1), "standardize": False}
    graphs = list(GraphLearner(**parameters).track(table, t=times))
    learner = GraphLearner(**parameters)
    for count, graph in enumerate(graphs, 1):
        learner.learn_one(dict(enumerate(table[count - 1])), datetime.fromtimestamp(times[count - 1], UTC))
        weights = 2 ** ((times[:count] - times[count - 1]) / 3600)
        expected, overlap = mean_squared_differences(table[:count], weights)
        e = learner.distances
        assert count < 12 or np.isfinite(e[overlap > 10]).all()
        assert e[np.isfinite(e)] == pytest.approx(expected[np.isfinite(e)], rel=1e-6)
        assert graph.time == times[count - 1]
        if count % 3 == 0:
            assert_certified(graph, e, 1e-3)


def test_an_outage_forgets_the_old_layout():
    scenario = Scenario(geometric(40), [Relocate(at=500)], 700)
    times = np.arange(700.0) + np.where(np.arange(700) >= 500, 1e9, 0)
    graph = learned(scenario.table(700), times, half_life=timedelta(seconds=2000)).graph
    assert f1(graph, scenario.graph_at(699)) > 0.75
    assert graph.mean_degree == pytest.approx(6, rel=0.1)


def test_times_out_of_order_neither_fail_nor_stop_the_forgetting():
    times = np.arange(1500.0)
    times[[300, 700]] = 0, 4e9
    learner = learned(TABLE, times, half_life=timedelta(seconds=100))
    assert learner.memory == pytest.approx(100 / math.log(2), rel=0.02)


def test_a_duration_needs_times():
    learner = GraphLearner(half_life=timedelta(hours=1))
    with pytest.raises(InputError, match="needs its time"):
        learner.learn_one({"a": 1})
    with pytest.raises(InputError, match="row 1 has none"):
        learner.learn_many(np.ones((2, 2)), t=[datetime(2026, 1, 1), None])
    assert learner.n_samples == 0


@pytest.mark.parametrize("memory", [{}, {"window": 1000}], ids=str)
def test_forgetting_at_a_change(memory):
    scenario = Scenario(geometric(60), [Relocate(at=1000)], 1150)
    table = scenario.table(1150)
    learner = learned(table[:1010], **memory)
    learner.forget(5)
    assert learner.memory == pytest.approx(5)
    learner.learn_many(table[1010:])
    assert (
        f1(learner.graph, scenario.graph_at(1149))
        > 0.75
        > f1(learned(table, **memory).graph, scenario.graph_at(1149))
    )
    assert_certified(learner.graph, learner.distances, 1e-3)


def test_too_many_nodes_for_a_half_life_are_refused_before_allocating(monkeypatch):
    monkeypatch.setattr(limits, "_free_memory", lambda: 10**9)
    learner = learned(TABLE[:100])
    before = learner.graph
    with pytest.raises(TooLargeError, match=r"20,000 nodes need 3\.2 GB.*window="):
        learner.learn_many(np.ones((2, 20_000)))
    with pytest.raises(TooLargeError, match="window="):
        learner.learn_one(dict.fromkeys(range(20_000), 1.0))
    assert (learner.graph, learner.n_samples, len(learner.nodes)) == (before, 100, 50)
    with pytest.raises(TooLargeError, match="20,000 nodes"):
        len(learned(np.ones((2, 20_000)), window=10).distances)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a limit on the address space")
def test_a_limit_on_the_address_space_counts_as_the_end_of_memory():
    program = (
        "import resource, numpy, psutil, streamgl; learner = streamgl.GraphLearner();"
        "resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 10**9, -1));"
        "learner.learn_many(numpy.ones((2, 15_000)))"
    )
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=False)
    assert "TooLargeError" in run.stderr.splitlines()[-1]


@pytest.mark.parametrize(("load", "share"), [(data.molene, 0.80), (data.los_angeles, 0.58)])
def test_real_networks(public_data, load, share):
    table, neighbors = load(public_data)
    for graph in (learned(table, degree=5).graph, learn_graph(table, degree=5)):
        assert graph.mean_degree == pytest.approx(5, rel=0.1)
        assert edge_scores(graph, neighbors).precision >= share
