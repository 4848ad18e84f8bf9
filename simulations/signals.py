"""Signals that are smooth on a graph: draws from N(0, pinv(L)), with no dense matrix.

With B the weighted incidence matrix, L = B B'. For white noise z on the edges, B z has covariance L, so the
solution of L x = B z that is centred on each component has covariance pinv(L).
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse
from scipy.sparse.csgraph import connected_components, reverse_cuthill_mckee
from scipy.sparse.linalg import cg, splu

from streamgl.arrays import Floats
from streamgl.errors import InputError
from streamgl.graph import Graph

# Sparse factors fill in about as the square of the bandwidth. A graph much wider than this has no geometry to
# speak of, and on such graphs conjugate gradients need few steps.
MAX_BANDWIDTH = 2500


class SmoothField:
    """Draws signals that are smooth on `graph`. An isolated node's signal is zero."""

    def __init__(self, graph: Graph) -> None:
        sources, targets, weights = graph.edge_arrays
        size, roots = len(graph.nodes), np.sqrt(weights)
        cells = np.concatenate([sources, targets]), np.tile(np.arange(len(weights)), 2)
        shape = size, len(weights)
        self._incidence = scipy.sparse.csr_array((np.concatenate([roots, -roots]), cells), shape=shape)
        laplacian = (self._incidence @ self._incidence.T).tocsr()
        self._component = connected_components(laplacian, directed=False)[1]
        share = 1 / np.bincount(self._component)[self._component]
        self._means = scipy.sparse.csr_array((share, (self._component, np.arange(size))))
        # Tying one node of each component to ground makes L invertible, and moves x only by a constant there.
        ground = np.zeros(size)
        ground[np.unique(self._component, return_index=True)[1]] = weights.mean() if len(weights) else 1
        self._solve = _solver((laplacian + scipy.sparse.diags_array(ground)).tocsr())

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        """`count` independent signals, as samples x nodes."""
        signals = self._solve(self._incidence @ rng.standard_normal((count, self._incidence.shape[1])).T)
        return np.ascontiguousarray((signals - (self._means @ signals)[self._component]).T)


def _solver(matrix: Any) -> Callable[[Floats], Floats]:
    """A function that solves `matrix @ x = b` for each column of `b`."""
    rank = np.argsort(reverse_cuthill_mckee(matrix, symmetric_mode=True))
    cells = matrix.tocoo()
    if np.abs(rank[cells.row] - rank[cells.col]).max() <= MAX_BANDWIDTH:
        factors = splu(matrix.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
        return factors.solve  # type: ignore[no-any-return]
    jacobi = scipy.sparse.diags_array(1 / matrix.diagonal())

    def iterate(column: Floats) -> Floats:
        solution: Floats
        solution, unfinished = cg(matrix, column, rtol=1e-8, M=jacobi)
        if unfinished:
            raise InputError("the network's weights differ too widely to draw signals on it")
        return solution

    return lambda columns: np.column_stack([iterate(column) for column in columns.T])
