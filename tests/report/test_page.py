"""The offline page and the notebook figure, in real browsers."""

import csv
import re
from types import SimpleNamespace

import numpy as np
import pytest
from click.testing import CliRunner
from playwright.sync_api import expect

from streamgl import Event, Graph, GraphLearner, Monitor
from streamgl.cli import demo, main
from streamgl.connectors.blocks import Samples
from streamgl.monitor import Sensor
from streamgl.report import Report
from streamgl.simulations import Relocate, Scenario, geometric, grid
from tests.support.browsers import READY, firefox
from tests.support.plant import BRIEFLY_FAULTY, FAULTY, HOSTILE, NAMES, SILENT, readings, times
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow

OUTAGE = slice(200, 230)  # of s7 alone
LOST_ROWS = 100  # from this row on, the times are an hour later


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    table, stamps = readings(), times()
    table[OUTAGE, 7] = np.nan
    stamps[LOST_ROWS:] += 3600
    positions = {name: divmod(index, 5) for index, name in enumerate(NAMES)}
    positions["s24"] = positions[FAULTY]
    sensors = {"s9": Sensor(label="Chaudière nord"), "s10": Sensor(label=HOSTILE[1])}
    report = Report(tmp_path_factory.mktemp("report") / "run.html", HOSTILE[0], positions, sensors)
    monitor = Monitor()
    events = report.learn(monitor, table, stamps, NAMES)
    report.add_events([Event("network_recovered", tuple(HOSTILE), 900, stamps[-1], {HOSTILE[2]: HOSTILE[1]})])
    report.measure(HOSTILE[2], 0.5)
    return SimpleNamespace(address=report.save().as_uri(), table=table, monitor=monitor, events=events)


@pytest.fixture(scope="module")
def tab(open_page, run):
    return open_page(run.address, offline=True)


@pytest.fixture
def page(tab):
    yield tab
    assert tab.faults == []
    tab.reload()
    settle(tab)


def settle(page):
    page.wait_for_selector(READY, state="attached")


def choose(page, text):
    page.fill("#search", text)
    settle(page)
    page.press("#search", "Enter")
    settle(page)


def rows(page, selector):
    """The text in each cell of each row."""
    settle(page)
    return page.locator(selector).evaluate_all(
        "rows => rows.map(r => [...r.children].map(c => c.textContent))"
    )


def middle(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def hover_at_cursor(page):
    page.mouse.move(*middle(page.locator("#chart line.fine")))
    return page.inner_text("#tip")


def test_it_opens_on_standing_alarms_and_ranks_sensors_by_their_time_in_alarm(page, run):
    raised = next(event for event in run.events if event.nodes == (FAULTY,))
    hours, minutes = divmod(900 - raised.n_samples, 60)
    assert page.inner_text("#verdict") == "2 alarms standing"
    assert page.locator(".alarm strong").all_inner_texts() == [f"{FAULTY} ", f"{SILENT} "]
    assert page.inner_text("#sensor-name") == FAULTY
    table = rows(page, "#list tbody tr")
    assert [row[0] for row in table[:3]] == [FAULTY, SILENT, BRIEFLY_FAULTY]
    assert table[0][1:3] == [f"{hours} h {minutes} min", "1"]


def test_the_list_sorts_filters_and_exports_what_it_shows(page):
    page.select_option("#filter", "standing")
    page.click("th >> text=Sensor")
    page.click("th >> text=Sensor")
    assert [row[0] for row in rows(page, "#list tbody tr")] == [SILENT, FAULTY]
    with page.expect_download() as download:
        page.click("#export")
    exported = list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines()))
    assert [(row["node"], row["alarm"]) for row in exported] == [
        (SILENT, "sensor_silent"),
        (FAULTY, "sensor_fault"),
    ]


