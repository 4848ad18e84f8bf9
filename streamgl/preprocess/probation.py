"""The running standardiser's rare cases, which it takes a node at a time.

Wild readings, and still ones whose run outweighs the statistics, may instead mean that the statistics are
wrong, so they go on probation. `PROBATION` of them that vary, with no ordinary change between, start the
statistics afresh. So a glitch changes nothing, and a new level or gain is absorbed. What keeps coming back is
signal: statistics then span both levels, and lulls become usual.

`node` is a row of the table, from that node's lane on.
"""

import math
from typing import Any

import numpy as np

from streamgl.arrays import Floats
from streamgl.kernels.jit import inlined
from streamgl.kernels.simd import LANES, maximum, minimum, where
from streamgl.preprocess import fields as f
from streamgl.preprocess import rules
from streamgl.preprocess.rules import PROBATION, SPELL, WILD

STILL = 1 / 16  # of a node's usual jump
CLIPPED = 5.0  # standard deviations
_RECURRING = 2.2  # new levels; an offset that comes and goes makes 2
_SHORTEST_STUCK = 6.0
_LONGEST_HEALTHY = 100.0  # beyond the weight of the statistics
_YOUNG = 64.0  # the weight of statistics that a few markers spoil, and that are soon learned again
_ALL_WHOLE = 1e15  # about where floats stop having fractions
_HELD_END = f.HELD + PROBATION * LANES


@inlined
def size(value: Any) -> Any:
    return maximum(0.0 - value, value)


@inlined
def unit(scale: Any, jump: Any) -> Any:
    """What wild and large are measured in. Each event of a door or a rain gauge is many deviations out."""
    return maximum(scale, jump * 0.5)


@inlined
def longest_run(usual: Any, weight: Any) -> Any:
    return minimum(usual * 2.0, weight * 2.0 + _LONGEST_HEALTHY) + _SHORTEST_STUCK


@inlined
def stretched(highest: Any, high: Any, value: Any) -> tuple[Any, Any]:
    """The two highest distinct values, once `value` is among them. It may be NaN."""
    return maximum(value, highest), where(value == highest, high, maximum(minimum(highest, value), high))


@inlined
def count_up(node: Floats) -> None:
    """Replace a counter's reading by its increment a sample; or notice that the node is none after all."""
    reading, is_counter = node[f.READING], node[f.RISES] >= rules.COUNTER_EVIDENCE
    if is_counter != (node[f.IS_COUNTER] > 0):
        for field in range(f.CENTER, f.RULED, LANES):
            node[field] = 0.0
        node[f.IS_COUNTER] = is_counter
    if not is_counter:
        return
    base, age = node[f.BASE], node[f.BASE_AGE]
    node[f.READING], node[f.BASE_AGE] = math.nan, age + (age > 0)
    leaps = node[f.SCALE] > 0 and reading - 2 * base > WILD**3 * node[f.SCALE] * age
    if reading < 0 or leaps:
        # No total is negative. A leap is believed once another one, to a new value, follows it.
        suspect = _tally(node, reading)
        node[f.IS_MARKER + suspect] = node[f.N_SEEN + suspect] > 1
        node[f.MARKED] += 1
        if reading < 0 or node[f.IS_MARKER + suspect] or node[f.MARKED] == 1:
            return
    if reading == reading:
        if age > 0 and reading >= base:
            # Rounded, so that equal increments stay equal whatever the totals were.
            node[f.READING] = np.float32((reading - base) / age)
        node[f.BASE], node[f.BASE_AGE] = reading, 1.0


@inlined
def suspect_marker(node: Floats) -> None:
    """Count a reading that is wild or lies apart, and blank its value if it is a marker."""
    reading = node[f.READING]
    suspect = _tally(node, reading)
    n_seen = node[f.N_SEEN + suspect]
    # A sensor that holds its readings repeats each of them, but only for so long.
    repeats = n_seen > 1 and (reading != node[f.LAST] or n_seen > 2 * node[f.USUAL_RUN] + 2)
    is_known = node[f.IS_MARKER + suspect] or (not node[f.IS_WILD] and _is_customary(reading, node[f.LOW]))
    if reading == node[f.BARRED] or (node[f.SCALE] > 0 and (repeats or is_known)):
        if not is_known and not node[f.IS_WILD] and reading != node[f.BARRED]:
            node[f.N_HELD] = 0.0
            _bar(node, reading)
        node[f.IS_MARKER + suspect] = 1.0
        if node[f.ENABLED]:
            node[f.VALUE] = math.nan


