"""What needs a real process: pipes that stay open or close early, and signals."""

import json
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager

import pytest

from streamgl import GraphLearner, Monitor
from tests.support.blocks import assert_same_graph, direct, sensor_frame
from tests.support.commands import edges, track
from tests.support.waiting import PATIENCE, wait_until

FRAME = sensor_frame(60)
LINES = FRAME.to_csv().splitlines(keepends=True)


@contextmanager
def running(*arguments):
    command = [sys.executable, "-m", "streamgl", *map(str, arguments)]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, text=True, bufsize=1, **pipes) as process:
        watchdog = threading.Timer(PATIENCE, process.kill)
        watchdog.start()
        try:
            yield process
        finally:
            watchdog.cancel()
            process.kill()


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_each_line_of_a_pipe_is_answered_and_a_signal_loses_nothing(tmp_path, stop):
    with running("track", "-", "--every", 1, "--degree", 3, "--state", tmp_path / "state") as process:
        process.stdin.write(LINES[0])
        for count, line in enumerate(LINES[1:], 1):
            process.stdin.write(line)
            assert json.loads(process.stdout.readline())["n_samples"] == count
        process.stdin.write("2026-03-01 01:00:00+00:00,1,2,3,4,5,6,7,2")  # not yet a whole line
        process.stdin.flush()
        process.send_signal(stop)
        assert process.wait() == 128 + stop
        assert process.stderr.read().endswith(f"Stopped by {stop.name} after 60 samples\n")
    assert_same_graph(GraphLearner.load(tmp_path / "state").graph, direct(FRAME))


def test_a_quiet_pipe_is_checkpointed_and_reported_silent(tmp_path):
    state = tmp_path / "state"
    with running("monitor", "-", "--silence", 1, "--state", state) as process:
        for lines, n_samples in [(LINES[:51], 50), (LINES[51:], 60)]:
            process.stdin.write("".join(lines))
            # A pipe may deliver one write in parts, and each part can get an event and a checkpoint.
            events = map(json.loads, process.stdout)
            assert next(e["type"] for e in events if e["n_samples"] == n_samples) == "stream_silent"
            wait_until(lambda n=n_samples: state.exists() and Monitor.load(state).n_samples == n)
        assert process.poll() is None


def test_a_reader_that_leaves_ends_the_run_quietly_and_it_resumes(tmp_path):
    frame = sensor_frame(20_000, 64)  # more than one block of the file
    frame.to_csv(path := tmp_path / "wide.csv")
    with running(
        "track", path, "--every", 1, "--quiet", "--degree", 3, "--state", tmp_path / "state"
    ) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.wait() == 141
        assert [line for line in process.stderr if not line.startswith("Compiling")] == []
    assert 0 < GraphLearner.load(tmp_path / "state").n_samples < 20_000
    result = track([path, "--state", tmp_path / "state"])
    assert "20,000 samples" in result.stderr
    assert_same_graph(edges(result), direct(frame))
