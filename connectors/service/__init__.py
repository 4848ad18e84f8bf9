"""What the Kafka and MQTT services share: records in, numbered messages out, and checkpoints between."""
