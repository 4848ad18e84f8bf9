"""The running standardiser's kernel: what happens to each reading, a vector of nodes at a time.

`nodes` is a row of the table that `fields` lays out. Rare cases go to `probation`, lane by lane.
"""

import math
from typing import Any

from streamgl.arrays import Floats
from streamgl.kernels.jit import bare_kernel, inlined
from streamgl.kernels.simd import LANES, bits, load_run, lowest_bit, maximum, minimum, sqrt, store_run, where
from streamgl.preprocess import fields as f
from streamgl.preprocess import rules
from streamgl.preprocess.probation import (
    CLIPPED,
    STILL,
    count_up,
    hold,
    longest_run,
    size,
    stretched,
    suspect_marker,
    unit,
)

_MOST_RISES = 1000.0  # so that a smooth signal which only seemed to be a counter is soon let go


@bare_kernel
def standardize(table: Floats, samples: Floats, retention: Floats, results: Floats) -> None:
    """Learn from the samples. `results` takes their scores; then, if it has three rows, values and wildness.

    Each row of `results` is the samples end to end, with `LANES` values to spare.
    """
    width = samples.shape[1]
    for sample in range(len(samples)):
        for group in range(len(table)):
            nodes, start = table[group], sample * width + group * LANES
            if start + LANES <= samples.size:
                store_run(nodes, f.READING, load_run(samples, start))
            else:
                for lane in range(width - group * LANES):
                    nodes[f.READING + lane] = samples[sample, group * LANES + lane]
            store_run(results, start, _step(nodes, retention[sample]))
            if len(results) > 1:
                store_run(results, results.shape[1] + start, load_run(nodes, f.VALUE))
                store_run(results, results.shape[1] * 2 + start, load_run(nodes, f.IS_WILD))


@inlined
def _step(nodes: Floats, retention: float) -> Any:
    """Take in the readings, and give what is passed on."""
    reading = load_run(nodes, f.READING)
    present = size(reading) < load_run(nodes, f.LIMIT)
    store_run(nodes, f.SILENT, where(present, 0.0, load_run(nodes, f.SILENT) + 1.0))
    reading = where(present, reading, math.nan)
    is_vouched = reading == math.inf  # as a reading, by the user or by being zero; none so far
    for ruled in range(f.RULED, len(nodes), 3 * LANES):
        is_it = reading == load_run(nodes, ruled)
        store_run(nodes, ruled + 2 * LANES, load_run(nodes, ruled + 2 * LANES) + where(is_it, 1.0, 0.0))
        reading = where(is_it & (load_run(nodes, ruled + LANES) > 0.0), math.nan, reading)
        is_vouched = is_vouched | is_it
    reading = _take_increments(nodes, reading)
    is_vouched = is_vouched | (reading == 0.0)
    unvouched = where(is_vouched | (load_run(nodes, f.IS_COUNTER) > 0.0), math.nan, reading)

    distance = size(reading - load_run(nodes, f.CENTER))
    fence = unit(load_run(nodes, f.SCALE), load_run(nodes, f.JUMP)) * rules.WILD
    is_wild = distance >= fence
    store_run(nodes, f.IS_WILD, where(is_wild & (fence > 0.0), 1.0, 0.0))
    value = _blank_markers(nodes, reading, unvouched, is_wild)
    trusted, is_doubtful = _screen(nodes, value, distance < fence)
    store_run(nodes, f.SCORE, _update(nodes, trusted, retention))

    lanes = bits(is_wild | is_doubtful)
    while lanes:
        lane = lowest_bit(lanes)
        hold(nodes[lane:], bits(is_vouched) >> lane & 1 == 1)
        lanes &= lanes - 1
    passed_on = where(load_run(nodes, f.ENABLED) > 0.0, load_run(nodes, f.SCORE), reading)
    store_run(nodes, f.IDLE, where(passed_on == passed_on, 0.0, load_run(nodes, f.IDLE) + 1.0))
    return passed_on


@inlined
def _take_increments(nodes: Floats, reading: Any) -> Any:
    """Weigh the evidence that each node is a counter, and give the readings with increments for those."""
    total, before, rises = (
        where(reading >= 0.0, reading, math.nan),
        load_run(nodes, f.TOTAL),
        load_run(nodes, f.RISES),
    )
    cost = where(total < before * 0.5, rules.RESET_COST, where(total < before, rules.FALL_COST, 0.0))
    rises = rises + where((total > before) & (rises < _MOST_RISES), 1.0, 0.0) - cost
    store_run(nodes, f.RISES, rises)
    store_run(nodes, f.TOTAL, where(total == total, total, before))
    store_run(nodes, f.READING, reading)
    lanes = bits((rises >= rules.COUNTER_EVIDENCE) | (load_run(nodes, f.IS_COUNTER) > 0.0))
    while lanes:
        count_up(nodes[lowest_bit(lanes) :])
        lanes &= lanes - 1
    return load_run(nodes, f.READING)


