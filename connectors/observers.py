"""How others reach a model that is being fed: observers follow it, and operators act on it between blocks."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from streamgl.connectors.blocks import Samples
from streamgl.errors import StreamglError
from streamgl.inputs.tables import Table

if TYPE_CHECKING:
    from streamgl import Event, GraphLearner, Monitor

_NO_SAMPLES = Samples((), np.empty((0, 0)))


class Observer(Protocol):
    """Whatever follows a pipeline without steering it, such as a report or a live page."""

    @property
    def room(self) -> int:
        """The most samples that may be learned before it is told; at least 1."""

    def observe(self, model: Any, samples: Samples, events: Sequence["Event"]) -> None:
        """`model` has just learned `samples`, which raised `events`. Other events come with no samples."""


class Observed:
    """A `model`, its `observers`, and the actions that wait for it. None but the model is saved."""

    def __init__(self, model: "GraphLearner | Monitor") -> None:
        self.model = model
        self.observers: list[Observer] = []
        self._actions: deque[tuple[Callable[[Any], Any], Future[Any]]] = deque()

    def announce(self, events: Sequence["Event"]) -> None:
        """Tell the observers of `events` that no sample raised, such as `stream_silent`."""
        for observer in self.observers:
            observer.observe(self.model, _NO_SAMPLES, events)

    def submit(self, action: Callable[[Any], Any]) -> Future[Any]:
        """From any thread, ask for `action(model)` to be run between blocks. It may return a list of events.

        The future has its result, or its refusal, once a checkpoint holds what it did.
        """
        future: Future[Any] = Future()
        self._actions.append((action, future))
        return future

    @property
    def has_actions(self) -> bool:
        return bool(self._actions)

    @contextmanager
    def acting(self) -> Iterator[list["Event"]]:
        """Run the submitted actions, and give their events. Publish those and save inside the `with`."""
        done: list[tuple[Future[Any], Any]] = []
        events: list[Event] = []
        for action, future in [self._actions.popleft() for _ in range(len(self._actions))]:
            if future.set_running_or_notify_cancel():
                try:
                    done.append((future, outcome := action(self.model)))
                    events += outcome if isinstance(outcome, list) else []
                except StreamglError as refusal:
                    future.set_exception(refusal)
        self.announce(events)
        try:
            yield events
        except BaseException as failure:
            for future, _ in done:
                future.set_exception(failure)
            raise
        for future, outcome in done:
            future.set_result(outcome)

    def _absorb(self, samples: Samples) -> Iterator["Event"]:
        """Learn `samples`, in lots that suit every observer."""
        while len(samples):
            room = min((observer.room for observer in self.observers), default=len(samples))
            lot, samples = samples[:room], samples[room:]
            events = self.model.learn_many(Table(lot.nodes, lot.values, lot.times)) or []
            for observer in self.observers:
                observer.observe(self.model, lot, events)
            yield from events
