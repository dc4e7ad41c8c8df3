"""The layout of X that the Gram engine reads fastest."""

from typing import Any

import numpy as np

from .._data.points import Points
from .._estimator.kernel import is_precomputed
from .._runtime.memory import MEGABYTE

_LONG_ROW, _LARGEST_COPY = 256, 256 * MEGABYTE


def in_row_order(points: Points, kernel: Any) -> Points:
    """Each row is read many times, and a long one of a column-major X would miss the cache."""
    X = points.data
    if points.is_sparse or not points.is_table or is_precomputed(kernel):
        return points
    if X.strides[1] == X.itemsize or points.features < _LONG_ROW or X.nbytes > _LARGEST_COPY:
        return points
    copied = Points(np.ascontiguousarray(X), points.names)
    copied.is_integer, copied.magnitude = points.is_integer, points.magnitude
    return copied
