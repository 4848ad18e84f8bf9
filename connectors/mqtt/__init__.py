"""Learn graphs from MQTT topics, and publish them to another."""

from streamgl.connectors.mqtt.broker import MqttBroker
from streamgl.connectors.mqtt.config import MqttConfig
from streamgl.connectors.mqtt.service import MqttService
from streamgl.connectors.service.assembler import Assembler
from streamgl.connectors.service.checkpoints import load_networks
from streamgl.connectors.service.errors import BrokerError

__all__ = ["Assembler", "BrokerError", "MqttBroker", "MqttConfig", "MqttService", "load_networks"]
