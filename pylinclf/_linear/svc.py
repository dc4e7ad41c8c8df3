"""The linear support vector machine."""

from typing import Any, ClassVar, Self

import numpy as np

from .._api.parameters import COMMON_RULES, one_of
from .._core import Loss
from .._data.points import Array
from .._estimator.base import fits, read_only
from .._solvers.linear import Objective
from .classifier import LinearClassifier

_LOSSES = {"hinge": Loss.HINGE, "squared_hinge": Loss.SQUARED_HINGE}


class LinearSVC(LinearClassifier):
    """A linear support vector machine, one-vs-rest for more than two classes.

    It minimises, with an unpenalised intercept,

        C sum_i weight_i loss(y_i (w . x_i + b)) + (||w||^2 / 2 or ||w||_1)

    by dual coordinate descent or Newton's method, whichever suits the data. Newton's method takes
    the hinge through an augmented Lagrangian, and the L1 penalty through proximal steps.

    Parameters
    ----------
    penalty : {"l2", "l1"}, default="l2"
        The norm of w that is penalised. "l1" sets some coefficients to zero, and needs the squared
        hinge.
    loss : {"squared_hinge", "hinge"}, default="squared_hinge"
        The hinge of a margin m is max(0, 1 - m). With "hinge", two classes pose the same problem as
        in ``SVC(kernel="linear")``.
    {dual/unused, tol/gap, C}
    multi_class : {"ovr"}, default="ovr"
        One-vs-rest. scikit-learn's "crammer_singer" is not implemented.
    {fit_intercept, intercept_scaling/unused, class_weight, verbose}
    {random_state/unused, max_iter, penalty_factor, bounds, max_time, warm_start, n_jobs}

    Attributes
    ----------
    {classes_, coef_, intercept_/scalar}
    margin_ : ndarray of shape (1,) or (n_classes,)
        The width of the margin, 2 / ||w||, for each row of ``coef_``.
    n_iter_ : int
        The number of Newton steps or rounds of coordinate descent, for the class that took the
        most.
    {report_, n_features_in_, feature_names_in_}

    Examples
    --------
    >>> from pylinclf import LinearSVC
    >>> model = LinearSVC(loss="hinge", C=10).fit([[0], [1], [3], [4]], [0, 0, 1, 1])
    >>> model.predict([[1.5], [2.5]]).tolist()
    [0, 1]
    >>> model.margin_.round(2).tolist()
    [2.0]
    """

    _rules: ClassVar = COMMON_RULES | {
        "penalty": one_of("l1", "l2"),
        "loss": one_of(*_LOSSES),
        "multi_class": one_of("ovr"),
    }

    def __init__(
        self,
        penalty: str = "l2",
        loss: str = "squared_hinge",
        *,
        dual: bool | str = "auto",
        tol: float = 1e-8,
        C: float = 1.0,
        multi_class: str = "ovr",
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: Any = None,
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

    def _objective(self) -> Objective:
        if self.penalty == "l1" and self.loss == "hinge":
            raise ValueError("penalty='l1' needs loss='squared_hinge', not loss='hinge'.")
        is_l1 = self.penalty == "l1"
        return Objective(_LOSSES[self.loss], float(self.C), l1=int(is_l1), l2=int(not is_l1))

    @fits
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model, and return it. The input may be on Dask.

        Parameters
        ----------
        {X, y/multilabel, sample_weight}
        """
        self._fit(X, y, sample_weight)
        return self

    @property
    def margin_(self) -> Array:
        """2 / ||w|| for each row of ``coef_``."""
        self._require_fitted()
        with np.errstate(divide="ignore"):
            return read_only(2 / np.linalg.norm(self._model().dense_coef(), axis=1))
