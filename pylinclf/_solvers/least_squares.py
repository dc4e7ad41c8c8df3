"""Direct solvers of ridge regression, for few features or few rows:

    minimise  sum_i weight_i (y_i - w . x_i - b)^2 + alpha ||w||^2

A tall problem (no more features than rows) takes a Cholesky factorisation of the normal equations,
or QR if they are ill-conditioned. A wide one takes a Cholesky factorisation of the dual system in X
X', or an SVD if alpha is 0 and that is ill-conditioned. Each returns a coefficient table: the row
[coef, intercept] for each target. (Golub and Van Loan, 2013.)
"""

import copy
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial

import numpy as np
import scipy.linalg

from .. import _core, kernels
from .._data.centring import centred_copy
from .._data.points import Array, Points
from .._model.report import Report
from .._runtime.memory import batches, require_memory
from .lapack import cholesky, cholesky_solve
from .steps import Steps

LARGEST_CAREFUL_SIDE = 1400  # QR and SVD hold several matrices
# Normal equations that are better conditioned than this keep half the digits.
_LEAST_RECIPROCAL_CONDITION = 1e-8
_LEAST_TO_BOUND = 1e-13  # the same, for each feature, to keep two digits
_SVD_COST = 10  # products of the same size


def _report(tol: float, objective: float, criterion: float, *gap_and_violation: float) -> Report:
    reason = "converged" if criterion <= tol else "stalled"
    return Report("lapack", reason, 1, objective, [[1, objective, criterion]], *gap_and_violation)


def triangle_of(rows: Array) -> Array:
    return np.asarray(np.linalg.qr(rows, mode="r"))


