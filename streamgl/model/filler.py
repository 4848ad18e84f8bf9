"""Estimates for a table's gaps and for later samples', in the sensors' own units, with standard errors."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from streamgl.arrays import Flags, Floats
from streamgl.inputs.limits import LARGEST_READING
from streamgl.inputs.tables import Nodes
from streamgl.model import counters
from streamgl.model.equations import LEAD
from streamgl.model.gaps import ROUGH, Gaps
from streamgl.model.hidden_gaps import Nines, evenly_spaced
from streamgl.model.screen import OpenPairs
from streamgl.model.smoother import Smoothed, smooth
from streamgl.preprocess.rules import WILD, Rules
from streamgl.preprocess.whole import screen

_EXTREME = 3.0  # standard deviations
_NEAR = 2.0  # likewise
_FEWEST_READINGS = 16
_OVERLAP = 16  # samples of the table that are solved again with the later ones
_COVERAGE, _NORMAL_QUANTILE = 0.9, 1.645
_HIDDEN_STRETCH = 128
_HIDDEN_SHARE = 0.08
_FEWEST_HIDDEN = 1000
_FEWEST_JUDGED = 20


class Estimates(NamedTuple):
    """Readings with their gaps filled; and standard errors if asked for, which are 0 for a reading."""

    values: Floats
    errors: Floats | None


class Filler:
    """The model of one table, samples x nodes. It learns nothing from markers and wild readings.

    Where the samples' `times` skip some, those count as samples with no readings.
    """

    def __init__(
        self, table: Floats, nodes: Nodes, rules: Rules, pairs: OpenPairs, times: Floats | None = None
    ) -> None:
        table, self._given = evenly_spaced(table, times)
        screened, self.findings = screen(table, nodes, rules)
        found = {column: self.findings[node] for column, node in enumerate(nodes) if node in self.findings}
        self._counters = np.array([column for column in found if found[column].is_counter], np.int64)
        self._markers = [(slice(None), value) for value, is_marker in rules.markers.items() if is_marker]
        self._near_markers: list[tuple[slice, float]] = []
        for column, finding in found.items():
            others = screened.values[screened.scores[:, column] == screened.scores[:, column], column]
            for value in finding.markers:
                # One that lies near may be the sensor's limit, so it is kept, though not learned from.
                is_near = (
                    len(others)
                    and np.abs(others - value).min() < _NEAR * others.std()
                    and not finding.is_counter
                )
                (self._near_markers if is_near else self._markers).append((slice(column, column + 1), value))
        self._pairs, self._table = pairs, _without(table, self._markers)
        self._nines = Nines(self._table, rules)
        is_marker = self._nines.among(self._table)
        self._table[is_marker], self._wild = np.nan, screened.wild & ~is_marker
        self._readings = np.ascontiguousarray(np.where(screened.wild | is_marker, np.nan, screened.values).T)
        for node in self._counters.tolist():  # the mean rate over a gap is not that of the sample after it
            follows_gap = np.isnan(np.roll(self._table[:, node], 1))
            if np.isfinite(self._readings[node, ~follows_gap]).sum() >= _FEWEST_READINGS:
                self._readings[node, follows_gap] = np.nan
        self._low = np.fmin.reduce(self._readings, axis=1, keepdims=True, initial=np.nan)
        self._high = np.fmax.reduce(self._readings, axis=1, keepdims=True, initial=np.nan)
        is_between = (self._readings > self._low) & (self._readings < self._high)
        is_known = np.isfinite(self._readings).sum(axis=1) >= _FEWEST_READINGS
        is_known |= ((self._low == 0) & (self._high == 1))[:, 0]
        self._is_switch = (is_known & ~is_between.any(axis=1))[:, None]

    def filled(self, with_errors: bool = False, without_doubtful: bool = False) -> Estimates:
        """The table. With `without_doubtful`, near markers and lone wild readings are gaps too."""
        table = self._table
        if without_doubtful:
            table = _without(table, self._near_markers)
            if self._wild.any():
                table[self._wild & ~self._is_borne_out()] = np.nan
        if not np.isnan(given := table[self._given]).any():
            return Estimates(given, np.zeros(given.shape) if with_errors else None)
        _, _, series, gaps = self._smoothed
        values, errors = self._estimates(
            table, series[:, LEAD:], gaps if with_errors else None, self._low, self._high
        )
        return Estimates(values[self._given], None if errors is None else errors[self._given])

    def continued(self, later: Floats, with_errors: bool = False) -> Estimates:
        """The last of the samples `later`, which follow the table's."""
        later = _without(later, self._markers)
        later[self._nines.among(later)] = np.nan
        if not np.isnan(later[-1]).any():
            return Estimates(later[-1], np.zeros(later.shape[1]) if with_errors else None)
        scales, equations, earlier, _ = self._smoothed
        table = np.vstack([self._tail, later])
        readings = _without(later, self._near_markers).T.copy()
        readings[self._counters] = counters.increments(table[-len(later) - 1 :, self._counters]).T
        fence = WILD * scales.slopes(self._high)
        readings[(fence > 0) & ((readings < self._low - fence) | (readings > self._high + fence))] = np.nan
        low = np.fmin(self._low, np.fmin.reduce(readings, axis=1, keepdims=True))
        high = np.fmax(self._high, np.fmax.reduce(readings, axis=1, keepdims=True))

        # Gaps start from the last that is known before them.
        n_earlier, scores = len(self._tail), scales.scores(readings)
        series = np.hstack([earlier[:, -LEAD - n_earlier :], scores])
        columns = np.arange(series.shape[1])
        last = np.maximum.accumulate(np.where(series == series, columns, 0), axis=1)
        is_gap = np.hstack([np.isnan(self._readings[:, -n_earlier:]), np.isnan(scores)])
        # Only the samples since shortly before the open gaps began can tell much.
        start = max(int(last[np.isnan(later[-1]), -1].min()) - LEAD - _OVERLAP, 0)
        series = np.take_along_axis(series, last[:, start:], axis=1)
        is_gap = np.hstack([np.zeros((len(series), LEAD), np.bool_), is_gap[:, start:]])
        gaps = Gaps(equations, np.ones((len(series), len(table) - start)), is_gap)
        gaps.fill(series, series, ROUGH)
        table = table[start:]
        values, errors = self._estimates(table, series[:, LEAD:], gaps if with_errors else None, low, high)
        # Of a node that had not varied in the table, the latest reading is all that is known.
        for node in np.flatnonzero(np.isinf(scales.spread[:, 0]) & np.isnan(later[-1])).tolist():
            if node not in self._counters and len(read := later[later[:, node] == later[:, node], node]):
                values[-1, node] = read[-1]
        return Estimates(values[-1], None if errors is None else errors[-1])

    @cached_property
    def _smoothed(self) -> Smoothed:
        return smooth(self._readings, self._pairs)

    @cached_property
    def _tail(self) -> Floats:
        """The table's last samples. The first has every counter's total, for later ones to add to."""
        tail = self._table[-_OVERLAP:].copy()
        if len(self._counters):
            tail[0, self._counters] = self.filled().values[-len(tail), self._counters]
        return tail

    @cached_property
    def _calibration(self) -> Floats:
        """The factor that makes each node's errors right on readings hidden from the model."""
        is_hidden = np.zeros(self._readings.shape, np.bool_)
        is_hidden[:, self._given] = _held_out(np.isnan(self._readings[:, self._given]))
        scales, _, series, gaps = smooth(np.where(is_hidden, np.nan, self._readings), self._pairs)
        values = self._plausible(scales.readings(series[:, LEAD:]), self._low, self._high)
        claimed = gaps.deviations()[:, LEAD:] * scales.slopes(values)
        is_judged = is_hidden & (claimed > 0)
        ratios = np.abs(values - self._readings) / np.where(is_judged, claimed, np.nan)
        if is_judged.sum() < _FEWEST_JUDGED or not (pooled := np.quantile(ratios[is_judged], _COVERAGE)):
            return np.ones((len(values), 1))
        # A node goes by its own misses as far as they come from many gaps, since those in one gap agree.
        n_spells = (is_judged[:, 1:] & ~is_judged[:, :-1]).sum(axis=1, keepdims=True)
        places = np.ceil(_COVERAGE * (is_judged.sum(axis=1, keepdims=True) - 1)).astype(np.int64)
        own = np.fmax(np.take_along_axis(np.sort(ratios, axis=1), places, axis=1), pooled / 4)
        reach = (n_spells * own + _FEWEST_JUDGED * pooled) / (n_spells + _FEWEST_JUDGED)
        return np.asarray(reach * np.quantile((ratios / reach)[is_judged], _COVERAGE) / _NORMAL_QUANTILE)

    def _is_borne_out(self) -> Flags:
        """Whether a wild reading may be real: its estimate is extreme, or neighbours have read as much."""
        scales, equations, series, _ = self._smoothed
        rows, nodes = np.nonzero(self._wild)
        values, usual = self._table[rows, nodes], scales.readings(np.zeros_like(self._low))[nodes, 0]
        low, high = (bound[equations.partners[nodes], 0] for bound in (self._low, self._high))
        spans = (low <= np.minimum(values, usual)[:, None]) & (high >= np.maximum(values, usual)[:, None])
        is_neighbor = equations.coefficients[nodes].any(axis=2)
        is_borne_out = np.zeros_like(self._wild)
        is_borne_out[rows, nodes] = (spans & is_neighbor).sum(axis=1) > 1
        is_borne_out[rows, nodes] |= np.sign(values - usual) * series[nodes, LEAD + rows] > _EXTREME
        is_borne_out[:, self._counters] = True  # of a wild increment, either total may be right
        # An event is borne out as a whole.
        spells = np.where(self._wild, (~self._wild).cumsum(axis=0) * len(series) + np.arange(len(series)), -1)
        return np.isin(spells, spells[is_borne_out])

    def _plausible(self, values: Floats, low: Floats, high: Floats) -> Floats:
        """Within what each sensor has read, and for a switch one of its two values."""
        return np.where(
            self._is_switch, np.where(2 * values > low + high, high, low), np.clip(values, low, high)
        )

    def _estimates(
        self, table: Floats, scores: Floats, gaps: Gaps | None, low: Floats, high: Floats
    ) -> Estimates:
        scales, is_gap = self._smoothed.scales, np.isnan(table)
        values = self._plausible(scales.readings(scores), low, high)
        errors = None
        if gaps is not None:
            errors = (self._calibration * gaps.deviations()[:, LEAD:] * scales.slopes(values) + 0 * values).T
        for node in self._counters.tolist():
            values[node] = counters.totals(table[:, node], values[node])
            if errors is not None:
                errors[:, node] = counters.errors(is_gap[:, node], errors[:, node])
        return Estimates(
            np.where(is_gap, values.T, table), None if errors is None else np.where(is_gap, errors, 0.0)
        )


def _without(table: Floats, markers: list[tuple[slice, float]]) -> Floats:
    """A copy with NaN for each value in its columns, and for what is too large to be a reading."""
    table = np.where(np.abs(table) < LARGEST_READING, table, np.nan)
    for columns, marker in markers:
        table[:, columns][table[:, columns] == marker] = np.nan
    return table


def _held_out(is_gap: Flags) -> Flags:
    """Readings to hide, in the pattern of the gaps themselves, since long gaps are harder to fill."""
    length, random = is_gap.shape[1], np.random.default_rng(0)
    is_hidden = np.roll(is_gap, length // 2 + 1, axis=1)
    if is_gap.mean() > _HIDDEN_SHARE:
        stretch = max(min(_HIDDEN_STRETCH, length // 16), 1)
        is_hidden &= np.arange(length) // stretch % round(is_gap.mean() / _HIDDEN_SHARE) == 0
    lacking = _FEWEST_HIDDEN - np.count_nonzero(is_hidden & ~is_gap)
    if lacking > 0:
        is_hidden |= random.random(is_gap.shape) < min(lacking / is_gap.size, _HIDDEN_SHARE)
    return is_hidden & ~is_gap
