"""Avro's types and framings, and the answers of a registry that the real one in tests/kafka cannot give."""

import base64
import io
import json
import random
import threading
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, HTTPServer

import fastavro
import pytest

from streamgl.connectors.messages.avro import RegisteredSchemas, SchemaFile
from streamgl.connectors.messages.registry import Registry, RegistryError
from streamgl.errors import InputError

AIR = {"type": "record", "name": "plant.Air", "fields": [{"name": "warm", "type": ["null", "double"]}]}


def record_of(**fields):
    return {
        "type": "record",
        "name": "Reading",
        "fields": [{"name": k, "type": v} for k, v in fields.items()],
    }


def written(schema, record):
    fastavro.schemaless_writer(stream := io.BytesIO(), schema, record)
    return stream.getvalue()


def schema_file(folder, schema):
    (folder / "schema.json").write_text(json.dumps(schema))
    return SchemaFile(folder / "schema.json")


@pytest.mark.parametrize("header", [b"", b"\0\0\0\0\1", b"\xc3\x01" + bytes(8)])
def test_avros_types_become_json_under_each_framing(tmp_path, header):
    price = {"type": "bytes", "logicalType": "decimal", "precision": 4, "scale": 2}
    time = {"type": "long", "logicalType": "timestamp-micros"}
    schema = record_of(air=AIR, price=price, time=time, raw="bytes")
    body = written(
        schema, {"air": {"warm": None}, "price": Decimal("12.50"), "time": 1_500_000, "raw": b"\xff"}
    )
    assert body[0] == 0  # as a frame begins
    assert json.loads(schema_file(tmp_path, schema).to_json(header + body)) == {
        "air": {"warm": None},
        "price": 12.5,
        "time": "1970-01-01T00:00:01.500000+00:00",
        "raw": "0xff",
    }


def test_a_file_does_not_stand_in_for_a_second_schema(tmp_path):
    reader, body = schema_file(tmp_path, AIR), written(AIR, {"warm": 1.0})
    reader.to_json(b"\0\0\0\0\1" + body)
    with pytest.raises(ValueError, match="another schema"):
        reader.to_json(b"\0\0\0\0\2" + body)


def test_any_bytes_give_json_or_a_reason(tmp_path):
    reader = schema_file(tmp_path, record_of(name="string", all={"type": "array", "items": AIR}))
    chance, refused = random.Random(0), 0
    for _ in range(2000):
        try:
            json.loads(reader.to_json(chance.randbytes(chance.randrange(1, 30))))
        except ValueError as error:
            refused += "Avro" in str(error)
    assert refused > 1900


def test_a_file_may_be_a_json_schema_and_must_be_some_schema(tmp_path):
    assert schema_file(tmp_path, {"type": "object"}).to_json(b"\0\0\0\0\1{}") == b"{}"
    with pytest.raises(InputError, match=r"schema\.json: not an Avro schema"):
        schema_file(tmp_path, {"type": "recrod"})


@pytest.fixture
def stand_in():
    """A registry written from the API's documentation, with a login. Its answers are set by path."""
    answers = {}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, body = answers.get(self.path, (404, {"error_code": 40403}))
            if self.headers["Authorization"] != "Basic " + base64.b64encode(b"key:secret").decode():
                status, body = 401, {"error_code": 401}
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}", answers
        server.shutdown()


def test_logins_references_failures_and_a_replica_that_lags(stand_in, monkeypatch):
    url, answers = stand_in
    with pytest.raises(RegistryError, match="HTTP 401; check STREAMGL_REGISTRY_USERNAME"):
        Registry(url).by_id(1)
    monkeypatch.setenv("STREAMGL_REGISTRY_USERNAME", "key")
    monkeypatch.setenv("STREAMGL_REGISTRY_PASSWORD", "secret")
    monkeypatch.setattr("streamgl.connectors.messages.avro._RETRY_SECONDS", 0)
    monkeypatch.setattr("streamgl.connectors.messages.avro._ASKING_SECONDS", 3600)
    schemas = RegisteredSchemas(Registry(url))
    message = b"\0\0\0\0\1" + written(record_of(air=AIR), {"air": {"warm": 21.5}})
    schemas.want([message, None, b"{}"])
    assert not schemas.fetch()
    reference = {"name": "plant.Air", "subject": "air/value", "version": 3}
    answers["/schemas/ids/1"] = (
        200,
        {"schema": json.dumps(record_of(air="plant.Air")), "references": [reference]},
    )
    answers["/subjects/air%2Fvalue/versions/3"] = 500, {"error_code": 50001}
    with pytest.raises(RegistryError, match="HTTP 500"):
        schemas.fetch()
    answers["/subjects/air%2Fvalue/versions/3"] = 200, {"schema": json.dumps(AIR)}
    assert schemas.fetch()
    assert schemas.to_json(message) == b'{"air":{"warm":21.5}}'


@pytest.mark.parametrize("url", ["file:///etc", "registry:8081", "http://key:hunter2@127.0.0.1"])
def test_only_a_plain_web_address_names_a_registry(url):
    with pytest.raises(InputError, match="--schema-registry") as caught:
        Registry(url)
    assert "hunter2" not in str(caught.value)
