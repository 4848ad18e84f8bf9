"""The server, with the test's own thread as the one that learns."""

import shutil
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest
from click.testing import CliRunner
from prometheus_client import CollectorRegistry, Gauge
from prometheus_client.parser import text_string_to_metric_families

from streamgl import Event, GraphLearner, Monitor
from streamgl.cli import main
from streamgl.connectors.blocks import Samples
from streamgl.connectors.pipeline import Pipeline
from streamgl.console import Console, api, metrics, pace, serving
from streamgl.errors import InputError, StreamglError
from tests.support.plant import FAULTY, HOSTILE, NAMES, SILENT, readings, times
from tests.support.prerequisites import unavailable
from tests.support.waiting import PATIENCE, wait_until

EXAMPLES = Path(__file__).parents[2] / "examples"
TOKEN = "correct-horse-battery"
SAMPLES = Samples(tuple(NAMES), readings(), times())


def client(address):
    return httpx.Client(base_url=address, timeout=PATIENCE, trust_env=False)


@pytest.fixture(scope="module")
def server():
    console = Console()
    with serving(console, 0) as address, client(address) as http:
        yield console, http


@pytest.fixture
def console(server):
    yield server[0]
    for name in server[0].networks:
        server[0].drop(name)


@pytest.fixture
def http(server):
    return server[1]


@pytest.fixture(scope="module")
def saved():
    monitor = Monitor()
    monitor.learn_many(SAMPLES.values[:880], SAMPLES.times[:880], NAMES)
    return monitor.to_state()


@pytest.fixture
def pipeline(console, saved):
    pipeline = Pipeline(Monitor.from_state(saved))
    console.watch("", pipeline)
    list(pipeline.feed(SAMPLES[880:]))
    return pipeline


def attend(pipeline):
    with pipeline.acting():
        pass


def act(http, pipeline, action, target):
    with ThreadPoolExecutor() as pool:
        answer = pool.submit(http.post, "/api/actions", json={"action": action, "target": target})
        wait_until(lambda: attend(pipeline) or answer.done())
    return answer.result()


def series(http, name):
    families = text_string_to_metric_families(http.get("/metrics").text)
    samples = (sample for family in families for sample in family.samples if sample.name == name)
    return {tuple(sample.labels.values()): sample.value for sample in samples}


def test_the_documents_describe_the_network(http, pipeline):
    assert http.get("/api/networks").json()["networks"] == [
        {"name": "", "sensors": 25, "samples": 900, "alarms": 2}
    ]
    answer = http.get("/api/overview")
    assert [alarm["nodes"] for alarm in answer.json()["alarms"]] == [[FAULTY], [SILENT]]
    assert http.get("/api/overview", headers={"If-None-Match": answer.headers["ETag"]}).status_code == 304
    assert [spell["end"] for spell in http.get("/api/history").json()["spells"]] == [None, None]
    trace = http.get("/api/sensor", params={"node": HOSTILE[2]}).json()
    assert (trace["observed"], trace["time"]) == (
        SAMPLES.values[880:, 2].tolist(),
        SAMPLES.times[880:].tolist(),
    )
    assert http.get("/api/graph", params={"sample": 890}).json()["sample"] == 890
    assert len(http.get("/api/graph").json()["weights"]) == pipeline.model.graph.n_edges


def test_an_idle_networks_links_are_found_once_a_page_shows_them(http, pipeline):
    http.get("/api/overview")
    attend(pipeline)
    assert pipeline.observers[0].recording.is_behind("links")
    wait_until(lambda: http.get("/api/overview?showing=links") and pipeline.has_actions)
    attend(pipeline)
    assert http.get("/api/links").json()["sample"] == 900


@pytest.mark.usefixtures("pipeline")
@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        ("/api/sensor?node=nobody", 404, "no sensor 'nobody'"),
        ("/api/overview?network=south", 404, "no network 'south'"),
        ("/api/graph?sample=3", 404, "that early"),
        ("/api/graph?sample=soon", 400, "a number"),
        ("/api/actions", 405, "Not Allowed"),
    ],
)
def test_a_bad_question_is_told_why(http, path, status, words):
    answer = http.get(path)
    assert answer.status_code == status
    assert words in answer.json()["error"]


