"""What the service makes of topics and payloads, on a real Mosquitto."""

import json

import numpy as np
import pytest

from streamgl.connectors.layout import Layout
from streamgl.connectors.mqtt import load_networks
from streamgl.connectors.pipeline import Recipe
from streamgl.errors import CheckpointError
from tests.support.messages import (
    BAD_MESSAGES,
    START,
    assert_same_graphs,
    file_run,
    readings,
    samples,
    table,
    with_bad_messages,
)
from tests.support.service import console_of, count
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow

ALIGNED = Recipe(every=50, interval=1, lateness=0)


@pytest.mark.parametrize("qos", [0, 1, 2])
def test_samples_give_the_graphs_of_a_file_and_bad_messages_become_dead_letters(plant, qos):
    messages = samples(table(300))
    with plant.running(dead_letter="dead"):
        plant.publish(with_bad_messages(messages), qos=qos)
        assert_same_graphs(plant.results(6), file_run(plant.folder, messages, "--every", "50"))
    assert plant.saved_samples() == {"samples": 300}
    letters = [message for message in plant.heard if message.topic == "dead"]
    assert [letter.payload for letter in letters] == [bad or b"" for bad in [*BAD_MESSAGES, None]]
    facts = dict(letters[2].properties.UserProperty)
    assert (facts["streamgl.kind"], facts["streamgl.topic"]) == ("invalid", "samples")


@pytest.mark.parametrize("named_by", ["topic", "field"])
def test_topic_levels_or_payload_fields_name_the_nodes(plant, named_by):
    values = table(101)
    cells = [message for _, message in readings(values)]
    if named_by == "topic":
        layout = Layout()
        sent = [
            (f"plant/s{n}/state", json.dumps({"time": START + t, "value": v}))
            for (t, n), v in np.ndenumerate(values)
        ]
    else:
        layout, sent = (
            Layout(node="node"),
            [(f"plant/gateway{node % 2}/state", m) for node, m in readings(values)],
        )
    with plant.running("plant/+/state", recipe=ALIGNED, layout=layout):
        plant.publish(sent)
        graphs = plant.results(2)
    flags = ("--node", "node", "--value", "value", "--interval", "1s", "--every", "50")
    assert_same_graphs(graphs, file_run(plant.folder, cells, *flags)[:2])


@pytest.mark.parametrize(
    ("payloads", "nodes"),
    [
        (
            {"roof/t": "21.5", "hall/t": ' "20,5" ', "door/open": "ON"},
            {"roof/t": 21.5, "hall/t": 20.5, "door/open": 1},
        ),
        (
            {"roof": '{"t": 21.5, "rh": 40, "model": "x1"}', "hall": "19"},
            {"roof.t": 21.5, "roof.rh": 40, "hall": 19},
        ),
        (
            {"roof": '[{"n": "t", "v": 21.5}]', "hall": '[{"n": "t", "v": 19}]'},
            {"roof.t": 21.5, "hall.t": 19},
        ),
        ({"roof": "air t=21.5", "hall": "air t=19"}, {"roof.air.t": 21.5, "hall.air.t": 19}),
    ],
    ids=["bare", "objects", "SenML", "line protocol"],
)
def test_devices_on_different_topics_are_never_pooled(plant, payloads, nodes):
    with plant.running("home/#", recipe=Recipe(every=1, interval=3600)) as service:
        plant.publish(
            [("home/roof/status", "online"), *((f"home/{t}", text) for t, text in payloads.items())]
        )
        wait_until(lambda: count(service, "messages_total") == len(payloads) + 1)
    aligner = load_networks(plant.state_dir)["home/#"].aligner
    aligner.close()
    taken = aligner.take()
    assert dict(zip(taken.nodes, np.nanmax(taken.values, axis=0), strict=True)) == nodes


def test_a_level_can_name_the_network(plant):
    streams = {name: samples(table(100, seed=seed)) for seed, name in enumerate(["north", "süd"])}
    with plant.running("site/{network}/samples"):
        plant.publish(
            [(f"site/{name}/samples", own[row]) for row in range(100) for name, own in streams.items()]
        )
        for name, own in streams.items():
            assert_same_graphs(
                plant.results(2, f"graphs/{name}"), file_run(plant.folder, own, "--every", "50")
            )


def test_a_retained_message_is_a_reading_only_when_it_is_published(plant):
    stale, *fresh = samples(table(4))
    plant.publish([stale], retain=True)
    for message in fresh:
        with plant.running() as service:
            plant.publish([message], retain=True)
            wait_until(lambda service=service: count(service, "samples_total"))
    assert plant.saved_samples() == {"samples": 3}


def test_the_service_does_not_hear_its_own_output(plant):
    with plant.running("#", layout=Layout(ignore=("topic",)), dead_letter="dead") as service:
        plant.publish([b"junk", *samples(table(100))])
        plant.results(2)
    assert count(service, "messages_total") == 101


def test_graphs_larger_than_the_brokers_packets_arrive(make_plant):
    plant, messages = make_plant("max_packet_size 4000"), samples(table(100, n_nodes=80))
    with plant.running():
        plant.publish(messages)
        assert_same_graphs(plant.results(2), file_run(plant.folder, messages, "--every", "50"))
    assert all(message["parts"] > 1 for message in plant.messages())


def test_other_topics_can_be_given_until_something_is_learned(plant):
    with plant.running("sampels"):
        pass
    with plant.running("samples") as service:
        plant.publish([("sampels", b"junk"), *samples(table(10))])
        wait_until(lambda: count(service, "samples_total") == 10)
        with pytest.raises(CheckpointError, match="in use by another run"):
            plant.service().run()
    assert count(service, "messages_total") == 10
    with pytest.raises(CheckpointError, match="has learned with --input samples"):
        plant.service("other").run()


def test_the_console_and_the_metrics_share_a_port_and_an_action_survives_a_kill(plant):
    service = plant.spawn("--input", "samples", "--monitor", "--serve", "0", "--checkpoint-every", "1h")
    ask = console_of(service)
    plant.publish(samples(table(150)), qos=0)
    wait_until(lambda: "streamgl_samples_total 150" in ask("/metrics"))
    assert "ok" in ask("/healthz")
    ask("/api/actions", action="mute", target="s5")
    service.kill()
    monitor = load_networks(plant.state_dir)["samples"].model
    assert (monitor.muted, monitor.n_samples) == (("s5",), 150)


def test_links_and_allowed_pairs(plant):
    messages, allowed = samples(table(300)), [(f"s{a}", f"s{b}") for a in range(6) for b in range(a)]
    (path := plant.folder / "pairs.csv").write_text(
        "".join(f"{a},{b}\n" for a, b in [("from", "to"), *allowed])
    )
    flags = ("--links", "--every", "300", "--allow", str(path))
    plant.spawn("--input", "samples", *flags)
    plant.publish(messages)
    ((found,), (expected,)) = plant.results(1), file_run(plant.folder, messages, *flags)
    assert found.edges() == expected.edges()
    assert set() < {(b, a) for a, b, _ in found.edges()} <= {*allowed}
