"""What the user knows of each sensor, from Python and from a file."""

from datetime import timedelta

import numpy as np
import pytest

from streamgl import Monitor
from streamgl.connectors.sensor_table import read_sensors
from streamgl.errors import InputError
from streamgl.monitor import Sensor
from tests.support.incidents import episode, room, timed, told, wandering


@pytest.mark.parametrize("bearing", [0, 180])
def test_a_vane_that_turns_is_named_wherever_the_wind_blows_from(bearing):
    rng = np.random.default_rng(0)
    table = bearing + 40 * wandering(rng, 1000, 1) + rng.normal(0, 8, (1000, 8))
    table[700:, 4] += 75
    (fault,) = Monitor(sensors=dict.fromkeys(range(8), Sensor(kind="angle"))).learn_many(table % 360)
    assert fault.nodes == (4,)
    assert (fault.details["observed"] - fault.details["expected"]) % 360 == pytest.approx(75, abs=30)


def test_a_sensor_that_reports_on_change_is_neither_silent_nor_stuck_but_can_be_wrong():
    table = room(1500, day=400)
    table[1200:1300, 3] += 10
    held = table[:, 3] = np.where(np.arange(1500) // 200 == 3, 18, (table[:, 3] / 2).round() * 2)
    table[1:, 3][held[1:] == held[:-1]] = np.nan
    events = Monitor(sensors={3: {"kind": "on_change", "tolerance": 4}}).learn_many(table)
    assert told(events) == episode(3)
    assert events[0].n_samples > 1200


def test_a_declared_counter_is_judged_by_its_increments():
    increments = (room(900) - 16).clip(0.2)
    increments[600:700, 5] += 4
    monitor = Monitor(sensors={node: {"kind": "counter"} for node in range(12)})
    assert told(monitor.learn_many(increments.cumsum(axis=0))) == episode(5)


def test_a_reading_outside_the_valid_range_is_a_fault_from_the_first_sample():
    table = room(400)
    table[:100, 2] += 100
    events = Monitor(sensors={2: {"min": 0, "max": 50}}).learn_many(table)
    assert told(events) == episode(2)
    assert (events[0].n_samples, events[0].details["kind"]) == (4, "range")


@pytest.mark.parametrize(("tolerance", "named"), [(None, [1]), (3, []), (0.1, [1, 2])])
def test_a_departure_within_the_tolerance_is_no_alarm(tolerance, named):
    table = room(900)
    table[600:, 1] += 2
    table[700:, 2] += 0.4
    events = Monitor(sensors=dict.fromkeys([1, 2], Sensor(tolerance=tolerance))).learn_many(table)
    assert told(events) == [("sensor_fault", node) for node in named]


@pytest.mark.parametrize(("silence", "raised"), [(3, 304), (100, 401), (timedelta(minutes=50), 351)])
def test_the_longest_silence_can_be_set(silence, raised):
    table = room(500)
    table[300:, 6] = np.nan
    events = Monitor(sensors={"6": {"silence": silence}}).learn_many(table, t=60.0 * np.arange(500))
    assert timed(events) == [(raised, "sensor_silent", (6,))]


@pytest.mark.parametrize(
    ("sensors", "message"),
    [
        ({"a": {"tolerence": 1}}, "sensor 'a': 'tolerence' is not one of"),
        ({"a": {"kind": "gauge"}}, "kind is one of"),
        ({"a": {"min": 5, "max": 1}}, "above max"),
        ({"a": {"silence": 0}}, "silence must be"),
        ("sensors.csv", "read_sensors"),
    ],
)
def test_what_makes_no_sense_is_refused(sensors, message):
    with pytest.raises(InputError, match=message):
        Monitor(sensors=sensors)


def read(tmp_path, text, **options):
    (tmp_path / "sensors.csv").write_text(text, encoding="utf-8")
    return read_sensors(tmp_path / "sensors.csv", **options)


@pytest.mark.parametrize(
    "text",
    [
        "node,label,lat,lon,kind,min,max,tolerance,silence\n007,Roof,48.5,-3,on_change,,40.5,0.5,15m\nb,,,,,,,,30\n",
        "\ufeffOur sensors;;\n\nName;Sensor ID;Latitude;Longitude;Kind;Maximum;Tolerance;Silence\r\n"
        "Roof;007;48,5;-3;Reports on change;40,5;0,5;15 min\r\n;;;\r\n;b;;;;NA;;30\r\n",
    ],
)
def test_a_table_is_read_as_people_save_it(tmp_path, text):
    roof = Sensor(
        "Roof", lat=48.5, lon=-3, kind="on_change", max=40.5, tolerance=0.5, silence=timedelta(minutes=15)
    )
    assert read(tmp_path, text) == {"007": roof, "b": Sensor(silence=30)}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("node,tolerence\na,1\n", "no column 'tolerence'; did you mean tolerance"),
        ("tolerence,x,y\n1,2,3\n", "did you mean tolerance"),
        ("node,max\na,hot\n", "sensor 'a': max must be a number, not 'hot'"),
        ("node,silence\na,soon\n", "duration such as 15m"),
        ("node,x\na,1\n", "needs both x and y"),
        ("node,max\na,1\na,2\n", "two rows that differ"),
        ("node,max\n,1\n", "has no name"),
        ('node,max\na,"1,234"\n', "decimals or thousands"),
        ("a,1,2\nb,3,4\n", "needs a header"),
        ("", "needs a header"),
    ],
)
def test_a_mistake_in_a_table_is_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


def test_other_columns_are_named_and_passed_over_and_a_file_of_positions_may_have_any(tmp_path):
    text = "index,station,x,y,owner\n0,a,1,2,us\n"
    with pytest.warns(UserWarning, match="passed over 'owner'"):
        assert read(tmp_path, text) == {"a": Sensor(x=1, y=2)}
    assert read(tmp_path, text.replace("owner", "kind"), strict=False) == {"a": Sensor(x=1, y=2)}
