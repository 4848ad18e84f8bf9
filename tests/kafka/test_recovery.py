"""Crashes, outages, rebalances and lost state, on a real broker."""

import logging
import random
import shutil
import signal
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from kafka import TopicPartition

from streamgl import GraphLearner
from streamgl.connectors.kafka import BrokerError, Cluster, DataLossError, SupersededError
from streamgl.connectors.pipeline import Recipe
from streamgl.errors import CheckpointError
from tests.kafka.broker import Broker, require_java
from tests.kafka.rig import SLOW_MACHINE, Rig
from tests.support.messages import assert_same_graphs, readings, samples, table, with_bad_messages
from tests.support.service import count
from tests.support.waiting import PATIENCE, wait_until

pytestmark = pytest.mark.slow

QUICK = ("--every", "50", "--checkpoint-every", "200ms")


def output_size(rig):
    return rig.admin.list_partition_offsets({TopicPartition(rig.output, 0): -1}).popitem()[1].offset


def assert_repeats_are_recognisable(messages):
    seen = defaultdict(set)
    for message in messages:
        seen[message["network"], message["sequence"]].add(message["n_samples"])
    assert all(found == {50 * sequence} for (_, sequence), found in seen.items())
    assert len({(m["network"], m["epoch"], m["sequence"]) for m in messages}) == len(messages)


@pytest.mark.parametrize("long", [False, True], ids=["samples", "readings on three partitions"])
def test_repeated_kills_change_nothing(rig, long):
    values, flags = table(1501), QUICK
    if long:
        flags += ("--node", "node", "--value", "value", "--interval", "1s", "--lateness", "0")
        partitions, messages = zip(*((node % 3, message) for node, message in readings(values)), strict=True)
    else:
        partitions, messages = [0] * len(values), samples(values)
    expected = rig.file_run(messages, *flags[:2], *flags[4:])[:30]
    entries = [(b"k", partition, message) for partition, message in zip(partitions, messages, strict=True)]
    entries = [e if isinstance(e, tuple) else (b"k", 0, e) for e in with_bad_messages(entries)]
    rig.create(partitions=3 if long else 1)
    rig.create(rig.output)
    chance = random.Random(0)

    # Input is topped up only while no worker runs, so that a slow machine cannot make any reading late.
    stretch = len(entries) // 5 + 1
    for start in range(0, len(entries), stretch):
        rig.send_each(entries[start : start + stretch])
        written = output_size(rig)
        worker = rig.spawn(*flags, "--changes-only", "--min-change", "0")
        wait_until(lambda written=written: output_size(rig) > written)
        time.sleep(chance.uniform(0, 0.25))
        worker.kill()
        worker.wait()
    assert rig.spawn(*flags, "--exit-at-end").wait(PATIENCE) == 0

    assert_same_graphs(rig.graphs(), expected)
    assert_repeats_are_recognisable(rig.messages())
    assert len({message["epoch"] for message in rig.messages()}) >= 5


def test_a_broker_restart_changes_nothing_in_either_layout(tmp_path_factory):
    require_java()
    messages = samples(table(900))
    with Broker(tmp_path_factory.mktemp("broker")) as broker, ExitStack() as cleanup:
        rigs = [Rig(broker.address, tmp_path_factory.mktemp("rig"), cleanup) for _ in range(2)]
        expected = rigs[0].file_run(messages, "--every", "50")

        def send(start, stop):
            for rig in rigs:
                rig.send(with_bad_messages(messages[start:stop]))

        send(0, 450)
        workers = [rigs[0].spawn(*QUICK), rigs[1].spawn(*QUICK, "--by-key")]
        wait_until(lambda: all(any(rig.saved_samples().values()) for rig in rigs))
        send(450, 600)
        broker.stop()
        wait_until(lambda: "retrying" in workers[0].log.read_text())
        broker.start()
        send(600, 900)
        wait_until(lambda: all([*rig.saved_samples().values()] == [900] for rig in rigs))
        for rig in rigs:
            assert_same_graphs(rig.graphs(), expected)

        broker.stop()
        for worker in workers:
            worker.terminate()
        assert [worker.wait(PATIENCE) for worker in workers] == [0, 0]


def test_workers_join_freeze_and_die_in_a_group(rig):
    streams = {f"site{seed}": samples(table(600, seed=seed)) for seed in range(4)}
    expected = {name: rig.file_run(stream, "--every", "50") for name, stream in streams.items()}
    rig.create(partitions=4)

    def send(start, stop):
        rig.send_each(
            (name.encode(), partition, message)
            for partition, (name, stream) in enumerate(streams.items())
            for message in with_bad_messages(stream[start:stop])
        )

    def spawn():
        return rig.spawn(*QUICK, "--by-key", session_timeout_ms=3000, heartbeat_interval_ms=200)

    def wait_for_samples(n_samples):
        wait_until(lambda: rig.saved_samples() == dict.fromkeys(streams, n_samples))

    def wait_until_shared(*workers):
        def latest(worker):
            return worker.log.read_text().rpartition("assigned partitions ")[2].partition("\n")[0]

        wait_until(lambda: sorted(map(latest, workers)) == ["[0, 1]", "[2, 3]"])

    send(0, 100)
    first = spawn()
    wait_for_samples(100)
    second = spawn()
    with ThreadPoolExecutor(1) as trickle:
        sending = trickle.submit(
            lambda: [send(row, row + 10) or time.sleep(0.1) for row in range(100, 300, 10)]
        )
        wait_until_shared(first, second)
        sending.result()

    first.send_signal(signal.SIGSTOP)
    send(300, 400)
    wait_for_samples(400)
    first.send_signal(signal.SIGCONT)
    wait_until_shared(first, second)

    send(400, 500)
    second.kill()
    send(500, 600)
    wait_for_samples(600)
    first.terminate()
    assert first.wait(PATIENCE) == 0

    for name in streams:
        assert_same_graphs(rig.graphs(name), expected[name])
    assert_repeats_are_recognisable(rig.messages())


