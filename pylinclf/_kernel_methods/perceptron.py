"""The dual perceptron."""

from typing import Any, ClassVar, Self

import numpy as np

from .. import _core
from .._base import fits
from .._kernel_model import KERNEL_RULES
from .._memory import cache_bytes
from .._mistake_rule import PERCEPTRON_RULES, perceptron_options, perceptron_report
from .._run import Run
from .base import KernelClassifier


class KernelPerceptron(KernelClassifier):
    """The perceptron in a kernel's feature space, one-vs-rest for more than two classes.

    Each row that it gets wrong is added to f(x) = sum_i weight_i alpha_i y_i (k(x_i, x) + 1),
    where the 1 is the intercept.

    Parameters
    ----------
    kernel, degree, gamma, coef0, cache_size
        As in ``SVC``.
    tol, n_iter_no_change, shuffle, random_state, average
        As in ``Perceptron``.
    fit_intercept, class_weight, max_iter, max_time, verbose, warm_start, n_jobs
        See "Common parameters" in the API reference.

    Attributes
    ----------
    alpha_ : array of shape (1 or classes, rows)
        The number of mistakes on each training row.
    support_, support_vectors_
        The training rows with a mistake.
    dual_coef_ : array of shape (1 or classes, support vectors)
    intercept_ : array of shape (1 or classes,)
    classes_, kernel_, n_iter_, report_
    """

    _rules: ClassVar = KERNEL_RULES | PERCEPTRON_RULES

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        fit_intercept: bool = True,
        average: bool = False,
        tol: float | None = 1e-3,
        n_iter_no_change: int = 5,
        shuffle: bool = True,
        random_state: Any = 0,
        cache_size: float = 200,
        class_weight: Any = None,
        max_iter: int | None = None,
        max_time: float | None = None,
        verbose: int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.fit_intercept = fit_intercept
        self.average = average
        self.tol = tol
        self.n_iter_no_change = n_iter_no_change
        self.shuffle = shuffle
        self.random_state = random_state
        self.cache_size = cache_size
        self.class_weight = class_weight
        self.max_iter = max_iter
        self.max_time = max_time
        self.verbose = verbose
        self.warm_start = warm_start
        self.n_jobs = n_jobs

    @fits
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to X: a table, a square kernel matrix if precomputed, or what the kernel takes."""
        with Run(self) as run:
            gram, targets = self._prepare(X, y, sample_weight, run.untimed, may_shift=False)
            if len(targets.live) == 1:
                self._adopt_constant(gram, targets, run.untimed)
                self.alpha_: Any = np.zeros((len(self.intercept_), len(gram.points)), np.int64)
                self.n_iter_ = 0
                return self
            start = self._start(gram, targets)[0].T
            coef, lags, mistakes, visits, outcomes = _core.train_dual_perceptron(
                expression=gram.expression,
                labels=targets.live_labels,
                classes=len(targets.live),
                costs=targets.weights,
                options=perceptron_options(self, self.max_iter),
                start=start,
                cache_bytes=cache_bytes(self.cache_size, len(gram.points)),
                execution=run.stage(),
            )
        if self.average:
            coef = coef - lags / np.maximum(visits, 1)[:, None]
        if len(targets.live) < len(targets.classes):
            counts = np.zeros((len(targets.classes), mistakes.shape[1]), dtype=np.int64)
            counts[targets.live] = mistakes
            mistakes = counts
        goes_on = start.any() and self.alpha_.shape == mistakes.shape
        self.alpha_ = self.alpha_ + mistakes if goes_on else mistakes
        self._adopt(gram, targets, coef.T, coef.sum(axis=1) * self.fit_intercept, run.untimed)
        self.n_iter_ = max(outcome.iterations for outcome in outcomes)
        self.report_ = perceptron_report(self, outcomes)
        return self
