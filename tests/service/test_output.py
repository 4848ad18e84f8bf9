"""The messages that a service writes, and reading them back."""

import numpy as np
import pytest

from streamgl import Graph
from streamgl.connectors.service.numbering import WHOLE_EVERY, Numbering, split
from streamgl.monitor.events import Event
from streamgl.simulations import relative_error
from tests.support.service import assembled


def drifting_graphs(count):
    chance = np.random.default_rng(0)
    pairs = [(f"n{a}", f"n{b}") for a in range(15) for b in range(a)]
    weights = chance.normal(size=len(pairs))
    for n_samples in range(1, count + 1):
        weights += 0.02 * chance.normal(size=len(pairs))
        edges = [(*pair, weight) for pair, weight in zip(pairs, weights, strict=True) if weight > 0]
        nodes = [f"n{node}" for node in range(15 + n_samples // 7)]
        yield Graph.from_edges(edges, nodes, error_bound=0.0, n_samples=n_samples)


def written(writer, results, capacity=10**6):
    return [
        part
        for result in results
        for part in split(writer.message(result, getattr(result, "type", None) != "stream_silent"), capacity)
    ]


def test_changes_are_smaller_and_their_bound_covers_what_was_left_out():
    graphs = list(drifting_graphs(60))
    values = written(Numbering("net", 1, min_change=0.1), graphs)
    assert sum(map(len, values)) < 0.6 * sum(map(len, written(Numbering("net", 1), graphs)))
    for found, graph in zip(assembled(values), graphs, strict=True):
        assert found.nodes == graph.nodes
        assert (found.adjacency != 0).toarray().tolist() == (graph.adjacency != 0).toarray().tolist()
        assert relative_error(graph, found) <= found.error_bound * (1 + 1e-9) <= 0.1


def test_a_late_reader_of_changes_starts_at_the_next_whole_graph():
    values = written(Numbering("net", 1, min_change=0), drifting_graphs(WHOLE_EVERY + 2))
    assert [graph.n_samples for graph in assembled(values[5:])] == [WHOLE_EVERY + n for n in range(3)]


@pytest.mark.parametrize("min_change", [None, 0])
def test_repeats_half_written_graphs_and_stale_workers_are_dropped(min_change):
    graphs = list(drifting_graphs(8))
    first = Numbering("net", 1, min_change)
    values = written(first, graphs[:2], 800)
    second = Numbering.from_state(first.to_state(), "net", 2, min_change)
    values += written(first, graphs[2:5], 800)[:-1]
    replay = written(second, graphs[2:], 800)
    values += [replay[0], *written(first, graphs[5:], 800), None, b"[]", b"other", *replay[1:]]
    assert max(len(value or b"") for value in values) <= 800
    assert [graph.edges() for graph in assembled(values)] == [graph.edges() for graph in graphs]


def test_events_keep_their_details_and_silence_is_never_taken_for_a_repeat():
    fault = Event("sensor_fault", ("a",), 7, 1.5, {"observed": 2.0, "disagree": ["b"]})
    silence = Event("stream_silent", (), 7, 9.0, {"seconds": 30})
    first = Numbering("net", 1)
    second = Numbering.from_state(first.to_state(), "net", 2, None)
    assert assembled(written(first, [fault, silence]) + written(second, [fault, silence])) == [
        fault,
        *[silence] * 2,
    ]


def test_a_topic_too_small_for_one_edge_gets_no_part():
    assert written(Numbering("net", 1), drifting_graphs(1), capacity=50) == []


def test_parts_that_are_delivered_twice_still_make_one_graph():
    graphs = list(drifting_graphs(2))
    values = written(Numbering("net", 1), graphs, 800)
    repeated = [*values[:2], values[1], *values[2:], *values[-2:]]
    assert [graph.edges() for graph in assembled(repeated)] == [graph.edges() for graph in graphs]


def test_another_event_under_a_number_from_before_a_crash_is_no_repeat():
    first = Numbering("net", 1)
    second = Numbering.from_state(first.to_state(), "net", 2, None)
    a, b, c = (Event("sensor_fault", (node,), 7) for node in "abc")
    assert assembled(written(first, [a, b]) + written(second, [a, c])) == [a, b, c]
