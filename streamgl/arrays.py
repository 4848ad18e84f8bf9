"""Names for the array types that pass between modules."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Flags: TypeAlias = NDArray[np.bool_]
# Node numbers are unsigned, which spares the kernels a wrap-around test on every lookup.
Indices: TypeAlias = NDArray[np.uint32]
