from streamgl.inputs.numbers import is_formula

__all__ = ["is_formula"]
