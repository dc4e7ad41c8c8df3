"""Least squares on targets of +1 and -1."""

from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np

from .._api.parameters import COMMON_RULES, FALSE, NON_NEGATIVE, Rule, one_of
from .._data.label_sets import LabelSets
from .._data.points import Array, is_dask, is_number
from .._data.targets import score_count
from .._estimator.base import fits
from .._solvers.linear import LinearProblem, Objective
from .classifier import LinearClassifier

_SOLVER_HINTS = ("auto", "svd", "cholesky", "lsqr", "sparse_cg", "sag", "saga", "lbfgs")
_ALPHAS = Rule(
    "an array of them",
    lambda value: (
        (isinstance(value, (list, tuple)) or np.ndim(value) == 1)
        and len(value) > 0
        and all(map(NON_NEGATIVE.accepts, value))
    ),
)


class RidgeClassifier(LinearClassifier):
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
        at most this. With ``alpha=0`` there is no dual, and it bounds the Newton decrement (how far
        the objective can still fall) over the objective of the zero model.
    {class_weight}
    solver : str, default="auto"
        Has no effect. scikit-learn's names are accepted, and the solver is chosen by its cost.
    positive : bool, default=False
        Must be False. Coefficients cannot be constrained to be positive.
    {random_state/unused, max_time, verbose, warm_start, n_jobs}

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

    _rules: ClassVar = COMMON_RULES | {
        "alpha": NON_NEGATIVE | _ALPHAS,
        "positive": FALSE,
        "solver": one_of(*_SOLVER_HINTS),
    }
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
        max_time: float | None = None,
        verbose: int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self._store(locals())

    def _upgrade(self, version: int) -> None:
        super()._upgrade(version)
        if version < 3:
            self.positive = False

    def _objective(self) -> Objective:
        return Objective.ridge(float(self.alpha if is_number(self.alpha) else min(self.alpha)))

    def _problem(self, rows: Any, y: Any, sample_weight: Any) -> LinearProblem:
        problem = super()._problem(rows, y, sample_weight)
        if is_number(self.alpha) or len(self.alpha) == 1:
            return problem
        targets: Any = problem.targets
        classes = len(targets.classes)
        scores = classes if isinstance(targets, LabelSets) else score_count(targets.classes)
        if len(self.alpha) != scores:
            raise ValueError(
                f"alpha has {len(self.alpha)} values, and a model of {classes} classes takes "
                + ("one." if scores == 1 else "one, or one for each class.")
            )
        return replace(problem, by_output=[Objective.ridge(float(each)) for each in self.alpha])

    @fits
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model, and return it. With one alpha, the input may be on Dask.

        Parameters
        ----------
        {X, y/multilabel, sample_weight}
        """
        if is_dask(X) and np.size(self.alpha) > 1:
            raise ValueError("On Dask, alpha must be one number. Pass one, or X.compute().")
        self._fit(X, y, sample_weight)
        return self

    def _count_iterations(self, iterations: list[int]) -> Array:
        return np.array([count or 1 for count in iterations])
