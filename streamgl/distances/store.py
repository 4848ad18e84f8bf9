"""What the learner asks of its memory, whichever way that forgets."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

from streamgl.arrays import Flags, Floats, Ints
from streamgl.checkpoint import State
from streamgl.distances.lookahead import Lookahead
from streamgl.distances.source import Judging, Source


class Costs(NamedTuple):
    """Rough nanoseconds. They only balance a longer shortlist against more searches."""

    search: float  # of all pairs
    measure: float  # of a pair that is newly listed
    update: float  # of a listed pair, for a sample


class Store(ABC):
    """Distances between nodes 0, 1, 2, ... over the samples remembered."""

    @property
    @abstractmethod
    def memory(self) -> float:
        """The total weight of the samples, where the latest weighs 1."""

    @property
    @abstractmethod
    def span(self) -> float:
        """Roughly how many samples it takes for the distances to change for good."""

    @property
    @abstractmethod
    def longest_silence(self) -> float:
        """After how many samples without a reading there is little left of a node."""

    @property
    @abstractmethod
    def is_backed_up(self) -> bool:
        """Whether so many samples wait behind a snapshot that it should be taken up now."""

    @abstractmethod
    def costs(self, n_nodes: int) -> Costs: ...

    @abstractmethod
    def check_room(self, n_nodes: int) -> None:
        """Raise `TooLargeError` if so many nodes would not fit in memory."""

    @abstractmethod
    def add_nodes(self, count: int, allowed: Ints | None = None) -> None:
        """`allowed` has the keys of all pairs that are now allowed, unless all are."""

    @abstractmethod
    def keep_nodes(self, nodes: Ints) -> None:
        """Drop all other nodes, and number these, which ascend, from 0."""

    @abstractmethod
    def append(self, samples: Floats, retention: Floats) -> None:
        """Take in samples x nodes. Under a half-life, each shrinks all earlier weights by its `retention`."""

    @abstractmethod
    def forget(self, keep: float) -> None:
        """Cut `memory` to at most `keep`."""

    @abstractmethod
    def now(self, judging: Judging) -> Source:
        """The distances as they stand, to be used before any other call."""

    @abstractmethod
    def snapshot(self, judging: Judging) -> Callable[[], Source]:
        """What `now` would give, to be taken up later or never. Only samples and nodes may come between."""

    @abstractmethod
    def lookahead(self, judging: Judging, horizon: int, asleep: Flags | None) -> Lookahead:
        """The distances through up to `horizon` more samples. Without `asleep`, they cannot be searched."""

    @abstractmethod
    def to_state(self) -> State: ...

    @classmethod
    @abstractmethod
    def from_state(cls, state: State) -> "Store": ...
