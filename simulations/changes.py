"""Ways in which a network changes. Each edits the network as it finds it, so any of them compose.

Times count samples from 0: a change at `t` shapes sample `t` and those after it.
"""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Generator, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, TypeAlias

import numpy as np

from streamgl.arrays import Flags, Ints
from streamgl.errors import InputError
from streamgl.simulations.network import Network, link, locate, require

Steps: TypeAlias = Generator[Network, Network, None]


@dataclass(frozen=True)
class Change(ABC):
    """Something that happens to a network, from sample `at` on.

    >>> from streamgl.simulations import Scenario, grid
    >>> class Weaken(Change):
    ...     def steps(self, network, rng):
    ...         yield replace(network, links=network.links / 2)
    >>> Scenario(grid(1, 2), [Weaken(at=10)]).graph_at(10).edges()
    [(0, 1, 0.5)]
    """

    at: int

    def __post_init__(self) -> None:
        require(self.at >= 0, f"{self} starts before the first sample")
        require(0 <= getattr(self, "fraction", 0) <= 1, f"{self} needs a fraction between 0 and 1")
        every = getattr(self, "every", None)
        require(every is None or every >= 1, f"{self} needs every >= 1")

    def times(self) -> Iterable[int]:
        """When it acts, in order."""
        return [self.at]

    @abstractmethod
    def steps(self, network: Network, rng: np.random.Generator) -> Steps:
        """Yield the edited network for each of `times`, and be sent the network as it is at the next."""


@dataclass(frozen=True)
class Rewire(Change):
    """At sample `at`, a `fraction` of the edges move to random pairs, and again `every` so many samples.

    >>> from streamgl.simulations import Scenario, edge_scores, grid
    >>> scenario = Scenario(grid(1, 11), [Rewire(at=10, fraction=0.2)])
    >>> edge_scores(scenario.graph_at(10), scenario.graph_at(9)).f1
    0.8
    """

    fraction: float = 0.1
    every: int | None = None

    def times(self) -> Iterable[int]:
        return [self.at] if self.every is None else itertools.count(self.at, self.every)

    def steps(self, network: Network, rng: np.random.Generator) -> Steps:
        while True:
            network = yield replace(network, links=_rewired(network, self.fraction, rng))


@dataclass(frozen=True)
class Drift(Change):
    """A `fraction` of the edges fade out as others fade in, by a step `every` so often from `at` to `until`.

    >>> from streamgl.simulations import Scenario, grid
    >>> scenario = Scenario(grid(1, 11), [Drift(at=10, until=50, fraction=0.2)])
    >>> [scenario.graph_at(sample).n_edges for sample in (0, 30, 50)]
    [10, 12, 10]
    """

    until: int
    fraction: float = 0.3
    every: int = 10

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.until > self.at, f"{self} must end after it starts")

    def times(self) -> Sequence[int]:
        return [*range(self.at, self.until, self.every), self.until]

    def steps(self, network: Network, rng: np.random.Generator) -> Steps:
        shift = (_rewired(network, self.fraction, rng) - network.links) / len(self.times())
        while True:
            network = yield replace(network, links=_shifted(network.links, shift))


