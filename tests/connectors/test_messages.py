import json
import random

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from streamgl import Graph, checkpoint
from streamgl.connectors import Layout
from streamgl.connectors.blocks import Samples
from streamgl.connectors.messages import Decoder, encode
from streamgl.inputs.timestamps import parse_numbers, parse_time
from streamgl.monitor.events import Event

NOON = 1_772_366_400.0  # 2026-03-01T12:00:00Z
LONG = Layout(node="node", values=("value",))


def decode(layout, *messages, **options):
    return Decoder(layout).decode([m.encode() if isinstance(m, str) else m for m in messages], **options)


def test_whole_samples_share_a_block_whatever_their_keys():
    (block,), rejects = decode(
        Layout(), '{"a": 1, "b": 2.5}', '{"b": NaN, "a": "3"}', '{"c": {"x": 0}, "a": null, "index": 7}'
    )
    assert (block.nodes, block.times, rejects) == (("a", "b", "c.x"), None, [])
    assert_array_equal(block.values, [[1, 2.5, np.nan], [3, np.nan, np.nan], [np.nan, np.nan, 0]])


def test_a_time_field_is_never_a_node():
    (block,), _ = decode(
        Layout(), '{"Timestamp": "2026-03-01T12:00:00Z", "a": 1}', '{"a": 2, "ts": 1772366405}'
    )
    assert (block.nodes, block.times.tolist()) == (("a",), [NOON, NOON + 5])


def test_dotted_paths_and_several_measurements():
    layout = Layout(time="meta.at", node="meta.id", values=("data.t", "data.h"))
    (block,), _ = decode(layout, '{"meta": {"at": 9, "id": 7}, "data": {"t": 20, "h": 50, "other": "x"}}')
    assert [block.nodes[code] for code in block.codes] == ["7.data.t", "7.data.h"]
    assert (block.values.tolist(), block.times.tolist()) == ([20, 50], [9, 9])


def test_a_batch_of_readings_gives_the_same_with_or_without_an_odd_message():
    messages = [
        json.dumps({"node": node, "value": value, "time": time})
        for node, value, time in [("a", 1, "2026-03-01T12:00Z"), (7, None, 5), ("7", 2.5, 1.7e12)]
    ]
    for (block,), _ in decode(LONG, *messages), decode(LONG, *messages, "odd"):
        assert [block.nodes[code] for code in block.codes] == ["a", "7", "7"]
        assert_array_equal([block.values, block.times], [[1, np.nan, 2.5], [NOON, 5, 1.7e9]])


def test_fields_can_be_ignored_and_numbers_marked_as_missing():
    layout = Layout(ignore=("site", "meta"), missing=("-9999", "mq"))
    (block,), _ = decode(
        layout, '{"site": "A", "meta": {"v": 2}, "a": -9999, "b": "mq", "c": 1}', '{"a": 1, "b": 2}'
    )
    assert block.nodes == ("a", "b", "c")
    assert_array_equal(block.values, [[np.nan, np.nan, 1], [1, 2, np.nan]])


def test_the_default_time_stands_in_for_a_missing_one():
    messages = '{"node": "a", "value": 1}', '{"node": "a", "value": 1, "time": 5}'
    (block,), _ = decode(LONG, *messages, default_times=[100.0, 200.0])
    assert block.times.tolist() == [100, 5]


