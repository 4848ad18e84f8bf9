"""One call from a source to a learner."""

import os
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, closing
from datetime import timedelta
from typing import Any

from streamgl.connectors.blocks import Block
from streamgl.connectors.eventtime.alignment import Aligner
from streamgl.connectors.files import FileSource
from streamgl.connectors.files.ordering import Ordering, Piece
from streamgl.connectors.files.tables import read_frame
from streamgl.connectors.layout import Dialect, Layout
from streamgl.connectors.messages.streams import read_stream
from streamgl.connectors.notes import Notes
from streamgl.connectors.pipeline import Model, Pipeline, Result
from streamgl.connectors.schema.reader import Reader
from streamgl.errors import InputError


def learn_from(
    model: Model,
    source: Any,
    layout: Layout | None = None,
    *,
    interval: float | timedelta | None = None,
    lateness: float | timedelta | None = None,
    hold: float | timedelta | None = None,
    every: int | timedelta | None = None,
    dialect: Dialect | None = None,
) -> list[Result]:
    """Teach `model` all of `source`, and return its events, and a graph `every` so often.

    `model` is a GraphLearner or a Monitor. `source` is a path or a list of paths, a pandas or Polars
    dataframe, a river stream or dataset, or an iterable of dicts. `layout`, `interval`, `lateness`, `hold`
    and `dialect` are the command line's flags, with plain numbers in seconds. What is understood and what is
    skipped goes to the `streamgl` logger. For a source with no end, feed a Pipeline instead.

    >>> from streamgl import GraphLearner
    >>> learner = GraphLearner()
    >>> learn_from(learner, [({"time": "2026-03-01", "roof": "21.5", "hall": "19"}, None)])
    []
    >>> learner.nodes
    ('roof', 'hall')
    """
    spans = interval, lateness, hold
    interval, lateness, hold = (
        span.total_seconds() if isinstance(span, timedelta) else span for span in spans
    )
    if hold is not None and interval is None:
        raise InputError("hold needs an interval")
    pipeline = Pipeline(model, None if interval is None else Aligner(interval, lateness, hold), every)
    layout, notes, results = layout or Layout(), Notes(), list[Result]()
    if isinstance(source, str | os.PathLike):
        source = [source]
    with ExitStack() as stack:
        blocks: Iterable[Block | None]
        order: FileSource | Ordering
        if isinstance(source, Sequence) and source and isinstance(source[0], str | os.PathLike):
            order = FileSource(
                source,
                layout,
                dialect,
                notes,
                interval=interval,
                lateness=lateness,
                needs_time=pipeline.needs_time,
                check_room=pipeline.learner.check_room,
            )
            blocks = stack.enter_context(closing(order))
        else:
            layout.check_suits_records("the source")
            read = read_frame if hasattr(source, "__arrow_c_stream__") else read_stream
            order = Ordering(notes, interval, None, may_sort=lateness is None)
            reader = Reader(layout, notes, pipeline.needs_time)
            reader.check_room = pipeline.learner.check_room
            pieces = map(Piece, read(source, reader))
            blocks = (piece.block for piece in stack.enter_context(closing(order.arrange(pieces))))
        for block in filter(None, blocks):
            if pipeline.aligner is None and order.interval is not None:
                pipeline.aligner = Aligner(order.interval, lateness, hold)
            results += pipeline.feed(block)
    results += pipeline.flush()
    notes.sum_up(pipeline.dropped)
    for remark in pipeline.findings(flags=False):
        notes.tell("the learner", remark)
    return results
