"""What a user should be told of a run's sensors, as sentences."""

from collections.abc import Collection, Hashable
from typing import TYPE_CHECKING

from streamgl.connectors.notes import counted, listing
from streamgl.preprocess.findings import Finding, Findings

if TYPE_CHECKING:
    from streamgl import GraphLearner


def describe(learner: "GraphLearner", described: Collection[str], flags: bool) -> tuple[list[str], list[str]]:
    """Remarks on how the readings were taken, and warnings of what may leave the graph short.

    `described` are the names in the table of sensors. With `flags`, the advice is for the command line.
    """
    found = learner.findings
    unjudged = {node: Finding(unjudged=f.unjudged, apart_from=f.apart_from) for node, f in found.items()}
    warnings = Findings(unjudged, found.unknown).notes(flags)
    remarks = [note for note in found.notes(flags) if note not in warnings]
    names = set(map(str, learner.nodes))
    if absent := [name for name in described if name not in names]:
        remarks.append(
            f"no readings yet of {counted(len(absent), 'name')} in the table of sensors: {listing(absent)}"
        )
    if absent := [
        name for name in learner.counters or () if str(name) not in names and name not in described
    ]:
        warnings.append(f"no readings yet of the counters {listing(absent)}")
    spellings: dict[str, Hashable] = {}
    for node in learner.nodes:
        if (other := spellings.setdefault(str(node).casefold(), node)) != node:
            warnings.append(f"{other!r} and {node!r} differ only in letter case, and are two nodes")
            break
    return remarks, warnings