@pytest.mark.parametrize(
    ("layout", "message", "reason"),
    [
        (Layout(), None, "tombstone"),
        (Layout(), '{"a": 1', "not valid JSON"),
        (Layout(), b"\xff\xfe\xfa", "not valid JSON"),
        (Layout(), '{"\\ud800": 1}', "not valid JSON"),
        (Layout(), "[" * 100_000, "not valid JSON"),
        (Layout(), "[1, 2]", "not a JSON object"),
        (Layout(), "{}", "no readings"),
        (Layout(), '{"a": "hot"}', "'hot' in the field 'a' is not a number"),
        (Layout(), '{"a": true, "b": 2}', "not a number"),
        (Layout(), '{"a": [1]}', "not a number"),
        (Layout(), '{"a":' * 50 + "1" + "}" * 50, "nested deeper"),
        (Layout(), " " * (17 << 20), "larger than the limit"),
        (LONG, '{"node": "a", "value": 1}', "no time"),
        (LONG, '{"time": 1, "node": ["a"], "value": 1}', "name the node"),
        (LONG, '{"time": true, "node": "a", "value": 1}', "not a time"),
        (LONG, '{"time": "soon", "node": "a", "value": 1}', "not a time"),
        (LONG, '{"time": 1, "node": "", "value": 1}', "name the node"),
        (LONG, '{"time": 1, "node": "a", "value": false}', "not a number"),
        (LONG, '{"time": 1, "node": "a"}', "no field 'value'"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_message_is_rejected_with_its_reason_and_spoils_no_other(layout, message, reason):
    good = '{"time": 1, "node": "a", "value": 1}' if layout.node else '{"a": 1}'
    (block,), (reject,) = decode(layout, good, message, good)
    assert (len(block), reject.position) == (2, 1)
    assert reason in reject.reason


@pytest.mark.parametrize(
    ("written", "time_format"),
    [
        ("2026-03-01T12:00:00Z", None),
        ("2026-03-01 12:00", None),
        ("2026-03-01T17:30:00+05:30", None),
        ("2026-03-01 12:00:00 UTC", None),
        (20260301120000, None),
        ("202603011200", None),
        *[(int(NOON) * scale, None) for scale in (1, 10**3, 10**6, 10**9)],
        ("3/1/2026 12:00 PM", "%m/%d/%Y"),
        ("01.03.26 12h", "%d.%m.%y %Hh"),
        (46082.5, "excel"),
    ],
)
def test_spellings_of_one_instant(written, time_format):
    assert parse_time(written, time_format) == NOON
    if not isinstance(written, str):
        assert parse_numbers(np.array([written], float), time_format).tolist() == [NOON]


def test_graphs_and_events_are_encoded_in_one_form():
    graph = Graph.from_edges(
        [("roof", 'h",all', 0.83), (7, "roof", 1e-9)], error_bound=4e-4, n_samples=1200, time=NOON
    )
    message = json.loads(encode(graph, sequence=3))
    expected = {"type": "graph", "n_samples": 1200, "time": NOON, "error_bound": 4e-4, "sequence": 3}
    assert message.items() >= expected.items()
    assert message["edges"] == [["roof", 'h",all', 0.83], ["roof", 7, 1e-9]]
    assert json.loads(encode(Graph.from_edges([])))["edges"] == []
    event = Event("sensor_fault", ("roof",), 7, None, {"score": np.float64(2)})
    assert json.loads(encode(event)) == {
        "type": "sensor_fault",
        "n_samples": 7,
        "time": None,
        "nodes": ["roof"],
        "score": 2,
    }


STRAYS = [
    {"station": "x", "roof": 1},
    {"time": "soon", "roof": 1, "hall": 2},
    {"date": "2026-03-01", "hour": "13:00-14:00"},
    {"name": "cpu", "fields": {"idle": 1}, "tags": {"host": "x"}, "timestamp": 5},
    [{"roof": 1, "hall": 2}, {"roof": 2, "hall": 1}],
    {"node": "a", "value": 10**400, "unit": "C"},
    {"ts": 1e300, "roof": [], "hall": {"": {}}},
]


@pytest.mark.parametrize("stray", STRAYS, ids=range(len(STRAYS)))
@pytest.mark.parametrize("is_first", [True, False])
def test_a_stray_message_costs_the_others_nothing(stray, is_first):
    sound = [json.dumps({"ts": NOON + row, "roof": row % 7, "hall": row % 5}).encode() for row in range(30)]
    decoder = Decoder(Layout())
    decoder.decode([] if is_first else sound)
    blocks, rejects = decoder.decode([json.dumps(stray).encode(), *sound], [5.0] * 31, gaps=[])
    (block,) = blocks
    assert {reject.position for reject in rejects} <= {0}
    assert len(block) + len(rejects) == 31
    assert block.times[-30:].tolist() == [NOON + row for row in range(30)]


@pytest.mark.parametrize(
    "layout", [Layout(), LONG, Layout(node="node", timezone="Europe/Paris")], ids=range(3)
)
def test_no_mixture_of_fields_makes_it_raise_or_lose_count(layout):
    rng = random.Random(0)
    keys = [
        "time",
        "ts",
        "date",
        "hour",
        "year",
        "month",
        "day",
        "node",
        "value",
        "id",
        "metric",
        "name",
        "fields.x",
        "tags.y",
        "a",
        "b",
        "n",
        "station",
    ]
    cells = [
        None,
        True,
        0,
        1,
        7,
        2026,
        2.5,
        1e308,
        -1e18,
        10**30,
        NOON,
        "",
        "x",
        "1,234",
        "2,5",
        "inf",
        "21 C",
    ]
    cells += ["2026-03-01", "12:30", "2026-10-25T02:30", "01/02/03", "0001-01-01", [1], {}, {"a": 1}]
    for _ in range(60):
        decoder, own = Decoder(layout), {key: rng.sample(cells, 3) for key in rng.sample(keys, 6)}
        for size in 1, 15, 3:
            batch = [{key: rng.choice(own[key]) for key in own if rng.random() < 0.9} for _ in range(size)]
            blocks, rejects = decoder.decode(
                [json.dumps(m).encode() for m in batch], rng.choice([None, [5] * size]), []
            )
            if all(isinstance(block, Samples) for block in blocks) and layout.node is None:
                assert sum(map(len, blocks)) + len(rejects) == size
            decoder = Decoder.from_state(checkpoint.loads(checkpoint.dumps(decoder.to_state())), layout)
