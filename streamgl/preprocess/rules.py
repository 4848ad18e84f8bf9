"""What a reading is taken for, by the running standardiser and the whole-table one alike.

- A marker is a value other than zero that repeats exactly and lies apart from the node's other values. It
  is a gap. Where the others never vary it is one side of a switch, and a reading.
- Zero is a reading. Far from the others, it is wild at first, and the node's rest level once it keeps coming.
- A wild reading is a gap. If such readings last and vary, the node has a new level, and is centred on it;
  if levels keep coming back, they are signal.
- A counter only rises, but for resets. It is replaced by its increment a sample.
"""

import math
import numbers
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from streamgl.arrays import Flags, Floats
from streamgl.errors import InputError

WILD = 12.0  # standard deviations
PROBATION = 8  # readings that make a level

# A marker lies at least so many standard deviations from the other values, and so many of their steps.
APART_DEVIATIONS = 0.5
APART_STEPS = 8.0
FEWEST_REPEATS = 3  # that are worth reporting

# Evidence of a rest level: each far zero counts 1, and the first and third in a row more. It fades.
SPELL = 3  # zeros
ONSET_EVIDENCE = 3.0
SPELL_EVIDENCE = 25.0
REST_EVIDENCE = 70.0
REST_RETENTION = 0.999

# Evidence of a counter: each rise counts 1. A reset is a fall to under half.
COUNTER_EVIDENCE = 32.0
RESET_COST = 4.0
FALL_COST = 32.0

Overrules: TypeAlias = Mapping[Any, bool] | Iterable[Any] | None


class Screened(NamedTuple):
    """Samples x nodes, in three forms."""

    values: Floats  # in the nodes' own units: NaN for gaps and markers, and a counter's increments
    wild: Flags
    scores: Floats  # standardised, with NaN also for whatever is withheld


class Rules:
    """Where the user overrules what would be found.

    Each argument is a list of those that are, or a dict to whether each is. `markers` holds values, and
    `counters` the names of nodes, which match as text.

    >>> rules = Rules(markers={0: True, 99: False}, counters=["kwh"])
    >>> rules.markers, rules.counter_evidence(["kwh", "volts"]).tolist()
    ({0.0: True, 99.0: False}, [inf, 0.0])
    """

    def __init__(self, markers: Overrules = None, counters: Overrules = None) -> None:
        self.markers = {_marker(value): verdict for value, verdict in _verdicts("markers", markers)}
        self.counters = {str(node): verdict for node, verdict in _verdicts("counters", counters)}

    def counter_evidence(self, nodes: Iterable[Hashable], detect: bool = True) -> Floats:
        """What is known beforehand of whether each node is a counter: infinite where that is settled."""
        evidence = {True: math.inf, False: -math.inf, None: 0.0 if detect else -math.inf}
        if not self.counters:
            return np.full(len(tuple(nodes)), evidence[None])
        return np.array([evidence[self.counters.get(str(node))] for node in nodes], np.float64)


def _verdicts(name: str, given: Overrules) -> list[tuple[Any, bool]]:
    if isinstance(given, str | bytes) or not isinstance(given, Iterable | None):
        raise InputError(f"{name} must be a list, or a dict to True or False, not {given!r}")
    if not isinstance(given, Mapping):
        return [(item, True) for item in (() if given is None else given)]
    for item, verdict in given.items():
        if not isinstance(verdict, bool | np.bool_):
            raise InputError(f"{name}[{item!r}] must be True or False, not {verdict!r}")
    return [(item, bool(verdict)) for item, verdict in given.items()]


def _marker(value: object) -> float:
    if not isinstance(value, numbers.Real) or not math.isfinite(value):
        raise InputError(f"a marker must be a finite number, not {value!r}")
    return float(value)
