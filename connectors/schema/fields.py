"""Which field of a message is the time, which names the node, and which are readings."""

import struct
from collections.abc import Callable, Iterable
from functools import lru_cache, partial
from itertools import compress
from operator import itemgetter
from typing import Any, NamedTuple

from streamgl.connectors.blocks import MAX_NODES
from streamgl.connectors.layout import Layout, names_index, names_time
from streamgl.connectors.notes import counted, listing, quote
from streamgl.connectors.schema import guesses
from streamgl.connectors.schema.guesses import holds_time, is_word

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

    With `guess`, values count as well as names. That is for a layout that no first rows have settled.
    """

    def __init__(self, layout: Layout, guess: bool) -> None:
        self._layout, self._guess = layout, guess
        self._take_keys([])

    def plan_for(self, fields: dict[str, Any], has_text: bool = False) -> Plan:
        """The plan for `fields`. Without `has_text`, its readings are taken to be plain numbers."""
        if (keys := list(fields)) != self._keys:
            self._take_keys(keys)
        words: list[str] = []
        if has_text and self._guess and not self._layout.values:
            words = [key for key in self._plan.values if type(cell := fields[key]) is str and is_word(cell)]
        if not (self._doubts or words):
            return self._plan
        times = [
            key for key in (*self._doubts, *words) if holds_time(key, fields[key], self._layout.time_format)
        ]
        if (found := (tuple(times), tuple(words))) not in self._plans:
            if len(self._plans) >= _MOST_PLANS:
                self._plans.clear()
            self._plans[found] = self._make_plan(*found)
        return self._plans[found]

    def is_shared(self, column: Callable[[str], Iterable[Any]]) -> bool:
        """Whether the latest plan suits all of the messages, with its keys, whose fields `column` gives."""
        return all(
            len({holds_time(key, value, self._layout.time_format) for value in set(column(key))}) == 1
            for key in self._doubts
        )

    def describe(self, fields: dict[str, Any], fallback: str) -> str:
        """What the flattened `fields` are taken to mean. `fallback` says what serves if none is the time."""
        plan = self.plan_for(fields, has_text=True)
        words = [] if self._layout.values else [key for key in plan.values if is_word(fields[key])]
        readings = [name for name in plan.values if name in fields and name not in words]
        if plan.node is None:
            parts = [f"{counted(len(readings), 'node')} ({listing(readings)})"]
        else:
            parts = [f"long format, nodes in {quote(plan.node)}, readings in {listing(readings)}"]
        parts.append(fallback if plan.time is None else f"time in {quote(plan.time)}")
        if self._layout.values:
            return "; ".join(parts)
        used, heeded = {plan.time, *plan.values}, [key for key in fields if not self._spelled.ignores(key)]
        if unused := [key for key in heeded if key not in used]:
            parts.append(f"left out {listing(unused)} as a time or an index (see --value)")
        if words:
            parts.append(f"no number yet in {listing(words)}")
        if device := next(filter(guesses.names_device, heeded), None):
            parts.append(f"if {quote(device)} differs between messages, give it as --node")
        if 0 < len(large := [name for name in readings if guesses.is_recent(fields[name])]) < len(readings):
            parts.append(f"if {quote(large[0])} is a time, give it as --time or --ignore")
        return "; ".join(parts)

    def _take_keys(self, keys: list[str]) -> None:
        if len(keys) > MAX_NODES:
            raise ValueError(f"more fields than the limit of {MAX_NODES:,} nodes")
        self._keys: list[str] = keys
        self._spelled = respelled(self._layout, keys)
        self._kinds = list(map(_kinds_under(self._spelled, self._guess), keys))
        self._present = set(self._kinds)
        self._plan: Plan = self._make_plan((), ())
        self._plans: dict[object, Plan] = {}  # for messages with times or text among their values
        lacks_time = self._guess and self._plan.time is None
        self._doubts = self._of_kind("time-like", "spare") if lacks_time else self._of_kind("time-like")

    def _of_kind(self, *wanted: str) -> tuple[str, ...]:
        present = self._present.intersection(wanted)
        return tuple(compress(self._keys, map(present.__contains__, self._kinds))) if present else ()

    def _make_plan(self, times: tuple[str, ...], words: tuple[str, ...]) -> Plan:
        """The plan for a message with a date or an epoch time in `times`, and text in `words`."""
        layout, unasked_node = self._spelled, None
        named = [self._keys[self._kinds.index("time")]] if "time" in self._present else []
        stamps = [key for key in self._keys if key in named or key in times] if times else named
        time = layout.time or min(stamps, key=lambda key: not names_time(str(key)), default=None)
        if layout.values:
            values = layout.values if layout.node is not None else self._of_kind("reading")
        else:
            values, devices = self._of_kind("reading", "time-like", "device"), self._of_kind("device")
            if left_out := {*times, *(key for key in devices if key in words)}:  # any other word is a gap
                values = tuple(key for key in values if key not in left_out)
            if labels := (*devices, *(key for key in words if key in values), *self._of_kind("id")):
                unasked_node = guesses.device_field([key for key in values if key not in labels], labels)
        pick = itemgetter(*values) if len(values) > 1 else lambda fields: [fields[name] for name in values]
        return Plan(time, layout.node, values, pick, struct.Struct(f"{len(values)}d").pack, unasked_node)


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
def _kinds_under(layout: Layout, guess: bool) -> Callable[[Any], str]:
    return lru_cache(maxsize=4096)(partial(_kind, layout, guess))


def _kind(layout: Layout, guess: bool, key: Any) -> str:
    """What its name makes of a field. A "time-like" or "device" one may be a reading all the same."""
    name = str(key)
    if key in layout.values:
        return "reading"
    if key == layout.node or layout.ignores(name) or names_index(name):
        return "other"
    if key == layout.time or guesses.is_plainly_time(name):
        return "time"
    if names_time(name) or layout.values:
        return "time-like" if names_time(name) else "spare"
    if guesses.names_id(name) and (guess or "." in name):  # the first rows have judged a plain `id`
        return "id" if guess else "other"
    if guess and guesses.names_device(name):
        return "device"
    return "time-like" if guess and guesses.is_time_like(name) else "reading"
