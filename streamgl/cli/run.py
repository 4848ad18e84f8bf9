"""The loop behind `track` and `monitor`: read a block, learn it, print the results, keep the checkpoint."""

import logging
import signal
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Any

import click

from streamgl.cli.job import Job
from streamgl.cli.output import edge_list, writing
from streamgl.cli.serve import Serve
from streamgl.cli.state_file import StateFile
from streamgl.cli.terminal import Progress, say
from streamgl.connectors.blocks import Block
from streamgl.connectors.files import FileSource
from streamgl.connectors.findings import describe
from streamgl.connectors.lock import holding
from streamgl.connectors.messages import encode
from streamgl.connectors.notes import Notes, counted
from streamgl.connectors.pipeline import Pipeline, Recipe, Result
from streamgl.edge_set import EdgeSet
from streamgl.errors import InputError, StreamglError
from streamgl.graph import Graph
from streamgl.monitor.events import SilenceWatch

_FIRST_FINDINGS = 200  # samples; a live source gets them then, and at each tenfold
_IDLE_SECONDS = 0.1


def run(job: Job, recipe: Recipe, silence: float | None = None, serve: Serve | None = None) -> None:
    """Learn from the job's files to their end, or until stopped, and print the results."""
    with ExitStack() as stack:
        log = logging.getLogger("streamgl.findings")  # the summary says the same, in terms of flags
        stack.callback(log.setLevel, log.level)
        log.setLevel(logging.ERROR)
        _Run(job, recipe, silence, serve or Serve(), stack).finish()


