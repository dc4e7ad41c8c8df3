"""Least squares with an L2 penalty: on real targets, and on +1 and -1 for classes."""

from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np

from .._api.parameters import COMMON_RULES, NON_NEGATIVE, Rule, one_of
from .._core import Loss
from .._data.label_sets import LabelSets
from .._data.points import Array, is_number
from .._data.targets import Targets, score_count
from .._estimator.base import fits
from .._solvers.linear import LinearProblem, Objective
from .base import LinearEstimator
from .classifier import LinearClassifier
from .regressor import SquaredErrorRegressor

_SOLVER_HINTS = ("auto", "svd", "cholesky", "lsqr", "sparse_cg", "sag", "saga", "lbfgs")
_ALPHAS = Rule(
    "an array of them",
    lambda value: (
        (isinstance(value, (list, tuple)) or np.ndim(value) == 1)
        and len(value) > 0
        and all(map(NON_NEGATIVE.accepts, value))
    ),
)


class RidgeEstimator(LinearEstimator):
    _loss: ClassVar[Loss]
    _rules: ClassVar = COMMON_RULES | {
        "alpha": NON_NEGATIVE | _ALPHAS,
        "solver": one_of(*_SOLVER_HINTS),
    }

    def _objective(self) -> Objective:
        alpha = self.alpha if is_number(self.alpha) else min(self.alpha)
        return Objective.ridge(float(alpha), self._loss)

    def _problem(self, rows: Any, y: Any, sample_weight: Any) -> LinearProblem:
        problem = super()._problem(rows, y, sample_weight)
        if is_number(self.alpha) or len(self.alpha) == 1:
            return problem
        targets: Any = problem.targets
        has_classes = isinstance(targets, (Targets, LabelSets))
        count = len(targets.classes) if has_classes else targets.outputs
        scores = score_count(targets.classes) if isinstance(targets, Targets) else count
        if len(self.alpha) != scores:
            one, many = ("class", "classes") if has_classes else ("target", "targets")
            raise ValueError(
                f"alpha has {len(self.alpha)} values, and a model of {count} "
                f"{many if count > 1 else one} takes "
                + ("one." if scores == 1 else f"one, or one for each {one}.")
            )
        objectives = [Objective.ridge(float(each), self._loss) for each in self.alpha]
        return replace(problem, by_output=objectives)

    def _count_iterations(self, iterations: list[int]) -> Array:
        return np.array([count or 1 for count in iterations])


class Ridge(RidgeEstimator, SquaredErrorRegressor):
    """Least squares with an L2 penalty.

    It minimises, with an unpenalised intercept,

        sum_i weight_i (y_i - w . x_i - b)^2 + alpha ||w||^2

    by a Cholesky factorisation if there are few features or few rows, and otherwise iteratively.

    Parameters
    ----------
    alpha : float or array-like of shape (n_targets,), default=1.0
        The strength of the penalty. Each target may have its own. 0 is plain least squares, which
        warns if columns are linearly dependent.
    {fit_intercept, copy_X/unused, max_iter, tol/gap, solver/unused, positive}
    {random_state/unused, penalty_factor, bounds, max_time, verbose, warm_start, n_jobs}

    Attributes
    ----------
    {coef_/targets, intercept_/targets}
    n_iter_ : ndarray of shape (n_targets,)
        The number of the solver's steps for each target, at least 1.
    solver_ : str
        The same as ``report_.route``.
    {report_, n_features_in_, feature_names_in_}

    Examples
    --------
    >>> from pylinclf import Ridge
    >>> model = Ridge(alpha=10).fit([[0], [1], [3], [4]], [0, 2, 6, 8])
    >>> model.coef_.round(2).tolist(), model.predict([[5]]).round(2).tolist()
    ([1.0], [7.0])
    """

    _loss = Loss.SQUARED_ERROR

    def __init__(
        self,
        alpha: Any = 1.0,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        max_iter: int | None = None,
        tol: float = 1e-10,
        solver: str = "auto",
        positive: bool = False,
        random_state: Any = None,
        penalty_factor: Any = None,
        bounds: Any = None,
        max_time: float | None = None,
        verbose: int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self._store(locals())

    @fits
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model, and return it. The input may be on Dask.

        Parameters
        ----------
        {X, y/regression, sample_weight}
        """
        self._fit(X, y, sample_weight)
        return self

    @property
    def solver_(self) -> str:
        """The solvers that ran."""
        return self.report_.route


class RidgeClassifier(RidgeEstimator, LinearClassifier):
    """Ridge regression on targets of +1 and -1, one-vs-rest for more than two classes.

    It minimises, with an unpenalised intercept,

        sum_i weight_i (y_i - w . x_i - b)^2 + alpha ||w||^2

    by a Cholesky factorisation if there are few features or few rows, and otherwise iteratively.

    Parameters
    ----------
    alpha : float or array-like of shape (n_classes,), default=1.0
        The strength of the penalty. With more than two classes, each may have its own. 0 is plain
        least squares, which warns if columns are linearly dependent, since their coefficients are
        then not unique.
    {fit_intercept, copy_X/unused, max_iter}
    tol : float, default=1e-10
        The fit stops once it has proved that (primal - dual) / primal, the relative duality gap, is
        at most this. With ``alpha=0`` it bounds how far the objective can still fall, over the
        objective of the zero model.
    {class_weight}
    {solver/unused}
    {positive, random_state/unused, penalty_factor, bounds, max_time, verbose, warm_start, n_jobs}

    Attributes
    ----------
    {classes_}
    coef_ : ndarray of shape (n_features,) or (n_classes, n_features)
        The coefficients w of each score. Two classes share one score, positive for ``classes_[1]``.
    {intercept_/scalar}
    n_iter_ : ndarray of shape (1,) or (n_classes,)
        The number of the solver's steps for each score, at least 1.
    {report_, n_features_in_, feature_names_in_}

    Examples
    --------
    >>> from pylinclf import RidgeClassifier
    >>> model = RidgeClassifier(alpha=2).fit([[0], [1], [3], [4]], [0, 0, 1, 1])
    >>> model.coef_.round(2).tolist(), model.predict([[1.5], [2.5]]).tolist()
    ([0.5], [0, 1])
    """

    _loss = Loss.SQUARED
    _has_flat_coef = True

    def __init__(
        self,
        alpha: Any = 1.0,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        max_iter: int | None = None,
        tol: float = 1e-10,
        class_weight: Any = None,
        solver: str = "auto",
        positive: bool = False,
        random_state: Any = None,
        penalty_factor: Any = None,
        bounds: Any = None,
        max_time: float | None = None,
        verbose: int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self._store(locals())

    @fits
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model, and return it. The input may be on Dask.

        Parameters
        ----------
        {X, y/multilabel, sample_weight}
        """
        self._fit(X, y, sample_weight)
        return self
