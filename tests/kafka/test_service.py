"""The service on a real broker, when nothing crashes."""

import json
import logging
import time
from datetime import timedelta

import numpy as np
import pytest

from streamgl import GraphLearner, Monitor
from streamgl.connectors.kafka import Cluster, load_networks, produce, read_graphs, read_results
from streamgl.connectors.layout import Layout
from streamgl.connectors.pipeline import Recipe
from streamgl.connectors.service.network import ServedNetwork
from streamgl.simulations import relative_error
from tests.kafka.rig import SLOW_MACHINE
from tests.support.messages import (
    BAD_MESSAGES,
    START,
    assert_same_graphs,
    readings,
    samples,
    table,
    with_bad_messages,
)
from tests.support.service import count
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow

LONG = {"layout": Layout(node="node", values=("value",)), "recipe": Recipe(every=50, interval=1, lateness=0)}
LONG_FLAGS = ("--node", "node", "--value", "value", "--interval", "1s", "--lateness", "0", "--every", "50")


def test_a_new_service_waits_for_its_topic_and_gives_the_graphs_of_a_file_run(rig, caplog):
    caplog.set_level(logging.INFO, "streamgl.kafka")
    messages = samples(table(400))
    with rig.running() as (service, _):
        wait_until(lambda: "waiting for topic" in caplog.text)
        rig.create(partitions=3)
        assert produce(messages, rig.input, rig.cluster) == 400
        wait_until(lambda: count(service, "samples_total") == 400)
    assert_same_graphs(rig.graphs(), rig.file_run(messages, "--every", "50"))
    assert [(m["epoch"], m["sequence"], m["time"]) for m in rig.messages()] == [
        (1, n, None) for n in range(1, 9)
    ]
    committed = rig.admin.list_group_offsets(service.config.group_id)[service.config.group_id]
    assert sum(entry.offset for entry in committed.values()) == 400


def test_bad_messages_become_dead_letters_and_change_nothing(rig):
    messages = samples(table(300))
    oversized = b'{"s0": 1.0' + b" " * 2_000_000 + b"}"
    crowd = json.dumps({f"intruder{n}": n for n in range(6000)}).encode()
    long_name = json.dumps({"x" * 2000: 1.0}).encode()
    mixed = with_bad_messages(messages)
    mixed[100:100] = [oversized, crowd, long_name]
    rig.create(max_message_bytes=5_000_000)
    rig.send(mixed, max_request_size=5_000_000)
    service = rig.run(dead_letter=rig.dead_letter)

    assert_same_graphs(rig.graphs(), rig.file_run(messages, "--every", "50"))
    letters = [(dict(record.headers), record.value) for record in rig.records(rig.dead_letter)]
    offsets = sorted(int(headers["streamgl.offset"]) for headers, _ in letters)
    assert offsets == [offset for offset, message in enumerate(mixed) if message not in messages]
    for headers, value in letters:
        assert headers["streamgl.reason"]
        assert (mixed[int(headers["streamgl.offset"])] or b"").startswith(value)
    kinds = {kind: count(service, "rejects_total", kind=kind) for kind in ("tombstone", "oversized", "limit")}
    assert kinds == {"tombstone": 2, "oversized": 1, "limit": 2}
    assert count(service, "rejects_total", kind="invalid") == len(BAD_MESSAGES) - 1


@pytest.mark.parametrize("interval", [None, 1])
def test_a_message_that_the_learner_has_no_memory_for_is_skipped(rig, monkeypatch, interval):
    monkeypatch.setattr("streamgl.inputs.limits._free_memory", lambda: 0)
    messages = samples(table(101), timed=True)
    crowd = json.dumps({"time": START + 60} | {f"intruder{n}": n for n in range(20_000)}).encode()
    rig.send([*messages[:60], crowd, *messages[60:]])
    service = rig.run(max_nodes=10**6, recipe=Recipe(every=50, interval=interval, lateness=interval and 0))
    assert count(service, "rejects_total", kind="limit") == 1
    assert_same_graphs(rig.graphs(), rig.file_run(messages, "--every", "50")[:2])


def test_a_backlog_on_one_partition_makes_nothing_late_and_an_idle_one_stalls_nothing(rig):
    cells = readings(table(1501))
    rig.create(partitions=4)
    for partition, nodes in enumerate([range(10), [10], [11]]):
        rig.send([message for node, message in cells if node in nodes], partition=partition)
    small_fetches = Cluster(rig.servers, max_partition_fetch_bytes=70_000, **SLOW_MACHINE)
    service = rig.run(cluster=small_fetches, partition_wait=0.1, **LONG)

    assert count(service, "rejects_total", kind="late") == 0
    assert_same_graphs(rig.graphs(), rig.file_run([message for _, message in cells], *LONG_FLAGS)[:30])


