"""Learn graphs from a Kafka topic, and read them back from another."""

from streamgl.connectors.kafka.cluster import Cluster
from streamgl.connectors.kafka.config import ServiceConfig
from streamgl.connectors.kafka.output_topic import produce
from streamgl.connectors.kafka.reader import read_graphs, read_results
from streamgl.connectors.kafka.service import Service
from streamgl.connectors.service.assembler import Assembler
from streamgl.connectors.service.checkpoints import load_networks
from streamgl.connectors.service.errors import BrokerError, DataLossError, SupersededError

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
