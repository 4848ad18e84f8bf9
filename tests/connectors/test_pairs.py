from itertools import combinations

import numpy as np
import pytest

from streamgl.connectors import pairs
from streamgl.connectors.pairs import pairs_within, read_pairs
from streamgl.errors import InputError, TooLargeError
from streamgl.monitor.sensors import Sensor


def read(tmp_path, text):
    (path := tmp_path / "pairs.csv").write_bytes(text.encode())
    return read_pairs(path)


@pytest.mark.parametrize(
    "text",
    [
        "roof,007\nhall,roof",
        "roof 007\r\n\r\nhall roof\r\n",
        "# pipes\nroof,007\nhall,roof",
        "roof,007,\nhall,roof,\n,,\n",
        "\ufeffSource;Target\nroof;007\nhall;roof\n",
        "source,target,weight\nroof,007,0.5\nhall,roof,1\n",
        ",To Node,From Node\n0,007,roof\n1,roof,hall\n",
        "Pipes of the east wing\n\nSensor A\tSensor B\nroof\t007\nhall\troof\n",
        'node1,node2\n"roof", 007\nhall ,roof\n',
    ],
)
def test_pairs_as_people_save_them(tmp_path, text):
    assert read(tmp_path, text) == [("roof", "007"), ("hall", "roof")]


def test_names_that_look_like_a_header_or_a_formula(tmp_path):
    assert read(tmp_path, "node1,node2\nnode2,node3\n") == [("node1", "node2"), ("node2", "node3")]
    assert read(tmp_path, "source,target\n'=a,e\u0301\n") == [("=a", "é")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("0,12,15\n1,15,16\n", "more than two columns"),
        ("a,b\nc,\nd,e\n", r"\['c'.*does not name two"),
    ],
)
def test_a_doubt_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


def test_a_radius_over_the_earth_agrees_with_the_haversine():
    rng = np.random.default_rng(0)
    places = dict(enumerate(zip(rng.uniform(40, 90, 60), rng.uniform(-180, 180, 60), strict=True)))

    def distance(a, b):
        (lat_a, lon_a), (lat_b, lon_b) = np.radians([places[a], places[b]])
        h = (
            np.sin((lat_a - lat_b) / 2) ** 2
            + np.cos(lat_a) * np.cos(lat_b) * np.sin((lon_a - lon_b) / 2) ** 2
        )
        return 2 * 6371 * np.arcsin(np.sqrt(h))

    found = pairs_within({name: Sensor(lat=lat, lon=lon) for name, (lat, lon) in places.items()}, 1500)
    assert set(found) == {pair for pair in combinations(places, 2) if distance(*pair) <= 1500}


def test_a_radius_takes_in_the_spacing_of_a_grid_and_has_a_limit(monkeypatch):
    line = {str(index): Sensor(x=0.1 * index, y=0) for index in range(30)}
    assert len(pairs_within(line, 0.1)) == 29
    monkeypatch.setattr(pairs, "MAX_PAIRS", 100)
    with pytest.raises(TooLargeError, match="435 pairs"):
        pairs_within(line, 10)
