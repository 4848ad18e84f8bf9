"""What the monitor remembers, as records that kernels read, and checkpoints hold, by the fields' names."""

from typing import Any, TypeAlias

import numpy as np

from streamgl.checkpoint import State

Record: TypeAlias = Any  # one record, or an array of them

NEIGHBORS = 12  # that predict each sensor
WIDTH = 16  # of a row that holds a sensor and its neighbours, in whole vectors

PLAIN, COUNTER, ANGLE, ON_CHANGE = range(4)  # values of `kind`
FAULTS = ("", "offset", "noise", "stuck", "spikes", "range", "constant")  # `fault` is a position in these
OFFSET, NOISE, STUCK, SPIKES, RANGE, CONSTANT = range(1, len(FAULTS))
RAISED, SILENT, RECOVERED, ACCEPTED = range(1, 5)  # values of `news`
QUICK, SLOW, JITTER = TESTS = range(3)  # the kinds of evidence

# Each field with its first value.
DECLARED = {
    "kind": PLAIN,
    "lowest": -np.inf,
    "highest": np.inf,
    "tolerance": np.nan,
    "patience": np.nan,  # the longest silence, in samples
    "patience_seconds": np.nan,
    "markers": (np.nan,) * 2,
}

ALARM = {
    "fault": 0,
    "faulty_for": 0,  # samples
    "faulty_at": np.nan,  # seconds
    "silent": 0,
    "gap": 0,  # samples since the latest reading
}

_SENSOR = DECLARED | ALARM | {
    # This sample
    "value": np.nan,  # what is judged: the reading, a counter's increment, or an angle less the others'
    "move": 0,  # from the value before
    "expected": np.nan,
    "residual": np.nan,  # in the group's spreads
    "departure": 0,  # the same in `unit`s
    "unit": np.nan,  # the usual size of an error, widened while the neighbours are restless
    "z": np.nan,  # the value, in its own deviations from its mean
    "invalid": 0,
    "outlier": 0,
    "resting": 0,
    "still": 0,  # for longer than it has been before
    "score": np.nan,
    "news": 0,
    # Habits
    "reading": np.nan,  # the latest
    "heard_at": np.nan,
    "n_heard": 0,
    "usual_gap": 0,
    "last": np.nan,  # value
    "signs": 0,  # a bit for each of positive and negative that it has been
    "n_moves": 0,
    "step": 0,  # the usual size of a move
    "anchor": np.nan,  # the value at the last one
    "run": 0,  # readings since then
    "run_began": np.nan,  # the expected value then
    "travel": 0,  # how far that has gone since
    "longest_run": 0,
    "rest": np.nan,  # the value at which it last stayed for long
    "longest_rest": 0,
    # Evidence
    "evidence": (0,) * len(TESTS),
    "excess": 0,  # the strongest, as a share of its alarm level
    "leap": 0,  # recent jumps that were larger than any before, as multiples of that
    "spikes": 0,  # how many of late
    "since_spike": np.inf,
    "size": 0,  # of the last few departures
    "miss": 0,  # the recent size of its errors, in its own units
    "power": 1,  # the recent mean square of `z`
    "energy": 1,  # and of `residual`, beside the usual
    # What is usual
    "age": 0,  # readings behind these
    "usual_residual": 1,
    "usual_spread": 1,  # as a share of its own deviation
    "usual_jump": 1,
    "largest_leap": 0,
    "usual_spikes": 0,
    "usual_evidence": (0,) * len(TESTS),
    "n_fresh": 0,  # readings since the last fit, while that had few
    # Verdicts
    "matters": 0,  # whether it is old enough, and far enough off, to be accused
    "suspect": 0,
    "accused": 0,  # of this fault, by the latest reading
    "streak": 0,  # readings in a row that speak for raising the alarm, or for lifting it
    "lenience": 0,  # what its own recent alarms add to its levels
    "may_be_constant": 0,
}  # fmt: skip

