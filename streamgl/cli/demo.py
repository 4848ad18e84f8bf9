"""`streamgl demo`: track a simulated sensor network through a rewiring."""

import math
from pathlib import Path

import click

NODES, SAMPLES, CHANGE, FRACTION, HALF_LIFE = 100, 2400, 800, 0.3, 200
LOOK_EVERY, PRINT_EVERY = 20, 100
_BAR_WIDTH = 40


@click.command("demo")
@click.option(
    "--report",
    "path",
    type=click.Path(path_type=Path),
    metavar="FILE.html",
    help="Write a replay of the run.",
)
@click.option("--seed", type=click.IntRange(0), default=0, help="Try another network.")
def command(path: Path | None, seed: int) -> None:
    """Track a simulated sensor network that rewires."""
    from streamgl.learner import GraphLearner
    from streamgl.report import Report
    from streamgl.simulations import Rewire, Scenario, edge_scores, geometric, recovery_time

    network = geometric(NODES, seed=seed).named(f"s{index:02}" for index in range(NODES))
    scenario = Scenario(network, [Rewire(CHANGE, FRACTION)], SAMPLES, seed=seed)
    report = Report(path, "streamgl demo", network.coordinates) if path else None
    learner = GraphLearner(half_life=HALF_LIFE)

    click.echo(f"Learning the links among {NODES} simulated sensors from their readings alone.")
    click.echo(
        f"F1 is 1 when the learned links are exactly the true ones. The half-life is {HALF_LIFE} samples.\n"
    )
    table, scores, worst_bound = scenario.table(), {}, 0.0
    for stop in range(LOOK_EVERY, SAMPLES + 1, LOOK_EVERY):
        block = table[stop - LOOK_EVERY : stop]
        if report:
            report.learn(learner, block, nodes=scenario.nodes)
        else:
            learner.learn_many(block, nodes=scenario.nodes)
        graph = learner.graph
        scores[stop] = edge_scores(graph, scenario.graph_at(stop - 1)).f1
        worst_bound = max(worst_bound, graph.error_bound)
        if report:
            report.measure("F1 against the true graph", scores[stop])
        if stop == LOOK_EVERY:
            click.echo("samples  edges    F1")
        if stop % PRINT_EVERY == 0 or stop in (LOOK_EVERY, CHANGE + LOOK_EVERY):
            click.echo(
                f"{stop:7}  {graph.n_edges:5}  {scores[stop]:.2f}  {'#' * round(_BAR_WIDTH * scores[stop])}"
            )
        if stop == CHANGE:
            click.secho(f"--- {FRACTION:.0%} of the links move ---", bold=True)

    before, lowest = scores[CHANGE], min(score for stop, score in scores.items() if stop > CHANGE)
    click.echo(
        f"\nF1 was {before:.2f}, fell to {lowest:.2f} at the change, and ended at {scores[SAMPLES]:.2f}."
    )
    recovery = recovery_time(scores, scores.values(), CHANGE, 0.9 * before)
    if math.isfinite(recovery):
        click.echo(f"It regained 90% of its former value in {recovery} samples.")
    click.echo(f"Every graph was proven to be within {worst_bound:.2%} of the exact optimum.")
    click.echo(
        f"Replay it in a browser: {report.save().resolve()}"
        if report
        else "To watch it, add --report demo.html"
    )
