"""Logistic and softmax regression."""

import math
from typing import Any, ClassVar, Self

import numpy as np

from .._api.parameters import (
    COMMON_RULES,
    DEPRECATED,
    NONE,
    POSITIVE_OR_INFINITE,
    SHARE,
    one_of,
)
from .._core import Loss
from .._data.points import Array
from .._estimator.base import fits
from .._estimator.classifier import LogisticClassifier
from .._runtime.warning import warn
from .._solvers.linear import Objective
from .classifier import LinearClassifier

_METHODS = {"cd": "dual_descent", "newton": "newton"}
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


class LogisticRegression(LogisticClassifier, LinearClassifier):
    """Logistic regression, and softmax regression for more than two classes.

    It minimises, with an unpenalised intercept,

        C sum_i weight_i log_loss(y_i, w . x_i + b) + l1_ratio ||w||_1 + (1 - l1_ratio) ||w||^2 / 2

    by Newton's method or dual coordinate descent, and with an L1 term by the proximal Newton
    method.

    Parameters
    ----------
    penalty : {"auto", "l2", "l1", "elasticnet"} or None, default="auto"
        "auto" and "elasticnet" follow ``l1_ratio``, and "l1" and "l2" override it. None is no
        penalty.
    C : float, default=1.0
        How much the loss counts against the penalty. A smaller value regularises more, and
        ``np.inf`` is no penalty. With none, a fit warns if it finds linearly dependent columns,
        whose coefficients are not unique.
    alpha : float, default=1.0
        The strength of the penalty, 1 / C. 0 is no penalty. Set ``C`` or ``alpha``, and leave the
        other at 1.
    l1_ratio : float or None, default=0.0
        0 or None is the L2 penalty. 1 is L1, which sets some coefficients to zero. A value between
        is the elastic net.
    {dual/unused}
    tol : float, default=1e-9
        The fit stops once it has proved that (primal - dual) / primal, the relative duality gap, is
        at most this. With no penalty there is no dual, and it bounds the Newton decrement (an
        estimate of how far the objective can still fall) over the current objective.
    {fit_intercept, intercept_scaling/unused, class_weight, random_state/unused}
    solver : str, default="auto"
        "newton" asks for Newton's method, and "cd" for coordinate descent. "auto" chooses by the
        shape of the data, and scikit-learn's names, such as "lbfgs", mean "auto". With no penalty
        it is always Newton's method.
    {max_iter}
    multi_class : {"auto"}, default="auto"
        More than two classes always share a softmax. For one-vs-rest, use ``OneVsRestClassifier``.
    {penalty_factor, bounds, max_time, verbose, warm_start, n_jobs}

    Attributes
    ----------
    {classes_, coef_, intercept_}
    n_iter_ : ndarray of shape (1,)
        The number of Newton steps, or of rounds of coordinate descent.
    {report_, n_features_in_, feature_names_in_}

    Examples
    --------
    >>> from pylinclf import LogisticRegression
    >>> model = LogisticRegression().fit([[0], [1], [3], [4]], ["no", "no", "yes", "yes"])
    >>> model.predict([[0.5], [3.5]]).tolist()
    ['no', 'yes']
    >>> model.predict_proba([[2]]).round(2).tolist()
    [[0.5, 0.5]]
    """

    _has_flat_zero = False
    _rules: ClassVar = COMMON_RULES | {
        "C": POSITIVE_OR_INFINITE | DEPRECATED,
        "dual": COMMON_RULES["dual"] | DEPRECATED,
        "intercept_scaling": COMMON_RULES["intercept_scaling"] | DEPRECATED,
        "l1_ratio": SHARE | NONE,
        "multi_class": one_of("auto") | DEPRECATED,
        "penalty": one_of("auto", "l1", "l2", "elasticnet") | NONE | DEPRECATED,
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
        multi_class: str = "auto",
        penalty_factor: Any = None,
        bounds: Any = None,
        max_time: float | None = None,
        verbose: int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self._store(locals())

    def _upgrade(self, version: int) -> None:
        super()._upgrade(version)
        if version < 3:
            self.penalty: str | None = None if self.penalty == "none" else self.penalty

    def _inverse_strength(self) -> float:
        """C, from whichever of ``C`` and ``alpha`` has been set."""
        if self.C == 1 or DEPRECATED.accepts(self.C):
            return 1 / float(self.alpha) if self.alpha else math.inf
        if self.alpha != 1:
            raise ValueError(
                f"Set either 'alpha' or 'C', but not both; got alpha={self.alpha!r} and "
                f"C={self.C!r}. alpha is 1 / C."
            )
        return float(self.C)

    def _objective(self) -> Objective:
        method, C = _METHODS.get(self.solver, ""), self._inverse_strength()
        if self.penalty is None or math.isinf(C):
            return Objective(Loss.LOGISTIC, 1, l2=0, method=method)
        if self.penalty == "elasticnet" and self.l1_ratio is None:
            raise ValueError("penalty='elasticnet' needs an l1_ratio from 0 to 1.")
        ratio = {"l1": 1, "l2": 0}.get(self.penalty, float(self.l1_ratio or 0))
        if self.l1_ratio and ratio != self.l1_ratio:
            warn(f"penalty={self.penalty!r} overrides l1_ratio={self.l1_ratio}. Pass only one.")
        return Objective(Loss.LOGISTIC, C, l1=ratio, l2=1 - ratio, method=method)

    @fits
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model, and return it. The input may be on Dask.

        Parameters
        ----------
        {X, y/multilabel, sample_weight}
        """
        self._fit(X, y, sample_weight)
        return self

    def _count_iterations(self, iterations: list[int]) -> Array:
        return np.array(iterations, dtype=np.int32)
