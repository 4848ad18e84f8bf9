"""A service's networks, with no broker."""

import json
import time

import pytest

from streamgl import checkpoint
from streamgl.connectors.pipeline import Recipe
from streamgl.connectors.service.networks import NetworkSet
from streamgl.connectors.service.records import Record
from tests.support.messages import START, samples, table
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
