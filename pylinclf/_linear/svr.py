"""Linear support vector regression."""

import math
from typing import Any, ClassVar, Self

from .. import _core
from .._api.parameters import COMMON_RULES, POSITIVE_OR_INFINITE, one_of
from .._data.targets import as_training_weights
from .._data.values import RealTargets, as_values
from .._estimator.base import fits
from .._estimator.regressor import warn_if_inside_tube
from .._solvers.linear import Objective
from .regressor import LinearRegressor

_LOSSES = {
    "epsilon_insensitive": _core.Loss.TUBE,
    "squared_epsilon_insensitive": _core.Loss.SQUARED_TUBE,
}


class LinearSVR(LinearRegressor):
    """Linear support vector regression.

    It minimises, with an unpenalised intercept,

        C sum_i weight_i loss(max(0, |y_i - w . x_i - b| - epsilon)) + ||w||^2 / 2

    by the solvers of ``LinearSVC``.

    Parameters
    ----------
    epsilon : float, default=0.0
        Errors up to this cost nothing. It is in the units of y. If all targets fit inside this
        tube, the model is the middle of their range, and the fit warns.
    {tol/gap}
    C : float, default=1.0
        The price of an error beyond ``epsilon``. A smaller value regularises more. ``np.inf`` asks
        for a hard tube, which holds every target to within ``tol`` times their range, and raises a
        ``ValueError`` if there is none.
    loss : {"epsilon_insensitive", "squared_epsilon_insensitive"}, default="epsilon_insensitive"
        Whether the error beyond ``epsilon`` counts as it is, or squared. The first poses the same
        problem as ``SVR(kernel="linear")``.
    {fit_intercept, intercept_scaling/unused, dual/unused, verbose, random_state/unused}
    {max_iter, penalty_factor, bounds, max_time, warm_start, n_jobs}

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
        The coefficients w.
    intercept_ : ndarray of shape (1,), or float
        The intercept b. Without ``fit_intercept`` it is the number 0.0.
    n_iter_ : int
        The number of Newton steps or rounds of coordinate descent.
    {report_, n_features_in_, feature_names_in_}

    Examples
    --------
    >>> from pylinclf import LinearSVR
    >>> model = LinearSVR(C=10).fit([[0], [1], [2], [3], [4]], [1001, 1003, 1005, 1007, 0])
    >>> model.coef_.round(2).tolist(), model.intercept_.round(2).tolist()
    ([2.0], [1001.0])
    """

    _rules: ClassVar = COMMON_RULES | {"C": POSITIVE_OR_INFINITE, "loss": one_of(*_LOSSES)}

    def __init__(
        self,
        *,
        epsilon: float = 0.0,
        tol: float = 1e-8,
        C: float = 1.0,
        loss: str = "epsilon_insensitive",
        fit_intercept: bool = True,
        intercept_scaling: float = 1.0,
        dual: bool | str = "auto",
        verbose: int = 0,
        random_state: Any = None,
        max_iter: int | None = None,
        penalty_factor: Any = None,
        bounds: Any = None,
        max_time: float | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self._store(locals())

    @fits
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model, and return it. With a finite C, the input may be on Dask.

        Parameters
        ----------
        {X, y/values, sample_weight}
        """
        targets: Any = self._fit(X, y, sample_weight).targets
        lowest, highest = targets.span(self.fit_intercept)
        if not self.coef_.any():  # bounds may rule out a constant
            warn_if_inside_tube(lowest, highest, self.epsilon, type(self).__name__)
        return self

    def _objective(self) -> Objective:
        """At an infinite price no row is outside the tube, so both losses are one."""
        loss = _LOSSES[self.loss] if math.isfinite(self.C) else _core.Loss.TUBE
        return Objective(loss, float(self.C))

    def _targets(self, y: Any, sample_weight: Any, rows: int) -> RealTargets:
        y, weights = as_values(y, rows), as_training_weights(sample_weight, rows)
        return RealTargets(y, weights, float(self.epsilon))
