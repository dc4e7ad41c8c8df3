"""Centring X for a linear model.

With an unpenalised intercept, subtracting a point from every row changes only the intercept. A
point near the middle of the rows makes the problem better conditioned.
"""

from typing import Any

import numpy as np

from .._runtime.memory import batches
from .points import Array, Points

NO_CENTRE = np.empty(0)
_SAMPLE_ROWS = 128
# Wide rows get a smaller sample, which would otherwise take longer than the fit.
_SAMPLE_ENTRIES, _FEWEST_ROWS = 2**17, 16
# Subtracting a mean this many times an entry's size would round six of its digits away.
_SWAMPING_RATIO = 1e6


def sample_rows(weights: Array, count: int = _SAMPLE_ROWS) -> Array:
    """Up to ``count`` rows that have weight, spread evenly."""
    rows = np.flatnonzero(weights)
    return rows if rows.size <= count else rows[np.arange(count) * rows.size // count]


def _full_columns(points: Points, sample: Array) -> Array:
    """The columns that every sparse row stores. Only they can be centred without fill-in."""
    X = points.data
    rows = (X.indices[X.indptr[row] : X.indptr[row + 1]] for row in sample[::8])
    columns = next(rows)
    while columns.size and (row := next(rows, None)) is not None:
        columns = np.intersect1d(columns, row, assume_unique=True)
    if columns.size:
        columns = columns[np.bincount(X.indices[: X.nnz])[columns] == len(points)]
    return np.asarray(columns)


def is_off_centre(mean: Array, variance: Array) -> bool:
    """Whether centring repays its cost, in conditioning overall or in one column's digits."""
    squares = np.square(mean)
    return bool(squares.sum() > variance.sum() / 4 or np.any(squares > 100 * variance + 1))


def middle_and_variance(values: Array) -> tuple[Array, Array]:
    """The middle is the mean, or the median where outliers, such as sentinels, drag the mean."""
    # Measured from one row, a constant column has exactly its value for a mean.
    offsets = np.subtract(values, values[0], dtype=np.float64)
    middle = values[0] + offsets.mean(axis=0)
    smallest = np.where(values == 0, np.inf, np.abs(values)).min(axis=0)
    if (swamped := np.abs(middle) / _SWAMPING_RATIO > smallest).any():
        middle[swamped] = np.median(values[:, swamped].astype(np.float64), axis=0)
    with np.errstate(over="ignore"):
        return middle, offsets.var(axis=0)


def _mean_square(rows: Any) -> float:
    return float(np.square(rows.data, dtype=np.float64).sum() / rows.shape[0])


def find_centre(points: Points, weights: Array) -> Array:
    """A centre, or an empty array if the rows are near enough to zero as they are."""
    affordable = _SAMPLE_ENTRIES * len(points) // (points.data.size + 1)
    sample = sample_rows(weights, min(max(affordable, _FEWEST_ROWS), _SAMPLE_ROWS))
    if points.is_sparse:
        columns = _full_columns(points, sample)
        if not columns.size:
            return NO_CENTRE
        stored = points.data[sample][:, columns]
    else:
        columns = np.arange(points.features)
    middle, variance = np.empty((2, columns.size))
    for part in batches(columns.size, 4 * sample.size):
        values = stored[:, part].toarray() if points.is_sparse else points.data[sample, part]
        middle[part], variance[part] = middle_and_variance(values)
    with np.errstate(over="ignore"):
        # The other columns of sparse rows cannot move, and count as spread.
        others = _mean_square(points.data[sample]) - _mean_square(stored) if points.is_sparse else 0
        if not is_off_centre(np.append(middle, 0), np.append(variance, max(others, 0))):
            return NO_CENTRE
    centre = np.zeros(points.features)
    centre[columns] = middle
    return centre


def centred_copy(points: Points, centre: Array) -> Points:
    if not centre.size:
        return points
    if not points.is_sparse:
        return Points(np.subtract(points.data, centre, order="C"))  # kernels read rows
    moved = points.data.astype(np.float64)
    moved.data[: moved.nnz] -= centre[moved.indices[: moved.nnz]]
    return Points(moved)


def shift_of(coef: Array, centre: Array) -> Array:
    """What centring has added to the intercepts of a model with these coefficients."""
    return np.einsum("ij,j", coef, centre) if centre.size else np.zeros(len(coef))
