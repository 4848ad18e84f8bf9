"""Messages, as lines of a file or as a broker's values: blocks come out of them, graphs and events go in."""

from streamgl.connectors.messages.decode import Decoder, Reject, parse_json
from streamgl.connectors.messages.encode import encode, to_json, to_message

__all__ = ["Decoder", "Reject", "encode", "parse_json", "to_json", "to_message"]