@dataclass(frozen=True)
class Move(Change):
    """A `fraction` of a geometric network's sensors travel from `at` to `until`, and their edges follow.

    Each keeps its own heading, covers `speed` of the square's side a sample, and bounces off the walls.
    The edges are drawn again `every` so many samples.

    >>> from streamgl.simulations import Scenario, geometric
    >>> scenario = Scenario(geometric(20), [Move(at=10, speed=0.01)])
    >>> scenario.graph_at(50).edges() == scenario.graph_at(0).edges()
    False
    """

    speed: float = 1e-4
    fraction: float = 1.0
    until: int | None = None
    every: int = 10

    def __post_init__(self) -> None:
        super().__post_init__()
        require(bool(np.isfinite(self.speed)), f"{self} needs a finite speed")

    def times(self) -> Iterable[int]:
        until = self.until
        return itertools.count(self.at, self.every) if until is None else range(self.at, until, self.every)

    def steps(self, network: Network, rng: np.random.Generator) -> Steps:
        size = len(network.nodes)
        headings = rng.uniform(0, 2 * np.pi, size)
        stride = self.speed * self.every * np.column_stack([np.cos(headings), np.sin(headings)])
        stride[~_choose(size, self.fraction, rng)] = 0
        while True:
            if network.positions is None or network.reach is None:
                raise InputError("only the sensors of a geometric network can move")
            ahead = network.positions + stride
            outside = (ahead < 0) | (ahead > 1)
            stride[outside] *= -1
            positions = np.where(outside, np.abs((ahead + 1) % 2 - 1), ahead)
            # Only the difference is applied, so that what other changes did to the edges stays.
            shift = network.reach.links(positions) - network.reach.links(network.positions)
            network = yield replace(network, positions=positions, links=_shifted(network.links, shift))


@dataclass(frozen=True)
class Relocate(Change):
    """At sample `at`, a `fraction` of the sensors swap places. With all of them, the layout is entirely new.

    >>> from streamgl.simulations import Scenario, grid
    >>> Scenario(grid(1, 2), [Relocate(at=10)]).network_at(10).coordinates
    {0: (0.5, 0.0), 1: (0.0, 0.0)}
    """

    fraction: float = 1.0

    def steps(self, network: Network, rng: np.random.Generator) -> Steps:
        size = len(network.nodes)
        movers = rng.permutation(np.flatnonzero(_choose(size, self.fraction, rng)))
        place = np.arange(size)
        place[movers] = np.roll(movers, 1)
        occupant, edges = np.argsort(place), network.links.tocoo()
        yield replace(
            network,
            links=link(size, occupant[edges.row], occupant[edges.col], edges.data),
            positions=None if network.positions is None else network.positions[place],
            communities=None if network.communities is None else network.communities[place],
        )


