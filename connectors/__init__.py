"""Sources and sinks: files, river streams, Kafka and Spark."""
