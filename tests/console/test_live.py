"""The live page in Chromium, against running commands."""

import signal
import subprocess
import sys
import threading
from contextlib import contextmanager

import httpx
import pandas as pd
import pytest
from playwright.sync_api import expect

from streamgl import Monitor
from streamgl.connectors.blocks import Samples
from streamgl.connectors.pipeline import Pipeline
from streamgl.console import Console, serving
from tests.support.plant import FAULTY, HOSTILE, NAMES, SILENT, readings, times
from tests.support.waiting import PATIENCE, wait_until

pytestmark = pytest.mark.slow

FRAME = pd.DataFrame(readings()[:, 6:], pd.Index(pd.to_datetime(times(), unit="s"), name="time"), NAMES[6:])
LINES = FRAME.to_csv().splitlines(keepends=True)


@contextmanager
def running(*arguments, port=0):
    """A command with --serve. Its `address` is the one that it printed."""
    command = [sys.executable, "-m", "streamgl", *map(str, arguments), "--serve", str(port)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, bufsize=1, **pipes) as process:
        watchdog = threading.Timer(2 * PATIENCE, process.kill)
        watchdog.start()
        try:
            process.address = next(line.split()[1] for line in process.stderr if line.startswith("Console: "))
            yield process
        finally:
            watchdog.cancel()
            process.kill()


def get(address, path):
    return httpx.get(address + path, timeout=PATIENCE, trust_env=False)


def test_the_page_follows_a_pipe_and_what_the_operator_does_survives_a_kill(open_page, tmp_path):
    arguments = "monitor", "-", "--state", tmp_path / "state"
    with running(*arguments) as process:
        page = open_page(process.address)
        page.on("dialog", lambda dialog: dialog.accept())
        expect(page.locator("#empty")).to_have_text("Waiting for the first sample.")
        process.stdin.write("".join(LINES[:561]))
        expect(page.locator("#facts")).to_contain_text("560 samples")
        expect(page.locator("#verdict")).to_have_text("No alarm stands")
        process.stdin.write("".join(LINES[561:]))
        expect(page.locator("#facts")).to_contain_text("900 samples")
        expect(page.locator("#verdict")).to_have_text("2 alarms standing")
        page.click(f".alarm:has-text('{SILENT}') >> text=Acknowledge")
        expect(page.locator(".alarm.acknowledged")).to_contain_text(SILENT)
        page.click(f".alarm >> text={FAULTY}")
        expect(page.locator("#sensor-reading")).to_contain_text(f"read {FRAME[FAULTY].iloc[-1]}")
        page.click("text=Replaced")
        expect(page.locator("#verdict")).to_have_text("1 alarm standing")
        page.click("#list >> text=s15")
        expect(page.locator("#sensor-name")).to_have_text("s15")
        page.click("#sensor >> text=Mute")
        expect(page.locator("#sensor-state")).to_have_text("Muted")
        assert page.faults == []
    expect(page.locator("#pulse")).to_have_text("Not connected")
    with running(*arguments, port=httpx.URL(process.address).port):
        expect(page.locator("#pulse")).to_have_text("Live")
        expect(page.locator("#facts")).to_contain_text("2026-03-01 14:59 to")
        assert page.locator(".alarm strong").all_inner_texts() == [f"{SILENT} "]
        assert page.locator(".alarm.acknowledged").count() == 1
        assert page.inner_text("#sensor-state") == "Muted"
    page.close()


def test_after_a_file_the_page_stays_up_and_takes_actions_until_it_is_stopped(tmp_path):
    FRAME.to_csv(tmp_path / "in.csv")
    with running("monitor", tmp_path / "in.csv", "--state", tmp_path / "state") as process:
        wait_until(lambda: get(process.address, "healthz").json() == {"status": "ended"})
        assert f'streamgl_sensor_alarm{{node="{FAULTY}"}} 1.0' in get(process.address, "metrics").text
        action = {"action": "mute", "target": FAULTY}
        httpx.post(
            f"{process.address}api/actions", json=action, timeout=PATIENCE, trust_env=False
        ).raise_for_status()
        assert Monitor.load(tmp_path / "state").muted == (FAULTY,)
        process.send_signal(signal.SIGINT)
        assert process.wait() == 0


def test_the_demo_runs_live_with_alarms_to_act_on(open_page):
    with running("demo") as process:
        page = open_page(process.address)
        page.click(".alarm:has-text('s42') >> text=Acknowledge")
        expect(page.locator(".alarm.acknowledged")).to_contain_text("s42")
        assert page.faults == []
        page.close()
        process.terminate()
        assert process.wait() == 0


def test_a_link_and_a_token_lead_to_one_sensor_of_many_networks(open_page):
    console, token = Console(), "correct-horse-battery"
    for name, count in ("calm", 30), (HOSTILE[1], 40):
        console.watch(name, pipeline := Pipeline(Monitor()))
        list(pipeline.feed(Samples(tuple(NAMES), readings(count))))
    with serving(console, 0, token=token) as address:
        page = open_page(f"{address}#network=calm&node=s9")
        page.fill("#token", "a guess")
        page.press("#token", "Enter")
        expect(page.locator("#trouble")).to_have_text("That is not the token.")
        page.fill("#token", token)
        page.press("#token", "Enter")
        expect(page.locator("#facts")).to_contain_text("30 samples")
        assert page.inner_text("#sensor-name") == "s9"
        page.select_option("#networks", label=HOSTILE[1])
        expect(page.locator("#facts")).to_contain_text("40 samples")
        console.drop(HOSTILE[1])
        expect(page.locator("#facts")).to_contain_text("30 samples")
        assert all("401" in fault or "404" in fault for fault in page.faults)
        page.close()