_NETWORK = {
    "strictness": 1,
    "accept_after": np.inf,  # samples
    "accept_after_seconds": np.inf,
    "n_samples": 0,
    "time": np.nan,
    "age": 0,  # samples since the start, or that a change left in memory
    # When to fit, as values of `n_samples`
    "fitted_at": 0,
    "calm_at": 0,  # the last fit outside an incident
    "fit_allowed": 0,
    "fit_due": 1,
    "screen_due": 0,
    # Faults
    "levels": (np.inf,) * len(TESTS),
    "usual_evidence": (0,) * len(TESTS),  # the mean over the sensors
    "restlessness": 1,  # the slow evidence against sensors in general, as a multiple of the usual
    "debt": 0,  # recent alarms, beyond those that the readings have earned
    "wariness": 0,  # the log of what that adds to the levels
    "crowded": 0,  # samples to wait, since so many sensors departed at once that it is not their fault
    # The whole sample
    "score": 0,
    "unexplained": 0,  # the score without the sensors that are blamed
    "calm_age": 0,
    "usual_score": (0, 0),  # the mean of its log, and the mean distance from that
    "usual_unexplained": (0, 0),
    "unusual": 0,
    "n_unusual": 0,  # since the last fit
    "frozen": 0,  # whether whole samples are judged by an earlier fit than single readings
    "anomaly": 0,  # samples for which it has stood
    "anomaly_at": np.nan,
    "streak": 0,
    "news": 0,
    # Changes
    "n_present": 0,  # the sensors that took part when the trends began
    "n_changes": 0,  # of late
    "span": 0,  # samples for which evidence has been mounting
    "changed": 0,
}

_TREND = dict.fromkeys(
    (
        *("count", "total", "squares"),  # of the block of samples in progress
        *("n_blocks", "variance", "sampling_variance"),  # what is usual for the mean of a block
        *("n_recent", "mean"),  # since the last change
        *("reference", "spread"),  # the same, as it stood when evidence began to mount
        "rise",  # the cumulative sum, as a share of its alarm level
        "shift",  # from the reference, of late
    ),
    0,
)


def _first(values: dict[str, Any]) -> Record:
    return np.array(tuple(values.values()), [(name, np.float64, np.shape(v)) for name, v in values.items()])


NEW_SENSOR, NEW_NETWORK, NEW_TREND = _first(_SENSOR), _first(_NETWORK), _first(_TREND)

_SIZE = NEIGHBORS + 1
_DERIVED = ("used", "intercept", "spread", "weights", "padding", "swept")  # from a group's other fields
# A sensor, which is member 0, and its neighbours.
NEW_GROUP = np.zeros(
    (),
    [
        ("used", np.int64),  # a bit for each member that `weights` are for, and bit 0 once there are any
        ("intercept", np.float64),
        ("spread", np.float64),  # the standard deviation about the expected value
        ("weights", np.float64, _SIZE),
        ("members", np.uint32, _SIZE),
        ("size", np.int32),  # 0 until it has been fitted
        ("n_rows", np.float64),
        ("ridge", np.float64),
        ("means", np.float64, _SIZE),
        ("scales", np.float64, _SIZE),
        ("correlations", np.float32, (_SIZE, _SIZE)),
        ("padding", np.float32),
        ("swept", np.float64, _SIZE * WIDTH),  # for `weights.solve`; out of date while `used` is 0
    ],
)


def repeated(first: Record, count: int) -> Record:
    return np.frombuffer(bytearray(first.tobytes()) * count, first.dtype)


def copied(records: Record) -> Record:
    """NumPy would copy them a field at a time."""
    return np.frombuffer(bytearray(records.view(np.uint8)), records.dtype)


def to_state(records: Record) -> State:
    left_out = _DERIVED if records.dtype == NEW_GROUP.dtype else ()
    return {name: records[name].copy() for name in records.dtype.names if name not in left_out}


def from_state(state: State, first: Record, count: int) -> Record:
    """A field that `state` lacks has its first value."""
    records = repeated(first, count)
    for name, values in state.items():
        records[name] = values
    return records
