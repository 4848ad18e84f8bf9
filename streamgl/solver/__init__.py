"""From distances to a certified graph. docs/method.md derives what is done here.

A solve is FDPG inside nested loops. Each works on fewer pairs, and proves that the rest have no weight:

    candidates.py    search all pairs for those under each node's cap; search again where the dual passes it
      shortlist.py     the same among the candidates, with tighter caps, where they are solved many times over
        active_set.py    take the pairs that are edges, or nearly; take them again if the dual reaches another
          fdpg.py          iterate on those until the certificate is within `tol`

The three inner ones are compiled. `fixed.py` drives them for distances that stand still, with `interior.py`
as its safeguard, and `stream/follow.py` for distances that move. `published.py` runs `fdpg.py` on all pairs.
"""

from streamgl.solver.api import Solution, solve

__all__ = ["Solution", "solve"]
