"""What each field of a message is taken for, and what one bad field costs."""

import json
import math

import pytest
from click.testing import CliRunner

from streamgl.cli import main
from streamgl.connectors import Layout
from streamgl.connectors.blocks import Samples
from streamgl.connectors.messages import Decoder
from tests.support.blocks import sensor_frame

NOON = 1_772_366_400
ISO = "2026-03-01T12:00:00Z"
LONG = Layout(node="node", values=("value",))


def rows(block):
    if isinstance(block, Samples):
        times = [None] * len(block) if block.times is None else block.times
        for time, values in zip(times, block.values, strict=True):
            yield time, {n: v for n, v in zip(block.nodes, values, strict=True) if not math.isnan(v)}
    else:
        for time, code, value in zip(block.times, block.codes, block.values, strict=True):
            if not math.isnan(value):
                yield time, {block.nodes[code]: value}


def read(layout, *messages, default_time=None):
    """`(time, readings)` of each row, the rejects and the gaps, which must not depend on batching."""
    outcomes = []
    for size in (1, len(messages)):
        decoder, found, rejects, gaps = Decoder(layout, guess=True), [], [], []
        for start in range(0, len(messages), size):
            batch = [json.dumps(message).encode() for message in messages[start : start + size]]
            blocks, bad = decoder.decode(batch, default_time and [default_time] * size, gaps)
            found += [row for block in blocks for row in rows(block)]
            rejects += [reject.reason for reject in bad]
        outcomes.append((found, rejects, [gap.reason for gap in gaps]))
    assert outcomes[0] == outcomes[1]
    return outcomes[0]


@pytest.mark.parametrize("bad", ["ERR", "v2.1", True, [1], "2..5"])
def test_one_bad_field_is_a_gap(bad):
    found, rejects, (gap,) = read(Layout(), {"a": 1, "b": 2}, {"a": 3, "b": bad, "c": 4})
    assert (found, rejects) == ([(None, {"a": 1, "b": 2}), (None, {"a": 3, "c": 4})], [])
    assert "in the field 'b' is not a number" in gap


def test_a_text_field_is_never_a_node():
    (block,), _ = Decoder(Layout()).decode([b'{"a": 1, "b": 2, "fw": "v2.1"}'], gaps=[])
    assert block.nodes == ("a", "b")


def test_one_bad_measurement_of_a_device_is_a_gap():
    layout = Layout(node="node", values=("t", "h"))
    found, rejects, gaps = read(layout, {"time": 5, "node": "a", "t": "ERR", "h": 40})
    assert (found, rejects, len(gaps)) == ([(5, {"a.h": 40})], [], 1)


@pytest.mark.parametrize("rest", [{}, {"b": None}, {"b": -9999}, {"b": "off"}])
def test_a_message_with_nothing_usable_is_rejected_and_counted_once(rest):
    found, rejects, gaps = read(Layout(missing=("-9999",)), {"a": "ERR"} | rest)
    assert (found, len(rejects), gaps) == ([], 1, [])


def test_json_lines_with_bad_fields_give_the_graph_of_the_same_table(tmp_path):
    frame = sensor_frame(1200).reset_index(drop=True).round(4).astype(object)
    frame.loc[1100:, "s3"] = "ERR"
    frame.to_csv(tmp_path / "table.csv", index=False)
    records = frame.to_dict("records")
    records[1150:] = [record | {"fw": "v2.1"} for record in records[1150:]]
    (tmp_path / "lines.jsonl").write_text("\n".join(map(json.dumps, records)))
    table, lines = (
        CliRunner().invoke(main, ["track", str(tmp_path / name), "--every", "1200"])
        for name in ("table.csv", "lines.jsonl")
    )
    expected, found = json.loads(table.stdout), json.loads(lines.stdout)
    assert found["nodes"] == expected["nodes"]
    assert {(a, b): w for a, b, w in found["edges"]} == pytest.approx(
        {(a, b): w for a, b, w in expected["edges"]}, rel=1e-3
    )
    assert "read 'ERR' as a missing reading" in lines.stderr


def test_flags_name_fields_in_any_letter_case():
    layout = Layout(time="META.At", node="NODE", values=("Value",))
    messages = [{"meta": {"at": 5}, "node": "a", "value": 1}, {"meta": {"at": 6}, "Node": "A", "VALUE": 2}]
    assert read(layout, *messages) == ([(5, {"a": 1}), (6, {"A": 2})], [], [])
    message = {"a": 1, "shed": 2, "meta": {"v": 3}}
    assert read(Layout(ignore=("Shed", "META")), message)[0] == [(None, {"a": 1})]
    assert read(Layout(values=("SHED",)), message)[0] == [(None, {"shed": 2})]


def test_an_exact_spelling_leaves_its_namesake_alone():
    assert read(Layout(ignore=("hall",)), {"Hall": 1, "hall": 2})[0] == [(None, {"Hall": 1})]


def test_a_mistyped_flag_is_told_the_fields_that_there_are():
    (reason,) = read(Layout(node="sensor", values=("value",)), {"time": 1, "node": "a", "value": 1})[1]
    assert reason == "no field 'sensor' for --node; it has 'time', 'node', 'value'"


