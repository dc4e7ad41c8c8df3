"""Leave-one-out errors of ridge regression by QR, for values too disparate for X'X or X X'.

Householder QR with sorted rows and pivoted columns keeps each row's and each column's own digits,
however much larger the others are (Cox and Higham, 1998).
"""

from collections.abc import Callable, Iterable

import numpy as np
import scipy.linalg

from .._data.points import Array, Points
from .._runtime.memory import batches
from .least_squares import LeastSquares

# A row whose leverage is nearer to 1 than this is left out by a fit of its own.
_LEAST_REST = 1e-9


def _sorted(rows: Array) -> Array:
    return np.argsort(-np.abs(rows).max(axis=1), kind="stable")


def _compressed(blocks: Iterable[Array], width: int) -> Array:
    """At most ``width`` rows, whose columns have the same dot products as the stacked blocks'."""
    rows = np.zeros((1, width))
    for block in blocks:
        rows = np.vstack([rows, block])
        triangle, pivots = scipy.linalg.qr(rows[_sorted(rows)], mode="r", pivoting=True)
        rows = triangle[:width, np.argsort(pivots)]
    return rows


class GradedQr:
    def __init__(self, problem: LeastSquares, check_time: Callable[[], None]) -> None:
        self.problem, self.points, self.check_time = problem, problem.points, check_time
        rows, features = self.points.data.shape
        self.centre = problem.centre if problem.centre.size else np.zeros(features)
        if features > rows:  # rotate the features into as many as there are rows
            X = self.points.data.tocsc() if self.points.is_sparse else self.points.data
            blocks = ((Points(X[:, c]).dense() - self.centre[c]).T for c in batches(features, rows))
            self.points = Points(_compressed(blocks, rows).T)
            self.centre = np.zeros(self.points.features)
        self.size = self.points.features + problem.has_intercept  # of a model's coefficients
        self.width = self.size + problem.targets.shape[1]
        self.whole = self._compress(np.arange(rows))

    def _rows(self, rows: Array) -> Array:
        """[X, 1, y], without the 1 if there is no intercept."""
        ones = np.ones((len(rows), int(self.problem.has_intercept)))
        return np.hstack([self.points.dense(rows) - self.centre, ones, self.problem.targets[rows]])

    def _weighted(self, rows: Array) -> Array:
        return np.asarray(np.sqrt(self.problem.weights[rows, None]) * self._rows(rows))

    def _compress(self, rows: Array) -> Array:
        parts = batches(len(rows), self.width)
        return _compressed((self._weighted(rows[part]) for part in parts), self.width)

    def _solve(self, rows: Array, alpha: float) -> tuple[Array, Array, Array]:
        """The matrix that takes [x, 1, y] to its errors; and the triangle and pivots of the QR."""
        rows = np.vstack([rows, np.sqrt(alpha) * np.eye(self.points.features, self.width)])
        X, y = np.hsplit(rows[_sorted(rows)], [self.size])
        rotated, triangle, pivots = scipy.linalg.qr_multiply(X, y.T, pivoting=True)
        coef = scipy.linalg.solve_triangular(triangle, rotated.T)[np.argsort(pivots)]
        return np.vstack([-coef, np.eye(y.shape[1])]), triangle, pivots

    def errors(self, alpha: float) -> Array:
        to_errors, triangle, pivots = self._solve(self.whole, alpha)
        errors, rests = np.empty_like(self.problem.targets), np.empty(len(self.points))
        for part in batches(len(rests), self.width):
            rows = self._rows(np.arange(part.start, part.stop))
            whitened = scipy.linalg.solve_triangular(triangle, rows[:, pivots].T, trans="T")
            rests[part] = 1 - self.problem.weights[part] * np.square(whitened).sum(axis=0)
            errors[part] = rows @ to_errors / np.maximum(rests[part, None], _LEAST_REST)
        lone = np.flatnonzero(rests < _LEAST_REST)
        others = self._compress(np.flatnonzero(rests >= _LEAST_REST)) if lone.size else self.whole
        for row in lone:
            training = np.vstack([others, self._weighted(lone[lone != row])])
            errors[row] = self._rows(np.array([row])) @ self._solve(training, alpha)[0]
            self.check_time()
        return errors
