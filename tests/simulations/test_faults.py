import itertools

import numpy as np
import pandas
import polars
import pytest

from streamgl import simulations as sim
from streamgl.errors import InputError

CLEAN = np.random.default_rng(0).normal(20, [1, 5, 0.1], (1000, 3))


def damaged_span(kind):
    table, labels = sim.damage(CLEAN, [sim.Fault(kind, node=1, start=100, length=400, size=2)])
    expected = np.zeros(CLEAN.shape, int)
    expected[100:500, 1] = sim.LABELS.index(kind)
    assert np.array_equal(labels, expected)
    assert np.array_equal(table[labels == 0], CLEAN[labels == 0])
    return table[100:500, 1], (table - CLEAN)[100:500, 1] / CLEAN[:, 1].std()


def test_each_kind_does_what_it_says_in_the_nodes_own_units():
    assert np.isnan(damaged_span("gap")[0]).all()
    assert damaged_span("bias")[1] == pytest.approx(2)
    assert damaged_span("spike")[1] == pytest.approx(2)
    assert damaged_span("drift")[1] == pytest.approx(np.linspace(0, 2, 401)[1:])
    assert damaged_span("noise")[1].std() == pytest.approx(2, rel=0.1)
    assert (damaged_span("stuck")[0] == CLEAN[100, 1]).all()


def test_a_simulated_fault_is_sized_by_its_node():
    clean = sim.Scenario(sim.grid(4, 4), n_samples=5000).table()
    biased = sim.Scenario(sim.grid(4, 4), n_samples=5000, faults=[sim.Fault("bias", 0, 0, 5000, 3)]).table()
    assert (biased - clean)[:, 0] == pytest.approx(3 * clean[:, 0].std(), rel=0.15)


def test_random_gaps_are_labelled_and_earlier_gaps_are_not():
    holed = CLEAN.copy()
    holed[:10] = np.nan
    table, labels = sim.damage(holed, [sim.Fault("stuck", 0, 5, 10)], missing=0.2)
    assert np.array_equal(np.isnan(table[10:]), labels[10:] == sim.LABELS.index("gap"))
    assert np.isnan(table[10:]).mean() == pytest.approx(0.2, abs=0.03)
    assert not labels[:10].any()


@pytest.mark.parametrize("library", [pandas, polars])
def test_a_dataframe_comes_back_as_one(library):
    frame = library.DataFrame(dict(zip("abc", CLEAN.T, strict=True)))
    table, _ = sim.damage(frame, [sim.Fault("bias", "c", 3)])
    assert type(table) is type(frame)
    assert list(table.columns) == ["a", "b", "c"]
    assert np.argwhere(table.to_numpy() != frame.to_numpy()).tolist() == [[3, 2]]


def test_random_faults_cover_the_kinds_without_overlap():
    faults = sim.random_faults("abc", 1000, 12, after=200)
    assert [fault.kind for fault in faults] == [*sim.KINDS] * 2
    assert all(one.stop <= other.start for one, other in itertools.pairwise(faults))
    assert 200 <= faults[0].start < faults[-1].stop <= 1000


@pytest.mark.parametrize(
    ("attempt", "cause"),
    [
        (lambda: sim.Fault("melted", 0, 0), "not 'melted'"),
        (lambda: sim.damage(CLEAN, [sim.Fault("gap", 9, 0)]), "no node 9"),
        (lambda: sim.damage(CLEAN, [sim.Fault("gap", 0, 1000)]), "after the last"),
        (lambda: sim.damage([["warm", "cold"]]), "numbers"),
        (lambda: sim.random_faults("abc", 100, 10), "do not fit"),
    ],
)
def test_impossible_damage_is_refused(attempt, cause):
    with pytest.raises(InputError, match=cause):
        attempt()
