"""streamgl clean"""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from streamgl.cli.input_options import dialect_options, layout_options
from streamgl.cli.recipe_options import recipe_options
from streamgl.connectors.layout import Dialect, Layout

if TYPE_CHECKING:
    from streamgl.connectors.pipeline import Recipe


@click.command("clean")
@click.argument(
    "files", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, allow_dash=True)
)
@click.option(
    "--output",
    "-o",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    help="Write here: Parquet if the name ends in .parquet, or else CSV.  [default: standard output]",
)
@click.option("--flags", is_flag=True, help="Add a column NAME_filled for each sensor: 1 for an estimate.")
@click.option("--errors", is_flag=True, help="Add a column NAME_error for each sensor: the standard error.")
@click.option(
    "--replace-alarms", is_flag=True, help="Also replace the readings that `monitor` holds under an alarm."
)
@click.option("--quiet", "-q", is_flag=True, help="Say nothing but warnings and errors.")
@layout_options
@dialect_options
@recipe_options(monitor=False, gives_graphs=False)
def command(
    files: tuple[str, ...],
    output: Path | None,
    flags: bool,
    errors: bool,
    replace_alarms: bool,
    quiet: bool,
    layout: Layout,
    dialect: Dialect,
    recipe: "Recipe",
) -> None:
    """Print the readings in files or a pipe as one table, with every gap filled.

    Good readings are kept. Gaps, markers such as -9999 and wild readings are replaced by estimates, from the
    other sensors and from the samples before and after. FILES are read as `track` reads them.

    \b
    streamgl clean readings.csv --flags > clean.csv
    streamgl clean logs/*.csv --node station --interval 1h -o clean.parquet
    """
    from streamgl.cli.clean_run import Wanted, run

    if output and output.exists() and any(name != "-" and output.samefile(name) for name in files):
        raise click.UsageError(f"--output would overwrite {output}, which this run reads.")
    run(files, layout, dialect, recipe, Wanted(output, flags, errors, replace_alarms, quiet))
