"""The direct links."""

from collections.abc import Hashable
from typing import TYPE_CHECKING

import numpy as np

from streamgl.arrays import Floats, Indices
from streamgl.edge_set import EdgeSet

if TYPE_CHECKING:
    import pandas


class Links(EdgeSet):
    """Which sensors depend directly on which. It is immutable and undirected, and has a `Graph`'s forms.

    A link's weight is its strength: the partial correlation of its ends, negative if they mirror each other.
    `learn_links` and `GraphLearner.links` make these.

    Parameters
    ----------
    nodes
        The names.
    sources, targets
        The ends of each link as positions in `nodes`: source < target, sorted.
    strengths, z_scores
        One for each link.
    errors, explained
        One for each node, NaN where it is not known.
    n_samples, time
        How many samples had been learned, and the time of the latest.

    Examples
    --------
    >>> from streamgl import learn_links
    >>> sun, noise = np.random.default_rng(0).normal(size=(2, 500))
    >>> links = learn_links(np.column_stack([sun, -sun + 0.5 * noise]), nodes=["roof", "heater"])
    >>> round(links.neighbors("roof")["heater"], 1), round(links.errors["heater"], 1)
    (-0.9, 0.5)
    """

    __slots__ = ("_errors", "_explained", "_n_samples", "_time", "_z_scores")

    def __init__(
        self,
        nodes: tuple[Hashable, ...],
        sources: Indices,
        targets: Indices,
        strengths: Floats,
        z_scores: Floats,
        errors: Floats,
        explained: Floats,
        n_samples: int = 0,
        time: float | None = None,
    ) -> None:
        super().__init__(nodes, sources, targets, strengths)
        self._z_scores, self._errors, self._explained = z_scores, errors, explained
        self._n_samples, self._time = n_samples, time

    @property
    def z_scores(self) -> Floats:
        """How sure each link is, in the order of `edges`: how many standard errors it lies from zero."""
        return self._z_scores.copy()

    @property
    def errors(self) -> dict[Hashable, float]:
        """For each sensor, the root mean square error of predicting it from the others, in its own units."""
        return dict(zip(self._nodes, self._errors.tolist(), strict=True))

    @property
    def explained(self) -> dict[Hashable, float]:
        """For each sensor, the share of its variance that the others explain. Near 1, it is redundant."""
        return dict(zip(self._nodes, self._explained.tolist(), strict=True))

    @property
    def n_samples(self) -> int:
        """How many samples had been learned."""
        return self._n_samples

    @property
    def time(self) -> float | None:
        """The time of the latest sample, in seconds since the epoch, if samples had times."""
        return self._time

    def to_pandas(self) -> "pandas.DataFrame":
        """The list of links, with the columns `source`, `target`, `weight` and `z_score`."""
        return super().to_pandas().assign(z_score=np.array(self._z_scores))

    def __repr__(self) -> str:
        return f"Links({len(self._nodes)} nodes, {self.n_edges} links)"
