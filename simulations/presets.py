"""The networks and scenarios that `streamgl simulate` knows by name."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from streamgl.errors import InputError
from streamgl.inputs.numbers import parse_number
from streamgl.simulations import graphs
from streamgl.simulations.changes import Change, Drift, Join, Leave, Merge, Move, Relocate, Rewire, Split
from streamgl.simulations.faults import KINDS, Fault, random_faults
from streamgl.simulations.network import Network, require

MODELS = ("geometric", "erdos-renyi", "block-model", "scale-free", "grid")
PLOTS = ("steady", "rewire", "drift", "moving", "relocate", "communities", "churn", "faults")


def named_network(model: str, size: int, degree: float, seed: int) -> Network:
    """One of `MODELS` with about that mean degree, its nodes named s00, s01 and so on; or an edge list's."""
    match model:
        case "geometric":
            network = graphs.geometric(size, max(round(degree / 1.2), 1), seed)
        case "erdos-renyi":
            network = graphs.erdos_renyi(size, min(degree / (size - 1), 1), seed)
        case "block-model":  # two communities, with a tenth of the edges between them
            p = 2 * degree / size
            network = graphs.block_model(
                [size // 2, size - size // 2], min(0.9 * p, 1), min(0.1 * p, 1), seed
            )
        case "scale-free":
            network = graphs.scale_free(size, min(max(round(degree / 2), 1), size - 1), seed)
        case "grid":
            rows = max(count for count in range(1, math.isqrt(size) + 1) if size % count == 0)
            network = graphs.grid(rows, size // rows)
        case _:
            require(Path(model).exists(), f"{model!r} is neither a file nor one of {', '.join(MODELS)}")
            return read_edges(Path(model))
    digits = len(str(size - 1))
    return network.named(f"s{index:0{digits}}" for index in range(size))


def read_edges(path: Path) -> Network:
    """The network in a CSV file with the columns `source`, `target` and, if it likes, `weight`."""
    from streamgl.connectors.files import read_rows

    header, *rows = read_rows(path) or [[]]
    names, edges = [name.casefold() for name in header], []
    for end in ("source", "target"):
        require(end in names, f"{path} has no column {end!r}; its header must be source,target[,weight]")
    for row in rows:
        cells = dict.fromkeys(names, "") | dict(zip(names, row, strict=False))
        if (weight := parse_number(cells.get("weight", "1"))) is None or math.isnan(weight):
            raise InputError(f"{path}: the weight in the row {row} is not a number")
        edges.append((cells["source"], cells["target"], weight))
    require(all(source and target for source, target, _ in edges), f"{path} has an edge with an unnamed end")
    return graphs.from_edges(edges)


def named_plot(
    plots: Iterable[str], network: Network, span: int, fraction: float | None, seed: int
) -> tuple[list[Change], list[Fault]]:
    """What happens in these `PLOTS` over `span` samples. `fraction` is how much changes, if not the usual."""
    changes: list[Change] = []
    faults: list[Fault] = []
    third, half = span // 3, span // 2
    amount: dict[str, Any] = {} if fraction is None else {"fraction": fraction}
    for plot in plots:
        match plot:
            case "steady":
                pass
            case "rewire":
                changes.append(Rewire(half, every=span, **amount))
            case "drift":
                changes.append(Drift(third, span - third, **amount))
            case "moving":
                require(network.reach is not None, "only the sensors of a geometric network can move")
                # Over the span, each travels about as far as its neighbours are.
                speed = 1 / math.sqrt(len(network.nodes)) / span
                changes.append(Move(0, speed, **amount))
            case "relocate":
                changes.append(Relocate(half, **amount))
            case "communities":
                offshoot = 1 if network.communities is None else int(network.communities.max()) + 1
                changes += [Split(third, 0, **amount), Merge(span - third, 0, offshoot)]
            case "churn":
                count = math.ceil(amount.get("fraction", 0.1) * len(network.nodes))
                order = [
                    network.nodes[i] for i in np.random.default_rng(seed).permutation(len(network.nodes))
                ]
                changes += [Join(third, order[:count]), Leave(span - third, order[count : 2 * count])]
            case "faults":
                require(span >= 24, "faults needs at least 24 samples")
                faults = random_faults(network.nodes, span, len(KINDS), KINDS, span // 24, 3, span // 4, seed)
            case _:
                raise InputError(f"there is no scenario {plot!r}; there are {', '.join(PLOTS)}")
    return changes, faults