@inlined
def _is_customary(value: float, least_other: float) -> bool:
    """Whether a value that lies apart is so like a marker that it need not repeat to be withheld."""
    is_nines = value == 99 or value == 999 or value == 9999  # `in` is slow to compile
    return is_nines or (-_ALL_WHOLE < value < 0 <= least_other and value == math.floor(value))


@inlined
def _bar(node: Floats, marker: float) -> None:
    """Keep a marker off probation, and drop young statistics that it has had a part in."""
    node[f.BARRED] = marker
    if node[f.WEIGHT] < _YOUNG and node[f.LOWEST] <= marker <= node[f.HIGHEST]:
        node[f.SCALE] = node[f.JUMP] = node[f.TWO_VALUED] = 0.0


@inlined
def _tally(node: Floats, reading: float) -> int:
    """Count a suspect, and give its place. A new one replaces the rarest; of several, that most like it."""
    rarest, nearest = 0, math.inf
    for suspect in range(0, f.N_SUSPECTS * LANES, LANES):
        distance, lead = (
            abs(node[f.SUSPECT + suspect] - reading),
            node[f.N_SEEN + suspect] - node[f.N_SEEN + rarest],
        )
        if distance == 0:
            node[f.N_SEEN + suspect] += 1
            return suspect
        if lead < 0 or (lead == 0 and distance < nearest):
            rarest, nearest = suspect, distance
    node[f.SUSPECT + rarest], node[f.N_SEEN + rarest], node[f.IS_MARKER + rarest] = reading, 1.0, 0.0
    return rarest


@inlined
def hold(node: Floats, is_vouched: bool) -> None:
    """Put the reading on probation, and act on a full set. Only a few in a row may be alike."""
    reading, n_alike = node[f.READING], _n_alike(node)
    if is_vouched and (node[f.IS_WILD] or not node[f.SCALE]):
        node[f.RESTS] += (
            1 + rules.ONSET_EVIDENCE * (n_alike == 0) + rules.SPELL_EVIDENCE * (n_alike == SPELL - 1)
        )
        if node[f.IS_WILD] and node[f.RESTS] > rules.REST_EVIDENCE:
            # It is a rest level. The statistics start half way, and soon learn each level's share.
            half = (node[f.CENTER] - reading) / 2
            node[f.USUAL_RUN] = maximum(node[f.USUAL_RUN], node[f.WEIGHT])
            node[f.WEIGHT] = minimum(node[f.WEIGHT], rules.REST_EVIDENCE)
            node[f.CENTER], node[f.SCALE], node[f.RUN], node[f.N_HELD] = reading + half, abs(half), 0.0, 0.0
            return
    if n_alike == SPELL or (reading == node[f.BARRED] and not is_vouched):
        return
    for place in range(_HELD_END - LANES, f.HELD, -LANES):
        node[place] = node[place - LANES]
    node[f.HELD], node[f.N_HELD] = reading, minimum(node[f.N_HELD] + 1, float(PROBATION))
    if node[f.N_HELD] == PROBATION:
        # Among distinct values, a marker such as -9999 counts once however often it comes.
        median = _ranked(node, math.nan, 0.5)
        spread = _ranked(node, median, 0.65)
        if node[f.IS_COUNTER] or not _bar_marker(node, spread):
            _restart(node, median, spread * 8)


@inlined
def _n_alike(node: Floats) -> int:
    """How many of the last few on probation are the same as the reading."""
    count = 0
    while count < SPELL and count < node[f.N_HELD] and node[f.HELD + count * LANES] == node[f.READING]:
        count += 1
    return count


@inlined
def _bar_marker(node: Floats, spread: float) -> bool:
    """Turn a marker out of the set on probation, which it would fill or spoil. Gives whether it did."""
    step = _least_gap(node)
    for place in range(f.HELD, _HELD_END, LANES):
        value, gap, least, n_copies, n_spells, n_repeats = node[place], math.inf, math.inf, 0, 0, 0
        for other in range(f.HELD, _HELD_END, LANES):
            repeats = other > f.HELD and node[other] == node[other - LANES]
            if node[other] == value:
                n_copies, n_spells = n_copies + 1, n_spells + (not repeats)
            else:
                gap, least = minimum(abs(node[other] - value), gap), minimum(node[other], least)
                n_repeats += repeats
        is_apart = gap > maximum(rules.APART_STEPS * step, rules.APART_DEVIATIONS * spread)
        # Its copies may leave too few others to tell. If it is no marker after all, it has only been put off.
        floods = 2 * n_copies >= PROBATION and n_spells > 1 and not n_repeats
        is_customary = _is_customary(value, least)
        is_likely = step < gap and (floods or (is_customary and n_copies > 1))
        recurs = n_copies > 1 and (n_spells > 1 or not n_repeats)
        is_marker = value != 0 and (is_likely or (is_apart and (recurs or is_customary)))
        if is_marker:
            end = f.HELD
            for other in range(f.HELD, _HELD_END, LANES):
                node[end] = node[other]
                end += LANES * (node[other] != value)
            node[f.N_HELD] = PROBATION - n_copies
            _bar(node, value)
            return True
    return False


