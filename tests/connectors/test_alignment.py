import numpy as np
import pytest

from streamgl import checkpoint
from streamgl.connectors.blocks import MAX_NODES, Codebook, Readings
from streamgl.connectors.eventtime import alignment
from streamgl.connectors.eventtime.alignment import Aligner
from streamgl.errors import InputError

YEAR = 3.2e7


def readings(*rows):
    times, names, values = zip(*rows, strict=True)
    nodes = tuple(dict.fromkeys(names))
    return Readings(
        nodes, np.array([nodes.index(n) for n in names]), np.array(values, float), np.array(times, float)
    )


def regular(ticks, nodes="abc"):
    return [(tick, node, tick + index / 10) for tick in ticks for index, node in enumerate(nodes)]


def taken(aligner):
    """The closed samples, as {time: {node: value}}."""
    found = {}
    while (samples := aligner.take()) is not None:
        for time, row in zip(samples.times, samples.values, strict=True):
            assert time not in found
            found[time] = {
                n: value for n, value in zip(samples.nodes, row, strict=True) if np.isfinite(value)
            }
    return found


def aligned(rows, batch=10**9, restart=False, **options):
    aligner, found = Aligner(**{"interval": 1.0} | options), {}
    for start in range(0, len(rows), batch):
        aligner.add(readings(*rows[start : start + batch]))
        if restart:
            aligner = Aligner.from_state(checkpoint.loads(checkpoint.dumps(aligner.to_state())))
        found |= taken(aligner)
    aligner.close()
    return found | taken(aligner), aligner.n_late, aligner.n_absurd


def test_a_sample_is_the_mean_of_each_nodes_readings_in_its_interval():
    rows = [(0, "a", 1), (59, "a", 3), (30, "b", 5), (31, "b", np.nan), (60, "b", 7), (600, "a", 9)]
    assert aligned(rows, interval=60.0) == ({0: {"a": 2, "b": 5}, 60: {"b": 7}, 600: {"a": 9}}, 0, 0)


@pytest.mark.parametrize("start", [0, 17_000_000_000])
def test_times_on_a_decimal_grid_each_get_their_own_interval(start):
    found, *_ = aligned([((start + tick) / 10, "a", tick) for tick in range(1000)], interval=0.1)
    assert [sample["a"] for sample in found.values()] == list(range(1000))


@pytest.mark.parametrize(("lateness", "n_late"), [(0, 2), (None, 1), (5, 0)])
def test_readings_past_the_allowed_lateness_are_counted(lateness, n_late):
    found, late, _ = aligned([*regular(range(10)), (8.5, "x", 1), (4.5, "y", 1)], lateness=lateness)
    assert late == n_late
    assert ("x" in found[8]) + ("y" in found[4]) == 2 - n_late


def test_samples_come_out_as_soon_as_the_lateness_has_passed():
    aligner = Aligner(10.0, lateness=3.0)
    aligner.add(readings(*regular(range(43))))
    assert list(taken(aligner)) == [0, 10, 20]
    aligner.add(readings((43, "a", 0)))
    assert list(taken(aligner)) == [30]


@pytest.mark.parametrize("place", [0, 1, 4, 31, 59, 60])
@pytest.mark.parametrize("wrong", [70 * YEAR, 1e300])
def test_an_absurd_future_time_changes_nothing_else(place, wrong):
    rows = regular(range(20))
    spoiled = [*rows[:place], (wrong, "a", 0), (wrong, "b", 0), *rows[place:]]
    assert aligned(spoiled, batch=1, lateness=0) == (aligned(rows)[0], 0, 2)


@pytest.mark.parametrize("place", [0, 31, 60])
def test_an_absurd_past_time_changes_nothing_else(place):
    rows = regular(1e9 + np.arange(20))
    found, late, absurd = aligned([*rows[:place], (0, "a", 0), *rows[place:]])
    assert (found, late + absurd) == (aligned(rows)[0], 1)


def test_a_sensor_with_a_wrong_clock_is_dropped_and_does_not_pile_up():
    aligner = Aligner(1.0)
    aligner.add(readings(*[(t + YEAR * (n == "c"), n, v) for t, n, v in regular(range(500))]))
    assert len(taken(aligner)) > 495
    assert aligner.n_pending < 10
    assert aligner.n_absurd >= 499


def test_nothing_is_lost_over_a_long_outage():
    ticks = [*range(10), *range(10**8, 10**8 + 10)]
    found, late, absurd = aligned(regular(ticks), batch=2)
    assert (list(found), late, absurd) == (ticks, 0, 0)
    assert all(len(sample) == 3 for sample in found.values())


