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


def half_life_of(gamma: float) -> float:
    """The learner's `half_life` that forgets as `e = (1 - gamma) e + gamma z` does."""
    return -1 / math.log2(1 - gamma)


class Online:
    """Follows a stream of complete samples with `method`, forgetting at the rate `gamma`."""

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
        # The share starts at 1 and falls to gamma, so that the first distances are not biased towards zero.
        self._total = (1 - self._gamma) * self._total + 1
        return self._advance(sample, 1 / self._total)

    def _advance(self, sample: Floats, share: float) -> Floats:
        self.method.e *= 1 - share
        self.method.e += pdist(math.sqrt(share) * sample[:, None], "sqeuclidean")
        return self._step()

    def _step(self) -> Floats:
        self.method.step()
        return self.method.weights


class OnlinePG(Online):
    """Saboksayr, Mateos and Cetin 2021. `degree` is that of the complete graph from which it starts."""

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
    """Chahuara and Mateos 2024. Tune `rho`."""

    def __init__(
        self, size: int, alpha: float = 1.0, beta: float = 1.0, gamma: float = 0.002, rho: float = 0.1
    ) -> None:
        super().__init__(ADMM(_no_distances(size), alpha, beta, rho), gamma)


class OnlineDPG(Online):
    """Saboksayr and Mateos 2023. The weights are those computed on the way to the dual step."""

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
    """The same iterates as `OnlineDPG`, from one compiled pass over the pairs."""

    def _advance(self, sample: Floats, share: float) -> Floats:
        dpg = self.method
        _fused_update(sample, share, dpg.e, dpg.dual, dpg.alpha, dpg.beta, dpg.w)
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
