"""Regenerate an experiment: its table on standard output, and its figure in a folder."""

from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import click

from streamgl.errors import StreamglError

_NAMES = ("convergence", "tracking", "warm-start", "real-networks")
_FOLDER = click.Path(file_okay=False, path_type=Path)


@click.command(help=__doc__)
@click.argument("name", type=click.Choice(_NAMES))
@click.option("--data", type=_FOLDER, envvar="STREAMGL_DATA", show_envvar=True, help="The public data sets.")
@click.option("--figures", type=_FOLDER, default="docs/figures", show_default=True, help="Where to draw.")
def main(name: str, data: Path | None, figures: Path) -> None:
    if not (find_spec("matplotlib") and find_spec("sklearn")):
        raise click.ClickException("the experiments need more packages: pip install 'streamgl[experiments]'")
    from threadpoolctl import threadpool_limits

    experiment = import_module(f"streamgl.simulations.experiments.{name.replace('-', '_')}")
    try:
        with threadpool_limits(1):
            figure = experiment.run(data)
        figures.mkdir(parents=True, exist_ok=True)
        figure.savefig(figures / f"{name}.png", dpi=90)
    except (StreamglError, OSError) as error:
        raise click.ClickException(str(error)) from error
    click.echo(f"Drew {figures / name}.png", err=True)


if __name__ == "__main__":
    main()
