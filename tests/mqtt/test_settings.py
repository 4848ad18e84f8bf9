"""Topic filters, addresses and options, with no broker."""

import pytest

from streamgl.connectors.mqtt import BrokerError, MqttBroker, MqttConfig, MqttService
from streamgl.connectors.mqtt.topics import TopicFilters
from streamgl.errors import InputError
from tests.support.ports import free_port


@pytest.mark.parametrize(
    ("filters", "topic", "names"),
    [
        (["plant/samples"], "plant/samples", (None, "")),
        (["plant/+/temperature"], "plant/roof/temperature", (None, "roof")),
        (["plant/+/temperature"], "plant/roof/humidity", None),
        (["plant/+"], "plant/roof/temperature", None),
        (["plant/#"], "plant/roof/temperature", (None, "roof/temperature")),
        (["plant/roof", "plant/hall"], "plant/hall", (None, "hall")),
        (["north/+/t", "south/+/t"], "south/roof/t", (None, "south/roof")),
        (["{network}/samples"], "north/samples", ("north", "")),
        (["site/+/{network}/#"], "site/roof/north/a/b", ("north", "roof/a/b")),
        (["a/{network}/x", "b/y/{network}"], "b/y/north", ("north", "b/y")),
    ],
)
def test_a_topic_names_its_network_and_device(filters, topic, names):
    assert TopicFilters(filters).read(topic) == names


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"input": "plant/roof+"}, "no topic filter"),
        ({"input": "plant/#/t"}, "no topic filter"),
        ({"input": "plant/{node}"}, "no topic filter"),
        ({"input": "$share/all/plant"}, "shared subscription"),
        ({"input": ("plant/#", "plant/roof")}, "match the same topics"),
        ({"input": ("{network}/a/b", "x/{network}/b")}, "match the same topics"),
        ({"input": ("{network}/a", "b/c")}, "every --input"),
        ({"input": "plant/+"}, "--interval"),
        ({"output": "graphs/#"}, "no wildcard"),
        ({"output": "in"}, "must all differ"),
        ({"input": ("in",), "dead_letter": "in"}, "must all differ"),
        ({"expire_after": 60}, "many networks"),
    ],
)
def test_unusable_options_are_refused_before_connecting(options, complaint):
    with pytest.raises(InputError, match=complaint):
        MqttConfig(**{"input": "in", "output": "out", "state_dir": "state"} | options)


@pytest.mark.parametrize(
    ("address", "options", "complaint"),
    [
        ("ws://127.0.0.1", {}, "HOST:PORT"),
        ("127.0.0.1:port", {}, "HOST:PORT"),
        ("mqtt://plant:hunter2@127.0.0.1", {}, "takes no login"),
        ("127.0.0.1", {"ca_file": __file__}, "mqtts://"),
        ("127.0.0.1", {"password": "hunter2"}, "--username"),
        ("mqtts://127.0.0.1", {"ca_file": __file__}, "cannot be read as PEM"),
    ],
)
def test_a_broker_that_cannot_be_used_as_given_is_refused(address, options, complaint):
    with pytest.raises(InputError, match=complaint) as caught:
        MqttBroker(address, **options)
    assert "hunter2" not in str(caught.value)


def test_no_broker_at_the_start_is_a_clear_error(tmp_path):
    address = f"127.0.0.1:{free_port()}"
    with pytest.raises(BrokerError, match=f"cannot connect to mqtt://{address}: .*refused"):
        MqttService(address, MqttConfig("in", "out", tmp_path)).run()