def test_actions_show_at_once_in_the_overview_and_the_metrics(http, pipeline):
    alarmed = {node for (node,), value in series(http, "streamgl_sensor_alarm").items() if value}
    assert alarmed == {FAULTY, SILENT}
    assert series(http, "streamgl_sensor_score") == {
        (node,): score for node, score in pipeline.model.scores.items()
    }
    assert 'streamgl_sensor_alarm{node="s12"} 1.0' in http.get("/metrics").text
    first = http.get("/api/overview").json()["alarms"][0]["id"]
    assert act(http, pipeline, "acknowledge", first).status_code == 200
    assert act(http, pipeline, "mute", SILENT).status_code == 200
    overview = http.get("/api/overview").json()
    assert [(alarm["id"], alarm["acknowledged"]) for alarm in overview["alarms"]] == [(first, True)]
    assert [sensor["node"] for sensor in overview["sensors"] if sensor["muted"]] == [SILENT]
    assert series(http, "streamgl_sensor_acknowledged") == {(FAULTY,): 1}
    assert act(http, pipeline, "replace", FAULTY).status_code == 200
    assert not any(series(http, "streamgl_sensor_alarm").values())
    assert all(spell["end"] for spell in http.get("/api/history").json()["spells"])


@pytest.mark.parametrize(
    ("action", "target"),
    [
        ("mute", "nobody"),
        ("acknowledge", 99),
        ("acknowledge", "x"),
        ("burn", FAULTY),
        ("sensitivity", 3),
        ("mute", [1]),
    ],
)
def test_a_bad_action_is_refused_and_changes_nothing(http, pipeline, action, target):
    before = pipeline.model.standing
    assert act(http, pipeline, action, target).status_code == 400
    assert pipeline.model.standing == before


@pytest.mark.usefixtures("pipeline")
@pytest.mark.parametrize(
    ("body", "kind", "status"),
    [(b"{}", "text/plain", 415), (b"{", "application/json", 400), (b" " * 70_000, "application/json", 413)],
    ids=["text", "cut short", "too long"],
)
def test_an_action_must_be_a_little_json(http, body, kind, status):
    assert http.post("/api/actions", content=body, headers={"Content-Type": kind}).status_code == status


def test_an_action_that_waits_too_long_is_withdrawn(http, pipeline, monkeypatch):
    monkeypatch.setattr(api, "ACTION_SECONDS", 0.01)
    assert http.post("/api/actions", json={"action": "mute", "target": FAULTY}).status_code == 503
    attend(pipeline)
    assert not pipeline.model.muted


def test_a_silent_stream_shows_until_the_next_sample(http, pipeline):
    pipeline.announce([Event("stream_silent", (), 900, 1.8e9, {"seconds": 30.0})])
    assert series(http, "streamgl_network_silent") == {(): 1}
    list(pipeline.feed(Samples(SAMPLES.nodes, SAMPLES.values[-1:], SAMPLES.times[-1:] + 60)))
    assert series(http, "streamgl_network_silent") == {(): 0}


@pytest.mark.usefixtures("pipeline")
def test_the_limit_on_series_keeps_the_sensors_in_alarm(http, monkeypatch):
    monkeypatch.setattr(metrics, "MAX_SENSORS", 3)
    assert series(http, "streamgl_sensor_alarm") == {(FAULTY,): 1, (SILENT,): 1, (NAMES[0],): 0}
    assert series(http, "streamgl_omitted") == {("sensors",): 22, ("networks",): 0}


def test_many_networks_share_the_memory_and_may_come_and_go(http, console):
    pipelines = [Pipeline(GraphLearner()) for _ in range(400)]
    for number, pipeline in enumerate(pipelines):
        console.watch(f"plant {number}", pipeline)
    list(pipelines[7].feed(SAMPLES))
    assert len(http.get("/api/sensor", params={"network": "plant 7", "node": FAULTY}).json()["sample"]) <= 100
    assert len(http.get("/api/overview", params={"network": "plant 7"}).json()["frames"]["graph"]) <= 3
    assert "/api/networks" in http.get("/api/overview").json()["error"]
    answer = http.post("/api/actions?network=plant 7", json={"action": "mute", "target": FAULTY})
    assert "without a monitor" in answer.json()["error"]
    console.drop("plant 7")
    assert http.get("/api/overview", params={"network": "plant 7"}).status_code == 404
    assert pipelines[7].observers == []


def test_browsers_that_stall_or_vanish_hold_up_nobody(http, pipeline):
    links = [socket.create_connection((http.base_url.host, http.base_url.port)) for _ in range(3)]
    links[0].sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n" * 200)  # and never reads
    links[1].sendall(b"GET /api/overview HTTP/1.1\r\nHo")
    head = (
        "POST /api/actions HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: 9"
    )
    links[2].sendall(f"{head}\r\n\r\n{{".encode())
    links.pop().close()
    list(pipeline.feed(Samples(SAMPLES.nodes, SAMPLES.values[-50:], SAMPLES.times[-50:] + 3000)))
    wait_until(lambda: http.get("/api/overview").json()["sample"] == 950)
    for link in links:
        link.close()


