"""The array types and defaults that the reference solvers share."""

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Indices = NDArray[np.intp]


def row_weights(sample_weight: Array | None, n_rows: int) -> Array:
    return np.ones(n_rows) if sample_weight is None else np.asarray(sample_weight, np.float64)
