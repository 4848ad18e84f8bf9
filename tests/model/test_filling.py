"""Filling a whole table."""

import numpy as np
import pandas
import polars
import pyarrow
import pytest

from benchmarks.filling import cases, interpolated
from streamgl import fill, fill_with_errors
from streamgl.model.equations import LEAD, apply
from streamgl.model.gaps import CLOSE
from streamgl.model.screen import OpenPairs
from streamgl.model.smoother import smooth
from tests.support.rooms import NOISE, rooms
from tests.support.signals import with_gaps

pytestmark = pytest.mark.filterwarnings("error")


def hidden(table, where):
    table = table.copy()
    table[where] = np.nan
    return table


def miss(table, truth, filled):
    return np.abs(filled - truth)[np.isnan(table)].mean()


PATTERNS = {
    "points": lambda table: with_gaps(table, 0.25),
    "most points": lambda table: with_gaps(table, 0.6),
    "failures": lambda table: hidden(table, (np.arange(800)[:, None] // 40 + np.arange(12)) % 9 == 0),
    "whole samples": lambda table: hidden(table, np.arange(800) % 23 < 2),
    "late and early": lambda table: hidden(hidden(table, np.s_[:300, :2]), np.s_[500:, 5:7]),
    "slow reporters": lambda table: hidden(table, np.ix_(np.arange(800) % 10 > 0, [0, 4, 8])),
}


@pytest.mark.parametrize("pattern", PATTERNS)
@pytest.mark.slow
def test_gaps_are_filled_better_than_by_interpolation_and_with_honest_errors(pattern):
    truth = rooms()
    table = PATTERNS[pattern](truth)
    is_gap, (filled, errors) = np.isnan(table), fill_with_errors(table)
    np.testing.assert_array_equal(filled[~is_gap], table[~is_gap])
    np.testing.assert_array_equal(filled, fill(table))
    assert miss(table, truth, filled) < (1.05 if pattern == "whole samples" else 0.7) * miss(
        table, truth, interpolated(table)
    )
    assert 0.85 <= (np.abs(filled - truth) <= 1.645 * errors)[is_gap].mean() <= 0.95
    assert (errors[~is_gap] == 0).all()
    assert ((filled >= np.nanmin(table, axis=0)) & (filled <= np.nanmax(table, axis=0))).all()


def test_the_solver_agrees_with_dense_algebra():
    readings = hidden(with_gaps(rooms(80)[:, :5]), np.s_[30:50, 1]).T.copy()
    _, equations, series, gaps = smooth(readings, OpenPairs())
    system, columns = gaps._system, []
    for unit in np.eye(series.size):
        apply(equations, unit.reshape(series.shape), residuals := np.empty(readings.shape))
        columns.append(residuals.ravel())
    matrix, weights = np.transpose(columns), system.weights.ravel()
    known = np.where(np.pad(np.isnan(readings), ((0, 0), (LEAD, 0)), constant_values=True), 0, series).ravel()
    free = matrix[:, system.cells]
    covariance = np.linalg.inv(free.T * weights @ free + np.diag(system.prior))
    gaps.fill(series, np.zeros_like(series), CLOSE)
    exact = covariance @ (free.T * weights @ (equations.offsets.repeat(80) - matrix @ known))
    deviations = np.sqrt(covariance.diagonal())
    assert np.abs((series.ravel()[system.cells] - exact) / deviations).max() < 0.1
    assert np.abs(gaps.deviations().ravel()[system.cells] / deviations - 1).mean() < 0.1


def test_errors_grow_towards_the_middle_of_an_outage():
    errors = fill_with_errors(hidden(rooms(), np.s_[400:420]))[1].mean(axis=1)
    assert errors[409] > 1.4 * errors[400] > 0


def test_a_mirrored_neighbour_counts():
    truth = rooms()[:, :2] * [1, -1]
    table = hidden(truth, np.s_[300:400, 0])
    assert miss(table, truth, fill(table)) < 2 * NOISE


def test_markers_are_gaps_and_a_wild_reading_is_kept_but_misleads_nobody():
    truth = rooms()
    table = hidden(truth, np.s_[100, 1])
    table[::5, 3], table[100, 0] = -9999, 1e6
    filled = fill(table)
    assert filled[100, 0] == 1e6
    assert np.abs(filled - truth)[:, 1:].max() < 8 * NOISE
    assert (fill(table, markers={-9999: False})[::5, 3] == -9999).all()


def test_a_limit_just_beyond_the_other_readings_is_kept():
    table = with_gaps(rooms())
    table[::40, 0] = limit = np.nanmax(table[:, 0]) + 1.5
    assert (fill(table)[::40, 0] == limit).all()


def test_a_counter_goes_on_rising_and_a_switch_stays_a_switch():
    power = rooms()[:, 0]
    truth = np.column_stack([power, 1e6 + power.cumsum(), np.arange(800) // 70 % 2, np.full(800, 7.0)])
    truth[500:, 1] -= truth[499, 1]
    table = hidden(truth, np.ix_([0, 1, *range(100, 160), 500, 501, 798, 799], [1, 2, 3]))
    table[:, 2] = with_gaps(truth, 0.1)[:, 2]
    filled = fill(table)
    assert np.flatnonzero(np.diff(filled[:, 1]) < 0).tolist() == [501]
    assert np.abs(filled - truth)[:500, 1].max() < 1
    assert set(filled[:, 2]) == {0, 1}
    assert (filled[:, 2] != truth[:, 2]).sum() <= 3
    assert set(filled[:, 3]) == {7}


def test_a_short_table_is_interpolated():
    assert np.round(fill([[1, None], [None, 5], [3, float("inf")]]), 1).tolist() == [[1, 5], [2, 5], [3, 5]]


def test_a_sensor_with_no_reading_is_named():
    with pytest.warns(UserWarning, match="want of any reading: 'b'"):
        filled = fill(pandas.DataFrame({"a": [1.0, None, 3.0], "b": np.nan}))
    assert filled.isna().sum().tolist() == [0, 3]


@pytest.mark.parametrize("shape", [(0, 3), (3, 0), (1, 1)])
def test_an_empty_table_keeps_its_shape(shape):
    assert fill(np.ones(shape)).shape == shape


def test_each_kind_of_table_comes_back_as_itself():
    table = with_gaps(rooms(100)[:, :3])
    given, expected = table.copy(), fill(table)
    times = pandas.date_range("2026-01-01", periods=100, freq="h")
    frame = pandas.DataFrame(table, times, ["a", "b", "c"]).assign(count=np.arange(100) % 7)
    filled = fill(frame)
    assert filled.index.equals(times)
    assert filled.dtypes.equals(frame.dtypes)
    assert filled.notna().all(axis=None)
    assert frame.isna().any(axis=None)
    columns = {"time": times.to_numpy(), **dict(zip("abc", table.T, strict=True))}
    for native in polars.DataFrame(columns, nan_to_null=True), pyarrow.table(columns):
        filled = fill(native)
        assert (type(filled), filled.schema) == (type(native), native.schema)
        np.testing.assert_array_equal(filled["b"].to_numpy(), expected[:, 1])
    np.testing.assert_array_equal(fill(pandas.DataFrame(table)), expected)
    np.testing.assert_array_equal(fill(np.ma.masked_invalid(table)).filled(0), expected)
    assert fill(table.astype(np.float32)).dtype == np.float32
    np.testing.assert_array_equal(table, given)


@pytest.mark.slow
def test_the_air_quality_benchmark_is_met(public_data):
    case = next(cases(public_data))
    assert case.is_scored.sum() == 20_434
    assert np.abs(fill(case.table) - case.truth)[case.is_scored].mean() <= 10.0


@pytest.mark.parametrize("marker", [-999, -9999, -999.9])
def test_nines_are_a_gap_the_first_time_unless_they_could_be_a_reading(marker):
    truth = rooms()[:, :4] * [1, 1, 100, 1] - [0, 0, 0, 20 - marker]
    table = truth.copy()
    table[100, [0, 2, 3]] = marker
    np.testing.assert_allclose(fill(table)[100], [*truth[100, :3], marker], rtol=0.06)
    assert fill(table, markers={marker: False})[100, 0] == marker


def test_rows_that_the_dates_skip_count_as_gaps():
    table, is_kept = with_gaps(rooms(300)[:, :3]), np.arange(300) % 20 < 15
    frame = pandas.DataFrame(hidden(table, ~is_kept), pandas.date_range("2026", periods=300, freq="h"))[:-5]
    pandas.testing.assert_frame_equal(fill(frame[is_kept[:-5]]), fill(frame)[is_kept[:-5]], check_freq=False)


def test_a_short_column_of_flags_stays_one():
    assert set(fill(polars.DataFrame({"on": [True, None, False, True]}))["on"]) == {0, 1}


def test_a_smooth_sensors_errors_are_honest_beside_spiky_ones():
    random = np.random.default_rng(0)
    spiky = random.normal(size=(2000, 6)) * np.where(random.random((2000, 6)) < 0.05, 8, 0.5)
    truth = np.column_stack([rooms(2000)[:, :2], spiky])
    table = with_gaps(truth, 0.1)
    filled, errors = fill_with_errors(table)
    is_within = np.abs(filled - truth) <= 1.645 * errors
    assert 0.85 <= is_within[:, :2][np.isnan(table[:, :2])].mean() <= 0.95
