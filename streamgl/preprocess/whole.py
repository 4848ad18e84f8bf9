"""Readings become z-scores, by each node's robust mean and standard deviation over a whole table.

Arrays here are nodes x samples. Cheap tests on all nodes at once pick the few that are looked at singly.
"""

from collections.abc import Hashable, Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from streamgl.arrays import Flags, Floats, Ints
from streamgl.inputs.limits import LARGEST_READING
from streamgl.preprocess import rules as r
from streamgl.preprocess.findings import Finding, Findings
from streamgl.preprocess.rules import PROBATION, Rules, Screened

_READINGS_A_CHUNK = 1 << 17
_TRIMMED = 0.05
_WILD_BULKS = 3  # a bulk is the middle 90% of a node's values, so about 12 standard deviations from its mean
_NEW_LEVEL = 10.0  # standard deviations: with noise, the least step that the learner may find wild


class _Chunk(NamedTuple):
    columns: slice
    screened: Screened
    found: dict[Hashable, Finding]


def screen(table: Floats, nodes: Sequence[Hashable], rules: Rules | None = None) -> tuple[Screened, Findings]:
    """What each reading of a table, samples x nodes, is taken for; and what was found about the nodes.

    >>> table = np.array([[20.0], [21.0], [-9999.0], [19.5], [-9999.0]] * 6)
    >>> screened, findings = screen(table, ["roof"])
    >>> screened.values[-3:].tolist(), findings["roof"].markers
    ([[nan], [19.5], [nan]], {-9999.0: 12})
    """
    screened, found = (
        Screened(np.empty(table.shape), np.empty(table.shape, np.bool_), np.empty(table.shape)),
        {},
    )
    for chunk in _chunks(table, nodes, rules or Rules(), True):
        for whole, part in zip(screened, chunk.screened, strict=True):
            whole[:, chunk.columns] = part.T
        found.update(chunk.found)
    return screened, Findings(found)


def scores_of(
    table: Floats, nodes: Sequence[Hashable], rules: Rules, enabled: bool
) -> tuple[Floats, Findings]:
    """The scores alone, in half the memory. When not `enabled`, only what the user has ruled is applied."""
    scores, found = np.empty(table.shape), {}
    for chunk in _chunks(table, nodes, rules, enabled):
        scores[:, chunk.columns] = chunk.screened.scores.T
        found.update(chunk.found)
    return scores, Findings(found)


