"""JSON messages that differ only in their values, read without making a Python object of any.

A producer writes the same keys in the same way each time. So the text between the values of one message is a
template, which the others are compared with byte for byte. A batch that strays from it is left to the parser.
"""

import re
from collections.abc import Hashable, Sequence
from itertools import accumulate

import numpy as np

from streamgl.arrays import Flags, Floats, Ints
from streamgl.connectors.messages.formats import flatten, parse_json
from streamgl.connectors.messages.records import as_text
from streamgl.connectors.schema.timing import Coded, merged
from streamgl.inputs.timestamps import parse_numbers
from streamgl.kernels.jit import kernel

_TOKEN = re.compile(rb'"(?:[^"\\]|\\.)*"(\s*:)?|-?\d[-+.\deE]*|true|false|null|NaN')
_POWERS = np.array([float(10**power) for power in range(23)])  # all that a double holds exactly
_WORDS = np.frombuffer(b"null\0\0NaN\0\0\0true\0\0false\0", np.uint8).reshape(4, 6)
_QUOTE, _BACKSLASH, _MINUS, _PLUS, _POINT, _ZERO, _E = b'"\\-+.0e'


class Scanner:
    """Keeps the template of the latest messages."""

    def __init__(self) -> None:
        self._keys: tuple[Hashable, ...] = ()
        self._text, self._cuts = np.empty(0, np.uint8), np.zeros(1, np.int64)

    def scan(self, messages: Sequence[bytes], keys: tuple[Hashable, ...]) -> "Scanned | None":
        """The table of `messages`, if each has just these `keys` and all are written alike."""
        data = b"\0".join([*messages, b""])  # no JSON has that byte, so every loop ends at it
        try:
            is_text = data.isascii() or bool(data.decode())
            table = self._match(data, len(messages)) if is_text and keys == self._keys else None
            return table or (self._match(data, len(messages)) if self._learn(messages[0], keys) else None)
        except ValueError:
            return None

    def _learn(self, message: bytes, keys: tuple[Hashable, ...]) -> bool:
        """Whether `message` gives a new template for `keys`."""
        record = parse_json(message)
        flat = flatten(record) if type(record) is dict else {}
        values = [token.span() for token in _TOKEN.finditer(message) if token[1] is None]
        if tuple(flat) != keys or len(values) != len(keys) or list in map(type, flat.values()):
            return False
        ends = [0, *(end for span in values for end in span), len(message)]
        pieces = [message[start:stop] for start, stop in zip(ends[::2], ends[1::2], strict=True)]
        text = b"".join([*pieces, b"\0"])
        cuts = np.array([0, *accumulate(map(len, pieces[:-1])), len(text)])
        is_new = keys != self._keys or text != self._text.tobytes()
        self._keys, self._text, self._cuts = keys, np.frombuffer(text, np.uint8), cuts
        return is_new

    def _match(self, data: bytes, n_messages: int) -> "Scanned | None":
        shape = n_messages, len(self._keys)
        values, spans, is_wordy = np.empty(shape), np.empty((*shape, 2), np.int64), np.zeros(shape[1], bool)
        if _scan(np.frombuffer(data, np.uint8), self._text, self._cuts, values, spans, is_wordy) != len(data):
            return None
        for cell in np.flatnonzero(np.isinf(values)).tolist():
            values.flat[cell] = float(data[slice(*spans.reshape(-1, 2)[cell])])
        return Scanned(self._keys, data, values, spans, is_wordy)


class Scanned:
    """The numbers of a batch of messages, and where the text of each value lies."""

    def __init__(
        self, keys: tuple[Hashable, ...], data: bytes, values: Floats, spans: Ints, is_wordy: Flags
    ) -> None:
        self.keys, self._data, self._values, self._spans, self._is_wordy = keys, data, values, spans, is_wordy
        self._column = dict(zip(keys, range(len(keys)), strict=True))
        self._coded: dict[Hashable, Coded] = {}

    def __len__(self) -> int:
        return len(self._values)

    def numbers(self, keys: Sequence[Hashable]) -> tuple[Floats, list[int]]:
        columns = np.fromiter(map(self._column.__getitem__, keys), np.int64, len(keys))
        return self._values.take(columns, axis=1), np.flatnonzero(self._is_wordy[columns]).tolist()

    def coded(self, key: Hashable) -> Coded:
        if key not in self._coded:
            spans = np.ascontiguousarray(self._spans[:, self._column[key]])
            codes, firsts = np.empty((2, len(spans)), np.int64)
            slots = np.full(1 << (2 * len(spans)).bit_length(), -1)
            n_distinct = _encode(np.frombuffer(self._data, np.uint8), spans, slots, codes, firsts)
            tokens = b",".join(
                [self._data[start:stop] for start, stop in spans[firsts[:n_distinct]].tolist()]
            )
            self._coded[key] = merged(list(map(as_text, parse_json(b"[%b]" % tokens))), codes)
        return self._coded[key]

    def times(self, key: Hashable, time_format: str | None) -> Floats | None:
        column = self._column[key]
        return None if self._is_wordy[column] else parse_numbers(self._values[:, column].copy(), time_format)


