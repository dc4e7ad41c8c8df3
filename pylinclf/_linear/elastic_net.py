"""The lasso and the elastic net."""

from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse as sp

from .._api.parameters import COMMON_RULES, DEPRECATED, FLAG, SHARE, Rule, one_of
from .._core import Loss
from .._data.points import Array
from .._data.values import as_values
from .._estimator import posing
from .._estimator.base import fits
from .._model.linear import LinearModel
from .._runtime.run import execution
from .._solvers.linear import Objective
from .null_model import null_slope
from .regressor import SquaredErrorRegressor

DEFAULT_EPS, DEFAULT_COUNT = 1e-3, 100  # of a path's alphas


class ElasticNet(SquaredErrorRegressor):
    """Least squares with an L1 and an L2 penalty.

    It minimises, with an unpenalised intercept,

        sum_i weight_i (y_i - w . x_i - b)^2 / (2 sum_i weight_i)
            + alpha l1_ratio ||w||_1 + alpha (1 - l1_ratio) ||w||^2 / 2

    by coordinate descent on working sets, and exact solves on the nonzero coefficients.

    Parameters
    ----------
    {alpha/lasso}
    l1_ratio : float, default=0.5
        1 is the lasso, and 0 is ridge regression.
    {fit_intercept, precompute/unused, max_iter, copy_X/unused, tol/gap, warm_start, positive}
    {random_state/unused, selection/unused, penalty_factor, bounds, max_time, verbose, n_jobs}

    Attributes
    ----------
    {coef_/targets, sparse_coef_, intercept_/targets, n_iter_/lasso, dual_gap_}
    {report_, n_features_in_, feature_names_in_}

    Examples
    --------
    >>> from pylinclf import ElasticNet
    >>> model = ElasticNet().fit([[0, 1], [1, 0], [2, 1], [3, 0]], [0, 2, 4, 6])
    >>> model.coef_.round(2).tolist()
    [1.14, 0.0]
    """

    _rules: ClassVar = COMMON_RULES | {
        "l1_ratio": SHARE,
        "precompute": FLAG | one_of("auto") | Rule("a matrix", lambda x: np.ndim(x) == 2),
        "selection": one_of("cyclic", "random"),
    }

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        l1_ratio: float = 0.5,
        fit_intercept: bool = True,
        precompute: Any = False,
        max_iter: int | None = None,
        copy_X: bool = True,
        tol: float = 1e-9,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        penalty_factor: Any = None,
        bounds: Any = None,
        max_time: float | None = None,
        verbose: int = 0,
        n_jobs: int | None = None,
    ) -> None:
        self._store(locals())

    def _objective(self) -> Objective:
        if not self.alpha:
            return Objective(Loss.SQUARED_ERROR, l2=0, is_mean=True)
        ratio = float(self.l1_ratio)
        return Objective(
            Loss.SQUARED_ERROR, 0.5 / float(self.alpha), ratio, 1 - ratio, is_mean=True
        )

    @fits
    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        """Fit the model, and return it. The input may be on Dask.

        Parameters
        ----------
        {X, y/regression, sample_weight}
        check_input : bool, default=True
            Has no effect. The input is always checked.
        """
        self._fit(X, y, sample_weight)
        return self

    def _adopt(self, model: LinearModel) -> None:
        super()._adopt(model)
        if model.reports:
            gaps = np.array([each.duality_gap for each in model.reports])
            self.dual_gap_ = gaps if len(gaps) > 1 else gaps[0]

    def _count_iterations(self, iterations: list[int]) -> Any:
        counts = [count or 1 for count in iterations]
        return counts if len(counts) > 1 else counts[0]

    @property
    def sparse_coef_(self) -> Any:
        """``coef_`` as a SciPy CSR matrix, with a row for each target."""
        self._require_fitted()
        return sp.csr_matrix(self._model().coef, copy=True)

    @staticmethod
    def path(
        X: Any,
        y: Any,
        *,
        l1_ratio: float = 0.5,
        eps: float = DEFAULT_EPS,
        n_alphas: Any = "deprecated",
        alphas: Any = None,
        return_n_iter: bool = False,
        **params: Any,
    ) -> tuple[Any, ...]:
        """Fit one target with no intercept at many alphas, as scikit-learn's ``enet_path`` does.

        ``regularization_path`` gives whole models, with their intercepts.

        Parameters
        ----------
        {X, y/values}
        l1_ratio : float, default=0.5
            1 is the lasso. As in scikit-learn, ``Lasso.path`` too needs to be told so.
        {eps, n_alphas}
        alphas : list of float, int or None, default=None
            The values of alpha, or how many to space geometrically. None is 100.
        return_n_iter : bool, default=False
            Whether to return the steps of each fit too.
        params : dict
            Other parameters of ``ElasticNet``, such as ``positive`` and ``tol``.

        Returns
        -------
        alphas : ndarray of shape (n_alphas,)
            From the largest to the smallest.
        coefs : ndarray of shape (n_features, n_alphas)
            The coefficients at each.
        dual_gaps : ndarray of shape (n_alphas,)
            The duality gap at each.
        """
        hints = "Xy", "check_input", "coef_init"
        params = {name: value for name, value in params.items() if name not in hints}
        model = posing.checked(ElasticNet(l1_ratio=l1_ratio, fit_intercept=False, **params))
        points = posing.read_rows(model, X, work := execution(model.n_jobs))
        y = as_values(y, len(points))
        if isinstance(alphas := alphas_or_count(alphas, n_alphas), int):
            if not l1_ratio:
                raise ValueError("With l1_ratio=0 no alpha gives a null model, so list the alphas.")
            largest = null_slope(posing.pose(model, points, y, None), work) / l1_ratio or 1
            alphas = np.geomspace(largest, eps * largest, alphas)
        alphas = np.sort(alphas)[::-1]
        for alpha in alphas:
            COMMON_RULES["alpha"].check("alphas", alpha, "path")
        with np.errstate(divide="ignore"):
            models = posing.fit_path(model, points, y, None, list(1 / alphas))
        coefs = np.column_stack([each.coef_ for each in models])
        found = alphas, coefs, np.array([each.dual_gap_ for each in models])
        return (*found, [each.n_iter_ for each in models]) if return_n_iter else found


