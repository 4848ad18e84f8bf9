"""What a service tells Prometheus. No label holds a key or a node, so the number of series is bounded."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

from streamgl.connectors.service.journal import REJECT_KINDS

_SECONDS = (1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30)


class Metrics:
    """The counts since this process started. Serve `registry` with `prometheus_client.start_http_server`."""

    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        self.lag = Gauge("streamgl_lag", "Offsets not yet processed", ["partition"], registry=registry)
        self.messages = Counter("streamgl_messages", "Messages read", registry=registry)
        self.samples = Counter("streamgl_samples", "Samples learned", registry=registry)
        self.rejects = Counter("streamgl_rejects", "Input that was skipped", ["kind"], registry=registry)
        self.results = Counter("streamgl_results", "Graphs and events sent", ["type"], registry=registry)
        self.solve_seconds = Histogram(
            "streamgl_solve_seconds",
            "Time spent learning and solving, for each graph",
            buckets=_SECONDS,
            registry=registry,
        )
        self.error_bound = Gauge(
            "streamgl_error_bound", "The largest bound among the networks' latest graphs", registry=registry
        )
        self.networks = Gauge("streamgl_networks", "Networks that this worker holds", registry=registry)
        self.expired = Counter("streamgl_networks_expired", "Networks forgotten as idle", registry=registry)
        self.connected = Gauge("streamgl_connected", "1 while the broker answers", registry=registry)
        self.checkpoint_time = Gauge(
            "streamgl_checkpoint_timestamp_seconds", "When the state was last known saved", registry=registry
        )
        for kind in REJECT_KINDS:
            self.rejects.labels(kind)

    def count_networks(self, error_bounds: list[float]) -> None:
        self.networks.set(len(error_bounds))
        self.error_bound.set(max(error_bounds, default=0))

    def is_connected(self) -> bool:
        return bool(self.registry.get_sample_value("streamgl_connected"))