@pytest.mark.parametrize("seed", range(4))
def test_batching_and_restarts_do_not_matter(seed):
    rng = np.random.default_rng(seed)
    times = np.repeat(np.r_[0:30, 1e6 : 1e6 + 30], 4) - rng.exponential(0.8, 240)
    times[rng.integers(240, size=8)] = rng.choice([-1e9, 1e6 + 20, 1e12], 8)
    rows = list(zip(times, rng.choice(list("abcd"), 240), rng.integers(100, size=240), strict=True))
    whole = aligned(rows)
    assert min(whole[1:]) > 0
    assert aligned(rows, batch=1) == aligned(rows, batch=7, restart=True) == whole


def test_backlog_in_one_source_does_not_make_another_late():
    aligner = Aligner(1.0, lateness=0)
    aligner.wait_for([0, 1])
    aligner.add(readings(*regular(range(100), "a")), source=0)
    assert taken(aligner) == {}
    aligner.add(readings(*regular(range(50), "b")), source=1)
    assert taken(aligner) == {tick: {"a": tick, "b": tick} for tick in range(49)}
    assert (aligner.n_late, aligner.clock(0), aligner.clock(1)) == (0, 99, 49)


@pytest.mark.parametrize("awaited", [[0], []])
def test_an_idle_source_stalls_nothing_and_keeps_what_it_gave(awaited):
    aligner = Aligner(1.0, lateness=0)
    aligner.add(readings((3, "b", 1)), source=1)
    aligner.add(readings(*regular(range(10), "a")), source=0)
    aligner.wait_for(awaited)
    found = taken(aligner)
    assert (len(found), found[3]) == (9, {"a": 3, "b": 1})
    aligner.add(readings((4, "b", 1), (5, "b", 1), (6, "b", 1)), source=1)
    assert aligner.n_late == 3


def test_take_gives_no_more_than_asked():
    aligner = Aligner(1.0)
    aligner.add(readings(*regular(range(10))))
    assert aligner.take(3).times.tolist() == [0, 1, 2]
    assert aligner.take(3).times.tolist() == [3, 4, 5]


def test_names_are_forgotten_under_churn():
    aligner = Aligner(1.0)
    for start in range(0, 6000, 100):
        aligner.add(readings(*[(tick, f"n{tick}", tick) for tick in range(start, start + 100)]))
        assert all(sample == {f"n{time:.0f}": time} for time, sample in taken(aligner).items())
    assert len(aligner.to_state()["nodes"]) < 1500


def test_many_repeats_in_one_interval_take_little_memory():
    aligner, size = Aligner(1e6), 200_000
    for value in range(5):
        aligner.add(Readings(("a", "b"), np.arange(size) % 2, np.full(size, float(value)), np.zeros(size)))
        aligner.take()
    aligner.close()
    assert aligner.n_pending < 300_000
    assert taken(aligner) == {0: {"a": 2, "b": 2}}


def test_a_full_buffer_closes_the_oldest_intervals(monkeypatch):
    monkeypatch.setattr(alignment, "MAX_PENDING", 200_000)
    aligner, size = Aligner(1.0, lateness=1e9), 300_000
    aligner.add(Readings(("a",), np.zeros(size, int), np.ones(size), np.arange(size, dtype=float)))
    assert len(aligner.take()) == 200_000


@pytest.mark.parametrize("options", [(0.0, None), (np.inf, None), (1.0, -1.0), (np.nan, 1.0)])
def test_bad_parameters_are_refused(options):
    with pytest.raises(InputError, match="interval must be above zero"):
        Aligner(*options)


def test_too_many_nodes_are_refused():
    codebook = Codebook(("a",))
    with pytest.raises(InputError, match="200,000 nodes"):
        codebook.encode(tuple(range(MAX_NODES)))
    assert codebook.nodes == ("a",)


@pytest.mark.parametrize("limit", [1, 100])
def test_a_held_node_keeps_its_last_reading_for_a_while(limit):
    rows = [(0, 0, 1.0), (5, 0, 3.0), *((10 * step, 1, 7.0) for step in range(6)), (50, 0, 9.0)]
    times, codes, values = map(np.array, zip(*sorted(rows), strict=True))
    aligner, found = Aligner(10, hold=20), []
    aligner.add(Readings(("door", "clock"), codes, values, times.astype(float)))
    aligner.close()
    while (samples := aligner.take(limit)) is not None:
        found += [dict(zip(samples.nodes, row, strict=True)).get("door", np.nan) for row in samples.values]
        aligner = Aligner.from_state(aligner.to_state())
    np.testing.assert_array_equal(found, [2, 3, 3, np.nan, np.nan, 9])
