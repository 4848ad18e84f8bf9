"""For a Kafka consumer: print how each graph of `streamgl kafka` differs from the one before.

python examples/consume_graphs.py 127.0.0.1:9092 graphs [--follow]
"""

import sys

from streamgl.connectors.kafka import read_graphs

servers, topic = sys.argv[1:3]

before = set()
for graph in read_graphs(topic, servers, follow="--follow" in sys.argv):
    now = {frozenset((source, target)) for source, target, _ in graph.edges()}
    print(f"{graph.n_samples} samples: {len(now - before)} edges gained, {len(before - now)} lost")
    before = now
