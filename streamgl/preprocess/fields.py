"""Where the running standardiser keeps what, in the one table that its kernels are given.

A row holds `LANES` nodes: a vector of their values for each field in turn. So `row[FIELD:]` starts that
vector, and `row[lane:][FIELD]` is one node's value. A change is a reading that is neither wild nor still.
"""

import math

from streamgl.kernels.simd import LANES
from streamgl.preprocess.rules import PROBATION

N_SUSPECTS = 4

STARTS: list[float] = []  # what each vector holds for a new node
SAVED: dict[str, slice] = {}  # the vectors of each field that is part of a checkpoint


def _field(name: str | None, start: float = 0.0, length: int = 1) -> int:
    first = len(STARTS)
    STARTS.extend([start] * length)
    if name:
        SAVED[name] = slice(first, first + length)
    return first * LANES


# Settings
LIMIT = _field(None)  # on the size of a reading; 0 in the lanes that pad a row, which so have none
ENABLED = _field(None)

# The sample at hand
READING = _field(None)
VALUE = _field(None)
IS_WILD = _field(None)
SCORE = _field(None)

SILENT = _field("silent")  # samples since a reading
IDLE = _field("idle")  # samples since a reading that was passed on

RISES = _field("rises")  # the evidence of a counter
TOTAL = _field("total", math.nan)  # the last reading that a counter could have given
IS_COUNTER = _field("is_counter")

# From here on, all is cleared when a node becomes a counter or ceases to be one.
CENTER = _field("center")
SCALE = _field("scale")  # 0 until the node has statistics
WEIGHT = _field("weight")
LAST = _field("last")  # change
JUMP = _field("jump")  # the usual size of a change
RUN = _field("run")  # readings since the last change
USUAL_RUN = _field("usual_run")  # the longest of late
MARKED = _field("marked")  # markers since any other reading
N_LEVELS = _field("n_levels")  # new ones, within the memory
TWO_VALUED = _field("two_valued")  # so far. A switch, or a slow sensor and its marker, so probation goes on

# The two outermost values on each side, wild ones aside, and the least change.
HIGHEST = _field("highest")
HIGH = _field("high")
LOWEST = _field("lowest")
LOW = _field("low")
LEAST_STEP = _field("least_step")

N_ZEROS = _field("n_zeros")
IS_RESTING = _field("is_resting")
RESTS = _field("rests")  # the evidence of a rest level
N_HELD = _field("n_held")

HELD = _field("held", length=PROBATION)  # the readings on probation, newest first
BARRED = _field("barred")  # a marker that flooded them, or 0
BASE = _field("base")  # the total from which a counter's next increment is measured
BASE_AGE = _field("base_age")  # in samples; 0 if there is none

# Values that were wild or lay apart, how often each came, and whether it is taken for a marker.
SUSPECT = _field("suspect", length=N_SUSPECTS)
N_SEEN = _field("n_seen", length=N_SUSPECTS)
IS_MARKER = _field("is_marker", length=N_SUSPECTS)

# For each value that the user has ruled on, three more vectors end the row: it, the verdict, and its count.
RULED = len(STARTS) * LANES
