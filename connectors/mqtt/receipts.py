"""Which messages have been learned, so that one delivered again is not learned twice."""

import zlib
from collections import OrderedDict

import numpy as np

from streamgl.checkpoint import State
from streamgl.connectors.mqtt.session import WINDOW, Delivery


class Receipts:
    """A crash can come between a checkpoint and its acknowledgements, and a connection can drop at any time.

    The broker then sends those messages again, marked, and under the same packet ids. They can only be among
    the last `WINDOW`. Ids are used again in time, so a checksum is kept with each.
    """

    def __init__(self) -> None:
        self.owed: list[tuple[int, int]] = []  # the connection and packet id of what is to be acknowledged
        self._checksums: OrderedDict[int, int] = OrderedDict()

    def is_new(self, delivery: Delivery) -> bool:
        """Note `delivery`, and tell whether it is yet to be learned."""
        if not (packet_id := delivery.packet_id):
            return True
        self.owed.append((delivery.connection, packet_id))
        before = self._checksums.pop(packet_id, None)
        checksum = zlib.crc32(delivery.payload or b"", zlib.crc32(delivery.topic.encode()))
        self._checksums[packet_id] = checksum
        if len(self._checksums) > WINDOW:
            self._checksums.popitem(last=False)
        return not (delivery.is_repeat and before == checksum)

    def to_state(self) -> State:
        ids, checksums = self._checksums.keys(), self._checksums.values()
        return {"packet_ids": np.fromiter(ids, np.uint16), "checksums": np.fromiter(checksums, np.uint32)}

    @classmethod
    def from_state(cls, state: State) -> "Receipts":
        receipts = cls()
        receipts._checksums.update(
            zip(state["packet_ids"].tolist(), state["checksums"].tolist(), strict=True)
        )
        return receipts
