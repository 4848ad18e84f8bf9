"""What the monitor remembers, as records that kernels read and checkpoints hold by the names of their fields."""

from typing import Any, TypeAlias

import numpy as np

from streamgl.checkpoint import State

Record: TypeAlias = Any  # one record, or an array of them

NEIGHBORS = 12  # that predict each sensor

PLAIN, COUNTER, ANGLE, ON_CHANGE = range(4)  # values of `kind`
FAULTS = ("", "offset", "noise", "stuck", "spikes", "range", "constant")  # `fault` is a position in these
OFFSET, NOISE, STUCK, SPIKES, RANGE, CONSTANT = range(1, len(FAULTS))
FAULT, SILENT, RECOVERED, ACCEPTED = range(1, 5)  # values of `news`
FAST, SLOW, JITTER = range(3)  # the kinds of evidence
N_TESTS = 3

# Each field with its first value.
DECLARED = {
    "kind": PLAIN,
    "lowest": -np.inf,
    "highest": np.inf,
    "tolerance": 0,
    "patience": np.nan,  # the longest silence, in samples
    "patience_seconds": np.nan,
}

_SENSOR = DECLARED | {
    "markers": (np.nan,) * 2,
    # This sample
    "value": np.nan,  # what is judged: the reading, a counter's increment, or an angle less the others'
    "expected": np.nan,
    "spread": np.nan,  # the standard deviation about `expected`
    "residual": np.nan,  # in spreads
    "departure": 0,  # the residual in units of what is usual, and of the neighbours' unrest
    "score": np.nan,
    "news": 0,
    "resting": 0,
    "outlier": 0,
    # Its habits
    "reading": np.nan,  # the latest
    "heard_at": np.nan,
    "gap": 0,  # samples since then
    "usual_gap": 0,
    "last": np.nan,  # value
    "signs": 0,  # a bit for each of positive and negative that it has been
    "n_moves": 0,
    "step": 0,  # the usual size of a move
    "run": 0,  # readings since the last one
    "longest_run": 0,
    "run_began": np.nan,  # the expected value at that move
    "travel": 0,  # how far that has gone since
    "rest": np.nan,  # the value at which it last stayed for long
    "longest_rest": 0,
    # Evidence
    "age": 0,  # readings behind what is usual
    "usual_residual": 1,
    "usual_jump": 1,
    "evidence": (0,) * N_TESTS,
    "usual_evidence": (0,) * N_TESTS,
    "excess": 0,  # the strongest evidence, as a share of its alarm level
    "size": 0,  # of the recent departures
    "lean": 0,  # their mean
    "miss": 0,  # the same in its own units
    "power": 1,  # the recent mean square of its z-scores
    "energy": 1,  # and of its residuals
    "spikes": 0,
    "usual_spikes": 0,
    "since_spike": np.inf,
    # Alarms
    "fault": 0,
    "faulty_for": 0,  # samples
    "faulty_at": np.nan,
    "silent": 0,
    "streak": 0,  # readings in a row that speak for raising the alarm, or for lifting it
    "accused": 0,  # the fault that they speak for
    "n_fresh": 0,  # readings since the last fit, while it is a newcomer
    "suspect": 0,
    "lenience": 0,
    "may_be_constant": 0,
}

N_BINS, BINS_A_UNIT = 256, 8

TUNING = {
    "OUTLIER": 5,
    "CALM_SHARE": 0.3,
    "CLIP": 4,
    "CLIP_SLOW": 3,
    "FAST": 6,
    "SLOW": 32,
    "JIT": 16,
    "POOL": 0.5,
    "YOUTH": 64,
    "SUSPECT": 0.7,
    "CALM": 0.5,
    "SOFT": 16,
    "SMOOTH": 4,
    "NET_LEVEL": 5,
    "NET_LEAST": 0.7,
    "S0": 0.5,
    "S1": 0.3,
    "S2": 0.1,
    "S3": 0.3,
    "S4": 0.3,
    "LEARN_SUSPECT": 0,
    "LENIENCE": 0.25,
    "R_RISE": 1,
    "R_FALL": 2,
    "E_RISE": 2.5,
    "THRESH": 4.5,
    "INFLATE": 3,
}

_NETWORK = {
    **{f"K_{name}": value for name, value in TUNING.items()},
    "strictness": 1,
    "accept_after": np.inf,  # samples
    "accept_after_seconds": np.inf,
    "n_samples": 0,
    "time": np.nan,
    "age": 0,  # samples since the start, or that a change left in memory
    "fitted_at": 0,
    "fit_allowed": 16,
    "fit_due": 16,
    "screen_due": 0,
    # Faults
    "levels": (5, 4.5, 5),
    "usual_evidence": (0,) * N_TESTS,  # the mean over the sensors
    "crowded": 0,  # samples to wait, since so many sensors departed at once that it is not their fault
    # The whole sample
    "surprise": 0,
    "unexplained": 0,  # the surprise, less that of the sensors that are blamed
    "calm_age": 0,
    "usual_log": 0,  # of `unexplained`
    "usual_swing": 0,  # its mean distance from that
    "score": 0,
    "unusual": 0,
    "n_unusual": 0,  # since the last fit
    "frozen": 0,  # whether whole samples are judged by an earlier fit than single readings
    "anomaly": 0,  # samples for which it has stood
    "anomaly_at": np.nan,
    "streak": 0,
    "news": 0,
    # Changes
    "span": 0,  # samples for which evidence has been mounting
    "changed": 0,
}

_TREND = dict.fromkeys(
    (
        *("count", "total", "squares"),  # of the block of samples in progress
        *("n_blocks", "mean", "variance", "sampling_variance"),  # what is usual for the mean of a block
        *("reference", "spread"),  # the same, as it stood when evidence began to mount
        *("rise", "fall"),  # the cumulative sums
        "shift",  # from the reference, of late
    ),
    0,
)


def _first(values: dict[str, Any]) -> Record:
    return np.array(tuple(values.values()), [(name, np.float64, np.shape(v)) for name, v in values.items()])


NEW_SENSOR, NEW_NETWORK, NEW_TREND = _first(_SENSOR), _first(_NETWORK), _first(_TREND)

_SIZE = NEIGHBORS + 1
# A sensor, which is member 0, and its neighbours. The first five fields follow from the others.
NEW_GROUP = np.zeros(
    (),
    [
        ("used", np.int64),  # a bit for each member that `weights` are for, and bit 0 once there are any
        ("intercept", np.float64),
        ("spread", np.float64),
        ("weights", np.float64, _SIZE),
        ("members", np.uint32, _SIZE),
        ("size", np.int32),  # 0 until it has been fitted
        ("n_rows", np.float64),
        ("ridge", np.float64),
        ("means", np.float64, _SIZE),
        ("scales", np.float64, _SIZE),
        ("correlations", np.float32, (_SIZE, _SIZE)),
    ],
)


def repeated(first: Record, count: int) -> Record:
    return np.repeat(first[None], count)


def copied(records: Record) -> Record:
    """NumPy would copy them a field at a time."""
    return np.frombuffer(bytearray(records.view(np.uint8)), records.dtype)


def to_state(records: Record) -> State:
    return {name: records[name].copy() for name in records.dtype.names}


def from_state(state: State, first: Record, count: int) -> Record:
    """A field that `state` lacks has its first value."""
    records = repeated(first, count)
    for name, values in state.items():
        records[name] = values
    return records
