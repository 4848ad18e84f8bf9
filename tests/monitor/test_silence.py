import pytest

from streamgl.errors import InputError
from streamgl.monitor import SilenceWatch


class Source:
    def __init__(self, seconds=None):
        self.now = 0
        self.watch = SilenceWatch(seconds, clock=lambda: self.now)

    def pause(self, seconds):
        """The events raised by a check each second, until the source delivers again."""
        checks = []
        for _ in range(seconds):
            self.now += 1
            checks.append(self.watch.check())
        self.watch.heard()
        return [event.details["seconds"] for event in checks if event]


def test_each_outage_raises_one_event():
    source = Source(5)
    assert [source.pause(seconds) for seconds in (4, 100, 1, 100)] == [[], [5], [], [5]]


def test_a_slow_source_is_silent_only_after_three_of_its_pauses():
    source = Source()
    assert [source.pause(seconds) for seconds in (600, 600, 1, 600, 2000)] == [[30], [], [], [], [1800]]


def test_an_outage_of_a_fast_source_is_not_taken_for_its_rhythm():
    source = Source()
    assert [source.pause(seconds) for seconds in (600, *[1] * 40, 600)] == [[30], *[[]] * 40, [30]]


@pytest.mark.parametrize("seconds", [0, -1, float("nan")])
def test_the_limit_must_be_positive(seconds):
    with pytest.raises(InputError, match="positive"):
        SilenceWatch(seconds)
