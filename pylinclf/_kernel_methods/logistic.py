"""Logistic and softmax regression in a kernel's feature space."""

from typing import Any, Self

import numpy as np

from .._estimator.base import fits
from .._estimator.classifier import LogisticClassifier
from .._runtime.run import Run
from .._solvers.kernel_logistic import KernelLogisticProblem
from .._solvers.steps import one_blas_thread
from .base import KernelClassifier


class KernelLogisticRegression(KernelClassifier, LogisticClassifier):
    """Logistic regression with a kernel, and softmax for more than two classes.

    It minimises, with an unpenalised intercept,

        C sum_i weight_i log_loss(y_i, f(x_i) + b) + ||f||^2 / 2

    Parameters
    ----------
    C : float
        The inverse strength of the penalty.
    kernel, degree, gamma, coef0
        As in ``SVC``. The kernel must be positive semi-definite.
    tol : float
        The largest relative duality gap.
    cache_size : float
        Megabytes for kernel values and the preconditioner.
    fit_intercept, class_weight, max_iter, max_time, verbose, warm_start, n_jobs
        See "Common parameters" in the API reference.

    Attributes
    ----------
    support_, support_vectors_
        The training rows that the model sums over.
    dual_coef_ : array of shape (1 or classes, support vectors)
    intercept_ : array of shape (1 or classes,)
    classes_, kernel_, n_iter_, report_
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
        """Fit to X: a table, a square kernel matrix if precomputed, or what the kernel takes."""
        with Run(self) as run, one_blas_thread():
            work = run.untimed
            gram, targets = self._prepare(X, y, sample_weight, work, may_shift=self.fit_intercept)
            if len(targets.live) == 1:
                self._adopt_constant(gram, targets, work)
                self.n_iter_ = np.ones(1, dtype=np.int32)
                return self
            problem = KernelLogisticProblem(
                gram, targets, targets.costs(self.C), bool(self.fit_intercept), self._limits(), run
            )
            solution, has_dual = problem.solve(*self._start(gram, targets))
        intercepts = solution.intercepts - solution.intercepts.mean() * (targets.outputs > 1)
        self._adopt(gram, targets, solution.coef, intercepts, work, solution.linear_coef)
        self.n_iter_ = np.array([solution.outcome.iterations], dtype=np.int32).clip(1)
        self._conclude([solution.outcome], has_dual=has_dual)
        return self
