"""Learn graphs from a Kafka topic, and read them back from another."""

from streamgl.connectors.kafka.cluster import BrokerError, Cluster
from streamgl.connectors.kafka.config import ServiceConfig
from streamgl.connectors.kafka.outbox import produce
from streamgl.connectors.kafka.reader import Assembler, read_graphs, read_results
from streamgl.connectors.kafka.service import Service, load_networks
from streamgl.connectors.kafka.source import DataLossError
from streamgl.connectors.kafka.store import SupersededError

__all__ = [
    "Assembler",
    "BrokerError",
    "Cluster",
    "DataLossError",
    "Service",
    "ServiceConfig",
    "SupersededError",
    "load_networks",
    "produce",
    "read_graphs",
    "read_results",
]