class LeastSquares:
    """``targets`` may be replaced between solves, which then share one Cholesky factor."""

    def __init__(
        self,
        points: Points,
        centre: Array,
        targets: Array,
        weights: Array,
        alpha: float,
        has_intercept: bool,
        steps: Steps,
    ) -> None:
        self.points, self.centre, self.alpha = points, centre, alpha
        self.targets, self.weights = targets, weights
        self.has_intercept, self.steps, self.work = has_intercept, steps, steps.work
        self.design = _core.Design(points.matrix, centre)
        self._kept: dict[str, Array] | None = None  # the products that a path shares

    def path(self, alphas: Sequence[float]) -> Iterator["LeastSquares"]:
        """This unsolved problem at each of ``alphas``. They compute X'X or X X' once."""
        self._kept = {} if len(alphas) > 1 else None
        for alpha in alphas:
            problem = copy.copy(self)
            problem.alpha = alpha
            yield problem

    def _own_copy(self, product: Callable[[], Array]) -> Array:
        if self._kept is None:
            return product()
        if product.__name__ not in self._kept:
            self._kept[product.__name__] = product()
        return self._kept[product.__name__].copy()

    def solve_directly(self) -> Array | None:
        """The coefficient table, or None if rounding has made the system singular."""
        rows, features = self.points.data.shape
        if (
            self.alpha == 0
            and rows < features + self.has_intercept
            and self._row_factor is not None
        ):
            return self._by_rows()
        if rows < features:
            return self._by_rows() if self.alpha > 0 else self._by_svd()
        return self.solve_tall() if self.alpha == 0 else self._by_normal_equations(0)

    def solve_tall(self) -> Array:
        """The coefficient table of a tall problem, accurate even if it is ill-conditioned."""
        table = self._by_normal_equations(_LEAST_RECIPROCAL_CONDITION)
        return self._by_qr() if table is None else table

    def judge(self, table: Array, tol: float, errors: Array | None = None) -> list[Report]:
        """Test convergence, in two passes over X for all the targets, or one given ``errors``."""
        errors, coef = self.errors(table) if errors is None else errors, table[:, :-1]
        if self.alpha == 0:
            return self._judge_unpenalised(errors, tol)
        weighted = self.weights[:, None] * errors
        residuals = self.design.weighted_sums(weighted, self.work)
        residuals[:, :-1] -= self.alpha * coef
        squares = np.einsum("ij,ij->j", weighted, errors)
        return self.outcomes(
            squares + self.alpha * np.einsum("ij,ij->i", coef, coef), residuals, tol
        )

    def outcomes(
        self, objectives: Array, residuals: Array, tol: float, rounding: Array | float = 0
    ) -> list[Report]:
        """The verdicts for alpha > 0, from the residuals [r, r_b] of the normal equations.

        The best intercept gains r_b^2 / sum(weights), and leaves r less r_b times the mean row. The
        curvature in w is at least alpha, so w can gain at most that vector's square over alpha.
        """
        slopes, of_intercepts = residuals[:, :-1], residuals[:, -1] * self.has_intercept
        violations = 2 * np.maximum(np.abs(slopes).max(axis=1), np.abs(of_intercepts))
        slopes = (slopes - of_intercepts[:, None] * self._mean_row) / np.sqrt(self.alpha)
        gaps = np.einsum("ij,ij->i", slopes, slopes) + of_intercepts**2 / self.weights.sum()
        if np.any(gaps > tol * objectives):
            gaps = np.minimum(gaps, self._gains_by_factor(residuals))
        gaps = np.minimum(gaps + rounding, objectives)
        criteria = gaps / np.maximum(objectives, 1e-300)
        return list(map(partial(_report, tol), objectives, criteria, gaps, violations))

    def _gains_by_factor(self, residuals: Array) -> Array | float:
        """r' inverse(A) r is the exact gain. Twice it is a bound, if the factor has some digits."""
        if "_feature_factor" not in vars(self):
            return np.inf
        steps = self.solve_normal_equations(residuals, _LEAST_TO_BOUND * self.points.features)
        return np.inf if steps is None else 2 * np.abs(np.einsum("ij,ij->i", steps, residuals))

    def _judge_unpenalised(self, errors: Array, tol: float) -> list[Report]:
        """Test convergence for alpha = 0.

        The duality gap is then the Newton decrement: how far the objective can still fall. ``tol``
        bounds that over the objective of the zero model.
        """
        objectives, scale = self.weights @ np.square(errors), self.weights @ np.square(self.targets)
        gains = objectives  # no objective is negative
        if np.any(gains > tol * scale):
            gains = np.minimum(gains, self._remaining_gains(errors))
        return list(
            map(partial(_report, tol), objectives, gains / np.maximum(scale, 1e-300), gains)
        )

    def _remaining_gains(self, errors: Array) -> Array:
        """The Newton decrement, which is the part of the errors that X can still explain."""
        targets, self.targets = self.targets, errors
        is_tall = len(self.points) >= self.points.features
        step = self.solve_tall() if is_tall else self._by_svd()
        self.targets = targets
        change = self.design.scores(step[:, :-1], step[:, -1], self.work)
        gains = np.asarray(self.weights @ np.square(change))
        if is_tall and self._feature_factor[2] >= _LEAST_RECIPROCAL_CONDITION:
            return gains
        # An SVD drops directions that look like rounding errors, and a small column could be among
        # them. So also take the decrease that an exact step along each single column gives.
        mean = self._means()[0]
        slopes, curvatures = np.zeros((errors.shape[1], self.points.features)), 0
        for rows in batches(len(self.points), self.points.features):
            block = self._weighted_rows(rows, mean)
            slopes += (np.sqrt(self.weights[rows, None]) * errors[rows]).T @ block
            curvatures += np.einsum("ij,ij->j", block, block)
        by_column = np.square(slopes) / np.where(curvatures > 0, curvatures, 1)
        return np.asarray(np.maximum(gains, by_column.max(axis=1)))

    def errors(self, table: Array) -> Array:
        return np.asarray(self.targets - self.design.scores(table[:, :-1], table[:, -1], self.work))

    def squared_errors(self, table: Array) -> Array:
        return np.asarray(self.weights @ np.square(self.errors(table)))

    def with_intercepts(self, coef: Array) -> Array:
        scores = self.design.scores(coef, np.zeros(len(coef)), self.work)
        intercepts = np.average(self.targets - scores, axis=0, weights=self.weights)
        return np.column_stack([coef, intercepts * self.has_intercept])

    def as_sums_of_rows(self, coef: Array) -> Array:
        """For alpha = 0, some a with X'a = coef', and with sum(a) = 0 if there is an intercept."""
        size, scale = self.points.features + self.has_intercept, self._feature_factor[1]
        square = self.normal_matrix[:size, :size] * scale * scale[:, None]
        mixes = np.column_stack([coef, np.zeros(len(coef))])  # a is in the span of X's columns
        mixes[:, :size] = mixes[:, :size] * scale @ scipy.linalg.pinvh(square, lower=False) * scale
        return self.weights[:, None] * self.design.scores(mixes[:, :-1], mixes[:, -1], self.work)

    @cached_property
    def normal_matrix(self) -> Array:
        """[X, 1]' diag(weights) [X, 1], plus alpha on the features' diagonal."""
        matrix = self._own_copy(self._column_products)
        matrix[-1] = matrix[:, -1]  # otherwise only the upper triangle is filled
        matrix[np.diag_indices(self.points.features)] += self.alpha
        return matrix

    def times_normal_matrix(self, table: Array) -> Array:
        return np.asarray(scipy.linalg.blas.dsymm(1, self.normal_matrix.T, table.T, lower=True).T)

    @cached_property
    def _feature_factor(self) -> tuple[Array, Array, float]:
        """Factor the normal equations, scaled to a unit diagonal.

        Returns the Cholesky factor, the scales, and the reciprocal condition number, which is
        negative if the factorisation failed.
        """
        size = self.points.features + self.has_intercept
        gram = self.normal_matrix[:size, :size]
        scale = 1 / np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1))
        factor = np.multiply(gram.T, scale[:, None], order="F")
        factor *= scale
        if not (np.isfinite(scale).all() and cholesky(factor, self.steps)):
            return np.empty(0), scale, -1
        return factor, scale, scipy.linalg.lapack.dpocon(factor, 1, uplo="L")[0]

    def _by_normal_equations(self, least_reciprocal_condition: float) -> Array | None:
        sides = self.design.weighted_sums(self.weights[:, None] * self.targets, self.work)
        return self.solve_normal_equations(sides, least_reciprocal_condition)

    def solve_normal_equations(
        self, sides: Array, least_reciprocal_condition: float
    ) -> Array | None:
        """``sides`` is the table y' diag(weights) [X, 1]."""
        factor, scale, reciprocal_condition = self._feature_factor
        if reciprocal_condition < least_reciprocal_condition:
            return None
        solution = cholesky_solve(factor, (sides[:, : len(scale)] * scale).T, self.steps)
        table = np.zeros_like(sides)
        table[:, : len(scale)] = solution.T * scale
        return table

    def _column_products(self) -> Array:
        return self.design.weighted_gram(self.weights, self.work)

    def row_products(self) -> Array:
        """The upper triangle of X X', for the centred rows."""
        if not self.points.is_sparse:
            return self.design.row_products(self.work)
        points = centred_copy(self.points, self.centre)
        return kernels.Linear()._bind(points, points, self.work).symmetric(self.work)

    @cached_property
    def _row_factor(self) -> Array | None:
        gram, roots = self._own_copy(self.row_products), np.sqrt(self.weights)[:, None]
        if self.alpha == 0:
            # The intercept absorbs a constant, which keeps centred rows from being dependent.
            gram += self.has_intercept * gram.trace() / len(gram) ** 2
        gram *= roots
        gram *= roots.T
        usual = gram.trace() / len(gram)
        gram[np.diag_indices(len(gram))] += self.alpha or usual * (self.weights == 0)
        factor = np.asfortranarray(gram.T)
        if not cholesky(factor, self.steps):
            return None
        is_accurate = self.alpha > 0 or (
            scipy.linalg.lapack.dpocon(factor, usual, uplo="L")[0] >= _LEAST_RECIPROCAL_CONDITION
        )
        return factor if is_accurate else None

    def _by_rows(self) -> Array | None:
        """w = X' a, where (X X' + alpha / weights) a + b = y, and sum(a) = 0 with an intercept."""
        if self._row_factor is None:
            return None
        roots = np.sqrt(self.weights)[:, None]
        sides = np.column_stack([roots * self.targets, roots])
        solution = roots * cholesky_solve(self._row_factor, sides, self.steps)
        dual, of_ones = solution[:, :-1], solution[:, -1:]
        if self.has_intercept:
            dual = dual - of_ones * dual.sum(axis=0) / of_ones.sum()
        return self.with_intercepts(self.design.weighted_sums(dual, self.work)[:, :-1])

    def _means(self) -> tuple[Array | float, Array | float]:
        """The weighted means of the centred features and of the targets, or 0 with no intercept."""
        target_mean = np.average(self.targets, 0, self.weights) if self.has_intercept else 0
        return self._mean_row, target_mean

    @cached_property
    def _mean_row(self) -> Array | float:
        if not self.has_intercept:
            return 0
        if "normal_matrix" in vars(self):
            return np.asarray(self.normal_matrix[-1, :-1] / self.normal_matrix[-1, -1])
        shares = self.weights[:, None] / self.weights.sum()
        return np.asarray(self.design.weighted_sums(shares, self.work)[0, :-1])

    def _weighted_rows(self, rows: slice, mean: Array | float) -> Array:
        block = self.points.dense(rows)
        block -= self.centre if self.centre.size else 0
        block -= mean
        block *= np.sqrt(self.weights[rows, None])
        return block

    def _by_svd(self) -> Array:
        """The minimum-norm solution of a wide problem."""
        rows, features = self.points.data.shape
        require_memory(
            16 * rows * features,
            f"Least squares with no penalty, on {rows:,} rows of {features:,} features,",
            "Use an alpha above 0.",
        )
        mean, target_mean = self._means()
        y = np.sqrt(self.weights[:, None]) * (self.targets - target_mean)

        def solve(*, evens_columns: bool) -> Array:
            X = self._weighted_rows(slice(None), mean)
            sizes = self._column_sizes(X, mean) if evens_columns else 1
            X /= sizes
            shortest = partial(np.linalg.lstsq, X, y, self._rank_cutoff())
            coef = self.steps.whole(shortest, _SVD_COST * rows**2 * features)[0]
            return self.with_intercepts(coef.T / sizes)

        # One huge column can make all the others look like its rounding errors.
        shortest, negligible = solve(evens_columns=False), 1e-12 * np.square(y).sum()
        if (error := self.squared_errors(shortest).sum()) <= negligible:
            return shortest
        evened = solve(evens_columns=True)
        return evened if self.squared_errors(evened).sum() < error - negligible else shortest

    def _column_sizes(self, centred: Array, mean: Array | float) -> Array:
        """Each column's norm before centring, to which its rounding errors are proportional."""
        offset = mean + (self.centre if self.centre.size else 0)
        sizes = np.hypot(np.linalg.norm(centred, axis=0), np.sqrt(self.weights.sum()) * offset)
        return np.where(sizes > 0, sizes, 1)

    def _rank_cutoff(self) -> float:
        return float(10 * np.sqrt(max(self.points.data.shape)) * np.finfo(float).eps)

    def _by_qr(self) -> Array:
        """The minimum-norm solution of a tall problem that is singular, or nearly so."""
        features, (mean, target_mean) = self.points.features, self._means()
        triangle = np.sqrt(self.alpha) * np.eye(features, features + self.targets.shape[1])
        for rows in batches(len(self.points), triangle.shape[1]):
            y = np.sqrt(self.weights[rows, None]) * (self.targets[rows] - target_mean)
            block = np.hstack([self._weighted_rows(rows, mean), y])
            block = np.vstack([triangle, block])
            triangle = self.steps.whole(partial(triangle_of, block), block.size * features)
        X, y = triangle[:, :features], triangle[:, features:]
        sizes = self._column_sizes(X, mean)
        svd = partial(np.linalg.svd, X / sizes, full_matrices=False)
        left, values, right = self.steps.whole(svd, _SVD_COST * features**3)
        kept = values > self._rank_cutoff()
        coef = (y.T @ left[:, kept] / values[kept]) @ right[kept] / sizes
        null_space = np.linalg.qr((right[~kept] / sizes).T)[0]
        return self.with_intercepts(coef - coef @ null_space @ null_space.T)
