"""A service's networks, with no broker."""

import json
import random
import time
from datetime import timedelta

import numpy as np
import pytest

from streamgl import checkpoint
from streamgl.connectors.layout import Layout
from streamgl.connectors.pipeline import Recipe
from streamgl.connectors.service.networks import NetworkSet
from streamgl.connectors.service.records import Record
from tests.support.messages import START, readings, samples, table
from tests.support.service import ListOutbox, count, setting_for

DAY = 86_400
MESSAGES = samples(table(10, n_nodes=4))


def records(key, second, messages=MESSAGES):
    return [Record("in", key.encode(), message, int((START + second) * 1000)) for message in messages]


def sizes(networks):
    return {network.name: network.pipeline.model.n_samples for network in networks.by_key.values()}


def reloaded(networks, setting):
    return NetworkSet.from_state(checkpoint.loads(checkpoint.dumps(networks.to_state())), setting)


@pytest.mark.parametrize("lot", [1, 7, 20])
def test_keys_that_come_and_go_never_fill_the_limit(lot):
    setting = setting_for(ListOutbox(), by_key=True, max_networks=3)
    networks = NetworkSet(setting)
    stream = [r for day in range(20) for key in (f"van{day}", "depot") for r in records(key, day * DAY)]
    for start in range(0, len(stream), lot):
        networks.feed(stream[start : start + lot])
        networks = reloaded(networks, setting) if start % 100 < lot else networks
    assert sizes(networks) == {"depot": 200, "van18": 10, "van19": 10}
    assert (
        count(setting.sink, "rejects_total", kind="limit"),
        count(setting.sink, "networks_expired_total"),
    ) == (0, 18)


def test_by_default_a_network_is_kept_until_it_is_long_idle_and_its_place_is_needed():
    setting = setting_for(ListOutbox(), by_key=True, max_networks=2)
    networks = NetworkSet(setting)
    for key, second in [("a", 0), ("b", 60), ("c", DAY / 2), ("b", 30 * DAY)]:
        networks.feed(records(key, second))
        networks.tend(has_caught_up=True)
    networks.feed(records("junk", 30 * DAY, [b"junk"]))
    assert sizes(networks) == {"a": 10, "b": 20}
    assert count(setting.sink, "rejects_total", kind="limit") == 10


def test_a_network_that_expired_begins_a_new_history(caplog):
    output = ListOutbox()
    setting = setting_for(output, by_key=True, expire_after=3600, recipe=Recipe(every=10))
    networks = NetworkSet(setting)
    for key, second in [("a", 0), ("b", 3000), ("b", 4000), ("a", 4100)]:
        networks.feed(records(key, second))
        networks.tend(has_caught_up=True)
    setting.sink.flush()
    first, again = [message for message in map(json.loads, output) if message["network"] == "a"]
    assert sizes(networks) == {"a": 10, "b": 20}
    assert (first["origin"] != again["origin"], again["sequence"]) == (True, 1)
    assert "forgot network 'a', idle for 1:06:40" in caplog.text


def test_one_producers_wrong_clock_makes_nothing_expire():
    networks, now = NetworkSet(setting_for(ListOutbox(), by_key=True, expire_after=3600)), time.time() - START
    for key, second in [("right", now), ("fast", now + 400 * DAY), ("unset", -START)]:
        networks.feed(records(key, second))
        networks.tend(has_caught_up=True)
    assert sizes(networks).keys() == {"right", "fast", "unset"}


def test_what_the_learner_finds_reaches_the_log_once(caplog):
    values = table(1200)
    values[::7, 0], values[:, 1], values[:, 2] = -9999, np.cumsum(5 + values[:, 1].clip(-4, 4)), 20
    networks = NetworkSet(setting_for(ListOutbox()))
    for part in np.split(values, 6):
        networks.feed(records("any", 0, samples(part)))
        networks.tend(has_caught_up=True)
    lines = [record.message for record in caplog.records if record.name == "streamgl.kafka"]
    assert len(lines) == 3
    for line, start in zip(lines, ["took -9999", "learned the increments", "cannot judge 's2'"], strict=True):
        assert line.startswith(f"network 'in': {start}")


ODD_VALUES = [1e308, -1e308, 5e-324, 10**400, float("nan"), float("inf"), -1, 0, "", "x", "1e999", None, True]
ODD_VALUES += [
    [],
    [1],
    {},
    {"a": {"b": 1}},
    "9999-12-31T23:59:59Z",
    "0001-01-01",
    START * 10**9,
    "\0",
    "é" * 2000,
]


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        {"recipe": Recipe(monitor={}, every=3)},
        {"recipe": Recipe({"half_life": timedelta(seconds=50)}, every=timedelta(seconds=5))},
        {"recipe": Recipe({"window": 20}, interval=1, every=3), "by_key": True},
        {"recipe": Recipe(interval=1, every=3), "layout": Layout(node="node")},
    ],
    ids=["monitor", "durations", "aligned", "long"],
)
def test_no_message_stops_the_learning_or_the_checkpoints(options):
    chance, setting = random.Random(0), setting_for(ListOutbox(), **options)
    networks, values = NetworkSet(setting), table(400, n_nodes=5)
    messages = [m for _, m in readings(values)] if "layout" in options else samples(values, timed=True)
    for start in range(0, len(messages), lot := len(messages) // 40):
        odd = json.loads(messages[start])
        odd[chance.choice([*odd, "time", "new", ""])] = chance.choice(ODD_VALUES)
        stamp = chance.choice([-1, 0, 2**62])
        own = records("k", 0, messages[start : start + lot])
        networks.feed([*own[:5], Record("in", b"k", json.dumps(odd).encode(), stamp), *own[5:]])
        networks.tend(has_caught_up=True)
        networks = reloaded(networks, setting)
    assert sum(sizes(networks).values()) >= 390
    assert networks.only.pipeline.learner.graph.n_edges
