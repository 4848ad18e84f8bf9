"""Headless Chromium through Playwright, and Firefox through its own Marionette protocol."""

import json
import shutil
import socket
import subprocess
from contextlib import contextmanager

from tests.support.prerequisites import unavailable
from tests.support.waiting import PATIENCE, wait_until

CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
FIREFOX_PREFERENCES = {
    "marionette.port": 0,
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.trr.mode": 5,
    "app.normandy.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
}
READY = "body[aria-busy=false]"


def _program(*names):
    return next(filter(None, map(shutil.which, names)), None) or unavailable(f"this needs {names[0]} on PATH")


@contextmanager
def chromium():
    """Gives a function that opens an address. A page's `faults` are its errors and its foreign requests."""
    executable = _program("chromium", "chromium-browser", "google-chrome")
    from playwright.sync_api import expect, sync_playwright

    def open_page(address, ready=READY, width=1400, **options):
        # A zone far from UTC shows up any time that is read as local.
        page = browser.new_page(viewport={"width": width, "height": 860}, timezone_id="Asia/Tokyo", **options)
        page.faults = faults = []
        page.set_default_timeout(1000 * PATIENCE)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        own = address.partition("#")[0], "blob:"
        page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
        page.goto(address)
        page.wait_for_selector(ready, state="attached")
        return page

    expect.set_options(timeout=1000 * PATIENCE)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable, args=CHROMIUM_FLAGS)
        yield open_page
        browser.close()


@contextmanager
def firefox(profile):
    """Gives a function that sends one WebDriver command, and returns its value."""
    lines = (f'user_pref("{name}", {json.dumps(value)});\n' for name, value in FIREFOX_PREFERENCES.items())
    (profile / "user.js").write_text("".join(lines))
    program = [_program("firefox-esr", "firefox"), "--headless", "--marionette", "--no-remote"]
    port_file = profile / "MarionetteActivePort"

    def receive():
        size = b"".join(iter(lambda: stream.read(1) or b":", b":"))
        return json.loads(stream.read(int(size)))

    def command(name, **arguments):
        message = json.dumps([0, 0, f"WebDriver:{name}", arguments]).encode()
        link.sendall(b"%d:%s" % (len(message), message))
        _, _, error, result = receive()
        assert error is None, error
        return result.get("value")

    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([*program, "--profile", profile], **quiet) as process:
        try:
            port = int(wait_until(lambda: port_file.exists() and port_file.read_text()))
            with (
                socket.create_connection(("127.0.0.1", port), PATIENCE) as link,
                link.makefile("rb") as stream,
            ):
                receive()
                command("NewSession")
                yield command
        finally:
            process.terminate()