@inlined
def _least_gap(node: Floats) -> float:
    least = math.inf
    for place in range(f.HELD, _HELD_END, LANES):
        for other in range(f.HELD, _HELD_END, LANES):
            if 0 < node[place] - node[other] < least:
                least = node[place] - node[other]
    return least


@inlined
def _restart(node: Floats, median: float, fence: float) -> None:
    """Start the statistics afresh, if the readings on probation within `fence` of `median` call for it."""
    count = first = second = 0.0
    highest = high = below_lowest = below_low = -math.inf
    for place in range(f.HELD, _HELD_END, LANES):
        deviation = node[place] - median
        if abs(deviation) <= fence:
            count, first, second = count + 1, first + deviation, second + deviation * deviation
            highest, high = stretched(highest, high, node[place])
            below_lowest, below_low = stretched(below_lowest, below_low, -node[place])
    center, scale = median + first / count, math.sqrt((second - first * first / count) / (count - 1))
    if count < PROBATION - 2 or not scale > 0:
        return
    old_scale, leap = node[f.SCALE], abs(center - node[f.CENTER])
    is_lull = scale < old_scale * STILL
    was_marker = node[f.BARRED] != 0 and node[f.LOWEST] <= node[f.BARRED] <= node[f.HIGHEST]
    was_on_trial, node[f.TWO_VALUED] = node[f.TWO_VALUED] and not was_marker, high == -below_lowest
    if was_on_trial and not is_lull and maximum(leap, scale) < WILD * unit(old_scale, node[f.JUMP]):
        return
    if is_lull:
        node[f.USUAL_RUN] = minimum(node[f.RUN], 2 * longest_run(node[f.USUAL_RUN], math.inf))
    elif old_scale and leap > CLIPPED * scale:
        node[f.N_LEVELS] += 1
        if node[f.N_LEVELS] > _RECURRING:
            center, scale = (center + node[f.CENTER]) / 2, leap / 2
            node[f.USUAL_RUN] = maximum(node[f.USUAL_RUN], node[f.WEIGHT])
    reading = node[f.READING]
    node[f.CENTER], node[f.SCALE], node[f.WEIGHT], node[f.JUMP] = center, scale, count, scale
    node[f.HIGHEST], node[f.HIGH], node[f.LOWEST], node[f.LOW] = highest, high, -below_lowest, -below_low
    node[f.LAST], node[f.LEAST_STEP], node[f.RUN] = reading, _least_gap(node), _n_alike(node) - 1
    node[f.N_HELD] = 0.0
    for suspect in range(0, f.N_SUSPECTS * LANES, LANES):
        value = node[f.SUSPECT + suspect]
        if -below_lowest <= value <= highest:
            node[f.N_SEEN + suspect] = node[f.IS_MARKER + suspect] = 0.0
        elif node[f.N_SEEN + suspect] > 1 and (abs(value - median) > fence or value == node[f.BARRED]):
            node[f.IS_MARKER + suspect] = 1.0
    if abs(reading - median) <= fence:
        node[f.VALUE], node[f.IS_WILD], node[f.SCORE] = reading, 0.0, (reading - center) / scale
    else:
        node[f.SCORE] = math.nan


@inlined
def _ranked(node: Floats, origin: float, share: float) -> float:
    """The least distinct held value with over that share of them up to it; or distance from an `origin`."""
    found = math.inf
    for place in range(f.HELD, _HELD_END, LANES):
        candidate = abs(node[place] - origin) if origin == origin else node[place]
        n_distinct = not_above = 0
        for other in range(f.HELD, _HELD_END, LANES):
            earlier = f.HELD
            while node[earlier] != node[other]:
                earlier += LANES
            if earlier == other:
                n_distinct += 1
                not_above += (abs(node[other] - origin) if origin == origin else node[other]) <= candidate
        if not_above > share * n_distinct:
            found = minimum(found, candidate)
    return found
