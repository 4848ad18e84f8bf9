"""The networks that are checkpointed together with their offsets: a whole topic's, or one partition's."""

from streamgl.checkpoint import State
from streamgl.connectors.kafka.backlog import Backlog
from streamgl.connectors.kafka.merger import Merger
from streamgl.connectors.service.checkpoints import CheckpointFolder
from streamgl.connectors.service.networks import NetworkSet

_PREVIEWED = 1000  # records of each partition, as many as a file's first rows


class Shard:
    """Making one claims its folder. Between calls, it reflects exactly the records before its offsets."""

    def __init__(
        self, networks: NetworkSet, backlog: Backlog, folder: CheckpointFolder, identity: State, by_key: bool
    ) -> None:
        self.networks = networks
        self.backlog = backlog
        self.saved_offsets: dict[int, int] = {}
        self._folder = folder
        self._identity = identity
        self._merger = None if by_key else Merger(networks.only)
        self._has_previewed = False
        folder.claim()  # only now, so that a worker with wrong options does not evict a sound one
        self.save()

    def step(self, limit: int) -> int:
        """Process up to `limit` records, and return their number."""
        if self.networks.n_read_in_vain == 0 and not self._has_previewed and self.backlog.queued:
            self._has_previewed = True
            self.networks.preview(self.backlog.first(_PREVIEWED))
        if self._merger is None:
            if records := self.backlog.take(limit):
                self.networks.feed(records)
            return len(records)
        network = self.networks.only
        if (aligner := network.pipeline.aligner) is None:
            records = self.backlog.take_merged(limit, self._merger.times_of)
        else:
            aligner.wait_for(self.backlog.offsets)
            records = self.backlog.take_slowest(limit, aligner.clock)
        if records:
            self.networks.tally(records, network.learn(self._merger.decode(records), records[0].partition))
        self.networks.is_unsaved |= network.wait_for(self.backlog.awaited)
        return len(records)

    def save(self) -> None:
        """Checkpoint, if anything is new. All output so far must have been acknowledged."""
        offsets = dict(self.backlog.offsets)
        if offsets == self.saved_offsets and not self.networks.is_unsaved:
            self._folder.check_ownership()
            return
        marks = [{"partition": partition} | mark._asdict() for partition, mark in self.backlog.marks.items()]
        position = {"offsets": list(offsets.items()), "marks": marks}
        self._folder.save(self._identity | self.networks.to_state() | position)
        self.saved_offsets, self.networks.is_unsaved = offsets, False
