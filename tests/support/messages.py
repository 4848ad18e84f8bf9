"""Readings as a broker's messages, and the graphs that a file of the same messages gives."""

import json

import numpy as np
from click.testing import CliRunner

from streamgl.cli import main
from streamgl.connectors.messages.encode import from_message
from streamgl.simulations import Scenario, geometric, relative_error

TOL = 1e-3
START = 1_767_225_600
BAD_MESSAGES = [
    None,
    b"",
    b"{not json",
    b"[1, 2]",
    b'{"s0": "warm"}',
    b'{"s0": true}',
    b"\xff\xfe",
    b"[" * 5000,
]


def table(n_samples, n_nodes=12, seed=0):
    return Scenario(geometric(n_nodes, seed=seed), [], n_samples, seed=seed).table(n_samples)


def samples(values, timed=False):
    """A message for each row."""
    rows = ({f"s{node}": value for node, value in enumerate(row)} for row in values.tolist())
    return [json.dumps(row | ({"time": START + t} if timed else {})).encode() for t, row in enumerate(rows)]


def readings(values):
    """`(node, message)` for each cell, one row a second."""
    return [
        (node, json.dumps({"time": START + t, "node": f"s{node}", "value": value}).encode())
        for (t, node), value in np.ndenumerate(values)
    ]


def with_bad_messages(messages, every=37):
    mixed = []
    for position, message in enumerate(messages):
        if position % every == 0:
            mixed.append(BAD_MESSAGES[position // every % len(BAD_MESSAGES)])
        mixed.append(message)
    return mixed


def assert_same_graphs(found, expected):
    assert [graph.n_samples for graph in found] == [graph.n_samples for graph in expected]
    assert expected[-1].n_edges > 0
    for ours, theirs in zip(found, expected, strict=True):
        if theirs.n_edges:
            assert relative_error(ours, theirs) <= 2 * TOL


def file_run(folder, messages, *flags):
    """The graphs, or links, that `streamgl track` gives for the same messages."""
    path = folder / "input.jsonl"
    path.write_bytes(b"\n".join(messages))
    result = CliRunner().invoke(main, ["track", str(path), *flags], catch_exceptions=False)
    assert result.exit_code == 0, result.stderr
    return [from_message(json.loads(line)) for line in result.stdout.splitlines()]
