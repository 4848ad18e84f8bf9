"""What the console costs a monitor, and how quickly its page answers.

    python -m benchmarks.console [throughput] [page]

For throughput, another process asks what ten pages ask, as often, each for a sensor of its own: ten browsers
would take the cores. The page is timed in Chromium.
"""

import http.client
import itertools
import multiprocessing
import statistics
import sys
import threading
import time
from urllib.parse import urlsplit

import numpy as np
import orjson

from benchmarks.common import duration, print_header, print_row, seconds
from streamgl import Monitor
from streamgl.connectors.blocks import Samples
from streamgl.connectors.pipeline import Pipeline
from streamgl.console import Console, serving
from streamgl.simulations import Scenario, geometric

PAGES, POLL_SECONDS = 10, 0.5
ROUNDS, ROUND_SECONDS = 5, 1.0
CASES = [(30, 1, 40_000), (30, 256, 40_000), (300, 256, 10_000)]  # sensors, samples a block, samples untimed


class Stream:
    """Feeds a monitor one stretch of a simulated network, over and over."""

    def __init__(self, n_nodes: int, n_samples: int = 2048) -> None:
        self.pipeline = Pipeline(Monitor())
        self._nodes = tuple(map(str, range(n_nodes)))
        self._table = Scenario(geometric(n_nodes, seed=0)).table(n_samples)

    def feed(self, count: int) -> None:
        numbers = self.pipeline.model.n_samples + np.arange(count)
        list(
            self.pipeline.feed(Samples(self._nodes, self._table[numbers % len(self._table)], 1.7e9 + numbers))
        )

    def rate(self, block: int) -> float:
        before, started = self.pipeline.model.n_samples, time.perf_counter()
        while (elapsed := time.perf_counter() - started) < ROUND_SECONDS:
            self.feed(block)
        return (self.pipeline.model.n_samples - before) / elapsed


def ask_as_pages(address, is_open):
    def page(number):
        def get(path):
            link.request("GET", f"/api/{path}")
            return link.getresponse().read()

        seen, link = {}, http.client.HTTPConnection(urlsplit(address).netloc)
        for turn in itertools.count():
            if not is_open.is_set():
                link.close()
                is_open.wait()
                time.sleep(POLL_SECONDS * number / PAGES)
            due = time.monotonic() + POLL_SECONDS
            latest = {"history": orjson.loads(get("overview"))["history_revision"], "networks": turn // 6}
            latest |= dict.fromkeys(["graph", f"sensor?node={number}"], turn // 2)
            for path in (path for path in latest if latest[path] != seen.get(path)):
                get(path)
            seen = latest
            time.sleep(max(due - time.monotonic(), 0))

    for number in range(PAGES):
        threading.Thread(target=page, args=(number,)).start()
    threading.Event().wait()


def throughput() -> None:
    print_header(
        "sensors", "samples a block", "samples a second", "cost of `--serve`", "further cost of ten pages"
    )
    context = multiprocessing.get_context("spawn")
    for n_nodes, block, head_start in CASES:
        console, is_open = Console(), context.Event()
        plain, unwatched, watched = streams = [Stream(n_nodes) for _ in range(3)]
        Console().watch("", unwatched.pipeline)
        console.watch("", watched.pipeline)
        for stream in streams:
            stream.feed(head_start)
        with serving(console, 0) as address:
            pages = context.Process(target=ask_as_pages, args=(address, is_open))
            pages.start()
            rates = []
            for _ in range(1 + ROUNDS):
                alone = plain.rate(block), unwatched.rate(block)
                is_open.set()
                rates.append((*alone, watched.rate(block)))
                is_open.clear()
            pages.kill()
        serve, pages = (statistics.median(1 - r[i + 1] / r[i] for r in rates[1:]) for i in (0, 1))
        print_row(
            n_nodes, block, f"{statistics.median(r[0] for r in rates):,.0f}", f"{serve:.0%}", f"{pages:.0%}"
        )


def page() -> None:
    from tests.support.browsers import chromium

    # From an action to the frame after the one that shows it.
    timed = """async (action) => {
        const started = performance.now(), frame = () => new Promise(requestAnimationFrame);
        const search = document.getElementById("search"), rows = document.querySelectorAll("#list tbody tr");
        const left = { key: "ArrowLeft", bubbles: true };
        if (action === "search") Object.assign(search, { value: search.value ? "" : "1" }).oninput();
        if (action === "sensor") rows[Math.floor(started) % rows.length].click();
        if (action === "time") rows[0].dispatchEvent(new KeyboardEvent("keydown", left));
        do await frame(); while (document.body.ariaBusy === "true");
        await frame();
        return (performance.now() - started) / 1000;
    }"""
    print_header("sensors", "open", "sample to screen, worst", "search", "choose a sensor", "move in time")
    with chromium() as open_page:
        for n_nodes in 30, 5000:
            console, stream = Console(), Stream(n_nodes, 256)
            console.watch("", stream.pipeline)
            stream.feed(200)
            with serving(console, 0) as address:
                started = time.perf_counter()
                tab = open_page(address, ready="#sensor-name")
                opening, delays = time.perf_counter() - started, []
                for sample in range(201, 209):
                    time.sleep(0.13 * (sample % 4))
                    shown = f"() => document.getElementById('facts').textContent.includes('{sample} samples')"
                    delays.append(seconds(lambda: (stream.feed(1), tab.wait_for_function(shown))))  # noqa: B023
                actions = (
                    [tab.evaluate(timed, action) for _ in range(6)] for action in ("search", "sensor", "time")
                )
                print_row(n_nodes, *map(duration, (opening, max(delays), *map(statistics.median, actions))))
                tab.close()


if __name__ == "__main__":
    for part in sys.argv[1:] or ["throughput", "page"]:
        {"throughput": throughput, "page": page}[part]()