def test_search_takes_labels_and_parts_of_names_or_says_no_match(page):
    choose(page, "NORD chaudiere")
    assert page.inner_text("#sensor-name") == "Chaudière nord s9"
    page.fill("#search", "s2")
    assert sorted(row[0] for row in rows(page, "#list tbody tr")) == ["s20", "s21", "s22", "s23", "s24"]
    choose(page, "Dinard")
    assert page.inner_text("#list") == "No match for “Dinard”."


@pytest.mark.parametrize("kind", ["Graph", "Links"])
def test_a_sensor_lists_its_neighbours_with_their_strengths(page, run, kind):
    choose(page, "s18")
    page.click(f"#kinds >> text={kind}")
    wanted = getattr(run.monitor.learner, kind.lower()).neighbors("s18")
    shown = {name: float(weight) for name, weight in rows(page, "#neighbours .row")}
    assert shown == pytest.approx(wanted, abs=0.006)
    assert list(shown.values()) == sorted(shown.values(), key=abs, reverse=True) != []


def test_a_click_on_a_red_dot_takes_that_sensor_and_not_the_one_beneath(page):
    dot = middle(page.locator("#ring"))
    choose(page, "s6")
    page.mouse.click(*dot)
    expect(page.locator("#sensor-name")).to_have_text(FAULTY)
    red, green, _, _ = page.locator("#map canvas").evaluate(
        """(canvas, [x, y]) => {
            const box = canvas.getBoundingClientRect();
            return [...canvas.getContext("2d").getImageData(x - box.x, y - box.y, 1, 1).data];
        }""",
        dot,
    )
    assert red > 200 > 60 > green


def test_readings_show_at_their_true_times_and_gaps_as_gaps(page, run):
    choose(page, "s7")
    runs = page.locator("#chart path.observed").first.get_attribute("d").split("M")[1:]
    assert [part.count("L") + 1 for part in runs] == [LOST_ROWS, OUTAGE.start - LOST_ROWS, 900 - OUTAGE.stop]
    (before, _), (after, _) = (
        map(float, point.split(",")) for point in (runs[1].split("L")[-1], runs[2].split("L")[0])
    )
    box = page.locator("#chart").bounding_box()
    page.mouse.move(box["x"] + (before + after) / 2, box["y"] + 50)
    assert re.match(r"2026-03-01 04:3\d.*\nno reading", page.inner_text("#tip"))
    page.locator("#chart").focus()
    for _ in range(3):
        page.keyboard.press(",")
    page.click("[aria-label='Zoom in on the readings']")
    settle(page)
    assert hover_at_cursor(page).startswith(f"2026-03-01 15:56\nread {run.table[896, 7]}\nexpected ")
    assert page.locator("#chart path.band").get_attribute("d")


def test_an_event_shows_its_own_row_and_the_state_that_it_names(page, run):
    page.click("#tabs >> text=Events")
    page.fill("#search", BRIEFLY_FAULTY)
    for name, state in ("Faulty", "Faulty"), ("Recovered", "No alarm"):
        page.click(f".event:has-text('{name}')")
        settle(page)
        assert page.inner_text(".event[aria-current=true]").startswith(f"{name} {BRIEFLY_FAULTY}")
        assert (page.inner_text("#sensor-name"), page.inner_text("#sensor-state")) == (BRIEFLY_FAULTY, state)
    raised, ended = (event.n_samples for event in run.events if event.nodes == (BRIEFLY_FAULTY,))
    assert page.inner_text("#clock").endswith(f"sample {ended}")
    page.mouse.move(*middle(page.locator("#chart .shade.fault")))
    assert re.fullmatch(r"2026-03-01 08:\d\d\n.*\n.*\nFaulty for .* (min|h)", page.inner_text("#tip"))
    assert raised < ended


