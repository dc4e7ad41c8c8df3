"""Ridge regression's exact leave-one-out errors, for many values of alpha from one factorisation.

A row's error when it is left out, with all its weight, is its training error over 1 - h_i. The
leverage h_i is the derivative of its fitted value by its own target. The intercept is unpenalised.
(Rifkin and Lippert, 2007.)
"""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import solve_banded

from .. import _core
from .._data.points import Array
from .._runtime.memory import batches, require_memory
from .graded_qr import GradedQr
from .lapack import Tridiagonal, cholesky, eigenpairs, invert_triangle
from .least_squares import LeastSquares
from .steps import Steps

_MATRICES = 4  # of the factored matrix's size, at the peak
_TOLERABLE_ROUNDING = 1e-5  # as a share of an error
_EPSILON = float(np.finfo(float).eps)


class LeaveOneOut:
    """Use it inside ``one_blas_thread``. The problem's own alpha must be 0, and is not used."""

    def __init__(self, problem: LeastSquares, alphas: Array, steps: Steps) -> None:
        self.problem, self.alphas, self.steps = problem, alphas, steps
        self.is_resolved = True  # whether float64 has kept the digits of the errors so far

    @staticmethod
    def of(problem: LeastSquares, alphas: Array, steps: Steps) -> "LeaveOneOut":
        rows, features = problem.points.data.shape
        require_memory(
            8
            * (
                _MATRICES * min(rows, features) ** 2
                + rows * (len(alphas) + 4 * problem.targets.shape[1])
            ),
            f"Leave-one-out on {rows:,} rows of {features:,} features",
            "Pass a number of folds, such as cv=5.",
        )
        is_tall = features < np.count_nonzero(problem.weights) or 2 * features < rows
        return (_ByFeatures if is_tall else _ByRows)(problem, alphas, steps)

    def errors(self) -> Iterator[Array]:
        """For each alpha, the targets less their leave-one-out predictions."""
        careful = None
        for alpha, errors in zip(self.alphas, self._quick_errors(), strict=True):
            if not self.is_resolved:
                careful = careful or GradedQr(self.problem, self.steps.check)
                errors = careful.errors(alpha)
            yield errors

    def _quick_errors(self) -> Iterator[Array]:
        """The same, but it clears ``is_resolved`` where rounding has spoilt them."""
        raise NotImplementedError

    def coef(self, alpha: float) -> Array:
        """The coefficients of the fit to all rows."""
        raise NotImplementedError

    def _lift(self, diagonal: Array) -> Array:
        """What must be added to a singular matrix's diagonal for float64 to resolve it."""
        return np.asarray(len(diagonal) * _EPSILON * diagonal)


class _ByFeatures(LeaveOneOut):
    """Finds V and m such that the inverse of X'X + alpha I is V diag(1 / (1 + (alpha - a) m)) V'.

    With X'X + a I = L L', they come from the eigenpairs of inverse(L) inverse(L)'. Unlike those of
    X'X itself, these stay accurate when the columns have very different scales.
    """

    def __init__(self, problem: LeastSquares, alphas: Array, steps: Steps) -> None:
        super().__init__(problem, alphas, steps)
        moments, weights = problem.normal_matrix, problem.weights
        self._mean = moments[-1, :-1] / moments[-1, -1] * problem.has_intercept
        self._target_mean = weights @ problem.targets / moments[-1, -1] * problem.has_intercept
        self._middle = np.sqrt(alphas.min()) * np.sqrt(alphas.max())
        gram = moments[:-1, :-1] - np.outer(moments[-1, :-1], self._mean)
        gram[np.diag_indices(len(gram))] += self._middle
        factor = gram.T.copy(order="F")
        if failure := not cholesky(factor, steps):
            gram[np.diag_indices(len(gram))] += 8 * self._lift(moments.diagonal()[:-1])
            cholesky(factor := np.asfortranarray(gram.T), steps)
        # A pivot is what the other columns leave of its own, and is at least alpha.
        pivots = np.maximum(factor.diagonal() ** 2 - self._middle, 0) + alphas.min()
        noise = _EPSILON * moments.diagonal()[:-1]
        self.is_resolved = not failure and bool(np.all(noise < _TOLERABLE_ROUNDING * pivots))
        inverse = invert_triangle(factor, steps)
        values, vectors = eigenpairs(steps.product(inverse, inverse.T), steps)
        self._values = np.clip(values, 0, 1 / self._middle)
        self._basis = steps.product(vectors.T, inverse)  # V'
        offsets = weights[:, None] * (problem.targets - self._target_mean)
        sums = problem.design.weighted_sums(offsets, problem.work)[:, :-1]
        self._sides = steps.product(sums, self._basis.T)

    def _shrinkage(self, alpha: Array | float) -> Array:
        return np.asarray(1 / ((1 - self._middle * self._values) + alpha * self._values))

    def coef(self, alpha: float) -> Array:
        return self.steps.product(self._sides * self._shrinkage(alpha), self._basis)

    def _quick_errors(self) -> Iterator[Array]:
        problem = self.problem
        points, weights = problem.points, problem.weights
        shrinkages, shifts = self._shrinkage(self.alphas[:, None]).T, -self._basis @ self._mean
        leverages = np.empty((len(self.alphas), len(points)))
        for rows in batches(len(points), points.features):
            design = _core.Design(points.view(rows).matrix, problem.centre)
            rotated = design.scores(self._basis, shifts, problem.work)
            leverages[:, rows] = (np.square(rotated, out=rotated) @ shrinkages).T
        for alpha, own in zip(self.alphas, leverages, strict=True):
            coef = self.coef(alpha)
            errors = problem.design.scores(
                coef, self._target_mean - coef @ self._mean, problem.work
            )
            np.subtract(problem.targets, errors, out=errors)
            rests = 1 - weights * (own + problem.has_intercept / weights.sum())
            self.is_resolved &= bool(rests.min() * _TOLERABLE_ROUNDING > _EPSILON)
            errors /= np.maximum(rests, _EPSILON)[:, None]
            yield errors


