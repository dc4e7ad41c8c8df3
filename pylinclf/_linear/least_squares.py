"""Least squares with no penalty."""

from typing import Any, Self

from .._core import Loss
from .._data.points import Points
from .._estimator.base import fits
from .._model.linear import LinearModel
from .._runtime.run import Run
from .._solvers.linear import LinearProblem, Objective
from .._solvers.singular_values import singular_values
from .regressor import SquaredErrorRegressor


class LinearRegression(SquaredErrorRegressor):
    """Ordinary least squares.

    It minimises

        sum_i weight_i (y_i - w . x_i - b)^2

    by a factorisation, or iteratively on large sparse rows and with bounds. If the columns are
    linearly dependent, a factorisation gives the shortest w, and an iterative fit warns.

    Parameters
    ----------
    {fit_intercept, copy_X/unused}
    tol : float, default=1e-10
        The fit stops once the sum of squares can fall by at most this share of that of the model
        with no coefficients.
    {n_jobs, positive, bounds, max_iter, max_time, verbose, warm_start}

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
        The coefficients w, with a row for each target if y has two dimensions.
    {intercept_/targets}
    rank_ : int
        The rank of X, once it is centred and weighted. It is present for dense X in memory, with no
        bounds.
    singular_ : ndarray of shape (min(n_samples, n_features),)
        The singular values of the same matrix.
    n_iter_ : int
        The number of the solver's steps, for the target that took the most.
    {report_, n_features_in_, feature_names_in_}

    Examples
    --------
    >>> from pylinclf import LinearRegression
    >>> model = LinearRegression().fit([[0, 1], [1, 0], [2, 2], [3, 1]], [2, 5, 5, 8])
    >>> model.coef_.round(2).tolist(), float(model.intercept_.round(2))
    ([2.0, -1.0], 3.0)
    """

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        tol: float = 1e-10,
        n_jobs: int | None = None,
        positive: bool = False,
        bounds: Any = None,
        max_iter: int | None = None,
        max_time: float | None = None,
        verbose: int = 0,
        warm_start: bool = False,
    ) -> None:
        self._store(locals())

    def _objective(self) -> Objective:
        return Objective.ridge(0, Loss.SQUARED_ERROR)

    @fits
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model, and return it. The input may be on Dask.

        Parameters
        ----------
        {X, y/regression, sample_weight}
        """
        self._forget("rank_", "singular_")
        self._fit(X, y, sample_weight)
        return self

    def _adopt(self, model: LinearModel) -> None:
        self._has_flat_coef = not model.has_target_axis
        super()._adopt(model)

    def _count_iterations(self, iterations: list[int]) -> int:
        return max(1, *iterations)

    def _inspect_columns(self, problem: LinearProblem, run: Run) -> None:
        rows, weights = problem.rows, problem.targets.weights
        if type(rows) is Points and not rows.is_sparse and problem.features is None:
            self.singular_, self.rank_ = singular_values(rows, weights, problem.has_intercept, run)
        if self.report_.route.removeprefix("gather+") != "lapack":
            super()._inspect_columns(problem, run)
