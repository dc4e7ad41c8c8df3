"""The columns whose coefficients a fit was free to choose, and which of those the rows identify.

They are centred and scaled here, so that neither their units nor their origins cost any digits.
"""

from typing import Any

import numpy as np
import scipy.linalg
import scipy.sparse as sp

from .._data.points import Array
from .._data.variance import is_rounding_noise
from .._runtime.memory import batches

# With columns of unit length: a dependence must hold to about seven digits, as in a fit's warning.
_LEAST_SINGULAR_VALUE = 1e-13**0.5
_LEAST_ENTRY = 1e-6  # of a null vector, however inexact it is
_WELL_CONDITIONED = 1e-5  # the least eigenvalue of a Gram matrix that is used as it is
_LONG_ROW = 1e4  # a squared length, over the median one


class Design:
    """``matrix`` has the intercept's column first, if there is one."""

    def __init__(self, X: Any, has_intercept: bool) -> None:
        self.has_intercept = has_intercept
        self.matrix = _copy_for_columns(X, has_intercept)
        rows, width = self.matrix.shape
        self.centre, self.scale = np.zeros(width), np.ones(width)
        for j in range(has_intercept, width):
            values = _stored_values(self.matrix, j)
            if has_intercept and len(values) == rows:
                self.centre[j] = np.partition(values, rows // 2)[rows // 2]
                spread = np.ptp(values) / (np.abs(values).max() or 1)
                values -= values if is_rounding_noise(spread, values) else self.centre[j]
            if values.any():
                self.scale[j] = np.median(np.abs(values[values != 0]))
                values /= self.scale[j]
        if sp.issparse(self.matrix):
            self.matrix = self.matrix.tocsr()
        # Rows of sentinels would make their columns look parallel, so the longest weigh less.
        lengths = (self.matrix**2).sum(axis=1)
        longest = _LONG_ROW * np.median(lengths[lengths > 0]) if lengths.any() else 1
        self.balance = longest / np.maximum(lengths, longest)
        # Forming X' W X is fast, but squares the condition number. So a doubt is settled by QR.
        is_clear = _is_well_conditioned(gram(self.matrix, self.balance))
        self._root = None if is_clear else _triangular_root(self.matrix, self.balance)

    def to_users(self) -> Array:
        """The matrix that turns the coefficients of these columns into those of X."""
        change = np.diag(1 / self.scale)
        change[:1] -= self.centre / self.scale
        return change

    def scores(self, table: Array) -> Array:
        """For coefficients of X, with a column for each score."""
        own = table * self.scale[:, None]
        own[:1] += self.centre @ table
        return np.asarray(self.matrix @ own)

    def aliased(self) -> Array:
        """Marks the coefficients of X that can change while every score stays the same."""
        if self._root is None:
            return np.zeros(len(self.scale), bool)
        root, lengths = _unit_columns(self._root)
        _, values, vectors = np.linalg.svd(root)
        rank = np.count_nonzero(values > _LEAST_SINGULAR_VALUE)
        # A null vector is as inexact as the dependence, over the gap to the other vectors.
        error = 10 * values[rank:].max(initial=1e-14) / values[:rank].min(initial=1)
        null, least = vectors[rank:], min(error, _LEAST_ENTRY)
        aliased = np.linalg.norm(null, axis=0) > least
        if self.has_intercept and aliased.any():
            intercept = self.to_users()[0] / lengths * aliased
            aliased[0] = np.linalg.norm(null @ intercept) > least * np.linalg.norm(intercept)
        return np.asarray(aliased)

    def _independent(self, among: Array) -> Array:
        """The positions of some of the marked columns, which span them all."""
        if self._root is None or not among.any():
            return np.flatnonzero(among)
        root = _unit_columns(self._root[:, among])[0]
        rank = np.count_nonzero(np.linalg.svd(root, compute_uv=False) > _LEAST_SINGULAR_VALUE)
        order = scipy.linalg.qr(root, mode="r", pivoting=True)[1]
        return np.sort(np.flatnonzero(among)[order[:rank]])

    def basis(self, among: Array, weights: Array) -> tuple[Any, Array]:
        """Columns that span the marked ones and are well conditioned under these weights.

        With them comes the matrix that turns their coefficients into those of ``matrix``.
        """
        chosen = self._independent(among)
        columns, change = self.matrix[:, chosen], np.eye(len(among))[:, chosen]
        if _is_well_conditioned(gram(columns, weights)):
            return columns, change
        root = _triangular_root(columns, weights)
        inverse = scipy.linalg.solve_triangular(root, np.eye(len(chosen)))
        return columns @ inverse, change @ inverse


def gram(matrix: Any, weights: Array) -> Array:
    """X' W X."""
    if sp.issparse(matrix):
        return np.asarray((matrix.T @ matrix.multiply(weights[:, None])).toarray())
    total = np.zeros((matrix.shape[1],) * 2)
    for rows in batches(*matrix.shape):
        total += matrix[rows].T @ (matrix[rows] * weights[rows, None])
    return total


def unit_diagonal(square: Array) -> tuple[Array, Array]:
    """The scaled matrix, and what its rows and columns were divided by."""
    lengths = np.sqrt(np.where(square.diagonal() > 0, square.diagonal(), 1))
    return square / lengths / lengths[:, None], lengths


def _copy_for_columns(X: Any, has_intercept: bool) -> Any:
    ones = np.ones((X.shape[0], int(has_intercept)))
    if sp.issparse(X):
        return sp.csc_array(sp.hstack([sp.csr_array(ones), X]), dtype=np.float64, copy=True)
    return np.asfortranarray(np.hstack([ones, X]))


def _stored_values(matrix: Any, j: int) -> Any:
    """A view."""
    if sp.issparse(matrix):
        return matrix.data[matrix.indptr[j] : matrix.indptr[j + 1]]
    return matrix[:, j]


def _unit_columns(matrix: Array) -> tuple[Array, Array]:
    lengths = np.linalg.norm(matrix, axis=0)
    lengths[lengths == 0] = 1
    return matrix / lengths, lengths


def _is_well_conditioned(square: Array) -> bool:
    return bool(np.all(np.linalg.eigvalsh(unit_diagonal(square)[0]) > _WELL_CONDITIONED))


def _triangular_root(matrix: Any, weights: Array) -> Array:
    """R with R' R = X' W X, by a QR factorisation that takes a block of rows at a time."""
    root = np.empty((0, matrix.shape[1]))
    for rows in batches(*matrix.shape):
        block = matrix[rows].toarray() if sp.issparse(matrix) else matrix[rows]
        stacked = np.vstack([root, block * np.sqrt(weights[rows, None])])
        root = np.asarray(np.linalg.qr(stacked, mode="r"))
    return root
