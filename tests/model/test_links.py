"""The direct links of a whole table."""

import networkx
import numpy as np
import pandas
import pytest
from scipy.signal import lfilter

from benchmarks.links import UNRELATED, f1, pairs_of, recorded
from benchmarks.networks import power_grid, smooth_field, water_network
from streamgl import learn_links
from streamgl.errors import InputError
from streamgl.model.regression import regress
from streamgl.model.screen import OpenPairs, closest
from tests.support.signals import with_gaps

CHAIN = {(node, node + 1) for node in range(5)}


def chain(n_samples=600, seed=0):
    return np.random.default_rng(seed).normal(size=(n_samples, 6)).cumsum(axis=1)


def test_strengths_are_the_partial_correlations():
    table = chain(20_000)
    precision = np.linalg.inv(np.cov(table.T))
    links = learn_links(table)
    assert pairs_of(links) == CHAIN
    for source, target, strength in links.edges():
        exact = -precision[source, target] / np.sqrt(precision[source, source] * precision[target, target])
        assert strength == pytest.approx(exact, abs=0.01)


def test_errors_are_in_each_sensors_own_units():
    table = np.column_stack(
        [chain(5000) * [1, 10, 100, 1, 1, 1] + 1e6, np.ones(5000), chain(5000, 1)[:, 0] * 3]
    )
    links = learn_links(table)
    exact = [*np.array([1, 10, 100, 1, 1]) / np.sqrt(2), 1, np.nan, 3]
    np.testing.assert_allclose(list(links.errors.values()), exact, rtol=0.05)
    assert links.explained[4] == pytest.approx(0.9, abs=0.01)
    assert links.explained[7] == 0


def test_more_samples_make_a_link_surer():
    few, many = (learn_links(chain(n_samples)).z_scores for n_samples in (400, 6400))
    np.testing.assert_allclose(many / few, 4, rtol=0.25)


def test_a_mirrored_sensor_has_negative_links():
    links = learn_links(chain() * [1, 1, -1, 1, 1, 1])
    assert pairs_of(links) == CHAIN
    assert [strength < 0 for _, _, strength in links.edges()] == [False, True, True, False, False]


def test_a_fixed_total_is_no_mirroring():
    for size, least in (12, 0.7), (30, 0.9):
        table, true = smooth_field(size, 1000, seed=0)  # each sample sums to nearly zero
        table[:, 3] *= -1
        links = learn_links(with_gaps(table, 0.02))
        assert all((strength < 0) == (3 in ends) for *ends, strength in links.edges())
        assert f1(pairs_of(links), true) > least
    parts = np.random.default_rng(0).gamma(4, size=(600, 8))
    assert learn_links(parts / parts.sum(axis=1, keepdims=True)).n_edges == 0


def test_a_main_meter_is_linked_to_its_parts():
    parts = np.random.default_rng(0).gamma(4, size=(600, 8))
    assert pairs_of(learn_links(np.column_stack([parts, parts.sum(axis=1)]))) == {
        (part, 8) for part in range(8)
    }


def test_a_shared_daily_cycle_links_its_sensors():
    random = np.random.default_rng(0)
    table = random.normal(size=(500, 10))
    table[:, :2] = 0.1 * table[:, :2] + np.outer(np.sin(np.arange(500) / 8), [3, -3])
    ((source, target, strength),) = learn_links(table).edges()
    assert (source, target, strength < -0.9) == (0, 1, True)


@pytest.mark.parametrize("kind", UNRELATED)
@pytest.mark.slow
def test_unrelated_sensors_seldom_get_a_link(kind):
    random = np.random.default_rng(1)
    runs = [learn_links(UNRELATED[kind](random.normal(size=(400, 20)))).n_edges > 0 for _ in range(40)]
    assert np.mean(runs) <= 0.1


@pytest.mark.parametrize("carried", [0.95, 1.0])
def test_slow_series_and_random_walks_show_their_links(carried):
    table = lfilter([1], [1, -carried], chain(), axis=0)
    assert pairs_of(learn_links(table)) == pairs_of(learn_links(with_gaps(table, 0.1))) == CHAIN


@pytest.mark.parametrize(
    ("make", "least"),
    [
        (lambda: smooth_field(200, 720, seed=7), 0.9),
        (lambda: power_grid(30, 0, 600, seed=7), 0.85),
        (lambda: power_grid(40, 8, 600, seed=8), 0.85),
        (lambda: water_network(30, 4, 400, seed=7), 0.85),
    ],
)
def test_simulated_wiring_is_found_also_through_gaps(make, least):
    table, true = make()
    assert f1(pairs_of(learn_links(table)), true) >= least
    assert f1(pairs_of(learn_links(with_gaps(table))), true) >= least - 0.07


def test_the_public_networks_are_found(public_data):
    assert np.mean([f1(pairs_of(learn_links(table)), true) for _, [(table, true)] in recorded()]) >= 0.88