@dataclass(frozen=True)
class Split(Change):
    """At sample `at`, a `community` parts into halves: a `fraction` of the edges between them move inside.

    The second half takes the number after the highest in use.

    >>> from streamgl.simulations import Scenario, grid
    >>> Scenario(grid(2, 2), [Split(at=10)]).network_at(10).communities.tolist()
    [0, 0, 1, 1]
    """

    community: int = 0
    fraction: float = 0.95

    def steps(self, network: Network, rng: np.random.Generator) -> Steps:
        communities = _communities(network, self.community)
        members = np.flatnonzero(communities == self.community)
        require(len(members) >= 2, f"community {self.community} has one node, and cannot split")
        offshoot = communities.max() + 1
        communities[members[len(members) // 2 :]] = offshoot
        links = network.links
        # One half takes half of the edges that move. The other's share is of those then left.
        shares = {self.community: self.fraction / 2, offshoot: self.fraction / (2 - self.fraction)}
        for label, share in shares.items():
            crossing = _choose_between(links, communities, self.community, offshoot, share, rng)
            links = _moved(links, crossing, np.flatnonzero(communities == label), rng)
        yield replace(network, links=links, communities=communities)


@dataclass(frozen=True)
class Merge(Change):
    """At sample `at`, community `second` joins `first`: half of the edges inside them are redrawn across.

    >>> from streamgl.simulations import Scenario, block_model
    >>> Scenario(block_model([2, 2], 1, 0), [Merge(at=10)]).network_at(10).communities.tolist()
    [0, 0, 0, 0]
    """

    first: int = 0
    second: int = 1

    def steps(self, network: Network, rng: np.random.Generator) -> Steps:
        communities = _communities(network, self.first, self.second)
        left, right = (np.flatnonzero(communities == label) for label in (self.first, self.second))
        inside = _choose_between(network.links, communities, self.first, self.first, 0.5, rng)
        inside |= _choose_between(network.links, communities, self.second, self.second, 0.5, rng)
        communities[right] = self.first
        yield replace(network, links=_moved(network.links, inside, left, rng, right), communities=communities)


@dataclass(frozen=True)
class Presence(Change):
    """What joining and leaving have in common."""

    nodes: Sequence[Hashable]
    arriving: ClassVar[bool]

    def steps(self, network: Network, rng: np.random.Generator) -> Steps:
        present = network.present.copy()
        present[locate(network.nodes, self.nodes)] = self.arriving
        yield replace(network, present=present)


class Join(Presence):
    """At sample `at`, these `nodes` appear with their edges. Unless they left, they are absent until then.

    >>> from streamgl.simulations import Scenario, grid
    >>> Scenario(grid(1, 3), [Join(at=10, nodes=[2])]).graph_at(9).nodes
    (0, 1)
    """

    arriving = True


class Leave(Presence):
    """At sample `at`, these `nodes` and their edges go, and their readings stop.

    >>> from streamgl.simulations import Scenario, grid
    >>> Scenario(grid(1, 3), [Leave(at=10, nodes=[0])]).graph_at(10).nodes
    (1, 2)
    """

    arriving = False


def _choose(count: int, fraction: float, rng: np.random.Generator) -> Flags:
    return rng.permutation(count) < round(fraction * count)


def _choose_between(
    links: Any, communities: Ints, first: int, second: int, fraction: float, rng: np.random.Generator
) -> Flags:
    """A `fraction` of the edges that have one end in each of two communities."""
    edges = links.tocoo()
    a, b = communities[edges.row], communities[edges.col]
    chosen: Flags = ((a == first) & (b == second)) | ((a == second) & (b == first))
    chosen[chosen.copy()] = _choose(int(chosen.sum()), fraction, rng)
    return chosen


def _communities(network: Network, *wanted: int) -> Ints:
    """A copy of the community of each node, all one if the network has none."""
    communities = np.zeros(len(network.nodes), int) if network.communities is None else network.communities
    known = np.unique(communities).tolist()
    require(len({*wanted} & {*known}) == len(wanted), f"communities {wanted} must be distinct, from {known}")
    return communities.copy()


def _shifted(links: Any, shift: Any) -> Any:
    """`links + shift`, without the edges that this takes to zero (to rounding) or below."""
    total = links + shift
    return total.multiply(total - 1e-6 * abs(shift) > 0).tocsr()


def _rewired(network: Network, fraction: float, rng: np.random.Generator) -> Any:
    chosen = _choose(network.links.nnz, fraction, rng)
    return _moved(network.links, chosen, np.arange(len(network.nodes)), rng)


def _moved(links: Any, chosen: Flags, among: Ints, rng: np.random.Generator, to: Ints | None = None) -> Any:
    """`links`, with the `chosen` edges moved to unjoined pairs within `among`, or from there `to` others.

    Where there are too few unjoined pairs, the edges left over stay.
    """
    size, edges = links.shape[0], links.tocoo()
    others = among if to is None else to
    # Each pair within one set has two cells, so this many draws are enough whatever is taken already.
    cells = len(among) * len(others)
    drawn = rng.choice(cells, min(cells, 2 * (edges.nnz + int(chosen.sum())) + size), replace=False)
    low, high = np.sort([among[drawn // max(len(others), 1)], others[drawn % max(len(others), 1)]], axis=0)
    pairs = (low * size + high)[low < high]
    pairs = pairs[np.sort(np.unique(pairs, return_index=True)[1])]
    sources, targets = edges.row.astype(np.int64), edges.col.astype(np.int64)
    free = pairs[~np.isin(pairs, sources * size + targets)][: chosen.sum()]
    moving = rng.permutation(np.flatnonzero(chosen))[: len(free)]
    sources[moving], targets[moving] = np.divmod(free, size)
    return link(size, sources, targets, edges.data)
