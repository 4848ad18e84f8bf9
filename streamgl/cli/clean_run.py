"""The run behind `clean`: read all the samples, then fill and write them, and sum up."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from streamgl.cli.output import writing
from streamgl.cli.table_writer import Spelling, TimeColumn, as_batch, rounded, write_csv, write_parquet
from streamgl.cli.terminal import Progress, say
from streamgl.connectors.blocks import Samples
from streamgl.connectors.cleaning import LONGEST_OUTAGE, Cleaner
from streamgl.connectors.files import FileSource
from streamgl.connectors.layout import Dialect, Layout
from streamgl.connectors.notes import ABSURD, LATE, Notes, counted, listing
from streamgl.connectors.pipeline import Recipe
from streamgl.errors import InputError
from streamgl.learner import GraphLearner
from streamgl.monitor import Monitor


class Wanted(NamedTuple):
    output: Path | None
    flags: bool
    errors: bool
    replace_alarms: bool
    quiet: bool

    @property
    def is_parquet(self) -> bool:
        return self.output is not None and self.output.suffix.lower() in (".parquet", ".pq")


def run(files: tuple[str, ...], layout: Layout, dialect: Dialect, recipe: Recipe, wanted: Wanted) -> None:
    tell = (lambda _: None) if wanted.quiet else say
    learner, times = GraphLearner(**recipe.learner_arguments), TimeColumn()
    monitor = Monitor(learner, sensors=recipe.sensors) if wanted.replace_alarms else None
    cleaner, notes = Cleaner(learner, recipe.sensors or {}, monitor), Notes(tell, warn=say)
    source = FileSource(
        files, layout, dialect, notes, interval=recipe.interval, lateness=recipe.lateness, sort=True
    )

    def batches() -> Iterator[pa.RecordBatch]:
        done = 0
        for cleaned in cleaner.cleaned(wanted.errors):
            time, seconds = {}, cleaned.samples.times
            if seconds is not None:
                cells = times.cells(seconds, _spelling(source, layout), not wanted.is_parquet)
                time["time" if source.time_name is None else source.time_name] = cells
            yield as_batch(cleaned if wanted.is_parquet else rounded(cleaned), time, columns, wanted.flags)
            done += len(cleaned.samples)
            progress.show((1 + done / len(cleaner.spool)) / 2, done)

    with closing(source), closing(cleaner.spool), closing(Progress(hidden=wanted.quiet)) as progress:
        for samples in _samples(source, recipe):
            cleaner.add(samples, source.interval)
            if samples.times is not None:
                times.see(samples.times, source.interval)
            progress.show(source.progress and source.progress / 2, len(cleaner.spool))
        if not len(cleaner.spool) or not cleaner.spool.nodes:
            raise InputError(
                "the input holds no readings: it is empty, or its columns of readings hold no numbers"
            )
        columns = _columns(source, layout, cleaner.spool.nodes)
        cleaner.spool.add(Samples(columns, np.empty((0, len(columns)))))
        with writing() if wanted.output is None else wanted.output.open("wb") as file:
            (write_parquet if wanted.is_parquet else write_csv)(batches(), file)
    _sum_up(cleaner, tell)


def _samples(source: FileSource, recipe: Recipe) -> Iterator[Samples]:
    """Whole samples as they are; or with an interval, which the source may work out, one for each."""
    aligner = None
    for block in filter(None, source):
        aligner = aligner or replace(recipe, interval=source.interval).aligner()
        if aligner is not None:
            aligner.add(block.to_readings() if isinstance(block, Samples) else block)
            yield from iter(aligner.take, None)
        elif isinstance(block, Samples):
            yield block
        else:
            raise InputError("single readings need --interval, the length of time that one sample covers")
    if aligner is not None:
        aligner.close()
        yield from iter(aligner.take, None)
    source.notes.sum_up(Counter({} if aligner is None else {LATE: aligner.n_late, ABSURD: aligner.n_absurd}))


def _spelling(source: FileSource, layout: Layout) -> Spelling:
    formats = (timing.format for roles in source.roles.values() for timing in roles.timings)
    pattern = next(formats, None) or ""
    return Spelling(source.time_example or "", pattern if "%" in pattern else None, layout.timezone)


def _columns(source: FileSource, layout: Layout, nodes: tuple[Hashable, ...]) -> tuple[Hashable, ...]:
    """The sensors in the order of the input's columns, with those that never held a number, if it is wide."""
    named = [key for roles in source.roles.values() for key in roles.values([*roles.of]) if key != ""]
    return tuple(dict.fromkeys(named)) if {*nodes} <= {*named} and not layout.nodes else nodes


def _sum_up(cleaner: Cleaner, tell: Callable[[str], None]) -> None:
    for line in cleaner.findings.notes(flags=True):
        tell(line[0].upper() + line[1:])
    sizes = f"{counted(len(cleaner.spool), 'sample')}, {counted(len(cleaner.spool.nodes), 'sensor')}"
    filled = ", ".join(counted(count, kind) for kind, count in (+cleaner.counts).most_common())
    tell(f"{sizes}; filled {filled or 'nothing'}")
    if cleaner.empty:
        say(f"Warning: left empty, for want of any reading: {listing(cleaner.empty)}")
    if cleaner.n_outages:
        outages = counted(cleaner.n_outages, "outage")
        say(f"Warning: no rows were made for {outages} of over {LONGEST_OUTAGE:,} intervals")
