"""The published solvers of `min 2 w'e + beta |w|^2 - alpha sum(log(Sw))` over `w >= 0`, in NumPy and SciPy.

Each works on all pairs, in `pdist` order. S, which sums weights into degrees, is a sparse matrix, and
arithmetic on vectors of pairs is done in place wherever that saves an allocation.
"""

import math
import time
from abc import ABC, abstractmethod
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from streamgl.arrays import Floats
from streamgl.simulations.measures import relative_error
from streamgl.simulations.network import require


class Method(ABC):
    """An iteration on a copy of the distances `e`. `step` takes one, and `weights` is the graph so far.

    `alpha` and `beta` complete the problem.

    >>> isinstance(DPG(np.array([0.1, 4.0, 0.1])), Method)
    True
    """

    def __init__(self, e: Floats, alpha: float = 1.0, beta: float = 1.0) -> None:
        self.e, self.alpha, self.beta = np.array(e, np.float64), alpha, beta
        self.size = (1 + math.isqrt(1 + 8 * self.e.size)) // 2
        is_pdist = self.e.shape == (math.comb(self.size, 2),) and self.size >= 2
        require(is_pdist, f"e must hold one distance a pair, in pdist order, but its shape is {self.e.shape}")
        require(
            bool(np.all(np.isfinite(self.e) & (self.e >= 0))), "distances must be finite and not negative"
        )
        require(alpha > 0 and beta > 0, f"alpha and beta must be positive, not {alpha} and {beta}")
        self.S, self.St = _degree_operators(self.size)
        self.w: Floats = np.zeros(self.e.size)

    @abstractmethod
    def step(self) -> None: ...

    @property
    def weights(self) -> Floats:
        """The current iterate, which the next step may overwrite."""
        return self.w


class DPG(Method):
    """Dual proximal gradient (Saboksayr and Mateos 2021), with the step `1/L` for `L = (N-1)/beta`.

    `e`, `alpha` and `beta` are the problem's. `dual` is the start.

    >>> method = DPG(np.array([0.1, 4.0, 0.1]))
    >>> for _ in range(500):
    ...     method.step()
    >>> method.weights.round(2).tolist()
    [0.82, 0.0, 0.82]
    """

    def __init__(self, e: Floats, alpha: float = 1.0, beta: float = 1.0, dual: Floats | None = None) -> None:
        super().__init__(e, alpha, beta)
        self.dual = (
            np.full(self.size, math.sqrt(alpha * beta)) if dual is None else np.array(dual, np.float64)
        )
        require(self.dual.shape == (self.size,), f"dual must hold one value for each of {self.size} nodes")

    def step(self) -> None:
        self.dual = self.descend(self.dual, self.S @ self.primal(self.dual))

    @property
    def weights(self) -> Floats:
        return self.primal(self.dual)

    def primal(self, dual: Floats) -> Floats:
        """`max(0, (S'dual - 2e) / (2 beta))`."""
        w: Floats = self.St @ (dual / 2)
        w -= self.e
        w /= self.beta
        return np.maximum(w, 0, out=w)

    def objective(self, dual: Floats) -> float:
        """The dual function that the iteration minimises, less a constant."""
        w = self.primal(dual)
        return float(self.beta * (w @ w) - self.alpha * np.log(dual).sum())

    def descend(self, dual: Floats, degrees: Floats) -> Floats:
        """The proximal gradient step from `dual`, given the degrees of its primal."""
        lipschitz = (self.size - 1) / self.beta
        u = _prox_log(degrees - lipschitz * dual, self.alpha * lipschitz)
        return dual - (degrees - u) / lipschitz


class FDPG(DPG):
    """DPG with Nesterov's momentum. As published it never restarts; `restart` is a period in steps.

    `e`, `alpha` and `beta` are the problem's. `dual` is the start.

    >>> method = FDPG(np.array([0.1, 4.0, 0.1]), restart=50)
    >>> for _ in range(500):
    ...     method.step()
    >>> method.weights.round(2).tolist()
    [0.82, 0.0, 0.82]
    """

    def __init__(
        self,
        e: Floats,
        alpha: float = 1.0,
        beta: float = 1.0,
        dual: Floats | None = None,
        restart: int | None = None,
    ) -> None:
        super().__init__(e, alpha, beta, dual)
        self._restart, self._steps, self._t, self._omega = restart, 0, 1.0, self.dual

    def step(self) -> None:
        previous, self.dual = self.dual, self.descend(self._omega, self.S @ self.primal(self._omega))
        self._steps += 1
        if self._restart and self._steps % self._restart == 0:
            self._t = 1.0
        t_next = (1 + math.sqrt(1 + 4 * self._t**2)) / 2
        self._omega = self.dual + (self._t - 1) / t_next * (self.dual - previous)
        self._t = t_next


