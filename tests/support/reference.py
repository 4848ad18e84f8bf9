"""An independent solver and plain definitions, which share no code or method with the library."""

import math

import numpy as np


class Reference:
    """Active-set Newton on the primal. It warm-starts from its own last answer, never from the library's."""

    def __init__(self):
        self.weights = np.zeros(0)

    def solve(self, e, alpha=1.0, beta=1.0):
        """The optimal weights in pdist order, and a bound on their absolute error from the KKT residual."""
        size = (1 + math.isqrt(1 + 8 * len(e))) // 2
        first, second = np.triu_indices(size, 1)
        allowed = np.isfinite(e)
        w = np.where(allowed, self.weights, 0.0) if len(self.weights) == len(e) else np.zeros(len(e))

        def degrees(w):
            return np.bincount(first, w, size) + np.bincount(second, w, size)

        for node in np.flatnonzero((degrees(w) == 0) & (degrees(allowed * 1.0) > 0)):
            nearest = np.where((first == node) | (second == node), e, np.inf).argmin()
            w[nearest] = alpha / (e[nearest] + math.sqrt(alpha * beta))
        for _ in range(3000):
            d = np.maximum(degrees(w), 1e-100)
            pull = alpha * (1 / d[first] + 1 / d[second])
            gradient = np.where(allowed, 2 * e + 2 * beta * w - pull, 0.0)
            residual = np.where(w > 0, gradient, np.minimum(gradient, 0))
            if (np.abs(residual) <= 1e-13 * pull).all():
                break
            free = w > 0
            if (np.abs(residual[free]) <= 1e-3 * pull[free]).all():
                free[np.argsort(gradient / pull)[:size]] = True
                free &= (w > 0) | (gradient < 0)
            while True:
                ends = np.eye(size)[first[free]] + np.eye(size)[second[free]]
                hessian = 2 * beta * np.eye(len(ends)) + alpha * (ends / d**2) @ ends.T
                step = np.zeros(len(e))
                step[free] = -np.linalg.solve(hessian, gradient[free])
                if not (blocked := (w == 0) & (step < 0)).any():
                    break
                free &= ~blocked
            with np.errstate(divide="ignore", invalid="ignore"):
                to_zero = np.where(step < 0, -w / step, np.inf)
            length = min(1 / (1 + math.sqrt(abs(gradient @ step) / alpha)), to_zero.min())
            w = np.where(to_zero <= length, 0.0, w + length * step)
        self.weights = w
        return w, np.linalg.norm(residual) / (2 * beta)


def weights_of(graph):
    return graph.adjacency.toarray()[np.triu_indices(len(graph.nodes), 1)]


def assert_certified(graph, e, tol, reference=None):
    """True error <= error_bound <= tol."""
    exact, doubt = (reference or Reference()).solve(e, graph.alpha, graph.beta)
    found = weights_of(graph)
    norm = np.linalg.norm(found)
    assert doubt <= max(tol, 1e-7) / 100 * norm, "the reference solver did not converge"
    assert np.linalg.norm(found - exact) <= (graph.error_bound + 1e-12) * norm + doubt
    assert graph.error_bound <= tol


def mean_squared_differences(table, weights):
    """Each pair's weighted mean over the samples in which both reported, and their total weight."""
    first, second = np.triu_indices(table.shape[1], 1)
    squares = (table[:, first] - table[:, second]) ** 2
    both = np.isfinite(squares)
    overlap = weights @ both
    with np.errstate(invalid="ignore"):
        return weights @ np.where(both, squares, 0) / overlap, overlap


def sample_weights(n_samples, half_life=None, window=None):
    ages = np.arange(n_samples)[::-1]
    return (ages < window) * 1.0 if window else 2.0 ** (-ages / half_life)


def assert_same_graph(first, second, tol=1e-3):
    """The same to twice `tol`, matching nodes by name."""
    a, b = ({frozenset(edge[:2]): edge[2] for edge in graph.edges()} for graph in (first, second))
    assert a, "the graph has no edges"
    difference = math.hypot(*(a.get(pair, 0) - b.get(pair, 0) for pair in a.keys() | b.keys()))
    assert difference <= 2 * tol * math.hypot(*a.values())
