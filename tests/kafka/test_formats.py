"""Avro and framed JSON, with a real broker and a real registry; the formats of Telegraf and of SenML."""

import io
import json
import signal
from datetime import UTC, datetime

import fastavro
import numpy as np
import pytest

from streamgl.connectors.layout import Layout
from streamgl.connectors.pipeline import Recipe
from streamgl.errors import InputError
from tests.kafka.registry import Apicurio
from tests.support.messages import START, assert_same_graphs, readings, samples, table
from tests.support.service import count
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow

JSON_SCHEMA = {"$schema": "http://json-schema.org/draft-07/schema#", "type": "object"}
ALIGNED = Recipe(every=50, interval=1, lateness=0)
LONG_FLAGS = ("--node", "node", "--value", "value", "--interval", "1s", "--every", "50")


def schema_of(nodes):
    time = {"name": "time", "type": {"type": "long", "logicalType": "timestamp-millis"}}
    fields = [{"name": f"s{node}", "type": ["null", "double"]} for node in nodes]
    return {"type": "record", "name": "Sample", "fields": [*fields, time]}


def avro(schema, messages):
    for sample in map(json.loads, messages):
        sample["time"] = datetime.fromtimestamp(sample["time"], UTC)
        fastavro.schemaless_writer(stream := io.BytesIO(), schema, sample)
        yield stream.getvalue()


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    with Apicurio(tmp_path_factory.mktemp("registry")) as registry:
        yield registry


def test_each_message_is_read_with_the_schema_that_it_names(rig, registry):
    messages = samples(table(200), timed=True)
    old, new = schema_of(range(12)), schema_of(reversed(range(12)))
    headers = [registry.register(rig.input, schema) for schema in (old, new)]
    framed_json = registry.register(f"{rig.input}-json", JSON_SCHEMA, schemaType="JSON")
    protobuf = registry.register(f"{rig.input}-p", 'syntax = "proto3"; message A {}', schemaType="PROTOBUF")
    rig.send([headers[0] + body for body in avro(old, messages[:50])])
    rig.send([b"\0\0\1\0\0 no such schema", b"\0\xff\xff\xff\xff", headers[0] + b"\x02", protobuf + b"\0"])
    rig.send([headers[1] + body for body in avro(new, messages[50:100])])
    rig.send([framed_json + message for message in messages[100:150]] + messages[150:])
    rig.run(schema_registry=registry.url, dead_letter=rig.dead_letter)

    assert_same_graphs(rig.graphs(), rig.file_run(messages, "--every", "50"))
    assert [graph.time for graph in rig.graphs()] == [START + n for n in (49, 99, 149, 199)]
    reasons = [dict(record.headers)["streamgl.reason"].decode() for record in rig.records(rig.dead_letter)]
    causes = ["no schema with its id, 65536", "its id, -1", "not Avro that fits", "PROTOBUF"]
    assert all(cause in reason for cause, reason in zip(causes, reasons, strict=True))


def test_a_registry_that_is_down_or_wrongly_addressed_delays_messages_and_loses_none(rig, registry, caplog):
    messages, schema = samples(table(100), timed=True), schema_of(range(12))
    header = registry.register(rig.input, schema)
    rig.send([header + body for body in avro(schema, messages)])
    with rig.running(schema_registry=registry.url.replace("/ccompat", "")) as (service, _):
        wait_until(lambda: "is that the address of its API?" in caplog.text)
    registry.process.send_signal(signal.SIGSTOP)
    with rig.running(schema_registry=registry.url) as (service, _):
        wait_until(lambda: "timed out" in caplog.text)
        assert count(service, "messages_total") == 0
        registry.process.send_signal(signal.SIGCONT)
        wait_until(lambda: count(service, "samples_total") == 100)
    assert_same_graphs(rig.graphs(), rig.file_run(messages, "--every", "50"))


@pytest.mark.parametrize(("header", "named"), [(b"", "If it is Avro"), (b"\0\0\0\0\7", "schema id 7")])
def test_avro_is_named_as_such_and_read_from_the_start_once_its_schema_is_given(rig, header, named):
    messages, schema = samples(table(100), timed=True), schema_of(range(12))
    (rig.folder / "sample.avsc").write_text(json.dumps(schema))
    rig.send([header + body for body in avro(schema, messages)])
    with pytest.raises(InputError, match=f"{named}.*--schema FILE"):
        rig.run()
    rig.run(schema=rig.folder / "sample.avsc")
    assert_same_graphs(rig.graphs(), rig.file_run(messages, "--every", "50"))


def telegraf(time, name, node, value):
    return json.dumps(
        {"name": name, "tags": {"at": f"s{node}"}, "fields": {"value": value}, "timestamp": time}
    )


FORMATS = {
    "line protocol": lambda time, row: [
        "\n".join(f"s{n} value={v} {time}000000000" for n, v in enumerate(row))
    ],
    "Telegraf": lambda time, row: [
        telegraf(time, "air" if n % 2 else "soil", n // 2, v) for n, v in enumerate(row)
    ],
    "SenML": lambda time, row: [json.dumps([{"bt": time, "n": f"s{n}", "v": v} for n, v in enumerate(row)])],
}


@pytest.mark.parametrize("write", FORMATS.values(), ids=FORMATS)
def test_formats_that_name_their_own_series_need_only_an_interval(rig, write):
    values = table(101)
    rig.send([text.encode() for t, row in enumerate(values.tolist()) for text in write(START + t, row)])
    rig.run(recipe=ALIGNED)
    ours, theirs = (
        rig.graphs()[-1],
        rig.file_run([message for _, message in readings(values)], *LONG_FLAGS)[1],
    )
    assert (len(ours.nodes), ours.n_samples, ours.time) == (12, 100, START + 99)
    assert np.sort(ours.adjacency.sum(axis=0)) == pytest.approx(np.sort(theirs.adjacency.sum(axis=0)), 0.01)


@pytest.mark.parametrize("by_key", [False, True])
def test_two_metrics_of_a_node_are_refused_until_both_name_it(rig, by_key):
    rig.send(
        json.dumps({"time": START + t, "node": f"s{n // 2}", "metric": "TP"[n % 2], "value": value}).encode()
        for (t, n), value in np.ndenumerate(table(51))
    )
    with pytest.raises(InputError, match="--node node --node metric"):
        rig.run(recipe=ALIGNED, by_key=by_key, layout=Layout(node="node", values=("value",)))
    rig.run(
        recipe=ALIGNED, by_key=by_key, layout=Layout(node="node", subnodes=("metric",), values=("value",))
    )
    (graph,) = rig.graphs()
    assert (set(graph.nodes), graph.n_samples) == (
        {f"s{n}.{metric}" for n in range(6) for metric in "TP"},
        50,
    )


def test_ids_of_twenty_digits_stay_apart(rig):
    ids = [89011703278520012340 + n for n in range(3)]
    rig.send(
        json.dumps({"time": START + t, "id": ids[n], "value": value}).encode()
        for (t, n), value in np.ndenumerate(table(51, n_nodes=3))
    )
    rig.run(recipe=ALIGNED, layout=Layout(node="id", values=("value",)))
    assert rig.graphs()[0].nodes == tuple(map(str, ids))