def alphas_or_count(alphas: Any, n_alphas: Any) -> Array | int:
    """Before 1.7, scikit-learn took the count as ``n_alphas``."""
    if alphas is None or isinstance(alphas, str):
        return DEFAULT_COUNT if DEPRECATED.accepts(n_alphas) else int(n_alphas)
    if not isinstance(alphas, (int, np.integer)):
        return np.array(alphas, dtype=np.float64, ndmin=1)
    return int(alphas if DEPRECATED.accepts(n_alphas) or alphas != DEFAULT_COUNT else n_alphas)


class Lasso(ElasticNet):
    """Least squares with an L1 penalty, which sets some coefficients to zero.

    It minimises, with an unpenalised intercept,

        sum_i weight_i (y_i - w . x_i - b)^2 / (2 sum_i weight_i) + alpha ||w||_1

    by the solver of ``ElasticNet``.

    Parameters
    ----------
    {alpha/lasso, fit_intercept, precompute/unused, copy_X/unused, max_iter, tol/gap, warm_start}
    {positive, random_state/unused, selection/unused, penalty_factor, bounds, max_time, verbose}
    {n_jobs}

    Attributes
    ----------
    {coef_/targets, sparse_coef_, intercept_/targets, n_iter_/lasso, dual_gap_}
    {report_, n_features_in_, feature_names_in_}

    Examples
    --------
    >>> from pylinclf import Lasso
    >>> X, y = [[0, 1], [1, 0], [2, 1], [3, 0]], [0, 2, 4, 6]
    >>> Lasso().fit(X, y).coef_.round(2).tolist()
    [1.2, 0.0]
    >>> Lasso(penalty_factor=[0, 1]).fit(X, y).coef_.round(2).tolist()
    [2.0, 0.0]
    """

    l1_ratio = 1.0

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        precompute: Any = False,
        copy_X: bool = True,
        max_iter: int | None = None,
        tol: float = 1e-9,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        penalty_factor: Any = None,
        bounds: Any = None,
        max_time: float | None = None,
        verbose: int = 0,
        n_jobs: int | None = None,
    ) -> None:
        self._store(locals())
