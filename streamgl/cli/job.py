"""The options of the commands that read files, `track` and `monitor`."""

from dataclasses import dataclass
from pathlib import Path

import click

from streamgl.cli.input_options import dialect_options, layout_options
from streamgl.cli.options import Command, option_group
from streamgl.connectors.layout import Dialect, Layout

_FILE = click.Path(dir_okay=False, path_type=Path)


@dataclass(frozen=True)
class Job:
    """What to read, and where the results go."""

    files: tuple[str, ...]
    layout: Layout
    dialect: Dialect
    state: Path | None = None
    report: Path | None = None
    quiet: bool = False

    def __post_init__(self) -> None:
        inputs = [Path(path).resolve() for path in (*self.files, self.state) if path]
        if self.report is not None and self.report.resolve() in inputs:
            raise click.UsageError(f"--report would overwrite {self.report}, which this run reads.")


_run_options = option_group(
    "job",
    Job,
    click.Argument(
        ["files"], nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, allow_dash=True)
    ),
    click.Option(["--state"], type=_FILE, help="Resume from this checkpoint, and keep it current."),
    click.Option(["--report"], type=_FILE, help="Write an HTML report here."),
    click.Option(["--quiet", "-q"], is_flag=True, help="Say nothing but warnings and errors."),
    absorbs=("layout", "dialect"),
)


def job_options(command: Command) -> Command:
    """Add the files and the options for reading them, and pass them to the command as `job`."""
    return layout_options(dialect_options(_run_options(command)))
