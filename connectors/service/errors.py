"""What stops a service."""

from streamgl.errors import StreamglError


class BrokerError(StreamglError):
    """The broker cannot be reached, or refuses a request."""


class DataLossError(StreamglError):
    """State or input is gone, so the service cannot carry on from where it was."""


class SupersededError(StreamglError):
    """Another worker has taken over this state."""
