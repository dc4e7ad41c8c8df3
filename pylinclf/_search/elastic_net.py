"""Cross-validated searches for the penalty of a lasso or an elastic net."""

from typing import Any, ClassVar

import numpy as np

from .._api.parameters import DEPRECATED, NON_NEGATIVE, NONE, SHARE, number, one_of
from .._estimator.posing import pose
from .._estimator.regressor import Regressor
from .._linear.elastic_net import DEFAULT_COUNT, DEFAULT_EPS, ElasticNet, Lasso, alphas_or_count
from .._linear.null_model import null_slope
from .._runtime.run import execution
from .base import BY_FEATURE, SEARCH_RULES, SearchRegressor
from .grid import SIZE, Axis, Grid, list_of, reserves
from .linear import LinearSearch
from .paths import range_of_C
from .results import Table
from .scales import factor_unit, finest_unit, harmless_alpha, target_unit
from .scoring import SQUARED_ERROR
from .tasks import Dataset


class ElasticNetCV(LinearSearch, SearchRegressor):
    """An ``ElasticNet`` whose penalty is chosen by cross-validation.

    Parameters
    ----------
    l1_ratio : float or list of float, default=0.5
        The values of ``l1_ratio`` to try: 1 is the lasso, and 0 is ridge regression.
    {eps, n_alphas, alphas/lasso, fit_intercept, precompute/unused, max_iter, tol/folds, cv}
    {copy_X/unused, verbose, n_jobs/search, positive, random_state/unused, selection/unused}
    {penalty_factor, bounds, preprocessor, scoring/lasso, refit, max_time/search}
    {warm_start/search}

    Attributes
    ----------
    alpha_, l1_ratio_ : float
        The best penalty.
    alphas_ : ndarray of shape (n_alphas,) or (n_l1_ratios, n_alphas)
        The values that were tried, from the largest. Spaced ones differ with ``l1_ratio``.
    mse_path_ : ndarray of shape (n_alphas, n_folds) or (n_l1_ratios, n_alphas, n_folds)
        Each candidate's mean squared error on each fold. It is absent with another ``scoring``.
    {dual_gap_/search, best_estimator_, best_params_, best_score_, best_index_, cv_results_}
    {n_splits_, coef_/search, intercept_/search, n_iter_/search, report_}
    {n_features_in_, feature_names_in_}

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from pylinclf import ElasticNetCV
    >>> search = ElasticNetCV(l1_ratio=[0.5, 1]).fit(*load_diabetes(return_X_y=True))
    >>> search.l1_ratio_, round(search.alpha_, 4)
    (1.0, 0.0038)
    """

    _kind: ClassVar[type[ElasticNet]] = ElasticNet
    _passed_on = ("fit_intercept", "max_iter", "tol", "positive", *BY_FEATURE)
    _rules: ClassVar = (
        ElasticNet._rules
        | SEARCH_RULES
        | {
            "alphas": list_of(NON_NEGATIVE) | SIZE | NONE | one_of("warn"),
            "eps": number("a number above 0, and at most 1", lambda x: 0 < x <= 1),
            "l1_ratio": SHARE | list_of(SHARE),
            "n_alphas": SIZE | DEPRECATED,
        }
    )

    def __init__(
        self,
        *,
        l1_ratio: Any = 0.5,
        eps: float = DEFAULT_EPS,
        n_alphas: Any = "deprecated",
        alphas: Any = DEFAULT_COUNT,
        fit_intercept: bool = True,
        precompute: Any = "auto",
        max_iter: int | None = None,
        tol: float = 1e-9,
        cv: Any = None,
        copy_X: bool = True,
        verbose: int = 0,
        n_jobs: int | None = None,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        penalty_factor: Any = None,
        bounds: Any = None,
        preprocessor: Any = None,
        scoring: Any = None,
        refit: Any = True,
        max_time: float | None = None,
        warm_start: bool = False,
    ) -> None:
        self._store(locals())

    path = staticmethod(ElasticNet.path)

    def _scoring(self) -> Any:
        return SQUARED_ERROR if self.scoring is None else self.scoring

    def score(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> float:
        """Return R^2, as scikit-learn's class does, or the score that ``scoring`` names.

        Parameters
        ----------
        {X/new, y/values, sample_weight/metric, params/search}
        """
        if self.scoring is None:
            return Regressor.score(self, X, y, sample_weight)
        return super().score(X, y, sample_weight, **params)

    def _settings(self) -> list[dict[str, float]]:
        return [{"l1_ratio": float(ratio)} for ratio in np.ravel(self.l1_ratio)]

    def _grids(self, data: Dataset) -> list[Grid]:
        settings, alphas = self._settings(), alphas_or_count(self.alphas, self.n_alphas)
        if isinstance(alphas, int):
            axes = self._spaced_axes(data, [self._model(**each) for each in settings], alphas)
        else:
            axes = [Axis.listed("alpha", np.sort(alphas)[::-1])] * len(settings)
        return [Grid((axis,), own, own) for axis, own in zip(axes, settings, strict=True)]

    def _spaced_axes(self, data: Dataset, models: list[Any], count: int) -> list[Axis]:
        """scikit-learn's values. Where they all hold a column back, weaker ones are in reserve."""
        points, y, weights = data.points, data.y, data.all_weights
        slope = null_slope(pose(models[0], points, y, weights), execution(self.n_jobs))
        finest, spread = finest_unit(points, weights, self.fit_intercept), target_unit(y, weights)
        values = []
        for model in models:
            if slope and (ratio := model.l1_ratio):
                ends = np.array([1, self.eps]) * slope / ratio
            else:
                ends = np.reciprocal(range_of_C(model, points, y, weights))
            values.append(tuple(np.geomspace(ends[0], ends[1], count).tolist()))
        if self.eps != DEFAULT_EPS or count == 1:
            return [Axis("alpha", own) for own in values]
        harmless = np.array([harmless_alpha(finest, each.l1_ratio, spread) for each in models])
        weaker = reserves(np.min(values, axis=1), harmless / factor_unit(self, points))
        return [Axis("alpha", own, (), rest) for own, rest in zip(values, weaker, strict=True)]

    def _choose(self, table: Table) -> None:
        super()._choose(table)
        alphas = np.array([grid.axes[0].values for grid in table.grids])
        is_spaced = isinstance(alphas_or_count(self.alphas, self.n_alphas), int)
        self.alphas_ = alphas if is_spaced and len(alphas) > 1 else alphas[0]
        if self.scoring is None:
            self.mse_path_ = -np.squeeze([each.score(*table.metrics) for each in table.measures])
        for name, value in getattr(self, "best_params_", {}).items():
            setattr(self, f"{name}_", value)

    def _adopt(self, preprocessor: Any, model: Any) -> None:
        super()._adopt(preprocessor, model)
        self.dual_gap_ = model.dual_gap_


class LassoCV(ElasticNetCV):
    """A ``Lasso`` whose alpha is chosen by cross-validation.

    Parameters
    ----------
    {eps, n_alphas, alphas/lasso, fit_intercept, precompute/unused, max_iter, tol/folds}
    {copy_X/unused, cv, verbose, n_jobs/search, positive, random_state/unused, selection/unused}
    {penalty_factor, bounds, preprocessor, scoring/lasso, refit, max_time/search}
    {warm_start/search}

    Attributes
    ----------
    alpha_ : float
        The best alpha.
    alphas_ : ndarray of shape (n_alphas,)
        The values that were tried, from the largest.
    mse_path_ : ndarray of shape (n_alphas, n_folds)
        Each candidate's mean squared error on each fold. It is absent with another ``scoring``.
    {dual_gap_/search, best_estimator_, best_params_, best_score_, best_index_, cv_results_}
    {n_splits_, coef_/search, intercept_/search, n_iter_/search, report_}
    {n_features_in_, feature_names_in_}

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from pylinclf import LassoCV
    >>> search = LassoCV(refit="1se").fit(*load_diabetes(return_X_y=True))
    >>> int((search.coef_ != 0).sum()), search.mse_path_.shape
    (6, (100, 5))
    """

    _kind = Lasso

    def __init__(
        self,
        *,
        eps: float = DEFAULT_EPS,
        n_alphas: Any = "deprecated",
        alphas: Any = DEFAULT_COUNT,
        fit_intercept: bool = True,
        precompute: Any = "auto",
        max_iter: int | None = None,
        tol: float = 1e-9,
        copy_X: bool = True,
        cv: Any = None,
        verbose: int = 0,
        n_jobs: int | None = None,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        penalty_factor: Any = None,
        bounds: Any = None,
        preprocessor: Any = None,
        scoring: Any = None,
        refit: Any = True,
        max_time: float | None = None,
        warm_start: bool = False,
    ) -> None:
        self._store(locals())

    @staticmethod
    def path(X: Any, y: Any, **params: Any) -> tuple[Any, ...]:
        """Return what ``ElasticNet.path`` does with ``l1_ratio=1``.

        Parameters
        ----------
        {X, y/values}
        params : dict
            Its other arguments, such as ``alphas``.
        """
        return ElasticNet.path(X, y, l1_ratio=1, **params)

    def _settings(self) -> list[dict[str, float]]:
        return [{}]
