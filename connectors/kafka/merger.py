"""Whole samples from several partitions are decoded to find their order, and wait here for their turn."""

from collections import defaultdict
from itertools import groupby

import numpy as np

from streamgl.arrays import Floats
from streamgl.connectors.blocks import Codebook, Samples
from streamgl.connectors.service.network import Decoded, ServedNetwork
from streamgl.connectors.service.records import Fault, Record


class Merger:
    """Keeps what each record decoded to, by its partition and offset."""

    def __init__(self, network: ServedNetwork) -> None:
        self._network = network
        self._rows: dict[tuple[int, int], tuple[Samples, int]] = {}
        self._faults: defaultdict[tuple[int, int], list[Fault]] = defaultdict(list)

    def times_of(self, records: list[Record]) -> Floats:
        """The time of each sample, or else of its record. A bad message has nothing to wait for."""
        blocks, faults = self._network.decode(records)
        for fault in faults:
            self._faults[fault.record.partition, fault.record.offset].append(fault)
        rejected = {fault.record.offset for fault in faults if fault.kind != "field"}
        rows = ((block, row) for block in blocks if isinstance(block, Samples) for row in range(len(block)))
        times = np.full(len(records), -np.inf)
        for position, record in enumerate(records):
            if record.offset not in rejected:
                block, row = self._rows[record.partition, record.offset] = next(rows)
                times[position] = record.timestamp / 1000 if block.times is None else block.times[row]
        return times

    def decode(self, records: list[Record]) -> Decoded:
        """What `records` hold, in their order. `times_of` has seen all of them, or none."""
        first = records[0].partition, records[0].offset
        if first not in self._rows and first not in self._faults:
            return self._network.decode(records)
        places = [(record.partition, record.offset) for record in records]
        rows = [self._rows.pop(place) for place in places if place in self._rows]
        alike = groupby(rows, lambda row: row[0].times is None)
        faults = [fault for place in places for fault in self._faults.pop(place, ())]
        return Decoded([_gathered(list(stretch)) for _, stretch in alike], faults)


def _gathered(rows: list[tuple[Samples, int]]) -> Samples:
    """One block of these rows of other blocks."""
    blocks = {id(block): block for block, _ in rows}
    owners, picks = np.array([(id(block), row) for block, row in rows]).T
    codebook = Codebook()
    columns = [codebook.encode(block.nodes) for block in blocks.values()]
    values, times = np.full((len(rows), len(codebook.nodes)), np.nan), np.empty(len(rows))
    for (owner, block), own in zip(blocks.items(), columns, strict=True):
        at = np.flatnonzero(owners == owner)
        values[at[:, None], own] = block.values[picks[at]]
        if block.times is not None:
            times[at] = block.times[picks[at]]
    return Samples(codebook.nodes, values, None if rows[0][0].times is None else times)
