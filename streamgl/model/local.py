"""The local model of a learner, fitted from its history when it is asked for."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from streamgl.inputs.pairs import NamePairs
from streamgl.inputs.tables import as_row
from streamgl.model.filler import Estimates, Filler
from streamgl.model.links import Links
from streamgl.model.pruning import find_links
from streamgl.model.screen import OpenPairs
from streamgl.preprocess.rules import Rules
from streamgl.stream.engine import Engine

_LONGEST_PERIOD = 128  # samples between fits


class LocalModel:
    """It holds only caches. Each answer depends on the history alone, and not on what was asked before."""

    def __init__(self, rules: Rules, allowed: NamePairs | None, forbidden: NamePairs | None) -> None:
        self._rules, self._restriction = rules, (allowed, forbidden)
        self._links: tuple[object, Links] | None = None
        self._filler: tuple[object, Filler] | None = None

    def links(self, engine: Engine) -> Links:
        nodes, time = engine.index.nodes, None if np.isnan(engine.time) else engine.time
        key = engine.n_samples, len(engine.history), nodes
        if self._links is None or self._links[0] != key:
            pairs = OpenPairs.among(nodes, *self._restriction)
            self._links = (
                key,
                find_links(engine.history.samples(), nodes, self._rules, pairs, engine.n_samples, time),
            )
        return self._links[1]

    def fill_one(
        self, engine: Engine, x: Mapping[Any, Any], with_errors: bool = False
    ) -> list[dict[Any, float]]:
        """The sample after the engine's last, with its gaps filled; then its errors, if asked for."""
        columns, readings = as_row(x)
        values, errors = self._estimates(engine, engine.index.arrange(columns, readings[None]), with_errors)
        # With no history of a node, as after a checkpoint from before there was one, there is still its mean.
        if (is_unknown := np.isnan(values) & ~engine.standardizer.is_counter).any():
            values = np.where(is_unknown, engine.standardizer.center, values)
            errors = None if errors is None else np.where(is_unknown, engine.standardizer.scale, errors)
        strangers = np.flatnonzero(engine.index.places(columns) < 0)
        names = engine.index.nodes + tuple(columns[column] for column in strangers.tolist())
        own = np.where(np.isfinite(readings[strangers]), readings[strangers], np.nan)
        rows = [np.append(values, own)] + ([] if errors is None else [np.append(errors, 0 * np.abs(own))])
        return [dict(zip(names, row.tolist(), strict=True)) for row in rows]

    def _estimates(self, engine: Engine, sample: np.ndarray, with_errors: bool) -> Estimates:
        history, nodes = engine.history, engine.index.nodes
        if not len(history) or not nodes:
            values = np.where(np.isfinite(sample[0]), sample[0], np.nan)
            return Estimates(values, 0 * np.abs(values) if with_errors else None)
        # A fit ends at a multiple of the period, and leaves out the rows that the ring will lose within it.
        period = min(1 << max(len(history).bit_length() - 4, 0), _LONGEST_PERIOD)
        n_later = engine.n_samples % period
        n_fitted = min(len(history) - n_later, history.capacity - period + 1)
        key = engine.n_samples - n_later, n_fitted, nodes
        if self._filler is None or self._filler[0] != key:
            table, pairs = (
                history.latest(n_fitted + n_later)[:n_fitted],
                OpenPairs.among(nodes, *self._restriction),
            )
            self._filler = key, Filler(table, nodes, self._rules, pairs)
        return self._filler[1].continued(np.vstack([history.latest(n_later), sample]), with_errors)
