"""What the tests of both services share, and a service's networks with no broker behind them."""

import logging

from streamgl.connectors.service.assembler import Assembler
from streamgl.connectors.service.config import CommonConfig
from streamgl.connectors.service.journal import Journal
from streamgl.connectors.service.metrics import Metrics
from streamgl.connectors.service.network import Setting
from streamgl.connectors.service.sink import Sink


def count(service, name, **labels):
    return service.metrics.registry.get_sample_value(f"streamgl_{name}", labels) or 0


def assembled(values):
    return [result for _, result in filter(None, map(Assembler().add, values))]


class ListOutbox(list):
    """Keeps the values that it is sent."""

    capacity = 1_000_000

    def send(self, key, value, headers=()):
        self.append(value)

    def unacknowledged(self, timeout=0):
        return 0


def setting_for(output, epoch=1, **options):
    sink = Sink(output, None, Metrics(), Journal(logging.getLogger("streamgl.kafka")))
    return Setting(CommonConfig("in", "out", "unused", **options), sink, epoch)