@kernel
def _scan(
    data: np.ndarray, text: np.ndarray, cuts: Ints, values: Floats, spans: Ints, is_wordy: Flags
) -> int:
    """Read the values between the pieces of `text`. Returns how far `data` matched, or -1.

    A number is left as infinity if it cannot be rounded correctly here.
    """
    at, one = np.uint64(0), np.uint64(1)  # unsigned, so that no index is tested for being negative
    for row in range(values.shape[0]):
        for slot in range(values.shape[1] + 1):
            for index in range(np.uint64(cuts[slot]), np.uint64(cuts[slot + 1])):
                if data[at] != text[index]:
                    return -1
                at += one
            if slot == values.shape[1]:
                break
            spans[row, slot, 0], value = at, np.nan
            is_negative = data[at] == _MINUS
            at += np.uint64(is_negative)
            first, whole, power = at, 0, 0
            while 0 <= data[at] - _ZERO <= 9:
                whole = 10 * whole + (data[at] - _ZERO)
                at += one
            n_digits = int(np.int64(at - first))
            if n_digits:
                if data[first] == _ZERO:
                    if n_digits > 1:
                        return -1
                    n_digits = 0
                if data[at] == _POINT:
                    at += one
                    while 0 <= data[at] - _ZERO <= 9:
                        whole = 10 * whole + (data[at] - _ZERO)
                        n_digits += n_digits > 0 or whole > 0
                        at += one
                        power -= 1
                    if not power:
                        return -1
                if data[at] | 32 == _E:
                    sign = -1 if data[at + one] == _MINUS else 1
                    at += one + np.uint64(data[at + one] == _MINUS or data[at + one] == _PLUS)
                    first, exponent = at, 0
                    while 0 <= data[at] - _ZERO <= 9 and exponent < 1000:
                        exponent = 10 * exponent + (data[at] - _ZERO)
                        at += one
                    if at == first:
                        return -1
                    power += sign * exponent
                value = (
                    _rounded(whole, power)
                    if n_digits <= 18 or (n_digits == 19 and not power and whole > 0)
                    else np.inf
                )
                value = -value if is_negative else value
            elif is_negative:
                return -1
            elif data[at] == _QUOTE:
                at += one
                while data[at] != _QUOTE:
                    if data[at] < 32 or data[at] == _BACKSLASH:
                        return -1
                    at += one
                at += one
                is_wordy[slot] = True
            else:
                for word in range(len(_WORDS) + 1):
                    if word == len(_WORDS):
                        return -1
                    size = 0
                    while _WORDS[word, size] and _WORDS[word, size] == data[at + np.uint64(size)]:
                        size += 1
                    if not _WORDS[word, size]:
                        at += np.uint64(size)
                        is_wordy[slot] |= word > 1
                        break
            values[row, slot], spans[row, slot, 1] = value, at
    return int(np.int64(at))


@kernel
def _rounded(whole: int, power: int) -> float:
    """The double nearest to `whole * 10**power`, or infinity."""
    if not power or (whole < 2**53 and abs(power) <= 22):  # one operation on exact numbers rounds once
        return float(whole * _POWERS[power] if power >= 0 else whole / _POWERS[-power])
    if not -20 <= power < 0:
        return np.inf
    # Correct the quotient by its remainder, which Dekker's splitting gives exactly.
    high, scale = float(whole), _POWERS[-power]
    quotient = high / scale
    q, s = 134217729.0 * quotient, 134217729.0 * scale
    q, s = q - (q - quotient), s - (s - scale)
    product = quotient * scale
    error = ((q * s - product) + q * (scale - s) + (quotient - q) * s) + (quotient - q) * (scale - s)
    return float(quotient + ((high - product) - error + (whole - np.int64(high))) / scale)


@kernel
def _encode(data: np.ndarray, spans: Ints, slots: Ints, codes: Ints, firsts: Ints) -> int:
    """Number the distinct texts in `spans`, through the hash table `slots`. Returns how many there are."""
    n_distinct = 0
    for row in range(len(spans)):
        start, size, slot = spans[row, 0], spans[row, 1] - spans[row, 0], 0
        for at in range(start, start + size):
            slot = (slot ^ data[at]) * 1099511628211
        slot ^= slot >> 29
        while True:
            slot &= len(slots) - 1
            if slots[slot] < 0:
                slots[slot], firsts[n_distinct] = n_distinct, row
                n_distinct += 1
            other, stop = spans[firsts[slots[slot]], 0], spans[firsts[slots[slot]], 1]
            same = 0
            while stop - other == size and same < size and data[other + same] == data[start + same]:
                same += 1
            if same == size:
                break
            slot += 1
        codes[row] = slots[slot]
    return n_distinct
