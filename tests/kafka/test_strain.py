"""A log that is cut, output that is slow, and messages that Kafka takes but nothing can use."""

import signal
import struct
from contextlib import ExitStack

import pytest
from kafka import KafkaConsumer
from kafka.errors import LogTruncationError
from kafka.protocol.admin import AlterClientQuotasRequest

from streamgl.connectors.kafka import Cluster, DataLossError
from streamgl.connectors.kafka.cluster import ask
from streamgl.connectors.pipeline import Recipe
from streamgl.connectors.service.sink import WINDOW_BYTES
from tests.kafka.broker import Broker, require_java
from tests.kafka.rig import SLOW_MACHINE, Rig
from tests.support.messages import START, samples, table
from tests.support.service import count
from tests.support.waiting import PATIENCE, wait_until

pytestmark = pytest.mark.slow


def cut_log(folder, topic, offset):
    """Take from a stopped broker's files the batches from `offset` on."""
    (segment,) = (folder / "data" / f"{topic}-0").glob("*.log")
    data, at = segment.read_bytes(), 0
    while (header := struct.unpack_from(">qi", data, at))[0] < offset:
        at += 12 + header[1]
    segment.write_bytes(data[:at])


def test_a_log_that_was_cut_and_has_regrown_is_noticed(tmp_path_factory):
    require_java()
    folder, messages = tmp_path_factory.mktemp("broker"), samples(table(200))
    with Broker(folder) as broker, ExitStack() as cleanup:
        rigs = stopped, frozen, whole = [
            Rig(broker.address, tmp_path_factory.mktemp("rig"), cleanup) for _ in range(3)
        ]
        for rig in rigs:
            rig.send(messages[:60])
            rig.send(messages[60:100])
        worker = frozen.spawn("--accept-loss")
        stopped.run()
        whole.run()
        wait_until(lambda: frozen.saved_samples() == {frozen.input: 100})
        worker.send_signal(signal.SIGSTOP)
        broker.stop()
        for rig in (stopped, frozen):
            cut_log(folder, rig.input, 60)
        broker.start()
        for rig in rigs:
            rig.send(messages[100:])
        worker.send_signal(signal.SIGCONT)

        whole.run()  # a new leader alone is no loss
        with pytest.raises(DataLossError, match=r"read up to offset 100, but .* cut it at offset 60"):
            stopped.run()
        stopped.run(accept_loss=True)
        stopped.run()
        wait_until(lambda: frozen.saved_samples() == {frozen.input: 200})
        assert "cut it at offset 60" in worker.log.read_text()
        assert [rig.saved_samples()[rig.input] for rig in rigs] == [200] * 3


@pytest.mark.parametrize("method", ["position", "poll"])
def test_a_truncation_that_the_client_reports_stops_the_service_unless_accepted(rig, monkeypatch, method):
    usual, errors = getattr(KafkaConsumer, method), [LogTruncationError({})] * 2

    def failing(*arguments, **keywords):
        if errors:
            raise errors.pop()
        return usual(*arguments, **keywords)

    monkeypatch.setattr(KafkaConsumer, method, failing)
    rig.send(samples(table(100)))
    with pytest.raises(DataLossError, match="--accept-loss"):
        rig.run()
    rig.run(accept_loss=True)
    assert (errors, rig.saved_samples()) == ([], {rig.input: 100})


def test_slow_output_slows_the_reading_and_checkpoints_go_on(rig):
    quota = ([("client-id", rig.output)], [("producer_byte_rate", 300_000.0, False)])
    ask(rig.admin, None, AlterClientQuotasRequest(entries=[quota], validate_only=False))
    rig.send(samples(table(1500, n_nodes=200)))  # their graphs would take minutes to send
    cluster, saved = Cluster(rig.servers, client_id=rig.output, **SLOW_MACHINE), set()
    with rig.running(cluster=cluster, recipe=Recipe(every=1)) as (service, outcome):
        wait_until(lambda: saved.update(rig.saved_samples().values()) or max(saved, default=0) > 40)
        service.stop()
        outcome.result(PATIENCE)
    learned, graphs = count(service, "samples_total"), rig.records(rig.output)
    assert rig.saved_samples() == {rig.input: learned}
    assert len(graphs) == learned < 1500
    assert sum(len(graph.value) for graph in graphs[max(saved) :]) < 6 * WINDOW_BYTES


def test_a_record_without_a_timestamp_is_rejected_only_if_its_time_is_needed(rig, caplog):
    untimed, timed = samples(table(20)), samples(table(20), timed=True)
    with rig.producer() as producer:
        for message in [*untimed, *timed]:
            producer.send(rig.input, message, b"k", timestamp_ms=-1)
        producer.send(rig.input, untimed[0], b"k", timestamp_ms=(START + 20) * 1000)
    service = rig.run(recipe=Recipe(every=5, interval=1, lateness=0))
    assert (count(service, "rejects_total", kind="invalid"), count(service, "samples_total")) == (20, 20)
    assert "timestamp" in caplog.text


def test_a_bad_message_with_no_key_reaches_a_compacted_dead_letter_topic(rig):
    rig.create(rig.dead_letter, cleanup_policy="compact")
    rig.send([b"junk", b"junk", *samples(table(50))], key=None)
    rig.run(dead_letter=rig.dead_letter)
    letters = rig.records(rig.dead_letter)
    assert [letter.value for letter in letters] == [b"junk"] * 2
    assert letters[0].key != letters[1].key  # or compaction would keep only one
    assert rig.saved_samples() == {rig.input: 50}


def test_names_too_long_for_the_output_topic_stop_only_their_own_network(rig):
    rig.create(rig.output, max_message_bytes=2000)
    rig.create(rig.dead_letter, max_message_bytes=250)
    rig.send([m.replace(b'"s', b'"' + b"s" * 900) for m in samples(table(50))] + [b"junk"], key=b"wordy")
    rig.send(samples(table(50)), key=b"plain")
    service = rig.run(by_key=True, dead_letter=rig.dead_letter)
    assert count(service, "rejects_total", kind="unsendable") == 1
    assert [len(rig.graphs(name)) for name in ("wordy", "plain")] == [0, 1]
