"""The report and the notebook figure, in headless Chromium."""

from datetime import UTC, datetime

import numpy as np
import pytest

from streamgl import Event, Graph, GraphLearner, Monitor
from streamgl.report import Report
from streamgl.simulations import Scenario, grid

HOSTILE = [
    "</script><script>alert(1)</script>",
    '<img src=x onerror="alert(2)">',
    "<a href='https://example.invalid'>link</a><br><b>bold</b>",
    "&lt; $x^2$ %{x} ${title} <!-- é",
]
NAMES = [*HOSTILE, *(f"s{index}" for index in range(len(HOSTILE), 25))]
POSITIONS = {name: divmod(index, 5) for index, name in enumerate(NAMES)}
FAULTY, SILENT = 1, 12
START = datetime(2026, 3, 1, tzinfo=UTC).timestamp()


@pytest.fixture(scope="module")
def table():
    table = 1e9 + Scenario(grid(5, 5), seed=1).table(500)
    table[300:360, FAULTY] += 6
    table[400:, SILENT] = np.nan
    return table


@pytest.fixture(scope="module")
def page(open_page, tmp_path_factory, table):
    """500 samples, so that frame i is sample i + 1."""
    report = Report(tmp_path_factory.mktemp("report") / "run.html", HOSTILE[0], POSITIONS)
    report.learn(Monitor(), table, START + 60 * np.arange(len(table)), NAMES)
    report.add_events([Event("topology_change", tuple(HOSTILE), 500, None, {HOSTILE[2]: HOSTILE[1]})])
    report.measure(HOSTILE[2], 0.5)
    page = open_page(report.save())
    yield page
    assert page.faults == []
    page.close()


def go_to(page, frame):
    page.locator("#slider").fill(str(frame))


def trace(page, plot, name):
    return page.evaluate(
        "([id, name]) => document.getElementById(id).data.find(t => t.name === name)", [plot, name]
    )


def drawn_edges(page, name):
    """Each edge of the shapes of that name, as the set of the names at its ends."""
    shapes = page.evaluate("document.getElementById('network').layout.shapes")
    at = {f"{x},{y}": node for node, (x, y) in POSITIONS.items()}
    path = "".join(shape["path"] for shape in shapes if shape["name"] == name)
    return {frozenset(map(at.get, segment.split("L"))) for segment in path.split("M")[1:]}


def point_at(page, plot, x, y):
    """Move the mouse to a point of a plot, and return where that is."""
    place = page.locator(plot).evaluate(
        """(plot, [x, y]) => {
            const { xaxis, yaxis } = plot._fullLayout, box = plot.getBoundingClientRect();
            return [box.x + xaxis._offset + xaxis.l2p(x), box.y + yaxis._offset + yaxis.l2p(y)];
        }""",
        [x, y],
    )
    page.mouse.move(*place)
    return place


def wait_for_hover(page, text):
    page.wait_for_function(
        "text => [...document.querySelectorAll('.hovertext .line')].some(line => line.textContent === text)",
        arg=text,
    )


def test_the_slider_shows_each_graph_with_the_edges_gained_and_lost(page, table):
    monitor, graphs = Monitor(), []
    for row in table[:60]:
        monitor.learn_many(row[None], nodes=NAMES)
        graphs.append({frozenset(edge[:2]) for edge in monitor.graph.edges()})
    go_to(page, 20)
    page.select_option("#baseline", "pinned")
    go_to(page, 59)
    assert drawn_edges(page, "edges") == graphs[59]
    assert drawn_edges(page, "gained") == graphs[59] - graphs[20] != set()
    assert drawn_edges(page, "lost") == graphs[20] - graphs[59] != set()
    assert page.inner_text("#clock") == "sample 60\n2026-03-01 00:59:00 UTC"


def test_play_advances_pauses_and_stops_at_the_end(page):
    go_to(page, 0)
    page.click("#play")
    page.wait_for_function("() => document.getElementById('slider').valueAsNumber > 1")
    page.click("#play")
    assert page.inner_text("#play") == "Play"
    go_to(page, 497)
    page.click("#play")
    page.wait_for_function("() => document.getElementById('slider').value === '499'")
    assert page.inner_text("#play") == "Play"


def test_nodes_are_coloured_by_their_health_at_the_time(page):
    for frame, faulty, silent in [(200, [], []), (350, [FAULTY], []), (499, [], [SILENT])]:
        go_to(page, frame)
        assert trace(page, "network", "faulty")["customdata"] == faulty
        assert trace(page, "network", "silent")["customdata"] == silent


def test_a_click_on_a_sensor_shows_observed_against_expected(page, table):
    place = point_at(page, "#network", *POSITIONS["s7"])
    wait_for_hover(page, "s7")
    page.mouse.click(*place)
    page.wait_for_function("() => document.getElementById('sensor-name').textContent === 's7'")
    observed, expected = (
        np.array(trace(page, "sensor", name)["y"], float) for name in ("observed", "expected")
    )
    np.testing.assert_allclose(observed, table[:, 7], rtol=0, atol=1e-5)
    assert np.corrcoef(observed[100:], expected[100:])[0, 1] > 0.4


def test_a_click_on_an_event_goes_to_its_time_and_its_sensor(page):
    page.locator("#events button", has_text="fault").first.click()
    page.wait_for_function("() => document.getElementById('sensor-health').textContent === 'faulty'")
    assert page.text_content("#sensor-name") == NAMES[FAULTY]
    assert 300 <= int(page.input_value("#slider")) < 320
    assert len(trace(page, "timeline", "fault")["x"]) == 1


def test_names_stay_text(page):
    assert page.text_content("#title") == HOSTILE[0]
    assert page.title().startswith(HOSTILE[0])
    assert ", ".join(HOSTILE[:2]) in page.text_content("#events")
    assert HOSTILE[2] in page.locator("#timeline .legendtext").all_text_contents()
    for name in HOSTILE:
        point_at(page, "#network", *POSITIONS[name])
        wait_for_hover(page, name)
        page.fill("#search", name)
        page.press("#search", "Enter")
        assert page.text_content("#sensor-name") == name
    assert page.locator("body a, body img, body b").count() == 0


def test_a_run_of_one_sample_and_no_monitor_still_draws(open_page, tmp_path):
    report = Report(tmp_path / "run.html", positions={"elsewhere": (0, 0)})
    report.learn(GraphLearner(), [[1.0, np.nan]])
    page = open_page(report.save())
    assert page.locator("#network .point").count() == 3  # both nodes, and the ring round the chosen one
    assert "None of the positions" in page.inner_text("#notes")
    assert page.faults == []
    page.close()


def test_the_notebook_figure_keeps_names_as_text(open_page, tmp_path):
    figure = Graph.from_edges([(HOSTILE[0], name, 1.0) for name in HOSTILE[1:]]).plot()
    figure.write_html(tmp_path / "figure.html")
    page = open_page(tmp_path / "figure.html", ready=".textpoint")
    assert page.locator(".textpoint").all_text_contents() == HOSTILE
    assert page.faults == []
    page.close()