class _ByRows(LeaveOneOut):
    """With s the roots of the weights, G = diag(s) X X' diag(s) + alpha I, and P its inverse less
    the part along s that the intercept takes, the error of row i is (P s y)_i / (s_i P_ii).

    G is only made tridiagonal, which is enough to solve with it in linear time for every alpha.
    """

    def __init__(self, problem: LeastSquares, alphas: Array, steps: Steps) -> None:
        super().__init__(problem, alphas, steps)
        self._roots = roots = np.sqrt(problem.weights)[:, None]
        gram = problem.row_products()
        # The intercept absorbs a constant, which keeps centred rows from making G singular.
        gram += problem.has_intercept * gram.trace() / len(gram) ** 2
        gram *= roots
        gram *= roots.T
        self._noise = _EPSILON * gram.trace()  # about the error of an eigenvalue, at most
        self._floor = self._lift(gram.diagonal()).mean()
        form = Tridiagonal(np.asfortranarray(gram.T), steps)
        self._diagonal, self._beside, self._basis = form.diagonal, form.beside[:-1], form.basis()
        sides = np.column_stack([roots * problem.targets, roots])
        self._sides = steps.product(self._basis.T, sides)

    def _solve(self, alpha: float) -> tuple[Array, Array]:
        """P s y, and what the intercept takes from the diagonal of G's inverse."""
        diagonal = self._diagonal + max(alpha, self._floor)
        bands = [np.append(0, self._beside), diagonal, np.append(self._beside, 0)]
        solution = self.steps.product(self._basis, solve_banded((1, 1), bands, self._sides))
        dual, of_roots = solution[:, :-1], solution[:, -1:]
        share = of_roots * self.problem.has_intercept / (self._roots.T @ of_roots)
        return dual - share * (self._roots.T @ dual), share * of_roots

    def _inverse_diagonals(self) -> Array:
        """T + alpha I = L D L' with a bidiagonal L, so Q inverse(L') comes column by column."""
        alphas = np.maximum(self.alphas, self._floor)[:, None]
        pivots = self._diagonal[0] + alphas
        column = np.tile(self._basis[:, 0], (len(alphas), 1))
        diagonals = column**2 / pivots
        for j, beside in enumerate(self._beside, 1):
            ratios = beside / pivots
            pivots = self._diagonal[j] + alphas - ratios * beside
            column *= -ratios
            column += self._basis[:, j]
            diagonals += column**2 / pivots
        return np.asarray(diagonals)

    def coef(self, alpha: float) -> Array:
        dual = self._roots * self._solve(alpha)[0]
        return self.problem.design.weighted_sums(dual, self.problem.work)[:, :-1]

    def _quick_errors(self) -> Iterator[Array]:
        roots = np.where(self._roots > 0, self._roots, np.inf)  # a weightless row counts as exact
        for alpha, diagonal in zip(self.alphas, self._inverse_diagonals(), strict=True):
            dual, taken = self._solve(alpha)
            largest = diagonal[self.problem.weights > 0].max()
            self.is_resolved &= bool(self._noise * largest < _TOLERABLE_ROUNDING)
            yield dual / (diagonal[:, None] - taken) / roots
