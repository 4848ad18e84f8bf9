"""streamgl inspect"""

import click

from streamgl.cli.input_options import dialect_options, layout_options
from streamgl.cli.terminal import say
from streamgl.connectors.layout import Dialect, Layout


@click.command("inspect")
@click.argument(
    "files", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, allow_dash=True)
)
@layout_options
@dialect_options
def command(files: tuple[str, ...], layout: Layout, dialect: Dialect) -> None:
    """Show how files are read, and learn nothing.

    It gives every column's role, the span of time, and each sensor's readings, gaps and markers. It takes the
    flags for input that `track` takes, and refuses what that would.
    """
    from streamgl.connectors.files import FileSource
    from streamgl.connectors.files.inspection import Inspection
    from streamgl.connectors.notes import Notes

    remarks: list[str] = []
    source = FileSource(files, layout, dialect, Notes(remarks.append, say))
    inspection = Inspection()
    try:
        for piece in source.pieces():
            inspection.add(piece.block)
    finally:  # the roles explain a refusal too
        click.echo("\n".join(inspection.lines(source.roles, remarks)))
    source.notes.sum_up()