def test_slow_solves_cause_no_rebalance_and_a_joining_worker_repeats_nothing(rig, monkeypatch, caplog):
    caplog.set_level(logging.INFO, "streamgl.kafka")
    messages = samples(table(400))
    rig.file_run(messages, "--every", "10")  # compiling must not count as a slow solve
    solve = GraphLearner.graph.fget
    monkeypatch.setattr(GraphLearner, "graph", property(lambda learner: time.sleep(0.1) or solve(learner)))
    rig.create(partitions=2)
    for partition in range(2):
        rig.send(messages, key=b"%d" % partition, partition=partition)
    cluster = Cluster(rig.servers, max_poll_interval_ms=3500, heartbeat_interval_ms=200, **SLOW_MACHINE)
    options = {"cluster": cluster, "by_key": True, "recipe": Recipe(every=10), "checkpoint_every": 60}
    with rig.running(**options) as (first, _):
        wait_until(lambda: count(first, "samples_total") >= 500)  # 5 s of solves, all fetched at once
        assert caplog.text.count("assigned partitions [0, 1]") == 1
        with rig.running(**options) as (second, _):
            wait_until(lambda: count(first, "samples_total") + count(second, "samples_total") >= 800)
    assert len(rig.messages()) == 80


def test_a_second_worker_on_one_network_replaces_the_first(rig):
    messages = samples(table(200))
    rig.send(messages[:100])
    with pytest.raises(SupersededError), rig.running() as (_, first):  # noqa: PT012
        wait_until(lambda: rig.saved_samples() == {rig.input: 100})
        rig.run()
        first.result(PATIENCE)
    rig.send(messages[100:])
    rig.run()
    assert_same_graphs(rig.graphs(), rig.file_run(messages, "--every", "50"))


@pytest.mark.parametrize("by_key", [False, True])
def test_missing_state_is_an_error_until_accepted(rig, by_key):
    rig.send(samples(table(100)))
    rig.run(by_key=by_key)
    shutil.rmtree(rig.state_dir)
    with pytest.raises(DataLossError, match="state is missing"):
        rig.run(by_key=by_key)
    rig.run(by_key=by_key, accept_loss=True)
    assert [graph.n_samples for graph in rig.graphs()] == [50, 100, 50, 100]


def test_expired_offsets_are_an_error_until_accepted(rig, caplog):
    messages = samples(table(200))
    rig.send(messages[:100])
    rig.run()
    rig.send(messages[100:])
    rig.admin.delete_records({TopicPartition(rig.input, 0): 130})
    with pytest.raises(DataLossError, match=r"offsets 100 to 129 of partition 0 .* expired"):
        rig.run()
    rig.run(accept_loss=True)
    assert rig.saved_samples() == {rig.input: 170}
    assert "expired" in caplog.text


def test_a_topic_made_again_is_not_read_from_the_old_offsets(rig):
    messages = samples(table(250))
    rig.send(messages[:100])
    with pytest.raises(DataLossError, match="deleted and made again"), rig.running() as (_, outcome):  # noqa: PT012
        wait_until(lambda: rig.saved_samples() == {rig.input: 100})
        rig.admin.delete_topics([rig.input])
        wait_until(lambda: rig.input not in rig.admin.list_topics())
        rig.send(messages[100:])
        outcome.result(PATIENCE)
    assert rig.saved_samples() == {rig.input: 100}
    rig.run(accept_loss=True)
    assert rig.saved_samples() == {rig.input: 250}


def test_wrong_options_are_refused_without_evicting_the_running_worker(rig):
    rig.send(samples(table(60)))
    with rig.running():
        wait_until(lambda: rig.saved_samples() == {rig.input: 60})
        with pytest.raises(CheckpointError, match="--degree"):
            rig.run(recipe=Recipe({"degree": 3}, every=50))
        with pytest.raises(CheckpointError, match="another service"):
            rig.run(group="other")
        rig.send(samples(table(60)))
        wait_until(lambda: rig.saved_samples() == {rig.input: 120})


def test_output_that_is_not_acknowledged_is_never_checkpointed(rig):
    messages = samples(table(100))
    rig.create(rig.output, message_timestamp_before_max_ms=0, message_timestamp_after_max_ms=0)
    rig.send(messages)
    with pytest.raises(BrokerError, match="Kafka refused"):
        rig.run()
    assert rig.saved_samples()[rig.input] < 50