def test_markers_spikes_steps_and_counters_change_nothing():
    table = chain()
    table[::3, 0], table[100, 1] = -9999, 1e7
    table[300:, 3] += 200
    table[:, 5] = (table[:, 5] + 20).cumsum()
    assert pairs_of(learn_links(table)) == CHAIN


def test_late_slow_and_duplicated_sensors_are_linked():
    table = np.column_stack([chain(1000), np.full(1000, np.nan), chain(1000)[:, 2]])
    table[:800, 0], table[np.arange(1000) % 10 > 0, 5] = np.nan, np.nan
    found = pairs_of(learn_links(table))
    assert (2, 7) in found
    assert {tuple(sorted(2 if end == 7 else end for end in pair)) for pair in found - {(2, 7)}} == CHAIN


def test_a_hub_keeps_all_its_links():
    table = np.random.default_rng(0).normal(size=(2000, 61))
    table[:, 1:] += table[:, :1]
    assert f1(pairs_of(learn_links(table)), {(0, leaf) for leaf in range(1, 61)}) > 0.9


def test_only_open_pairs_are_linked():
    assert pairs_of(learn_links(chain(), allowed=[(1, 0), (2, 4), (9, 4)])) == {(0, 1), (2, 4)}
    assert (2, 3) not in pairs_of(learn_links(chain(), forbidden=[(3, 2)]))
    assert pairs_of(learn_links(chain(), allowed=CHAIN, forbidden=[(3, 2)])) == CHAIN - {(2, 3)}


def test_links_come_in_the_forms_of_a_graph():
    frame = pandas.DataFrame(chain() * [-1, 1, 1, 1, 1, 1], columns=list("abcdef"))
    links = learn_links(frame.set_index(pandas.date_range("2026-01-01", periods=600, freq="s")))
    assert (links.nodes, links.n_samples, links.time) == (tuple("abcdef"), 600, 1767225600 + 599)
    assert links.adjacency[0, 1] == links.neighbors("a")["b"] < 0
    assert networkx.is_tree(links.to_networkx())
    assert links.to_pandas().columns.tolist() == ["source", "target", "weight", "z_score"]
    assert len(links.plot().data) > 1


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("shape", [(0, 3), (3, 0), (1, 1), (5, 2), (9, 2), (12, 40), (50, 1)])
def test_a_table_too_small_to_tell_has_no_links(shape):
    assert learn_links(np.random.default_rng(0).normal(size=shape)).n_edges == 0


def test_a_name_may_not_repeat():
    with pytest.raises(InputError, match="'a' names more than one"):
        learn_links(chain()[:, :2], nodes=["a", "a"])


@pytest.mark.parametrize("share", [0, 0.2])
def test_the_screen_agrees_with_all_correlations_across_blocks(share):
    random = np.random.default_rng(0)
    series = random.normal(size=(1200, 60))
    partners = random.permutation(600) + 600
    series[partners] = series[:600] * random.choice([-1, 1], (600, 1)) + 0.2 * series[partners]
    forbidden = np.arange(0, 600, 7) << 32 | partners[::7]
    found = closest(with_gaps(series, share), 2, OpenPairs(None, forbidden))[:600, 0]
    assert ((found == partners) == (np.arange(600) % 7 > 0)).all()


def test_the_regression_agrees_with_least_squares():
    table = chain()
    table[:, 4] = table[:, 2]
    usable, coefficients = np.array([True, True, True, False, True, True]), np.empty(6)
    left = regress(table.T @ table, usable, 0.0, coefficients, np.empty((6, 6)))
    exact, (squares,), *_ = np.linalg.lstsq(table[:, [1, 2, 5]], table[:, 0])
    np.testing.assert_allclose(coefficients, [0, exact[0], exact[1], 0, 0, exact[2]])
    assert left == pytest.approx(squares)


@pytest.mark.parametrize("size", [8, 30])
def test_diffusion_shows_its_wiring_though_each_sensors_news_is_its_own(size):
    table = np.random.default_rng(3).normal(size=(3000, size))
    for row in range(1, len(table)):
        before = table[row - 1]
        table[row] += 0.78 * before + 0.1 * (np.roll(before, 1) + np.roll(before, -1))
    ring = {(node, node + 1) for node in range(size - 1)} | {(0, size - 1)}
    assert f1(pairs_of(learn_links(table)), ring) >= 0.93


def test_copies_in_other_units_hide_no_link():
    table = chain()
    size = table.shape[1]
    links = learn_links(np.column_stack([table, 1.8 * table[:, 2] + 32, -table[:, 3], table[:, 2]]))
    assert pairs_of(links) == CHAIN | {(2, size), (3, size + 1), (2, size + 2)}
    assert links.neighbors(size + 1) == {3: -1.0}
    assert links.errors[2] == links.errors[size] == 0