def test_open_intervals_survive_a_restart_and_late_readings_are_counted(rig):
    messages = [message for _, message in readings(table(201))]
    rig.send(messages[:1205])
    rig.run(**LONG)
    rig.send([*messages[1205:], messages[0]])
    assert count(rig.run(**LONG), "rejects_total", kind="late") == 1
    assert_same_graphs(rig.graphs(), rig.file_run(messages, *LONG_FLAGS)[:4])


def test_whole_samples_spread_over_partitions_are_decoded_once_and_learned_in_order(rig, monkeypatch):
    decoded, decode = [], ServedNetwork.decode
    monkeypatch.setattr(ServedNetwork, "decode", lambda own, lot: decoded.extend(lot) or decode(own, lot))
    messages = samples(table(600), timed=True)
    rig.create(partitions=3)
    for partition in range(3):
        rig.send(with_bad_messages(messages[partition::3]), partition=partition)
    service = rig.run(partition_wait=0.1, recipe=Recipe({"half_life": 30}, every=timedelta(minutes=1)))
    assert len(decoded) == count(service, "messages_total") == 618
    assert sum(count(service, "rejects_total", kind=kind) for kind in ("tombstone", "invalid")) == 18
    expected = rig.file_run(messages, "--every", "1m", "--half-life", "30")[
        :-1
    ]  # a file ends its last minute
    assert_same_graphs(rig.graphs(), expected)
    assert rig.graphs()[0].time == START + 59


def test_messages_without_a_time_take_their_records(rig):
    with rig.producer() as producer:
        for second, message in enumerate(samples(table(130))):
            producer.send(rig.input, message, b"k", timestamp_ms=(START + second) * 1000)
    rig.run(recipe=Recipe(every=timedelta(minutes=1)))
    assert [(graph.n_samples, graph.time) for graph in rig.graphs()] == [(60, START + 59), (120, START + 119)]


def test_each_key_is_a_network_up_to_a_limit(rig):
    streams = {
        key: samples(table(150, seed=seed)) for seed, key in enumerate([b"north", b"\xff../south", b"east"])
    }
    rig.send([b"junk"], key=b"nothing but junk")
    rig.send([streams[b"north"][0]], key=None)
    rig.send_each([(key, None, stream[row]) for row in range(150) for key, stream in streams.items()])
    service = rig.run(by_key=True, max_networks=2)

    assert rig.saved_samples() == {"north": 150, "\\xff../south": 150}
    assert [count(service, "rejects_total", kind=kind) for kind in ("limit", "invalid")] == [150, 2]
    assert_same_graphs(rig.graphs("north"), rig.file_run(streams[b"north"], "--every", "50"))
    assert {record.key for record in rig.records(rig.output)} == {b"north", b"\xff../south"}


@pytest.mark.parametrize("changes_only", [False, True])
def test_graphs_larger_than_a_message_arrive(rig, changes_only):
    messages = samples(table(200, n_nodes=80))
    rig.create(rig.output, max_message_bytes=3000)
    rig.send(messages)
    rig.run(changes_only=changes_only, min_change=0)
    assert all(message["parts"] > 1 for message in rig.messages())
    assert any(message["type"] == "graph_changes" for message in rig.messages()) == changes_only
    assert_same_graphs(rig.graphs(), rig.file_run(messages, "--every", "50"))


def test_aborted_transactions_and_their_markers_are_passed_over(rig):
    messages = samples(table(200))
    rig.create()
    with rig.producer(transactional_id=rig.input) as producer:
        producer.init_transactions()
        for start in range(0, 200, 100):
            for batch, finish in [
                (messages[start : start + 100], producer.commit_transaction),
                (samples(table(30, seed=9)), producer.abort_transaction),
            ]:
                producer.begin_transaction()
                for message in batch:
                    producer.send(rig.input, message)
                producer.flush()
                finish()
    rig.run()
    assert_same_graphs(rig.graphs(), rig.file_run(messages, "--every", "50"))