class PrimalDual(Method):
    """Forward-backward-forward splitting (Kalofolias 2016). `stride` is a share of the longest safe step.

    `e`, `alpha` and `beta` are the problem's.

    >>> method = PrimalDual(np.array([0.1, 4.0, 0.1]))
    >>> for _ in range(500):
    ...     method.step()
    >>> method.weights.round(2).tolist()
    [0.82, 0.0, 0.82]
    """

    def __init__(self, e: Floats, alpha: float = 1.0, beta: float = 1.0, stride: float = 0.9) -> None:
        super().__init__(e, alpha, beta)
        require(0 < stride < 1, f"stride must lie strictly between 0 and 1, not {stride}")
        self._gamma = stride / (2 * beta + math.sqrt(2 * (self.size - 1)))
        self._x, self._v = np.zeros(self.e.size), np.zeros(self.size)

    def step(self) -> None:
        gamma, shrink = self._gamma, 1 - 2 * self._gamma * self.beta
        y = shrink * self._x
        y -= self.St @ (gamma * self._v)
        y_dual = self._v + gamma * (self.S @ self._x)
        self.w = np.maximum(y - 2 * gamma * self.e, 0)
        p_dual = -_prox_log(-y_dual, self.alpha * gamma)
        self._x -= y
        self._x += shrink * self.w
        self._x -= self.St @ (gamma * p_dual)
        self._v += p_dual + gamma * (self.S @ self.w) - y_dual


class ADMM(Method):
    """Proximal ADMM (Chahuara and Mateos 2024), with both steps just inside their limits. Tune `rho`.

    `e`, `alpha` and `beta` are the problem's.

    >>> method = ADMM(np.array([0.1, 4.0, 0.1]))
    >>> for _ in range(500):
    ...     method.step()
    >>> method.weights.round(2).tolist()
    [0.82, 0.0, 0.82]
    """

    def __init__(self, e: Floats, alpha: float = 1.0, beta: float = 1.0, rho: float = 0.1) -> None:
        super().__init__(e, alpha, beta)
        require(rho > 0, f"rho must be positive, not {rho}")
        self._rho, self._tau1, self._tau2 = rho, 0.99 / (2 * rho * (self.size - 1)), 0.99 / rho
        self._degrees, self._v, self._y = np.zeros(self.size), np.ones(self.size), np.zeros(self.size)

    def step(self) -> None:
        gradient = self.St @ (self._pull() / 2)
        gradient += self.e
        gradient *= 2 * self._tau1
        self.w -= gradient
        np.maximum(self.w, 0, out=self.w)
        self.w /= 1 + 2 * self._tau1 * self.beta
        self._degrees = self.S @ self.w
        self._v = _prox_log(self._v + self._tau2 * self._pull(), self._tau2 * self.alpha)
        self._y = self._pull()

    def _pull(self) -> Floats:
        return self._rho * (self._degrees - self._v) + self._y


class ProjectedGradient(Method):
    """Projected gradient on the weights (Saboksayr, Mateos and Cetin 2021).

    It starts from the complete graph in which every node has this `degree`: by default, that of the optimum
    for zero distances.

    `e`, `alpha` and `beta` are the problem's.

    >>> method = ProjectedGradient(np.array([0.1, 4.0, 0.1]))
    >>> for _ in range(500):
    ...     method.step()
    >>> method.weights.round(2).tolist()
    [0.82, 0.0, 0.82]
    """

    def __init__(self, e: Floats, alpha: float = 1.0, beta: float = 1.0, degree: float | None = None) -> None:
        super().__init__(e, alpha, beta)
        self.w[:] = math.sqrt(alpha / beta / (self.size - 1)) if degree is None else degree / (self.size - 1)

    def step(self) -> None:
        # A step can strip a node of every edge, which the published rule does not provide for.
        degrees = np.maximum(self.S @ self.w, 1e-12)
        mu = 1 / (2 * self.beta + 2 * self.alpha * (self.size - 1) / degrees.min() ** 2)
        ascent = self.St @ (self.alpha / 2 / degrees)
        ascent -= self.e
        ascent *= 2 * mu
        self.w *= 1 - 2 * mu * self.beta
        self.w += ascent
        np.maximum(self.w, 0, out=self.w)


class Trace(NamedTuple):
    """After each iteration: the relative `errors`, and the `seconds` spent in steps so far.

    >>> Trace(errors=np.array([0.5, 0.1]), seconds=np.array([1.0, 2.0])).errors.tolist()
    [0.5, 0.1]
    """

    errors: Floats
    seconds: Floats


def trace(
    method: Method, optimum: Floats, tol: float = 1e-6, max_iter: int = 100_000, max_seconds: float = math.inf
) -> Trace:
    """Step until the true error is `tol` or a cap is met. Measuring the error is off the clock.

    `method` is measured against the weights `optimum`. The caps are `max_iter` and `max_seconds`.

    >>> errors, _ = trace(FDPG(np.array([0.1, 4.0, 0.1])), np.array([0.817, 0.0, 0.817]), tol=0.01)
    >>> bool(errors[-1] <= 0.01)
    True
    """
    errors, seconds, spent = [], [], 0.0
    for _ in range(max_iter):
        started = time.perf_counter()
        method.step()
        spent += time.perf_counter() - started
        errors.append(relative_error(method.weights, optimum))
        seconds.append(spent)
        if errors[-1] <= tol or spent >= max_seconds:
            break
    return Trace(np.array(errors), np.array(seconds))


def _prox_log(x: Floats, weight: float) -> Floats:
    """The proximal operator of `-weight * log`."""
    return (x + np.sqrt(x * x + 4 * weight)) / 2


@lru_cache(maxsize=1)
def _degree_operators(size: int) -> tuple[Any, Any]:
    """S and its transpose, each stored by rows with 32-bit indices, the fastest layout for products."""
    ends = np.column_stack(np.triu_indices(size, 1)).astype(np.int32).ravel()
    starts = np.arange(0, len(ends) + 1, 2, dtype=np.int32)
    transpose = scipy.sparse.csr_array((np.ones(len(ends)), ends, starts), shape=(len(ends) // 2, size))
    return transpose.T.tocsr(), transpose
