"""The Cholesky factorisation A = L L' of a symmetric positive definite matrix.

It is the blocked, left-looking method: a panel (a band of columns) is updated by the finished
columns to its left, and then factored. One call to LAPACK could not be interrupted, so the work is
cut into ``Steps``.
"""

from functools import partial

import numpy as np
from scipy.linalg import blas, lapack

from .._data.points import Array
from .steps import Steps, bands

_PANEL_WIDTH = 256
# One step updates this many rows of a panel, by at most this many finished columns.
_STEP_ROWS = 512
_STEP_DEPTH = 8192


class Cholesky:
    """A = L L'. L takes the place of A's lower triangle, and A stays above it for ``multiply``."""

    def __init__(self, matrix: Array, steps: Steps) -> None:
        self.matrix, self.steps = matrix, steps
        self.panels = bands(len(matrix), _PANEL_WIDTH)
        # L's blocks on the diagonal, by their first row. The matrix keeps A's own.
        self.corners: dict[int, Array] = {}

    def factor(self) -> bool:
        """Returns whether A is positive definite."""
        A = self.matrix
        for panel in self.panels:
            self.steps.check()
            done = A[panel, : panel.start]
            corner, failure = lapack.dpotrf(A[panel, panel] - done @ done.T, lower=True)
            if failure:
                return False
            self.corners[panel.start] = corner
            below = bands(len(A), _STEP_ROWS, panel.stop)
            for depth in bands(panel.start, _STEP_DEPTH):
                self.steps.each(partial(self._update, panel, depth), below)
            self.steps.each(partial(self._divide, panel), below)
        return True

    def _update(self, panel: slice, depth: slice, rows: slice) -> None:
        self.matrix[rows, panel] -= self.matrix[rows, depth] @ self.matrix[panel, depth].T

    def _divide(self, panel: slice, rows: slice) -> None:
        self.matrix[rows, panel] = self._solve_corner(panel, self.matrix[rows, panel].T).T

    def _solve_corner(self, panel: slice, sides: Array, *, transposed: bool = False) -> Array:
        corner = self.corners[panel.start]
        return np.asarray(blas.dtrsm(1, corner, sides, lower=True, trans_a=transposed))

    @property
    def pivots(self) -> Array:
        """The squares of L's diagonal."""
        return np.concatenate([np.square(corner.diagonal()) for corner in self.corners.values()])

    def solve(self, sides: Array) -> Array:
        """A's inverse times ``sides``."""
        L, x = self.matrix, sides.copy()
        for panel in self.panels:
            self.steps.check()
            done = slice(panel.start)
            x[panel] = self._solve_corner(panel, x[panel] - L[panel, done] @ x[done])
        for panel in reversed(self.panels):
            self.steps.check()
            x[panel] = self._solve_corner(panel, x[panel], transposed=True)
            x[: panel.start] -= L[panel, : panel.start].T @ x[panel]
        return x

    def multiply(self, vectors: Array, steps: Steps) -> Array:
        """A times ``vectors``."""
        A, result = self.matrix, np.empty_like(vectors)

        def fill(panel: slice) -> None:
            before, rest = slice(panel.start), slice(panel.start, None)
            result[panel] = A[before, panel].T @ vectors[before] + A[panel, rest] @ vectors[rest]

        steps.each(fill, self.panels)
        return result
