"""The published online methods: update every distance, then take one iteration over all pairs.

The distances are the learner's with `standardize=False`, so all the methods chase the same optimum.
"""

import math

import numpy as np
from scipy.spatial.distance import pdist

from streamgl.arrays import Floats
from streamgl.errors import InputError
from streamgl.kernels.jit import vector_kernel
from streamgl.simulations.baselines.batch import ADMM, DPG, Method, ProjectedGradient
from streamgl.simulations.network import require

_MOST_ITERATIONS = 100_000


def half_life_of(gamma: float) -> float:
    """The learner's `half_life` that forgets as `e = (1 - gamma) e + gamma z` does.

    >>> round(half_life_of(0.002))
    346
    """
    return -1 / math.log2(1 - gamma)


class Online:
    """Follows a stream of complete samples with `method`, forgetting at the rate `gamma`.

    >>> online = Online(DPG(np.zeros(3)), gamma=0.01)
    >>> for _ in range(500):
    ...     weights = online.update(np.array([0.0, 0.1, 3.0]))
    >>> int(weights.argmax())
    0
    """

    def __init__(self, method: Method, gamma: float) -> None:
        require(0 < gamma < 1, f"gamma must lie strictly between 0 and 1, not {gamma}")
        self.method, self._gamma, self._total = method, gamma, 0.0

    @property
    def distances(self) -> Floats:
        return self.method.e

    def update(self, sample: Floats) -> Floats:
        """Take in one sample and return the weights in `pdist` order, which the next update may overwrite."""
        sample = np.ascontiguousarray(sample, np.float64)
        if sample.shape != (self.method.size,) or not np.isfinite(sample).all():
            raise InputError(f"a sample must be {self.method.size} finite readings")
        return self.follow(sample[None])

    def follow(self, table: Floats) -> Floats:
        """`update` with each row of a float64 table, unchecked. Gives the last weights."""
        weights = self.method.w
        for sample in table:
            # The share starts at 1 and falls to gamma, so the first distances are not biased towards zero.
            self._total = (1 - self._gamma) * self._total + 1
            weights = self._advance(sample, 1 / self._total)
        return weights

    def _advance(self, sample: Floats, share: float) -> Floats:
        self.method.e *= 1 - share
        self.method.e += pdist(math.sqrt(share) * sample[:, None], "sqeuclidean")
        return self._step()

    def _step(self) -> Floats:
        self.method.step()
        return self.method.weights


class OnlinePG(Online):
    """Saboksayr, Mateos and Cetin 2021. `degree` is that of the complete graph from which it starts.

    `size` is the number of nodes, `alpha` and `beta` fix the problem, and `gamma` is the rate of forgetting.

    >>> online = OnlinePG(3)
    >>> for _ in range(500):
    ...     weights = online.update(np.array([0.0, 0.1, 3.0]))
    >>> int(weights.argmax())
    0
    """

    def __init__(
        self,
        size: int,
        alpha: float = 1.0,
        beta: float = 1.0,
        gamma: float = 0.002,
        degree: float | None = None,
    ) -> None:
        super().__init__(ProjectedGradient(_no_distances(size), alpha, beta, degree), gamma)


class OnlineADMM(Online):
    """Chahuara and Mateos 2024. Tune `rho`.

    `size` is the number of nodes, `alpha` and `beta` fix the problem, and `gamma` is the rate of forgetting.

    >>> online = OnlineADMM(3)
    >>> for _ in range(500):
    ...     weights = online.update(np.array([0.0, 0.1, 3.0]))
    >>> int(weights.argmax())
    0
    """

    def __init__(
        self, size: int, alpha: float = 1.0, beta: float = 1.0, gamma: float = 0.002, rho: float = 0.1
    ) -> None:
        super().__init__(ADMM(_no_distances(size), alpha, beta, rho), gamma)


class OnlineDPG(Online):
    """Saboksayr and Mateos 2023. The weights are those computed on the way to the dual step.

    `size` is the number of nodes, `alpha` and `beta` fix the problem, and `gamma` is the rate of forgetting.
    `dual` is the start.

    >>> online = OnlineDPG(3)
    >>> for _ in range(500):
    ...     weights = online.update(np.array([0.0, 0.1, 3.0]))
    >>> int(weights.argmax())
    0
    """

    method: DPG

    def __init__(
        self,
        size: int,
        alpha: float = 1.0,
        beta: float = 1.0,
        gamma: float = 0.002,
        dual: Floats | None = None,
    ) -> None:
        super().__init__(DPG(_no_distances(size), alpha, beta, dual), gamma)

    def _step(self) -> Floats:
        dpg = self.method
        weights = dpg.primal(dpg.dual)
        dpg.dual = dpg.descend(dpg.dual, dpg.S @ weights)
        return weights


