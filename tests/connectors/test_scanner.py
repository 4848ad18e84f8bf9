"""The compiled scanner gives what the parser gives, or leaves the batch to it."""

import json

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from streamgl.connectors import Layout
from streamgl.connectors.messages import Decoder, decode, parse_message
from streamgl.connectors.messages.scanner import Scanner


def test_numbers_are_rounded_as_python_rounds_them():
    rng = np.random.default_rng(0)
    doubles = rng.normal(size=30_000) * 10.0 ** rng.integers(-25, 25, 30_000)
    halfway = [f"{2**52 + int(step)}.5" for step in rng.integers(1 << 40, size=2000)]
    texts = [
        *map(repr, doubles.tolist()),
        *(f"{x:.4f}" for x in doubles),
        *(f"{x:.17E}" for x in doubles),
        *halfway,
    ]
    texts += [
        "0",
        "-0.0",
        "1e+2",
        "0e999",
        "9007199254740993",
        "9223372036854775807",
        "9999999999999999999",
        "1" * 30,
    ]
    table = Scanner().scan([b'{"a": %b}' % text.encode() for text in texts], ("a",))
    assert_array_equal(table.numbers(["a"])[0][:, 0], list(map(float, texts)))


ODD_VALUES = '01 1. .5 - 1e +1 --1 nul True "a "a\\"b" "\\u00e9" "\t" [1] {} {"x":1} 1} 1,"z":2 '
ODD_VALUES += 'null NaN true "2,5" "" "é" 7.0 1e400'


@pytest.mark.parametrize("layout", [Layout(), Layout(node="tag.n", values=("a", "b"))], ids=["wide", "long"])
def test_a_batch_gives_the_same_with_and_without_it(monkeypatch, layout):
    monkeypatch.setattr(decode, "_SCANNED_FROM", 0)
    rng = np.random.default_rng(0)
    sound = [
        json.dumps(
            {
                "time": 100 + row,
                "tag": {"n": int(rng.integers(7, 10))},
                "a": rng.normal(),
                "b": 0.25 * (row % 9),
            }
        )
        for row in range(20)
    ]
    odd = [
        sound[3].replace(old, new) for new in ODD_VALUES.split(" ") for old in ("0.75", "103", '"n": 7', "7}")
    ]
    odd += [
        sound[3].replace(": 7}", f": {new}}}").replace(": 8}", f": {new}}}") for new in ODD_VALUES.split(" ")
    ]
    scanning, parsing = Decoder(layout), Decoder(layout, parser=lambda message: parse_message(message))
    for message in [sound[0], *odd, "", sound[1] + " ", sound[1] + "\0" + sound[2]]:
        batch, outcomes = [text.encode() for text in (*sound, message, sound[0])], []
        for decoder in scanning, parsing:
            decoder.decode(batch[:20])
            blocks, rejects = decoder.decode(batch, gaps=(gaps := []))
            found = [
                (b.nodes, getattr(b, "codes", b.times).tobytes(), b.values.tobytes(), b.times.tobytes())
                for b in blocks
            ]
            outcomes.append((found, rejects, gaps))
        assert outcomes[0] == outcomes[1], message
    assert scanning._scanner is not None
