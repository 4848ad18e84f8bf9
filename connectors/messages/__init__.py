"""Messages, as lines of a file or as a broker's values: blocks come out of them, graphs and events go in."""

from streamgl.connectors.messages.decode import Decoder, Reject
from streamgl.connectors.messages.encode import encode, to_json, to_message
from streamgl.connectors.messages.formats import parse_json, parse_message

__all__ = ["Decoder", "Reject", "encode", "parse_json", "parse_message", "to_json", "to_message"]
