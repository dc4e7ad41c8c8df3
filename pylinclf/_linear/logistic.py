"""Logistic and softmax regression."""

import math
from typing import Any, ClassVar, Self

import numpy as np

from .._core import Loss, Method
from .._estimator.base import fits
from .._estimator.classifier import LogisticClassifier
from .._estimator.parameters import (
    COMMON_RULES,
    DEPRECATED,
    NONE,
    POSITIVE_OR_INFINITE,
    number,
    one_of,
)
from .._runtime.warning import warn
from .convex import ConvexClassifier, Formulation

_METHODS = {"cd": Method.COORDINATE_DESCENT, "newton": Method.NEWTON}
_SOLVER_HINTS = (
    "lbfgs",
    "liblinear",
    "newton-cd",
    "newton-cd-gram",
    "newton-cg",
    "newton-cholesky",
    "sag",
    "saga",
)


class LogisticRegression(LogisticClassifier, ConvexClassifier):
    """Logistic regression, and softmax regression for more than two classes.

    It minimises, with an unpenalised intercept,

        C sum_i weight_i log_loss(y_i, w . x_i + b) + l1_ratio ||w||_1 + (1 - l1_ratio) ||w||^2 / 2

    Parameters
    ----------
    penalty : {"auto", "l2", "l1", "elasticnet", None}
        "auto" and "elasticnet" follow ``l1_ratio``, and None is ``C=np.inf``.
    C : float
        The inverse strength of the penalty. ``np.inf`` is no penalty.
    alpha : float
        The strength of the penalty, 1 / C. 0 is no penalty. Set ``C`` or ``alpha``, and leave the
        other at 1.
    l1_ratio : float
        0 is the L2 penalty, 1 is L1, and a value between is the elastic net.
    tol : float
        The largest relative duality gap. With no penalty, the Newton decrement over the
        objective at zero.
    solver : {"auto", "cd", "newton"}
        Coordinate descent or Newton's method. scikit-learn's names mean "auto".
    dual, intercept_scaling, random_state
        Accepted for scikit-learn's sake. They have no effect.
    fit_intercept, class_weight, max_iter, max_time, verbose, warm_start, n_jobs
        See "Common parameters" in the API reference.

    Attributes
    ----------
    coef_ : array of shape (1 or classes, features)
    intercept_ : array of shape (1 or classes,)
    classes_, n_iter_, report_
    """

    _rules: ClassVar = COMMON_RULES | {
        "C": POSITIVE_OR_INFINITE | DEPRECATED,
        "dual": COMMON_RULES["dual"] | DEPRECATED,
        "intercept_scaling": COMMON_RULES["intercept_scaling"] | DEPRECATED,
        "l1_ratio": number("a number from 0 to 1", lambda x: 0 <= x <= 1) | NONE,
        "penalty": one_of("auto", "l1", "l2", "elasticnet", "none") | NONE | DEPRECATED,
        "solver": one_of("auto", *_METHODS, *_SOLVER_HINTS),
    }

    def __init__(
        self,
        penalty: str | None = "auto",
        *,
        C: float = 1.0,
        alpha: float = 1.0,
        l1_ratio: float | None = 0.0,
        dual: bool = False,
        tol: float = 1e-9,
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: Any = None,
        random_state: Any = None,
        solver: str = "auto",
        max_iter: int | None = None,
        max_time: float | None = None,
        verbose: int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self._store(locals())

    def _upgrade(self, version: int) -> None:
        super()._upgrade(version)
        if version < 2:
            self.alpha = 1.0

    def _inverse_strength(self) -> float:
        """C, from whichever of ``C`` and ``alpha`` has been set."""
        if DEPRECATED.accepts(self.C) or self.C == 1:
            return 1 / float(self.alpha) if self.alpha else math.inf
        if self.alpha != 1:
            raise ValueError(
                f"Set either 'alpha' or 'C', but not both; got alpha={self.alpha!r} and "
                f"C={self.C!r}. alpha is 1 / C."
            )
        return float(self.C)

    def _formulation(self) -> Formulation:
        method, C = _METHODS.get(self.solver, Method.AUTO), self._inverse_strength()
        if self.penalty is None or self.penalty == "none" or math.isinf(C):
            return Formulation(Loss.LOGISTIC, 1, l2=0, method=method)
        if self.penalty == "elasticnet" and self.l1_ratio is None:
            raise ValueError("penalty='elasticnet' needs an l1_ratio from 0 to 1.")
        ratio = {"l1": 1, "l2": 0}.get(self.penalty, float(self.l1_ratio or 0))
        if self.l1_ratio and ratio != self.l1_ratio:
            warn(f"penalty={self.penalty!r} overrides l1_ratio={self.l1_ratio}. Pass only one.")
        return Formulation(Loss.LOGISTIC, C, l1=ratio, l2=1 - ratio, method=method)

    @fits
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to X, which may be dense, sparse or, without an L1 penalty, on Dask."""
        self.n_iter_ = np.array(self._fit(X, y, sample_weight), dtype=np.int32)
        return self
