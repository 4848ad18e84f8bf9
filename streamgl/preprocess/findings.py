"""What was found about each sensor, and how to say it."""

import logging
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

_LOG = logging.getLogger("streamgl.findings")
_MOST_NAMED = 8
_REASONS = {
    "silent": "no readings of late",
    "constant": "readings that have hardly ever varied",
    "stuck": "readings that no longer vary",
    "slow": "too few readings within the memory",
    "apart": "readings that hardly ever fall in the same sample as those of certain others",
    "barred": "no pair that is allowed and can be judged",
}
_CURES = {
    "silent": "check the sensor, or leave it out{ignore}",
    "constant": "check the sensor, or leave it out{ignore}",
    "stuck": "check the sensor; edges return when it varies again",
    "slow": "give more samples, a longer {memory}, or an {interval} as long as the time between its readings",
    "apart": "unless it was an outage, give an {interval} that covers a round of them all, or {hold}",
    "barred": "allow it some pairs{allow}",
}
_IN_PYTHON = {
    "ignore": "",
    "allow": "",
    "memory": "half_life or window",
    "interval": "interval= to learn_from",
    "hold": "hold=",
    "reading": "markers={{{}: False}}",
    "missing": "markers=[0]",
    "level": "counters={name: False}",
}
_AS_FLAGS = {
    "ignore": " with --ignore",
    "allow": " with --allow or a larger --radius",
    "memory": "--half-life or --window",
    "interval": "--interval",
    "hold": "--hold",
    "reading": "--not-missing {}",
    "missing": "--missing 0",
    "level": "--not-counter NAME",
}


@dataclass(frozen=True)
class Finding:
    """What was found about one sensor.

    Attributes
    ----------
    markers
        The values that were taken for gaps, and how often each came.
    zeros
        How many readings were 0, if that lies apart from the others. Zero is no marker unless declared so.
    is_counter
        Whether it only rises, and so is learned by its increments.
    unjudged
        Why it has no edges, or none to be trusted: "silent", "constant", "stuck", "slow", "apart", "barred".
    apart_from
        Some of the sensors that it cannot be compared with, since they report at other times.

    Examples
    --------
    >>> Finding(unjudged="stuck").reason
    'readings that no longer vary'
    """

    markers: Mapping[float, int] = field(default_factory=dict)
    zeros: int = 0
    is_counter: bool = False
    unjudged: str | None = None
    apart_from: tuple[Hashable, ...] = ()

    @property
    def reason(self) -> str | None:
        """`unjudged`, in words."""
        return self.unjudged and _REASONS[self.unjudged]

    @property
    def cure(self) -> str | None:
        """What to do about `unjudged`."""
        return self.unjudged and _CURES[self.unjudged].format_map(_IN_PYTHON)


class Findings(Mapping[Hashable, Finding]):
    """A `Finding` for each sensor of which there is something to say, as `found` gives them.

    `unknown` holds the names in allowed or forbidden pairs that are not nodes.

    >>> Findings({"roof": Finding(markers={-9999.0: 12})}).notes(flags=True)
    ["took -9999 for a missing reading, 12 times in 'roof'; --not-missing -9999 keeps it"]
    """

    def __init__(self, found: Mapping[Hashable, Finding], unknown: tuple[Hashable, ...] = ()) -> None:
        self._found, self.unknown = dict(found), unknown

    def __getitem__(self, node: Hashable) -> Finding:
        return self._found[node]

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._found)

    def __len__(self) -> int:
        return len(self._found)

    def __repr__(self) -> str:
        return "\n".join(self.notes()) or "no findings"

    def including(
        self, reasons: Mapping[Hashable, tuple[str, tuple[Hashable, ...]]], unknown: tuple[Hashable, ...]
    ) -> "Findings":
        """These findings, with `unjudged` and `apart_from` set for some nodes, and with `unknown` names."""
        added = {
            node: replace(self.get(node, Finding()), unjudged=why, apart_from=others)
            for node, (why, others) in reasons.items()
        }
        return Findings(self._found | added, unknown)

    def log(self) -> None:
        """Pass the notes to the `streamgl.findings` logger: as warnings where something cannot be done."""
        for note in self.notes():
            _LOG.log(logging.WARNING if note.startswith("cannot") else logging.INFO, "%s", note)

    def notes(self, flags: bool = False) -> list[str]:
        """The findings as sentences. With `flags`, the advice is for the command line."""
        words, notes = _AS_FLAGS if flags else _IN_PYTHON, []
        markers: dict[float, dict[Hashable, int]] = {}
        for node, finding in self.items():
            for value, count in finding.markers.items():
                markers.setdefault(value, {})[node] = count
        commonest = sorted(markers, key=lambda value: -sum(markers[value].values()))
        for value in commonest[:_MOST_NAMED]:
            keep = f"; {words['reading'].format(f'{value:.15g}')} keeps it" if value else ""
            notes.append(f"took {value:.15g} for a missing reading, {_counted(markers[value])}{keep}")
        if rarer := commonest[_MOST_NAMED:]:
            notes.append(f"took {len(rarer):,} rarer values for missing readings too: {_listed(rarer)}")
        if zeros := {node: finding.zeros for node, finding in self.items() if finding.zeros}:
            notes.append(
                f"0 lies far from the other readings, {_counted(zeros)}, but is not taken for a marker; "
                f"if it is one, give {words['missing']}"
            )
        if counters := [node for node, finding in self.items() if finding.is_counter]:
            notes.append(
                f"learned the increments of counters, which only rise: {_listed(counters)}; "
                f"{words['level']} learns the level"
            )
        for why, reason in _REASONS.items():
            if nodes := [node for node, finding in self.items() if finding.unjudged == why]:
                others = self[nodes[0]].apart_from
                verb, cure = "fully judge" if others else "judge", _CURES[why].format_map(words)
                example = f" ({nodes[0]!r} and {others[0]!r}, for one)" if others else ""
                notes.append(f"cannot {verb} {_listed(nodes)}: {reason}{example}; {cure}")
        if self.unknown:
            notes.append(f"cannot find {_listed(self.unknown)}, named in pairs, among the sensors so far")
        return notes


def _counted(counts: Mapping[Hashable, int]) -> str:
    total = sum(counts.values())
    return f"{'once' if total == 1 else f'{total:,} times'} in {_listed(counts)}"


def _listed(names: Iterable[object]) -> str:
    names = list(names)
    more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(f"{name!r:.60}" for name in names[:_MOST_NAMED]) + more