class _Run:
    """Signals and operators' actions take effect between blocks, where the state is whole."""

    def __init__(
        self, job: Job, recipe: Recipe, silence: float | None, serve: Serve, stack: ExitStack
    ) -> None:
        self._job, self._recipe = job, recipe
        self._say = (lambda _: None) if job.quiet else say
        self._prints_as_it_goes = recipe.monitor is not None or recipe.every is not None
        self._state = None
        if job.state is not None:
            stack.enter_context(holding(job.state))
            self._state = StateFile(job.state, recipe, job.layout, job.files)
        self._pipeline = (
            self._state.pipeline if self._state else Pipeline.start(recipe, None, job.layout, may_align=True)
        )
        self._n_resumed, self._dropped_before = self._n_samples, self._pipeline.dropped
        if self._n_resumed:
            self._say(f"{job.state}: resuming after {self._n_resumed:,} samples")
        aligner = self._pipeline.aligner
        self._source = FileSource(
            job.files,
            job.layout,
            job.dialect,
            Notes(self._say, warn=say),
            interval=None if aligner is None else aligner.interval,
            lateness=recipe.lateness,
            sort=None if self._prints_as_it_goes or job.state else True,
            needs_time=self._pipeline.needs_time,
            check_room=self._pipeline.learner.check_room,
        )
        stack.enter_context(closing(self._source))
        self._watch = SilenceWatch(silence) if recipe.monitor is not None and self._source.is_live else None
        self._signal: int | None = None
        self._found_new = self._printed_network = False
        stack.enter_context(self._catching_signals())
        self._findings_at = self._n_resumed + _FIRST_FINDINGS
        self._told: set[str] = set()
        title = click.format_filename(job.files[0] if job.files[0] != "-" else "standard input", True)
        self._report = None
        if job.report is not None:
            from streamgl.report import Report

            self._report = Report(job.report, title, sensors=recipe.sensors)
            self._pipeline.observers.append(self._report)
        self._console = stack.enter_context(serve.open(title, recipe.sensors))
        if self._console is not None:
            self._console.watch("", self._pipeline)

    def finish(self) -> None:
        try:
            if not self._learn_all():
                self._count_skipped()
                self._exit_if_stopped()
            # What an operator does must be saved with the last intervals still open.
            if waits_to_flush := self._state is not None and self._pipeline.aligner is not None:
                self._linger()
            self._print(self._pipeline.flush())
            self._conclude()
        finally:
            self._save_report()
        if not waits_to_flush:
            self._linger()
        self._exit_if_stopped()

    def _exit_if_stopped(self) -> None:
        if self._signal is not None:
            say(f"Stopped by {signal.Signals(self._signal).name} after {self._n_samples:,} samples")
            raise click.exceptions.Exit(128 + self._signal)

    def _linger(self) -> None:
        """Keep serving until a signal. After a pipe, only for a person: a supervisor must see it end."""
        if self._console is None or self._signal or (self._source.is_live and not sys.stderr.isatty()):
            return
        self._console.end()
        say("The input has ended. The console is served until Ctrl-C.")
        while self._signal is None:
            time.sleep(_IDLE_SECONDS)
            self._act()
        self._signal = None

    @property
    def _n_samples(self) -> int:
        return self._pipeline.model.n_samples

    def _learn_all(self) -> bool:
        """Whether the input ended, which a pipe also does on a signal."""
        source, heard = self._source, 0
        with closing(Progress(hidden=self._job.quiet)) as progress, self._saving():
            for block in source:
                if block is not None and len(block):
                    self._learn(block)
                if self._watch is not None:
                    self._watch_silence(self._watch, arrived=source.n_bytes > heard)
                    heard = source.n_bytes
                if source.is_live and self._n_samples >= self._findings_at:
                    self._tell_findings()
                self._act()
                if self._signal is not None and not source.is_live:
                    return False
                if self._state is not None and self._state.is_due:
                    self._state.save()
                progress.show(source.progress, self._n_samples)
        return True

    @contextmanager
    def _saving(self) -> Iterator[None]:
        """Save at the end or at an error. Open intervals stay open, since the next run may add to them."""
        try:
            yield
        finally:
            if self._state is not None:
                self._state.sum_up()
                self._state.save()

    def _learn(self, block: Block) -> None:
        if self._pipeline.aligner is None:  # the source may have worked an interval out
            self._pipeline.aligner = self._recipe.aligner(self._source.interval)
        before = self._n_samples
        new = block if self._state is None else self._state.sift(block, self._source.origin)
        try:
            if len(new):
                self._print(self._pipeline.feed(new))
        except StreamglError:
            if self._state is not None and self._n_samples == before and self._pipeline.aligner is None:
                self._state.retract()
            raise
        finally:
            self._found_new |= self._n_samples > before or not before
        if self._state is not None:
            self._state.advance()

    def _act(self) -> None:
        if self._pipeline.has_actions:
            with self._pipeline.acting() as events:
                self._print(events)
                if self._state is not None:
                    self._state.save(changed=True)

    def _watch_silence(self, watch: SilenceWatch, arrived: bool) -> None:
        if arrived:
            watch.heard()
        elif (event := watch.check(self._n_samples)) is not None:
            self._print([event])
            self._pipeline.announce([event])

    def _print(self, results: Iterable[Result]) -> None:
        with writing() as output:
            for result in results:
                self._printed_network |= isinstance(result, EdgeSet)
                output.write(encode(result) + b"\n")

    def _save_report(self) -> None:
        if self._report is None:
            return
        # Intervals left open in the checkpoint add samples even to a run that finds nothing new.
        if self._found_new and self._n_samples > self._n_resumed:
            self._say(f"Report: {self._report.save()}")
        elif self._n_resumed:
            say(f"Nothing new was learned, so {self._job.report} was not written")

    def _tell_findings(self) -> None:
        remarks, warnings = describe(self._pipeline.learner, self._recipe.sensors or (), flags=True)
        for line in remarks:
            if line not in self._told:
                self._say(line[0].upper() + line[1:])
        for line in warnings:
            if line not in self._told:
                say(f"Warning: {line}")
        self._told, self._findings_at = {*remarks, *warnings}, 10 * self._n_samples

    def _count_skipped(self) -> None:
        self._source.notes.sum_up(self._pipeline.dropped - self._dropped_before)

    def _conclude(self) -> None:
        self._count_skipped()
        if not self._n_samples and self._signal is None:
            raise InputError(
                "the input holds no readings: it is empty, or its columns of readings hold no numbers"
            )
        network = self._pipeline.network
        self._tell_findings()
        sizes = f"{counted(self._n_samples, 'sample')}, {counted(len(network.nodes), 'node')}"
        if isinstance(network, Graph):
            facts = f"mean degree {network.mean_degree:.1f}, error bound {network.error_bound:.1e}"
            self._say(f"{sizes}, {counted(network.n_edges, 'edge')}, {facts}")
        else:
            self._say(f"{sizes}, {counted(network.n_edges, 'link')}")
        if isinstance(network, Graph) and not network.n_edges:
            need = "two varying sensors with 12 samples in common"
            if self._pipeline.aligner is not None:
                need += ". If the sensors report at different times, give a longer --interval"
            say(f"Warning: the graph has no edges; that takes {need}")
        if isinstance(every := self._pipeline.every, int) and not self._printed_network:
            due = (self._n_samples // every + 1) * every
            say(f"Warning: no graph was printed, as --every {every} gives the next at {due:,} samples")
        if not self._prints_as_it_goes:
            with writing() as output:
                output.write(edge_list(network).encode())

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
