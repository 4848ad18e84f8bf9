"""Which nodes there are, and where a table's columns go among them."""

from collections.abc import Hashable, Iterable

import numpy as np

from streamgl.arrays import Floats, Ints
from streamgl.inputs.limits import LARGEST_READING
from streamgl.inputs.tables import Nodes, require_distinct


class NodeIndex:
    """Nodes in order of arrival. The latest column names are remembered, so repeating them costs nothing."""

    def __init__(self, nodes: Iterable[Hashable] = ()) -> None:
        self.nodes: Nodes = ()
        self.positions: dict[Hashable, int] = {}
        self.add(nodes)

    def add(self, nodes: Iterable[Hashable]) -> None:
        joining = tuple(nodes)
        self.positions.update(
            zip(joining, range(len(self.nodes), len(self.nodes) + len(joining)), strict=True)
        )
        self.nodes += joining
        self._columns, self._places = self.nodes, np.arange(len(self.nodes))
        self._strangers, self._in_order = self._places[:0], True

    def keep(self, positions: Ints) -> None:
        staying = [self.nodes[position] for position in positions.tolist()]
        self.nodes, self.positions = (), {}
        self.add(staying)

    def places(self, columns: Nodes) -> Ints:
        """Each column's position among the nodes, or -1."""
        if columns is not self._columns and columns != self._columns:
            require_distinct(columns)
            self._places = np.array([self.positions.get(name, -1) for name in columns], np.int64)
            self._strangers, self._in_order = np.flatnonzero(self._places < 0), columns == self.nodes
        self._columns = columns
        return self._places

    def first_readings(self, columns: Nodes, values: Floats) -> tuple[Ints, Ints]:
        """The columns that are not nodes yet but have a reading, and the row of each one's first."""
        self.places(columns)
        if not len(self._strangers) or not len(values):
            return self._strangers[:0], self._strangers[:0]
        reported = np.abs(values[:, self._strangers]) < LARGEST_READING
        ever = reported.any(axis=0)
        return self._strangers[ever], reported.argmax(axis=0)[ever]

    def arrange(self, columns: Nodes, values: Floats) -> Floats:
        """The readings with one column a node, in order, and NaN for nodes that the table lacks."""
        places = self.places(columns)
        if self._in_order:
            # One layout, so that each kernel is compiled once.
            return values if values.flags.carray else np.array(values, order="C")
        arranged = np.full((len(values), len(self.nodes)), np.nan)
        known = places >= 0
        arranged[:, places[known]] = values[:, known]
        return arranged