def test_time_moves_by_keyboard_from_anywhere(page):
    page.keyboard.press("Tab")
    assert page.evaluate("document.activeElement.id") == "play"
    places = ["#play", "#search", "#filter", "#list tbody tr", "#chart", "#pin"]
    for steps, place in enumerate(places, 1):
        page.locator(place).first.focus()
        page.keyboard.press("ArrowLeft")
        expect(page.locator("#timeline")).to_have_attribute("aria-valuenow", str(900 - 4 * steps))
    page.keyboard.press("p")
    expect(page.locator("#now")).to_have_attribute("aria-pressed", "true")
    assert page.inner_text("#play") == "Play"
    for key in "/", "ArrowDown", "ArrowDown":
        page.keyboard.press(key)
    expect(page.locator("#sensor-name")).to_have_text(SILENT)
    assert page.locator("#list [tabindex='0']").count() == 1


def test_a_pin_is_shown_and_a_steady_network_changes_only_by_noise(page):
    page.locator("#timeline").press("Home")
    for _ in range(7):
        page.keyboard.press("Shift+ArrowRight")
    page.keyboard.press("c")
    for _ in range(2):
        page.keyboard.press("Shift+ArrowRight")
    settle(page)
    assert page.inner_text("#pin") == "Pinned at 2026-03-01 05:43 ×"  # noqa: RUF001
    assert page.locator("#timeline line.pin").count() == 1
    assert page.inner_text("#compared") == "0 gained, 0 lost\nfrom 2026-03-01 05:43 to 2026-03-01 07:03"
    assert rows(page, "#noise .row")
    page.mouse.move(*middle(page.locator("#timeline")))
    assert page.inner_text("#tip").startswith("2026-03-01 0")


def test_names_stay_text_on_the_page_and_in_the_export(page):
    assert page.text_content("#title") == HOSTILE[0]
    assert page.title().startswith(HOSTILE[0])
    assert HOSTILE[2] in page.text_content("#timeline-keys")
    with page.expect_download() as download:
        page.click("#export")
    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        exported = {row["node"] for row in csv.DictReader(file)}
    assert exported == {f"'{name}" if name.startswith("=") else name for name in NAMES}
    for name in HOSTILE:
        page.locator("#list tbody tr").filter(has_text=name).first.click()
        settle(page)
        assert page.text_content("#sensor-name") == name
        page.mouse.move(*middle(page.locator("#ring")))
        assert page.text_content("#tip").startswith(name)
    page.click("#tabs >> text=Events")
    expect(page.locator("#list")).to_contain_text(f"{HOSTILE[2]} {HOSTILE[1]}")
    assert page.locator("body a, body img, body b").count() == 0


def test_at_375_pixels_names_are_whole_and_a_swipe_over_the_map_scrolls(open_page, run):
    page = open_page(run.address, width=375, has_touch=True, is_mobile=True)
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    clipped = "all => all.filter(e => e.scrollWidth > e.clientWidth + 1).length"
    assert page.locator("td, h1, h2, .alarm").evaluate_all(clipped) == 0
    assert page.locator("#timeline").bounding_box()["width"] > 340
    page.locator("#list tbody tr", has_text=SILENT).tap()
    expect(page.locator("#sensor-name")).to_have_text(SILENT)
    expect(page.locator("#chart")).to_be_in_viewport(ratio=1)
    page.locator("#map").scroll_into_view_if_needed()
    (x, y), before = middle(page.locator("#map")), page.evaluate("scrollY")
    touch = page.context.new_cdp_session(page)
    for step, kind in enumerate(["touchStart", *["touchMove"] * 5]):
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": x, "y": y + 30 * step}]})
    touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    wait_until(lambda: page.evaluate("scrollY") < before - 50)
    assert page.faults == []
    page.close()


