from streamgl.inputs.timestamps import parse_numbers, parse_time

__all__ = ["parse_numbers", "parse_time"]
