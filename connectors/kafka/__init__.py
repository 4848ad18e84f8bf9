"""Learn graphs from a Kafka topic, and read them back from another."""

from streamgl.connectors.kafka.cluster import BrokerError, Cluster
from streamgl.connectors.kafka.outbox import produce

__all__ = ["BrokerError", "Cluster", "produce"]
