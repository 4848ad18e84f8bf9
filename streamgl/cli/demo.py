"""`streamgl demo`: track a simulated sensor network through a fault and a rewiring."""

import math
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from streamgl.monitor import Event

NODES, SAMPLES = 100, 1400
CHANGE, FRACTION = 800, 0.3
FAULTY, FAULT_START, FAULT_LENGTH = "s42", 500, 80
LOOK_EVERY, PRINT_EVERY = 20, 100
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
def command(path: Path | None, seed: int) -> None:
    """Track a simulated sensor network that rewires."""
    from streamgl.monitor import Monitor
    from streamgl.report import Report
    from streamgl.simulations import Fault, Relocate, Scenario, edge_scores, geometric

    network = geometric(NODES, seed=seed).named(f"s{index:02}" for index in range(NODES))
    fault = Fault("bias", FAULTY, FAULT_START, FAULT_LENGTH, size=3)
    scenario = Scenario(network, [Relocate(CHANGE, FRACTION)], SAMPLES, faults=[fault], seed=seed)
    report = Report(path, "demo", network.coordinates) if path else None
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
    if report:
        click.echo(f"Replay it in a browser: {report.save().resolve()}")
    else:
        click.echo("For a replay in the browser, add --report demo.html")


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
