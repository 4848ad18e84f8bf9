"""Each sensor's alarm and score for Prometheus, within a limit on series."""

from collections.abc import Iterator
from itertools import chain, islice

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from streamgl.console.console import Console
from streamgl.report.documents import text
from streamgl.report.logbook import ACCUSING

MAX_SENSORS = 10_000  # over all networks, those in alarm first
MAX_NETWORKS = 1000  # likewise

_GAUGES = {
    "sensor_alarm": "1 while an alarm stands on the sensor",
    "sensor_acknowledged": "For a sensor in alarm: 1 once an operator has acknowledged it",
    "sensor_score": "How far the sensor departs from its neighbours; about 1 when healthy",
    "network_alarm": "1 while the network is unusual, and no single sensor explains it",
    "network_score": "How unusual the latest sample is; about 1 when healthy",
    "network_silent": "1 while the whole stream is silent",
    "network_samples": "Samples learned",
    "omitted": "Sensors or networks that the limit on series leaves out",
}


class Metrics(Collector):
    def __init__(self, console: Console) -> None:
        self._console = console

    def collect(self) -> Iterator[GaugeMetricFamily]:
        gauges = {name: GaugeMetricFamily(f"streamgl_{name}", words) for name, words in _GAUGES.items()}

        def add(name: str, value: float, **labels: str) -> None:
            # To Prometheus an empty label is no label, and a lone network has no name.
            gauges[name].add_sample(f"streamgl_{name}", {k: v for k, v in labels.items() if v}, value)

        networks = [(name, live.recording) for name, live in self._console.networks.items()]
        networks.sort(key=lambda named: not (named[1].status.standing or named[1].is_silent))
        for name, recording in networks[:MAX_NETWORKS]:
            status = recording.status
            add("network_samples", recording.now.sample, network=name)
            if status.sensitivity is not None:
                add("network_alarm", any(a.type not in ACCUSING for a in status.standing), network=name)
                add("network_score", status.score, network=name)
                add("network_silent", recording.is_silent, network=name)

        statuses = [(name, recording.status) for name, recording in networks]
        alarmed = (
            (name, node, status, alarm)
            for name, status in statuses
            for alarm in status.standing
            for node in (alarm.nodes if alarm.type in ACCUSING else ())
        )
        calm = ((name, node, s, None) for name, s in statuses for node in s.scores if node not in s.alarms)
        for name, node, status, alarm in islice(chain(alarmed, calm), MAX_SENSORS):
            labels = {"network": name, "node": text(node)}
            add("sensor_alarm", alarm is not None, **labels)
            add("sensor_score", status.scores.get(node, 0), **labels)
            if alarm is not None:
                add("sensor_acknowledged", alarm.acknowledged, **labels)

        add(
            "omitted", max(sum(len(status.scores) for _, status in statuses) - MAX_SENSORS, 0), what="sensors"
        )
        add("omitted", max(len(networks) - MAX_NETWORKS, 0), what="networks")
        yield from gauges.values()
