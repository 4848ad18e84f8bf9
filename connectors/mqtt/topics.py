"""What a topic's levels say: which network a message belongs to, and which device sent it."""

from collections.abc import Sequence
from itertools import combinations, zip_longest

from streamgl.errors import InputError

NETWORK = "{network}"
_ANY = ("+", NETWORK)


class TopicFilters:
    """MQTT's filters, in which one level may be `{network}`.

    A device's name is its topic, less that level and those that all the filters spell alike.

    >>> TopicFilters(["plant/{network}/+/state"]).read("plant/north/roof/state")
    ('north', 'roof')
    >>> TopicFilters(["house/+/temperature", "house/+/humidity"]).read("house/attic/humidity")
    (None, 'attic/humidity')
    """

    def __init__(self, filters: Sequence[str]) -> None:
        self._filters = [text.split("/") for text in filters]
        if not filters:
            raise InputError("--input must name a topic")
        for text, levels in zip(filters, self._filters, strict=True):
            odd = [level for level in levels if level not in (*_ANY, "#") and set(level) & set("+#{}\0")]
            if not text or odd or "#" in levels[:-1] or levels.count(NETWORK) > 1:
                raise InputError(
                    f"--input {text!r} is no topic filter: + and {NETWORK} each stand for one whole level, "
                    "and a last # for all that follow"
                )
            if levels[0] == "$share":
                raise InputError(f"--input {text} is a shared subscription, which gets only some readings")
        for first, second in combinations(self._filters, 2):
            if _overlap(
                first, ["+" if level == NETWORK else level for level in second]
            ):  # a broker may then deliver a message twice
                raise InputError(f"--input {'/'.join(first)} and {'/'.join(second)} match the same topics")
        if len(kinds := {NETWORK in levels for levels in self._filters}) > 1:
            raise InputError(f"either every --input has a level {NETWORK}, or none")
        self.has_networks = kinds.pop()
        self.subscriptions = [text.replace(NETWORK, "+") for text in filters]
        columns = [set(column) for column in zip_longest(*self._filters)]
        self._shared = {
            at for at, column in enumerate(columns) if len(column) == 1 and not column & {"+", "#"}
        }
        self.names_devices = len(self._shared) < len(columns)

    def read(self, topic: str) -> tuple[str | None, str] | None:
        """The network, if any, and the device. None if no filter matches."""
        levels = topic.split("/")
        for own in self._filters:
            if _overlap(own, levels):
                network = own.index(NETWORK) if self.has_networks else None
                rest = (level for at, level in enumerate(levels) if at not in self._shared and at != network)
                return None if network is None else levels[network], "/".join(rest)
        return None


def _overlap(first: list[str], second: list[str]) -> bool:
    """Whether some topic matches both. Either may be a topic itself."""
    for ours, theirs in zip_longest(first, second):
        if "#" in (ours, theirs):
            return True
        if None in (ours, theirs) or not (ours == theirs or ours in _ANY or theirs == "+"):
            return False
    return True
