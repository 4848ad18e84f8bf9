"""Tests wait for the state that they assert, never for a length of time."""

import time

PATIENCE = 120  # seconds; only a failing test waits this long


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (outcome := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.05)
    return outcome
