"""The published methods, written once for the experiments, the tests and the benchmarks."""

from streamgl.simulations.baselines.batch import (
    ADMM,
    DPG,
    FDPG,
    Method,
    PrimalDual,
    ProjectedGradient,
    Trace,
    trace,
)
from streamgl.simulations.baselines.online import (
    CertifiedFDPG,
    FusedOnlineDPG,
    Online,
    OnlineADMM,
    OnlineDPG,
    OnlinePG,
    half_life_of,
)

__all__ = [
    "ADMM",
    "DPG",
    "FDPG",
    "CertifiedFDPG",
    "FusedOnlineDPG",
    "Method",
    "Online",
    "OnlineADMM",
    "OnlineDPG",
    "OnlinePG",
    "PrimalDual",
    "ProjectedGradient",
    "Trace",
    "half_life_of",
    "trace",
]