@pytest.mark.parametrize(
    ("path", "headers", "status"),
    [
        ("/api/networks", {"Host": "localhost:9000", "Origin": "http://localhost:9000"}, 200),
        ("/api/networks", {"Host": "[::1]:9000", "Sec-Fetch-Site": "same-origin"}, 200),
        ("/api/networks", {"Origin": "https://proxy.example", "Sec-Fetch-Site": "same-origin"}, 200),
        ("/", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}, 200),  # a link in an alert
        ("/", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "iframe"}, 403),
        ("/", {"Host": "plant.example"}, 403),
        ("/metrics", {"Host": "127.0.0.1.plant.example:80"}, 403),
        ("/api/networks", {"Origin": "http://plant.example"}, 403),
        ("/api/networks", {"Origin": "http://127.0.0.1:1"}, 403),
        ("/api/networks", {"Origin": "null"}, 403),
        ("/api/networks", {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "document"}, 403),
    ],
)
def test_other_host_names_and_other_sites_are_refused(http, path, headers, status):
    assert http.get(path, headers=headers).status_code == status
    if status == 403 and path != "/":
        assert http.post("/api/actions", json={}, headers=headers).status_code == 403


def test_a_token_guards_all_data_and_a_services_metrics_and_health_are_served():
    registry, answers = CollectorRegistry(), [True, False]
    Gauge("streamgl_lag", "Offsets", registry=registry).set(3)
    with serving(Console(), 0, token=TOKEN, registry=registry, healthy=answers.pop) as at, client(at) as http:
        assert [http.get(path).status_code for path in ("/", "/healthz", "/healthz")] == [200, 503, 200]
        for wrong in {}, {"Authorization": f"Bearer {TOKEN}x"}, {"Authorization": "Bearer é".encode()}:
            assert {http.get(path, headers=wrong).status_code for path in ("/metrics", "/api/networks")} == {
                401
            }
        http.headers.update({"Authorization": f"Bearer {TOKEN}", "Host": "plant.example"})
        assert series(http, "streamgl_lag") == {(): 3}


@pytest.mark.parametrize("host", ["0.0.0.0", "", "::", "192.0.2.1", "plant.example"])
@pytest.mark.parametrize("token", [None, "short"])
def test_it_will_not_listen_elsewhere_without_a_good_token(host, token, monkeypatch):
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: pytest.fail("it tried to listen"))
    with pytest.raises(InputError, match="STREAMGL_TOKEN"), serving(Console(), 0, host, token):
        pass
    result = CliRunner(env={"STREAMGL_TOKEN": token}).invoke(
        main, ["demo", "--serve", "0", "--serve-host", host]
    )
    assert (result.exit_code, "STREAMGL_TOKEN" in result.stderr) == (1, True)


def test_a_port_that_is_taken_is_named(http):
    port = http.base_url.port
    with (
        pytest.raises(StreamglError, match=f"127.0.0.1:{port}: Address already in use"),
        serving(Console(), port),
    ):
        pass


@pytest.mark.slow
@pytest.mark.usefixtures("pipeline")
def test_promtool_accepts_the_metrics_and_the_example_rules(http):
    promtool = shutil.which("promtool") or unavailable("this needs promtool on PATH")
    exposed = http.get("/metrics").text
    subprocess.run([promtool, "check", "metrics"], input=exposed, text=True, check=True)
    subprocess.run([promtool, "test", "rules", EXAMPLES / "alerts_test.yml"], check=True)
    used = {word for word in (EXAMPLES / "alerts.yml").read_text().split() if word.startswith("streamgl_")}
    assert used
    assert all(f"\n{name}" in exposed for name in used - {"streamgl_connected"})  # a service's own


def test_recurring_work_spends_its_credit_and_then_keeps_to_its_share(monkeypatch):
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now, thread_time=lambda: clock.now)
    monkeypatch.setattr(pace, "time", clock)
    job, turns = pace.Pace(share=0.02, credit=1.0), 0
    while clock.now < 500:
        if job.is_due:
            with job.working():
                clock.now += 0.1 if turns else 20  # the first compiles
            turns += 1
        clock.now += 0.01
    assert 0.1 * turns == pytest.approx(1.0 + 0.02 * 480, abs=0.3)
