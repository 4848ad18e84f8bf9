"""The loop behind `track` and `monitor`: read a block, learn it, print the results, keep the checkpoint."""

import csv
import io
import signal
import sys
import threading
import time
from collections.abc import Hashable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Any

import click

from streamgl import checkpoint
from streamgl.cli.job import Job
from streamgl.cli.terminal import Progress, say
from streamgl.connectors.blocks import Block
from streamgl.connectors.files import FileSource
from streamgl.connectors.files.bookmark import Bookmark
from streamgl.connectors.messages import encode
from streamgl.connectors.notes import Notes, counted
from streamgl.connectors.pipeline import Pipeline, Recipe, Result
from streamgl.connectors.schema.cells import is_formula
from streamgl.errors import CheckpointError, InputError, StreamglError
from streamgl.graph import Graph

_SAVE_SECONDS = 1.0
_SAVE_SHARE = 0.05  # of the time, at most, for a checkpoint that is slow to write


class Run:
    """One run of a job. Signals and failed output take effect between blocks, where the state is whole."""

    def __init__(self, job: Job, recipe: Recipe, silence: float | None = None) -> None:
        self._job = job
        self._say = (lambda _: None) if job.quiet else say
        self._prints_as_it_goes = recipe.monitor is not None or recipe.every is not None
        self._resume(recipe)
        aligner = self._pipeline.aligner
        if job.layout.node is not None and aligner is None:
            raise InputError("long format needs --interval, the length of time that one sample covers, as 1h")
        self._source = FileSource(
            job.files,
            job.layout,
            job.dialect,
            Notes(self._say, warn=say),
            interval=None if aligner is None else aligner.interval,
            lateness=recipe.lateness,
            sort=None if self._prints_as_it_goes or job.state else True,
            needs_time=self._pipeline.needs_time,
        )
        self._watch = None
        if recipe.monitor is not None and self._source.is_live:
            from streamgl.monitor.events import SilenceWatch

            self._watch = SilenceWatch(silence)
        self._report = None
        if job.report is not None:
            from streamgl.report import Report, read_positions

            title = job.files[0] if job.files[0] != "-" else "standard input"
            positions = None if job.positions is None else read_positions(job.positions)
            self._report = Report(job.report, title=click.format_filename(title, True), positions=positions)
            self._pipeline.observers.append(self._report)
        self._signal: int | None = None
        self._output_error: OSError | None = None
        self._unsaved = self._found_new = self._printed_graph = False
        self._save_at = time.monotonic() + _SAVE_SECONDS

    def finish(self) -> None:
        """Run to the end of the input, or until stopped."""
        with ExitStack() as stack:
            stack.enter_context(closing(self._source))
            stack.enter_context(self._catching_signals())
            stack.callback(self._save_report, self._n_samples)
            try:
                ended = self._learn_all()
            except (StreamglError, OSError):
                self._save()
                raise
            finally:
                if n_old := self._bookmark.n_old:
                    say(f"Passed over {counted(n_old, 'row')}, up to the last ones in the checkpoint")
            self._save()  # before the open intervals are closed, since the next run may add to them
            if ended:
                self._print(self._pipeline.flush())
                self._conclude()
        if self._output_error is not None:
            raise self._output_error
        if self._signal is not None:
            say(f"Stopped by {signal.Signals(self._signal).name} after {self._n_samples:,} samples")
            raise click.exceptions.Exit(128 + self._signal)

    @property
    def _n_samples(self) -> int:
        return self._pipeline.model.n_samples

    def _resume(self, recipe: Recipe) -> None:
        path = self._job.state
        if path is not None and not path.resolve().parent.is_dir():
            raise CheckpointError(f"the folder for the checkpoint {path} does not exist")
        state = checkpoint.load(path) if path is not None and path.exists() else None
        try:
            self._pipeline = Pipeline.start(recipe, state, self._job.layout)
        except CheckpointError as error:
            raise CheckpointError(f"{path}: {error}") from None
        self._bookmark = Bookmark((state or {}).get("bookmark", {}), self._pipeline.aligner is not None, say)
        if path is not None:
            checkpoint.discard_drafts(path)  # or a run that is killed at each save would fill the disk
        self._dropped_before = self._pipeline.dropped
        if state is not None:
            self._say(f"{path}: resuming after {self._n_samples:,} samples")

    def _learn_all(self) -> bool:
        """Whether the input ended, which a pipe also does on a signal."""
        source = self._source
        heard = 0
        with closing(Progress(hidden=self._job.quiet)) as progress:
            for block in self._bookmark.unread(source, source.is_live, self._say):
                if block is not None and len(block):
                    self._learn(block)
                if self._watch is not None:
                    self._watch_silence(arrived=source.n_bytes > heard)
                    heard = source.n_bytes
                if self._pipeline.has_actions:
                    with self._pipeline.acting() as events:
                        self._print(events)
                        self._unsaved = True
                        self._save()
                if self._output_error is not None or (self._signal is not None and not source.is_live):
                    return False
                if time.monotonic() >= self._save_at:
                    self._save()
                progress.show(source.progress, self._n_samples)
        return True

    def _learn(self, block: Block) -> None:
        before, new = self._n_samples, self._bookmark.sift(block)
        try:
            if len(new):
                self._print(self._pipeline.feed(new))
        except StreamglError:
            # A state that holds part of a block could not be resumed from.
            self._unsaved &= self._n_samples == before and self._pipeline.aligner is None
            raise
        finally:
            self._found_new |= self._n_samples > before or not before
        if self._job.state is not None:
            self._bookmark.advance(block, new)
            self._unsaved = True

    def _watch_silence(self, arrived: bool) -> None:
        assert self._watch is not None
        if arrived:
            self._watch.heard()
        elif (event := self._watch.check(self._n_samples)) is not None:
            self._print([event])
            self._pipeline.announce([event])

    def _print(self, results: Iterable[Result]) -> None:
        for result in results:
            self._printed_graph |= isinstance(result, Graph)
            if self._output_error is None:
                self._write(encode(result) + b"\n")
        self._write(b"", flush=True)

    def _write(self, data: bytes, flush: bool = False) -> None:
        try:
            sys.stdout.buffer.write(data)
            if flush:
                sys.stdout.buffer.flush()
        except OSError as error:
            self._output_error = self._output_error or error

    def _save(self) -> None:
        if self._job.state is None or not self._unsaved:
            return
        self._unsaved = False
        started = time.monotonic()
        checkpoint.save(self._job.state, self._pipeline.to_state() | {"bookmark": self._bookmark.to_state()})
        self._save_at = time.monotonic() + max(_SAVE_SECONDS, (time.monotonic() - started) / _SAVE_SHARE)

    def _save_report(self, n_samples_before: int) -> None:
        if self._report is None:
            return
        # Intervals left open in the checkpoint add samples even to a run that finds nothing new.
        if self._found_new and self._n_samples > n_samples_before:
            self._say(f"Report: {self._report.save()}")
        elif n_samples_before:
            say(f"Nothing new was learned, so {self._job.report} was not written")

    def _conclude(self) -> None:
        self._source.notes.sum_up(self._pipeline.dropped - self._dropped_before)
        if not self._n_samples and self._signal is None:
            raise InputError(
                "the input holds no readings: it is empty, or its columns of readings hold no numbers"
            )
        graph = self._pipeline.model.graph
        counts = {"sample": self._n_samples, "node": len(graph.nodes), "edge": graph.n_edges}
        sizes = ", ".join(counted(count, noun) for noun, count in counts.items())
        self._say(f"{sizes}, mean degree {graph.mean_degree:.1f}, error bound {graph.error_bound:.1e}")
        spellings: dict[str, Hashable] = {}
        for node in graph.nodes:
            if (other := spellings.setdefault(str(node).casefold(), node)) != node:
                say(f"Warning: {other!r} and {node!r} differ only in letter case, and are two nodes")
                break
        if not graph.n_edges:
            need = "two varying sensors with 12 samples in common"
            if self._pipeline.aligner is not None:
                need += ". If the sensors report at different times, give a longer --interval"
            say(f"Warning: the graph has no edges; that takes {need}")
        if isinstance(every := self._pipeline.every, int) and not self._printed_graph:
            due = (self._n_samples // every + 1) * every
            say(f"Warning: no graph was printed, as --every {every} gives the next at {due:,} samples")
        if not self._prints_as_it_goes:
            self._write(edge_list(graph).encode(), flush=True)

    @contextmanager
    def _catching_signals(self) -> Iterator[None]:
        def stop(number: int, _: Any) -> None:
            self._signal = number
            self._source.stop()
            signal.signal(number, signal.SIG_DFL)  # a second one ends the run at once

        numbers = (
            (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
        )
        previous = {number: signal.signal(number, stop) for number in numbers}
        try:
            yield
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler)


def edge_list(graph: Graph) -> str:
    """The graph as CSV. A name that a spreadsheet would run as a formula gets an apostrophe in front."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["source", "target", "weight"])
    cell = {node: _inert(node) for node in graph.nodes}
    writer.writerows((cell[source], cell[target], weight) for source, target, weight in graph.edges())
    return text.getvalue()


def _inert(node: Hashable) -> str:
    name = str(node).replace("\r", "\n")  # the csv module would leave a lone carriage return unquoted
    return f"'{name}" if is_formula(name) else name