def test_the_demos_rewiring_lists_the_links_that_it_added_and_removed(open_page, tmp_path):
    assert CliRunner().invoke(main, ["demo", "--report", tmp_path / "demo.html"]).exit_code == 0
    page = open_page((tmp_path / "demo.html").as_uri())
    page.click("#changes >> text=Rewired")
    network = geometric(demo.NODES, seed=0).named(f"s{index:02}" for index in range(demo.NODES))
    scenario = Scenario(network, [Relocate(demo.CHANGE, demo.FRACTION)], demo.SAMPLES)
    before, after = (
        {frozenset(edge[:2]) for edge in scenario.graph_at(at).edges()} for at in (0, demo.CHANGE)
    )
    for sign, truth in ("gained", after - before), ("lost", before - after):
        listed = {frozenset(re.findall(r"s\d+", pair)) for pair, _ in rows(page, f"#{sign} .row")}
        assert len(listed & truth) > max(0.9 * len(listed), 0.7 * len(truth))
    assert page.faults == []
    page.close()


def test_without_a_monitor_nothing_is_called_healthy(open_page, tmp_path):
    report, table = Report(tmp_path / "run.html"), readings(100)
    table[:, 0] = 5
    report.learn(GraphLearner(), table)
    page = open_page(report.save().as_uri())
    assert page.inner_text("#sensor-name") == "0"
    assert page.inner_text("#sensor-state") == page.inner_text("#verdict") == "Not monitored"
    assert not re.search("healthy|no alarm", page.inner_text("body"), re.IGNORECASE)
    assert page.faults == []
    page.close()


@pytest.mark.parametrize(
    ("table", "words"), [(np.empty((0, 2)), "no samples"), ([[1, np.nan]], "None of the pos")]
)
def test_a_run_of_one_sample_or_none_still_draws(open_page, tmp_path, table, words):
    report = Report(tmp_path / "run.html", positions={"elsewhere": (0, 0)})
    report.learn(Monitor(), table)
    page = open_page(report.save().as_uri())
    assert words in page.inner_text("body")
    assert page.faults == []
    page.close()


def test_5000_sensors_are_all_found_but_not_all_put_on_the_page(open_page, tmp_path):
    network = grid(50, 100)
    graph, report = network.graph, Report(tmp_path / "run.html", positions=network.coordinates)
    learned = SimpleNamespace(
        nodes=graph.nodes, n_samples=2, time=None, graph=graph, links=graph, transform_one=dict
    )
    report.observe(learned, Samples(graph.nodes, np.ones((2, 5000))), [])
    page = open_page(report.save().as_uri())
    assert page.locator("body *").count() < 1000
    choose(page, "4321")
    assert sorted(name for name, _ in rows(page, "#neighbours .row")) == sorted(
        map(str, graph.neighbors(4321))
    )
    assert page.faults == []
    page.close()


def test_it_works_in_firefox(run, tmp_path):
    def evaluate(script):
        return command(
            "ExecuteScript", script=f"const $ = (s) => document.querySelector(s); return {script}", args=[]
        )

    with firefox(tmp_path) as command:
        command("Navigate", url=run.address)
        wait_until(lambda: evaluate("$('#sensor-name')?.textContent") == FAULTY)
        assert evaluate("$('#chart path.observed').getTotalLength()") > 1000
        evaluate("[$('#pin').click(), $('#list tbody tr:nth-child(2)').click()]")
        keys = [{"type": kind, "value": "\ue012"} for kind in ("keyDown", "keyUp")]  # the left arrow
        command("PerformActions", actions=[{"type": "key", "id": "keys", "actions": keys}])
        wait_until(lambda: "15:55 to 2026-03-01 15:59" in evaluate("$('#changes').textContent"))
        assert evaluate("$('#sensor-state').textContent") == "Silent"


def test_the_notebook_figure_keeps_names_as_text(open_page, tmp_path):
    Graph.from_edges([(HOSTILE[0], name, 1.0) for name in HOSTILE[1:4]]).plot().write_html(
        tmp_path / "figure.html"
    )
    page = open_page((tmp_path / "figure.html").as_uri(), ready=".textpoint")
    assert page.locator(".textpoint").all_text_contents() == HOSTILE[:4]
    assert page.faults == []
    page.close()
