"""Centring X for a linear model.

With an unpenalised intercept, subtracting a point from every row changes only the intercept. A
point near the middle of the rows makes the problem better conditioned.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .. import _core
from .points import Array, Points

NO_CENTRE = np.empty(0)
_SAMPLE_ROWS = 128


def sample_rows(weights: Array, count: int = _SAMPLE_ROWS) -> Array:
    """Up to ``count`` rows that have weight, spread evenly."""
    rows = np.flatnonzero(weights)
    return rows if rows.size <= count else rows[np.arange(count) * rows.size // count]


def find_centre(points: Points, weights: Array) -> Array:
    """A centre, or an empty array if the rows are near enough to zero as they are."""
    return _core.find_centre(points.matrix, weights)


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


@dataclass(frozen=True)
class CentredRows:
    """X as the core rewrites it for a linear fit, for the work that Python does on it."""

    columns: Array | None  # those that ``points`` has, unless it has all
    points: Points
    centre: Array

    @classmethod
    def of(cls, points: Points, weights: Array, has_intercept: bool) -> Self:
        columns, points = points.without_empty_columns()
        return cls(columns, points, find_centre(points, weights) if has_intercept else NO_CENTRE)

    def uncentred(self, table: Array) -> Array:
        """A coefficient table for the centred rows becomes, in place, that for the rows."""
        table[:, -1] -= shift_of(table[:, :-1], self.centre)
        return table
