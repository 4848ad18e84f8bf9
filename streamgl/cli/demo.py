"""`streamgl demo`: track a simulated sensor network through a fault and a rewiring."""

import math
import signal
import threading
import time
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from streamgl.cli.serve import Serve, serve_options

if TYPE_CHECKING:
    from streamgl.monitor import Event
    from streamgl.report import Report
    from streamgl.simulations import Network

NODES, SAMPLES = 100, 1400
CHANGE, FRACTION = 800, 0.3
FAULTY, FAULT_START, FAULT_LENGTH = "s42", 500, 80
LOOK_EVERY, PRINT_EVERY = 20, 100
LIVE_HEAD_START, LIVE_PAUSE = 640, 0.1  # samples learned at once; then seconds between samples
_BAR_WIDTH, _NAMES_SHOWN = 40, 5
_PLOT = {
    FAULT_START: f"sensor {FAULTY} reads too high for {FAULT_LENGTH} samples",
    CHANGE: f"the network is rewired: {FRACTION:.0%} of the sensors swap neighbours",
}


@click.command("demo")
@click.option(
    "--report", "path", type=click.Path(path_type=Path), metavar="FILE.html", help="Write a replay."
)
@click.option("--seed", type=click.IntRange(0), default=0, help="Try another network.")
@serve_options
def command(path: Path | None, seed: int, serve: Serve) -> None:
    """Track a simulated sensor network that rewires. With --serve it runs live, until Ctrl-C."""
    from streamgl.report import Report
    from streamgl.simulations import geometric

    network = geometric(NODES, seed=seed).named(f"s{index:02}" for index in range(NODES))
    report = Report(path, "demo", network.coordinates) if path else None
    if serve.port is None:
        _narrate(network, seed, report)
    else:
        _run_live(network, seed, report, serve)
    if report:
        click.echo(f"Replay it in a browser: {report.save().resolve()}")
    elif serve.port is None:
        click.echo("To watch it live in a browser, add --serve 8000; for a replay, --report demo.html")


def _run_live(network: "Network", seed: int, report: "Report | None", serve: Serve) -> None:
    """A sample for each simulated minute, with alarms standing from the start for the operator to act on."""
    import numpy as np

    from streamgl.connectors.blocks import Samples
    from streamgl.connectors.pipeline import Pipeline
    from streamgl.monitor import Event, Monitor, Sensor
    from streamgl.simulations import Fault, Relocate, Scenario

    faults = [
        Fault("bias", "s17", 380, 90, size=4),
        Fault("bias", FAULTY, FAULT_START, 3000, size=4),
        Fault("gap", "s07", 540, 1200),
        *(Fault("noise", f"s{29 * n % NODES:02}", 1300 + 500 * n, 150, size=4) for n in range(1, NODES)),
    ]
    scenario = Scenario(network, [Relocate(CHANGE, FRACTION)], correlation=0.7, faults=faults, seed=seed)
    sensors = {str(node): Sensor(x=x, y=y) for node, (x, y) in (network.coordinates or {}).items()}
    pipeline, start = Pipeline(Monitor()), 60 * (time.time() // 60 - LIVE_HEAD_START)
    pipeline.observers += [report] if report else []
    stopping = threading.Event()
    for number in signal.SIGINT, signal.SIGTERM:
        previous = signal.signal(number, lambda *_: stopping.set())
        click.get_current_context().call_on_close(partial(signal.signal, number, previous))
    with serve.open("demo", sensors) as console:
        assert console is not None
        console.watch("", pipeline)
        click.echo(f"{NODES} simulated sensors: some fail, and the network rewires. Ctrl-C stops it.")
        for sample, row in enumerate(row for block in scenario.blocks() for row in block.values):
            if stopping.is_set():
                return
            results = [*pipeline.feed(Samples(scenario.nodes, row[None], np.array([start + 60 * sample])))]
            if pipeline.has_actions:
                with pipeline.acting() as events:
                    results += events
            for event in results:
                assert isinstance(event, Event)  # no graphs were asked for
                _announce(event)
            time.sleep(LIVE_PAUSE * (sample >= LIVE_HEAD_START))


def _narrate(network: "Network", seed: int, report: "Report | None") -> None:
    from streamgl.monitor import Monitor
    from streamgl.simulations import Fault, Relocate, Scenario, edge_scores

    fault = Fault("bias", FAULTY, FAULT_START, FAULT_LENGTH, size=3)
    scenario = Scenario(network, [Relocate(CHANGE, FRACTION)], SAMPLES, faults=[fault], seed=seed)
    monitor, table = Monitor(), scenario.table()

    click.echo(f"Learning the links among {NODES} simulated sensors from their readings alone.")
    click.echo("F1 is 1 when the learned links are exactly the true ones.\n")
    scores, worst_bound = {}, 0.0
    for stop in range(LOOK_EVERY, SAMPLES + 1, LOOK_EVERY):
        block, nodes = table[stop - LOOK_EVERY : stop], scenario.nodes
        events = (
            report.learn(monitor, block, nodes=nodes) if report else monitor.learn_many(block, nodes=nodes)
        )
        graph = monitor.graph
        score = scores[stop] = edge_scores(graph, scenario.graph_at(stop - 1)).f1
        worst_bound = max(worst_bound, graph.error_bound)
        if report:
            report.measure("F1 against the true graph", score)
        if stop == LOOK_EVERY:  # only now, so that any word of compiling comes above the table
            click.echo("samples  links    F1")
        for event in events:
            _announce(event)
        if stop % PRINT_EVERY == 0 or 0 < stop - CHANGE < PRINT_EVERY:  # more often just after the change
            click.echo(f"{stop:7}  {graph.n_edges:5}  {score:.2f}  {'#' * round(_BAR_WIDTH * score)}")
        if stop in _PLOT:
            click.secho(f"--- {_PLOT[stop]} ---", bold=True)

    _summarise(scores)
    click.echo(f"Each of these graphs was proven to be within {worst_bound:.2%} of the exact optimum.")


def _announce(event: "Event") -> None:
    names = ", ".join(map(str, event.nodes[:_NAMES_SHOWN])) + ", ..." * (len(event.nodes) > _NAMES_SHOWN)
    click.secho(f"{event.n_samples:7}  {event.type}: {names}", fg="yellow")


def _summarise(scores: dict[int, float]) -> None:
    from streamgl.simulations import recovery_time

    before, lowest = scores[CHANGE], min(score for stop, score in scores.items() if stop > CHANGE)
    click.echo(
        f"\nF1 was {before:.2f}, fell to {lowest:.2f} at the change, and ended at {scores[SAMPLES]:.2f}."
    )
    recovery = recovery_time(scores, scores.values(), CHANGE, 0.9 * before)
    if math.isfinite(recovery):
        click.echo(f"It regained 90% of its former value in {recovery} samples.")
