"""The choice of a ridge's alpha, by exact leave-one-out or by folds."""

from typing import Any, ClassVar

import numpy as np

from .._api.parameters import DEPRECATED, FLAG, NON_NEGATIVE, NONE, one_of
from .._data.points import is_number
from .._data.variance import target_variance
from .._estimator.classifier import Classifier
from .._estimator.regressor import Regressor
from .._linear.ridge import Ridge, RidgeClassifier
from .base import (
    BY_FEATURE,
    SEARCH_RULES,
    LinearModelSearch,
    Measure,
    SearchClassifier,
    SearchRegressor,
)
from .folds import Search
from .grid import FIRST, Axis, Grid, list_of, reserves
from .leave_one_out import score_left_out_rows
from .results import Table
from .scales import factor_unit, finest_unit, harmless_alpha, penalty_unit
from .tasks import Dataset

_DEFAULT_ALPHAS = (0.1, 1.0, 10.0)


class RidgeSearch(LinearModelSearch):
    alpha_per_target = False
    _rules: ClassVar = (
        Ridge._rules
        | SEARCH_RULES
        | {
            "alpha_per_target": FLAG,
            "alphas": list_of(NON_NEGATIVE) | NON_NEGATIVE,
            "gcv_mode": one_of("auto", "svd", "eigen") | NONE,
            "store_cv_values": DEPRECATED,
            "store_cv_results": FLAG | NONE,  # None is the default in scikit-learn 1.6
        }
    )

    def _grids(self, data: Dataset) -> list[Grid]:
        is_default = type(self.alphas) is tuple and self.alphas == _DEFAULT_ALPHAS
        if not is_default or self.store_cv_results:
            return [Grid((Axis.listed("alpha", np.ravel(self.alphas)),))]
        points, weights = data.points, data.all_weights
        alphas = np.multiply(self.alphas, penalty_unit(self, points, weights))
        harmless = weights.sum() * harmless_alpha(finest_unit(points, weights, self.fit_intercept))
        harmless /= factor_unit(self, points)
        (weaker,) = reserves(alphas[:1], np.array([harmless]))
        # One wild row's left-out error falls with every rise of alpha, so that end stays shut.
        return [Grid((Axis("alpha", tuple(alphas.tolist()), (FIRST,), weaker),))]

    def _measure(
        self, data: Dataset, search: Search, groups: Any, metadata: dict[str, Any]
    ) -> Measure:
        causes = self.cv, groups, self.preprocessor, self.penalty_factor, self.bounds
        if any(each is not None for each in causes) or self.refit == "1se":
            for name in "store_cv_results", "alpha_per_target":
                if getattr(self, name):
                    raise ValueError(
                        f"{name} needs leave-one-out: no cv, groups, preprocessor, "
                        'penalty_factor, bounds or "1se".'
                    )
            return super()._measure(data, search, groups, metadata)
        if not np.all(self.alphas):
            raise ValueError("For leave-one-out, alphas must be above 0. Remove 0, or pass a cv.")
        self.n_splits_ = 1
        model = self._model(max_time=self.max_time, verbose=self.verbose)
        if isinstance(self, Regressor) and self.scoring is None:
            weights = data.all_weights
            search.scoring.unit = target_variance(data.y, weights) * weights.mean()
        wanted = {"keeps_rows": self.store_cv_results, "by_target": self.alpha_per_target}
        return lambda grids: [
            score_left_out_rows(model, data, grids[0].axes[0].values, search, metadata, **wanted)
        ]

    def _best_model(self, table: Table, data: Dataset, X: Any, last_best: Any) -> Any:
        (measures,) = table.measures
        if hasattr(self, "best_params_"):
            self.alpha_ = self.best_params_["alpha"]
        if self.store_cv_results:
            self.cv_results_ = np.moveaxis(measures.fact("rows")[:, 0], 0, -1)
            if isinstance(self, Regressor) and data.y.ndim == 1:
                self.cv_results_ = self.cv_results_[:, 0]
        has_one_alpha = self.refit and is_number(self.alpha_)
        if has_one_alpha and measures.fitted and (model := measures.fitted(self.alpha_)):
            return model
        return super()._best_model(table, data, X, last_best)


