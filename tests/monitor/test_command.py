import json
import subprocess
import sys

import pandas as pd
import pytest
from click.testing import CliRunner

from streamgl import Monitor
from streamgl.cli import main
from streamgl.connectors.lock import holding
from streamgl.simulations import Fault
from tests.support.incidents import stream


@pytest.fixture(scope="module")
def frame():
    return pd.DataFrame(stream(500, [Fault("bias", 2, 300, 80, 5)], size=20)).add_prefix("s")


def monitor(frame, *options):
    result = CliRunner().invoke(main, ["monitor", "-", *map(str, options)], frame.to_csv(index=False))
    assert result.exit_code == 0, result.output
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_events_are_printed_as_json_lines(frame):
    fault, recovery = monitor(frame)
    assert (fault["type"], fault["nodes"], recovery["type"]) == ("sensor_fault", ["s2"], "sensor_recovered")
    assert fault["observed"] == pytest.approx(frame["s2"][fault["n_samples"] - 1])
    assert set(fault["disagree"]) < set(frame)


def test_an_alarm_outlives_a_restart(frame, tmp_path):
    first = monitor(frame[:340], "--state", tmp_path / "state", "--sensitivity", "low")
    second = monitor(frame[340:], "--state", tmp_path / "state")
    uninterrupted = monitor(frame, "--sensitivity", "low")
    assert len(first) == len(second) == 1
    assert [event["n_samples"] for event in first + second] == [event["n_samples"] for event in uninterrupted]


@pytest.mark.slow
def test_a_pipe_that_stops_raises_stream_silent(frame):
    command = [sys.executable, "-m", "streamgl", "monitor", "-", "--silence", "500ms"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        process.stdin.write(frame[:50].to_csv(index=False))
        process.stdin.flush()
        event = json.loads(process.stdout.readline())
        process.stdin.close()
    assert event["type"] == "stream_silent"
    assert process.returncode == 0


def alarms(state, *options, status=0):
    result = CliRunner().invoke(main, ["alarms", str(state), *options])
    assert result.exit_code == status, result.output
    return [json.loads(line) for line in result.stdout.splitlines()] if not status else result.stderr


def test_alarms_are_listed_and_handled_in_a_state_file(frame, tmp_path):
    state = tmp_path / "state"
    (fault,) = monitor(frame[:340], "--state", state)
    assert alarms(state) == [fault | {"acknowledged": False}]
    assert "no sensor 's99'" in alarms(state, "--mute", "s2", "--replace", "s99", status=1)
    assert alarms(state, "--acknowledge", "1", "--sensitivity", "low") == [fault | {"acknowledged": True}]
    with holding(state):
        assert "in use" in alarms(state, "--mute", "s2", status=1)
        assert len(alarms(state)) == 1
    assert [event["type"] for event in alarms(state, "--replace", "s2")] == ["sensor_accepted"]
    assert monitor(frame[:370], "--state", state) == []
    resumed = Monitor.load(state)
    assert (resumed.n_samples, resumed.sensitivity) == (370, "low")


def test_a_table_of_sensors_reaches_the_monitor(frame, tmp_path):
    (tmp_path / "sensors.csv").write_text("node,tolerance\ns2,100\n")
    assert monitor(frame, "--sensors", tmp_path / "sensors.csv") == []