@inlined
def _blank_markers(nodes: Floats, reading: Any, unvouched: Any, is_wild: Any) -> Any:
    """Give the readings with NaN for markers. Only a wild value or an outermost one can be that."""
    store_run(nodes, f.VALUE, reading)
    if bits((reading > load_run(nodes, f.HIGH)) | (reading < load_run(nodes, f.LOW)) | is_wild):
        is_apart = _widen_range(nodes, where(is_wild, math.nan, reading))
        lanes = bits((is_wild | is_apart) & (unvouched == unvouched))
        while lanes:
            suspect_marker(nodes[lowest_bit(lanes) :])
            lanes &= lanes - 1
    value = load_run(nodes, f.VALUE)
    marked = load_run(nodes, f.MARKED) + where(reading == reading, 1.0, 0.0)
    store_run(nodes, f.MARKED, where(value == value, 0.0, marked))
    return value


@inlined
def _widen_range(nodes: Floats, reading: Any) -> Any:
    """Gives which readings are outermost, and lie apart from the next."""
    highest, high = stretched(load_run(nodes, f.HIGHEST), load_run(nodes, f.HIGH), reading)
    lowest, low = stretched(0.0 - load_run(nodes, f.LOWEST), 0.0 - load_run(nodes, f.LOW), 0.0 - reading)
    store_run(nodes, f.HIGHEST, highest)
    store_run(nodes, f.HIGH, high)
    store_run(nodes, f.LOWEST, 0.0 - lowest)
    store_run(nodes, f.LOW, 0.0 - low)
    margin = maximum(
        load_run(nodes, f.SCALE) * rules.APART_DEVIATIONS, load_run(nodes, f.LEAST_STEP) * rules.APART_STEPS
    )
    return maximum(reading - high, 0.0 - reading - low) > margin


@inlined
def _screen(nodes: Floats, value: Any, is_tame: Any) -> tuple[Any, Any]:
    """Give the values with NaN for those withheld, and which of the tame ones go on probation.

    A still reading, which hardly differs from the last, is withheld once its run is much longer than usual. A
    stuck sensor would otherwise standardise to 0, which is near to everything.
    """
    last, jump, run = load_run(nodes, f.LAST), load_run(nodes, f.JUMP), load_run(nodes, f.RUN)
    usual, weight, present = load_run(nodes, f.USUAL_RUN), load_run(nodes, f.WEIGHT), value == value
    step, longest = size(value - last), longest_run(usual, weight)
    changed = is_tame & (step > jump * STILL)
    # One episode moves what is usual only so far, since it may have been a fault.
    store_run(nodes, f.USUAL_RUN, where(changed, maximum(usual * 0.995, minimum(run, longest * 2.0)), usual))
    store_run(nodes, f.JUMP, where(changed, jump + (minimum(step, jump * 4.0) - jump) * 0.05, jump))
    store_run(nodes, f.LAST, where(changed, value, last))
    least_step = load_run(nodes, f.LEAST_STEP)
    store_run(nodes, f.LEAST_STEP, where(changed, minimum(step, least_step), least_step))
    is_on_trial, n_held = load_run(nodes, f.TWO_VALUED) > 0.0, load_run(nodes, f.N_HELD)
    store_run(nodes, f.N_HELD, where(changed, where(is_on_trial, n_held, 0.0), n_held))
    run = where(changed, 0.0, where(present, run + 1.0, run))
    store_run(nodes, f.RUN, run)

    # A zero at the end of a node's range is a rest, which may last as long as all that came before it.
    is_zero = value == 0.0
    rests = is_zero & ((load_run(nodes, f.LOW) >= 0.0) | (load_run(nodes, f.HIGH) <= 0.0))
    store_run(nodes, f.N_ZEROS, load_run(nodes, f.N_ZEROS) + where(is_zero, 1.0, 0.0))
    store_run(nodes, f.IS_RESTING, where(present, where(rests, 1.0, 0.0), load_run(nodes, f.IS_RESTING)))
    longest = longest + where(rests, maximum(weight * 0.5 - float(rules.PROBATION), 0.0), 0.0)

    is_doubtful = ((run > maximum(longest, weight)) & (step > 0.0)) | (is_on_trial & present)
    return where(is_tame & (run <= longest), value, math.nan), is_doubtful


@inlined
def _update(nodes: Floats, value: Any, retention: float) -> Any:
    """Learn from the values, and give their scores."""
    center, scale = load_run(nodes, f.CENTER), load_run(nodes, f.SCALE)
    accepted, largest = value == value, unit(scale, load_run(nodes, f.JUMP)) * CLIPPED
    deviation = where(accepted, minimum(maximum(value - center, 0.0 - largest), largest), 0.0)
    # The floor keeps the statistics through an outage, and steady under a very short memory.
    weight = maximum(load_run(nodes, f.WEIGHT) * retention, float(rules.PROBATION)) + where(
        accepted, 1.0, 0.0
    )
    step = 1.0 / weight
    scale = where(accepted, sqrt((1.0 - step) * (scale * scale + step * deviation * deviation)), scale)
    store_run(nodes, f.CENTER, center + step * deviation)
    store_run(nodes, f.SCALE, scale)
    store_run(nodes, f.WEIGHT, weight)
    n_levels, rests = load_run(nodes, f.N_LEVELS), load_run(nodes, f.RESTS)
    store_run(nodes, f.N_LEVELS, where(n_levels > 0.01, n_levels * retention, 0.0))
    store_run(nodes, f.RESTS, where(rests > 0.01, rests * rules.REST_RETENTION, 0.0))
    return where(accepted & (scale > 0.0), (1.0 - step) * deviation / scale, math.nan)
