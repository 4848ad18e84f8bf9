"""Which field of a message is the time, which names the node, and which are readings."""

import struct
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, partial
from itertools import compress
from operator import itemgetter
from typing import Any, NamedTuple

from streamgl.connectors.guesses import Doubt, Guess, device_field, doubt_about, guess, is_recent_time
from streamgl.connectors.layout import Layout, names_index, names_time
from streamgl.connectors.notes import counted, listing, quote
from streamgl.connectors.samples import MAX_NODES

_MOST_PLANS = 8  # kept for one sequence of keys


class Plan(NamedTuple):
    """How to read one kind of message. Fields are spelled as the message spells them."""

    time: str | None
    node: str | None
    values: tuple[str, ...]
    pick: Callable[[dict[str, Any]], Any]
    pack: Callable[..., bytes]
    unasked_node: str | None  # names the sensor, though the layout is that of whole samples


class Planner:
    """Makes each message's plan, from that message alone.

    With `guesses`, values count as well as names. That is for a layout that no first rows have settled.
    """

    def __init__(self, layout: Layout, guesses: bool) -> None:
        self._layout = layout
        self._guesses = guesses
        self._keys: list[str] | None = None
        self._kinds: list[str]
        self._spelled: Layout
        self._doubts: dict[str, Doubt | None]  # the fields whose values decide what they are
        self._plan: Plan  # where none does
        self._guessed_plans: dict[tuple[tuple[str, Guess], ...], Plan]

    def plan_for(self, fields: dict[str, Any], has_text: bool = False) -> Plan:
        """The plan for `fields`. Without `has_text`, its readings are taken to be plain numbers."""
        keys = list(fields)
        if keys != self._keys:
            self._take_keys(keys)
        if not (self._doubts or has_text):
            return self._plan
        found = self._guess(fields, has_text)
        if found not in self._guessed_plans:
            if len(self._guessed_plans) >= _MOST_PLANS:
                self._guessed_plans.clear()
            self._guessed_plans[found] = _make_plan(self._spelled, keys, self._kinds, dict(found))
        return self._guessed_plans[found]

    def is_shared(self, column: Callable[[str], Iterable[Any]]) -> bool:
        """Whether the latest plan suits all of the messages, with its keys, whose fields `column` gives."""
        return all(
            len({guess(doubt, value, self._layout.time_format) == "time" for value in set(column(key))}) == 1
            for key, doubt in self._doubts.items()
        )

    def describe(self, fields: dict[str, Any], fallback: str) -> str:
        """What the flattened `fields` are taken to mean. `fallback` says what serves if none is the time."""
        plan = self.plan_for(fields, has_text=True)
        guesses = dict(self._guess(fields, has_text=True))
        readings = [name for name in plan.values if name in fields and name not in guesses]
        if plan.node is None:
            parts = [f"{counted(len(readings), 'node')} ({listing(readings)})"]
        else:
            parts = [f"long format, nodes in {quote(plan.node)}, readings in {listing(readings)}"]
        parts.append(fallback if plan.time is None else f"time in {quote(plan.time)}")
        if self._layout.values:
            return "; ".join(parts)
        used = {plan.time, *plan.values}
        if unused := [key for key in fields if key not in used and not self._spelled.ignores(key)]:
            parts.append(f"left out {listing(unused)} as a time or an index (see --value)")
        if words := [name for name in plan.values if name in guesses]:
            parts.append(f"no number yet in {listing(words)}")
        if devices := [key for key in guesses if guesses[key] == "device"]:
            parts.append(f"if {quote(devices[0])} differs between messages, give it as --node")
        if 0 < len(large := [name for name in readings if is_recent_time(fields[name])]) < len(readings):
            parts.append(f"if {quote(large[0])} is a time, give it as --time or --ignore")
        return "; ".join(parts)

    def _take_keys(self, keys: list[str]) -> None:
        if len(keys) > MAX_NODES:
            raise ValueError(f"more fields than the limit of {MAX_NODES:,} nodes")
        self._spelled = respelled(self._layout, keys)
        self._kinds = list(map(_kinds_under(self._spelled, self._guesses), keys))
        self._plan = _make_plan(self._spelled, keys, self._kinds, {})
        self._keys, self._doubts, self._guessed_plans = keys, {}, {}
        if "doubtful" in self._kinds:
            self._doubts = {key: doubt_about(str(key)) for key in _of_kind(keys, self._kinds, "doubtful")}
        elif self._guesses and self._plan.time is None and self._layout.values:
            self._doubts = {key: doubt_about(str(key)) for key in _of_kind(keys, self._kinds, "spare")}

    def _guess(self, fields: dict[str, Any], has_text: bool) -> tuple[tuple[str, Guess], ...]:
        doubts = self._doubts
        if has_text and self._guesses and not self._layout.values:
            doubts = doubts | {key: doubts.get(key) for key in self._plan.values if type(fields[key]) is str}
        time_format = self._layout.time_format
        return tuple(
            [(key, found) for key in doubts if (found := guess(doubts[key], fields[key], time_format))]
        )


def respelled(layout: Layout, keys: list[str]) -> Layout:
    """The fields that `layout` names, in the letter case of `keys`. A name that is there as given stays."""

    def spelling(name: str) -> str:
        if name in keys or not isinstance(name, str):
            return name
        if (folded := name.strip().casefold()) not in " ".join(map(str, keys)).casefold():
            return name  # which is quick to see, and usual for --ignore
        depth = name.count(".") + 1  # it may name an object around the fields
        paths = [".".join(key.split(".")[:depth]) if "." in key else key for key in map(str, keys)]
        return name if name in paths else next((path for path in paths if path.casefold() == folded), name)

    time, node = (None if name is None else spelling(name) for name in (layout.time, layout.node))
    return Layout(time, node, tuple(map(spelling, layout.values)), tuple(map(spelling, layout.ignore)))


@lru_cache(maxsize=16)
def _kinds_under(layout: Layout, guesses: bool) -> Callable[[Any], str]:
    return lru_cache(maxsize=4096)(partial(_kind, layout, guesses))


def _kind(layout: Layout, guesses: bool, key: Any) -> str:
    """By its name, a field is a "reading", a "doubtful" one, a "time", "spare" beside --value, or "other"."""
    name = str(key)
    if key in layout.values:
        return "reading"
    if key == layout.node or layout.ignores(name):
        return "other"
    if key == layout.time or names_time(name):
        return "time"
    if names_index(name):
        return "other"
    if layout.values:
        return "spare"
    return "doubtful" if guesses and doubt_about(name) else "reading"


def _of_kind(keys: Sequence[str], kinds: Sequence[str], *wanted: str) -> Iterable[str]:
    return compress(keys, map(set(wanted).__contains__, kinds))


def _make_plan(layout: Layout, keys: list[str], kinds: list[str], guesses: dict[str, Guess]) -> Plan:
    time = layout.time or (keys[kinds.index("time")] if "time" in kinds else None)
    values = layout.values if layout.node is not None else (*_of_kind(keys, kinds, "reading", "doubtful"),)
    unasked_node = None
    if guesses:
        time = time or next((key for key in keys if guesses.get(key) == "time"), None)
        values = tuple(name for name in values if guesses.get(name, "word") == "word")  # a word is a gap
        unasked_node = None if layout.values else device_field(values, guesses)
    pick = itemgetter(*values) if len(values) > 1 else lambda fields: [fields[name] for name in values]
    return Plan(time, layout.node, values, pick, struct.Struct(f"{len(values)}d").pack, unasked_node)
