import json

import pytest

from streamgl.simulations import Scenario, grid
from tests.support.examples import run_example


@pytest.mark.slow
def test_the_consumer_example_follows_the_services_graphs(rig):
    rig.create()
    rig.send([json.dumps(x).encode() for x, _ in Scenario(grid(3, 4).named("abcdefghijkl")).take(100)])
    rig.run()
    first, second = ({frozenset(edge[:2]) for edge in graph.edges()} for graph in rig.graphs())
    assert run_example("consume_graphs", rig.servers, rig.output).splitlines() == [
        f"50 samples: {len(first)} edges gained, 0 lost",
        f"100 samples: {len(second - first)} edges gained, {len(first - second)} lost",
    ]
