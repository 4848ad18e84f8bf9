"""What needs a real process: pipes that stay open or close early, and signals."""

import json
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest

from streamgl import GraphLearner, Monitor
from tests.support.blocks import assert_same_graph, direct, sensor_frame
from tests.support.commands import edges, messages, track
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


@pytest.mark.slow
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


@pytest.mark.slow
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


@pytest.mark.slow
def test_a_reader_that_leaves_ends_the_run_quietly_and_it_resumes(tmp_path):
    frame, state = sensor_frame(3000, 16), tmp_path / "state"
    frame.to_csv(path := tmp_path / "wide.csv")
    with running("track", path, "--every", 1, "--quiet", "--degree", 3, "--state", state) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.wait() == 141
        assert [line for line in process.stderr if not line.startswith("Compiling")] == []
    assert_same_graph(edges(track([path, "--degree", 3, "--state", state])), direct(frame))


@pytest.mark.slow
@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_what_could_not_be_printed_is_printed_by_the_next_run(tmp_path):
    FRAME[:25].to_csv(first := tmp_path / "first.csv")
    FRAME.to_csv(grown := tmp_path / "grown.csv")
    flags = ["--every", "20", "--state", tmp_path / "state"]
    track([first, *flags])
    with Path("/dev/full").open("w") as full:
        command = [sys.executable, "-m", "streamgl", "track", grown, *flags]
        failed = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert failed.returncode == 1
    assert failed.stderr.endswith("Error: standard output: No space left on device\n")
    assert [message["n_samples"] for message in messages(track([grown, *flags]))] == [40, 60]
