"""The dual perceptron."""

from typing import Any, ClassVar, Self

import numpy as np

from .. import _core
from .._estimator.base import fits
from .._estimator.kernel import KERNEL_RULES
from .._estimator.mistake_rule import PERCEPTRON_RULES, perceptron_options, perceptron_report
from .._runtime.memory import cache_bytes
from .._runtime.run import Run
from .base import KernelClassifier


class KernelPerceptron(KernelClassifier):
    """The kernel (dual) perceptron, one-vs-rest for more than two classes.

    Its score is f(x) = sum_i weight_i alpha_i y_i (k(x_i, x) + 1), where the 1 gives the intercept.
    It takes the rows in turn, and adds 1 to alpha_i for each that it gets wrong. It converges on a
    pass with no mistake.

    Parameters
    ----------
    {kernel, degree, gamma, coef0, fit_intercept, average, tol/perceptron, n_iter_no_change}
    {shuffle, random_state/shuffle}
    cache_size : float, default=200
        Megabytes for keeping kernel values.
    {class_weight, max_iter, max_time, verbose, warm_start, n_jobs}

    Attributes
    ----------
    {classes_}
    alpha_ : ndarray of shape (1, n_samples) or (n_classes, n_samples)
        The number of mistakes that each score made on each training row.
    {support_, support_vectors_, dual_coef_, intercept_, kernel_, n_iter_/perceptron}
    {report_, n_features_in_, feature_names_in_}

    Examples
    --------
    >>> from pylinclf import KernelPerceptron
    >>> X, y = [[0, 0], [1, 1], [0, 1], [1, 0]], [0, 0, 1, 1]
    >>> model = KernelPerceptron().fit(X, y)
    >>> model.predict(X).tolist(), model.alpha_.shape
    ([0, 0, 1, 1], (1, 4))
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
        self._store(locals())

    @fits
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model, and return it.

        Parameters
        ----------
        {X/kernel, y, sample_weight/perceptron}
        """
        with Run(self) as run:
            gram, targets = self._prepare(X, y, sample_weight, run.untimed, may_shift=False)
            if len(targets.live) == 1:
                self._adopt_constant(gram, targets, run.untimed)
                self.alpha_: Any = np.zeros((len(self.intercept_), len(gram.points)), np.int64)
                self.n_iter_ = 0
                return self
            start = self._start(gram, targets).coef.T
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
