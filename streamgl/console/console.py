"""The networks that one server shows."""

from collections.abc import Mapping

import numpy as np

from streamgl.connectors.blocks import Samples
from streamgl.connectors.pipeline import Pipeline
from streamgl.console.live import Budget, LiveNetwork
from streamgl.monitor.sensors import Sensor
from streamgl.report.documents import UnknownError, text


class Console:
    """Follows pipelines for `serving`. Call `watch`, `drop` and `end` on the thread that learns.

    Parameters
    ----------
    title
        The page's heading.
    sensors
        A `Sensor` for each name, which may give its label and its position.

    Examples
    --------
    >>> from streamgl import Monitor
    >>> console = Console("Two plants")
    >>> console.watch("north", Pipeline(Monitor()))
    >>> list(console.networks)
    ['north']
    """

    def __init__(self, title: str = "console", sensors: Mapping[str, Sensor] | None = None) -> None:
        self.title = title
        self.has_ended = False
        self._sensors = sensors
        self._budget = Budget()
        self._networks: dict[str, LiveNetwork] = {}

    @property
    def networks(self) -> dict[str, LiveNetwork]:
        """A copy, which the thread that learns will not change."""
        return self._networks.copy()

    def network(self, name: str | None) -> LiveNetwork:
        """The network of that `name`, which may be None if there is only one."""
        if name is None and len(networks := self.networks) == 1:
            return networks.popitem()[1]
        if (network := self._networks.get(name or "")) is None:
            raise UnknownError(f"there is no network {name!r}" if name else "name one of /api/networks")
        return network

    def watch(self, name: str, pipeline: Pipeline) -> None:
        """Show `pipeline` as the network `name`, in place of any other of that name."""
        self.drop(name)
        network = LiveNetwork(pipeline, self._sensors, self._budget)
        network.observe(pipeline.model, Samples((), np.empty((0, 0))), ())
        pipeline.observers.append(network)
        self._networks[text(name)] = network
        self._budget.n_networks += 1

    def drop(self, name: str) -> None:
        """Stop showing the network `name`."""
        if (network := self._networks.pop(text(name), None)) is not None:
            network.pipeline.observers.remove(network)
            self._budget.n_networks -= 1

    def end(self) -> None:
        """The input has ended, and the page stays."""
        for network in self._networks.values():
            for kind in network.recording.films:
                network.recording.catch_up(network.pipeline.model, kind)
        self.has_ended = True
        for network in self._networks.values():
            network.forget_cached()