def _chunks(table: Floats, nodes: Sequence[Hashable], rules: Rules, enabled: bool) -> Iterator[_Chunk]:
    width = max(_READINGS_A_CHUNK // max(len(table), 1), 8)
    vouched = [0.0, *(value for value, is_marker in rules.markers.items() if not is_marker)]
    for start in range(0, len(nodes) if len(table) else 0, width):
        columns = slice(start, start + width)
        values, names = table[:, columns].T.copy(), nodes[columns]
        values[~(np.abs(values) < LARGEST_READING)] = np.nan
        markers: dict[int, dict[float, int]] = {}
        for value in filter(rules.markers.get, rules.markers):
            for node in np.flatnonzero((values == value).any(axis=1)).tolist():
                markers.setdefault(node, {})[value] = _blank(values[node], value)
        zeros, ordered = {}, np.sort(values, axis=1)
        for node in np.flatnonzero(_may_have_markers(ordered) & enabled).tolist():
            for value in _lying_apart(values[node]):
                if value not in vouched:
                    markers.setdefault(node, {})[value] = _blank(values[node], value)
                elif value not in rules.markers:
                    zeros[node] = int(np.count_nonzero(values[node] == 0))
        counters = _take_increments(values, rules.counter_evidence(names, enabled))
        changed = sorted({*markers, *counters})
        ordered[changed] = np.sort(values[changed], axis=1)
        yield _Chunk(
            columns,
            _standardized(values, ordered, vouched) if enabled else Screened(values, values > np.inf, values),
            {
                names[node]: Finding(
                    markers.get(node, {}), zeros.get(node, 0) * (node not in counters), node in counters
                )
                for node in sorted({*changed, *zeros})
            },
        )


def _blank(readings: Floats, marker: float) -> int:
    is_marker = readings == marker
    readings[is_marker] = np.nan
    return int(np.count_nonzero(is_marker))


def _may_have_markers(ordered: Floats) -> Flags:
    """Whether a value that repeats has a wide gap beside it."""
    repeats = ordered[:, r.FEWEST_REPEATS - 1 :] == ordered[:, : 1 - r.FEWEST_REPEATS]
    suspects: Flags = repeats.any(axis=1)
    ordered, repeats = ordered[suspects], repeats[suspects]
    steps, size = np.diff(ordered, axis=1), np.count_nonzero(ordered == ordered, axis=1, keepdims=True)
    least = steps.min(axis=1, keepdims=True, initial=LARGEST_READING, where=steps > 0)
    middle = np.ptp(np.take_along_axis(ordered, size * np.array([1, 3]) // 4, 1), axis=1, keepdims=True)
    wide = steps > np.maximum(r.APART_STEPS * least, middle / 8)  # generous, as markers may widen the middle
    beside = (wide[:, r.FEWEST_REPEATS - 1 :] & repeats[:, :-1]) | (
        wide[:, : 1 - r.FEWEST_REPEATS] & repeats[:, 1:]
    )
    suspects[suspects] = beside.any(axis=1)
    return suspects


def _lying_apart(readings: Floats) -> list[float]:
    """The values that repeat exactly, and lie apart from one node's others and beyond them."""
    readings = readings[~np.isnan(readings)]
    values, counts = np.unique(readings, return_counts=True)
    steps, n_shed = np.diff(values), int(np.ceil(_TRIMMED * len(values)))
    bulk = readings[(readings >= values[n_shed]) & (readings <= values[-1 - n_shed])]
    gaps = np.minimum(np.append(steps, np.inf), np.append(np.inf, steps))
    usual_step = np.sort(steps)[(len(steps) - 1) // 2]
    apart = gaps > max(r.APART_DEVIATIONS * bulk.std(), r.APART_STEPS * usual_step)
    if not (apart & (counts >= r.FEWEST_REPEATS)).any():
        return []
    ordinary = values[~apart | ((values == 0) & (counts > _TRIMMED * len(readings)))]
    beyond = (values <= ordinary[0]) | (values >= ordinary[-1])
    # A sensor that holds its readings repeats each of them.
    held_for = np.where(gaps > _WILD_BULKS * np.ptp(bulk), 1, np.median(_spells(readings)[1]))
    return list(values[apart & beyond & (counts >= r.FEWEST_REPEATS * held_for)].tolist())


def _spells(series: np.ndarray) -> tuple[Ints, Ints]:
    """Where each run of equal values starts, and its length."""
    starts = np.flatnonzero(np.append(True, series[1:] != series[:-1])[: len(series)])
    return starts, np.diff(starts, append=len(series))


def _take_increments(values: Floats, evidence: Floats) -> set[int]:
    """Replace the totals of counters by their increments a sample. Gives which nodes those are."""
    before, after = values[:, :-1], values[:, 1:]
    n_falls = np.count_nonzero((after < before) & (after >= before / 2) & (after >= 0), axis=1)
    n_totals = np.count_nonzero(values >= 0, axis=1)
    counters = set()
    for node in np.flatnonzero(evidence + n_totals - r.FALL_COST * n_falls > r.COUNTER_EVIDENCE).tolist():
        rows = np.flatnonzero(values[node] >= 0)
        rows = rows[~_are_dropouts(values[node, rows])]
        totals = values[node, rows]
        steps = np.diff(totals)
        costs = np.where(totals[1:] < totals[:-1] / 2, r.RESET_COST, r.FALL_COST)
        if evidence[node] + np.count_nonzero(steps > 0) - costs[steps < 0].sum() >= r.COUNTER_EVIDENCE:
            counters.add(node)
            values[node] = np.nan
            # Rounded, so that equal increments stay equal whatever the totals were.
            with np.errstate(over="ignore"):
                rates = (steps / np.diff(rows)).astype(np.float32)
            values[node, rows[1:]] = np.where((steps >= 0) & np.isfinite(rates), rates, np.nan)
    return counters


def _are_dropouts(totals: Floats) -> Flags:
    """The zeros that were no reset, since the total went on from where it had been."""
    starts, lengths = _spells(totals)
    spells, resumes = totals[starts], np.zeros(len(starts), np.bool_)
    resumes[1:-1] = (spells[1:-1] == 0) & (spells[2:] >= spells[:-2])
    return np.repeat(resumes, lengths)


def _standardized(values: Floats, ordered: Floats, vouched: list[float]) -> Screened:
    levelled, wild = values.copy(), _wild(values, ordered, vouched)
    levelled[wild] = np.nan
    nodes = [node for node in _may_have_levels(ordered) if _center_levels(levelled[node])]
    if nodes:
        wild[nodes] |= _wild(levelled[nodes], np.sort(levelled[nodes], axis=1), [])
        levelled[wild] = np.nan
    missing = np.isnan(levelled)
    counts = levelled.shape[1] - np.count_nonzero(missing, axis=1, keepdims=True)
    with np.errstate(invalid="ignore", divide="ignore"):
        levelled -= np.fmin.reduce(levelled, axis=1, keepdims=True)  # so that a constant becomes exactly 0
        levelled[missing] = 0.0
        levelled -= levelled.sum(axis=1, keepdims=True) / counts
        levelled[missing] = 0.0
        levelled /= np.sqrt(np.einsum("ij,ij->i", levelled, levelled)[:, None] / counts)
    levelled[missing] = np.nan
    return Screened(values, wild, levelled)


def _wild(values: Floats, ordered: Floats, vouched: list[float]) -> Flags:
    """The readings far beyond the bulk of their node's, but for a level that keeps coming back."""
    low, high, fence = _bulk(ordered)
    wild: Flags = (values < low - fence) | (values > high + fence)
    for node in np.flatnonzero(wild.sum(axis=1) >= PROBATION).tolist():
        rows = np.flatnonzero(~np.isnan(values[node]))
        readings, far = values[node, rows], wild[node, rows]
        varies = far & ~np.isin(readings, vouched)
        starts, lengths = _spells(varies)
        lasting = varies[starts] & (lengths >= PROBATION)
        if np.count_nonzero(lasting) > 1:
            far &= ~np.repeat(lasting, lengths)
        for value in vouched:
            if _is_rest(rows[far & (readings == value)]):
                far &= readings != value
        wild[node, rows] = far
    return wild


def _is_rest(rows: Ints) -> bool:
    """Whether a far zero that came in these rows is a rest level."""
    evidence, (starts, lengths) = np.ones(len(rows)), _spells(rows - np.arange(len(rows)))
    evidence[starts] += r.ONSET_EVIDENCE
    evidence[starts[lengths >= r.SPELL]] += r.SPELL_EVIDENCE
    kept = r.REST_RETENTION ** np.diff(rows, prepend=0)
    totals = accumulate(
        zip(kept, evidence, strict=True), lambda total, new: total * new[0] + new[1], initial=0.0
    )
    return any(total > r.REST_EVIDENCE for total in totals)


def _may_have_levels(ordered: Floats) -> list[int]:
    """The nodes whose readings a wide gap parts, with enough for a level on each side, and close together."""
    inner = ordered[:, PROBATION - 1 : 1 - PROBATION]
    inner = np.where(np.isnan(ordered[:, 2 * PROBATION - 2 :]), np.nan, inner)  # gaps are sorted last
    span = np.fmax.reduce(inner, axis=1, initial=-np.inf) - inner[:, :1].sum(axis=1)
    gaps = np.diff(inner, axis=1)
    nodes, places = np.nonzero(gaps > span[:, None] / 16)
    gaps = gaps[nodes, places]
    sides = ordered[nodes, places + 2 * PROBATION - 1] - ordered[nodes, places] - gaps
    return sorted(set(nodes[(gaps > sides) & (sides > 0)].tolist()))


def _levels(ordered: Floats) -> list[Floats]:
    """One node's sorted readings in groups that vary, and lie far apart for their spread; or in one."""
    if len(ordered) < 2 * PROBATION:
        return [ordered]
    inner = ordered[-PROBATION] - ordered[PROBATION - 1]
    groups = np.split(ordered, np.flatnonzero(np.diff(ordered) > inner / 16) + 1)
    groups = [group for group in groups if len(group) >= PROBATION]
    if len(groups) < 2 or any(group[0] == group[-1] for group in groups):  # a rest, or a side of a switch
        return [ordered]
    levels = [level for group in groups for level in _levels(group)]  # a great step hides a lesser one
    centers, scales = np.array([(level.mean(), level.std()) for level in levels]).T
    return levels if (np.diff(centers) > _NEW_LEVEL * (scales[1:] + scales[:-1]) / 2).all() else [ordered]


def _center_levels(readings: Floats) -> bool:
    """Standardise each level of one node by itself, unless they keep coming back. Gives whether it did."""
    rows = np.flatnonzero(~np.isnan(readings))
    series = readings[rows]
    if len(levels := _levels(np.sort(series))) < 2:
        return False
    centers, scales = np.array([(level.mean(), level.std()) for level in levels]).T
    nearest = np.searchsorted((centers[1:] + centers[:-1]) / 2, series)
    starts, lengths = _spells(nearest)
    lasting = lengths >= PROBATION
    starts, is_glitchy = starts[lasting], lengths[~lasting].sum() > _TRIMMED * len(series)
    if is_glitchy or len(_spells(nearest[starts])[0]) > len(levels) + 1:  # an offset may come and go once
        return False
    level = np.repeat(nearest[starts], np.diff(starts[1:], prepend=0, append=len(series)))
    readings[rows] = (series - centers[level]) / scales[level]
    return True


def _bulk(ordered: Floats) -> tuple[Floats, Floats, Floats]:
    """The range of each sorted row without its outer values, and how far beyond it a reading is wild."""

    def count(flags: Flags) -> Ints:
        return np.asarray(flags.sum(axis=1, keepdims=True))

    size, steps = count(np.isfinite(ordered)), np.diff(ordered, axis=1, prepend=ordered[:, :1])
    share, middle = np.where(size >= 8, _TRIMMED, 0.0), size // 2
    # Trim by count, which sheds glitches. The median's copies do not count: a rain gauge is mostly zeros.
    n_trimmed = np.ceil(share * (size - count(ordered == np.take_along_axis(ordered, middle, 1))))
    # And by distinct values, which sheds one far value however often it comes.
    ranks = (steps > 0).cumsum(axis=1)
    n_shed = np.minimum(np.ceil(share * (ranks[:, -1:] + 1)), ranks[:, -1:] // 2)
    first = np.maximum(n_trimmed, count(ranks < n_shed))
    final = np.minimum(size - 1 - n_trimmed, count(ranks < ranks[:, -1:] - n_shed))
    low, high = (
        np.take_along_axis(ordered, place.astype(np.int64), 1)
        for place in (np.minimum(first, middle), np.maximum(final, (size - 1) // 2))
    )
    least_step = steps.min(axis=1, keepdims=True, initial=LARGEST_READING, where=steps > 0)
    return low, high, _WILD_BULKS * np.maximum(high - low, least_step)