@pytest.mark.parametrize(
    ("extra", "time"),
    [
        ({"t": NOON, "created_at": NOON + 5, "id": 7}, NOON),
        ({"created_at": NOON * 1000}, NOON),
        ({"meta": {"time": NOON}}, NOON),
        ({"when": ISO}, NOON),
        ({"t": str(NOON)}, NOON),
        ({"updated_at": ISO, "time": 5}, 5),
        ({"created_at": NOON + 5, "ts": NOON}, NOON),
        ({"ts": NOON, "date": "2026-03-01"}, NOON),
        ({"seq": 0.5, "index": 3.0, "id": "9f2c", "device_id": 4}, None),
        ({"meta": {"seq": 1, "id": 7}}, None),
        ({"device": "gateway"}, None),
    ],
    ids=str,
)
def test_times_and_indexes_are_not_sensors(extra, time):
    assert read(Layout(), {"a": 1, "b": 2} | extra) == ([(time, {"a": 1, "b": 2})], [], [])


def test_readings_under_doubtful_names_are_kept():
    message = {"k": 1.5, "runtime": 12, "sensor": 20.5, "bytes": NOON}
    assert read(Layout(), message)[0] == [(None, message)]
    assert read(Layout(), {"device": {"a": 1}})[0] == [(None, {"device.a": 1})]
    assert read(Layout(values=("t", "id")), {"t": 21.5, "id": 3})[0] == [(None, {"t": 21.5, "id": 3})]


@pytest.mark.parametrize("name", ["NO", "N", "K", "i", "line", "T", "t", "Ts", "sensor", "uv_index"])
@pytest.mark.parametrize("time", [{}, {"time": NOON}])
def test_a_sensor_never_comes_and_goes_with_its_value(name, time):
    samples = [{name: value, "a": 1, "b": 2} for value in (21, 21.0, 21.5, 0, -3)]
    found = read(Layout(), *(sample | time for sample in samples))
    assert found == ([(time.get("time"), sample) for sample in samples], [], [])


def track_lines(tmp_path, extra):
    """The graph's message and standard error, with `extra(row)` in front of three sensors."""
    records = sensor_frame(60).iloc[:, :3].to_dict("records")
    (path := tmp_path / "lines.jsonl").write_text(
        "\n".join(json.dumps(extra(row) | record) for row, record in enumerate(records))
    )
    result = CliRunner().invoke(main, ["track", str(path), "--every", "60"])
    return json.loads(result.stdout), result.stderr


@pytest.mark.parametrize(
    ("extra", "nodes", "time", "said"),
    [
        (lambda row: {"Ts": row % 7 + 0.5, "time": NOON + row}, ["Ts"], NOON + 59, "time in 'time'"),
        (lambda row: {"Ts": row % 7 + 0.5}, ["Ts"], None, "4 columns of readings ('Ts'"),
        (lambda row: {} if row == 30 else {"ts": row}, [], 59, "time in 'ts'"),
        (lambda row: {"meta": {"id": 7, "seq": row % 7}}, [], None, "left out 'meta.id' as an id"),
        (lambda row: {"date": "2026-03-01", "time": f"12:{row:02}:00"}, [], NOON + 3540, "'date' and 'time'"),
    ],
)
def test_json_lines_are_read_as_standard_error_says(tmp_path, extra, nodes, time, said):
    graph, stderr = track_lines(tmp_path, extra)
    assert (graph["nodes"], graph["time"]) == ([*nodes, "s0", "s1", "s2"], time)
    assert said in stderr


def test_a_settled_layout_is_not_second_guessed():
    (block,), _ = Decoder(Layout()).decode([b'{"t": 21.5, "k": 3}'])
    assert block.nodes == ("t", "k")


@pytest.mark.parametrize(
    ("message", "name"),
    [
        ({"time": ISO, "node": 100, "value": 20.7}, "node"),
        ({"node": "roof", "value": 20.7, "unit": "C", "battery": 3.1}, "node"),
        ({"sensor_id": 4, "temperature": 20.7}, "sensor_id"),
        ({"t": NOON, "room": "hall", "value": 20.7}, "room"),
        ({"id": 4, "value": 20.7}, "id"),
    ],
)
def test_long_format_without_its_flags_is_rejected(message, name):
    found, (reason,), gaps = read(Layout(), message)
    assert (found, gaps) == ([], [])
    assert f"long format. Give --node {name} --value" in reason
    assert len(read(Layout(ignore=(name,)), message)[0]) == 1


def test_the_decoder_says_what_it_understood():
    decoder = Decoder(Layout(ignore=("site",)))
    decoder.decode([{"t": NOON, "id": 1, "a": 1, "b": 2, "c": "ERR", "site": "x"}])
    assert decoder.describe("none") == (
        "2 columns of readings ('a', 'b'); time in 't'; left out 'id' as an id; --keep makes one a sensor; "
        "no numbers yet in 'c'; left out 'site' as ignored"
    )