class RidgeCV(RidgeSearch, SearchRegressor):
    """A ``Ridge`` whose alpha is chosen by cross-validation.

    By default each row is left out in turn. That is exact, and takes one factorisation for all rows
    and all values of alpha.

    Parameters
    ----------
    {alphas/ridge, fit_intercept, scoring/ridge, cv/ridge}
    gcv_mode : {"auto", "svd", "eigen"} or None, default=None
        Has no effect. The factorisation is chosen from the shape of X.
    {store_cv_results}
    alpha_per_target : bool, default=False
        Whether each target gets its own best alpha, by leave-one-out and one metric.
    {store_cv_values, preprocessor, refit, tol/gap, max_iter, penalty_factor, bounds}
    {max_time/search, verbose, warm_start/search, n_jobs/search}

    Attributes
    ----------
    alpha_ : float or ndarray of shape (n_targets,)
        The best alpha, or with ``alpha_per_target`` each target's.
    best_score_ : float or ndarray of shape (n_targets,)
        The score of the same.
    {best_estimator_, best_params_, best_index_}
    cv_results_ : dict, or ndarray of shape (n_samples, [n_targets,] n_alphas)
        Columns with an entry for each alpha, as in ``GridSearchCV``. Leave-one-out counts as one
        split there. With ``store_cv_results``, it is each row's weighted squared errors instead, or
        its leave-one-out predictions if there is a scorer.
    n_splits_ : int
        The number of folds, or 1 for leave-one-out.
    {coef_/search, intercept_/search, n_iter_/search, report_, n_features_in_, feature_names_in_}

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from pylinclf import RidgeCV
    >>> RidgeCV(alphas=[1e-3, 1e-2, 1e-1, 1]).fit(*load_diabetes(return_X_y=True)).alpha_
    0.01
    """

    _kind = Ridge
    _passed_on = ("fit_intercept", "tol", "max_iter", *BY_FEATURE)

    def __init__(
        self,
        alphas: Any = _DEFAULT_ALPHAS,
        *,
        fit_intercept: bool = True,
        scoring: Any = None,
        cv: Any = None,
        gcv_mode: str | None = None,
        store_cv_results: bool = False,
        alpha_per_target: bool = False,
        store_cv_values: str = "deprecated",
        preprocessor: Any = None,
        refit: Any = True,
        tol: float = 1e-10,
        max_iter: int | None = None,
        penalty_factor: Any = None,
        bounds: Any = None,
        max_time: float | None = None,
        verbose: int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self._store(locals())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:  # type: ignore[override]
        """Return R^2, whatever ``scoring`` is, as scikit-learn's class does.

        Parameters
        ----------
        {X/new, y/regression, sample_weight/metric}
        """
        return Regressor.score(self, X, y, sample_weight)

    def _choose(self, table: Table) -> None:
        super()._choose(table)
        facts = table.measures[0].facts
        if "by_target" not in facts:
            return
        if len(table.metrics) > 1 or callable(self.refit):
            raise ValueError("alpha_per_target needs one metric, and no function as refit.")
        scores = np.nan_to_num(facts["by_target"][:, 0], nan=-np.inf)
        self.best_score_: Any = scores.max(axis=0)
        self.best_params_ = {"alpha": np.take(table.grids[0].axes[0].values, scores.argmax(axis=0))}


class RidgeClassifierCV(RidgeSearch, SearchClassifier):
    """A ``RidgeClassifier`` whose alpha is chosen by cross-validation.

    By default each row is left out in turn. That is exact, and takes one factorisation for all rows
    and all values of alpha.

    Parameters
    ----------
    {alphas/ridge, fit_intercept, scoring/ridge, cv/ridge, class_weight}
    {store_cv_results, store_cv_values, preprocessor, refit, tol/gap, max_iter}
    {penalty_factor, bounds, max_time/search, verbose, warm_start/search, n_jobs/search}

    Attributes
    ----------
    {best_estimator_, best_params_, best_score_, best_index_}
    cv_results_ : dict, or ndarray of shape (n_samples, 1 or n_classes, n_alphas)
        Columns with an entry for each alpha, as in ``GridSearchCV``. Leave-one-out counts as one
        split there. With ``store_cv_results``, it is each row's weighted squared errors instead, or
        its leave-one-out scores if there is a scorer.
    n_splits_ : int
        The number of folds, or 1 for leave-one-out.
    alpha_ : float
        The best alpha.
    {classes_, coef_/search, intercept_/search, n_iter_/search, report_}
    {n_features_in_, feature_names_in_}

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from pylinclf import RidgeClassifierCV
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> RidgeClassifierCV(alphas=[1e-4, 1e-3, 1e-2, 1e-1, 1]).fit(X, y).alpha_
    0.01
    """

    _kind = RidgeClassifier
    _passed_on = ("fit_intercept", "class_weight", "tol", "max_iter", *BY_FEATURE)

    def __init__(
        self,
        alphas: Any = _DEFAULT_ALPHAS,
        *,
        fit_intercept: bool = True,
        scoring: Any = None,
        cv: Any = None,
        class_weight: Any = None,
        store_cv_results: bool = False,
        store_cv_values: str = "deprecated",
        preprocessor: Any = None,
        refit: Any = True,
        tol: float = 1e-10,
        max_iter: int | None = None,
        penalty_factor: Any = None,
        bounds: Any = None,
        max_time: float | None = None,
        verbose: int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self._store(locals())

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:  # type: ignore[override]
        """Return the accuracy, whatever ``scoring`` is, as scikit-learn's class does.

        Parameters
        ----------
        {X/new, y/search, sample_weight/metric}
        """
        return Classifier.score(self, X, y, sample_weight)
