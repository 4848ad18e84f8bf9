import shutil

import pytest

from tests.support.prerequisites import unavailable

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
PATIENCE_MS = 120_000


@pytest.fixture(scope="package")
def browser():
    executable = next(
        filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
    )
    if executable is None:
        unavailable("the report's browser tests need Chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        # A zone far from UTC shows up any time that is read as local.
        chromium = playwright.chromium.launch(executable_path=executable, args=FLAGS, timeout=PATIENCE_MS)
        yield chromium.new_context(
            viewport={"width": 1400, "height": 860}, timezone_id="Asia/Tokyo", offline=True
        )
        chromium.close()


@pytest.fixture(scope="package")
def open_page(browser):
    """Opens a file. Its `faults` lists script errors, dialogs and requests for anything else."""

    def open_page(path, ready="body[data-ready]"):
        page = browser.new_page()
        page.faults = faults = []
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: request.url != path.as_uri() and faults.append(request.url))
        page.goto(path.as_uri())
        page.wait_for_selector(ready, state="attached")
        return page

    return open_page
