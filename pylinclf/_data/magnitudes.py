"""The sizes of entries that a linear model can take."""

import numpy as np

from .. import _core
from .._runtime.memory import batches
from .points import Array, Points

# Beyond these, squares and their sums leave the range of the solvers' arithmetic.
_LARGEST_ENTRY = 1e30
_SMALLEST_UNPENALISED_ENTRY = 1e-100


def require_moderate(magnitude: float) -> None:
    if magnitude > _LARGEST_ENTRY:
        raise _core.MagnitudeError(
            f"X has an entry of magnitude {magnitude:.3g}, and a linear model takes at most "
            f"{_LARGEST_ENTRY:g}. Scale X."
        )


def require_resolvable(column_magnitudes: Array) -> None:
    tiny = (column_magnitudes > 0) & (column_magnitudes < _SMALLEST_UNPENALISED_ENTRY)
    if tiny.any():
        raise _core.MagnitudeError(
            f"Column {tiny.argmax()} of X has magnitude {column_magnitudes[tiny.argmax()]:.3g}, "
            "which is too small for a fit with no penalty. Scale X."
        )


def column_magnitudes(points: Points, weights: Array) -> Array:
    """The largest in each column, over all rows that have weight."""
    X, largest = points.data, np.zeros(points.features)
    for rows in batches(len(points), 4 * X.size // len(points)):
        block = X[rows][weights[rows] > 0]
        if points.is_sparse:
            np.maximum.at(largest, block.indices, np.abs(block.data, dtype=np.float64))
        else:
            np.maximum(largest, np.abs(block).max(axis=0, initial=0), out=largest)
    return largest
