"""The linear support vector machine."""

from typing import Any, ClassVar, Self

import numpy as np

from .._core import Loss
from .._data.points import Array
from .._estimator.base import fits
from .._estimator.parameters import COMMON_RULES, one_of
from .convex import ConvexClassifier, Formulation

_LOSSES = {"hinge": Loss.HINGE, "squared_hinge": Loss.SQUARED_HINGE}


class LinearSVC(ConvexClassifier):
    """A linear support vector machine, one-vs-rest for more than two classes.

    It minimises, with an unpenalised intercept,

        C sum_i weight_i loss(y_i (w . x_i + b)) + (||w||^2 / 2 or ||w||_1)

    Parameters
    ----------
    penalty : {"l2", "l1"}
        "l1" needs the squared hinge.
    loss : {"squared_hinge", "hinge"}
        With "hinge", two classes pose the problem of ``SVC(kernel="linear")``.
    tol : float
        The largest relative duality gap.
    C : float
        The inverse strength of the penalty.
    dual, intercept_scaling, random_state
        Accepted for scikit-learn's sake. They have no effect.
    fit_intercept, class_weight, max_iter, max_time, verbose, warm_start, n_jobs
        See "Common parameters" in the API reference.

    Attributes
    ----------
    coef_ : array of shape (1 or classes, features)
    intercept_ : array of shape (1 or classes,), or 0.0 without ``fit_intercept``
    classes_, margin_, n_iter_, report_
    """

    _rules: ClassVar = COMMON_RULES | {"penalty": one_of("l1", "l2"), "loss": one_of(*_LOSSES)}

    def __init__(
        self,
        penalty: str = "l2",
        loss: str = "squared_hinge",
        *,
        dual: bool | str = "auto",
        tol: float = 1e-8,
        C: float = 1.0,
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: Any = None,
        verbose: int = 0,
        random_state: Any = None,
        max_iter: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self._store(locals())

    def _formulation(self) -> Formulation:
        if self.penalty == "l1" and self.loss == "hinge":
            raise ValueError("penalty='l1' needs loss='squared_hinge', not loss='hinge'.")
        is_l1 = self.penalty == "l1"
        return Formulation(_LOSSES[self.loss], float(self.C), l1=int(is_l1), l2=int(not is_l1))

    @fits
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to X, which may be dense, sparse or, with the default loss and penalty, on Dask."""
        self.n_iter_ = max(self._fit(X, y, sample_weight))
        return self

    @property
    def margin_(self) -> Array:
        """2 / ||w|| for each row of ``coef_``."""
        self._require_fitted()
        with np.errstate(divide="ignore"):
            return np.asarray(2 / np.linalg.norm(self._coefficients()[0], axis=1))