class FusedOnlineDPG(OnlineDPG):
    """The same iterates as `OnlineDPG`, from one compiled pass over the pairs.

    `size` is the number of nodes, `alpha` and `beta` fix the problem, and `gamma` is the rate of forgetting.
    `dual` is the start.

    >>> online = FusedOnlineDPG(3)
    >>> for _ in range(500):
    ...     weights = online.update(np.array([0.0, 0.1, 3.0]))
    >>> int(weights.argmax())
    0
    """

    def _advance(self, sample: Floats, share: float) -> Floats:
        dpg = self.method
        _fused_update(sample, share, dpg.e, dpg.dual, dpg.alpha, dpg.beta, dpg.w)
        return dpg.w


class CertifiedFDPG(OnlineDPG):
    """The rival at equal accuracy, as one compiled loop over all pairs.

    For each sample it warm-starts FDPG, restarts adaptively, and stops when the learner's own certificate is
    within `tol`. `size` is the number of nodes, `alpha` and `beta` fix the problem, and `gamma` forgets.

    >>> CertifiedFDPG(3).update(np.array([0.0, 0.1, 3.0])).round(1).tolist()
    [1.0, 0.0, 0.1]
    """

    def __init__(
        self, size: int, alpha: float = 1.0, beta: float = 1.0, gamma: float = 0.002, tol: float = 1e-3
    ) -> None:
        super().__init__(size, alpha, beta, gamma)
        self._tol = tol

    def _advance(self, sample: Floats, share: float) -> Floats:
        dpg = self.method
        _certified_update(sample, share, dpg.e, dpg.dual, dpg.alpha, dpg.beta, self._tol, dpg.w)
        return dpg.w


def _no_distances(size: int) -> Floats:
    return np.zeros(math.comb(size, 2))


@vector_kernel
def _fused_update(
    x: Floats, share: float, e: Floats, dual: Floats, alpha: float, beta: float, w: Floats
) -> None:
    size, start = len(x), 0
    keep, scale = 1 - share, 1 / beta
    half, degrees = dual / 2, np.zeros(size)
    for i in range(size - 1):
        # Slices that start at 0 spare the inner loop any test for negative indices, so it vectorises.
        count = size - 1 - i
        e_row, w_row = e[start : start + count], w[start : start + count]
        x_rest, half_rest, degrees_rest = x[i + 1 :], half[i + 1 :], degrees[i + 1 :]
        x_own, half_own, total = x[i], half[i], 0.0
        for j in range(count):
            distance = keep * e_row[j] + share * (x_own - x_rest[j]) ** 2
            excess = (half_own + half_rest[j] - distance) * scale
            weight = excess if excess > 0 else 0.0
            e_row[j], w_row[j] = distance, weight
            degrees_rest[j] += weight
            total += weight
        degrees[i] += total
        start += count
    lipschitz = (size - 1) / beta
    for i in range(size):
        v = degrees[i] - lipschitz * dual[i]
        dual[i] -= (degrees[i] - (v + math.sqrt(v * v + 4 * alpha * lipschitz)) / 2) / lipschitz


@vector_kernel
def _certified_update(
    x: Floats, share: float, e: Floats, dual: Floats, alpha: float, beta: float, tol: float, w: Floats
) -> int:
    size, start = len(x), 0
    for i in range(size - 1):
        e_row, x_rest = e[start : start + size - 1 - i], x[i + 1 :]
        for j in range(len(e_row)):
            e_row[j] += share * ((x[i] - x_rest[j]) ** 2 - e_row[j])
        start += len(e_row)
    step, scale, momentum = beta / (size - 1), 1 / beta, 1.0
    previous, half, degrees = dual.copy(), np.empty(size), np.empty(size)
    for done in range(_MOST_ITERATIONS):
        for i in range(size):
            half[i], degrees[i] = dual[i] / 2, 0.0
        start, squared_norm = 0, 0.0
        for i in range(size - 1):
            count = size - 1 - i
            e_row, w_row = e[start : start + count], w[start : start + count]
            half_rest, degrees_rest, half_own, total = half[i + 1 :], degrees[i + 1 :], half[i], 0.0
            for j in range(count):
                excess = (half_own + half_rest[j] - e_row[j]) * scale
                w_row[j] = weight = excess if excess > 0 else 0.0
                degrees_rest[j] += weight
                total += weight
                squared_norm += weight * weight
            degrees[i] += total
            start += count
        gap = 0.0
        for i in range(size):
            ratio = dual[i] * degrees[i] / alpha
            gap += (ratio - 1) ** 2 / min(max(ratio, 0.0), 1.0)
        if gap * alpha / (4 * beta) <= tol**2 * squared_norm:
            return done
        against = 0.0
        for i in range(size):
            moved = dual[i] - step * degrees[i]
            half[i] = (moved + math.sqrt(moved * moved + 4 * alpha * step)) / 2
            against += (dual[i] - half[i]) * (half[i] - previous[i])
        momentum = 1.0 if against > 0 else momentum
        following = (1 + math.sqrt(1 + 4 * momentum**2)) / 2
        for i in range(size):
            dual[i], previous[i] = half[i] + (momentum - 1) / following * (half[i] - previous[i]), half[i]
        momentum = following
    return _MOST_ITERATIONS
