"""Least squares on targets of +1 and -1."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np

from .._base import fits
from .._core import Loss
from .._parameters import COMMON_RULES, one_of
from .._points import Array, Points
from .._report import Outcome, PythonOutcome
from .._run import Run
from .._targets import Targets
from .base import ConvexClassifier, Objective
from .least_squares import LeastSquares

_SOLVER_HINTS = ("auto", "svd", "cholesky", "lsqr", "sparse_cg", "sag", "saga", "lbfgs")


class RidgeClassifier(ConvexClassifier):
    """Regression on targets of +1 and -1, one for each class if there are more than two.

    It minimises, with an unpenalised intercept,

        sum_i weight_i (y_i - w . x_i - b)^2 + alpha ||w||^2

    Parameters
    ----------
    alpha : float
        The strength of the penalty. 0 is plain least squares, and X may be rank-deficient.
    tol : float
        The largest relative duality gap.
    copy_X, solver, random_state
        Accepted for scikit-learn's sake. They have no effect.
    fit_intercept, class_weight, max_iter, max_time, verbose, warm_start, n_jobs
        See "Common parameters" in the API reference.

    Attributes
    ----------
    coef_ : array of shape (features,) or (classes, features)
    intercept_ : array of shape (1 or classes,), or 0.0 without ``fit_intercept``
    classes_, n_iter_, report_
    """

    _rules: ClassVar = COMMON_RULES | {"solver": one_of(*_SOLVER_HINTS)}

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        max_iter: int | None = None,
        tol: float = 1e-10,
        class_weight: Any = None,
        solver: str = "auto",
        random_state: Any = None,
        max_time: float | None = None,
        verbose: int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.max_iter = max_iter
        self.tol = tol
        self.class_weight = class_weight
        self.solver = solver
        self.random_state = random_state
        self.max_time = max_time
        self.verbose = verbose
        self.warm_start = warm_start
        self.n_jobs = n_jobs

    def _objective(self) -> Objective:
        if self.alpha == 0:
            return Objective(Loss.SQUARED, 1, l2=0)
        return Objective(Loss.SQUARED, 0.5 / float(self.alpha), scale=2 * float(self.alpha))

    def _solve(
        self,
        objective: Objective,
        points: Points,
        centre: Array,
        targets: Targets,
        start: Array | None,
        run: Run,
    ) -> tuple[Array, Sequence[Outcome]]:
        problem = LeastSquares(
            points,
            centre,
            targets.signs(),
            targets.weights,
            float(self.alpha),
            self.fit_intercept,
            run.untimed,
        )
        table = problem.solve_directly()
        if table is not None and self.alpha == 0:
            # Newton steps would only drift from the shortest of the solutions.
            return table, [
                PythonOutcome("converged", 0, value, np.array([[0, value, 0]]))
                for value in problem.squared_errors(table)
            ]
        # The iterative solver certifies a direct solution, and repairs it if rounding has hurt it.
        start = start if table is None else table
        return super()._solve(objective, points, centre, targets, start, run)

    @fits
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to X, which may be dense, sparse or on Dask."""
        self.n_iter_ = np.maximum(self._fit(X, y, sample_weight), 1)
        if len(self.classes_) == 2:
            self.coef_ = self.coef_[0]
        return self
