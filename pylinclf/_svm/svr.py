"""Kernel support vector regression."""

from typing import Any, ClassVar, Self

import numpy as np

from .. import _core
from .._api.parameters import POSITIVE_OR_INFINITE
from .._data.points import Array
from .._data.targets import as_training_weights
from .._data.values import RealTargets, as_values
from .._estimator.base import by_rows, fits
from .._estimator.regressor import Regressor, warn_if_inside_tube
from .base import SupportVectorMachine


class SupportVectorRegressor(SupportVectorMachine, Regressor):
    _machine = _core.Machine.REGRESSOR
    _rules: ClassVar = SupportVectorMachine._rules | {"C": POSITIVE_OR_INFINITE}

    def _targets(self, y: Any, sample_weight: Any, rows: int) -> RealTargets:
        epsilon = float(getattr(self, "epsilon", 0))
        return RealTargets(as_values(y, rows), as_training_weights(sample_weight, rows), epsilon)

    def _review(self, problem: Any) -> None:
        super()._review(problem)
        lowest, highest = problem.targets.span(has_intercept=True)
        warn_if_inside_tube(lowest, highest, problem.targets.epsilon, type(self).__name__)

    @fits
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model, and return it.

        Parameters
        ----------
        {X/kernel, y/values, sample_weight}
        """
        self._fit(X, y, sample_weight)
        return self

    @by_rows
    def predict(self, X: Any) -> Array:
        """Return the predicted target of each row.

        Parameters
        ----------
        {X/new}

        Returns
        -------
        ndarray of shape (n_samples,)
            w . phi(x) + b.
        """
        return self._map_decisions(X, np.ravel)


class SVR(SupportVectorRegressor):
    """Support vector regression with any kernel.

    It minimises

        ||w||^2 / 2 + C sum_i weight_i max(0, |y_i - w . phi(x_i) - b| - epsilon)

    where phi is the kernel's feature map, by the solver of ``SVC``.

    Parameters
    ----------
    {kernel, degree, gamma, coef0, tol/svr}
    C : float, default=1.0
        The price of an error beyond ``epsilon``. A smaller value regularises more. ``np.inf`` asks
        for a hard tube, which holds every target, and raises a ``ValueError`` if there is none.
    epsilon : float, default=0.1
        Errors up to this cost nothing. It is in the units of y, and so is C. If all targets fit
        inside this tube, the model is the middle of their range, and the fit warns.
    {shrinking, cache_size, verbose, max_iter, max_time, warm_start, n_jobs}

    Attributes
    ----------
    {support_, support_vectors_, n_support_/single, dual_coef_/single, intercept_/single}
    {coef_/single, kernel_, n_iter_/single, fit_status_, shape_fit_}
    {report_, n_features_in_, feature_names_in_}

    Examples
    --------
    >>> from pylinclf import SVR
    >>> model = SVR(kernel="linear", C=10, epsilon=0.5).fit([[0], [1], [2]], [0, 2, 4])
    >>> model.predict([[0], [2]]).round(2).tolist(), model.support_.tolist()
    ([0.5, 3.5], [0, 2])
    """

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        C: float = 1.0,
        epsilon: float = 0.1,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: int = False,
        max_iter: int | None = -1,
        max_time: float | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self._store(locals())


class NuSVR(SupportVectorRegressor):
    """Support vector regression that finds the width of its tube from a share of the rows, ``nu``.

    It minimises, over w, b and epsilon,

        ||w||^2 / 2 + C sum_i weight_i (max(0, |y_i - w . phi(x_i) - b| - epsilon) + nu epsilon)

    where phi is the kernel's feature map, by the solver of ``SVC``.

    Parameters
    ----------
    nu : float, default=0.5
        At most this share of the weight is outside the tube. Unless the tube's width is zero, at
        least this share is on support vectors.
    C : float, default=1.0
        The price of an error, and of the tube's width. A smaller value regularises more. ``np.inf``
        asks for a hard tube of no width, and raises a ``ValueError`` if there is none.
    {kernel, degree, gamma, coef0, shrinking, tol/svr, cache_size, verbose, max_iter}
    {max_time, warm_start, n_jobs}

    Attributes
    ----------
    {support_, support_vectors_, n_support_/single, dual_coef_/single, intercept_/single}
    {coef_/single, kernel_, n_iter_/single, fit_status_, shape_fit_}
    {report_, n_features_in_, feature_names_in_}

    Examples
    --------
    >>> from pylinclf import NuSVR
    >>> model = NuSVR(kernel="linear", C=10).fit([[0], [1], [2], [3]], [1, 3, 5, 7])
    >>> model.predict([[4]]).round(2).tolist()
    [9.0]
    """

    def __init__(
        self,
        *,
        nu: float = 0.5,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float = 200,
        verbose: int = False,
        max_iter: int | None = -1,
        max_time: float | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self._store(locals())
