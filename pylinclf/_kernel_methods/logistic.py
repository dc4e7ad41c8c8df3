"""Logistic and softmax regression in a kernel's feature space."""

from typing import Any

import numpy as np

from .._data.points import Array
from .._data.targets import Targets
from .._estimator.classifier import LogisticClassifier
from .._model.expansion import Expansion
from .._solvers.kernel_logistic import KernelLogisticProblem
from ..kernels._training import TrainingGram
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

    def _problem(
        self, gram: TrainingGram, targets: Targets, start: Expansion
    ) -> KernelLogisticProblem:
        C, has_intercept = float(self.C), bool(self.fit_intercept)
        return KernelLogisticProblem(gram, targets, C, has_intercept, self._limits(), start)

    def _count_iterations(self, most: int) -> Array:
        return np.array([max(most, 1)], dtype=np.int32)
