"""One call from a source to a learner."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from datetime import timedelta
from itertools import chain
from typing import Any

from streamgl.connectors.blocks import Block, Samples
from streamgl.connectors.eventtime.alignment import Aligner
from streamgl.connectors.eventtime.sorting import Sorter
from streamgl.connectors.files import FileSource
from streamgl.connectors.files.tables import read_frame
from streamgl.connectors.layout import Dialect, Layout
from streamgl.connectors.messages.records import read_stream
from streamgl.connectors.notes import Notes
from streamgl.connectors.pipeline import Model, Pipeline, Result


def learn_from(
    model: Model,
    source: Any,
    layout: Layout | None = None,
    *,
    interval: float | timedelta | None = None,
    lateness: float | timedelta | None = None,
    every: int | timedelta | None = None,
    dialect: Dialect | None = None,
) -> list[Result]:
    """Teach a GraphLearner or Monitor all of `source`, and return its events, and a graph `every` so often.

    `source` is a path or a list of paths, a pandas or Polars dataframe, a river stream or dataset, or an
    iterable of dicts. The other arguments are the command line's flags. What is understood and what is
    skipped goes to the `streamgl` logger. For a source with no end, feed a Pipeline instead.

    >>> from streamgl import GraphLearner
    >>> learner = GraphLearner()
    >>> learn_from(learner, [({"time": "2026-03-01", "roof": "21.5", "hall": "19"}, None)])
    []
    >>> learner.nodes
    ('roof', 'hall')
    """
    interval, lateness = (s.total_seconds() if isinstance(s, timedelta) else s for s in (interval, lateness))
    pipeline = Pipeline(model, None if interval is None else Aligner(interval, lateness), every)
    layout, notes = layout or Layout(), Notes()
    if isinstance(source, str | os.PathLike):
        source = [source]
    with ExitStack() as stack:
        blocks: Iterable[Block | None]
        if isinstance(source, Sequence) and source and isinstance(source[0], str | os.PathLike):
            files = FileSource(
                source,
                layout,
                dialect,
                notes,
                interval=interval,
                lateness=lateness,
                needs_time=pipeline.needs_time,
            )
            blocks = stack.enter_context(closing(files))
        else:
            read = read_frame if hasattr(source, "__arrow_c_stream__") else read_stream
            blocks = read(source, layout, notes, pipeline.needs_time)
            if interval is not None and lateness is None:
                blocks = _sorted(blocks, stack.enter_context(closing(Sorter(interval, notes))))
        results = list(chain.from_iterable(pipeline.feed(block) for block in blocks if block is not None))
    results += pipeline.flush()
    notes.sum_up(pipeline.dropped)
    return results


def _sorted(blocks: Iterable[Block], sorter: Sorter) -> Iterator[Block]:
    for block in blocks:
        sorter.add(block.to_readings() if isinstance(block, Samples) else block)
    yield from sorter
