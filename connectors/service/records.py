"""A message as a broker delivers it, and what can be wrong with one."""

from typing import NamedTuple


class Record(NamedTuple):
    """`timestamp` is in milliseconds since the epoch. A number that the broker does not give is -1."""

    topic: str
    key: bytes | None
    value: bytes | None
    timestamp: int = -1
    partition: int = 0
    offset: int = -1
    leader_epoch: int = -1

    @property
    def place(self) -> str:
        if self.offset < 0:
            return f"a message on {self.topic[:200]!r}"
        return f"offset {self.offset} of partition {self.partition}"


class Fault(NamedTuple):
    """Why a record is skipped, or with the kind "field" only one of its fields."""

    record: Record
    kind: str
    reason: str
