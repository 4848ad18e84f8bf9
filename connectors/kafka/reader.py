"""The output topic, turned back into graphs and events."""

from collections.abc import Iterator
from contextlib import closing

from kafka import TopicPartition

from streamgl.connectors.kafka.cluster import Cluster
from streamgl.connectors.pipeline import Result
from streamgl.connectors.service.assembler import Assembler
from streamgl.connectors.service.errors import BrokerError
from streamgl.graph import Graph
from streamgl.model.links import Links


def read_results(topic: str, cluster: Cluster | str, follow: bool = False) -> "Iterator[tuple[str, Result]]":
    """Each result in `topic` once, with its network's name. `follow` waits for more at the end.

    `cluster` is a `Cluster` or just its address. It is reached when the first result is asked for.

    >>> results = read_results("graphs", "127.0.0.1:9092")
    >>> network, result = next(results)  # doctest: +SKIP
    """
    cluster = Cluster(cluster) if isinstance(cluster, str) else cluster
    assembler = Assembler()
    with closing(cluster.consumer()) as consumer:
        partitions = [TopicPartition(topic, number) for number in consumer.partitions_for_topic(topic)]
        if not partitions:
            raise BrokerError(f"there is no topic {topic!r} at {cluster.bootstrap_servers}")
        consumer.assign(partitions)
        consumer.seek_to_beginning()
        ends = consumer.end_offsets(partitions)
        while follow or any(consumer.position(partition) < end for partition, end in ends.items()):
            for records in consumer.poll(timeout_ms=200).values():
                yield from filter(None, (assembler.add(record.value) for record in records))


def read_graphs(
    topic: str, cluster: Cluster | str, network: str | None = None, follow: bool = False
) -> Iterator[Graph | Links]:
    """The graphs that `read_results(topic, cluster, follow)` finds, of every `network` or of one.

    From a service with `--links`, they are `Links`.

    >>> graphs = read_graphs("graphs", "127.0.0.1:9092", network="north")
    >>> next(graphs).n_samples  # doctest: +SKIP
    100
    """
    for name, result in read_results(topic, cluster, follow):
        if isinstance(result, Graph | Links) and network in (None, name):
            yield result
