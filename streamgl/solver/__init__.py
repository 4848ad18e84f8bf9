"""From distances to a certified graph. docs/method.md derives what is done here."""

from streamgl.solver.api import Solution, solve

__all__ = ["Solution", "solve"]