def test_gaps_left_by_compaction_are_no_loss(rig):
    messages = samples(table(151))
    rig.create(cleanup_policy="compact", segment_ms=100, min_cleanable_dirty_ratio=0.01)
    rig.send_each([(b"%d" % row, None, message) for row, message in enumerate(messages[:50])])
    rig.run()
    rig.send(samples(table(40, seed=9)), key=b"50")
    rig.send_each([(b"%d" % row, None, messages[row]) for row in range(50, 150)])
    time.sleep(0.2)  # the next message then starts a segment, and the cleaner may have the last
    rig.send(messages[150:], key=b"150")
    wait_until(lambda: len(rig.records(rig.input)) == 151)
    rig.run()
    assert_same_graphs(rig.graphs(), rig.file_run(messages, "--every", "50")[:3])


def test_every_compression_is_read(rig):
    messages = samples(table(200))
    for start, codec in zip(range(0, 200, 50), ["gzip", "snappy", "lz4", "zstd"], strict=True):
        rig.send(messages[start : start + 50], compression_type=codec)
    rig.run()
    assert rig.saved_samples() == {rig.input: 200}


def test_a_partition_added_later_is_read_from_its_start(rig):
    messages = samples(table(200))
    rig.send(messages[:100])
    with rig.running(partition_wait=0.1):
        wait_until(lambda: rig.saved_samples() == {rig.input: 100})
        rig.add_partition()
        rig.send(messages[100:], partition=1)
        wait_until(lambda: rig.saved_samples() == {rig.input: 200})
    assert_same_graphs(rig.graphs(), rig.file_run(messages, "--every", "50"))


def test_a_group_that_notices_a_new_partition_by_itself_finishes_joining(rig, monkeypatch):
    monkeypatch.setattr("streamgl.connectors.kafka.worker._POLL_MS", 1)  # so that polls end in mid-join
    monkeypatch.setattr("streamgl.connectors.kafka.worker.UPKEEP_SECONDS", 3600)
    rig.send(samples(table(20)), key=b"old")
    cluster = Cluster(rig.servers, metadata_max_age_ms=300, **SLOW_MACHINE)
    with rig.running(cluster=cluster, by_key=True, checkpoint_every=3600) as (service, _):
        wait_until(lambda: count(service, "samples_total") == 20)
        rig.add_partition()
        rig.send(samples(table(30)), key=b"new", partition=1)
        wait_until(lambda: count(service, "samples_total") >= 50 and len(list(rig.state_dir.iterdir())) == 2)
    rig.run(by_key=True)
    assert rig.saved_samples() == {"old": 20, "new": 30}


def test_the_monitor_keeps_its_alarms_across_a_restart(rig):
    values = table(1200, n_nodes=30)
    values[800:1000, 7] += 6 * values[:, 7].std()
    nodes = tuple(f"s{node}" for node in range(30))
    expected = Monitor(GraphLearner()).learn_many(values, None, nodes)
    assert {("sensor_fault", ("s7",)), ("sensor_recovered", ("s7",))} <= {(e.type, e.nodes) for e in expected}

    for stretch in (samples(values)[:900], samples(values)[900:]):
        rig.send(stretch)
        rig.run(recipe=Recipe(monitor={}))
    events = [event for _, event in read_results(rig.output, rig.cluster)]
    assert [(e.type, e.nodes, e.n_samples) for e in events] == [
        (e.type, e.nodes, e.n_samples) for e in expected
    ]
    assert events[0].details.keys() == expected[0].details.keys()
    assert isinstance(load_networks(rig.state_dir)[rig.input].model, Monitor)


def test_a_source_that_stops_raises_stream_silent(rig):
    rig.send(samples(table(30)))
    with rig.running(recipe=Recipe(monitor={}), silence=0.3) as (service, _):
        wait_until(lambda: count(service, "samples_total") == 30)
        wait_until(lambda: any(message["n_samples"] == 30 for message in rig.messages()))
        time.sleep(0.7)
    silences = [event for _, event in read_results(rig.output, rig.cluster) if event.n_samples == 30]
    assert [event.type for event in silences] == ["stream_silent"]


def test_a_reader_can_follow_the_topic(rig):
    values = table(100)
    rig.create(rig.output)
    rig.send(samples(values[:50]))
    with rig.running():
        graphs = read_graphs(rig.output, rig.cluster, follow=True)
        assert next(graphs).n_samples == 50
        rig.send(samples(values[50:]))
        latest = next(graphs)
        graphs.close()
    learner = load_networks(rig.state_dir)[rig.input].learner
    assert (latest.nodes, latest.alpha) == (learner.nodes, learner.graph.alpha)
    assert np.isclose(relative_error(latest, learner.graph), 0)
