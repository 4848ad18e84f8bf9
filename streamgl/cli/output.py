"""What `track` and `monitor` print on standard output."""

import csv
import io
import os
import sys
from collections.abc import Hashable, Iterator
from contextlib import contextmanager, suppress

from streamgl.graph import Graph
from streamgl.inputs.numbers import is_formula
from streamgl.model.links import Links


@contextmanager
def writing() -> Iterator[io.BufferedIOBase]:
    """Standard output, which is flushed at the end, and is named by any error."""
    try:
        yield sys.stdout.buffer  # type: ignore[misc]
        sys.stdout.buffer.flush()
    except OSError as error:
        error.filename = error.filename or "standard output"
        raise


def make_durable() -> None:
    """Have an output file on the disk, so that no power cut leaves a checkpoint ahead of it."""
    with suppress(io.UnsupportedOperation):
        if os.path.isfile(descriptor := sys.stdout.fileno()):  # noqa: PTH113
            os.fsync(descriptor)


def edge_list(network: Graph | Links) -> str:
    """The edges as CSV. A name that a spreadsheet would run as a formula gets an apostrophe in front.

    >>> edge_list(Graph.from_edges([("roof", "=hall", 0.5)])).splitlines()
    ['source,target,weight', "roof,'=hall,0.5"]
    """
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    cell = {node: inert(node) for node in network.nodes}
    rows = [(cell[source], cell[target], weight) for source, target, weight in network.edges()]
    if isinstance(network, Links):
        writer.writerow(["source", "target", "strength", "z_score"])
        writer.writerows((*row, z) for row, z in zip(rows, network.z_scores.tolist(), strict=True))
    else:
        writer.writerows([("source", "target", "weight"), *rows])
    return text.getvalue()


def inert(node: Hashable) -> str:
    """A name as a cell that no spreadsheet runs."""
    name = str(node).replace("\r", "\n")  # the csv module would leave a lone carriage return unquoted
    return f"'{name}" if is_formula(name) else name
