"""A pipeline, with the command line's place in its files."""

import math
from typing import Any

import numpy as np

from streamgl.checkpoint.v1 import aligner


def upgrade(state: dict[str, Any]) -> dict[str, Any]:
    if state["aligner"] is not None:
        state = state | {"aligner": aligner.upgrade(state["aligner"])}
    return state | {"bookmark": _bookmark(state["bookmark"])} if "bookmark" in state else state


def _bookmark(old: dict[str, Any]) -> dict[str, Any]:
    """Version 1 knew the first row and the length of the last run, and the last 1000 samples learned."""
    labels, words = old["tail"]["prints"].T.copy()
    times = labels.view(np.float64)
    dated = times >= 1e8
    run = {"opening": old["prefix"]["first"], "rows": old["prefix"]["rows"]}
    forgotten = -math.inf
    if dated.any() and old["tail"]["n_learned"] > len(times):
        forgotten = float(np.median(times[dated][:9]))
        run |= {"start": -math.inf, "end": forgotten}
    return {
        "inputs": [run],
        "dates": np.where(dated, times, np.nan),
        "prints": np.where(dated, labels * 0x2545F4914F6CDD1D, 0) + words,
        "forgotten": forgotten,
        "nodes": (),
    }
