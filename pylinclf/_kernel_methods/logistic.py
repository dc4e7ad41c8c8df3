"""Logistic and softmax regression in a kernel's feature space."""

from typing import Any, Self

import numpy as np

from .._estimator.base import fits
from .._estimator.classifier import LogisticClassifier
from .._runtime.blas import one_blas_thread
from .._runtime.run import Run
from .._solvers.kernel_logistic import KernelLogisticProblem
from .base import KernelClassifier


class KernelLogisticRegression(KernelClassifier, LogisticClassifier):
    """Logistic regression with a kernel, and softmax for more than two classes.

    It minimises, over functions f in the kernel's feature space and an unpenalised intercept,

        C sum_i weight_i log_loss(y_i, f(x_i) + b) + ||f||^2 / 2

    by Newton's method or, on many rows, nonlinear conjugate gradients, with a Nystroem
    preconditioner. The kernel must be positive semi-definite.

    Parameters
    ----------
    {C, kernel, degree, gamma, coef0, fit_intercept, tol/gap}
    cache_size : float, default=1000
        Megabytes for kernel values and the preconditioner.
    {class_weight, max_iter, max_time, verbose, warm_start, n_jobs}

    Attributes
    ----------
    {classes_, support_, support_vectors_, dual_coef_, intercept_, kernel_}
    n_iter_ : ndarray of shape (1,)
        The number of steps, at least 1.
    {report_, n_features_in_, feature_names_in_}

    Examples
    --------
    >>> from pylinclf import KernelLogisticRegression
    >>> model = KernelLogisticRegression(C=10).fit([[0, 0], [1, 1], [0, 1], [1, 0]], [0, 0, 1, 1])
    >>> model.predict([[0.9, 0.9], [0.1, 0.9]]).tolist()
    [0, 1]
    >>> model.predict_proba([[0.5, 0.5]]).round(2).tolist()
    [[0.5, 0.5]]
    """

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        fit_intercept: bool = True,
        tol: float = 1e-9,
        cache_size: float = 1000,
        class_weight: Any = None,
        max_iter: int | None = None,
        max_time: float | None = None,
        verbose: int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self._store(locals())

    @fits
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model, and return it.

        Parameters
        ----------
        {X/kernel, y, sample_weight}
        """
        with Run(self) as run, one_blas_thread():
            work = run.untimed
            gram, targets = self._prepare(X, y, sample_weight, work, may_shift=self.fit_intercept)
            if len(targets.live) == 1:
                self._adopt_constant(gram, targets, work)
                self.n_iter_ = np.ones(1, dtype=np.int32)
                return self
            problem = KernelLogisticProblem(
                gram, targets, float(self.C), bool(self.fit_intercept), self._limits(), run
            )
            solution, has_dual = problem.solve(self._start(gram, targets))
        intercepts = solution.intercepts - solution.intercepts.mean() * (targets.outputs > 1)
        self._adopt(gram, targets, solution.coef, intercepts, work, solution.linear_coef)
        self.n_iter_ = np.array([solution.outcome.iterations], dtype=np.int32).clip(1)
        self._conclude([solution.outcome], has_dual=has_dual)
        return self
