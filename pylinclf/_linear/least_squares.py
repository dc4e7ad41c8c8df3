"""Direct solvers for few features or few rows:

minimise  sum_i weight_i (y_i - w . x_i - b)^2 + alpha ||w||^2
"""

import numpy as np
import scipy.linalg

from .. import _core, kernels
from .._centring import NO_CENTRE, centred_copy
from .._memory import batches
from .._points import Array, Points
from .._targets import Targets

_LARGEST_SIDE = 2400  # 46 MB, and LAPACK takes a copy
_LARGEST_UNPENALISED_SIDE = 1400  # its QR and SVD hold several matrices
# An iterative solve takes about this many multiply-adds for each stored entry and class.
_ITERATIVE_COST = 5000
_NEGLIGIBLE_WORK = 1e9
# Normal equations that are better conditioned than this keep half the digits.
_LEAST_RECIPROCAL_CONDITION = 1e-8


class LeastSquares:
    def __init__(
        self,
        points: Points,
        centre: Array,
        targets: Targets,
        alpha: float,
        has_intercept: bool,
        work: _core.Execution,
    ) -> None:
        self.points, self.centre, self.alpha = points, centre, alpha
        self.weights, self.signs = targets.weights, targets.signs()
        self.has_intercept, self.work = has_intercept, work
        self.design = _core.Design(points.matrix, centre)

    def solve_directly(self) -> Array | None:
        """The table of [weights, intercept], or None where an iterative solver is better."""
        rows, features = self.points.data.shape
        side = min(rows, features)
        if self.alpha == 0:
            if rows < features and (not self.points.is_sparse or rows * features < 2**22):
                return self._by_svd()
            if side > _LARGEST_UNPENALISED_SIDE:
                return None
        elif side > _LARGEST_SIDE or side**3 / 6 > max(
            _ITERATIVE_COST * self.points.data.size * self.signs.shape[1], _NEGLIGIBLE_WORK
        ):
            return None
        if rows < features:
            return self._by_rows() if self.alpha > 0 else None
        table = self._by_normal_equations()
        return self._by_qr() if table is None and self.alpha == 0 else table

    def squared_errors(self, table: Array) -> Array:
        scores = self.design.scores(table[:, :-1], table[:, -1], self.work)
        return np.asarray(self.weights @ np.square(scores - self.signs))

    def _with_intercepts(self, coef: Array) -> Array:
        scores = self.design.scores(coef, np.zeros(len(coef)), self.work)
        intercepts = np.average(self.signs - scores, axis=0, weights=self.weights)
        return np.column_stack([coef, intercepts * self.has_intercept])

    def _by_normal_equations(self) -> Array | None:
        features = self.points.features
        size = features + self.has_intercept
        gram = self.design.weighted_gram(self.weights, self.work)[:size, :size]
        table = self.design.weighted_sums(self.weights[:, None] * self.signs, self.work)
        gram[np.diag_indices(features)] += self.alpha
        scale = 1 / np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1))
        gram *= scale
        gram *= scale[:, None]
        factor, failure = scipy.linalg.lapack.dpotrf(gram.T, lower=True, overwrite_a=True)
        if failure or not np.isfinite(scale).all():
            return None
        if self.alpha == 0:
            reciprocal_condition = scipy.linalg.lapack.dpocon(factor, 1, uplo="L")[0]
            if reciprocal_condition < _LEAST_RECIPROCAL_CONDITION:
                return None
        solution = scipy.linalg.cho_solve((factor, True), (table[:, :size] * scale).T)
        table[:, :size], table[:, size:] = solution.T * scale, 0
        return table

    def _by_rows(self) -> Array | None:
        """w = X' a, where (X X' + alpha / weights) a + b = y, and sum(a) = 0 with an intercept."""
        points = centred_copy(self.points, self.centre)
        gram = kernels.Linear()._bind(points, points, self.work).symmetric(self.work)
        roots = np.sqrt(self.weights)[:, None]
        gram *= roots
        gram *= roots.T
        gram[np.diag_indices(len(gram))] += self.alpha
        factor, failure = scipy.linalg.lapack.dpotrf(gram.T, lower=True, overwrite_a=True)
        if failure:
            return None
        sides = np.column_stack([roots * self.signs, roots])
        solution = roots * scipy.linalg.cho_solve((factor, True), sides)
        dual, of_ones = solution[:, :-1], solution[:, -1:]
        if self.has_intercept:
            dual = dual - of_ones * dual.sum(axis=0) / of_ones.sum()
        sums = _core.Design(points.matrix, NO_CENTRE).weighted_sums(dual, self.work)
        return self._with_intercepts(sums[:, :-1])

    def _means(self) -> tuple[Array | float, Array | float]:
        """Of the centred features and of the targets, which an intercept takes away."""
        if not self.has_intercept:
            return 0, 0
        shares = self.weights[:, None] / self.weights.sum()
        return self.design.weighted_sums(shares, self.work)[0, :-1], shares[:, 0] @ self.signs

    def _weighted_rows(self, rows: slice, mean: Array | float) -> Array:
        block = self.points.dense(rows)
        block -= self.centre if self.centre.size else 0
        block -= mean
        block *= np.sqrt(self.weights[rows, None])
        return block

    def _by_svd(self) -> Array:
        """The shortest solution of a wide problem."""
        mean, target_mean = self._means()
        X = self._weighted_rows(slice(None), mean)
        y = np.sqrt(self.weights[:, None]) * (self.signs - target_mean)
        cutoff = max(X.shape) * np.finfo(float).eps
        return self._with_intercepts(scipy.linalg.lstsq(X, y, cutoff, overwrite_a=True)[0].T)

    def _by_qr(self) -> Array:
        """The shortest solution of a tall problem that is singular, or nearly so."""
        features, (mean, target_mean) = self.points.features, self._means()
        triangle = np.empty((0, features + self.signs.shape[1]))
        for rows in batches(len(self.points), triangle.shape[1]):
            y = np.sqrt(self.weights[rows, None]) * (self.signs[rows] - target_mean)
            block = np.hstack([self._weighted_rows(rows, mean), y])
            triangle = np.asarray(np.linalg.qr(np.vstack([triangle, block]), mode="r"))
        X, y = triangle[:, :features], triangle[:, features:]
        # Rank is judged with each column in units of the size it came in, which sets its rounding.
        offset = mean + (self.centre if self.centre.size else 0)
        sizes = np.hypot(np.linalg.norm(X, axis=0), np.sqrt(self.weights.sum()) * offset)
        sizes[sizes == 0] = 1
        left, values, right = np.linalg.svd(X / sizes, full_matrices=False)
        kept = values > 10 * np.sqrt(max(self.points.data.shape)) * np.finfo(float).eps
        coef = (y.T @ left[:, kept] / values[kept]) @ right[kept] / sizes
        null_space = np.linalg.qr((right[~kept] / sizes).T)[0]
        return self._with_intercepts(coef - coef @ null_space @ null_space.T)
