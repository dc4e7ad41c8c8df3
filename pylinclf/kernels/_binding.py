"""Binding a kernel to data: building the C++ expression that evaluates it on two sets of rows."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
import scipy.sparse as sp

from .. import _core
from .._data.points import Array, Points
from .._data.sparse import without_unused_columns

T = TypeVar("T")


def for_both(function: Callable[[Points], T], left: Points, right: Points) -> tuple[T, T]:
    """Apply the function to the left and the right points, only once if they are the same."""
    result = function(right)
    return (result if left is right else function(left)), result


class Binding:
    """An expression under construction. Each kernel adds its nodes, and gets their numbers."""

    def __init__(self, rows: int, cols: int, work: _core.Execution) -> None:
        self.expression = _core.Expression(rows, cols)
        self.work = work
        self._comparisons: dict[tuple[Points, Points, _core.Overlap, bool], int] = {}

    def compare(self, left: Points, right: Points, overlap: _core.Overlap, distance: bool) -> int:
        """Leaves that compare the same points in the same way share one packed copy of them."""
        key = (left, right, overlap, distance)
        if key not in self._comparisons:
            if left.is_sparse and right.is_sparse:
                sides = [left] if left is right else [left, right]
                narrow = without_unused_columns(*(side.table for side in sides))
                if narrow[-1] is not right.table:
                    sides = list(map(Points, narrow))
                left, right = sides[0], sides[-1]
            self._comparisons[key] = self.expression.compare(
                left.matrix, right.matrix, overlap, distance, self.work
            )
        return self._comparisons[key]

    def call(self, function: Callable[[Any, Any], Any], left: Points, right: Points) -> int:
        """A node whose blocks come from a Python function of two sets of points."""

        def block(rows: Array, cols: Array) -> Array:
            result = function(left.as_given(rows), right.as_given(cols))
            values = np.asarray(result.toarray() if sp.issparse(result) else result)
            if values.shape != (len(rows), len(cols)) or values.dtype.kind not in "biuf":
                raise ValueError(
                    f"The kernel function was given {len(rows)} and {len(cols)} rows, so it must "
                    f"return real numbers of shape {(len(rows), len(cols))}; it returned "
                    f"{values.dtype} of shape {values.shape}."
                )
            return values.astype(np.float64, copy=False)

        return self.expression.function(block)
